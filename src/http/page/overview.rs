//! The front page.

use super::{
    Query, Visit, commit,
    frame::{Frame, Pace},
    health, history, parts, repositories,
};
use crate::bridge::State;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

/// Each update looks at the cluster.
const PACE: Pace = Pace { busy: 5, idle: 30 };

pub fn overview(state: &State, query: Query, now: DateTime<Utc>) -> Markup {
    let is_found = |query: &Query| {
        repositories::has_any(state, query) || history::has_repository(state, query)
    };
    let visit = Visit::of_overview(query.widened(is_found), now);
    let query = &visit.query;
    let is_busy = state.engine.open_rollouts() > 0 || history::is_any_running(state, query);
    let frame = Frame {
        title: query.title(),
        visit: &visit,
        refresh: Some(PACE.seconds(is_busy)),
        header: html! { span #health data-live { (health::summary(state)) } },
        links: html! {
            a href={ "api/pushes" (query.filters()) } { "JSON" }
            a href="metrics" { "Metrics" }
        },
    };
    frame.around(html! {
        div #problems data-live { (health::problems(state)) }
        (query.form(visit.root))
        div #overview data-live {
            @match &query.commit {
                Some(digits) => { (commit::found(state, digits, &visit)) }
                None => { (repositories::section(state, &visit)) }
            }
            (history::sections(state, &visit))
            (health::sections(state, now))
        }
    })
}

pub fn bad_query(query: &Query, why: &str) -> Markup {
    let visit = Visit::of_overview(Query::default(), Utc::now());
    Frame::plain("Wrong filter", &visit).around(html! {
        p.notice.bad role="alert" { (parts::plain(why)) }
        (query.form(visit.root))
    })
}
