//! The status page. `maud` escapes every value, so a sender's text stays text.

use crate::{
    api::{Outcome, seconds},
    bridge::{FeedState, State},
    config::reload::{Live, Settings},
    git::{Commit, Ref},
    mapping,
    sinks::history::Entry,
};
use chrono::{DateTime, SecondsFormat, Utc};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// Rows of the mapping, and objects in a row, that the page shows; `fluxhook check` prints them all.
const ROWS: usize = 200;
const OBJECTS: usize = 10;

pub fn render(state: &State, now: DateTime<Utc>) -> Markup {
    let (refused, answered): (Vec<_>, Vec<_>) = state
        .history(|_| true)
        .partition(|e| e.report.outcome == Outcome::Refused);
    let troubled = state.broken().is_some() || state.settings.keys.error.is_some();
    let forges = state.sinks.statuses.health();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "fluxhook" }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { "fluxhook" }
                    (verdict(state.unready().as_deref(), "ready"))
                    @if troubled { a href="#config" { span.tag.bad { "config, keys or watches need a look" } } }
                    span.dim { "version " (env!("CARGO_PKG_VERSION")) }
                    nav { a href="" { "Reload" } a href="api/pushes" { "JSON" } a href="metrics" { "Metrics" } }
                }
                @for forge in &forges {
                    @if let Some(problem) = &forge.problem { p { span.tag.bad { "problem" } " Commit statuses on " (forge.host) ": " (problem) } }
                }
                h2 { "Pushes" }
                div.card #pushes {
                    @if answered.is_empty() { p.dim { "None has reached this replica since it started." } }
                    @for (place, entry) in answered.iter().enumerate() { (request(entry, place == 0, now)) }
                }
                @if !refused.is_empty() {
                    h2 { "Refused requests" }
                    div.card #refused { @for entry in &refused { (request(entry, false, now)) } }
                }
                h2 { "Mapping" }
                div.card #mapping { (mapping(state)) }
                h2 { "Config and watches" }
                div.card #config { (health(state, now)) }
                h2 { "Keys" }
                div.card #keys { (keys(&state.settings, now)) }
            }
        }
    }
}

fn request(Entry { call, report }: &Entry, open: bool, now: DateTime<Utc>) -> Markup {
    let peer = call.peer.map(|peer| peer.to_string());
    let subject = report
        .targets
        .first()
        .map_or(peer.clone().unwrap_or_default(), |target| {
            target.key.to_string()
        });
    html! {
        details open[open] {
            summary {
                (tag(report.outcome.as_str()))
                span {
                    strong { @if report.repository.is_empty() { (subject) } @else { (report.repository) } }
                    @if let Some(reference) = &call.reference { " " (Ref::parse(reference).name()) }
                    @if let Some(commit) = call.commit.as_deref().and_then(Commit::parse) { " " code { (commit.short()) } }
                    span.dim {
                        @if let Some(sender) = &call.sender { " from " (sender) }
                        @if let Some(elapsed) = report.elapsed_ms { " · " (seconds(elapsed)) }
                    }
                }
                (ago(call.time, now))
                @if let Some(why) = &report.why { span.why.dim { (crate::text::clip(&why.message, 200)) } }
            }
            ul {
                @for target in &report.targets {
                    li {
                        @if report.outcome == Outcome::DryRun && target.why.is_none() { span.tag { "would ask" } }
                        @else { (tag(target.state.as_str())) }
                        " " (target.key)
                        @if let Some(revision) = &target.revision { " " code { (revision.short()) } }
                        @if let Some(why) = &target.why { " " span.dim { (why.reason) ": " (why.message) } }
                    }
                }
                @if report.omitted > 0 { li.dim { "and " (report.omitted) " more" } }
                li.dim {
                    "Request " code { (report.id) } " (" (call.format) ")"
                    @if let Some(delivery) = &call.delivery { ", delivery " code { (delivery) } }
                    @if let Some(peer) = peer { " from " (peer) }
                    @if let Some(fetched) = report.fetched_ms { ", fetched in " (seconds(fetched)) }
                }
            }
        }
    }
}

fn mapping(state: &State) -> Markup {
    let rows = mapping::rows(&state.settings.config.value, state.engine.view());
    let count = rows.len();
    html! {
        @if count == 0 { p.dim { "No repository is listed in the config or found in a GitRepository." } }
        @for row in rows.take(ROWS) {
            div.row {
                div {
                    strong { (row.repository) } " " span.tag { @if row.listed { "listed" } @else { "discovered" } }
                    @if row.hosts.len() > 1 { " " span.tag.warn { "on several git hosts" } }
                }
                div {
                    @for object in row.objects.iter().take(OBJECTS) { div { (object) } }
                    @if row.objects.len() > OBJECTS { div.dim { "and " (row.objects.len() - OBJECTS) " more" } }
                    @if row.objects.is_empty() { span.dim { "nothing" } }
                }
            }
        }
        @if count > ROWS { p.dim { "And " (count - ROWS) " more, which " code { "fluxhook check" } " prints." } }
    }
}

fn health(state: &State, now: DateTime<Utc>) -> Markup {
    let config = &state.settings.config;
    html! {
        div.row {
            div { "Config" }
            div {
                (loaded(config, now))
                span.dim {
                    " · debounce " (humantime::format_duration(config.value.debounce))
                    " · discovery " @if config.value.discovery { "on" } @else { "off" }
                }
            }
        }
        div.row { div { "Keys" } div { (loaded(&state.settings.keys, now)) } }
        @for (feed, watch) in &state.feeds {
            div.row { div { (feed) } div { @match watch {
                FeedState::Unwatched(why, _) => { span.tag { "not followed" } " " span.dim { (why) } }
                FeedState::Listing => { (verdict(None, "listing")) }
                other => { (verdict(other.error(), "watching")) }
            } } }
        }
    }
}

fn keys(settings: &Settings, now: DateTime<Utc>) -> Markup {
    html! {
        @if settings.keys.value.is_empty() { p.dim { "None: every notice is refused." } }
        @for key in settings.keys.value.iter() {
            div.row {
                div { code { (key.name) } }
                div {
                    "sender " strong { (key.sender) } ", "
                    @match settings.last_used.get(&key.name) {
                        Some(time) => { "last used " (ago(*time, now)) }
                        None => { "not used since the start" }
                    }
                    @if settings.config.value.scope(&key.sender).is_none() { " " span.tag.warn { "not in senders" } }
                }
            }
        }
    }
}

fn loaded<T>(live: &Live<T>, now: DateTime<Utc>) -> Markup {
    html! {
        (verdict(live.error.as_deref(), "in force"))
        @if let Some(time) = live.loaded { span.dim { @if live.error.is_some() { " · last good one" } " loaded " } (ago(time, now)) }
    }
}

fn verdict(problem: Option<&str>, otherwise: &str) -> Markup {
    html! {
        @match problem {
            Some(problem) => { span { span.tag.bad { "problem" } " " (problem) } }
            None => { span.tag.good { (otherwise) } }
        }
    }
}

fn tag(word: &str) -> Markup {
    html! { span.tag.(word) { (word) } }
}

fn ago(time: DateTime<Utc>, now: DateTime<Utc>) -> Markup {
    let (count, unit) = match (now - time).num_seconds().max(0) {
        seconds @ ..120 => (seconds, "s"),
        seconds @ ..7200 => (seconds / 60, "min"),
        seconds @ ..172_800 => (seconds / 3600, "h"),
        seconds => (seconds / 86_400, "days"),
    };
    let exact = time.to_rfc3339_opts(SecondsFormat::Secs, true);
    html! { time datetime=(exact) title=(exact) { (count) " " (unit) " ago" } }
}
