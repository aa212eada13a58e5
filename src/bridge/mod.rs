//! The running bridge: the engine and everything else that handlers, watches and the driver share, behind one lock
//! that is never held across an `await`.

mod driver;
mod feeds;
mod wait;

pub use driver::drive;
pub use feeds::{FeedState, follow_config, follow_feed, follow_files};
pub use wait::Wait;

use crate::{
    cluster::{Feed, Key},
    config::{Config, Scope, reload::Settings},
    engine::Engine,
    history::{Call, Entry, History},
    limits,
    metrics::{self, Metrics},
    push::Push,
    refusal::{Cause, Refusal},
    report::{Id, Outcome, Report, State as TargetState, Target, Why},
    route,
};
use chrono::Utc;
use parking_lot::{Mutex, MutexGuard};
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};
use tokio::sync::Notify;
use tracing::{info, warn};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The config or a first list is outstanding.
    Starting,
    Ready,
    /// Unready, but accepting until the Service has noticed.
    Leaving,
    Draining,
}

pub struct Bridge {
    state: Mutex<State>,
    pub metrics: Metrics,
    /// Wakes the driver.
    wake: Notify,
    ids: AtomicU64,
}

pub struct State {
    pub phase: Phase,
    pub engine: Engine,
    pub settings: Settings,
    pub feeds: BTreeMap<Feed, FeedState>,
    history: History,
    waiters: BTreeMap<Id, wait::Line>,
    catch_up: bool,
}

impl Bridge {
    pub fn new(feeds: &[Feed], catch_up: bool) -> prometheus::Result<Arc<Self>> {
        let state = State {
            phase: Phase::Starting,
            engine: Engine::new(Instant::now(), Utc::now()),
            settings: Settings::default(),
            feeds: feeds.iter().map(|feed| (feed.clone(), FeedState::default())).collect(),
            history: History::default(),
            waiters: BTreeMap::new(),
            catch_up,
        };
        // A random start keeps the ids of replicas apart.
        let ids = AtomicU64::new(fastrand::u64(..1 << 47));
        Ok(Arc::new(Self { state: Mutex::new(state), metrics: Metrics::new()?, wake: Notify::new(), ids }))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the state in a way that may give the driver work.
    pub fn change<T>(&self, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        let result = change(&mut self.lock(), Instant::now());
        self.wake.notify_one();
        result
    }

    pub fn next_id(&self) -> Id {
        Id(self.ids.fetch_add(1, Ordering::Relaxed))
    }

    /// Routes a verified push and, unless it is a dry run or has no target, takes it on.
    pub fn submit(self: &Arc<Self>, id: Id, push: Push, scope: Arc<Scope>) -> Result<(Report, Option<Wait>), Refusal> {
        self.change(|state, now| {
            state.admit(push.wait.is_some() && !push.dry_run)?;
            let mut plan = route::route(&push, &scope, &state.settings.config.value, state.engine.view())
                .map_err(|why| Cause::Forbidden.because(why))?;
            let outcome = match plan.ignored {
                _ if push.dry_run => Outcome::DryRun,
                Some(_) => Outcome::Ignored,
                None => Outcome::Accepted,
            };
            let report = Report::new(id, outcome, &push.repository, plan.targets()).because(plan.ignored.take());
            if outcome != Outcome::Accepted {
                return Ok((report, None));
            }
            let wait = push.wait.map(|_| Wait::open(self, state, id));
            if state.engine.accept(id, push, scope, plan, now) {
                self.metrics.merged.inc();
            }
            Ok((report, wait))
        })
    }

    /// Annotates one object for a legacy route.
    pub fn poke(self: &Arc<Self>, id: Id, key: &Key) -> Result<(Report, Wait), Refusal> {
        self.change(|state, now| {
            state.admit(true)?;
            if state.engine.view().get(key).is_none() {
                return Err(Cause::NotFound.because(format!("{key} does not exist in a watched namespace")));
            }
            state.engine.poke(id, key, now);
            let report = Report::new(id, Outcome::Accepted, "", vec![Target::new(key, TargetState::Pending)]);
            Ok((report, Wait::open(self, state, id)))
        })
    }

    /// Gives an answered request its log line, its count and its place in the history.
    pub fn record(&self, call: Call, report: &Report) {
        self.note(call, report.outcome.as_str(), report.clone());
    }

    /// The same for a refused one.
    pub fn record_refusal(&self, call: Call, refusal: &Refusal) {
        let (_, word) = refusal.cause.describe();
        let report = Report::new(call.id, Outcome::Refused, &call.repository, Vec::new());
        self.note(call, word, report.because(Some(Why::new(word, &refusal.message))));
    }

    fn note(&self, call: Call, result: &str, report: Report) {
        let sender = call.sender.as_deref().unwrap_or(metrics::NOBODY);
        self.metrics.requests.with_label_values(&[sender, result]).inc();
        let (id, outcome, why) = (&*report.id, report.outcome.as_str(), report.why.as_ref());
        let repository = Some(&*call.repository).filter(|name| !name.is_empty());
        let (reason, detail) = (why.map(|why| &*why.reason), why.map(|why| &*why.message));
        if report.outcome == Outcome::Refused {
            warn!(
                id,
                sender,
                outcome,
                reason,
                detail,
                repository,
                peer = call.peer.map(tracing::field::display),
                "request"
            );
        } else {
            let (reference, commit) = (call.reference.as_deref(), call.commit.as_deref());
            let targets = report.targets.len() + report.omitted;
            info!(id, sender, outcome, reason, detail, repository, "ref" = reference, commit, targets, "request");
        }
        self.lock().history.add(call, report);
    }

    pub fn render_metrics(&self) -> String {
        let (state, metrics) = (self.lock(), &self.metrics);
        let count = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        metrics.queue_depth.set(count(state.engine.queue_depth()));
        metrics.open_pushes.set(count(state.engine.open_pushes()));
        metrics.waiters.set(count(state.waiters.len()));
        for feed in state.feeds.keys() {
            let healthy = state.feeds.iter().all(|(other, state)| other.kind != feed.kind || state.is_healthy());
            metrics.watch_healthy.with_label_values(&[feed.kind.as_str()]).set(healthy.into());
        }
        let Settings { config, keys, last_used } = &state.settings;
        metrics
            .config_healthy
            .with_label_values(&["config"])
            .set((config.loaded.is_some() && config.error.is_none()).into());
        metrics.config_healthy.with_label_values(&["keys"]).set(keys.error.is_none().into());
        metrics.key_last_used.reset();
        for key in keys.value.iter() {
            let time = last_used.get(&key.name).map_or(0, chrono::DateTime::timestamp);
            metrics.key_last_used.with_label_values(&[&*key.sender, &*key.name]).set(time);
            metrics.introduce(&key.sender);
        }
        metrics.render()
    }
}

impl State {
    /// Why we are not ready.
    pub fn unready(&self) -> Option<String> {
        let broken =
            || self.feeds.values().find_map(|feed| feed.error.as_ref()).or(self.settings.config.error.as_ref());
        match self.phase {
            Phase::Ready => None,
            Phase::Starting => Some(format!("starting: {}", broken().map_or("listing Flux's objects", String::as_str))),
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
            report: self.engine.report(entry.call.id, Instant::now()).unwrap_or(entry.report),
            ..entry
        };
        self.history.entries().into_iter().map(refresh).collect()
    }

    pub fn set_config(&mut self, config: Result<Config, String>, now: Instant) {
        let before = self.settings.config.loaded.map(|_| self.settings.config.value.debounce);
        self.settings.config.update("config", config);
        if before != Some(self.settings.config.value.debounce) {
            self.engine.set_debounce(self.settings.config.value.debounce, now);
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
    fn follow_missed(&mut self, id: Id, source: &Key, now: Instant) {
        let Settings { config, keys, .. } = &self.settings;
        let found = route::missed(source, &config.value.scopes(&keys.value), &config.value, self.engine.view());
        if let Some((push, scope, plan)) = found {
            info!(%id, repository = push.repository, "catch-up found a push that we missed");
            let report = Report::new(id, Outcome::Accepted, &push.repository, plan.targets());
            self.history.add(Call::new(id, None, "catch-up"), report);
            self.engine.accept(id, push, scope, plan, now);
        }
    }

    fn become_ready(&mut self) {
        let listed = self.feeds.values().all(|feed| feed.listed);
        if self.phase == Phase::Starting && listed && self.settings.config.loaded.is_some() {
            self.phase = Phase::Ready;
            let catching_up = if self.catch_up { self.catch_up_on(|_| true) } else { 0 };
            info!(catching_up, "ready");
        }
    }

    fn catch_up_on(&mut self, which: impl Fn(&Key) -> bool) -> usize {
        if self.phase == Phase::Starting {
            return 0;
        }
        let Settings { config, keys, .. } = &self.settings;
        let mut sources = route::in_reach(&config.value.scopes(&keys.value), &config.value, self.engine.view());
        sources.retain(which);
        let count = sources.len();
        self.engine.catch_up(sources);
        count
    }
}
