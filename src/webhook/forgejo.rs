//! Forgejo's webhooks: Gitea's, with headers of its own beside Gitea's.

use super::{Format, Proof, gitea, github, header};

pub const FORMAT: Format = Format {
    name: "Forgejo",
    recognises: |headers| headers.contains_key("x-forgejo-event"),
    delivery_headers: &["x-forgejo-delivery"],
    proofs: |headers| Ok(vec![Proof::hmac(headers, "X-Forgejo-Signature")?]),
    parse: |headers, body| github::parse(header(headers, "x-forgejo-event"), &body),
    ..gitea::FORMAT
};
