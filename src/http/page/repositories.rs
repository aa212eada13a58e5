//! What is live and what is failing, for each repository. It needs no history.

use super::{Query, Visit, commit, parts, query::escape};
use crate::{
    api::{self, Outcome},
    bridge::{Lifecycle, State},
    git::Revision,
    kinds,
    model::{Key, Object, Revisions, View},
    route::{
        self, Repository,
        mapping::{self, Row},
    },
};
use maud::{Markup, html};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

/// The repositories on the page. Each costs a look at all that it leads to, under the lock.
const ROWS: usize = 50;
/// Those that show without a click, unless more are failing.
const OPEN_ROWS: usize = 6;
/// The lines of one sort in a row: revisions, failures, objects.
const LINES: usize = 3;
/// The commits in a row, unless a filter has left only that one.
const COMMITS: usize = 5;

/// Flux's message for each object that is failing.
type Failures<'a> = BTreeMap<&'a Key, &'a str>;

pub fn has_any(state: &State, query: &Query) -> bool {
    let repositories = route::repositories(&state.settings.config.value, state.engine.view());
    let mut names = repositories.into_iter().map(mapping::path);
    names.any(|name| query.has_repository(name))
}

pub fn section(state: &State, visit: &Visit) -> Markup {
    html! {
        h2 { "Repositories" }
        div.card #repositories {
            @if state.lifecycle == Lifecycle::Starting {
                p.dim { "What is live is not known until fluxhook is ready." }
            } @else {
                (rows(state, &visit.query))
            }
        }
    }
}

fn rows(state: &State, query: &Query) -> Markup {
    let config = &state.settings.config.value;
    let view = state.engine.view();
    let failures = failures_by_source(view);

    let mut failing = Vec::new();
    let mut others = Vec::new();
    for repository in route::repositories(config, view) {
        if !query.has_repository(mapping::path(repository)) {
            continue;
        }
        let sources = mapping::sources(repository, config, view);
        if sources.iter().any(|it| failures.contains_key(&it.key)) {
            failing.push(repository);
        } else {
            others.push(repository);
        }
    }

    let count = failing.len() + others.len();
    let shown = failing.iter().chain(&others).take(ROWS);
    let commits = if count == 1 && query.is_filter() {
        Revisions::MOST
    } else {
        COMMITS
    };
    let rows = Vec::from_iter(shown.map(|it| row(*it, commits, &failures, state)));
    html! {
        @if count == 0 && query.is_filter() {
            p.dim { "No source has such a repository." }
        } @else if count == 0 {
            p.dim { "No repository is listed in the config or found in a source." }
        }
        (parts::fold("repositories", &rows, failing.len().max(OPEN_ROWS)))
        @if count > ROWS {
            p.dim {
                "And " (count - ROWS) " more, which a filter finds. "
                @match failing.len().saturating_sub(ROWS) {
                    0 => { "Nothing is failing in those." }
                    cut => { "Something is failing in " (cut) " of those." }
                }
            }
        }
    }
}

fn revisions<'a>(sources: &[&'a Object]) -> impl Iterator<Item = &'a Revision> {
    sources.iter().filter_map(|source| source.output.as_ref())
}

/// Every failing object, under each source that it is made from or managed from. A verdict would
/// leave out those that the present revision did not touch.
fn failures_by_source(view: &View) -> BTreeMap<&Key, Failures<'_>> {
    let mut by_source: BTreeMap<&Key, Failures> = BTreeMap::new();
    for object in kinds::all().flat_map(|kind| view.list(kind, None)) {
        let Some(failure) = view.failure(&object.key) else {
            continue;
        };
        if object.suspended || view.is_leftover(object) {
            continue;
        }
        let owner = object.owner.as_ref().and_then(|owner| view.get(owner));
        let starts = std::iter::once(object).chain(owner);
        for source in starts.flat_map(|start| view.origins_behind(start)) {
            let failures = by_source.entry(&source.key).or_default();
            failures.insert(&object.key, &failure.why.message);
        }
    }
    by_source
}

fn row(
    repository: Repository,
    commits: usize,
    by_source: &BTreeMap<&Key, Failures>,
    state: &State,
) -> Markup {
    let config = &state.settings.config.value;
    let view = state.engine.view();
    let row = Row::new(repository, config, view);
    let push = repository.push();
    let live = state
        .engine
        .live(&push, &Arc::default(), &row.plan, Instant::now());

    let sources = mapping::sources(repository, config, view);
    let revisions: BTreeSet<String> = revisions(&sources).map(Revision::short).collect();
    let mut failures = Failures::new();
    for of_source in sources.iter().filter_map(|it| by_source.get(&it.key)) {
        failures.extend(of_source);
    }
    // The list of failures says the same, and more.
    let mut warnings = live.warnings.clone();
    let mut why = live.why.as_ref();
    if !failures.is_empty() {
        warnings.retain(|warning| warning.reason != "FailingBefore");
        // But it lacks an object that has failed and is gone.
        let first = live
            .targets
            .first()
            .filter(|it| it.state == api::State::Failed);
        why = why.filter(|_| first.is_some_and(|it| !failures.contains_key(&it.key)));
    }

    html! {
        div.entry {
            (standing(live.outcome))
            span {
                a href={ "./?repository=" (escape(mapping::path(repository))) } {
                    b { (parts::plain(&repository.to_string())) }
                }
                @for revision in revisions.iter().take(LINES) {
                    " " code { (parts::plain(revision)) }
                }
                @if revisions.len() > LINES { " …" }
                @if !failures.is_empty() { " " span.word.bad { (failures.len()) " failing" } }
                @if row.listed { " " span.word { "listed" } }
                @if row.hosts.len() > 1 { " " span.word.warn { "on several git hosts" } }
            }
            span.dim { (parts::counts(&live)) }
            div.more {
                (recent_commits(&sources, commits, state))
                (failure_lines(&failures, &sources))
                @if let Some(why) = why { div { (parts::brief(&why.message)) } }
                @for warning in &warnings { div { (parts::warning(warning)) } }
                (object_lines(&row, view))
            }
        }
    }
}

fn standing(outcome: Outcome) -> Markup {
    match outcome {
        Outcome::Applied | Outcome::Superseded => parts::tag("live"),
        other => parts::verdict(other),
    }
}

/// Newest first.
fn recent_commits(sources: &[&Object], most: usize, state: &State) -> Markup {
    html! {
        div.commits {
            @for report in state.engine.recent_commits(sources, most, Instant::now()) {
                @let outcome = report.verdict.outcome;
                a.chip.(parts::outcome_word(outcome)) href=(parts::commit_page(&report.commit, "")) {
                    code { (commit::name(&report)) } " " (parts::verdict_word(outcome))
                }
            }
        }
    }
}

/// The first revision that a record has the object hold.
fn failing_since<'a>(key: &Key, sources: &[&'a Object]) -> Option<&'a Revision> {
    let mut records = sources.iter().filter_map(|source| source.record());
    records.find_map(|record| {
        let first = record.entries.get(key)?.holds.places().next()?;
        record.revisions.get(first)
    })
}

fn failure_lines(failures: &Failures, sources: &[&Object]) -> Markup {
    html! {
        @for (key, message) in failures.iter().take(LINES) {
            div.failure {
                (parts::object(key)) " " (parts::brief(message))
                @if let Some(since) = failing_since(key, sources) {
                    span.dim { " · since " (parts::revision_link(since, "")) }
                }
            }
        }
        @if failures.len() > LINES {
            div.failure.dim { "and " (failures.len() - LINES) " more" }
        }
    }
}

fn object_lines(row: &Row, view: &View) -> Markup {
    let objects = row.objects(view);
    let count = objects.len();
    html! {
        @for object in objects.take(LINES) { div.dim { (parts::plain(&object)) } }
        @if count > LINES {
            div.dim { "and " (count - LINES) " more, which " code { "fluxhook check" } " prints" }
        }
    }
}
