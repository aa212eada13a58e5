//! The overview's lists of what has come in.

use super::{Query, parts};
use crate::{
    api::{Outcome, seconds},
    bridge::State,
    sinks::history::Entry,
};
use chrono::{DateTime, Utc};
use maud::{Markup, html};

/// The rows of one list, and those of them that show without a click.
const ROWS: usize = 200;
const OPEN_ROWS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum List {
    Pushes,
    Unannounced,
    Refused,
}

impl List {
    fn of(entry: &Entry) -> Self {
        if entry.report.outcome == Outcome::Refused {
            Self::Refused
        } else if entry.call.peer.is_none() {
            Self::Unannounced
        } else {
            Self::Pushes
        }
    }
}

pub fn is_any_running(state: &State, query: &Query) -> bool {
    let mut entries = state.sinks.history.entries().into_iter();
    entries.any(|entry| is_running(entry) && query.has(entry))
}

/// A legacy call whose caller has left stays `accepted`, though nothing follows it.
pub fn is_running(entry: &Entry) -> bool {
    entry.report.outcome == Outcome::Accepted && !entry.report.repository.is_empty()
}

pub fn sections(state: &State, query: &Query, now: DateTime<Utc>) -> Markup {
    let rows = |list| rows(list, state, query, now);
    html! {
        h2 { "Pushes" }
        div.card #pushes {
            @match rows(List::Pushes) {
                Some(rows) => { (rows) }
                None if query.is_filter() => { p.dim { "This replica remembers no such push." } }
                None => { p.dim { "None has reached this replica since it started." } }
            }
        }
        @if let Some(rows) = rows(List::Unannounced) {
            h2 { "Revisions that came without a notice" }
            div.card #unannounced { (rows) }
        }
        @if let Some(rows) = rows(List::Refused) {
            h2 { "Refused requests" }
            div.card #refused { (rows) }
        }
    }
}

/// `None` if the list is empty.
fn rows(list: List, state: &State, query: &Query, now: DateTime<Utc>) -> Option<Markup> {
    let is_wanted = |entry: &Entry| List::of(entry) == list && query.has(entry);
    let entries = state.sinks.history.entries().into_iter();
    let count = entries.filter(|entry| is_wanted(entry)).count();
    if count == 0 {
        return None;
    }
    let entries = state.history(is_wanted).take(ROWS);
    let rows: Vec<Markup> = entries.map(|entry| row(&entry, now)).collect();
    Some(html! {
        (parts::fold(&rows, OPEN_ROWS))
        @if count > ROWS { p.dim { "And " (count - ROWS) " older, which a filter finds." } }
    })
}

fn row(entry: &Entry, now: DateTime<Utc>) -> Markup {
    let Entry { call, report } = entry;
    html! {
        a.entry href={ "pushes/" (report.id) } {
            (parts::outcome(report.outcome))
            span {
                (parts::headline(entry))
                span.dim {
                    @if let Some(sender) = &call.sender { " from " (sender) }
                    @if call.peer.is_none() { " · " (call.format) }
                    @if let Some(elapsed) = report.elapsed_ms { " · " (seconds(elapsed)) }
                    @if is_running(entry) { " · " (parts::counts(report)) }
                    @if report.outcome == Outcome::Refused {
                        @if let Some(delivery) = &call.delivery {
                            " · delivery " code { (parts::plain(delivery)) }
                        }
                    }
                }
                @for warning in &report.warnings { " " span.word.warn { (warning.reason) } }
            }
            (parts::ago(call.time, now))
            @if let Some(why) = &report.why { span.more.dim { (parts::brief(&why.message)) } }
        }
    }
}
