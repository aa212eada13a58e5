//! A verdict's objects as a reply shows them.

use super::{
    Calls, Verdict, dependencies,
    graph::{Id, Link, Place},
    state::{State, has_tried},
    timeline::Mark,
    verdict::{Case, Part},
    workloads::Culprit,
};
use crate::{
    api::{self, Outcome, Why},
    git::Revision,
    model::{Key, Object, Phase, Retry, Revisions, Role, Rollout, View},
    report::{Target, no_answer},
};
use std::{collections::BTreeMap, sync::Arc};

/// The targets of one step. A hundred verdicts may name the same thousand objects.
#[derive(Default)]
pub struct Targets(BTreeMap<(Revisions, Shown), Vec<Option<Arc<Target>>>>);

/// How a verdict shows an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shown {
    Done,
    Outstanding,
    Failed,
    /// And with the cause of the workload that it waited for.
    FailedForWorkload,
    /// It has not failed itself, but Flux will not take the edit to it.
    Withheld,
}

impl Case<'_> {
    /// Fills in the targets and the warnings.
    pub(super) fn describe(&self, verdict: &mut Verdict, calls: &dyn Calls, shared: &mut Targets) {
        let graph = self.graph();
        let parents = self.parents();
        let mut ids = Vec::new();
        for id in graph.ids() {
            let Some(shown) = self.shown(id, parents[id], verdict.outcome) else {
                continue;
            };
            let targets = shared.0.entry((self.revision, shown));
            let slot = &mut targets.or_insert_with(|| vec![None; graph.nodes.len()])[id];
            let target =
                slot.get_or_insert_with(|| Arc::new(self.target(id, shown, parents[id], calls)));
            if (shown == Shown::Outstanding || self.judgement.is_doubted(id))
                && calls.error(&target.key).is_some_and(|it| it.forbidden)
            {
                verdict.refused.get_or_insert_with(|| target.key.clone());
            }
            verdict.targets.push(target.clone());
            ids.push(id);
        }
        verdict.targets.extend(self.departed().map(Arc::new));
        verdict.warnings = self.warnings(&ids, verdict);
    }

    /// For each node: the object by way of which the revision is seen to have reached it.
    fn parents(&self) -> Vec<Option<Id>> {
        let graph = self.graph();
        let mut parents = vec![None; graph.nodes.len()];
        for edge in graph.paths() {
            let is_source = Some(edge.from) == graph.source;
            let has_reached = match edge.link {
                Link::Child => self.has_changed(edge.to) || self.has_held(edge.to),
                Link::User | Link::Consumer => is_source || self.has_changed(edge.from),
            };
            let is_values = graph.nodes[edge.from].key.kind.role == Role::Values;
            let parent = if is_values {
                parents[edge.from]
            } else {
                Some(edge.from)
            };
            // What changed its input or values says more than its owner, and that more than the source.
            if has_reached
                && (parents[edge.to].is_none()
                    || parents[edge.to] == graph.source
                    || edge.link != Link::Child)
            {
                parents[edge.to] = parent.or(parents[edge.to]);
            }
        }
        parents
    }

    fn mark(&self, id: Id) -> Mark {
        self.judgement
            .judge
            .timeline
            .get(&self.graph().nodes[id].key)
    }

    pub(super) fn has_changed(&self, id: Id) -> bool {
        self.has_changed_key(&self.graph().nodes[id].key)
    }

    pub(super) fn has_changed_key(&self, key: &Key) -> bool {
        let mark = self.judgement.judge.timeline.get(key);
        mark.changed.meets(self.revision)
    }

    fn has_held(&self, id: Id) -> bool {
        self.mark(id).held.meets(self.revision)
    }

    fn shown(&self, id: Id, parent: Option<Id>, outcome: Option<Outcome>) -> Option<Shown> {
        let graph = self.graph();
        let node = &graph.nodes[id];
        match self.parts[id] {
            Part::Hidden | Part::Excused => None,
            _ if node.key.kind.role == Role::Values => None,
            Part::Counts if self.why_withheld(id).is_some() => Some(Shown::Withheld),
            Part::Counts => {
                // While the verdict is open, the rest of the commit may still mend a failure.
                let failure = node.object.and_then(|object| object.phase.failure());
                let has_given_up =
                    failure.is_some_and(|it| matches!(it.retry, Retry::Never | Retry::Costly));
                let is_told = outcome.is_some() || has_given_up;
                Some(if !(self.counts_as_failed(id) && is_told) {
                    Shown::Outstanding
                } else if self.culprit(id).is_some() {
                    Shown::FailedForWorkload
                } else {
                    Shown::Failed
                })
            }
            // Whoever asks knows that the source has the revision.
            Part::None if Some(id) == graph.source || !self.selected.is_chosen[id] => None,
            Part::None if self.is_left_failing(id) && node.state != State::Suspended => None,
            Part::None if [State::Gone, State::Leftover].contains(&node.state) => None,
            Part::None if self.has_left_the_source(id) => None,
            Part::None => {
                let is_reached = parent.is_some() || node.place == Place::Root || self.has_held(id);
                (is_reached || self.selected.is_named[id]).then_some(Shown::Done)
            }
        }
    }

    /// The workload that explains an object's failure, if the one who asks may see that.
    pub(super) fn culprit(&self, id: Id) -> Option<&Culprit> {
        let culprit = self.judgement.holdings[id]?.culprit.as_ref()?;
        let may_see = self.selection.scope.has_namespace(culprit.key.namespace());
        may_see.then_some(culprit)
    }

    /// Whether it is failing, and neither this revision nor a later one is why.
    pub(super) fn is_left_failing(&self, id: Id) -> bool {
        let later = self.history().after(self.revision);
        self.judgement.is_failing[id]
            && (!self.judgement.holds(id).meets(later)
                || self.judgement.failed_before(id, self.revision))
    }

    fn target(&self, id: Id, shown: Shown, parent: Option<Id>, calls: &dyn Calls) -> Target {
        let graph = self.graph();
        let node = &graph.nodes[id];
        let mut target = match (shown, node.object) {
            (Shown::Done, Some(object)) => self.done(id, object),
            (Shown::Failed | Shown::FailedForWorkload, _) => self.failed(id),
            (Shown::Withheld, _) => Target {
                why: self.why_withheld(id).map(Arc::new),
                failing_since: self.judgement.failing_since(id).cloned(),
                ..Target::new(&node.key, api::State::Failed)
            },
            _ => self.outstanding(id, calls),
        };
        let is_known = self.history().witnessed.meets(self.revision)
            && node
                .object
                .is_some_and(|it| it.content.is_some() || it.key.kind.role.is_source());
        target.changed = match shown {
            _ if target.state == api::State::Skipped => None,
            _ if self.has_changed(id) => Some(true),
            Shown::Failed if is_known && self.has_stopped_building(id) => Some(true),
            Shown::Done if is_known => Some(false),
            _ => None,
        };
        target.failed_before = self.judgement.failed_before(id, self.revision);
        target.parent = parent.map(|parent| graph.nodes[parent].key.clone());
        target.span = self.mark(id).span;
        target
    }

    /// A build that fails has no digest to compare. If it worked until this revision, it has changed.
    fn has_stopped_building(&self, id: Id) -> bool {
        let node = &self.graph().nodes[id];
        let failure = self.graph().view.failure(&node.key);
        node.is_user
            && node.state != State::Waiting
            && failure.is_some_and(|failure| failure.built.is_none())
            && self.history().oldest(self.judgement.holds(id)) == self.revision
            && !self.judgement.failed_before(id, self.revision)
    }

    fn failed(&self, id: Id) -> Target {
        let graph = self.graph();
        let node = &graph.nodes[id];
        let mut failed = Target::new(&node.key, api::State::Failed);
        failed.why = self.judgement.why_failing(id);
        failed.failing_since = self.judgement.failing_since(id).cloned();
        failed.blocked = failed.awaits_another();
        // A dependency that does not exist, or that waits for the object in turn, is its own fault.
        if let Some(object) = node.object.filter(|_| failed.blocked) {
            let view = graph.view;
            let next = dependencies::next_in_cycle(object, view);
            failed.blocked =
                next.is_none() && !object.dependencies.iter().any(|key| view.is_missing(key));
            if let Some((next, why)) = next.zip(failed.why.as_mut()) {
                let words = format!("; its dependsOn has a cycle: {next} leads back to it");
                Arc::make_mut(why).message += &words;
            }
        }
        let mut cause = node.object.and_then(Object::cause);
        if let Some((culprit, why)) = self.culprit(id).zip(failed.why.as_mut()) {
            Arc::make_mut(why).message += &format!("; {culprit}");
            cause = Some(&culprit.cause);
        }
        failed.cause = cause.map(|cause| cause.facts.clone());
        // Not at the revision that it last attempted, which stays old when that fails early.
        let object = node.object.filter(|object| !object.leaving);
        let input = object.and_then(|object| graph.view.get(&object.inputs.first()?.key));
        failed.at(input.and_then(|input| input.output.as_ref()))
    }

    fn done(&self, id: Id, object: &Object) -> Target {
        let survey = self.judgement.survey;
        let node = &survey.graph.nodes[id];
        if let Some(Rollout::Manual(why)) = object.workload.as_ref().map(|it| &it.rollout) {
            let message = format!("rolls out only by hand: {why}");
            return Target::skipped(&node.key, Why::new("NotFollowed", message));
        }
        match node.state {
            State::Suspended => Target::suspended(&node.key),
            State::Due if !survey.may_ask[id] => {
                let message = "needs a request, which fluxhook may not send";
                Target::skipped(&node.key, Why::new("NotFollowed", message))
            }
            _ if node.key.kind.role.is_source() => {
                Target::new(&node.key, api::State::Fetched).at(object.output.as_ref())
            }
            // It may have gone on to a later revision.
            _ if node.is_user && !self.history().superseded.meets(self.revision) => {
                Target::new(&node.key, api::State::Applied).at(self.history().name(self.revision))
            }
            _ => Target::new(&node.key, api::State::Applied)
                .at(revision_taken(object, survey.facts.view)),
        }
    }

    fn outstanding(&self, id: Id, calls: &dyn Calls) -> Target {
        let node = &self.graph().nodes[id];
        let is_source = node.key.kind.role.is_source();
        let target = |state| Target::new(&node.key, state);
        if let Some(object) = node.object.filter(|object| !object.leaving)
            && let Some(workload) = &object.workload
        {
            return Target {
                why: Some(workload.why()),
                cause: object.cause().map(|cause| cause.facts.clone()),
                ..target(api::State::Checking)
            };
        }
        let has_begun = node
            .object
            .is_none_or(|it| it.phase != Phase::Unseen || it.leaving);
        let mut target = match node.state {
            State::CheckingHealth => {
                target(api::State::Checking).at(node.object.and_then(Object::revision))
            }
            State::Working | State::Unlisted | State::Gone if has_begun && !is_source => {
                target(api::State::Applying)
            }
            State::Waiting => Target {
                why: self.judgement.why_failing(id),
                ..target(api::State::Waiting)
            },
            // We have not seen the attempt, and its proof is yet to come.
            State::Failing
                if node
                    .object
                    .is_some_and(|it| has_tried(it, self.graph().view)) =>
            {
                Target {
                    why: self.judgement.why_failing(id),
                    ..target(api::State::Pending)
                }
            }
            _ => target(api::State::Pending),
        };
        let proof = self.judgement.holdings[id].map(|holding| &holding.proof);
        if let Some(why) = proof.and_then(|proof| proof.attempt_in_words())
            && node.state != State::Waiting
        {
            target.why = Some(why.clone());
            if !is_source && target.state == api::State::Pending {
                target.state = api::State::Applying;
            }
        }
        let silences = &self.judgement.judge.silences;
        if target.is_untold() && silences.concerns(node, self.judgement.survey.facts.now, calls) {
            target = target.because(no_answer(node.key.kind));
        }
        match calls.error(&node.key) {
            Some(error) => target.because(error.into()),
            None => target,
        }
    }

    fn has_left_the_source(&self, id: Id) -> bool {
        self.graph().nodes[id].place == Place::Loose && self.mark(id).used.meets(self.revision)
    }

    /// What the revision has removed, and users of the source that were pointed elsewhere.
    fn departed(&self) -> impl Iterator<Item = Target> {
        let graph = self.graph();
        let is_wanted = |key: &Key| {
            key.kind.role != Role::Values
                && self.selection.scope.has_namespace(key.namespace())
                && (self.selection.only.is_empty() || self.selection.names(key))
                && graph
                    .find(key)
                    .is_none_or(|id| self.parts[id] == Part::None)
        };
        let marks = self.judgement.judge.timeline.iter();
        marks.filter_map(move |(key, mark)| {
            let is_below = || {
                graph
                    .find(key)
                    .is_some_and(|id| graph.nodes[id].place != Place::Loose)
            };
            if !(mark.changed | mark.used).meets(self.revision) || is_below() || !is_wanted(key) {
                return None;
            }
            if graph.view.get(key).is_some() {
                let why = Why::new("SourceChanged", "now takes another source");
                return mark
                    .used
                    .meets(self.revision)
                    .then(|| Target::skipped(key, why));
            }
            // The revision has not removed a workload that it began, and that has run to its end.
            if key.kind.role == Role::Workload && mark.held.meets(self.revision) {
                return None;
            }
            let removed =
                Target::new(key, api::State::Applied).because(Why::new("Removed", "is removed"));
            mark.changed.meets(self.revision).then_some(Target {
                changed: Some(true),
                span: mark.span,
                ..removed
            })
        })
    }
}

/// The revision of the input that an object has taken. The object itself may name only the digest.
fn revision_taken<'v>(object: &'v Object, view: &'v View) -> Option<&'v Revision> {
    let input = object.inputs.first()?;
    let output = view
        .get(&input.key)
        .and_then(|source| source.output.as_ref());
    output
        .filter(|output| input.taken.is(output))
        .or(object.revision())
}
