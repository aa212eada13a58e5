//! Every decision, with no I/O and no clock: handed events and the time, the engine returns actions
//! and its next deadline. `docs/architecture.md` has its terms, its invariants and a walk through.

mod agenda;
mod announce;
mod catch_up;
mod clock;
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
mod rollout;
mod rollouts;
mod since;
mod sources;
#[cfg(test)]
mod tests;
mod watches;

use crate::{
    api::Outcome,
    config::Scope,
    model::{Digest, Feed, Key, PatchError, Time, Unwatched, View},
    report::{Id, Ids, Report, Target, news::News},
    route::{Expect, Plan, Reach},
    webhook::Push,
};
use chrono::{DateTime, Utc};
use context::{Base, Context};
use legacy::LegacyCalls;
use push::Pushes;
use rollouts::Rollouts;
use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};
use watches::List;

#[derive(Debug)]
pub enum Action {
    /// Annotate the object, and report back with [`Engine::patched`].
    Patch {
        key: Key,
        value: String,
    },
    /// List an object's children, and report back with [`Engine::children_listed`].
    ListChildren(ChildrenQuery),
    /// Targets of a push that someone waits for have changed.
    Progress {
        id: Id,
        elapsed: Duration,
        targets: Arc<[Target]>,
    },
    /// The answer for whoever waits. After a timeout or a 403, the push itself goes on.
    Answer {
        id: Id,
        report: Report,
    },
    News(News),
}

#[derive(Debug)]
pub struct ChildrenQuery {
    pub owner: Key,
    /// Where to look.
    pub feeds: Vec<Feed>,
    /// The namespaces in which to date its values.
    pub values_in: Vec<String>,
    /// What it had built when we asked.
    content: Option<Digest>,
    rollout: Id,
    number: u64,
}

/// The answer to a [`ChildrenQuery`].
pub struct Listing {
    /// Each with its generation.
    pub children: Vec<(Key, i64)>,
    pub value_edits: BTreeMap<Digest, Time>,
}

pub struct Engine {
    base: Base,
    pushes: Pushes,
    rollouts: Rollouts,
    legacy: LegacyCalls,
    lists: BTreeMap<Feed, List>,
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
            rollouts: Rollouts::default(),
            legacy: LegacyCalls::default(),
            lists: BTreeMap::new(),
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
        self.base.reach = reach;
    }

    /// The view is whole: resumes every revision that is on its way.
    pub fn start(&mut self, now: Instant) {
        self.has_started = true;
        self.base.view.compact();
        let sources: Vec<Key> = self
            .view()
            .origins()
            .map(|source| source.key.clone())
            .collect();
        for source in &sources {
            self.resume(source, now);
        }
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
            .accept(id, push, selection, plan, &mut self.rollouts, &mut cx);
    }

    /// Annotates one object for a legacy route, and answers when Flux has handled that.
    pub fn reconcile(&mut self, id: Id, key: &Key, now: Instant) {
        self.legacy.begin(id, key, &mut self.base.context(now));
    }

    /// Whoever waited for this has left. A push goes on.
    pub fn abandon(&mut self, id: Id, now: Instant) {
        self.legacy.abandon(id);
        self.pushes
            .abandon(id, &mut self.rollouts, &mut self.base.context(now));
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
        self.rollouts.observe_patch_error(key, do_without, &mut cx);
    }

    pub fn children_listed(&mut self, query: &ChildrenQuery, listing: Listing, now: Instant) {
        let view = &mut self.base.view;
        let is_current = view
            .get(&query.owner)
            .is_some_and(|owner| owner.content == query.content);
        if is_current && !query.values_in.is_empty() {
            view.value_edits.set(&query.owner, listing.value_edits);
        }
        self.rollouts
            .observe_children(query, listing.children, &mut self.base.context(now));
    }

    /// We are stopping: send what is pending now, and take on no chores.
    pub fn drain(&mut self, now: Instant) {
        self.base.draining = true;
        self.base.catch_up.todo.clear();
        self.base.requests.flush(now);
        self.rollouts.read_all_soon(now);
    }

    /// Whether every request has landed and every source has its commit. The rollouts that are
    /// left are the next process's to resume.
    pub fn is_drained(&self) -> bool {
        self.base.draining && self.base.requests.unsent() == 0 && !self.pushes.any_fetching()
    }

    /// Does what is due.
    pub fn poll(&mut self, now: Instant) -> Vec<Action> {
        let mut cx = self.base.context(now);
        self.legacy.poll(&mut cx);
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        while is_due(self.rollouts.deadline(now)) || is_due(self.pushes.deadline()) {
            for (rollout, delivery) in self.rollouts.poll(&mut cx) {
                self.pushes.take(rollout, delivery, &mut cx);
            }
            self.pushes.poll(&mut self.rollouts, &mut cx);
        }
        // Catch-up takes only the connections that are left.
        cx.send_requests();
        cx.catch_up.step(cx.view, cx.requests, now);
        cx.send_requests();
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
            self.rollouts.deadline(now),
            self.legacy.deadline(),
            self.base.requests.deadline(),
            self.base.catch_up.deadline(&self.base.requests, now),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Where the push or rollout with this history entry stands, if it is still followed.
    pub fn report(&self, id: Id, now: Instant) -> Option<Report> {
        let Base { view, requests, .. } = &self.base;
        match self.pushes.get(id) {
            Some(push) => Some(push.report(Outcome::Accepted, view, requests, now)),
            None => self.rollouts.report(id, view, requests, now),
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
        self.rollouts.len()
    }

    pub fn queue_depth(&self) -> usize {
        self.base.requests.unsent() + self.base.catch_up.todo.len()
    }
}
