//! The small pieces that the pages share.

use crate::{
    api::{self, Outcome, State, Why},
    git::{Commit, Ref, Revision},
    model::Key,
    report::{Report, Target},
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

/// That of a push.
pub fn outcome_word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Accepted => "running",
        other => other.as_str(),
    }
}

pub fn outcome(outcome: Outcome) -> Markup {
    tag(outcome_word(outcome))
}

/// That of a commit.
pub fn verdict_word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Accepted => "on its way",
        other => other.as_str(),
    }
}

pub fn verdict(outcome: Outcome) -> Markup {
    html! { span.tag.(outcome_word(outcome)) { (verdict_word(outcome)) } }
}

pub fn state_word(target: &Target) -> &'static str {
    if target.blocked {
        "blocked"
    } else {
        target.state.as_str()
    }
}

/// `main@5b0fbcd`, as a link to that commit's page. `root` is the way to the overview.
pub fn revision_link(revision: &Revision, root: &str) -> Markup {
    let name = html! { code { (plain(&text::clip(&revision.short(), NAME))) } };
    match revision.commit() {
        Some(commit) => html! { a.commit href=(commit_page(&commit, root)) { (name) } },
        None => name,
    }
}

pub fn commit_page(commit: &Commit, root: &str) -> String {
    format!("{root}commits/{}", commit.as_str())
}

pub fn object(key: &Key) -> Markup {
    html! { span.dim { (key.kind.name) " " (key.namespace()) "/" } b { (key.name()) } }
}

/// A target's reason and message. That of a pod has its reason in it.
pub fn why(why: &Why) -> Markup {
    html! {
        div.why {
            @if !why.message.contains(&*why.reason) { span.dim { (plain(&why.reason)) ": " } }
            (message(&why.message))
        }
    }
}

pub fn warning(why: &Why) -> Markup {
    html! { span.word.warn { (why.reason) } " " (message(&why.message)) }
}

/// `1 failed · 3 blocked · 29 applied`
pub fn counts(report: &Report) -> Markup {
    let mut counts = Vec::new();
    for (state, &count) in &report.counts {
        if *state == State::Failed {
            counts.push((count - report.blocked, "failed"));
            counts.push((report.blocked, "blocked"));
        } else {
            counts.push((count, state.as_str()));
        }
    }
    counts.retain(|(count, _)| *count > 0);
    html! {
        @for (place, (count, word)) in counts.iter().enumerate() {
            @if place > 0 { " · " }
            (count) " " (word)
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

/// The commit that an entry names or, if it names none, the one that it ended with.
pub fn commit_of(Entry { call, report }: &Entry) -> Option<Commit> {
    match &call.commit {
        Some(named) => Commit::parse(named).filter(|commit| !commit.is_zero()),
        None => report.revision.as_ref()?.commit(),
    }
}

/// The subject, with the ref and the commit where they are known.
pub fn headline(entry: &Entry) -> Markup {
    let call = &entry.call;
    let commit = commit_of(entry);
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

/// Shows the first `open` rows, and the others on a click. An update knows it by the name.
pub fn fold(name: &str, rows: &[Markup], open: usize) -> Markup {
    let (shown, folded) = rows.split_at(open.min(rows.len()));
    html! {
        @for row in shown { (row) }
        @if !folded.is_empty() {
            details id={ "more-" (name) } {
                summary { (folded.len()) " more" }
                @for row in folded { (row) }
            }
        }
    }
}
