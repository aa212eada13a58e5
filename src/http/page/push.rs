//! A push's own page.

use super::{Visit, frame::Frame, history::is_running, parts, query::escape, timeline};
use crate::{
    api::{Outcome, seconds},
    sinks::history::Entry,
    support::text,
};
use chrono::{DateTime, Utc};
use maud::{Markup, html};

/// Seconds between updates while the push runs.
const REFRESH: u32 = 2;

pub fn push(entry: &Entry, visit: &Visit) -> Markup {
    let report = &entry.report;
    let root = visit.root;
    let commit = parts::commit_of(entry);
    let title = format!(
        "{} · push to {} {}",
        parts::outcome_word(report.outcome),
        text::clip(&parts::subject(entry), 80),
        commit.as_ref().map_or("", |commit| commit.short())
    );
    let frame = Frame {
        title: Some(title.trim_end().to_owned()),
        visit,
        refresh: is_running(entry).then_some(REFRESH),
        header: html! {},
        links: html! {
            @if let Some(commit) = &commit {
                a href=(parts::commit_page(commit, root)) { "The commit now" }
            }
            @if !report.repository.is_empty() {
                a href={ (root) "?repository=" (escape(&report.repository)) } { "Its repository" }
            }
            a href={ (root) "api/pushes/" (report.id) } { "JSON" }
        },
    };
    frame.around(html! { div #push data-live { (content(entry, visit.now)) } })
}

fn content(entry: &Entry, now: DateTime<Utc>) -> Markup {
    let report = &entry.report;
    html! {
        h2.headline { (parts::outcome(report.outcome)) span { (parts::headline(entry)) } }
        @if let Some(why) = &report.why {
            p.notice.(report.outcome.as_str()) { (parts::message(&why.message)) }
        }
        @if report.outcome == Outcome::Merged {
            p.notice { "Later pushes to the same objects carry this one on, and have its outcome." }
        }
        @for warning in &report.warnings { p.notice.warn { (parts::warning(warning)) } }
        (facts(entry, now))
        @if !report.counts.is_empty() { h2 { "Objects " span.dim { (parts::counts(report)) } } }
        @if !report.targets.is_empty() {
            (timeline::table(report))
        } @else if report.omitted > 0 {
            p.dim { "Their names have made room for those of later pushes." }
        }
    }
}

fn facts(Entry { call, report }: &Entry, now: DateTime<Utc>) -> Markup {
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    let code = |text: &str| html! { code { (parts::plain(text)) } };
    let total = if report.outcome == Outcome::Accepted {
        "So far"
    } else {
        "In all"
    };
    html! {
        dl {
            (fact("Began", parts::ago(call.time, now)))
            @if let Some(millis) = report.fetched_ms {
                (fact("Fetched in", html! { (seconds(millis)) }))
            }
            @if let Some(millis) = report.elapsed_ms { (fact(total, html! { (seconds(millis)) })) }
            @if let Some(revision) = &report.revision {
                (fact("Revision", code(&revision.short())))
            }
            @if let Some(sender) = &call.sender { (fact("Sender", html! { (sender) })) }
            (fact("Notice", html! {
                (call.format)
                @if let Some(peer) = call.peer { " from " (peer) }
            }))
            @if let Some(delivery) = &call.delivery { (fact("Delivery", code(delivery))) }
            (fact("Id", code(&report.id.to_string())))
        }
    }
}
