//! Gogs's webhooks: Gitea's, which grew out of them, but a pushed tag sends only `create`.

use super::{
    Format, Notice, Proof, Update, gitea, github, header,
    payload::{self, Text},
};
use crate::git::Ref;
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "Gogs",
    recognises: |headers| headers.contains_key("x-gogs-event"),
    delivery_headers: &["x-gogs-delivery"],
    proofs: |headers| Ok(vec![Proof::hmac(headers, "X-Gogs-Signature")?]),
    parse,
    ..gitea::FORMAT
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Creation {
    /// Without `refs/tags/`.
    r#ref: Text,
    ref_type: Text,
    /// What git gave the hook: for an annotated tag, the tag's own id.
    sha: Text,
    repository: github::Repository,
}

fn parse(headers: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    match header(headers, "x-gogs-event") {
        "create" => creation(&body),
        event => github::parse(event, &body),
    }
}

/// A tag that was moved is "created" too, so nothing says where it was before.
fn creation(body: &[u8]) -> Result<Notice, String> {
    let sent: Creation = payload::json(body)?;
    if sent.ref_type.required("ref_type")? != "tag" {
        // A new branch sends `push` as well.
        return Ok(Notice::other_event("create"));
    }
    let commit = sent.sha.commit("sha")?;
    sent.repository.notice(Update {
        reference: Some(Ref::Tag(sent.r#ref.required("ref")?.into())),
        unpeeled: commit.is_some(),
        commit,
        ..Update::default()
    })
}
