//! Azure DevOps service hooks. They are not signed: the key is their basic-auth password.

use super::{
    Format, Notice, Proof, header,
    payload::{self, Refs, Text},
    plain,
};
use crate::{git::Location, webhook::Update};
use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "Azure DevOps",
    recognises,
    delivery_headers: &["x-vss-activityid"],
    proofs,
    signed_part: None,
    parse,
};

/// Read first, as `resource` has another shape for each event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    event_type: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    resource: Option<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    ref_updates: Refs<RefUpdate>,
    repository: Repository,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RefUpdate {
    name: Text,
    old_object_id: Text,
    new_object_id: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Repository {
    remote_url: Text,
}

/// Not every installation sends a header of its own, but no other sender has only a password. A
/// signed notice that passed a proxy with a password stays a plain one.
fn recognises(headers: &HeaderMap) -> bool {
    let is_marked = headers.contains_key("x-vss-activityid");
    (is_marked || credentials(headers).is_some()) && !plain::is_signed(headers)
}

/// The base64 of `USER:PASSWORD`.
fn credentials(headers: &HeaderMap) -> Option<&str> {
    match header(headers, "authorization").split_once(' ') {
        Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => Some(encoded.trim()),
        _ => None,
    }
}

fn proofs(headers: &HeaderMap) -> Result<Vec<Proof>, String> {
    let Ok(decoded) = STANDARD.decode(credentials(headers).unwrap_or_default()) else {
        return Err("Authorization must be Basic <base64>".into());
    };
    match decoded.splitn(2, |&byte| byte == b':').nth(1) {
        Some(password) if !password.is_empty() => Ok(vec![Proof::token(password)]),
        _ => Err("no password: give the service hook the key as its basic-auth password".into()),
    }
}

fn parse(_: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    let event: Event = payload::json(&body)?;
    match event.event_type.required("eventType")? {
        "git.push" => {}
        other => return Ok(Notice::other_event(other)),
    }
    let sent: Payload = payload::json(&body)?;
    let resource = sent.resource.unwrap_or_default();
    let field = "resource.repository.remoteUrl";
    let url = &resource.repository.remote_url;
    if url.is_empty() {
        return Err(format!(
            "`{field}` is missing: set \"Resource details to send\" to All"
        ));
    }
    let location = Location::parse(url).ok_or_else(|| format!("`{field}` must be a clone URL"))?;
    let updates = resource.ref_updates.updates(update)?;
    let push = payload::push(field, location.name(), [], updates)?;
    Ok(payload::from_forge(push))
}

fn update(moved: &RefUpdate) -> Result<Update, String> {
    moved.name.required("resource.refUpdates[].name")?;
    payload::update(
        &moved.name,
        &moved.old_object_id,
        &moved.new_object_id,
        None,
    )
}
