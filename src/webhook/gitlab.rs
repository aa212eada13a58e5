//! GitLab's project, group and system hooks, with a secret token, a signing token or both.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Refs, Text},
};
use crate::webhook::Update;
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "GitLab",
    recognises: |headers| headers.contains_key("x-gitlab-event"),
    delivery_headers: &["webhook-id", "idempotency-key", "x-gitlab-event-uuid"],
    proofs,
    signed_part: None,
    parse,
};

/// What a system hook is about, as its header is the same for everything.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    event_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    r#ref: Text,
    before: Text,
    after: Text,
    checkout_sha: Text,
    changes: Refs<Change>,
    project: Project,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    r#ref: Text,
    before: Text,
    after: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    path_with_namespace: Text,
    git_http_url: Text,
    git_ssh_url: Text,
}

fn proofs(headers: &HeaderMap) -> Result<Vec<Proof>, String> {
    let mut proofs = Vec::new();
    if headers.contains_key("webhook-signature") {
        proofs.push(Proof::standard(headers)?);
    }
    if let Some(token) = headers.get("x-gitlab-token")
        && !token.is_empty()
    {
        proofs.push(Proof::token(token.as_bytes()));
    }
    if proofs.is_empty() {
        return Err(
            "no webhook-signature or X-Gitlab-Token: give the webhook a signing token or a secret \
             token"
                .into(),
        );
    }
    Ok(proofs)
}

fn parse(headers: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    match header(headers, "x-gitlab-event") {
        "Push Hook" | "Tag Push Hook" => one_ref(&body),
        "System Hook" => system_hook(&body),
        other => Ok(Notice::other_event(other)),
    }
}

fn system_hook(body: &[u8]) -> Result<Notice, String> {
    let event: Event = payload::json(body)?;
    match &*event.event_name {
        "push" | "tag_push" => one_ref(body),
        "repository_update" => several_refs(body),
        other => Ok(Notice::other_event(other)),
    }
}

fn one_ref(body: &[u8]) -> Result<Notice, String> {
    let sent: Payload = payload::json(body)?;
    let peeled = Some(&sent.checkout_sha);
    let update = payload::update(&sent.r#ref, &sent.before, &sent.after, peeled)?;
    notice(&sent.project, vec![update])
}

fn several_refs(body: &[u8]) -> Result<Notice, String> {
    let sent: Payload = payload::json(body)?;
    let read =
        |change: &Change| payload::update(&change.r#ref, &change.before, &change.after, None);
    notice(&sent.project, sent.changes.updates(read)?)
}

fn notice(project: &Project, updates: Vec<Update>) -> Result<Notice, String> {
    let name = &project.path_with_namespace;
    let urls = [&project.git_http_url, &project.git_ssh_url];
    let push = payload::push("project.path_with_namespace", name, urls, updates)?;
    Ok(payload::from_forge(push))
}
