//! The senders. A file for each recognises its requests, finds their proof and reads them into a
//! [`Push`].

mod azure_devops;
mod bitbucket_cloud;
mod bitbucket_data_center;
mod forgejo;
mod gitea;
mod github;
mod gitlab;
mod gogs;
mod payload;
pub mod plain;
mod push;
pub mod signature;
mod soft_serve;
#[cfg(test)]
mod tests;

pub use push::{Push, Update};

use crate::{api::Why, config::SenderKey, support::text};
use hyper::HeaderMap;
use signature::Proof;

/// The first that recognises a request takes it, so a host comes before those whose headers it
/// imitates.
const FORMATS: &[&Format] = &[
    &soft_serve::FORMAT,
    &forgejo::FORMAT,
    &gitea::FORMAT,
    &gogs::FORMAT,
    &github::FORMAT,
    &gitlab::FORMAT,
    &bitbucket_cloud::FORMAT,
    &bitbucket_data_center::FORMAT,
    &azure_devops::FORMAT,
];

/// Characters shown of an event's name or a delivery's id.
const LONGEST_WORD: usize = 64;

/// How one kind of sender speaks.
pub struct Format {
    pub name: &'static str,
    recognises: fn(&HeaderMap) -> bool,
    /// The headers that may hold the id under which the sender lists this delivery, best first.
    delivery_headers: &'static [&'static str],
    /// The proofs that the headers carry, any of which is enough. An error says what is missing or
    /// malformed. None at all marks a ping that the host never signs, which is answered unread.
    proofs: fn(&HeaderMap) -> Result<Vec<Proof>, String>,
    /// Turns the body into the bytes that were signed, where those are not the bytes sent.
    signed_part: Option<fn(&mut Vec<u8>)>,
    /// Reads a verified body.
    parse: fn(&HeaderMap, Vec<u8>) -> Result<Notice, String>,
}

/// What a verified request says.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Push(Push),
    /// A ping or an event that moves no ref.
    Other(Why),
}

impl Notice {
    fn ping() -> Self {
        Self::Other(Why::new(
            "Ping",
            "the webhook works: its key is right, and nothing was asked",
        ))
    }

    fn other_event(event: &str) -> Self {
        let event = text::clip(event, LONGEST_WORD);
        Self::Other(Why::new(
            "OtherEvent",
            format!("event {event:?} is not a push, so nothing was asked"),
        ))
    }
}

impl Format {
    pub fn of(headers: &HeaderMap) -> &'static Self {
        FORMATS
            .iter()
            .copied()
            .find(|format| (format.recognises)(headers))
            .unwrap_or(&plain::FORMAT)
    }

    /// The sender's own id for a request, by which people find it in the sender's log. Anyone can
    /// make one up: it is for display only.
    pub fn delivery(&self, headers: &HeaderMap) -> Option<String> {
        let mut ids = self
            .delivery_headers
            .iter()
            .map(|name| header(headers, name));
        let id = ids.find(|id| !id.is_empty())?;
        Some(text::printable(&text::clip(id, LONGEST_WORD)).into_owned())
    }

    /// Needs no body, so an unsigned request is refused before its body is read.
    pub fn proofs(&self, headers: &HeaderMap) -> Result<Vec<Proof>, String> {
        (self.proofs)(headers)
    }

    /// Finds the key behind a request. `now` is in Unix seconds.
    pub fn verify<'k>(
        &self,
        proofs: &[Proof],
        body: &mut Vec<u8>,
        keys: &'k [SenderKey],
        now: i64,
    ) -> Result<&'k SenderKey, String> {
        if let Some(signed_part) = self.signed_part {
            signed_part(body);
        }
        let mut first_error = None;
        for proof in proofs {
            match proof.verify(body, keys, now) {
                Ok(key) => return Ok(key),
                Err(why) => first_error.get_or_insert(why),
            };
        }
        Err(first_error.unwrap_or("no signature".into()))
    }

    pub fn parse(&self, headers: &HeaderMap, mut body: Vec<u8>) -> Result<Notice, String> {
        payload::shorten_strings(&mut body);
        (self.parse)(headers, body).map_err(|why| format!("malformed {} notice: {why}", self.name))
    }
}

/// A header's text; empty if it is absent or not ASCII.
fn header<'h>(headers: &'h HeaderMap, name: &str) -> &'h str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .trim()
}
