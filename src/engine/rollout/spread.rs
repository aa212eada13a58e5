//! Who joins, and when.
//!
//! Everything below the source is a node from the start, but untouched. A node's goal rises when
//! the revision is seen to reach it: its owner has edited it, its input has a new output, or the
//! owner of its values has changed.

use super::{
    graph::{Graph, Now, is_includer},
    node::{Goal, NodeId},
};
use crate::{
    engine::since::Change,
    model::{Object, Taken},
};

impl Graph {
    /// Links whatever a node manages and, if it shows them, its users.
    pub(super) fn expand(&mut self, id: NodeId, now: Now) {
        let key = self.nodes[id].key.clone();
        for child in now.view.children(&key) {
            self.link_child(id, child, now);
        }
        if self.nodes[id].shows_users {
            for user in now.view.users(&key) {
                self.link_user(id, user, now);
            }
        }
    }

    /// Links an object that a watch has shown to the nodes that it points at.
    pub(super) fn adopt(&mut self, object: &Object, now: Now) {
        if let Some(owner) = object.owner.as_ref().and_then(|owner| self.find(owner))
            && (self.nodes[owner].goal.counts() || !self.nodes[owner].causes.is_empty())
        {
            self.link_child(owner, object, now);
        }
        for input in &object.inputs {
            if let Some(source) = self.find(&input.key)
                && self.nodes[source].shows_users
            {
                self.link_user(source, object, now);
            }
        }
    }

    fn link_child(&mut self, owner: NodeId, child: &Object, now: Now) {
        let linked = self.link(owner, child, now);
        // The source itself is a child where a repository describes how Flux fetches it.
        if let Some(id) = self.find(&child.key)
            && self.nodes[id].generation != child.generation
            && self.is_managing(owner)
        {
            self.start_over(id, child);
        }
        let Some(id) = linked else { return };
        if self.nodes[owner].goal == Goal::Remove {
            self.to_advance.push_back(id);
        }
        let mut change = self.since.covers(child.times.edited);
        if child.writer().is_some() {
            // Its owner writes its output too, so it stands for that output.
            change = self.since.change_of(child);
            self.show_users(id);
        }
        if change != Change::Unchanged && self.is_managing(owner) {
            self.raise(
                id,
                if child.leaving {
                    Goal::Remove
                } else {
                    Goal::Take
                },
                now,
            );
        }
    }

    /// Whether changes to a node's children are this revision's doing. Once the node is done, they
    /// are a later one's.
    pub(super) fn is_managing(&self, id: NodeId) -> bool {
        self.nodes[id].goal.counts() && !self.nodes[id].stage.is_settled()
    }

    fn link_user(&mut self, source: NodeId, user: &Object, now: Now) {
        let is_linked = |id: NodeId| self.nodes[id].causes.contains(&source);
        if self.find(&user.key).is_some_and(is_linked) {
            return;
        }
        let Some(id) = self.link(source, user, now) else {
            return;
        };
        self.show_users(id);
        if self.nodes[source].goal.counts() && self.nodes[source].done().is_some() {
            self.offer_output(source, user, now);
        }
    }

    fn show_users(&mut self, id: NodeId) {
        if !self.nodes[id].shows_users {
            self.nodes[id].shows_users = true;
            self.to_expand.push(id);
        }
    }

    /// Passes the revision on from a node that is done to one of its users, unless the branch ends
    /// here because the output has not changed.
    pub(super) fn offer_output(&mut self, from: NodeId, user: &Object, now: Now) {
        let key = &self.nodes[from].key;
        let (Some(source), Some(input)) = (now.view.get(key), user.input(key)) else {
            return;
        };
        let is_root = Some(from) == self.source;
        let revised = is_root || self.since.covers(source.times.revised) != Change::Unchanged;
        let rebuilt = match source.content {
            Some(_) => self.since.covers(source.times.rebuilt) != Change::Unchanged,
            None => is_includer(source),
        };
        if source.output.is_none() || !(revised || rebuilt) {
            return;
        }
        let Some(id) = self.link(from, user, now) else {
            return;
        };
        if input.taken == Taken::OnRequest && self.has_led_to(id, from) {
            return;
        }
        self.raise(id, Goal::Take, now);
        // Only a new revision wakes a user, and an include changes the content alone.
        let is_woken = is_root || (revised && !is_includer(source));
        if input.taken.needs_request() || !is_woken {
            self.owe_pass(id, user, None);
        } else if !source
            .output
            .as_ref()
            .is_some_and(|output| input.taken.is(output))
        {
            self.reopen(id);
        }
    }

    /// Whether `id` is among the causes, near or far, of `effect`. So a cycle of includes ends.
    fn has_led_to(&self, id: NodeId, effect: NodeId) -> bool {
        let mut seen = vec![effect];
        let mut todo = vec![effect];
        while let Some(next) = todo.pop() {
            for &cause in &self.nodes[next].causes {
                let is_done = self.nodes[cause].done().is_some();
                if is_done && !seen.contains(&cause) {
                    seen.push(cause);
                    todo.push(cause);
                }
            }
        }
        seen.contains(&id)
    }
}
