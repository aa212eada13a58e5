//! The running bridge: the engine and everything else that handlers, watches and the driver share, behind one lock
//! that is never held across an `await`.

mod driver;
mod feeds;
mod record;
mod state;
mod wait;

pub use driver::drive;
pub use feeds::{FeedState, follow_config, follow_feed, follow_files};
pub use state::{Phase, State};
pub use wait::Wait;

use crate::{
    config::Scope,
    metrics::Metrics,
    model::{Feed, Key},
    push::Push,
    refusal::{Cause, Refusal},
    report::{Id, Outcome, Report, State as TargetState, Target},
    route,
};
use parking_lot::{Mutex, MutexGuard};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};
use tokio::sync::Notify;

pub struct Bridge {
    state: Mutex<State>,
    pub metrics: Metrics,
    /// Wakes the driver.
    wake: Notify,
    ids: AtomicU64,
}

impl Bridge {
    pub fn new(feeds: &[Feed], catch_up: bool) -> prometheus::Result<Arc<Self>> {
        let state = State::new(feeds, catch_up);
        // A random start keeps the ids of replicas apart.
        let ids = AtomicU64::new(fastrand::u64(..1 << 47));
        Ok(Arc::new(Self {
            state: Mutex::new(state),
            metrics: Metrics::new()?,
            wake: Notify::new(),
            ids,
        }))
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
    pub fn submit(
        self: &Arc<Self>,
        id: Id,
        push: Push,
        scope: Arc<Scope>,
    ) -> Result<(Report, Option<Wait>), Refusal> {
        self.change(|state, now| {
            state.admit(push.wait.is_some() && !push.dry_run)?;
            let mut plan = route::route(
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
            let report = Report::new(id, outcome, &push.repository, plan.targets())
                .because(plan.ignored.take());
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
                return Err(
                    Cause::NotFound.because(format!("{key} does not exist in a watched namespace"))
                );
            }
            state.engine.poke(id, key, now);
            let report = Report::new(
                id,
                Outcome::Accepted,
                "",
                vec![Target::new(key, TargetState::Pending)],
            );
            Ok((report, Wait::open(self, state, id)))
        })
    }
}
