//! Handing each event to the rollouts that it concerns, and to no others.

use super::Rollouts;
use crate::{
    engine::{ChildrenQuery, Context, rollout::Event},
    model::{Feed, Key, Object},
    report::Id,
};
use std::collections::BTreeSet;

impl Rollouts {
    pub fn observe(&mut self, event: &Event, cx: &mut Context) {
        let object = event.object;
        for id in self.concerned(object, event.is_change(), cx) {
            self.change(id, cx, |graph, now| graph.observe(event, now));
        }
        if object.is_ready() {
            self.follow_mended(&object.key, cx);
        }
    }

    pub fn observe_deletion(&mut self, old: &Object, cx: &mut Context) {
        for id in self.concerned(old, true, cx) {
            self.change(id, cx, |graph, now| graph.observe_deletion(old, now));
        }
        self.follow_mended(&old.key, cx);
    }

    pub fn observe_children(
        &mut self,
        query: &ChildrenQuery,
        children: Vec<(Key, i64)>,
        cx: &mut Context,
    ) {
        self.change(query.rollout, cx, |graph, now| {
            graph.observe_children(&query.owner, query.number, children, now);
        });
    }

    pub fn observe_late_feed(&mut self, feed: &Feed, cx: &mut Context) {
        for id in self.open.keys().copied().collect::<Vec<_>>() {
            self.change(id, cx, |graph, now| graph.observe_late_feed(feed, now));
        }
    }

    /// A patch to the object has failed; `for_good` if we have given up on it.
    pub fn observe_patch_error(&mut self, key: &Key, for_good: bool, cx: &mut Context) {
        for id in self.by_node.get(key).collect::<Vec<_>>() {
            self.change(id, cx, |graph, now| {
                if for_good {
                    graph.observe_refusal(key, now);
                }
            });
        }
    }

    /// The rollouts that have the object or, if it has changed, a neighbour of it.
    fn concerned(&self, object: &Object, has_changed: bool, cx: &Context) -> BTreeSet<Id> {
        if self.open.is_empty() {
            return BTreeSet::new();
        }
        let mut keys = vec![&object.key];
        keys.extend(&object.owner);
        keys.extend(object.inputs.iter().map(|input| &input.key));
        if has_changed {
            keys.extend(cx.view.users(&object.key).map(|user| &user.key));
            keys.extend(
                cx.view
                    .dependents(&object.key)
                    .map(|dependent| &dependent.key),
            );
        }
        keys.into_iter()
            .flat_map(|key| self.by_node.get(key))
            .collect()
    }
}
