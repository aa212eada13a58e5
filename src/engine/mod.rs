//! Every decision, with no I/O and no clock: handed events and the time, it returns actions and its next deadline.
//!
//! Requests belong to objects and are never dropped. A [`Rollout`] only follows one push through them, so pushes
//! can be merged under load without losing a request.

mod agenda;
mod apply;
mod catch_up;
mod dependencies;
mod echo;
mod fetch;
mod lanes;
mod lineage;
mod memory;
mod requests;
mod rollout;
#[cfg(test)]
mod tests;
mod throttle;
mod waits;

pub use requests::PatchError;
pub use throttle::Throttle;

use crate::{
    config::Scope,
    git::Location,
    limits,
    model::{Digest, Feed, Follows, Key, Kind, Object, View},
    push::Push,
    report::{Id, Outcome, Report, Target},
    route::{Expect, Plan},
};
use agenda::Agenda;
use catch_up::CatchUp;
use chrono::{DateTime, Utc};
use echo::Ticket;
use lanes::{Lane, Lanes};
use memory::Memory;
use requests::{Group, Requests};
use rollout::{Need, Rollout};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};
use waits::{Poke, Waiter};

#[derive(Debug)]
pub enum Action {
    /// Annotate the object, and report back with [`Engine::patched`].
    Patch { key: Key, value: String },
    /// A target of a push that someone waits for has changed.
    Progress {
        id: Id,
        elapsed: Duration,
        target: Target,
    },
    /// The answer for whoever waits. After a timeout or a 403, the push itself goes on.
    Answer { id: Id, report: Report },
    /// Catch-up has brought a source a new revision, which is to be followed as a push.
    Missed { source: Key },
    /// We follow this push no longer.
    Finished { id: Id, report: Report },
}

/// What a rollout may use of the engine.
struct Context<'a> {
    view: &'a View,
    requests: &'a mut Requests,
    group: Group,
    draining: bool,
    now: Instant,
}

impl Context<'_> {
    fn ask_now(&mut self, key: &Key) -> Ticket {
        self.requests.ask_now(key, self.group, self.now)
    }

    fn ask_debounced(&mut self, key: &Key) -> Ticket {
        self.requests.ask_debounced(key, self.group, self.now)
    }
}

struct Open {
    rollout: Rollout,
    group: Group,
    lane: Lane,
    waiter: Option<Waiter>,
}

pub struct Engine {
    view: View,
    requests: Requests,
    memories: BTreeMap<Key, Box<Memory>>,
    pushes: BTreeMap<Id, Box<Open>>,
    lanes: Lanes,
    pokes: BTreeMap<Id, Poke>,
    /// When each push and poke next needs a look.
    agenda: Agenda<Id>,
    catch_up: CatchUp,
    /// The view's clock when each running list began.
    listing: BTreeMap<Feed, u64>,
    draining: bool,
    actions: Vec<Action>,
}

impl Engine {
    pub fn new(now: Instant, wall: DateTime<Utc>) -> Self {
        Self {
            view: View::default(),
            requests: Requests::new(now, wall),
            memories: BTreeMap::new(),
            pushes: BTreeMap::new(),
            lanes: Lanes::default(),
            pokes: BTreeMap::new(),
            agenda: Agenda::default(),
            catch_up: CatchUp::default(),
            listing: BTreeMap::new(),
            draining: false,
            actions: Vec::new(),
        }
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn set_debounce(&mut self, interval: Duration, now: Instant) {
        if !self.draining {
            self.requests.set_debounce(interval, now);
        }
    }

    /// Takes on a push. Returns whether it needs no request of its own, as each target has one coming.
    pub fn accept(
        &mut self,
        id: Id,
        push: Push,
        scope: Arc<Scope>,
        plan: Plan,
        now: Instant,
    ) -> bool {
        let merged = !plan.sources.is_empty()
            && plan
                .sources
                .iter()
                .all(|(key, _)| self.requests.is_due(key));
        for (key, expect) in &plan.sources {
            self.catch_up.forget(key);
            let memory = self.memories.entry(key.clone()).or_default();
            memory.tries = 0;
            if let Expect::Update(index) = expect {
                memory.lineage.notice(id, &push.updates[*index]);
            }
        }
        let (group, lane) = (
            Some(Digest::of(&push.repository)),
            Digest::of((plan.asked().collect::<Vec<_>>(), &scope)),
        );
        let waiter = push.wait.map(|wait| Waiter::new(now + wait));
        let mut cx = Context {
            view: &self.view,
            requests: &mut self.requests,
            group,
            draining: self.draining,
            now,
        };
        let rollout = Rollout::start(id, push, scope, plan, &mut cx);
        self.pushes.insert(
            id,
            Box::new(Open {
                rollout,
                group,
                lane,
                waiter,
            }),
        );
        self.agenda.set(&id, Some(now));
        self.make_room(id, now);
        merged
    }

    /// Annotates one object for a legacy route, and answers when Flux has handled that.
    pub fn poke(&mut self, id: Id, key: &Key, now: Instant) {
        let poke = Poke::new(
            key,
            self.requests.ask_debounced(key, Some(Digest::of(key)), now),
            now,
        );
        self.agenda.set(&id, Some(poke.deadline));
        self.pokes.insert(id, poke);
    }

    /// Whoever waited for this has left. The push goes on.
    pub fn abandon(&mut self, id: Id, now: Instant) {
        if self.pokes.remove(&id).is_some() {
            self.agenda.set(&id, None);
        } else if self
            .pushes
            .get_mut(&id)
            .and_then(|open| open.waiter.take())
            .is_some()
        {
            self.make_room(id, now);
        }
    }

    pub fn catch_up(&mut self, sources: impl IntoIterator<Item = Key>) {
        if !self.draining {
            self.catch_up.todo.extend(sources);
        }
    }

    /// A watch has begun to list its objects anew.
    pub fn listing(&mut self, feed: &Feed) {
        self.listing.insert(feed.clone(), self.view.clock());
    }

    pub fn listed(&mut self, feed: &Feed, now: Instant) {
        let Some(clock) = self.listing.remove(feed) else {
            return;
        };
        let namespace = feed.namespace.as_deref();
        for key in self.view.unseen_since(clock, feed.kind, namespace) {
            self.delete(&key, now);
        }
        self.requests.repeat(
            |key| key.kind == feed.kind && namespace.is_none_or(|name| name == key.namespace()),
            now,
        );
    }

    /// Takes an object from a watch. Returns whether it is a source that earlier pushes could not have reached.
    pub fn put(&mut self, object: Object, now: Instant) -> bool {
        let key = object.key.clone();
        let old = self.view.put(object);
        let Some(object) = self.view.get(&key) else {
            return false;
        };
        let handled = self.requests.observe(old.as_ref(), object, now);
        for (id, poke) in self.pokes.iter_mut().filter(|(_, poke)| poke.key == key) {
            poke.observe(handled);
            self.agenda.set(id, Some(now));
        }
        if key.kind == Kind::GitRepository {
            return self.observe_source(&key, old.as_ref(), handled, now);
        }
        for (id, open) in &mut self.pushes {
            let (view, requests, group) = (&self.view, &mut self.requests, open.group);
            let mut cx = Context {
                view,
                requests,
                group,
                draining: self.draining,
                now,
            };
            if open.rollout.observe_kustomization(object, handled, &mut cx) {
                self.agenda.set(id, Some(now));
            }
        }
        false
    }

    fn observe_source(
        &mut self,
        key: &Key,
        old: Option<&Object>,
        handled: Option<Ticket>,
        now: Instant,
    ) -> bool {
        let Some(source) = self.view.get(key) else {
            return false;
        };
        let retargeted = old.map(aim) != Some(aim(source));
        let left = old
            .and_then(Object::revision)
            .filter(|old| Some(*old) != source.revision());
        if let Some(left) = left {
            self.memories
                .entry(key.clone())
                .or_default()
                .lineage
                .leave(left);
        }
        if self
            .catch_up
            .has_found(key, left.is_some(), handled.is_some())
        {
            self.actions.push(Action::Missed {
                source: key.clone(),
            });
        }
        let mut again = None;
        for (id, open) in self
            .pushes
            .iter_mut()
            .filter(|(_, open)| open.rollout.involves(key))
        {
            let (view, requests, group) = (&self.view, &mut self.requests, open.group);
            let mut cx = Context {
                view,
                requests,
                group,
                draining: self.draining,
                now,
            };
            let memory = self.memories.entry(key.clone()).or_default();
            match open
                .rollout
                .observe_source(source, handled, retargeted, &memory.lineage, &mut cx)
            {
                Need::AskAgain => again = Some(group),
                Need::Nursing => {
                    memory.nursing = Some((group, open.rollout.started + limits::FOLLOW))
                }
                Need::Nothing => {}
            }
            self.agenda.set(id, Some(now));
        }
        match (
            self.memories.get_mut(key).filter(|_| handled.is_some()),
            again,
        ) {
            (Some(memory), Some(group)) => memory.ask_again(key, group, &mut self.requests, now),
            (Some(memory), None) if !self.draining => memory.nurse(source, &mut self.requests, now),
            _ => {}
        }
        retargeted
    }

    pub fn delete(&mut self, key: &Key, now: Instant) {
        self.view.remove(key);
        self.requests.forget(key);
        self.memories.remove(key);
        self.catch_up.forget(key);
        self.look_at(key, now);
        self.pushes
            .values_mut()
            .for_each(|open| open.rollout.observe_deletion(key, now));
    }

    pub fn patched(&mut self, key: &Key, result: Result<(), PatchError>, now: Instant) {
        let forbidden = result.as_ref().is_err_and(|error| error.forbidden);
        if result.is_err() {
            self.look_at(key, now);
        }
        self.requests.patched(key, result, now);
        if forbidden {
            self.pokes
                .values_mut()
                .filter(|poke| poke.key == *key)
                .for_each(Poke::forbid);
            let involved = self
                .pushes
                .values_mut()
                .filter(|open| open.rollout.involves(key));
            involved
                .filter_map(|open| open.waiter.as_mut())
                .for_each(|waiter| waiter.forbidden = Some(key.clone()));
        }
    }

    /// We are stopping: send what is pending now, and take on no chores.
    pub fn drain(&mut self, now: Instant) {
        self.draining = true;
        self.catch_up.todo.clear();
        self.requests.flush(now);
        self.pushes
            .keys()
            .for_each(|id| self.agenda.set(id, Some(now)));
    }

    /// Whether every request has landed and every source has its commit.
    pub fn is_drained(&self) -> bool {
        self.draining
            && self.requests.unsent() == 0
            && !self.pushes.values().any(|open| open.rollout.is_fetching())
    }

    /// Does what is due.
    pub fn poll(&mut self, now: Instant) -> Vec<Action> {
        while let Some(id) = self.agenda.pop(now) {
            self.step(id, now);
        }
        self.send(now);
        self.catch_up.step(&self.view, &mut self.requests, now);
        self.send(now);
        std::mem::take(&mut self.actions)
    }

    /// When to call [`Engine::poll`] next, if no event comes first.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let catch_up = self.catch_up.deadline(&self.requests, now);
        [self.agenda.next(), self.requests.deadline(), catch_up]
            .into_iter()
            .flatten()
            .min()
    }

    /// Where a push that is still followed stands.
    pub fn report(&self, id: Id, now: Instant) -> Option<Report> {
        let rollout = &self.pushes.get(&id)?.rollout;
        Some(rollout.report(
            Outcome::Accepted,
            rollout.targets(&self.view, &self.requests),
            now,
        ))
    }

    /// Why the last patch to an object failed, until one lands.
    pub fn patch_error(&self, key: &Key) -> Option<&PatchError> {
        self.requests.error(key)
    }

    pub fn open_pushes(&self) -> usize {
        self.pushes.len()
    }

    pub fn queue_depth(&self) -> usize {
        self.requests.unsent() + self.catch_up.todo.len()
    }

    fn send(&mut self, now: Instant) {
        self.actions.extend(
            std::iter::from_fn(|| self.requests.poll(now))
                .map(|(key, value)| Action::Patch { key, value }),
        );
    }

    fn look_at(&mut self, key: &Key, now: Instant) {
        let pokes = self
            .pokes
            .iter()
            .filter(|(_, poke)| poke.key == *key)
            .map(|(id, _)| id);
        for id in self
            .pushes
            .iter()
            .filter(|(_, open)| open.rollout.involves(key))
            .map(|(id, _)| id)
            .chain(pokes)
        {
            self.agenda.set(id, Some(now));
        }
    }

    fn step(&mut self, id: Id, now: Instant) {
        if let Some(poke) = self.pokes.get(&id) {
            let Some(report) = poke.answer(id, &self.view, &self.requests, now) else {
                return self.agenda.set(&id, Some(poke.deadline));
            };
            self.pokes.remove(&id);
            return self.actions.push(Action::Answer { id, report });
        }
        let Some(Open {
            rollout,
            group,
            waiter,
            ..
        }) = self.pushes.get_mut(&id).map(|open| &mut **open)
        else {
            return;
        };
        let mut cx = Context {
            view: &self.view,
            requests: &mut self.requests,
            group: *group,
            draining: self.draining,
            now,
        };
        let next = rollout.step(&mut cx);
        let result = next
            .is_none()
            .then(|| rollout.result(&self.view, &self.requests, now));
        self.agenda.set(
            &id,
            next.map(|next| {
                waiter
                    .as_ref()
                    .map_or(next, |waiter| next.min(waiter.deadline))
            }),
        );

        let mut answered = false;
        if let Some(waiting) = waiter {
            let (targets, elapsed) = (
                rollout.targets(&self.view, &self.requests),
                now - rollout.started,
            );
            self.actions
                .extend(waiting.news(&targets).map(|target| Action::Progress {
                    id,
                    elapsed,
                    target,
                }));
            if let Some(report) = result
                .clone()
                .or_else(|| waiting.early_answer(rollout, targets, &self.requests, now))
            {
                self.actions.push(Action::Answer { id, report });
                (*waiter, answered) = (None, true);
            }
        }
        match result {
            Some(report) => self.finish(id, report),
            None if answered => self.make_room(id, now),
            None => {}
        }
    }

    /// If nobody waits for push `id`, counts it against its lane, which may have to give up another.
    fn make_room(&mut self, id: Id, now: Instant) {
        let Some(open) = self.pushes.get(&id).filter(|open| open.waiter.is_none()) else {
            return;
        };
        let is_twin = |other: Id| {
            self.pushes
                .get(&other)
                .is_some_and(|o| o.rollout.push.updates == open.rollout.push.updates)
        };
        let Some(id) = self.lanes.enter(id, open.lane, is_twin) else {
            return;
        };
        let Some(Open { rollout, .. }) = self.pushes.get(&id).map(|open| &**open) else {
            return;
        };
        if self.lanes.leave(id) && !self.draining {
            // No other push will notice if its request comes too early.
            self.catch_up.todo.extend(rollout.unfetched().cloned());
        }
        self.finish(
            id,
            rollout.report(
                Outcome::Merged,
                rollout.targets(&self.view, &self.requests),
                now,
            ),
        );
    }

    fn finish(&mut self, id: Id, report: Report) {
        self.pushes.remove(&id);
        self.lanes.leave(id);
        self.agenda.set(&id, None);
        self.actions.push(Action::Finished { id, report });
    }
}

/// What decides which pushes reach a source.
fn aim(object: &Object) -> Option<(&Location, &Follows, bool)> {
    object
        .source()
        .map(|source| (&source.location, &source.follows, object.suspended))
}

/// Adds to a bounded memory, forgetting the oldest.
fn remember<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() >= limits::RECENT {
        recent.pop_front();
    }
    // Most never hold a second item, and there are thousands.
    recent.reserve_exact(usize::from(recent.is_empty()));
    recent.push_back(item);
}
