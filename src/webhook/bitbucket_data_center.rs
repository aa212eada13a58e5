//! Bitbucket Data Center's webhooks: several refs in one request.

use super::{
    Format, Notice, Proof, header,
    payload::{self, First, Refs, Text, WithId},
};
use crate::webhook::Update;
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "Bitbucket Data Center",
    recognises: |headers| headers.contains_key("x-event-key"),
    delivery_headers: &["x-request-id"],
    proofs,
    signed_part: None,
    parse,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    repository: Repository,
    changes: Option<Refs<Change>>,
    /// Newer versions name the pushed commit, but only one for all the changes.
    to_commit: Option<WithId>,
    /// A mirror took more refs than it lists.
    ref_limit_exceeded: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    slug: Text,
    project: Project,
    links: Links,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    key: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Links {
    clone: First<Link, 4>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Link {
    href: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Change {
    r#ref: WithId,
    from_hash: Text,
    to_hash: Text,
}

fn proofs(headers: &HeaderMap) -> Result<Vec<Proof>, String> {
    // "Test connection" may come unsigned even when the webhook has a secret.
    if header(headers, "x-event-key") == "diagnostics:ping"
        && !headers.contains_key("x-hub-signature")
    {
        return Ok(Vec::new());
    }
    Ok(vec![Proof::hmac(headers, "X-Hub-Signature")?])
}

fn parse(headers: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    match header(headers, "x-event-key") {
        "repo:refs_changed" | "mirror:repo_synchronized" => {}
        "diagnostics:ping" => return Ok(Notice::ping()),
        other => return Ok(Notice::other_event(other)),
    }
    let sent: Payload = payload::json(&body)?;
    let updates = updates(&sent)?;
    let repository = &sent.repository;
    let project = repository.project.key.required("repository.project.key")?;
    let slug = repository.slug.required("repository.slug")?;
    let name = format!("{project}/{slug}");
    let urls = repository.links.clone.items.iter().map(|link| &link.href);
    let push = payload::push("repository.slug", &name, urls, updates)?;
    Ok(payload::from_forge(push))
}

fn updates(sent: &Payload) -> Result<Vec<Update>, String> {
    if sent.ref_limit_exceeded.unwrap_or_default() {
        return Ok(vec![Update::default()]);
    }
    let changes = sent.changes.as_ref().ok_or("`changes` is missing")?;
    changes.updates(|change| {
        // Among several changes, nothing says whose commit it is, unless the ids are the same.
        let peeled = match &sent.to_commit {
            Some(commit) if changes.items.len() == 1 || commit.id == change.to_hash => {
                Some(&commit.id)
            }
            _ => None,
        };
        payload::update(&change.r#ref.id, &change.from_hash, &change.to_hash, peeled)
    })
}
