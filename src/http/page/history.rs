//! The lists of what has come in.

use super::{Query, Visit, parts};
use crate::{
    api::{Outcome, seconds},
    bridge::State,
    sinks::history::Entry,
};
use maud::{Markup, html};

/// The rows of one list, and those of them that show without a click.
const ROWS: usize = 200;
const OPEN_ROWS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum List {
    Pushes,
    Unannounced,
    Refused,
    DryRuns,
}

impl List {
    fn of(entry: &Entry) -> Self {
        if entry.report.outcome == Outcome::Refused {
            Self::Refused
        } else if entry.report.outcome == Outcome::DryRun {
            Self::DryRuns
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

pub fn has_repository(state: &State, query: &Query) -> bool {
    let mut entries = state.sinks.history.entries().into_iter();
    entries.any(|entry| query.has_repository(&entry.report.repository))
}

/// A legacy call whose caller has left stays `accepted`, though nothing follows it.
pub fn is_running(entry: &Entry) -> bool {
    entry.report.outcome == Outcome::Accepted && !entry.report.repository.is_empty()
}

/// For the overview.
pub fn sections(state: &State, visit: &Visit) -> Markup {
    let query = &visit.query;
    let card = |name, list, open| {
        let is_wanted = |entry: &Entry| List::of(entry) == list && query.has(entry);
        card(name, open, is_wanted, state, visit)
    };
    html! {
        h2 { "Pushes" }
        @match card("pushes", List::Pushes, OPEN_ROWS) {
            Some(card) => { (card) }
            None => {
                div.card #pushes {
                    p.dim {
                        @if query.is_filter() {
                            "This replica remembers no such push."
                        } @else {
                            "None has reached this replica since it started."
                        }
                    }
                }
            }
        }
        @if let Some(card) = card("unannounced", List::Unannounced, OPEN_ROWS) {
            h2 { "Revisions that came without a notice" }
            (card)
        }
        @if let Some(card) = card("refused", List::Refused, OPEN_ROWS) {
            h2 { "Refused requests" }
            (card)
        }
        @if let Some(card) = card("dry-runs", List::DryRuns, 1) {
            h2 { "Dry runs " span.dim { "such as those of " code { "fluxhook status" } } }
            (card)
        }
    }
}

/// For a commit's page.
pub fn section_about(is_about_it: impl Fn(&Entry) -> bool, state: &State, visit: &Visit) -> Markup {
    let is_wanted = |entry: &Entry| List::of(entry) != List::DryRuns && is_about_it(entry);
    html! {
        @if let Some(card) = card("pushes", OPEN_ROWS, is_wanted, state, visit) {
            h2 { "Pushes " span.dim { "as they ended on this replica" } }
            (card)
        }
    }
}

/// `None` if the list is empty.
fn card(
    name: &str,
    open: usize,
    is_wanted: impl Fn(&Entry) -> bool,
    state: &State,
    visit: &Visit,
) -> Option<Markup> {
    let entries = state.sinks.history.entries().into_iter();
    let count = entries.filter(|entry| is_wanted(entry)).count();
    if count == 0 {
        return None;
    }
    let entries = state.history(is_wanted).take(ROWS);
    let rows: Vec<Markup> = entries.map(|entry| row(&entry, visit)).collect();
    Some(html! {
        div.card id=(name) {
            (parts::fold(name, &rows, open))
            @if count > ROWS { p.dim { "And " (count - ROWS) " older, which a filter finds." } }
        }
    })
}

fn row(entry: &Entry, visit: &Visit) -> Markup {
    let Entry { call, report } = entry;
    html! {
        a.entry href={ (visit.root) "pushes/" (report.id) } {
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
            (parts::ago(call.time, visit.now))
            @if let Some(why) = &report.why { span.more.dim { (parts::brief(&why.message)) } }
        }
    }
}
