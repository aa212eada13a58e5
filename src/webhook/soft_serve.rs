//! Soft Serve's webhooks, as JSON or as a form. They come before the ref moves.

use super::{
    Format, Notice, Proof, header,
    payload::{self, First, Text, WithId},
};
use hyper::HeaderMap;
use serde::Deserialize;

pub const FORMAT: Format = Format {
    name: "Soft Serve",
    recognises: |headers| {
        headers.contains_key("x-softserve-event") || headers.contains_key("x-softserve-signature")
    },
    delivery_headers: &["x-softserve-delivery"],
    proofs: |headers| Ok(vec![Proof::hmac(headers, "X-SoftServe-Signature")?]),
    signed_part: None,
    parse,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    event: Text,
    r#ref: Text,
    before: Text,
    after: Text,
    repository: Repository,
    /// Newest first, so a tag's first is its peeled commit.
    commits: First<WithId, 1>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    name: Text,
    http_url: Text,
    ssh_url: Text,
}

fn parse(headers: &HeaderMap, body: Vec<u8>) -> Result<Notice, String> {
    let sent: Payload = if payload::is_json(&body) {
        payload::json(&body)?
    } else {
        form(body)?
    };
    let event = sent
        .event
        .given()
        .unwrap_or(header(headers, "x-softserve-event"));
    if !matches!(
        event,
        "push" | "branch_tag_create" | "branch_tag_delete" | ""
    ) {
        return Ok(Notice::other_event(event));
    }
    let peeled = sent.commits.items.first().map(|commit| &commit.id);
    let update = payload::update(&sent.r#ref, &sent.before, &sent.after, peeled)?;
    let urls = [&sent.repository.http_url, &sent.repository.ssh_url];
    let push = payload::push("repository.name", &sent.repository.name, urls, vec![update])?;
    Ok(Notice::Push(push))
}

/// A form's `commits` are Go's debug text, which we do not read.
fn form(body: Vec<u8>) -> Result<Payload, String> {
    let names = [
        "event",
        "ref",
        "before",
        "after",
        "repository[name]",
        "repository[http_url]",
        "repository[ssh_url]",
    ];
    let [event, r#ref, before, after, name, http_url, ssh_url] = payload::form(body, names)?;
    Ok(Payload {
        event,
        r#ref,
        before,
        after,
        repository: Repository {
            name,
            http_url,
            ssh_url,
        },
        commits: First::default(),
    })
}
