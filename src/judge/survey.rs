//! All that a step and its verdicts read: the graph, the record's entries, and whom we may ask.

use super::{
    Judge, Top,
    graph::{Graph, Id, Place},
    selection,
    state::State,
};
use crate::{
    config::Scope,
    model::{Entry, Fingerprint, Key, Object, PatchError, Record, Revisions, Role, View},
};
use std::{collections::BTreeMap, sync::Arc, time::Instant};

/// What the judge is handed.
#[derive(Clone, Copy)]
pub struct Facts<'v> {
    pub view: &'v View,
    /// Those of the keys that reach the source. With none, we only look: nothing is asked, listed
    /// or recorded.
    pub scopes: &'v [Arc<Scope>],
    pub now: Instant,
}

/// How our requests stand.
pub trait Calls {
    /// Whether an answer is to be expected soon.
    fn is_asked(&self, key: &Key) -> bool;
    /// Why the last patch to the object failed, until one lands.
    fn error(&self, key: &Key) -> Option<&PatchError>;
}

pub struct Survey<'v> {
    pub(super) facts: Facts<'v>,
    pub(super) graph: Graph<'v>,
    /// With the history's bits in their sets.
    pub(super) entries: BTreeMap<Key, Entry>,
    /// The earlier revisions that the record lacks, so that no entry speaks of them.
    pub(super) unrecorded: Revisions,
    /// For each node: whether we may ask it.
    pub(super) may_ask: Vec<bool>,
}

impl Judge {
    pub fn survey<'v>(&self, facts: Facts<'v>) -> Survey<'v> {
        let view = facts.view;
        let holders = self
            .holdings
            .iter()
            .filter(|(_, it)| !it.revisions.is_empty());
        let loose = holders.map(|(key, _)| key).chain(self.offers.keys());
        let graph = match &self.top {
            Top::Source(key) => Graph::new(view, std::slice::from_ref(key), true, loose),
            Top::Listed {
                keys, unanswered, ..
            } => {
                let mut graph = Graph::new(view, keys, false, loose);
                for node in graph
                    .nodes
                    .iter_mut()
                    .filter(|node| unanswered.contains(&node.key))
                {
                    if ![State::Gone, State::Suspended].contains(&node.state) {
                        node.state = State::Working;
                    }
                }
                graph
            }
        };

        let mut may_ask = selection::in_any_scope(facts.scopes, &graph);
        for (node, may_ask) in graph.nodes.iter().zip(&mut may_ask) {
            *may_ask &= node.key.kind.takes_requests && !self.refused.contains(&node.key);
        }
        let record = self.stored_record(view);
        let mut entries = record
            .map(|record| self.history.translate(record))
            .unwrap_or_default();
        // The record lags. What has been mended, or replaced, must not excuse its own return.
        entries.retain(|key, entry| {
            let is_mended = (entry.failed.is_some() || entry.is_suspended)
                && view.has_been_ready_since(key, entry.version);
            let is_replaced = key.kind.role == Role::Workload
                && view.has_had_another_spec_since(key, entry.version);
            !is_mended && !is_replaced
        });
        let unrecorded = record.map(|record| self.history.unknown_to(record));
        Survey {
            facts,
            graph,
            entries,
            unrecorded: unrecorded.unwrap_or_default(),
            may_ask,
        }
    }

    /// An entry counts only once it is there.
    pub(super) fn stored_record<'a>(&'a self, view: &'a View) -> Option<&'a Record> {
        match &self.top {
            Top::Source(key) => view.get(key)?.record(),
            Top::Listed { record, .. } => Some(record),
        }
    }
}

impl Survey<'_> {
    /// How many objects a step looks at.
    pub fn size(&self) -> usize {
        self.graph.nodes.len()
    }

    pub fn below(&self) -> impl Iterator<Item = &Key> {
        let below = self
            .graph
            .nodes
            .iter()
            .filter(|it| it.place != Place::Awaited);
        below.map(|node| &node.key)
    }

    /// The objects whose events matter, though the view's edges lead from no source to them.
    pub fn outsiders(&self) -> impl Iterator<Item = &Key> {
        let is_below =
            |id: Id| self.graph.nodes[id].place == Place::Below || self.graph.source == Some(id);
        let outside = self.graph.ids().filter(move |id| !is_below(*id));
        outside.map(|id| &self.graph.nodes[id].key)
    }

    pub(super) fn fingerprint(&self, object: &Object) -> Fingerprint {
        let entry = self.entries.get(&object.key);
        self.facts.view.fingerprint(object, entry)
    }

    pub(super) fn only_looks(&self) -> bool {
        self.facts.scopes.is_empty()
    }

    pub(super) fn needs_list(&self, key: &Key) -> bool {
        !self.only_looks() && self.facts.view.needs_list(key)
    }
}
