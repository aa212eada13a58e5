//! One step: which revisions each object holds.
//!
//! A revision travels down with the work, and stops where something is not live. That is all the
//! attribution there is.

use super::{
    Calls, Judge, Judgement, Survey, Top, Wish, blame,
    graph::{Id, Node, Place, flow},
    holding::Holding,
    proof::Proof,
    state::{State, has_tried},
    workloads::is_progress,
};
use crate::model::{Entry, Fingerprint, Key, Object, Phase, Retry, Revisions, Role, Tick};
use std::time::Instant;

/// What a step has seen turn live.
#[derive(Default)]
struct Progress {
    /// What those objects held, and when the last of them turned live.
    revisions: Revisions,
    time: Tick,
    /// The ones that had been failing.
    mended: Vec<Key>,
}

/// What becomes of an object's revisions.
enum Turn {
    /// It is not live, so it holds what it is offered, unless its entry excuses it.
    Hold,
    /// It is suspended, so it holds only what is known to have given it something.
    HoldEdits,
    /// It had failed, and someone has paused or deleted it. That mends nothing.
    Keep,
    LetGo,
}

impl Judge {
    /// Takes one step. Returns its wishes, and when to take the next if no event comes.
    pub fn step(&mut self, survey: &Survey, calls: &dyn Calls) -> (Vec<Wish>, Option<Instant>) {
        self.step_holdings(survey, calls);
        let (wishes, next) = self.act(survey, calls);
        self.note_failures(survey);
        self.note_culprits(survey);
        let silence = self.silences.step(survey, &self.holdings, calls);
        let next = [next, silence, self.next_entry(survey.facts.now)];
        (wishes, next.into_iter().flatten().min())
    }

    fn step_holdings(&mut self, survey: &Survey, calls: &dyn Calls) {
        let graph = &survey.graph;
        if let (Top::Source(_), Some(record)) =
            (&self.top, graph.nodes[0].object.and_then(Object::record))
        {
            self.history.take_marks(record);
        }
        let mut offered = self.spread(survey);
        let mut before = std::mem::take(&mut self.holdings);
        let mut progress = Progress::default();
        for (id, node) in graph.nodes.iter().enumerate() {
            let old = before.remove(&node.key);
            let held = old.as_ref().map_or(Revisions::NONE, |old| old.revisions);
            offered[id] = (offered[id] | held) - self.history.abandoned;
            let offered = offered[id];
            let holding = match self.turn(id, old.as_ref(), offered, survey) {
                Turn::HoldEdits => self.hold_suspended(node, old, offered, survey),
                Turn::Hold => Some(self.hold(id, old, offered, survey)),
                Turn::Keep => old.map(|old| self.keep(node, old, offered)),
                Turn::LetGo => {
                    self.let_go(node, old, offered, &mut progress, survey);
                    None
                }
            };
            self.holdings
                .extend(holding.map(|holding| (node.key.clone(), holding)));
        }
        self.suspended = survey.suspended();
        self.take_progress(&progress, survey);
        let is_expected = calls.is_asked(&graph.nodes[0].key);
        self.timeline
            .step(survey, &offered, &self.holdings, is_expected);

        self.fresh = Revisions::NONE;
        self.offers.clear();
        let offers = self.spread(survey).into_iter().zip(&graph.nodes);
        let offers = offers.filter(|(offer, _)| !offer.is_empty());
        self.offers = offers
            .map(|(offer, node)| (node.key.clone(), offer))
            .collect();
    }

    /// For each node: the revisions that have just come, what was on offer to it after the last
    /// step, and what anything above it holds.
    fn spread(&self, survey: &Survey) -> Vec<Revisions> {
        let graph = &survey.graph;
        let mut offers = vec![Revisions::NONE; graph.nodes.len()];
        let mut handed_down = offers.clone();
        for (id, node) in graph.nodes.iter().enumerate() {
            offers[id] |= self.offers.get(&node.key).copied().unwrap_or_default();
            if node.place == Place::Root && Some(id) != graph.source {
                offers[id] |= self.fresh;
            }
            let Some(holding) = self.holdings.get(&node.key) else {
                continue;
            };
            handed_down[id] = holding.offers(node.state);
            // It is being deleted though its owner wants it, so that will have to create it again.
            let owner = node
                .object
                .and_then(|object| graph.view.wanted_back(object));
            if let Some(owner) = owner.and_then(|owner| graph.find(&owner.key)) {
                offers[owner] |= handed_down[id];
            }
        }
        for id in graph.ids() {
            handed_down[id] |= if Some(id) == graph.source {
                self.fresh
            } else {
                offers[id]
            };
        }
        flow(
            &mut handed_down,
            graph.paths().map(|edge| (edge.from, edge.to)),
        );
        for edge in &graph.edges {
            offers[edge.to] |= handed_down[edge.from];
        }
        offers
    }

    fn turn(&self, id: Id, old: Option<&Holding>, offered: Revisions, survey: &Survey) -> Turn {
        let node = &survey.graph.nodes[id];
        let failed = old.filter(|old| self.has_failed_on_record(node, old, survey));
        // The revisions that have come since it failed, one of which may have removed it.
        let later = failed.map(|old| self.history.after(old.revisions));
        let is_on_offer = !offered.is_empty() && !survey.only_looks();
        let hold_if = |is_so: bool| if is_so { Turn::Hold } else { Turn::LetGo };
        match node.state {
            State::Live | State::Leftover => Turn::LetGo,
            State::Unlisted => hold_if(is_on_offer),
            // An object may be in an inventory that Flux is told to leave alone.
            State::Incomplete => {
                let was_asked = old.is_some_and(|old| old.proof.answers() > 0);
                hold_if(is_on_offer && survey.may_ask[id] && !was_asked)
            }
            State::Recovering => {
                let has_held = old.is_some_and(|old| !old.revisions.is_empty());
                hold_if(is_on_offer && survey.may_ask[id] && has_held)
            }
            State::Due => hold_if(survey.may_ask[id] || !node.object.is_some_and(Object::is_ready)),
            State::Suspended if node.key.kind.role.is_flux() && Some(id) != survey.graph.source => {
                Turn::HoldEdits
            }
            State::Suspended if failed.is_some() => Turn::Keep,
            State::Suspended => Turn::LetGo,
            // What we do not watch is waived.
            State::Gone if survey.facts.view.coverage.of(&node.key).is_err() => Turn::LetGo,
            // Helm deletes the workloads of its hooks, and says itself whether they have failed.
            State::Gone
                if node.key.kind.role == Role::Workload && !is_in_an_inventory(node, survey) =>
            {
                Turn::LetGo
            }
            // No commit has removed it, so someone has done that by hand.
            State::Gone
                if later.is_some_and(|it| it.is_empty() || is_in_an_inventory(node, survey)) =>
            {
                Turn::Keep
            }
            // Its children may be going too.
            State::Gone => {
                let is_known =
                    old.is_some_and(|old| old.has_listed_orphans) || node.object.is_some();
                hold_if(is_on_offer && !is_known && survey.needs_list(&node.key))
            }
            // It is on its way out, and no later revision has come down to it.
            _ if node.object.is_some_and(|it| it.leaving)
                && later.is_some_and(|it| !it.meets(offered)) =>
            {
                Turn::Keep
            }
            _ => Turn::Hold,
        }
    }

    /// Replicas prove a failure at different times, so the record decides if there is one.
    pub(super) fn has_failed_on_record(
        &self,
        node: &Node,
        holding: &Holding,
        survey: &Survey,
    ) -> bool {
        let entry = survey.entries.get(&node.key);
        let entry = entry.filter(|entry| entry.fingerprint == holding.fingerprint);
        let has_failed = match entry.and_then(|entry| entry.failed.as_ref()) {
            Some(failed) => failed.is_final || holding.has_failed,
            None => holding.has_failed && self.stored_record(survey.facts.view).is_none(),
        };
        has_failed && !holding.revisions.is_empty()
    }

    fn hold(
        &mut self,
        id: Id,
        old: Option<Holding>,
        offered: Revisions,
        survey: &Survey,
    ) -> Holding {
        let node = &survey.graph.nodes[id];
        let (view, now) = (survey.facts.view, survey.facts.now);
        let Some(object) = node.object else {
            let mut holding = old.unwrap_or_else(|| Holding::new(Fingerprint::default(), now));
            holding.revisions = offered;
            holding.has_failed = false;
            holding.proof.dismiss();
            return holding;
        };
        let fingerprint = survey.fingerprint(object);
        let mut holding = old.unwrap_or_else(|| Holding::new(fingerprint, now));
        holding.renew(fingerprint, now);
        holding.was_leaving = object.leaving;
        holding.has_listed_orphans = false;
        if object.is_ready() && holding.has_failed {
            // We may have stopped asking it long ago.
            holding.proof = Proof::new(now);
        } else if object.is_ready() {
            holding.proof.dismiss();
        }

        let entry = survey.entries.get(&node.key);
        let mut held = match entry {
            // The source merely fetches again, or fails to. It has the revision all the same.
            _ if Some(id) == survey.graph.source && has_fetched_as_specified(object) => {
                Revisions::NONE
            }
            Some(entry) if entry.fingerprint == fingerprint => entry.holds,
            Some(entry) if fails_as_before(node, &holding, entry, survey) => {
                if let Some(failed) = entry
                    .failed
                    .as_ref()
                    .filter(|_| !holding.proof.is_final() && !holding.proof.is_void())
                {
                    holding.proof.take_recorded(failed, object.phase.failure());
                }
                entry.holds
            }
            // Later trouble is no commit's business.
            _ if object
                .workload
                .as_ref()
                .is_some_and(|it| it.findings.was_live) =>
            {
                Revisions::NONE
            }
            _ => offered,
        };
        if entry.is_some() {
            held |= holding.revisions & survey.unrecorded;
        }
        if let Some(of_children) = blame::of_health_check(id, survey) {
            held = held & of_children;
        }
        held = held - self.history.abandoned;
        if let (Top::Source(source), true) = (&self.top, node.is_user) {
            holding.note_ready(object, source, &self.history, view);
            if State::when_ready(object, view) == State::Live {
                held = held - holding.through_with(object, &self.history, view);
            }
        }
        self.note_skipped(
            node,
            Some(&holding),
            (holding.revisions | self.fresh) - held,
        );
        holding.revisions = held;
        holding
    }

    /// A later revision may edit it meanwhile, so if it ever turns live, that may not be on its own.
    pub(super) fn keep(&mut self, node: &Node, mut old: Holding, offered: Revisions) -> Holding {
        if self.history.after(old.revisions).meets(offered) {
            old.overtaken |= old.revisions;
            self.note_skipped(node, Some(&old), offered);
        }
        old.failed()
    }

    fn let_go(
        &mut self,
        node: &Node,
        old: Option<Holding>,
        offered: Revisions,
        progress: &mut Progress,
        survey: &Survey,
    ) {
        let view = survey.facts.view;
        if node.state == State::Suspended {
            return;
        }
        let Some(mut old) = old else {
            return self.note_skipped(node, None, self.fresh);
        };
        let object = node.object.filter(|_| node.state != State::Leftover);
        let was_given_more = match object {
            Some(object) => survey.fingerprint(object) != old.fingerprint,
            None => !old.was_leaving,
        };
        if was_given_more {
            old.overtaken |= old.revisions;
        }
        // It may have been deleted before any later revision was offered to it.
        let later = if object.is_none() && old.has_failed {
            self.history.present()
        } else {
            Revisions::NONE
        };
        if !old.revisions.is_empty() || node.is_user {
            self.note_skipped(node, Some(&old), offered | later);
        }
        if node.key.kind.role == Role::Workload && !is_progress(node, &old, view) {
            return;
        }
        if !old.revisions.is_empty() {
            progress.revisions |= old.revisions;
            progress.time = progress.time.max(view.changed(&node.key));
        }
        if old.was_failing {
            progress.mended.push(node.key.clone());
        }
    }

    /// An object that lets go of several revisions at once has skipped the earlier ones, if it was
    /// given something newer while it held them. A user of the source always was.
    fn note_skipped(&mut self, node: &Node, holding: Option<&Holding>, let_go: Revisions) {
        let overtaken = match holding {
            Some(holding) if node.is_user => holding.revisions | self.fresh,
            Some(holding) => holding.overtaken,
            None if node.is_user => self.fresh,
            None => Revisions::NONE,
        };
        let taken = self.history.newest(let_go);
        let skipped = (let_go - taken) & overtaken;
        if !skipped.is_empty() {
            self.history.superseded |= skipped;
            self.history.superseding |= taken;
        }
    }

    fn note_failures(&mut self, survey: &Survey) {
        let Judgement {
            is_failing,
            has_failed,
            ..
        } = Judgement::new(self, survey);
        for (id, node) in survey.graph.nodes.iter().enumerate() {
            let Some(holding) = self.holdings.get_mut(&node.key) else {
                continue;
            };
            holding.was_failing |= is_failing[id];
            // A removal that fails, and then succeeds, is all that was wanted.
            if node
                .object
                .is_some_and(|object| !object.leaving && !object.suspended)
            {
                holding.has_failed = has_failed[id];
            }
        }
    }

    /// A failure needs a new proof when another holder of its revisions has turned live, or
    /// something that it may have failed for.
    fn take_progress(&mut self, progress: &Progress, survey: &Survey) {
        let (view, now) = (survey.facts.view, survey.facts.now);
        if !progress.revisions.is_empty() {
            self.busy_at = now;
        }
        let mended = progress.mended.iter();
        let owners: Vec<&Key> = mended
            .filter_map(|key| view.get(key)?.owner.as_ref())
            .collect();
        for (key, holding) in &mut self.holdings {
            let Some(object) = view.get(key).filter(|object| !object.suspended) else {
                continue;
            };
            let is_needed =
                |other: &Key| object.input(other).is_some() || object.dependencies.contains(other);
            if owners.contains(&key) || progress.mended.iter().any(is_needed) {
                holding.proof.note_progress(view.clock(), now);
            } else if (holding.revisions | holding.needed_for).meets(progress.revisions) {
                holding.proof.note_progress(progress.time, now);
            }
        }
    }
}

/// Whether an owner's inventory still has an object that is gone.
fn is_in_an_inventory(node: &Node, survey: &Survey) -> bool {
    let mut owners = survey.graph.nodes.iter().filter_map(|owner| owner.object);
    owners.any(|owner| owner.manages(&node.key))
}

/// Whether the source has had a good fetch with its present spec.
fn has_fetched_as_specified(source: &Object) -> bool {
    let has_stalled = matches!(&source.phase, Phase::Failed(it) if it.retry == Retry::Never);
    source.observed && !has_stalled
}

/// Whether it has tried its new inputs, built the same thing, and failed for the same reason.
pub(super) fn fails_as_before(
    node: &Node,
    holding: &Holding,
    entry: &Entry,
    survey: &Survey,
) -> bool {
    let (Some(object), Some(before)) = (node.object, &entry.failed) else {
        return false;
    };
    let Phase::Failed(failure) = &object.phase else {
        return false;
    };
    // If one commit has edited it and the next has undone that, the second has brought the failure
    // back. A user of the source is given every commit, so of that we cannot tell.
    let may_be_undone = !node.is_user && !(holding.overtaken - entry.holds).is_empty();
    node.state == State::Failing
        && !may_be_undone
        && has_tried(object, survey.facts.view)
        && before.spec == object.spec()
        && before.reason == failure.why.reason
        && before.built.is_some()
        && before.built == failure.built
}
