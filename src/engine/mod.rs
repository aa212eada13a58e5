//! Pushes, fetches and requests, with no I/O and no clock: handed events and the time, the engine
//! steps each source's judge, and returns actions and its next deadline.

mod agenda;
mod catch_up;
mod children;
mod clock;
mod commits;
mod context;
mod fetch;
mod index;
mod legacy;
mod live;
mod outcome;
mod progress;
mod push;
mod recent;
mod requests;
mod sources;
mod start;
#[cfg(test)]
mod tests;
mod tracking;
mod watches;
mod workloads;

pub use children::{ChildrenQuery, Listing};
pub use workloads::PodsQuery;

use crate::{
    api::Outcome,
    config::Scope,
    git::{Commit, Revision},
    model::{Feed, Key, PatchError, Record, Unsent, Unwatched, View, Written},
    report::{Id, Ids, Report, Target, news::News},
    route::{Expect, Plan, Reach},
    webhook::Push,
};
use chrono::{DateTime, Utc};
use context::{Base, Context};
use legacy::LegacyCalls;
use push::Pushes;
use std::{
    collections::{BTreeMap, BTreeSet},
    iter::from_fn,
    sync::Arc,
    time::{Duration, Instant},
};
use tracking::Trackers;

#[derive(Debug)]
pub enum Action {
    /// Annotate the object, and report back with [`Engine::patched`].
    Patch {
        key: Key,
        value: String,
        /// Flux is also to forget how often the object has failed.
        resets: bool,
    },
    /// Store a source's record if the source still has this version, and report back with
    /// [`Engine::record_written`].
    WriteRecord {
        source: Key,
        version: u64,
        record: Record,
    },
    /// List an object's children, and report back with [`Engine::children_listed`] or
    /// [`Engine::children_not_listed`].
    ListChildren(ChildrenQuery),
    /// List a workload's pods, and report back with [`Engine::pods_listed`] or
    /// [`Engine::pods_not_listed`].
    ListPods(PodsQuery),
    /// Targets of a push that someone waits for have changed.
    Progress {
        id: Id,
        elapsed: Duration,
        targets: Arc<[Arc<Target>]>,
    },
    /// The answer for whoever waits. After a timeout or a 403, the push itself goes on.
    Answer {
        id: Id,
        report: Report,
    },
    News(News),
}

pub struct Engine {
    base: Base,
    pushes: Pushes,
    trackers: Trackers,
    legacy: LegacyCalls,
    /// The lists that are running, each with the sources that no push could reach while its watch
    /// was down.
    relists: BTreeMap<Feed, BTreeSet<Key>>,
    /// Until every feed has had its first list, a graph would have holes.
    has_started: bool,
}

impl Engine {
    pub fn new(feeds: &[Feed], ids: Ids, now: Instant, wall: DateTime<Utc>) -> Self {
        let mut base = Base::new(ids, now, wall);
        for feed in feeds {
            base.view.coverage.set(feed, Err(Unwatched::NotListedYet));
        }
        Self {
            base,
            pushes: Pushes::default(),
            trackers: Trackers::default(),
            legacy: LegacyCalls::default(),
            relists: BTreeMap::new(),
            has_started: false,
        }
    }

    pub fn view(&self) -> &View {
        &self.base.view
    }

    /// The config or the keys have changed.
    pub fn set_reach(&mut self, reach: Reach, now: Instant) {
        let debounce = reach.config.debounce;
        let is_new = !self.has_started || debounce != self.base.reach.config.debounce;
        if is_new && !self.base.draining {
            self.base.requests.set_debounce(debounce, now);
        }
        self.base.workloads.patience = reach.config.workloads.unwrap_or_default();
        self.base.reach = reach;
    }

    /// Asks each source that a key reaches, for the pushes that we may have missed.
    pub fn catch_up(&mut self) -> usize {
        let base = &mut self.base;
        let reached = base
            .view
            .origins()
            .filter(|source| base.reach.is_pushable(source, &base.view));
        base.catch_up
            .todo
            .extend(reached.map(|source| source.key.clone()));
        base.catch_up.todo.len()
    }

    /// Whether each source of this plan has a request coming, so that its push needs none.
    pub fn has_requests_for(&self, plan: &Plan) -> bool {
        let is_due = |(source, _): &(Key, Expect)| self.base.requests.is_due(source);
        !plan.sources.is_empty() && plan.sources.iter().all(is_due)
    }

    pub fn accept(&mut self, id: Id, push: Push, scope: Arc<Scope>, plan: Plan, now: Instant) {
        let selection = self.base.selection(&push, scope);
        let mut cx = self.base.context(now);
        for (source, expect) in &plan.sources {
            cx.catch_up.forget(source);
            let memory = cx.memories.of(source);
            memory.tries = 0;
            if let Expect::Update(index) = expect {
                memory.lineage.notice(id, &push.updates[*index]);
            }
        }
        self.pushes
            .accept(id, push, selection, plan, &mut self.trackers, &mut cx);
    }

    /// Annotates one object for a legacy route, and answers when Flux has handled that.
    pub fn reconcile(&mut self, id: Id, key: &Key, now: Instant) {
        self.legacy.begin(id, key, &mut self.base.context(now));
    }

    /// Whoever waited for this has left. A push goes on.
    pub fn abandon(&mut self, id: Id, now: Instant) {
        self.legacy.abandon(id);
        self.pushes
            .abandon(id, &mut self.trackers, &mut self.base.context(now));
    }

    pub fn patched(&mut self, key: &Key, result: Result<(), PatchError>, now: Instant) {
        let mut cx = self.base.context(now);
        cx.requests.patched(key, result.clone(), now);
        let Err(error) = result else { return };
        if error.forbidden {
            self.legacy.observe_refusal(key, &error, &mut cx);
        }
        // A role may let us watch a kind and no more. That must not fail a push that leads there.
        let do_without =
            error.forbidden && !key.kind.required && self.pushes.newest_fetching(key).is_none();
        if do_without || cx.view.get(key).is_none() {
            cx.requests.forget(key);
        }
        self.pushes.observe_patch_error(key, &mut cx);
        self.trackers.observe_patch_error(key, do_without, &mut cx);
    }

    pub fn record_written(&mut self, source: &Key, result: &Written, now: Instant) {
        self.base.writes.end(source);
        self.trackers.record_written(source, result, now);
    }

    /// A forge wants the verdict on a commit that lies before this revision of a source.
    pub fn tell_forge_of(
        &mut self,
        source: &Key,
        commit: &Commit,
        before: &Revision,
        now: Instant,
    ) {
        let mut cx = self.base.context(now);
        self.trackers.tell_forge_of(source, commit, before, &mut cx);
    }

    /// These are the source's commits whose forge may not show their verdict.
    pub fn set_unsent(&mut self, source: &Key, commits: Vec<Unsent>, now: Instant) {
        let mut cx = self.base.context(now);
        self.trackers.set_unsent(source, commits, &mut cx);
    }

    /// We are stopping: send what is pending now, and take on no chores.
    pub fn drain(&mut self, now: Instant) {
        self.base.draining = true;
        self.base.catch_up.todo.clear();
        self.base.requests.flush(now);
        self.trackers.step_all_soon(now);
    }

    /// Whether every request has landed, every source has its commit, and the records are written.
    /// The revisions that are open are the next process's to resume.
    pub fn is_drained(&self) -> bool {
        self.base.draining
            && self.base.requests.unsent() == 0
            && !self.pushes.any_fetching()
            && !self.trackers.any_writing()
    }

    /// Does what is due.
    pub fn poll(&mut self, now: Instant) -> Vec<Action> {
        self.poll_workloads(now);
        let mut cx = self.base.context(now);
        self.legacy.poll(&mut cx);
        while let Some(owner) = cx.lists.pop_overdue(now) {
            self.trackers.observe_list(&owner, false, &mut cx);
        }
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        while is_due(self.trackers.deadline(now)) || is_due(self.pushes.deadline()) {
            for (tracker, delivery) in self.trackers.poll(&mut cx) {
                self.pushes.take(tracker, delivery, &mut cx);
            }
            self.pushes.poll(&mut self.trackers, &mut cx);
        }
        // Catch-up goes behind what is waiting.
        cx.send_requests();
        cx.catch_up.step(cx.view, cx.requests, now);
        cx.send_requests();
        cx.actions.extend(from_fn(|| cx.writes.poll()));
        cx.actions.extend(from_fn(|| cx.lists.poll(cx.view)));
        cx.actions.extend(cx.workloads.due_lists(cx.view, now));
        std::mem::take(cx.actions)
    }

    /// The news that [`Engine::poll`] would return. In a flood it would pile up until then.
    pub fn take_news(&mut self) -> Vec<News> {
        self.base.take_news()
    }

    /// When to call [`Engine::poll`] next, if no event comes first.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let deadlines = [
            self.pushes.deadline(),
            self.trackers.deadline(now),
            self.legacy.deadline(),
            self.base.lists.deadline(),
            self.base.workloads.deadline(),
            self.base.requests.deadline(),
            self.base.catch_up.deadline(&self.base.requests, now),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Where the push or rollout with this history entry stands, if it is still followed.
    pub fn report(&self, id: Id, now: Instant) -> Option<Report> {
        let base = &self.base;
        match self.pushes.get(id) {
            Some(push) => Some(push.report(Outcome::Accepted, &base.view, &base.requests, now)),
            None => self.trackers.report(id, &base.seen(now)),
        }
    }

    /// Why the last patch to an object failed, until one lands.
    pub fn patch_error(&self, key: &Key) -> Option<&PatchError> {
        self.base.requests.error(key)
    }

    pub fn open_pushes(&self) -> usize {
        self.pushes.len()
    }

    pub fn open_rollouts(&self) -> usize {
        self.trackers.open_revisions()
    }

    pub fn queue_depth(&self) -> usize {
        self.base.requests.unsent() + self.base.catch_up.todo.len()
    }
}
