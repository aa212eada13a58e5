//! The running bridge: the engine and everything else that handlers, watches and the driver share,
//! behind one lock that is never held across an `await`.

mod driver;
mod feeds;
mod record;
mod settings;
mod state;
mod wait;

pub use driver::drive;
pub use feeds::{FeedState, follow_feed};
pub use settings::{follow_config, follow_files};
pub use state::{Lifecycle, Options, State};
pub use wait::{Message, Wait};

use crate::{
    api::{Cause, Live, Outcome, Refusal, State as TargetState},
    config::Scope,
    kinds,
    model::Key,
    report::{Id, Ids, Report, Target},
    route,
    sinks::{Sinks, metrics::Metrics},
    webhook::Push,
};
use parking_lot::{Mutex, MutexGuard};
use std::{sync::Arc, time::Instant};
use tokio::sync::Notify;

pub struct Bridge {
    state: Mutex<State>,
    metrics: Arc<Metrics>,
    /// Wakes the driver.
    wake: Notify,
    ids: Ids,
}

/// What has become of a notice.
pub struct Submitted {
    pub report: Report,
    /// For a dry run.
    pub live: Option<Live>,
    pub wait: Option<Wait>,
}

impl Bridge {
    pub fn new(options: Options, sinks: Sinks) -> Arc<Self> {
        // A random start keeps the ids of replicas apart.
        let ids = Ids::after(fastrand::u64(..1 << 47));
        Arc::new(Self {
            metrics: sinks.metrics.clone(),
            state: Mutex::new(State::new(options, sinks, ids.clone())),
            wake: Notify::new(),
            ids,
        })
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
        self.ids.next()
    }

    /// Routes a verified push and, unless it is a dry run or has no target, takes it on.
    pub fn submit(
        self: &Arc<Self>,
        id: Id,
        push: Push,
        scope: Arc<Scope>,
    ) -> Result<Submitted, Refusal> {
        check_kinds(&push)?;
        self.change(|state, now| {
            state.admit()?;
            if push.wait.is_some() && !push.dry_run {
                state.admit_waiter()?;
            }
            let plan = route::route(
                &push,
                &scope,
                &state.settings.config.value,
                state.engine.view(),
            )
            .map_err(|why| Cause::Forbidden.because(why))?;
            let outcome = match plan.ignored {
                _ if push.dry_run => Outcome::DryRun,
                Some(_) => Outcome::Ignored,
                None => Outcome::Accepted,
            };
            let report = Report::new(id, outcome, &push.repository, plan.targets());
            let mut submitted = Submitted {
                report: report.because(plan.ignored.clone()),
                live: None,
                wait: None,
            };
            match outcome {
                Outcome::DryRun => {
                    let live = state.engine.live(&push, &scope, &plan, now);
                    let revisions = state.engine.revisions(&push, &scope, &plan, now);
                    submitted.live = Some(live.to_live(revisions));
                }
                Outcome::Accepted => {
                    if state.engine.has_requests_for(&plan) {
                        self.metrics.merged.inc();
                    }
                    submitted.wait = push.wait.map(|_| Wait::open(self, state, id));
                    // Of earlier pushes only: this one has no history entry yet.
                    state.hand_over_news(now);
                    state.engine.accept(id, push, scope, plan, now);
                }
                _ => {}
            }
            Ok(submitted)
        })
    }

    /// Annotates one object for a legacy route.
    pub fn reconcile(self: &Arc<Self>, id: Id, key: &Key) -> Result<(Report, Wait), Refusal> {
        self.change(|state, now| {
            state.admit()?;
            state.admit_waiter()?;
            if state
                .engine
                .view()
                .get(key)
                .is_none_or(|object| object.leaving)
            {
                let message = format!("{key} does not exist in a watched namespace");
                return Err(Cause::NotFound.because(message));
            }
            state.engine.reconcile(id, key, now);
            let targets = vec![Target::new(key, TargetState::Pending)];
            Ok((
                Report::new(id, Outcome::Accepted, "", targets),
                Wait::open(self, state, id),
            ))
        })
    }
}

/// A misspelt kind would otherwise show only after the whole rollout, as a selector with no match.
fn check_kinds(push: &Push) -> Result<(), Refusal> {
    for only in &push.only {
        if !kinds::of_targets().any(|kind| only.matches_kind(kind.name)) {
            let known: Vec<&str> = kinds::of_targets().map(|kind| kind.as_str()).collect();
            let message = format!(
                "`only` has {:?}, whose kind is none of {}",
                only.to_string(),
                known.join(", ")
            );
            return Err(Cause::Malformed.because(message));
        }
    }
    Ok(())
}
