//! Gitea's webhooks: GitHub's payloads and, for show, its headers too.

use super::{Format, Proof, github, header, payload};

pub const FORMAT: Format = Format {
    name: "Gitea",
    recognises: |headers| headers.contains_key("x-gitea-event"),
    delivery_headers: &["x-gitea-delivery"],
    proofs: |headers| Ok(vec![Proof::hmac(headers, "X-Gitea-Signature")?]),
    // Of a form, Gitea signs the decoded `payload` field.
    signed_part: Some(payload::unwrap_form),
    parse: |headers, body| github::parse(header(headers, "x-gitea-event"), &body),
};
