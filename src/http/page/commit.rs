//! A commit's own page. All but its timeline and its pushes is the same on every replica.

use super::{
    Query, Visit, failures,
    frame::{Frame, Pace},
    history, parts,
    query::escape,
    timeline, unknown,
};
use crate::{
    api::Outcome,
    bridge::State,
    git::{Commit, Revision},
    http::commits,
    report::{CommitReport, CommitSource, Standing},
    sinks::history::Entry,
    support::{limits, text},
};
use maud::{Markup, html};

/// A failure may be mended at any time, so a commit's page never stops.
pub(super) const PACE: Pace = Pace { busy: 2, idle: 10 };
/// The sources that show without a click.
const OPEN_SOURCES: usize = 5;

/// `skipped`: the commit that was asked for, if that has this one's verdict.
pub fn commit(
    state: &State,
    report: &CommitReport,
    skipped: Option<&Commit>,
    visit: &Visit,
) -> Markup {
    let (verdict, root) = (&report.verdict, visit.root);
    let word = parts::verdict_word(verdict.outcome);
    let frame = Frame {
        title: Some(format!("{word} · {} {}", repository(report), name(report))),
        visit,
        refresh: Some(PACE.seconds(verdict.outcome == Outcome::Accepted)),
        header: html! {},
        links: html! {
            a href={ (root) "?repository=" (escape(&verdict.repository)) } { "Its repository" }
            a href={ (root) "api/commits/" (report.commit.as_str()) } { "JSON" }
        },
    };
    let queries = queries(report);
    let is_about_it = |entry: &Entry| queries.iter().any(|query| query.has(entry));
    frame.around(html! {
        div #commit data-live {
            @if let Some(skipped) = skipped {
                p.notice {
                    "Flux skipped " code { (skipped.short()) } ", which has the verdict of this "
                    "later commit."
                }
            }
            h2.headline { (parts::verdict(verdict.outcome)) span { (headline(report)) } }
            p.notice.(parts::outcome_word(verdict.outcome)) { (summary(report, root)) }
            (failures::sections(report, state.engine.view(), root))
            @for warning in &verdict.warnings { p.notice.warn { (parts::warning(warning)) } }
            (sources(report, root))
            (objects(report, first_rollout(state, is_about_it), visit))
            (history::section_about(is_about_it, state, visit))
        }
    })
}

/// For the overview, if its filter has a commit.
pub(super) fn found(state: &State, digits: &Commit, visit: &Visit) -> Markup {
    html! {
        h2 { "Commit" }
        @match commits::find(state, digits.as_str()) {
            Ok(report) => {
                div.card #found {
                    div.entry {
                        (parts::verdict(report.verdict.outcome))
                        a.commit href=(parts::commit_page(&report.commit, visit.root)) {
                            (headline(&report))
                        }
                        span.dim { (parts::counts(&report.verdict)) }
                        div.more {
                            (summary(&report, visit.root))
                            @if let Some(why) = &report.verdict.why {
                                div.failure { (parts::brief(&why.message)) }
                            }
                        }
                    }
                }
            }
            Err(no_commit) => { (unknown::explanation(&no_commit, visit)) }
        }
    }
}

fn repository(report: &CommitReport) -> String {
    text::clip(&text::printable(&report.verdict.repository), 120).into_owned()
}

/// `main@5b0fbcd`, or the digits alone if no source has had it under such a name.
pub(super) fn name(report: &CommitReport) -> String {
    let mut revisions = report.sources.iter().filter_map(|it| it.revision.as_ref());
    match revisions.find(|revision| revision.is_at(&report.commit)) {
        Some(revision) => text::clip(&text::printable(&revision.short()), 120).into_owned(),
        None => report.commit.short().to_owned(),
    }
}

fn headline(report: &CommitReport) -> Markup {
    html! { b { (repository(report)) } " " code { (name(report)) } }
}

/// The verdict in a sentence or two.
fn summary(report: &CommitReport, root: &str) -> Markup {
    let verdict = &report.verdict;
    let mut sources = report.sources.iter();
    let replaced = sources.find(|it| it.outcome == verdict.outcome && it.replaced_by.is_some());
    html! {
        @match (verdict.outcome, replaced) {
            (Outcome::Applied, _) if !verdict.warnings.is_empty() => {
                "Flux has applied this commit. A warning names what that does not cover."
            }
            (Outcome::Applied, None) => { "What this commit changed is running." }
            (Outcome::Applied, Some(_)) => { "What this commit changed has been rolled out." }
            (Outcome::Superseded, _) => { "Flux went on to a later commit before this one was live everywhere." }
            (Outcome::Accepted, _) => { "Flux is still at work on this commit." }
            (Outcome::Failed, _) => { "This commit is not live: " (failures::culprits(verdict)) "." }
            _ => {
                "This commit is not deployed"
                @if let Some(why) = &verdict.why { ": " (parts::brief(&why.message)) }
                "."
            }
        }
        @if let Some(source) = replaced { " " (what_came_later(source, root)) }
    }
}

fn what_came_later(source: &CommitSource, root: &str) -> Markup {
    let standing = |Standing { revision, outcome }: &Standing| {
        html! { (parts::revision_link(revision, root)) " " (parts::verdict(*outcome)) }
    };
    html! {
        @if let Some(next) = &source.replaced_by { "Replaced by " (standing(next)) }
        @if let Some(latest) = &source.latest { ", and the latest is " (standing(latest)) }
    }
}

fn sources(report: &CommitReport, root: &str) -> Markup {
    let row = |source: &CommitSource| {
        html! {
            div.entry {
                (parts::verdict(source.outcome))
                span {
                    (parts::object(&source.key))
                    @if let Some(revision) = &source.revision {
                        " " code { (parts::plain(&revision.short())) }
                    }
                }
                span.dim {
                    @match (&source.revision, &source.replaced_by) {
                        (Some(_), None) => { "Its present revision" }
                        (None, None) => { "Has not fetched it" }
                        (_, Some(_)) => { (what_came_later(source, root)) }
                    }
                }
            }
        }
    };
    let rows = Vec::from_iter(report.sources.iter().take(limits::TARGETS).map(row));
    let more = report.sources.len() - rows.len();
    html! {
        h2 { "The verdict by source" }
        div.card #sources {
            (parts::fold("sources", &rows, OPEN_SOURCES))
            @if more > 0 { p.dim { "And " (more) " more, which the verdict includes." } }
        }
    }
}

/// A filter for the commit, and one for each artifact that was built from it.
fn queries(report: &CommitReport) -> Vec<Query> {
    let mut commits = vec![report.commit.clone()];
    let revisions = report.sources.iter().filter_map(|it| it.revision.as_ref());
    for commit in revisions.filter_map(Revision::commit) {
        if !commits.contains(&commit) && commits.len() < OPEN_SOURCES {
            commits.push(commit);
        }
    }
    commits.iter().map(Query::of_commit).collect()
}

/// The first that this process has followed, and still has the objects of. A later one only repeats.
fn first_rollout(state: &State, is_about_it: impl Fn(&Entry) -> bool) -> Option<Entry> {
    let was_followed = |entry: &Entry| {
        let report = &entry.report;
        let has_objects = report.started.is_some() && !report.targets.is_empty();
        let is_whole = ![Outcome::Merged, Outcome::Ignored].contains(&report.outcome);
        history::is_running(entry) || (has_objects && is_whole)
    };
    let mut entries = state.sinks.history.entries().into_iter();
    let first = entries.rfind(|entry| is_about_it(entry) && was_followed(entry))?;
    state.entry(first.call.id)
}

fn objects(report: &CommitReport, rollout: Option<Entry>, visit: &Visit) -> Markup {
    let verdict = &report.verdict;
    html! {
        @if let Some(Entry { call, report: then }) = &rollout {
            h2 {
                "Timeline "
                span.dim {
                    "as this replica saw it " (parts::ago(call.time, visit.now)) ": "
                    (parts::counts(then))
                }
            }
            @if then.outcome != verdict.outcome && then.outcome != Outcome::Accepted {
                p.notice {
                    "That push ended as " (parts::outcome(then.outcome)) " for whoever sent it. The "
                    "verdict above is of now, and counts every object."
                }
            }
            (timeline::table(then))
        } @else {
            h2 { "Objects " span.dim { (parts::counts(verdict)) } }
            (timeline::table(verdict))
            p.dim { "This replica has no timeline of the commit." }
        }
    }
}
