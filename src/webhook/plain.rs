//! The plain notice, from installers, people, `notify` and `hook`.

use super::{
    Format, Notice, Proof,
    payload::{self, Files, First, Refs, Text},
};
use crate::{
    api::{OldFailures, Only},
    git::{self, Commit, Location, Medium, Paths, Ref},
    support::limits::{self, LONGEST_SELECTOR, SELECTORS},
    webhook::{Push, Update},
};
use hyper::HeaderMap;
use serde::Deserialize;
use std::time::Duration;

pub const FORMAT: Format = Format {
    name: "plain",
    recognises: |_| true,
    delivery_headers: &["webhook-id"],
    proofs,
    signed_part: None,
    parse,
};

/// From the OCI distribution specification.
const LONGEST_TAG: usize = 128;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    repository: Text,
    r#ref: Text,
    commit: Text,
    before: Text,
    paths: Files,
    refs: Refs<Moved>,
    host: Text,
    digest: Text,
    wait: Text,
    only: First<Text, SELECTORS>,
    #[serde(rename = "oldFailures", alias = "old_failures", alias = "old-failures")]
    old_failures: Text,
    strict: Option<bool>,
    retry: Option<bool>,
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
    paths: Size,
}

/// That of a ref's `paths`. They are read later, if they fit: all refs' together may fill the body.
#[derive(Default, Deserialize)]
#[serde(from = "Files")]
struct Size(Option<usize>);

impl From<Files> for Size {
    fn from(files: Files) -> Self {
        Self(files.0.as_ref().map(Paths::size))
    }
}

#[derive(Deserialize)]
struct PathsOfRefs {
    refs: Refs<PathsOfRef>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PathsOfRef {
    paths: Files,
}

pub(super) fn is_signed(headers: &HeaderMap) -> bool {
    headers.contains_key("webhook-signature") || headers.contains_key("x-signature")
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
    let notice: Payload = payload::json(&body)?;
    let push = if notice.repository.starts_with("oci://") {
        to_registry(&notice)?
    } else {
        to_git(&notice, &body)?
    };
    let wait = notice.wait.given().map(wait_time).transpose();
    Ok(Notice::Push(Push {
        wait: wait.map_err(|why| format!("`wait` {why}"))?,
        dry_run: notice.dry_run.unwrap_or_default(),
        only: only(&notice.only)?,
        old_failures: old_failures(&notice.old_failures)?,
        strict: notice.strict.unwrap_or_default(),
        retry: notice.retry.unwrap_or_default(),
        ..push
    }))
}

fn to_git(notice: &Payload, body: &[u8]) -> Result<Push, String> {
    if notice.digest.given().is_some() {
        return Err("`digest` needs a `repository` that starts with oci://".into());
    }
    let single = update(&notice.r#ref, &notice.before, &notice.commit)?;
    let mut updates = if notice.refs.items.is_empty() {
        vec![single]
    } else if single == Update::default() {
        notice
            .refs
            .updates(|moved| update(&moved.r#ref, &moved.before, &moved.commit))?
    } else {
        return Err("give either `refs`, or `ref`, `commit` and `before`".into());
    };
    let mut own_paths = paths_of_refs(notice, body)?.into_iter();
    for update in &mut updates {
        let own = own_paths.next().and_then(|it| it.paths.0);
        update.paths = own.or_else(|| notice.paths.0.clone());
    }
    Ok(Push {
        host: notice.host.given().map(git::host_name),
        ..payload::push("repository", &notice.repository, [], updates)?
    })
}

/// Empty if there are none, or too many.
fn paths_of_refs(notice: &Payload, body: &[u8]) -> Result<Vec<PathsOfRef>, String> {
    let sizes = Vec::from_iter(notice.refs.items.iter().filter_map(|moved| moved.paths.0));
    let shared = notice.paths.0.as_ref().map_or(0, Paths::size);
    if sizes.is_empty() || notice.refs.more || shared + sizes.iter().sum::<usize>() > limits::PATHS
    {
        return Ok(Vec::new());
    }
    Ok(payload::json::<PathsOfRefs>(body)?.refs.items)
}

fn update(reference: &Text, before: &Text, commit: &Text) -> Result<Update, String> {
    Ok(Update {
        reference: reference.given().map(Ref::parse),
        before: before.commit("before")?,
        commit: commit.commit("commit")?,
        ..Update::default()
    })
}

fn to_registry(notice: &Payload) -> Result<Push, String> {
    let has_commits = notice.commit.given().is_some() || notice.before.given().is_some();
    if has_commits || !notice.refs.items.is_empty() {
        return Err(
            "an oci:// repository takes `ref` and `digest`, not `commit`, `before` or `refs`"
                .into(),
        );
    }
    let location = match Location::parse(&notice.repository) {
        Some(location) if !location.host.is_empty() => location,
        _ => return Err("`repository` must be oci://HOST/PATH".into()),
    };
    if location.path.contains([':', '@']) {
        return Err(
            "`repository` must be oci://HOST/PATH alone: give the tag as `ref`, and the digest as \
             `digest`"
                .into(),
        );
    }
    if let Some(host) = notice.host.given()
        && git::host_name(host) != *location.host
    {
        return Err("`host` differs from the host of the oci:// repository: leave it out".into());
    }
    let update = Update {
        reference: notice.r#ref.given().map(tag).transpose()?,
        commit: notice.digest.given().map(digest).transpose()?,
        ..Update::default()
    };
    Ok(Push {
        medium: Medium::Registry,
        repository: location.path.into(),
        host: Some(location.host.to_string()),
        updates: vec![update],
        ..Push::default()
    })
}

fn tag(text: &str) -> Result<Ref, String> {
    let fits = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
    if text.len() > LONGEST_TAG || !text.chars().all(fits) {
        return Err(format!(
            "`ref` must be the artifact's tag: at most {LONGEST_TAG} letters, digits, `_`, `.` \
             and `-`"
        ));
    }
    Ok(Ref::Tag(text.into()))
}

/// All zeros are refused, as they would read as a deletion.
fn digest(text: &str) -> Result<Commit, String> {
    match text.strip_prefix("sha256:").and_then(Commit::parse) {
        Some(digest) if digest.as_str().len() == 64 && !digest.is_zero() => Ok(digest),
        _ => Err("`digest` must be sha256: and the artifact's 64 hex digits".into()),
    }
}

fn only(selectors: &First<Text, SELECTORS>) -> Result<Vec<Only>, String> {
    if selectors.more {
        return Err(format!("`only` may have at most {SELECTORS} entries"));
    }
    let read = |selector: &Text| {
        if selector.len() > LONGEST_SELECTOR {
            return Err(format!(
                "an entry of `only` may have at most {LONGEST_SELECTOR} bytes"
            ));
        }
        selector.parse().map_err(|why| format!("`only`: {why}"))
    };
    selectors.items.iter().map(read).collect()
}

fn old_failures(word: &Text) -> Result<Option<OldFailures>, String> {
    let parsed = word.given().map(str::parse).transpose();
    parsed.map_err(|_| "`oldFailures` must be fail or warn".into())
}

/// Reads how long to wait, in a notice or on the command line.
pub fn wait_time(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(time) if !time.is_zero() && time <= limits::FOLLOW => Ok(time),
        _ => Err(format!(
            "must be a time such as 90s or 2m, and at most {}",
            humantime::format_duration(limits::FOLLOW)
        )),
    }
}
