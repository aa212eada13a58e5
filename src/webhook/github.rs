//! GitHub's webhooks, as JSON or as a form. Gitea and Forgejo send the same payloads.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Text, WithId},
};
use crate::{
    git::{Commit, Ref},
    push::Update,
};
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "GitHub",
    recognises: |headers| headers.contains_key("x-github-event"),
    delivery_headers: &["x-github-delivery"],
    proofs,
    signed_part: None,
    parse: |headers, mut body| {
        payload::unwrap_form(&mut body);
        parse(header(headers, "x-github-event"), &body)
    },
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    r#ref: Text,
    ref_type: Text,
    before: Text,
    after: Text,
    head_commit: Option<WithId>,
    repository: Repository,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    full_name: Text,
    clone_url: Text,
    ssh_url: Text,
}

fn proofs(headers: &HeaderMap) -> Result<Vec<Proof>, String> {
    if !headers.contains_key("x-hub-signature-256") && headers.contains_key("x-hub-signature") {
        return Err("X-Hub-Signature-256 is missing, and SHA-1 signatures are not accepted".into());
    }
    Ok(vec![Proof::hmac(headers, "X-Hub-Signature-256")?])
}

pub(super) fn parse(event: &str, body: &[u8]) -> Result<Notice, String> {
    match event {
        "push" | "delete" => {}
        "ping" => return Ok(Notice::ping()),
        _ => return Ok(Notice::other_event(event)),
    }
    let Payload {
        r#ref,
        ref_type,
        before,
        after,
        head_commit,
        repository,
    } = payload::json(body)?;
    let update = if event == "delete" {
        // All that Gitea sends for a deleted branch. Its `ref` is short, and Forgejo's is full.
        let kind = if &*ref_type == "tag" {
            Ref::Tag
        } else {
            Ref::Branch
        };
        let reference = kind(Ref::parse(r#ref.required("ref")?).name().into());
        Update {
            reference: Some(reference),
            commit: Some(Commit::zero()),
            ..Update::default()
        }
    } else if after.given().is_some() && before == after {
        // Gitea's test delivery: a push that moves nothing.
        return Ok(Notice::ping());
    } else {
        payload::update(
            &r#ref,
            &before,
            &after,
            head_commit.as_ref().map(|commit| &commit.id),
        )?
    };
    let urls = [&repository.clone_url, &repository.ssh_url];
    payload::push(
        ("repository.full_name", &repository.full_name),
        urls,
        vec![update],
    )
    .map(payload::from_forge)
}
