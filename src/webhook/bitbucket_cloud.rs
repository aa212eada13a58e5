//! Bitbucket Cloud's webhooks: several refs in one request, by their short names.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Refs, Text},
};
use crate::{
    git::{Commit, Ref},
    webhook::Update,
};
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "Bitbucket Cloud",
    // Data Center sends `X-Event-Key` too, but no hook UUID and no `repo:push`.
    recognises: |headers| {
        let event = header(headers, "x-event-key");
        event == "repo:push" || (!event.is_empty() && headers.contains_key("x-hook-uuid"))
    },
    delivery_headers: &["x-request-uuid"],
    proofs: |headers| Ok(vec![Proof::hmac(headers, "X-Hub-Signature")?]),
    signed_part: None,
    parse,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    repository: Repository,
    push: Changes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    full_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Changes {
    changes: Option<Refs<Change>>,
}

/// `old` is null for a new ref, and `new` for a deleted one.
#[derive(Deserialize)]
struct Change {
    old: Option<Side>,
    new: Option<Side>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Side {
    r#type: Text,
    name: Text,
    target: Target,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    hash: Text,
}

fn parse(headers: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    let event = header(headers, "x-event-key");
    if event != "repo:push" {
        return Ok(Notice::other_event(event));
    }
    let Payload { repository, push } = payload::json(&body)?;
    let changes = push.changes.ok_or("`push.changes` is missing")?;
    let updates = changes.updates(update)?;
    let push = payload::push("repository.full_name", &repository.full_name, [], updates)?;
    Ok(payload::from_forge(push))
}

fn update(change: &Change) -> Result<Update, String> {
    let Some(side) = change.new.as_ref().or(change.old.as_ref()) else {
        return Err("a change needs `new` or `old`".into());
    };
    let name = side.name.required("push.changes[].new.name")?;
    let reference = if side.r#type.ends_with("tag") {
        Ref::Tag(name.into())
    } else {
        Ref::Branch(name.into())
    };
    Ok(Update {
        reference: Some(reference),
        before: commit(change.old.as_ref())?,
        commit: commit(change.new.as_ref())?,
        ..Update::default()
    })
}

fn commit(side: Option<&Side>) -> Result<Option<Commit>, String> {
    match side {
        Some(side) => side.target.hash.commit("hash"),
        None => Ok(Some(Commit::zero())),
    }
}
