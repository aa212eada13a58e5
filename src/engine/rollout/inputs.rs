//! Inputs first: a node is judged only on its inputs' present output.
//!
//! A release stays Ready at its old chart while the chart's source is slow or broken. Then that
//! source is what is waited for, or has failed.

use super::{
    graph::{Graph, Mode, Now},
    node::{Goal, NodeId},
};
use crate::{
    engine::since::Change,
    git::Revision,
    model::{Feed, Input, Object, Phase, Taken, View},
};
use std::collections::BTreeSet;

/// How far an object is with its inputs. Of several, the least counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inputs {
    /// An input is not done.
    Outstanding,
    /// The object has yet to take an input's output.
    Behind,
    /// It has taken an output that is new enough, though the input has moved on since.
    TakenEarlier,
    Taken,
}

impl Graph {
    pub(super) fn inputs(&mut self, id: NodeId, object: &Object, now: Now) -> Inputs {
        let mut least = Inputs::Taken;
        for input in &object.inputs {
            least = least.min(self.input(id, object, input, now));
        }
        least
    }

    fn input(&mut self, id: NodeId, object: &Object, input: &Input, now: Now) -> Inputs {
        // Includes may form a cycle, so here a request takes the place of waiting.
        if input.taken == Taken::OnRequest {
            return Inputs::Taken;
        }
        let Some(source) = now.view.get(&input.key) else {
            // Where we watch, it is deleted or our watch lags, and the object's next pass tells.
            let is_unwatched = now.view.coverage.of(&input.key).is_err();
            let has_answered = self.nodes[id].attempts.inconclusive > 0;
            let is_believed = is_unwatched || has_answered || self.mode == Mode::Look;
            return if is_believed {
                Inputs::Taken
            } else {
                Inputs::Behind
            };
        };
        if self.must_wait_for(source, object) {
            self.need(id, source, now);
        }
        let node = self.find(&source.key).map(|source| &self.nodes[source]);
        if node.is_some_and(|node| node.goal != Goal::Untouched && !node.stage.is_settled()) {
            return Inputs::Outstanding;
        }
        let Some(output) = &source.output else {
            return Inputs::Taken;
        };
        if input.taken.needs_request() || input.taken.is(output) {
            Inputs::Taken
        } else if node.is_some_and(|node| node.outputs.iter().any(|old| input.taken.is(old))) {
            Inputs::TakenEarlier
        } else {
            Inputs::Behind
        }
    }

    /// Whether a source's output is not yet what its user must take. One that merely fails to
    /// refresh a good output holds nobody up.
    fn must_wait_for(&self, source: &Object, user: &Object) -> bool {
        let is_edited = self.since.covers(source.times.edited) == Change::Changed;
        let is_wanted = source.output.is_none() || matches!(user.phase, Phase::Starved(_));
        is_edited || !source.observed || (is_wanted && !source.is_ready())
    }

    /// A source's output, or the revision of the input that any other object has taken.
    pub(super) fn revision_taken(&self, object: &Object, view: &View) -> Option<Revision> {
        if let Some(input) = object.inputs.first()
            && !object.key.kind.role.is_source()
            && let Some(output) = view
                .get(&input.key)
                .and_then(|source| source.output.as_ref())
            && input.taken.is(output)
        {
            // The object itself may name only the digest.
            return Some(output.clone());
        }
        object.revision().cloned()
    }

    /// The watches that show a node's children: those that it has, and those that it had.
    pub(super) fn feeds_of_children(&self, id: NodeId, view: &View) -> BTreeSet<Feed> {
        let key = &self.nodes[id].key;
        if key.kind.owner_labels.is_none() {
            return BTreeSet::new();
        }
        let inventory = view.get(key).and_then(|object| object.inventory.as_deref());
        let places = inventory.iter().filter(|inventory| !inventory.remote);
        let present = places
            .flat_map(|inventory| &inventory.places)
            .map(|place| view.coverage.feed(place.kind, &place.namespace));
        let former = view.children(key).map(|child| view.coverage.of(&child.key));
        present.chain(former).flatten().cloned().collect()
    }
}
