//! A push's own page.

use super::{Query, frame::Frame, history::is_running, parts, query::escape, timeline};
use crate::{
    api::{Outcome, seconds},
    sinks::history::Entry,
    support::{limits, text},
};
use chrono::{DateTime, Utc};
use maud::{Markup, html};

/// Seconds between reloads while the push runs.
const REFRESH: u32 = 2;

pub fn push(entry: &Entry, now: DateTime<Utc>) -> Markup {
    let report = &entry.report;
    let subject = parts::subject(entry);
    let frame = Frame {
        title: Some(&subject),
        root: "../",
        refresh: is_running(entry).then_some(REFRESH),
        header: html! {
            nav {
                @if !report.repository.is_empty() {
                    a href={ "../?repository=" (escape(&report.repository)) } { "What is live now" }
                }
                a href={ "../api/pushes/" (report.id) } { "JSON" }
            }
        },
    };
    frame.around(html! {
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
    })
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

/// Commit statuses link to pushes for longer than we remember them.
pub fn unknown_push(id: &str) -> Markup {
    let frame = Frame {
        title: Some("Unknown push"),
        root: "../",
        refresh: None,
        header: html! {},
    };
    frame.around(html! {
        h2.headline {
            span { "This replica does not know push " code { (parts::plain(&text::clip(id, 40))) } }
        }
        p {
            "Each replica remembers its last " (limits::HISTORY) " pushes, and only until it "
            "stops. This one may be older than that, or another replica may have followed it."
        }
        p {
            "The " a href="../" { "overview" } " shows what is live and what is failing now, "
            "whoever followed the push. You can also look for its repository or its commit:"
        }
        (Query::default().form("../"))
    })
}
