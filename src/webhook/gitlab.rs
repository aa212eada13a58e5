//! GitLab's project, group and system hooks, with a secret token, a signing token or both.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Refs, Text},
};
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
    let signature = headers
        .contains_key("webhook-signature")
        .then(|| Proof::standard(headers))
        .transpose()?;
    let token = headers
        .get("x-gitlab-token")
        .filter(|token| !token.is_empty());
    let proofs: Vec<Proof> = signature
        .into_iter()
        .chain(token.map(|token| Proof::token(token.as_bytes())))
        .collect();
    if proofs.is_empty() {
        return Err("no webhook-signature or X-Gitlab-Token: give the webhook a signing token or a secret token".into());
    }
    Ok(proofs)
}

fn parse(headers: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    let system_event = match header(headers, "x-gitlab-event") {
        "Push Hook" | "Tag Push Hook" => None,
        "System Hook" => Some(payload::json::<Event>(&body)?.event_name),
        other => return Ok(Notice::other_event(other)),
    };
    let (project, updates) = match system_event.as_deref() {
        None | Some("push" | "tag_push") => {
            let Payload {
                r#ref,
                before,
                after,
                checkout_sha,
                project,
                ..
            } = payload::json(&body)?;
            (
                project,
                vec![payload::update(
                    &r#ref,
                    &before,
                    &after,
                    Some(&checkout_sha),
                )?],
            )
        }
        Some("repository_update") => {
            let Payload {
                changes, project, ..
            } = payload::json(&body)?;
            (
                project,
                changes.updates(|change| {
                    payload::update(&change.r#ref, &change.before, &change.after, None)
                })?,
            )
        }
        Some(other) => return Ok(Notice::other_event(other)),
    };
    let name = ("project.path_with_namespace", &*project.path_with_namespace);
    payload::push(name, [&project.git_http_url, &project.git_ssh_url], updates)
        .map(payload::from_forge)
}
