//! What a step has found, for each object. Every verdict and the record are read from this.

use super::{
    Judge, Survey,
    graph::{Id, flow},
    holding::Holding,
    proof::unworded,
    state::State,
};
use crate::{
    api::Why,
    git::Revision,
    model::{Entry, Phase, Retry, Revisions},
};
use std::sync::Arc;

pub struct Judgement<'a> {
    pub(super) judge: &'a Judge,
    pub(super) survey: &'a Survey<'a>,
    pub(super) holdings: Vec<Option<&'a Holding>>,
    /// Flux or the record says that it is failing, or it waits for what is missing or failing.
    pub(super) is_failing: Vec<bool>,
    /// It has failed by proof, or waits for an object that has.
    pub(super) has_failed: Vec<bool>,
    /// The revisions that are held only by failed objects, and by health checks.
    pub(super) decided: Revisions,
}

impl<'a> Judgement<'a> {
    pub fn new(judge: &'a Judge, survey: &'a Survey) -> Self {
        let graph = &survey.graph;
        let holdings = graph.nodes.iter().map(|node| judge.holdings.get(&node.key));
        let mut judgement = Self {
            judge,
            survey,
            holdings: holdings.collect(),
            is_failing: Vec::new(),
            has_failed: Vec::new(),
            decided: Revisions::NONE,
        };
        let upwards = graph
            .blocks()
            .rev()
            .map(|(waiter, awaited)| (awaited, waiter));

        let mut has_failed = Vec::from_iter(graph.ids().map(|id| judgement.is_proven(id)));
        flow(&mut has_failed, upwards.clone());
        // Whatever waits for a health check that waits for a failure will not get its turn either.
        for (awaited, waiter) in upwards.clone() {
            has_failed[waiter] |= judgement.checks_a_failure(awaited, &has_failed);
        }
        flow(&mut has_failed, upwards.clone());

        let mut is_failing = Vec::from_iter(
            graph
                .ids()
                .map(|id| has_failed[id] || judgement.looks_failing(id)),
        );
        for (awaited, waiter) in upwards.clone() {
            let node = &graph.nodes[awaited];
            is_failing[waiter] |=
                node.state == State::Suspended || graph.view.is_missing(&node.key);
        }
        flow(&mut is_failing, upwards);
        let is_open = |id: &Id| !has_failed[*id] && graph.nodes[*id].state != State::CheckingHealth;
        let open = graph
            .ids()
            .filter(is_open)
            .map(|id| judgement.holds(id))
            .collect();
        judgement.decided = Revisions::from_iter(graph.ids().map(|id| judgement.holds(id))) - open;
        judgement.has_failed = has_failed;
        judgement.is_failing = is_failing;
        judgement
    }

    fn is_proven(&self, id: Id) -> bool {
        let node = &self.survey.graph.nodes[id];
        let Some(holding) = self.holdings[id] else {
            return false;
        };
        match node.state {
            State::Gone | State::Suspended => holding.has_failed,
            State::Failing
                if !holding.revisions.is_empty() && self.survey.needs_list(&node.key) =>
            {
                false
            }
            _ => {
                holding.proof.is_final()
                    || (holding.has_failed && node.object.is_some_and(|it| it.leaving))
            }
        }
    }

    fn checks_a_failure(&self, id: Id, has_failed: &[bool]) -> bool {
        let graph = &self.survey.graph;
        let has_failed_with_it =
            |child: Id| has_failed[child] && self.holds(child).meets(self.holds(id));
        graph.nodes[id].state == State::CheckingHealth && graph.children(id).any(has_failed_with_it)
    }

    fn looks_failing(&self, id: Id) -> bool {
        let Some(object) = self.survey.graph.nodes[id]
            .object
            .filter(|_| self.holdings[id].is_some())
        else {
            return false;
        };
        match &object.phase {
            Phase::Failed(_) => true,
            // An expression that we cannot evaluate holds it back.
            Phase::Blocked(why) => why.retry != Retry::Soon,
            // Flux wipes the failure from the status while it tries again.
            Phase::Working | Phase::CheckingHealth => self
                .matching_entry(id)
                .is_some_and(|it| it.failed.is_some()),
            Phase::Unseen | Phase::Starved(_) | Phase::Ready => false,
        }
    }

    pub(super) fn holds(&self, id: Id) -> Revisions {
        self.holdings[id].map_or(Revisions::NONE, |holding| holding.revisions)
    }

    /// Whether it has failed, and we are asking whether that is still so.
    pub(super) fn is_doubted(&self, id: Id) -> bool {
        self.holdings[id].is_some_and(|holding| holding.proof.is_doubted())
    }

    pub(super) fn entry(&self, id: Id) -> Option<&'a Entry> {
        self.survey.entries.get(&self.survey.graph.nodes[id].key)
    }

    pub(super) fn matching_entry(&self, id: Id) -> Option<&'a Entry> {
        let fingerprint = self.holdings[id]?.fingerprint;
        self.entry(id)
            .filter(|entry| entry.fingerprint == fingerprint)
    }

    /// Whether the record shows that it was failing, with its present spec, before this revision.
    pub(super) fn failed_before(&self, id: Id, revision: Revisions) -> bool {
        let object = self.survey.graph.nodes[id].object;
        let failed = self.entry(id).and_then(|entry| entry.failed.as_ref());
        failed.zip(object).is_some_and(|(failed, object)| {
            let is_earlier = self.judge.history.after(failed.since).meets(revision);
            !object.is_ready() && failed.spec == object.spec() && is_earlier
        })
    }

    /// The first revision that it holds. Listed objects have none with a name.
    pub(super) fn failing_since(&self, id: Id) -> Option<&'a Revision> {
        let history = &self.judge.history;
        let first = history.name(history.oldest(self.holds(id)));
        first.filter(|name| !name.as_str().is_empty())
    }

    /// Flux's words for why it is failing.
    pub(super) fn why_failing(&self, id: Id) -> Option<Arc<Why>> {
        let node = &self.survey.graph.nodes[id];
        let shown = node.object.and_then(|object| object.phase.failure());
        let attempt = self.holdings[id].and_then(|holding| holding.proof.attempt());
        let last = self.survey.facts.view.failure(&node.key);
        let failure = match node.state {
            State::Failing | State::Waiting => shown,
            _ => attempt.or(shown).or(last),
        };
        failure
            .map(|failure| failure.why.clone())
            .or_else(|| Some(unworded(self.entry(id)?.failed.as_ref()?).why.clone()))
    }
}
