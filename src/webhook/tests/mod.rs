//! Requests as each sender makes them, from their headers to what we read.

mod hosts;
mod notices;
mod recorded;
mod signatures;

use super::{signature::hmac, *};
use crate::{
    config::Secret,
    git::Commit,
    testing::{cases, sha, word},
    webhook::Update,
};
use serde_json::{Value, json};

const KEY: &str = "fluxhook-test-secret-0123456789abcdef";

fn headers(pairs: &[(&str, impl AsRef<str>)]) -> HeaderMap {
    pairs
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.as_ref().parse().unwrap()))
        .collect()
}

/// Checks a request against `secret`, which is not the only key.
fn verify(headers: &HeaderMap, body: &mut Vec<u8>, secret: &str, now: i64) -> Result<(), String> {
    let keys = [("other", "another key"), ("right", secret)].map(|(name, secret)| SenderKey {
        sender: name.into(),
        name: name.into(),
        secret: Secret::new(secret.as_bytes()).unwrap(),
    });
    let format = Format::of(headers);
    let key = format.verify(&format.proofs(headers)?, body, &keys, now)?;
    assert_eq!(&*key.sender, "right");
    Ok(())
}

/// A request as `Format: repository [aliases] ref before..commit`, or with the reason why it is
/// no push.
fn read(headers: &HeaderMap, mut body: Vec<u8>) -> String {
    let format = Format::of(headers);
    let notice = verify(headers, &mut body, KEY, 0).and_then(|()| format.parse(headers, body));
    let said = match notice {
        Err(why) => why,
        Ok(Notice::Other(why)) => why.reason.into(),
        Ok(Notice::Push(push)) => {
            let updates: Vec<String> = push.updates.iter().map(describe).collect();
            let aliases = push.aliases.join(" ");
            format!("{} [{aliases}] {}", push.repository, updates.join(" "))
        }
    };
    format!("{}: {said}", format.name)
}

/// `?` marks an id that may be a tag's own.
fn describe(update: &Update) -> String {
    let short = |commit: &Option<Commit>| match commit {
        Some(commit) => commit.as_str()[..4].to_owned(),
        None => String::new(),
    };
    let reference = update.reference.as_ref().map(ToString::to_string);
    format!(
        "{} {}..{}{}",
        reference.unwrap_or_default(),
        short(&update.before),
        short(&update.commit),
        if update.unpeeled { "?" } else { "" }
    )
}

/// Reads a request whose header values hold `HEX` for the body's HMAC.
fn signed(pairs: &[(&str, &str)], body: impl ToString) -> String {
    let body = body.to_string().into_bytes();
    let digest = hex::encode(hmac(KEY.as_bytes(), "", &body));
    let pairs: Vec<_> = pairs
        .iter()
        .map(|(name, value)| (*name, value.replace("HEX", &digest)))
        .collect();
    read(&headers(&pairs), body)
}
