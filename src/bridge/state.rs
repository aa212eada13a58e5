//! What the lock guards, and its way from starting to drained.

use super::{FeedState, wait};
use crate::{
    config::{Config, reload::Settings},
    engine::Engine,
    history::{Call, Entry, History},
    limits,
    model::{Feed, Key},
    refusal::{Cause, Refusal},
    report::{Id, Outcome, Report},
    route,
};
use chrono::Utc;
use std::{collections::BTreeMap, time::Instant};
use tracing::info;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The config or a first list is outstanding.
    Starting,
    Ready,
    /// Unready, but accepting until the Service has noticed.
    Leaving,
    Draining,
}

pub struct State {
    pub phase: Phase,
    pub engine: Engine,
    pub settings: Settings,
    pub feeds: BTreeMap<Feed, FeedState>,
    pub(super) history: History,
    pub(super) waiters: BTreeMap<Id, wait::Line>,
    catch_up: bool,
}

impl State {
    pub(super) fn new(feeds: &[Feed], catch_up: bool) -> Self {
        Self {
            phase: Phase::Starting,
            engine: Engine::new(Instant::now(), Utc::now()),
            settings: Settings::default(),
            feeds: feeds
                .iter()
                .map(|feed| (feed.clone(), FeedState::default()))
                .collect(),
            history: History::default(),
            waiters: BTreeMap::new(),
            catch_up,
        }
    }

    /// What is wrong with a watch or with the config.
    pub fn broken(&self) -> Option<&str> {
        self.feeds
            .values()
            .find_map(|feed| feed.error.as_deref())
            .or(self.settings.config.error.as_deref())
    }

    /// Why we are not ready.
    pub fn unready(&self) -> Option<String> {
        match self.phase {
            Phase::Ready => None,
            Phase::Starting => Some(format!(
                "starting: {}",
                self.broken().unwrap_or("listing Flux's objects")
            )),
            Phase::Leaving | Phase::Draining => Some("stopping".into()),
        }
    }

    /// Whether we can take on a request now.
    pub fn admit(&self, waits: bool) -> Result<(), Refusal> {
        let why = match self.phase {
            Phase::Starting => "fluxhook is starting; its /readyz says what it waits for".into(),
            Phase::Draining => wait::STOPPING.into(),
            _ if waits && self.waiters.len() >= limits::WAITERS => {
                format!("{} requests are waiting already", limits::WAITERS)
            }
            _ => return Ok(()),
        };
        Err(Cause::Unavailable.because(why))
    }

    /// The history, with the pushes that are still followed as they stand now.
    pub fn history(&self) -> Vec<Entry> {
        let refresh = |entry: Entry| Entry {
            report: self
                .engine
                .report(entry.call.id, Instant::now())
                .unwrap_or(entry.report),
            ..entry
        };
        self.history.entries().into_iter().map(refresh).collect()
    }

    pub fn set_config(&mut self, config: Result<Config, String>, now: Instant) {
        let before = self
            .settings
            .config
            .loaded
            .map(|_| self.settings.config.value.debounce);
        self.settings.config.update("config", config);
        if before != Some(self.settings.config.value.debounce) {
            self.engine
                .set_debounce(self.settings.config.value.debounce, now);
        }
        self.become_ready();
    }

    /// Refuses what comes from now on, sends what is pending, and sends the waiters elsewhere.
    pub fn drain(&mut self, now: Instant) {
        self.phase = Phase::Draining;
        self.waiters.clear();
        self.engine.drain(now);
    }

    /// Gives a push that catch-up has found all that its notice would have: includers, waking, listed Kustomizations.
    pub(super) fn follow_missed(&mut self, id: Id, source: &Key, now: Instant) {
        let Settings { config, keys, .. } = &self.settings;
        let found = route::missed(
            source,
            &config.value.scopes(&keys.value),
            &config.value,
            self.engine.view(),
        );
        if let Some((push, scope, plan)) = found {
            info!(%id, repository = push.repository, "catch-up found a push that we missed");
            let report = Report::new(id, Outcome::Accepted, &push.repository, plan.targets());
            self.history.add(Call::new(id, None, "catch-up"), report);
            self.engine.accept(id, push, scope, plan, now);
        }
    }

    pub(super) fn become_ready(&mut self) {
        let listed = self.feeds.values().all(|feed| feed.listed);
        if self.phase == Phase::Starting && listed && self.settings.config.loaded.is_some() {
            self.phase = Phase::Ready;
            let catching_up = if self.catch_up {
                self.catch_up_on(|_| true)
            } else {
                0
            };
            info!(catching_up, "ready");
        }
    }

    pub(super) fn catch_up_on(&mut self, which: impl Fn(&Key) -> bool) -> usize {
        if self.phase == Phase::Starting {
            return 0;
        }
        let Settings { config, keys, .. } = &self.settings;
        let mut sources = route::in_reach(
            &config.value.scopes(&keys.value),
            &config.value,
            self.engine.view(),
        );
        sources.retain(which);
        let count = sources.len();
        self.engine.catch_up(sources);
        count
    }
}
