//! What the lock guards, and its way from starting to drained.

use super::{FeedState, wait};
use crate::{
    api::{Cause, Outcome, Refusal},
    config::reload::Settings,
    engine::Engine,
    model::Feed,
    report::{Id, Ids, news::News},
    sinks::{Sinks, history::Entry},
    support::limits,
};
use chrono::Utc;
use std::{collections::BTreeMap, time::Instant};
use tokio::sync::watch;
use tracing::info;

pub struct Options {
    pub feeds: Vec<Feed>,
    pub catch_up: bool,
    pub legacy_routes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifecycle {
    /// The config or a first list is outstanding.
    Starting,
    Ready,
    /// Unready, but accepting until the Service has noticed.
    Leaving,
    Draining,
}

pub struct State {
    pub lifecycle: Lifecycle,
    pub engine: Engine,
    pub settings: Settings,
    pub feeds: BTreeMap<Feed, FeedState>,
    pub sinks: Sinks,
    pub(super) options: Options,
    /// `None` until there is a config.
    pub(super) follows_workloads: watch::Sender<Option<bool>>,
    pub(super) waiters: BTreeMap<Id, wait::Sender>,
}

impl State {
    pub(super) fn new(options: Options, sinks: Sinks, ids: Ids) -> Self {
        Self {
            lifecycle: Lifecycle::Starting,
            engine: Engine::new(&options.feeds, ids, Instant::now(), Utc::now()),
            settings: Settings::default(),
            feeds: options
                .feeds
                .iter()
                .map(|feed| (feed.clone(), FeedState::Listing))
                .collect(),
            sinks,
            options,
            follows_workloads: watch::Sender::new(None),
            waiters: BTreeMap::new(),
        }
    }

    /// What is wrong with a watch or with the config.
    pub fn broken(&self) -> Option<&str> {
        let mut feeds = self.feeds.values();
        feeds
            .find_map(FeedState::error)
            .or(self.settings.config.error.as_deref())
    }

    /// Why we are not ready.
    pub fn unready(&self) -> Option<String> {
        match self.lifecycle {
            Lifecycle::Ready => None,
            Lifecycle::Starting => Some(format!(
                "starting: {}",
                self.broken().unwrap_or("listing Flux's objects")
            )),
            Lifecycle::Leaving | Lifecycle::Draining => Some("stopping".into()),
        }
    }

    /// Whether we can take on a request now.
    pub fn admit(&self) -> Result<(), Refusal> {
        let why = match self.lifecycle {
            Lifecycle::Ready | Lifecycle::Leaving => return Ok(()),
            Lifecycle::Starting => "fluxhook is starting; its /readyz says what it waits for",
            Lifecycle::Draining => wait::STOPPING,
        };
        Err(Cause::Unavailable.because(why))
    }

    pub(super) fn admit_waiter(&self) -> Result<(), Refusal> {
        if self.waiters.len() < limits::WAITERS {
            return Ok(());
        }
        Err(Cause::Unavailable.because(format!("{} requests are waiting already", limits::WAITERS)))
    }

    pub(super) fn tell_sinks(&mut self, news: News, now: Instant) {
        let config = &self.settings.config.value;
        self.sinks.take(news, self.engine.view(), config, now);
    }

    /// Tells the sinks what would otherwise wait for the engine's next poll.
    pub(super) fn hand_over_news(&mut self, now: Instant) {
        for news in self.engine.take_news() {
            self.tell_sinks(news, now);
        }
    }

    /// The entries that are `wanted`, newest first, each as it stands now.
    pub fn history(&self, wanted: impl Fn(&Entry) -> bool) -> impl Iterator<Item = Entry> {
        let entries = self.sinks.history.entries().into_iter();
        let entries = entries.filter(move |entry| wanted(entry));
        entries.map(|entry| self.as_it_stands(entry))
    }

    /// One entry of the history, as it stands now.
    pub fn entry(&self, id: Id) -> Option<Entry> {
        Some(self.as_it_stands(self.sinks.history.get(id)?))
    }

    fn as_it_stands(&self, entry: &Entry) -> Entry {
        let followed = match entry.report.outcome {
            Outcome::Accepted => self.engine.report(entry.call.id, Instant::now()),
            _ => None,
        };
        Entry {
            call: entry.call.clone(),
            report: followed.unwrap_or_else(|| entry.report.clone()),
        }
    }

    /// Refuses what comes from now on, sends what is pending, and sends the waiters elsewhere.
    pub fn drain(&mut self, now: Instant) {
        self.lifecycle = Lifecycle::Draining;
        self.waiters.clear();
        self.engine.drain(now);
    }

    pub(super) fn become_ready(&mut self, now: Instant) {
        let has_config = self.settings.config.loaded.is_some();
        if self.lifecycle != Lifecycle::Starting || !has_config {
            return;
        }
        if self
            .feeds
            .iter()
            .any(|(feed, state)| state.holds_up_the_start(feed))
        {
            return;
        }
        self.lifecycle = Lifecycle::Ready;
        self.engine.start(now);
        let catching_up = if self.options.catch_up {
            self.engine.catch_up()
        } else {
            0
        };
        info!(catching_up, resuming = self.engine.open_rollouts(), "ready");
    }
}
