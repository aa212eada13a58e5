//! The pages for a commit or a push of which we have no verdict.

use super::{Query, Visit, commit::PACE, frame::Frame, history, parts};
use crate::{
    bridge::State,
    git::Commit,
    http::commits::NoCommit,
    support::{limits, text},
};
use maud::{Markup, html};

/// Sources that are named as unable to fetch, and commits as candidates.
const NAMED: usize = 10;

pub fn no_commit(state: &State, no_commit: &NoCommit, visit: &Visit) -> Markup {
    let mut frame = Frame::plain("Unknown commit", visit);
    if let NoCommit::Unknown(commit) = no_commit {
        frame.title = Some(format!("not fetched · {}", commit.short()));
    }
    // Its page takes the place of this one, once there is a verdict.
    if matches!(no_commit, NoCommit::Unknown(_) | NoCommit::Starting) {
        frame.refresh = Some(PACE.idle);
    }
    frame.around(html! {
        div #commit data-live {
            @match no_commit {
                NoCommit::Unknown(commit) => {
                    h2.headline {
                        span.tag { "not fetched" }
                        code { (commit.short()) }
                    }
                    (explanation(no_commit, visit))
                    (unable_sources(state))
                    (pushes(commit, state, visit))
                }
                _ => { (explanation(no_commit, visit)) }
            }
        }
    })
}

pub(super) fn explanation(no_commit: &NoCommit, visit: &Visit) -> Markup {
    html! {
        p.notice {
            "No verdict: " (parts::plain(&no_commit.message())) "."
            @match no_commit {
                NoCommit::Unknown(commit) => {
                    " Flux has yet to fetch it, has skipped it for a later one, or follows another "
                    "ref. Or it is older than that. In a clone, "
                    code.command { "fluxhook status --commit " (commit.short()) }
                    " tells whether what is live contains it."
                }
                NoCommit::Ambiguous(commits) => {
                    @for commit in commits.iter().take(NAMED) {
                        "\n" a href=(parts::commit_page(commit, visit.root)) {
                            code { (commit.as_str()) }
                        }
                    }
                }
                NoCommit::Malformed(_) | NoCommit::Starting => {}
            }
        }
    }
}

fn unable_sources(state: &State) -> Markup {
    let view = state.engine.view();
    let sources = view.origins().filter(|source| !source.suspended);
    let failing = sources.filter_map(|it| Some((&it.key, view.failure(&it.key)?)));
    let failing = Vec::from_iter(failing.take(NAMED));
    html! {
        @if !failing.is_empty() {
            h2 { "Sources that cannot fetch now" }
            div.card {
                @for (key, failure) in failing {
                    p { (parts::object(key)) " " (parts::brief(&failure.why.message)) }
                }
            }
        }
    }
}

fn pushes(commit: &Commit, state: &State, visit: &Visit) -> Markup {
    let query = Query::of_commit(commit);
    history::section_about(|entry| query.has(entry), state, visit)
}

pub fn unknown_push(id: &str, visit: &Visit) -> Markup {
    Frame::plain("Unknown push", visit).around(html! {
        h2.headline {
            span { "This replica does not know push " code { (parts::plain(&text::clip(id, 40))) } }
        }
        p {
            "Each replica remembers its last " (limits::HISTORY) " pushes, and only until it "
            "stops. This one may be older than that, or another replica may have followed it."
        }
        p {
            "The " a href=(visit.root) { "overview" } " shows what is live and what is failing now, "
            "whoever followed the push. Every replica also has the verdict on its commit:"
        }
        (Query::default().form(visit.root))
    })
}
