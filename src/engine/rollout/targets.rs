//! A rollout's nodes as a reply shows them.

use super::{
    graph::Graph,
    node::{Goal, Node, NodeId, Stage},
    selection::Part,
    standing::Standing,
    verdict::Tally,
};
use crate::{
    api::{State, Why},
    engine::{requests::Requests, since::Change},
    git::Revision,
    model::{Object, Phase, Retry, View},
    report::{Span, Target},
};
use std::sync::Arc;

impl Graph {
    /// Whether it was failing before, still is, and nothing shows that the revision has a part in
    /// that. Messages differ from one attempt to the next, so only the reasons are compared.
    pub(super) fn fails_as_before(&self, id: NodeId, view: &View) -> bool {
        let node = &self.nodes[id];
        let (Some(before), Some(failing)) = (&node.old_failure, view.failing(&node.key)) else {
            return false;
        };
        let is_new =
            matches!(&failing.phase, Phase::Failed(now) if now.why.reason != before.reason);
        let change = view.get(&node.key).map(|object| self.change_of(id, object));
        !is_new && change != Some(Change::Changed)
    }

    /// Whether the revision has changed an object that is not done yet. What it builds is not
    /// known until then, so it is never known not to have.
    pub(super) fn change_of(&self, id: NodeId, object: &Object) -> Change {
        let node = &self.nodes[id];
        if let Some(done) = node.done() {
            return done.change;
        }
        let has_new_input = node.goal == Goal::Take
            && node.causes.iter().any(|&cause| {
                let source = &self.nodes[cause];
                let has_changed = source
                    .done()
                    .is_some_and(|done| done.change == Change::Changed);
                Some(cause) != self.source && has_changed && object.input(&source.key).is_some()
            });
        if has_new_input {
            Change::Changed
        } else {
            self.since.change_of(object).max(Change::Unknown)
        }
    }
}

impl Tally<'_> {
    pub(super) fn targets(&self, requests: &Requests) -> Vec<Target> {
        let is_decided = self.is_decided();
        let mut targets = Vec::new();
        for (id, standing) in &self.standings {
            let node = &self.graph.nodes[*id];
            let is_shown = self.members.parts[*id] == Part::Target && node.stage != Stage::Gone;
            // Whoever reads the verdict knows that the source has the revision.
            let is_known = Some(*id) == self.graph.source && node.done().is_some();
            if !is_shown || is_known {
                continue;
            }
            let object = self.now.view.get(&node.key);
            let mut target = match standing {
                Standing::GivenUp(why) => self.failed(node, why.clone()),
                Standing::Failed(why) if self.at_rest => self.failed(node, why.clone()),
                Standing::AwaitingInput if is_decided => self.failed(node, input_has_failed()),
                _ => self.unfailed(node, standing, object),
            };
            if target.state.is_outstanding()
                && let Some(error) = requests.error(&node.key)
            {
                target = target.because(error.into());
            }
            target.changed = match (object, node.done()) {
                _ if target.state == State::Skipped => None,
                (_, Some(done)) => done.change.known(),
                (Some(object), None) => self.graph.change_of(*id, object).known(),
                (None, None) => Some(true),
            };
            target.failed_before = node.old_failure.is_some();
            target.parent = self
                .parent(node)
                .map(|parent| self.graph.nodes[parent].key.clone());
            target.span = Span {
                began: node.began,
                ended: node.ended,
            };
            targets.push(target);
        }
        targets
    }

    /// Not at the revision that it last attempted, which stays old when an attempt fails early.
    fn failed(&self, node: &Node, why: Arc<Why>) -> Target {
        let mut target = Target::new(&node.key, State::Failed).at(self.input_revision(node));
        target.why = Some(why);
        target
    }

    fn input_revision(&self, node: &Node) -> Option<&Revision> {
        if node.stage == Stage::AwaitingInput || node.goal == Goal::Remove {
            return None;
        }
        let input = self.now.view.get(&node.key)?.inputs.first()?;
        self.now.view.get(&input.key)?.output.as_ref()
    }

    fn unfailed(&self, node: &Node, standing: &Standing, object: Option<&Object>) -> Target {
        let is_source = node.key.kind.role.is_source();
        let target = |state| Target::new(&node.key, state);
        let failure = object.and_then(|object| object.phase.failure());
        let mut target = match &node.stage {
            Stage::Done(_) if node.goal == Goal::Remove => {
                return target(State::Applied).because(Why::new("Removed", "is removed"));
            }
            Stage::Done(done) if is_source => target(State::Fetched).at(done.revision.as_ref()),
            Stage::Done(done) => target(State::Applied).at(done.revision.as_ref()),
            Stage::Skipped(why) => target(State::Skipped).because(Why::clone(why)),
            Stage::CheckingHealth => target(State::Checking).at(object.and_then(Object::revision)),
            Stage::Working | Stage::Syncing(..) if !is_source => target(State::Applying),
            Stage::Blocked => {
                let mut waiting = target(State::Waiting);
                waiting.why = failure.map(|failure| failure.why.clone());
                return waiting;
            }
            _ => target(State::Pending),
        };
        if let Some(attempt) = node.attempts.failure()
            && attempt.retry != Retry::Never
            && target.state.is_outstanding()
        {
            let message = format!(
                "attempt {} failed: {}",
                node.attempts.count(),
                attempt.why.message
            );
            target = target.because(Why::new(attempt.why.reason.clone(), message));
            if !is_source {
                target.state = State::Applying;
            }
        } else if *standing == Standing::Stopped && !self.at_rest {
            // It will be asked only after the others, which may take minutes.
            target.why = failure.map(|failure| failure.why.clone());
        }
        target
    }

    /// The last of its causes to be done, which is the one that it has waited for.
    fn parent(&self, node: &Node) -> Option<NodeId> {
        let shown = node.causes.iter().copied().filter(|&cause| {
            Some(cause) == self.graph.source || self.members.parts[cause] == Part::Target
        });
        shown.max_by_key(|&cause| {
            (
                Some(cause) != self.graph.source,
                self.graph.nodes[cause].progressed,
            )
        })
    }
}

fn input_has_failed() -> Arc<Why> {
    Arc::new(Why::new(
        "SourceNotReady",
        "the source that it waits for has failed",
    ))
}
