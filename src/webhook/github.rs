//! GitHub's webhooks, as JSON or as a form. Gitea, Forgejo and Gogs send the same payloads.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Text, WithId},
};
use crate::{
    git::{Commit, Ref},
    webhook::Update,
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
        payload::shorten_strings(&mut body);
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
pub(super) struct Repository {
    full_name: Text,
    clone_url: Text,
    ssh_url: Text,
}

impl Repository {
    pub(super) fn notice(&self, update: Update) -> Result<Notice, String> {
        let urls = [&self.clone_url, &self.ssh_url];
        let push = payload::push("repository.full_name", &self.full_name, urls, vec![update])?;
        Ok(payload::from_forge(push))
    }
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
    let sent: Payload = payload::json(body)?;
    let update = if event == "delete" {
        deletion(&sent)?
    } else if sent.after.given().is_some() && sent.before == sent.after {
        // Gitea's test delivery: a push that moves nothing.
        return Ok(Notice::ping());
    } else {
        let peeled = sent.head_commit.as_ref().map(|commit| &commit.id);
        payload::update(&sent.r#ref, &sent.before, &sent.after, peeled)?
    };
    sent.repository.notice(update)
}

/// All that Gitea sends for a deleted branch. Its `ref` is short, and Forgejo's is full.
fn deletion(sent: &Payload) -> Result<Update, String> {
    let name = Ref::parse(sent.r#ref.required("ref")?).name().into();
    let reference = match &*sent.ref_type {
        "tag" => Ref::Tag(name),
        _ => Ref::Branch(name),
    };
    Ok(Update {
        reference: Some(reference),
        commit: Some(Commit::zero()),
        ..Update::default()
    })
}
