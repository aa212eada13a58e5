//! Bucket.

use super::{Definition, source};

pub static DEFINITION: Definition = Definition {
    info: source::info("Bucket", "buckets", &["v1", "v1beta2"]),
    read: source::read,
};
