//! How fluxhook itself is doing: its config, watches, keys and forges.

use super::parts::{ago, plain};
use crate::{
    bridge::{FeedState, State},
    config::{
        SenderKey,
        reload::{Live, Settings},
    },
    model::Feed,
    route::mapping,
};
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet};

/// For the header.
pub fn summary(state: &State) -> Markup {
    let is_troubled = state.broken().is_some() || state.settings.keys.error.is_some();
    html! {
        @match state.unready() {
            Some(_) => { span.tag.bad { "not ready" } }
            None => { span.tag.good { "ready" } }
        }
        @if is_troubled { span.tag.bad { "config, keys or watches need a look" } }
    }
}

/// All that an operator should mend, for the top of the page.
pub fn problems(state: &State) -> Markup {
    let Settings { config, keys, .. } = &state.settings;
    let watches: BTreeSet<&str> = state.feeds.values().filter_map(FeedState::error).collect();
    let problem = |what: &str, why: &str| html! { p.notice.bad { b { (what) ": " } (plain(why)) } };
    html! {
        @if let Some(why) = &config.error { (problem("Config", why)) }
        @if let Some(why) = &keys.error { (problem("Keys", why)) }
        @for why in keys.value.iter().filter_map(SenderKey::weakness) {
            p.notice.warn { b { "Keys: " } (plain(&why)) }
        }
        @for why in watches { (problem("Watch", why)) }
        @for forge in state.sinks.statuses.health() {
            @if let Some(why) = &forge.problem {
                (problem(&format!("Commit statuses on {}", forge.host), why))
            }
        }
    }
}

pub fn sections(state: &State, now: DateTime<Utc>) -> Markup {
    let config = &state.settings.config;
    html! {
        h2 { "Config and watches" }
        div.card #config {
            div.row {
                div { "Config" }
                div {
                    (loaded(config, now))
                    span.dim {
                        " · debounce " (humantime::format_duration(config.value.debounce))
                        " · discovery " @if config.value.discovery { "on" } @else { "off" }
                        " · workloads "
                        @match config.value.workloads { Some(times) => { (times) } None => { "off" } }
                    }
                }
            }
            div.row { div { "Keys" } div { (loaded(&state.settings.keys, now)) } }
            (watches(state))
        }
        h2 { "Keys" }
        div.card #keys { (keys(&state.settings, now)) }
    }
}

/// A row for each state that some watch is in.
fn watches(state: &State) -> Markup {
    let mut groups: BTreeMap<_, Vec<&Feed>> = BTreeMap::new();
    for (feed, watch) in &state.feeds {
        let group = match watch {
            FeedState::Watching => ("Followed", None),
            FeedState::Listing => ("Being listed", None),
            FeedState::Unlisted(_) | FeedState::Broken(_) => ("Broken", None),
            FeedState::Unwatched(why, _) => ("Not followed", Some(why.to_string())),
        };
        groups.entry(group).or_default().push(feed);
    }
    html! {
        @for ((label, why), feeds) in groups {
            div.row {
                div { (label) }
                div {
                    (mapping::name_feeds(feeds))
                    @if let Some(why) = why { span.dim { ": " (why) } }
                }
            }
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
                    "sender " b { (key.sender) } ", "
                    @match settings.last_used.get(&key.name) {
                        Some(time) => { "last used " (ago(*time, now)) }
                        None => { "not used since the start" }
                    }
                    @if key.secret.is_weak() { " " span.word.warn { "too short" } }
                    @if settings.config.value.scope(&key.sender).is_none() {
                        " " span.word.warn { "not in senders" }
                    }
                }
            }
        }
    }
}

fn loaded<T>(live: &Live<T>, now: DateTime<Utc>) -> Markup {
    html! {
        @match (live.loaded, &live.error) {
            (Some(time), None) => { "in force, loaded " (ago(time, now)) }
            (Some(time), Some(_)) => { "the last good one is in force, loaded " (ago(time, now)) }
            (None, _) => { "not loaded" }
        }
    }
}
