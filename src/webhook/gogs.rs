//! Gogs's webhooks: Gitea's, which grew out of them, but with no word of a tag's commit.

use super::{Format, Proof, gitea, github, header};

pub const FORMAT: Format = Format {
    name: "Gogs",
    recognises: |headers| headers.contains_key("x-gogs-event"),
    delivery_headers: &["x-gogs-delivery"],
    proofs: |headers| Ok(vec![Proof::hmac(headers, "X-Gogs-Signature")?]),
    parse: |headers, body| github::parse(header(headers, "x-gogs-event"), &body),
    ..gitea::FORMAT
};
