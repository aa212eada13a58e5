//! Every call to the API server that a rollout makes, and its reason.

use super::{
    Rollout,
    graph::Wish,
    node::{Children, NodeId, Request, Stage},
};
use crate::{
    engine::{Action, ChildrenQuery, Context},
    model::{Key, Object, Phase, Retry},
};
use std::time::{Duration, Instant};

/// If the view has not shown a listed child after this time, it may have come and gone.
const LIST_AGAIN: Duration = Duration::from_secs(5);

impl Rollout {
    /// Carries out what the graph wishes.
    pub fn act(&mut self, cx: &mut Context) {
        for (id, wish) in std::mem::take(&mut self.graph.wishes) {
            let key = self.graph.nodes[id].key.clone();
            match wish {
                Wish::Pass => self.ask_for_pass(id, cx),
                Wish::Wake => self.wake(id, cx),
                Wish::AskAgain => {
                    cx.memories
                        .of(&key)
                        .ask_again(&key, self.group, cx.requests, cx.now)
                }
                Wish::Recover => cx
                    .memories
                    .of(&key)
                    .begin_recovery(self.group, self.started),
                Wish::ListChildren => self.list_children(id, cx),
            }
        }
    }

    fn ask_for_pass(&mut self, id: NodeId, cx: &mut Context) {
        let is_for_a_push = self.graph.roots.contains(&id);
        let node = &mut self.graph.nodes[id];
        if node.request != Request::Owed {
            return;
        }
        let ticket = if is_for_a_push {
            cx.requests.ask_debounced(&node.key, self.group, cx.now)
        } else {
            cx.requests.ask_now(&node.key, self.group, cx.now)
        };
        node.request = Request::ForPass {
            ticket,
            sent: self.graph.tick,
        };
        node.listed = false;
    }

    fn wake(&mut self, id: NodeId, cx: &mut Context) {
        let node = &mut self.graph.nodes[id];
        cx.requests.ask_now(&node.key, self.group, cx.now);
        if matches!(node.request, Request::ForProof { .. }) {
            node.request = Request::None;
        }
        node.attempts.forget_failure();
        node.stirred = cx.now;
        node.listed = false;
    }

    pub(super) fn ask_for_proof(&mut self, id: NodeId, cx: &mut Context) {
        let node = &mut self.graph.nodes[id];
        let ticket = cx.requests.ask_now(&node.key, self.group, cx.now);
        node.request = Request::ForProof {
            ticket,
            sent: self.graph.tick,
        };
        node.listed = false;
    }

    fn list_children(&mut self, id: NodeId, cx: &mut Context) {
        let Stage::Syncing(_, children) = &mut self.graph.nodes[id].stage else {
            return;
        };
        self.queries += 1;
        *children = Children::Querying(self.queries);
        let owner = &self.graph.nodes[id].key;
        cx.actions.push(Action::ListChildren(ChildrenQuery {
            owner: owner.clone(),
            feeds: Vec::from_iter(self.graph.feeds_of_children(id, cx.view)),
            values_in: Vec::from_iter(self.graph.held_back_namespaces(id, cx.view)),
            content: cx.view.get(owner).and_then(|owner| owner.content),
            rollout: self.id,
            number: self.queries,
        }));
    }

    /// Does what only the passing of time calls for, and returns when that is next.
    pub(super) fn keep_time(&mut self, cx: &mut Context) -> Option<Instant> {
        let mut deadlines = Vec::new();
        for id in 0..self.graph.nodes.len() {
            let node = &self.graph.nodes[id];
            if let Stage::Syncing(
                _,
                Children::Expected {
                    generations,
                    known_at,
                },
            ) = &node.stage
                && !generations.is_empty()
            {
                deadlines.push(*known_at + LIST_AGAIN);
                if *known_at + LIST_AGAIN <= cx.now {
                    self.list_children(id, cx);
                }
            } else if node.listed {
                deadlines.push(node.quiet_at());
                self.ask_listed(id, cx);
            }
        }
        deadlines
            .into_iter()
            .filter(|deadline| *deadline > cx.now)
            .min()
    }

    /// Owes a user of the source one request of its own. Returns whether it is one.
    pub fn mark_listed(&mut self, key: &Key, now: Instant) -> bool {
        let Some(id) = self.graph.find(key) else {
            return false;
        };
        let source = self.graph.source;
        let node = &mut self.graph.nodes[id];
        let is_user = source.is_some_and(|source| node.causes.contains(&source));
        if is_user {
            node.listed = true;
            node.stirred = node.stirred.max(now);
        }
        is_user
    }

    /// Asks a listed object once Flux's own pass is over. Not after Flux has given up: another pass
    /// would repeat a failed health check in full, ahead of the fix.
    fn ask_listed(&mut self, id: NodeId, cx: &mut Context) {
        let node = &mut self.graph.nodes[id];
        let is_active = |object: &&Object| !object.suspended && !object.leaving;
        let Some(object) = cx.view.get(&node.key).filter(is_active) else {
            node.listed = false;
            return;
        };
        let has_had_pass = node.done().is_some() && node.began.is_some();
        let is_due = match &object.phase {
            Phase::Failed(failure) if failure.retry == Retry::Never => {
                node.listed = node.done().is_none();
                false
            }
            Phase::Working | Phase::CheckingHealth | Phase::Blocked(_) => cx.draining,
            _ => cx.draining || has_had_pass || node.quiet_at() <= cx.now,
        };
        if is_due {
            node.listed = false;
            cx.requests.ask_debounced(&node.key, self.group, cx.now);
        }
    }
}
