//! Finding, or beginning, the rollout that a push is to read.

use super::Rollouts;
use crate::{
    engine::{
        Context,
        announce::Subject,
        fetch::Arrival,
        rollout::{Graph, Mode, Reader, Selection},
        since::Since,
    },
    model::{Key, Object},
    report::{Id, Target, news::Trigger},
};
use std::{sync::Arc, time::Instant};

/// A push that has come to read a rollout.
pub struct Attached {
    pub rollout: Id,
    /// What its other waiters have been told so far.
    pub told: Option<Arc<[Target]>>,
}

impl Rollouts {
    /// Has a push read the rollout that speaks for its commit, which begins anew if it has ended.
    pub fn attach(
        &mut self,
        reader: Reader,
        selection: &Selection,
        source: &Object,
        arrival: &Arrival,
        cx: &mut Context,
    ) -> Attached {
        let present = cx.memories.since(source);
        let (since, commit) = match arrival {
            Arrival::Same | Arrival::Assumed => (present, None),
            Arrival::Later { since, commit, .. } => (*since, Some(commit)),
        };
        let speaks_for_it = |id: &Id| {
            let graph = &self.open[id].rollout.graph;
            let own = graph.revision().and_then(|revision| revision.commit());
            let is_of_commit = own.zip(commit).is_some_and(|(own, commit)| own.is(commit));
            (is_of_commit || graph.revision() == source.output.as_ref())
                && graph.since == since
                && graph.has_scope(&selection.scope)
                && !self.open[id].rollout.is_halted()
        };
        let found = self.by_source.get(&source.key).find(speaks_for_it);
        let id = found.unwrap_or_else(|| {
            let mut scopes = cx.reach.followers(source, cx.view);
            scopes.push(selection.scope.clone());
            let subject = match reader {
                Reader::Push { id, .. } if since == present => {
                    Subject::new(source, Trigger::Notice, Some(id), cx)
                }
                _ => None,
            };
            let graph = Graph::of_source(source, since, Mode::Follow, scopes, cx.graph_now());
            self.insert(graph, subject, cx)
        });
        self.add_reader(id, reader, selection, cx.now)
    }

    /// Asks listed objects that no fetched source wakes, and has a push read how they fare.
    pub fn attach_listed(
        &mut self,
        reader: Reader,
        selection: &Selection,
        keys: &[Key],
        cx: &mut Context,
    ) -> Attached {
        let since = Since::seen(cx.time, None, None);
        let scope = selection.scope.clone();
        let graph = Graph::of_listed(keys, since, Mode::Follow, scope, cx.graph_now());
        let id = self.insert(graph, None, cx);
        self.add_reader(id, reader, selection, cx.now)
    }

    fn add_reader(
        &mut self,
        id: Id,
        reader: Reader,
        selection: &Selection,
        now: Instant,
    ) -> Attached {
        let mut told = None;
        if let Some(open) = self.open.get_mut(&id) {
            told = open.rollout.add_reader(reader, selection);
            self.agenda.set(&id, Some(open.rollout.next_reading(now)));
        }
        Attached { rollout: id, told }
    }

    pub fn detach(&mut self, rollout: Id, push: Id) {
        if let Some(open) = self.open.get_mut(&rollout) {
            open.rollout.remove_push(push);
            if open.rollout.readers().next().is_none() {
                self.remove(rollout);
            }
        }
    }

    /// Owes a user of the rollout's source a request of its own. Returns whether it is one.
    pub fn mark_listed(&mut self, rollout: Id, key: &Key, now: Instant) -> bool {
        self.open
            .get_mut(&rollout)
            .is_some_and(|open| open.rollout.mark_listed(key, now))
    }
}
