//! What a watch event, a deletion or a refused patch does to a graph. Each costs its object's
//! edges.

use super::{
    attempts::Attempts,
    dependencies,
    graph::{Graph, Now, Wish, is_includer},
    node::{Children, Goal, NodeId, Request, Stage, Tick},
    values,
};
use crate::{
    engine::{fetch::PATIENCE, requests::Heard},
    model::{Failure, Feed, Key, Object, Phase, Retry, View},
};
use std::sync::Arc;

/// One watch event.
pub struct Event<'a> {
    pub old: Option<&'a Object>,
    pub object: &'a Object,
    pub heard: Heard,
}

impl Event<'_> {
    pub fn is_new_output(&self) -> bool {
        self.old.is_none_or(|old| old.output != self.object.output)
    }

    /// Whether there is more to it than an annotation or an echo.
    pub fn is_change(&self) -> bool {
        let new = self.object;
        let Some(old) = self.old else {
            return true;
        };
        self.is_new_output()
            || old.phase != new.phase
            || old.inputs != new.inputs
            || old.observed != new.observed
            || old.generation != new.generation
            || old.content != new.content
    }
}

impl Graph {
    pub fn observe(&mut self, event: &Event, now: Now) {
        let object = event.object;
        self.adopt(object, now);
        let id = self.find(&object.key);
        if let Some(id) = id {
            self.observe_node(id, event, now);
        }
        if event.is_change() {
            let is_done = id.is_some_and(|id| self.nodes[id].done().is_some());
            if event.is_new_output() || !is_done {
                self.advance_later(now.view.users(&object.key));
            }
            self.advance_later(now.view.dependents(&object.key));
            if let Some(owner) = object.owner.as_ref().and_then(|owner| self.find(owner))
                && matches!(self.nodes[owner].stage, Stage::Syncing(..))
            {
                self.to_advance.push_back(owner);
            }
        }
        self.advance_all(now);
    }

    fn observe_node(&mut self, id: NodeId, event: &Event, now: Now) {
        let object = event.object;
        if event.is_change() {
            self.nodes[id].stirred = now.instant;
        }
        let is_source = Some(id) == self.source;
        if event.is_new_output() && (is_source || self.nodes[id].done().is_some()) {
            self.move_on(id, object, now);
        }
        let is_edited = self.nodes[id].generation != object.generation || event.old.is_none();
        if is_edited && !is_source && !self.is_edited_by_a_later_commit(id, object) {
            if event.old.is_some() {
                self.undo_owner(id, object);
            }
            self.start_over(id, object);
        }
        if self.nodes[id].goal != Goal::Untouched {
            self.weigh(id, event, now);
            self.to_advance.push_back(id);
        }
    }

    /// A source that is done has a later revision, which will do for its users as well.
    fn move_on(&mut self, id: NodeId, source: &Object, now: Now) {
        if let Some(revision) = &source.output {
            self.nodes[id].outputs.push(revision.clone());
        }
        self.note_progress(id);
        for user in now.view.users(&source.key) {
            if let Some(user) = self.find(&user.key) {
                self.nodes[user].stirred = now.instant;
            }
        }
    }

    /// If both it and its owner are done, then what this revision asked for has been live.
    fn is_edited_by_a_later_commit(&self, id: NodeId, object: &Object) -> bool {
        let owner = object.owner.as_ref().and_then(|owner| self.find(owner));
        let is_done = |id: NodeId| self.nodes[id].done().is_some();
        is_done(id) && owner.is_some_and(is_done)
    }

    /// If a later commit has edited or removed a child that was not done, this revision will never
    /// be live by itself. Reopens the owner, so that the verdict is about that commit.
    fn undo_owner(&mut self, id: NodeId, child: &Object) {
        let node = &self.nodes[id];
        let is_open = matches!(node.goal, Goal::Reread | Goal::Take) && !node.stage.is_settled();
        let has_moved_on = self
            .source
            .is_some_and(|source| self.nodes[source].outputs.len() > 1);
        if is_open
            && has_moved_on
            && let Some(owner) = child.owner.as_ref().and_then(|owner| self.find(owner))
            && self.nodes[owner].goal.counts()
            && let Some(done) = self.nodes[owner].done()
        {
            self.nodes[owner].undone = done.revision.clone();
            self.reopen(owner);
        }
    }

    /// The object has a new spec, so what we knew is of the old one.
    pub(super) fn start_over(&mut self, id: NodeId, object: &Object) {
        self.nodes[id].generation = object.generation;
        self.nodes[id].attempts = Attempts::default();
        self.note_progress(id);
        self.reopen(id);
    }

    /// Takes what an event says about failed attempts.
    fn weigh(&mut self, id: NodeId, event: &Event, now: Now) {
        let object = event.object;
        let tick = self.tick;
        let node = &mut self.nodes[id];
        match node.request {
            Request::ForPass { ticket, sent } if event.heard.answers(ticket) => {
                match &object.phase {
                    Phase::Failed(failure) if is_includer(object) => {
                        return self.weigh_refetch(id, failure, now);
                    }
                    Phase::Failed(failure) => node.attempts.record(sent, failure),
                    _ => {}
                }
                node.request = Request::None;
            }
            Request::ForProof { ticket, sent } if event.heard.answers(ticket) => {
                node.request = Request::None;
                match &object.phase {
                    Phase::Failed(failure) => node.attempts.record(sent, failure),
                    Phase::Blocked(failure) if dependencies::is_hopeless(object, now.view) => {
                        node.attempts
                            .record(sent, &with_retry(failure, Retry::Late));
                    }
                    Phase::Starved(failure) if has_suspended_input(object, now.view) => {
                        node.attempts
                            .record(sent, &with_retry(failure, Retry::Late));
                    }
                    _ => node.attempts.inconclusive += 1,
                }
            }
            // The answer will stand for the attempts that are made meanwhile.
            Request::ForPass { .. } | Request::ForProof { .. } => node.attempts.running = None,
            Request::None | Request::Owed => {
                let was_running = event.old.is_some_and(|old| old.phase.is_running());
                match &object.phase {
                    Phase::Failed(failure) => match node.attempts.running.take() {
                        Some(began) if is_retried_by_flux(failure) => {
                            node.attempts.record(began, failure);
                        }
                        Some(_) => {}
                        None => node.attempts.amend(failure),
                    },
                    phase if phase.is_running() && !was_running => {
                        node.attempts.running = Some(tick);
                    }
                    _ => {}
                }
            }
        }
    }

    /// A source that includes another fetches from its git server, and gets the same patience as
    /// one that was pushed to. Its request stays open until then.
    fn weigh_refetch(&mut self, id: NodeId, failure: &Failure, now: Now) {
        let node = &mut self.nodes[id];
        let first_miss = *node.attempts.first_miss.get_or_insert(now.instant);
        if failure.retry != Retry::Never && now.instant < first_miss + PATIENCE {
            return self.wishes.push((id, Wish::AskAgain));
        }
        node.request = Request::None;
        // No other node's progress can mend a git server.
        node.attempts
            .record(Tick::MAX, &with_retry(failure, Retry::Never));
        self.wishes.push((id, Wish::Recover));
    }

    /// `old` is the object as it last was.
    pub fn observe_deletion(&mut self, old: &Object, now: Now) {
        let owner = old.owner.as_ref().and_then(|owner| self.find(owner));
        if let Some(id) = self.find(&old.key) {
            self.undo_owner(id, old);
            let node = &mut self.nodes[id];
            // Its requests are forgotten with it.
            node.request = node.request.unsent();
            if owner.is_some_and(|owner| owner != id && self.is_managing(owner)) {
                self.raise(id, Goal::Remove, now);
            }
            self.to_advance.push_back(id);
        }
        if let Some(owner) = owner
            && let Stage::Syncing(_, Children::Expected { generations, .. }) =
                &mut self.nodes[owner].stage
        {
            generations.retain(|(child, _)| *child != old.key);
            self.to_advance.push_back(owner);
        }
        self.advance_later(now.view.users(&old.key));
        self.advance_later(now.view.dependents(&old.key));
        self.advance_all(now);
    }

    /// The API server has said which children a node has, and at which generations.
    pub fn observe_children(
        &mut self,
        owner: &Key,
        query: u64,
        generations: Vec<(Key, i64)>,
        now: Now,
    ) {
        let Some(id) = self.find(owner) else { return };
        if let Stage::Syncing(_, children) = &mut self.nodes[id].stage
            && *children == Children::Querying(query)
        {
            *children = Children::Expected {
                generations,
                known_at: now.instant,
            };
            self.to_advance.push_back(id);
            self.advance_all(now);
        }
    }

    /// We have begun to watch a kind that was absent or forbidden. The nodes that manage such
    /// objects, or their values, were done without them.
    pub fn observe_late_feed(&mut self, feed: &Feed, now: Now) {
        self.since = self.since.unwitnessed();
        for id in 0..self.nodes.len() {
            let node = &mut self.nodes[id];
            if feed.has(&node.key) && !dependencies::failed_before(&node.key, self.since, now.view)
            {
                node.old_failure = None;
            }
            let Some(owner) = now.view.get(&node.key) else {
                continue;
            };
            let consumers = values::consumers(owner, now.view).map(|(_, consumer)| consumer);
            let mut below = now.view.children(&owner.key).chain(consumers);
            if node.goal.counts() && below.any(|object| feed.has(&object.key)) {
                node.values_offered = None;
                self.reopen(id);
            }
        }
        self.advance_all(now);
    }

    /// We may watch this object but not annotate it, so it goes at Flux's own pace.
    pub fn observe_refusal(&mut self, key: &Key, now: Now) {
        let Some(id) = self.find(key) else { return };
        let node = &mut self.nodes[id];
        node.askable = false;
        node.request = node.request.unsent();
        self.to_advance.push_back(id);
        self.advance_all(now);
    }
}

/// An object that waits for a suspended source's artifact waits for ever.
fn has_suspended_input(object: &Object, view: &View) -> bool {
    let mut sources = object
        .inputs
        .iter()
        .filter_map(|input| view.get(&input.key));
    sources.any(|source| source.suspended && source.output.is_none())
}

/// Whether Flux's own attempts are evidence. Others may have begun on a cached old artifact, with
/// no second one to follow, so only the answer to a request counts.
fn is_retried_by_flux(failure: &Failure) -> bool {
    failure.retry == Retry::Soon || failure.attempts.is_some()
}

fn with_retry(failure: &Failure, retry: Retry) -> Arc<Failure> {
    Arc::new(Failure {
        why: failure.why.clone(),
        retry,
        ..*failure
    })
}
