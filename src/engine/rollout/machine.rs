//! The one state machine: a node's stage, from its goal, its inputs and what its object says.

use super::{
    dependencies,
    graph::{Graph, Mode, Now, Wish},
    inputs::Inputs,
    node::{Children, Done, Goal, NodeId, Request, Stage},
};
use crate::{
    api::Why,
    engine::since::Change,
    model::{Digest, Object, Phase, Retry, Role, View},
};
use std::sync::Arc;

impl Graph {
    /// Advances every node that something has happened to, and then those that this affects.
    pub fn advance_all(&mut self, now: Now) {
        loop {
            if let Some(id) = self.to_expand.pop() {
                self.expand(id, now);
            } else if let Some(id) = self.to_advance.pop_front() {
                self.advance(id, now);
            } else {
                return;
            }
        }
    }

    fn advance(&mut self, id: NodeId, now: Now) {
        let node = &self.nodes[id];
        if node.goal == Goal::Untouched {
            return;
        }
        let object = now.view.get(&node.key);
        let stage = match (&node.stage, object) {
            // Done stays done, so that a later commit's trouble is not laid at this one's door.
            (Stage::Done(_), _) if node.goal.counts() => return,
            (Stage::Syncing(..), _) => return self.finish_if_in_step(id, now),
            (_, None) => self.stage_when_missing(id, now),
            (_, Some(object)) if object.leaving && node.goal != Goal::Remove => Stage::Gone,
            (_, Some(object)) if self.goes_with_its_release(object) => Stage::Gone,
            (_, Some(object)) => self.stage_of(id, object, now),
        };
        self.enter(id, stage, now);
    }

    /// The chart of a release that is being removed. Its files may be gone already.
    fn goes_with_its_release(&self, object: &Object) -> bool {
        let Some(owner) = object.owner.as_ref().and_then(|owner| self.find(owner)) else {
            return false;
        };
        let owner = &self.nodes[owner];
        owner.goal == Goal::Remove
            && owner.key.kind.role == Role::Installer
            && object.key.kind.role.is_source()
    }

    fn stage_when_missing(&mut self, id: NodeId, now: Now) -> Stage {
        let node = &self.nodes[id];
        if let Err(unwatched) = now.view.coverage.of(&node.key) {
            skipped("NotFollowed", format!("is not followed: {unwatched}"))
        } else if node.goal == Goal::Remove {
            self.ready(
                id,
                Done {
                    revision: None,
                    change: Change::Changed,
                },
                now,
            )
        } else {
            Stage::Gone
        }
    }

    fn stage_of(&mut self, id: NodeId, object: &Object, now: Now) -> Stage {
        if object.leaving {
            let is_failing = matches!(object.phase, Phase::Failed(_));
            return if is_failing {
                Stage::Failing
            } else {
                Stage::Working
            };
        }
        if object.suspended {
            return skipped("Suspended", "is suspended");
        }
        if self.has_left_its_source(id, object, now.view) {
            return skipped("SourceChanged", "now takes another source");
        }
        let inputs = self.inputs(id, object, now);
        if inputs == Inputs::Outstanding || self.refresh_stale_index(id, object, now) {
            return Stage::AwaitingInput;
        }
        if self.nodes[id].request == Request::Owed {
            if !self.nodes[id].takes_requests() {
                return skipped(
                    "NotFollowed",
                    "needs a request, which fluxhook may not send",
                );
            }
            if is_idle(object) {
                self.wishes.push((id, Wish::Pass));
            }
        }

        let is_proven = !self.nodes[id].request.needs_pass();
        // A pass that is blocked echoes the request, but has read no values.
        let lacks_values =
            self.nodes[id].goal == Goal::Reread && matches!(object.phase, Phase::Blocked(_));
        let is_as_good_as_ready = self.mode == Mode::Look && object.repeating && !lacks_values;
        let is_ready = object.is_ready() || is_as_good_as_ready;
        let is_new_enough = match inputs {
            Inputs::Taken => true,
            Inputs::TakenEarlier => self.revision_taken(object, now.view) != self.nodes[id].undone,
            Inputs::Outstanding | Inputs::Behind => false,
        };
        if is_ready && is_proven && is_new_enough {
            let revision = self.revision_taken(object, now.view);
            return self.ready(
                id,
                Done {
                    revision,
                    change: self.since.change_of(object),
                },
                now,
            );
        }
        match &object.phase {
            Phase::Unseen => Stage::Queued,
            Phase::Working => Stage::Working,
            Phase::CheckingHealth => Stage::CheckingHealth,
            Phase::Ready | Phase::Starved(_) => Stage::Pending,
            Phase::Blocked(_) => {
                self.follow_dependencies(id, object, now);
                Stage::Blocked
            }
            // If the input has moved on since, the next pass may yet succeed.
            Phase::Failed(failure)
                if failure.retry == Retry::Never && is_proven && inputs == Inputs::Taken =>
            {
                Stage::GivenUp(failure.why.clone())
            }
            Phase::Failed(_) => Stage::Failing,
        }
    }

    /// Whether someone has pointed it away from the input by which alone it joined.
    fn has_left_its_source(&self, id: NodeId, object: &Object, view: &View) -> bool {
        let node = &self.nodes[id];
        let still_leads_here = |&cause: &NodeId| {
            let key = &self.nodes[cause].key;
            let is_manager = !key.kind.role.is_source() || object.owner.as_ref() == Some(key);
            is_manager || object.input(key).is_some() || view.get(key).is_none()
        };
        node.goal == Goal::Take
            && !node.causes.is_empty()
            && !node.causes.iter().any(still_leads_here)
    }

    /// A failure against a cached index may only mean that the cache is old: has the index fetched
    /// once, and then the object try again. Returns whether that has just begun.
    fn refresh_stale_index(&mut self, id: NodeId, object: &Object, now: Now) -> bool {
        let node = &self.nodes[id];
        let has_failed = matches!(object.phase, Phase::Failed(_));
        if !has_failed || node.refreshed || !node.takes_requests() || self.mode == Mode::Look {
            return false;
        }
        let mut inputs = object
            .inputs
            .iter()
            .filter_map(|input| now.view.get(&input.key));
        let Some(index) = inputs.find(|input| input.key.kind.role == Role::Index) else {
            return false;
        };
        if index.output.is_none() {
            return false;
        }
        let index_id = self.need(id, index, now);
        if self.nodes[index_id].takes_requests() && !self.nodes[index_id].refreshed {
            self.nodes[index_id].refreshed = true;
            self.owe_pass(index_id, index, None);
        }
        self.nodes[id].refreshed = true;
        self.owe_pass(id, object, None);
        true
    }

    /// Brings a blocked node's dependencies into the graph, and wakes it each time they turn ready.
    fn follow_dependencies(&mut self, id: NodeId, object: &Object, now: Now) {
        for dependency in object
            .dependencies
            .iter()
            .filter_map(|key| now.view.get(key))
        {
            self.need(id, dependency, now);
        }
        let node = &mut self.nodes[id];
        if let Some(met_at) = dependencies::met(object, now.view)
            && met_at > node.woken_for
            && node.takes_requests()
        {
            node.woken_for = met_at;
            self.wishes.push((id, Wish::Wake));
        }
    }

    /// The stage of a node that has reached its goal.
    ///
    /// Watches are not in step: its "ready" may have overtaken its edit of a child, which has a
    /// watch of its own. So if it changed anything, we ask the API server what its children are.
    fn ready(&mut self, id: NodeId, done: Done, now: Now) -> Stage {
        let node = &self.nodes[id];
        if !node.goal.counts() || self.mode == Mode::Look {
            return Stage::Done(done);
        }
        let has_questions = || {
            !self.feeds_of_children(id, now.view).is_empty()
                || !self.held_back_namespaces(id, now.view).is_empty()
        };
        if done.change != Change::Unchanged && has_questions() {
            self.wishes.push((id, Wish::ListChildren));
            return Stage::Syncing(done, Children::Unknown);
        }
        self.to_advance.push_back(id);
        Stage::Syncing(
            done,
            Children::Expected {
                generations: Vec::new(),
                known_at: now.instant,
            },
        )
    }

    fn finish_if_in_step(&mut self, id: NodeId, now: Now) {
        let node = &mut self.nodes[id];
        let Stage::Syncing(done, Children::Expected { generations, .. }) = &mut node.stage else {
            return;
        };
        while let Some((key, generation)) = generations.last() {
            let is_shown = now
                .view
                .get(key)
                .is_some_and(|child| child.generation >= *generation);
            if !is_shown && now.view.coverage.of(key).is_ok() {
                return;
            }
            generations.pop();
        }
        if now
            .view
            .get(&node.key)
            .is_none_or(|object| shows_what_it_wrote(object, now.view))
        {
            let done = done.clone();
            self.enter(id, Stage::Done(done), now);
        }
    }

    fn enter(&mut self, id: NodeId, stage: Stage, now: Now) {
        let node = &mut self.nodes[id];
        if node.stage == stage {
            return;
        }
        let was_settled = node.stage.is_settled();
        node.stage = stage;
        let key = node.key.clone();
        let object = now.view.get(&key);
        if node.stage.is_running() {
            node.began.get_or_insert(now.instant);
        }
        node.ended = match node.stage {
            Stage::Done(_) | Stage::Failing | Stage::GivenUp(_) => Some(now.instant),
            _ => None,
        };
        if node.stage.is_settled() != was_settled {
            self.advance_later(now.view.users(&key));
        }
        match (&self.nodes[id].stage, object) {
            (Stage::Done(_), _) => self.finish(id, object, now),
            // Its health check may be waiting for the very object that its new values would mend.
            (Stage::CheckingHealth, Some(object)) if self.nodes[id].goal.counts() => {
                let since = self.since;
                let may_mend = |consumer: &Object| {
                    matches!(consumer.phase, Phase::Failed(_))
                        && !dependencies::is_held_back(consumer, since, now.view)
                };
                self.offer_values(id, object, may_mend, now);
            }
            _ => {}
        }
    }

    /// Passes the revision on from a node that is done.
    fn finish(&mut self, id: NodeId, object: Option<&Object>, now: Now) {
        self.note_progress(id);
        let node = &mut self.nodes[id];
        node.attempts = Default::default();
        node.request = Request::None;
        let Some(object) = object else { return };
        if Some(id) != self.source {
            // What it gave before it was reopened is of an earlier commit.
            node.outputs = Default::default();
        }
        if let Some(revision) = &object.output
            && !node.outputs.contains(revision)
        {
            node.outputs.push(revision.clone());
        }
        if !node.goal.counts() {
            return;
        }
        let has_changed = node
            .done()
            .is_some_and(|done| done.change != Change::Unchanged);
        // Once for each content, so that objects which read each other's values come to an end.
        let content = Some(Digest::of(object.content));
        if has_changed && node.values_offered != content {
            node.values_offered = content;
            self.offer_values(id, object, |_| true, now);
        }
        for user in now.view.users(&object.key) {
            self.offer_output(id, user, now);
        }
    }

    pub(super) fn advance_later<'a>(&mut self, objects: impl Iterator<Item = &'a Object>) {
        for object in objects {
            if let Some(id) = self.find(&object.key) {
                self.to_advance.push_back(id);
            }
        }
    }
}

/// A request can cancel a running health check, so we let a pass end first. A source has none.
fn is_idle(object: &Object) -> bool {
    let is_busy = object.phase.is_running() || object.phase == Phase::Unseen;
    !is_busy || object.key.kind.role.is_source()
}

/// Whether the view has each output that the object says it has written.
fn shows_what_it_wrote(object: &Object, view: &View) -> bool {
    let mut written = object
        .inventory
        .iter()
        .flat_map(|inventory| &inventory.written);
    written.all(|(key, content)| {
        view.coverage.of(key).is_err()
            || view
                .get(key)
                .is_some_and(|output| output.content == Some(*content))
    })
}

fn skipped(reason: &'static str, message: impl Into<String>) -> Stage {
    Stage::Skipped(Arc::new(Why::new(reason, message)))
}
