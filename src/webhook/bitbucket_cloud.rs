//! Bitbucket Cloud's webhooks: several refs in one request, by their short names.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Refs, Text},
};
use crate::{
    git::{Commit, Ref},
    push::Update,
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
    let updates = push
        .changes
        .ok_or("`push.changes` is missing")?
        .updates(update)?;
    payload::push(("repository.full_name", &repository.full_name), [], updates)
        .map(payload::from_forge)
}

fn update(change: &Change) -> Result<Update, String> {
    let named = change
        .new
        .as_ref()
        .or(change.old.as_ref())
        .ok_or("a change needs `new` or `old`")?;
    let is_tag = named.r#type.ends_with("tag");
    let name = named.name.required("push.changes[].new.name")?.into();
    let commit = |side: &Option<Side>| {
        side.as_ref().map_or(Ok(Some(Commit::zero())), |side| {
            side.target.hash.commit("hash")
        })
    };
    Ok(Update {
        reference: Some(if is_tag {
            Ref::Tag(name)
        } else {
            Ref::Branch(name)
        }),
        before: commit(&change.old)?,
        commit: commit(&change.new)?,
        unpeeled: false,
    })
}
