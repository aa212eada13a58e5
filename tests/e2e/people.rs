//! What people read and choose.
