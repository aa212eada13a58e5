//! Whom to ask, and when. We act only on objects that hold a revision, or that such an object
//! waits for.

use super::{
    Calls, Judge, Judgement, Survey, dependencies,
    graph::{Id, Node, cached_index, flow},
    holding::Holding,
    state::{State, has_tried},
    workloads::{SECOND_CHANCE, needs_pods},
};
use crate::model::{Key, Object, Phase, Retry, Revisions, Role, Rollout, Workload};
use std::time::{Duration, Instant};

/// What a step wants done. The judge itself does nothing.
#[derive(Debug, PartialEq)]
pub enum Wish {
    Ask(Key),
    ListChildren(Key),
    ListPods {
        workload: Key,
        /// Nothing else is at work on its revisions, which could mend its pods.
        others_are_at_rest: bool,
    },
}

/// One step's look at what Flux is doing, and the wishes that come of it.
struct Acting<'a> {
    survey: &'a Survey<'a>,
    calls: &'a dyn Calls,
    /// The revisions for which something quick is still to happen, which may mend a failure.
    /// Installs and health checks can take minutes, so no proof waits for them.
    moving: Revisions,
    /// The same for anything at all, but for a workload whose own pods have a fault.
    at_work: Revisions,
    /// Whether any pass is running, of the quick ones and of all.
    is_quick_running: bool,
    is_any_running: bool,
    /// For each node: whether it, or something that it waits for, may yet get ready.
    has_hope: Vec<bool>,
    has_failed: Vec<bool>,
    busy_at: Instant,
    wishes: Vec<Wish>,
    /// The failing objects that are asked because they may have new values.
    blind_consumers: Vec<Key>,
    next: Option<Instant>,
}

impl Judge {
    /// Returns what is to be done, and when to look again if no event comes.
    pub(super) fn act(
        &mut self,
        survey: &Survey,
        calls: &dyn Calls,
    ) -> (Vec<Wish>, Option<Instant>) {
        self.share_needs(survey);
        let mut acting = Acting::new(self, survey, calls);
        for (id, node) in survey.graph.nodes.iter().enumerate() {
            if let Some(holding) = self.holdings.get_mut(&node.key)
                && !holding.needed_for.is_empty()
            {
                let through_with = node
                    .object
                    .map(|it| holding.through_with(it, &self.history, survey.facts.view));
                acting.list(node, holding, through_with.unwrap_or_default());
                acting.act_on(id, holding);
            }
        }
        for key in acting.blind_consumers {
            // What it proved of the old values says nothing of the new.
            if let Some(holding) = self.holdings.get_mut(&key)
                && holding.proof.is_final()
            {
                holding.proof.await_answer(survey.facts.view.clock());
            }
            acting.wishes.push(Wish::Ask(key));
        }
        if acting.is_quick_running {
            self.busy_at = survey.facts.now;
        }
        (acting.wishes, acting.next)
    }

    /// An object is needed for the revisions of whatever waits for it.
    fn share_needs(&mut self, survey: &Survey) {
        let graph = &survey.graph;
        let held = |node: &Node| {
            self.holdings
                .get(&node.key)
                .map(|holding| holding.revisions)
        };
        let mut needs = Vec::from_iter(
            graph
                .nodes
                .iter()
                .map(|node| held(node).unwrap_or_default()),
        );
        flow(&mut needs, graph.waits.iter().copied());
        for (node, needed_for) in graph.nodes.iter().zip(needs) {
            if let Some(holding) = self.holdings.get_mut(&node.key) {
                holding.needed_for = needed_for;
            }
        }
    }
}

impl<'a> Acting<'a> {
    fn new(judge: &Judge, survey: &'a Survey, calls: &'a dyn Calls) -> Self {
        let graph = &survey.graph;
        let mut acting = Self {
            survey,
            calls,
            moving: Revisions::NONE,
            at_work: Revisions::NONE,
            is_quick_running: false,
            is_any_running: false,
            has_hope: vec![false; graph.nodes.len()],
            has_failed: Judgement::new(judge, survey).has_failed,
            busy_at: judge.busy_at,
            wishes: Vec::new(),
            blind_consumers: Vec::new(),
            next: None,
        };
        for (id, node) in graph.nodes.iter().enumerate() {
            let Some(holding) = judge.holdings.get(&node.key) else {
                continue;
            };
            if holding.needed_for.is_empty() || acting.has_failed[id] {
                continue;
            }
            let is_quick = node.key.kind.role != Role::Installer;
            // Sources and releases retry within moments, so two that fail by turns would keep each
            // other from ever being judged.
            let is_retry = holding.proof.attempt().is_some() && node.key.kind.role != Role::Applier;
            let is_running = node.state == State::Working && !is_retry;
            acting.is_any_running |= is_running;
            acting.is_quick_running |= is_running && is_quick;
            let may_be_met = node
                .object
                .is_some_and(|it| dependencies::may_be_met(it, graph.view));
            let is_moving = match node.state {
                State::Unlisted
                | State::Incomplete
                | State::Recovering
                | State::Due
                | State::Behind
                | State::Gone => true,
                // We cannot wait for ever for a dependency that we do not watch.
                State::Waiting => {
                    node.object.is_some_and(|object| {
                        dependencies::met_at(object, graph.view).is_some()
                            || holding.proof.answers() == 0
                    }) && may_be_met
                }
                _ => is_running,
            };
            if is_moving && is_quick {
                acting.moving |= holding.needed_for;
            }
            let workload = node.object.and_then(|object| object.workload.as_ref());
            let has_fault = workload.is_some_and(|it| it.findings.has_fault);
            if is_moving || (node.state == State::CheckingHealth && !has_fault) {
                acting.at_work |= holding.needed_for;
            }
            acting.has_hope[id] =
                may_be_met || ![State::Waiting, State::Suspended].contains(&node.state);
        }
        flow(
            &mut acting.has_hope,
            graph
                .waits
                .iter()
                .rev()
                .map(|(waiter, awaited)| (*awaited, *waiter)),
        );
        acting
    }

    /// An owner's children are listed before it counts as live, or as failed.
    fn list(&mut self, node: &Node, holding: &Holding, through_with: Revisions) {
        let has_ended = matches!(node.state, State::Unlisted | State::Failing | State::Gone);
        let is_wanted =
            (has_ended && !holding.revisions.is_empty()) || through_with.meets(holding.revisions);
        if is_wanted && !holding.has_listed_orphans && self.survey.needs_list(&node.key) {
            self.wishes.push(Wish::ListChildren(node.key.clone()));
        }
    }

    fn act_on(&mut self, id: Id, holding: &mut Holding) {
        let node = &self.survey.graph.nodes[id];
        let view = self.survey.facts.view;
        let Some(object) = node.object else { return };
        if let Some(workload) = &object.workload {
            return self.follow(object, workload, holding);
        }
        if holding.proof.is_given_up(self.survey.facts.now) {
            return;
        }
        match node.state {
            State::CheckingHealth => self.ask_blind_consumers(object, holding),
            _ if self.calls.is_asked(&node.key) => {}
            State::Due if holding.proof.is_wanted() && !self.is_being_given_more(object) => {
                if self.survey.may_ask[id] {
                    self.ask_in_time(id, holding, Duration::ZERO);
                } else {
                    self.prove(id, object, holding);
                }
            }
            State::Behind if holding.proof.is_doubted() => self.prove(id, object, holding),
            State::Behind | State::Incomplete | State::Recovering if holding.proof.is_wanted() => {
                self.nudge(id, holding)
            }
            State::Waiting => {
                let met_at = dependencies::met_at(object, view);
                if let Some(time) =
                    met_at.filter(|time| *time > holding.woken_for && self.survey.may_ask[id])
                {
                    // Flux would notice only in 30 s.
                    holding.woken_for = time;
                    holding.proof.dismiss();
                    self.ask(id, holding);
                } else if dependencies::may_be_met(object, view) {
                    holding.proof.dismiss();
                    self.nudge(id, holding);
                } else if holding.proof.is_doubted() || (!self.has_hope[id] && !self.has_failed[id])
                {
                    self.prove(id, object, holding);
                }
            }
            State::Failing if !self.refresh_index(object, holding) => {
                self.prove(id, object, holding)
            }
            _ => {}
        }
    }

    /// A workload takes no request. The engine says that it has failed only by the proof of its pods.
    fn follow(&mut self, object: &Object, workload: &Workload, holding: &mut Holding) {
        if let Phase::Failed(failure) = &object.phase {
            let may_be_mended = holding.proof.is_doubted()
                && (workload.rollout == Rollout::Whole
                    || !self.has_come(holding.proof.stirred() + SECOND_CHANCE));
            if !may_be_mended {
                holding
                    .proof
                    .believe(failure, self.survey.facts.view.clock());
            }
        }
        if needs_pods(object, workload, holding, self.survey.facts.now) {
            self.wishes.push(Wish::ListPods {
                workload: object.key.clone(),
                others_are_at_rest: !holding.needed_for.meets(self.at_work),
            });
        }
    }

    /// Its owner, or an input, may be about to change more than it has so far.
    fn is_being_given_more(&self, object: &Object) -> bool {
        let view = self.survey.facts.view;
        let mut givers = view.givers(object).filter_map(|key| view.get(key));
        givers.any(|giver| giver.phase == Phase::Working && !giver.leaving)
    }

    /// Asks an object that Flux should have begun on by itself, once Flux has been quiet for a
    /// while. Until then it may only be queued.
    fn nudge(&mut self, id: Id, holding: &mut Holding) {
        let key = &self.survey.graph.nodes[id].key;
        let is_queued = match key.kind.role {
            Role::Installer => self.is_any_running,
            _ => self.is_quick_running,
        };
        if !is_queued && self.survey.may_ask[id] && self.has_come(self.busy_at + quiet(key)) {
            self.ask_in_time(id, holding, quiet(key));
        }
    }

    /// Once the others are at rest, asks an object that has stopped, or believes it.
    fn prove(&mut self, id: Id, object: &Object, holding: &mut Holding) {
        let view = self.survey.facts.view;
        let Some(failure) = object.phase.failure() else {
            return holding.proof.dismiss();
        };
        // One that is due counts as moving itself. It comes here only if we may not ask it.
        let is_at_rest = !holding.needed_for.meets(self.moving)
            || self.survey.graph.nodes[id].state == State::Due;
        if !holding.proof.is_wanted() || !(is_at_rest || holding.proof.is_doubted()) {
            return;
        }
        if !self.survey.may_ask[id] {
            if has_tried(object, view)
                || self.survey.only_looks()
                || self.has_come(holding.since + quiet(&object.key))
            {
                holding.proof.believe(failure, view.clock());
            }
            return;
        }
        if failure.retry == Retry::Costly
            && holding.proof.believe(failure, view.changed(&object.key))
        {
            return;
        }
        let quiet = if holding.proof.is_doubted() {
            Duration::ZERO
        } else {
            quiet(&object.key)
        };
        if self.ask_in_time(id, holding, quiet) {
            holding.proof.await_answer(view.clock());
        }
    }

    /// A failure against a cached index may only mean that the cache is old, so that is fetched
    /// once. Returns whether this is under way.
    fn refresh_index(&mut self, object: &Object, holding: &mut Holding) -> bool {
        let graph = &self.survey.graph;
        let Some(index) = cached_index(object, graph.view).and_then(|key| graph.find(key)) else {
            return false;
        };
        let key = &graph.nodes[index].key;
        let is_new =
            holding.refreshed_index_for.replace(object.generation) != Some(object.generation);
        if is_new && self.survey.may_ask[index] && holding.proof.is_wanted() {
            self.wishes.push(Wish::Ask(key.clone()));
            return true;
        }
        self.calls.is_asked(key)
    }

    /// A Secret's new version shows only when its owner's pass ends. But the health check of that
    /// pass may be waiting for the very object that the new values would mend.
    fn ask_blind_consumers(&mut self, owner: &Object, holding: &mut Holding) {
        let graph = &self.survey.graph;
        let pass = graph.view.changed(&owner.key);
        if std::mem::replace(&mut holding.asked_consumers_for, pass) == pass {
            return;
        }
        for consumer in graph.view.blind_consumers(owner) {
            let is_cheap =
                matches!(&consumer.phase, Phase::Failed(it) if it.retry != Retry::Costly);
            if is_cheap
                && graph
                    .find(&consumer.key)
                    .is_some_and(|id| self.survey.may_ask[id])
            {
                self.blind_consumers.push(consumer.key.clone());
            }
        }
    }

    /// Asks, unless the pause after the last request is still running. Returns whether it did.
    fn ask_in_time(&mut self, id: Id, holding: &mut Holding, quiet: Duration) -> bool {
        let next = holding.proof.next_request(quiet, self.survey.facts.now);
        let is_time = next.is_some_and(|next| self.has_come(next));
        if is_time {
            self.ask(id, holding);
        }
        is_time
    }

    fn ask(&mut self, id: Id, holding: &mut Holding) {
        holding.proof.note_request(self.survey.facts.now);
        self.wishes
            .push(Wish::Ask(self.survey.graph.nodes[id].key.clone()));
    }

    /// If it has not, the next step is due by then.
    fn has_come(&mut self, time: Instant) -> bool {
        let has_come = time <= self.survey.facts.now;
        if !has_come {
            self.next = Some(self.next.map_or(time, |next| next.min(time)));
        }
        has_come
    }
}

/// Flux begins a pass within this time of a change, if it is going to.
fn quiet(key: &Key) -> Duration {
    match key.kind.role {
        Role::Applier => Duration::from_secs(1),
        // These retry by themselves, after 0.75 s and then 1.5 s.
        _ => Duration::from_secs(2),
    }
}
