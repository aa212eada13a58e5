//! The plain notice, from installers, people, `notify` and `hook`.

use super::{
    Format, Notice, Proof,
    payload::{self, Refs, Text},
};
use crate::{
    git::{self, Ref},
    limits,
    push::{Push, Update},
};
use hyper::HeaderMap;
use serde::Deserialize;
use std::time::Duration;

pub const FORMAT: Format = Format {
    name: "plain",
    recognises: |_| true,
    proofs,
    signed_part: None,
    parse,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    repository: Text,
    r#ref: Text,
    commit: Text,
    before: Text,
    refs: Refs<Moved>,
    host: Text,
    wait: Text,
    // Unknown fields are ignored, but a misspelt dry run must not become a real one.
    #[serde(
        rename = "dryRun",
        alias = "dry_run",
        alias = "dry-run",
        alias = "dryrun",
        alias = "DryRun"
    )]
    dry_run: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Moved {
    r#ref: Text,
    commit: Text,
    before: Text,
}

fn proofs(headers: &HeaderMap) -> Result<Vec<Proof>, String> {
    if headers.contains_key("webhook-signature") {
        Ok(vec![Proof::standard(headers)?])
    } else if headers.contains_key("x-signature") {
        Ok(vec![Proof::hmac(headers, "X-Signature")?])
    } else {
        Err("no signature: send X-Signature: sha256=<hex>, or the Standard Webhooks headers".into())
    }
}

fn parse(_: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    let Payload {
        repository,
        r#ref,
        commit,
        before,
        refs,
        host,
        wait,
        dry_run,
    } = payload::json(&body)?;
    let single = update(&Moved {
        r#ref,
        commit,
        before,
    })?;
    let updates = match (refs.items.is_empty(), single == Update::default()) {
        (true, _) => vec![single],
        (false, true) => refs.updates(update)?,
        (false, false) => return Err("give either `refs`, or `ref`, `commit` and `before`".into()),
    };
    Ok(Notice::Push(Push {
        host: host.given().map(git::host_name),
        wait: wait
            .given()
            .map(wait_time)
            .transpose()
            .map_err(|why| format!("`wait` {why}"))?,
        dry_run: dry_run.unwrap_or_default(),
        ..payload::push(("repository", &repository), [], updates)?
    }))
}

fn update(moved: &Moved) -> Result<Update, String> {
    let reference = moved.r#ref.given().map(Ref::parse);
    Ok(Update {
        reference,
        before: moved.before.commit("before")?,
        commit: moved.commit.commit("commit")?,
        unpeeled: false,
    })
}

/// Reads how long to wait, in a notice or on the command line.
pub fn wait_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text)
        .ok()
        .filter(|time| !time.is_zero() && *time <= limits::FOLLOW);
    time.ok_or_else(|| {
        format!(
            "must be a time such as 90s or 2m, and at most {}",
            humantime::format_duration(limits::FOLLOW)
        )
    })
}
