//! What a suspended object holds.
//!
//! Flux takes nothing to it, so what it is given while it is suspended is known not to be live. The
//! record has its fingerprint, which tells whether it has been given something.

use super::{
    Judge, Survey,
    graph::{Graph, Id, Node},
    holding::Holding,
    state::{State, is_up_to_date},
    verdict::Case,
};
use crate::model::{Fingerprint, Key, Object, Packaging, Revisions, Role};
use std::collections::BTreeMap;

impl<'v> Node<'v> {
    /// The object, if it is one of Flux's and suspended. A workload that rolls out only by hand is
    /// meant to lag behind.
    pub fn if_suspended(&self) -> Option<&'v Object> {
        let is_suspended = self.state == State::Suspended && self.key.kind.role.is_flux();
        self.object.filter(|_| is_suspended)
    }
}

impl Graph<'_> {
    /// If an object is given every commit, whatever that changes: the user of the source by way of
    /// which that happens. To a release, each revision of a source is a new chart.
    pub fn way_of_every_commit(&self, id: Id) -> Option<Id> {
        let node = &self.nodes[id];
        if node.key.kind.role != Role::Installer {
            return node.is_user.then_some(id);
        }
        let id = self.find(&node.object?.inputs.first()?.key)?;
        let chart = &self.nodes[id];
        (chart.is_user && chart.object?.packaging == Some(Packaging::ByRevision)).then_some(id)
    }
}

impl Survey<'_> {
    /// The fingerprint of each object that is suspended now.
    pub(super) fn suspended(&self) -> BTreeMap<Key, Fingerprint> {
        let objects = self.graph.nodes.iter().filter_map(Node::if_suspended);
        objects
            .map(|object| (object.key.clone(), self.fingerprint(object)))
            .collect()
    }
}

impl Judge {
    /// It holds what is offered if it was suspended already, and has been given something since.
    /// Otherwise it keeps what it had failed for, as to suspend it mends nothing.
    pub(super) fn hold_suspended(
        &mut self,
        node: &Node,
        old: Option<Holding>,
        offered: Revisions,
        survey: &Survey,
    ) -> Option<Holding> {
        let object = node.object?;
        let fingerprint = survey.fingerprint(object);
        let entry = survey.entries.get(&node.key);
        let suspended_entry = entry.filter(|entry| entry.is_suspended);
        let at_last_step = self.suspended.get(&node.key).copied();
        let was_suspended = suspended_entry.is_some() || at_last_step.is_some();
        let kept = old.filter(|old| was_suspended || self.has_failed_on_record(node, old, survey));
        let held = kept.as_ref().map_or(Revisions::NONE, |it| it.revisions);
        let revisions = match suspended_entry {
            // Another replica may have seen more of it than we have.
            Some(entry) if entry.fingerprint == fingerprint || object.version < entry.version => {
                entry.holds | (held & survey.unrecorded)
            }
            Some(_) => offered,
            None if at_last_step.is_some_and(|it| it != fingerprint) => offered,
            None => held,
        };
        let revisions = revisions - self.history.abandoned;
        if revisions.is_empty() {
            return None;
        }

        let mut holding = kept.unwrap_or_else(|| Holding::new(fingerprint, survey.facts.now));
        if entry.is_some_and(|entry| entry.failed.is_some()) {
            holding = self.keep(node, holding, offered);
        }
        holding.fingerprint = fingerprint;
        holding.revisions = revisions;
        Some(holding.failed())
    }
}

impl Case<'_> {
    /// Whether a suspended object took this revision, or a later one, before it was suspended.
    pub(super) fn has_taken_before_suspension(&self, object: &Object) -> bool {
        let history = self.history();
        let this_or_later = self.revision | history.after(self.revision);
        let taken = object.revision().and_then(|it| history.find_revision(it));
        let has_taken = taken.is_some_and(|taken| taken.meets(this_or_later));
        object.phase.failure().is_none() && (has_taken || is_up_to_date(object, self.graph().view))
    }

    /// Whether it holds this revision because it is suspended, and not for an earlier failure.
    pub(super) fn is_held_by_suspension(&self, id: Id) -> bool {
        let failed = self.judgement.entry(id).and_then(|it| it.failed.as_ref());
        self.graph().nodes[id].if_suspended().is_some()
            && failed.is_none_or(|it| self.history().after(it.since).meets(self.revision))
    }
}
