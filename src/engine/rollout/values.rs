//! Passing a revision on to the consumers of the ConfigMaps and Secrets that a node manages.
//!
//! Flux would leave them to their interval. We never see the values, so we ask each consumer, and
//! its answer shows whether they were new. One that is held back cannot answer, and would fail
//! every commit that touches the owner. For its sake we find out when its ConfigMaps were edited.

use super::{
    dependencies,
    graph::{Graph, Mode, Now},
    node::{Goal, NodeId},
};
use crate::{
    engine::since::Change,
    model::{Digest, Object, View},
};
use std::collections::BTreeSet;

impl Graph {
    /// Asks the consumers that are `wanted`.
    pub(super) fn offer_values(
        &mut self,
        from: NodeId,
        owner: &Object,
        wanted: impl Fn(&Object) -> bool,
        now: Now,
    ) {
        for (values, consumer) in consumers(owner, now.view) {
            if wanted(consumer)
                && !self.can_spare(owner, values, consumer, now.view)
                && let Some(id) = self.link(from, consumer, now)
            {
                self.raise(id, Goal::Reread, now);
                self.owe_pass(id, consumer, owner.times.rebuilt);
            }
        }
    }

    /// An answer is better evidence than a date, so a consumer that can answer is asked. A look
    /// may find one that was spared and is no longer held back.
    fn can_spare(&self, owner: &Object, values: Digest, consumer: &Object, view: &View) -> bool {
        let edited = view.value_edits.get(&owner.key, values);
        self.since.unwitnessed().covers(edited) == Change::Unchanged
            && (self.mode == Mode::Look || dependencies::is_held_back(consumer, self.since, view))
    }

    /// Where a node's values have a consumer that is held back.
    pub(super) fn held_back_namespaces(&self, id: NodeId, view: &View) -> BTreeSet<String> {
        let owner = view.get(&self.nodes[id].key).into_iter();
        owner
            .flat_map(|owner| consumers(owner, view))
            .filter(|(_, consumer)| dependencies::is_held_back(consumer, self.since, view))
            .map(|(_, consumer)| consumer.key.namespace().to_owned())
            .collect()
    }

    /// Whether the verdict may hang on dates that a look cannot ask for.
    pub fn has_undated_values(&self, view: &View) -> bool {
        self.nodes.iter().enumerate().any(|(id, node)| {
            node.values_offered.is_some()
                && !view.value_edits.has(&node.key)
                && !self.held_back_namespaces(id, view).is_empty()
        })
    }
}

/// Each of an owner's ConfigMaps and Secrets, with each object that takes values from it.
pub(super) fn consumers<'a>(
    owner: &'a Object,
    view: &'a View,
) -> impl Iterator<Item = (Digest, &'a Object)> {
    let all = owner
        .inventory
        .iter()
        .flat_map(|inventory| &inventory.values);
    all.flat_map(|&values| {
        view.consumers_of(values)
            .map(move |consumer| (values, consumer))
    })
}
