//! The status page: an overview, and a page for each push. Neither has a script or loads anything.
//! `maud` escapes every value, so a sender's text stays text.

mod frame;
mod health;
mod history;
mod parts;
mod push;
mod query;
mod repositories;
mod timeline;
mod tree;

pub use frame::POLICY;
pub use push::{push, unknown_push};
pub use query::Query;

use crate::bridge::State;
use chrono::{DateTime, Utc};
use frame::Frame;
use maud::{Markup, html};

/// Seconds between reloads while a push runs. Each one looks at the cluster, and clears the form.
const REFRESH: u32 = 10;

pub fn overview(state: &State, query: &Query, now: DateTime<Utc>) -> Markup {
    let is_running = history::is_any_running(state, query);
    let refreshes = is_running && !query.paused;
    let frame = Frame {
        title: None,
        root: "./",
        refresh: refreshes.then_some(REFRESH),
        header: html! {
            (health::summary(state))
            nav {
                @if refreshes {
                    a href=(query.paused_link()) { "Stop refreshing" }
                } @else {
                    a href="" { "Reload" }
                }
                a href={ "api/pushes" (query.filters()) } { "JSON" }
                a href="metrics" { "Metrics" }
            }
        },
    };
    frame.around(html! {
        (health::problems(state))
        (query.form("./"))
        (repositories::section(state, query))
        (history::sections(state, query, now))
        (health::sections(state, now))
    })
}

pub fn bad_query(why: &str) -> Markup {
    let frame = Frame {
        title: Some("Wrong filter"),
        root: "./",
        refresh: None,
        header: html! {},
    };
    frame.around(html! {
        p.notice.bad { (parts::plain(why)) }
        (Query::default().form("./"))
    })
}
