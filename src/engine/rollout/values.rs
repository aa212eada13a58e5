//! Passing a revision on to those who read the ConfigMaps and Secrets that a node manages.
//!
//! Flux would leave them to their interval. We never see the values, so we ask each reader, and its
//! answer shows whether they were new. A reader that is held back cannot answer, and would fail
//! every commit that touches the owner. For its sake we find out when its ConfigMaps were edited.

use super::{
    dependencies,
    graph::{Graph, Now},
    node::{Goal, NodeId},
};
use crate::{
    engine::since::Change,
    model::{Digest, Key, Object, View},
};
use std::collections::BTreeSet;

impl Graph {
    /// Asks the readers that are `wanted`, unless their values are known to be old.
    pub(super) fn offer_values(
        &mut self,
        from: NodeId,
        owner: &Object,
        wanted: impl Fn(&Object) -> bool,
        now: Now,
    ) {
        for values in values_of(owner) {
            let edited = now.view.value_edits.get(&owner.key, values);
            if self.since.unwitnessed().covers(edited) == Change::Unchanged {
                continue;
            }
            for consumer in now.view.consumers_of(values) {
                if wanted(consumer)
                    && let Some(id) = self.link(from, consumer, now)
                {
                    self.raise(id, Goal::Reread, now);
                    self.owe_pass(id, consumer, owner.times.rebuilt);
                }
            }
        }
    }

    /// Whether the verdict may hang on values that we have yet to date, which a look cannot do.
    pub fn has_values_to_date(&self, view: &View) -> bool {
        let mut offered = self
            .nodes
            .iter()
            .filter(|node| node.values_offered.is_some());
        offered.any(|node| !self.namespaces_to_date(&node.key, view).is_empty())
    }

    /// Where an object has values with a reader that is held back, unless we have dated them.
    pub(super) fn namespaces_to_date(&self, owner: &Key, view: &View) -> BTreeSet<String> {
        if view.value_edits.has(owner) {
            return BTreeSet::new();
        }
        let values = view.get(owner).into_iter().flat_map(values_of);
        values
            .flat_map(|values| view.consumers_of(values))
            .filter(|consumer| dependencies::is_held_back(consumer, self.since, view))
            .map(|consumer| consumer.key.namespace().to_owned())
            .collect()
    }
}

fn values_of(owner: &Object) -> impl Iterator<Item = Digest> {
    let inventory = owner.inventory.iter();
    inventory.flat_map(|inventory| inventory.values.iter().copied())
}
