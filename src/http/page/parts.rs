//! The small pieces that the pages share.

use crate::{
    api::{self, Outcome, Why},
    git::{Commit, Ref},
    model::Key,
    report::Report,
    sinks::history::Entry,
    support::text,
};
use chrono::{DateTime, SecondsFormat, Utc};
use maud::{Markup, html};

/// Characters of a message in a list. A push's own page has all of it.
const BRIEF: usize = 240;
/// Characters of a repository or a ref in a headline. The JSON has all of it.
const NAME: usize = 120;

/// Text from outside, which must not reorder what stands around it.
pub fn plain(text: &str) -> Markup {
    html! { (text::printable(text)) }
}

/// A message from Flux, line by line.
pub fn message(message: &str) -> Markup {
    let message = api::without_temporary_paths(message);
    html! {
        @for (number, line) in message.trim().lines().enumerate() {
            @if number > 0 { "\n" }
            (plain(line))
        }
    }
}

/// The start of a message from Flux, as one line.
pub fn brief(message: &str) -> Markup {
    plain(&text::clip(&api::without_temporary_paths(message), BRIEF))
}

/// A state or an outcome, in the colour that the style sheet has for that word.
pub fn tag(word: &str) -> Markup {
    html! { span.tag.(word) { (word) } }
}

pub fn outcome(outcome: Outcome) -> Markup {
    match outcome {
        Outcome::Accepted => tag("running"),
        other => tag(other.as_str()),
    }
}

pub fn object(key: &Key) -> Markup {
    html! { span.dim { (key.kind.name) " " (key.namespace()) "/" } b { (key.name()) } }
}

pub fn warning(why: &Why) -> Markup {
    html! { span.word.warn { (why.reason) } " " (message(&why.message)) }
}

/// `1 failed · 29 applied`
pub fn counts(report: &Report) -> Markup {
    html! {
        @for (place, (state, count)) in report.counts.iter().enumerate() {
            @if place > 0 { " · " }
            (count) " " (state.as_str())
        }
    }
}

/// What an entry is about: its repository or, without one, its object or its caller.
pub fn subject(Entry { call, report }: &Entry) -> String {
    if !report.repository.is_empty() {
        return text::printable(&report.repository).into_owned();
    }
    match (report.targets.first(), call.peer) {
        (Some(target), _) => target.key.to_string(),
        (None, Some(peer)) => peer.to_string(),
        (None, None) => call.format.to_owned(),
    }
}

/// The subject, with the ref and the commit where they are known.
pub fn headline(entry: &Entry) -> Markup {
    let call = &entry.call;
    let commit = match &call.commit {
        Some(named) => Commit::parse(named),
        None => entry.report.revision.as_ref().and_then(|it| it.commit()),
    };
    html! {
        b { (text::clip(&subject(entry), NAME)) }
        @if let Some(reference) = &call.reference { " " (plain(&text::clip(Ref::parse(reference).name(), NAME))) }
        @if let Some(commit) = commit { " " code { (commit.short()) } }
    }
}

pub fn ago(time: DateTime<Utc>, now: DateTime<Utc>) -> Markup {
    let (count, unit) = match (now - time).num_seconds().max(0) {
        seconds @ ..120 => (seconds, "s"),
        seconds @ ..7200 => (seconds / 60, "min"),
        seconds @ ..172_800 => (seconds / 3600, "h"),
        seconds => (seconds / 86_400, "days"),
    };
    let exact = time.to_rfc3339_opts(SecondsFormat::Secs, true);
    html! { time datetime=(exact) title=(exact) { (count) " " (unit) " ago" } }
}

/// Shows the first `open` rows, and the others on a click.
pub fn fold(rows: &[Markup], open: usize) -> Markup {
    let (shown, folded) = rows.split_at(open.min(rows.len()));
    html! {
        @for row in shown { (row) }
        @if !folded.is_empty() {
            details {
                summary { (folded.len()) " more" }
                @for row in folded { (row) }
            }
        }
    }
}
