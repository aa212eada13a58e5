//! The verdict on one revision, through one selection. Every way of asking ends here.

use super::{
    Calls, History, Judgement, Selection,
    edits::{Edit, edits},
    graph::{Graph, Id, flow},
    near_names::NearName,
    selection::Selected,
    state::State,
    targets::Targets,
};
use crate::{
    api::{self, OldFailures, Only, Outcome, Why},
    git::Revision,
    model::{Key, Revisions, Role},
    report::Target,
};
use std::sync::Arc;

/// Which commit is asked about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Question {
    /// The first revision that contains it.
    pub revision: Revisions,
    /// The source never had the commit itself.
    pub is_skipped: bool,
}

impl Question {
    pub fn own(revision: Revisions) -> Self {
        Self {
            revision,
            is_skipped: false,
        }
    }

    pub fn skipped(revision: Revisions) -> Self {
        Self {
            revision,
            is_skipped: true,
        }
    }
}

#[derive(Default)]
pub struct Verdict {
    /// `None` while it is open.
    pub outcome: Option<Outcome>,
    /// Why it is `ignored`, unless a skipped target says.
    pub why: Option<Why>,
    /// The revision that is spoken of: the commit's own, or the one that was taken instead.
    pub revision: Option<Revision>,
    /// Without the source itself.
    pub targets: Vec<Arc<Target>>,
    pub warnings: Vec<Why>,
    /// For each entry of `only`: whether it names an object.
    pub matched: Vec<bool>,
    /// For those that do not, once it has an outcome.
    pub near_names: Vec<NearName>,
    /// A target whose answer is waited for, and that we may not patch.
    pub refused: Option<Key>,
    /// The record does not say the same yet, so another process would not either.
    pub is_unrecorded: bool,
    /// It has failed, and we are asking whether that is still so.
    pub is_doubted: bool,
}

/// A node's part in one verdict.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    None,
    /// It keeps the revision from being live.
    Counts,
    /// It is waited for, but neither named nor blamed.
    Hidden,
    /// It was failing before, and a warning of that will do.
    Excused,
}

/// The objects that one verdict hangs on.
pub(super) struct Case<'a> {
    pub judgement: &'a Judgement<'a>,
    pub selection: &'a Selection,
    pub revision: Revisions,
    pub selected: Selected,
    /// These three are for each node.
    pub parts: Vec<Part>,
    pub edits: Vec<Edit>,
    pub is_withheld: Vec<bool>,
}

impl Judgement<'_> {
    /// The verdict's outcome, at less cost. But it does not tell when nothing took the revision.
    pub fn outcome(&self, question: Question, selection: &Selection) -> Option<Outcome> {
        let history = &self.judge.history;
        if history.is_abandoned(question.revision) {
            return Some(Outcome::Ignored);
        }
        Case::new(self, question.revision, selection).outcome(question)
    }

    /// Whether the pods of some workload that holds this revision say why they do not run.
    pub fn has_causes(&self, revision: Revisions) -> bool {
        let mut nodes = self.survey.graph.nodes.iter().enumerate();
        nodes.any(|(id, node)| {
            self.holds(id).meets(revision) && node.object.is_some_and(|it| it.cause().is_some())
        })
    }

    /// `targets` is shared by the verdicts of one step.
    pub fn verdict(
        &self,
        question: Question,
        selection: &Selection,
        calls: &dyn Calls,
        targets: &mut Targets,
    ) -> Verdict {
        let history = &self.judge.history;
        let case = Case::new(self, question.revision, selection);
        let mut verdict = Verdict {
            revision: history
                .name(question.revision)
                .filter(|it| !it.as_str().is_empty())
                .cloned(),
            matched: case.selected.matched.clone(),
            ..Verdict::default()
        };
        if history.is_abandoned(question.revision) {
            let message = "the source has gone back, or now follows another URL or ref";
            verdict.outcome = Some(Outcome::Ignored);
            verdict.why = Some(Why::new("SourceChanged", message));
            return verdict;
        }

        verdict.outcome = case.outcome(question);
        case.describe(&mut verdict, calls, targets);
        if verdict.outcome.is_some() {
            verdict.near_names = case.near_names();
        }
        verdict.is_unrecorded = self.is_held_only_on_record(question.revision);
        match verdict.outcome {
            Some(Outcome::Failed) => {
                let mut failed = case.counting().filter(|id| self.has_failed[*id]);
                verdict.is_doubted = failed.clone().any(|id| self.is_doubted(id));
                verdict.is_unrecorded = !failed.all(|id| self.is_recorded(id));
            }
            Some(_) if case.is_out_of_scope() => {
                let message = "only objects outside this key's scope use the commit";
                verdict.outcome = Some(Outcome::Ignored);
                verdict.why = Some(Why::new("OutOfScope", message));
            }
            Some(_) if case.is_all_skipped(&verdict.targets) => {
                verdict.outcome = Some(Outcome::Ignored)
            }
            Some(_) if history.superseded.meets(question.revision) => {
                verdict.revision = history.successor(question.revision).cloned();
            }
            _ => {}
        }
        verdict
    }
}

impl<'a> Case<'a> {
    pub fn new(judgement: &'a Judgement, revision: Revisions, selection: &'a Selection) -> Self {
        let graph = &judgement.survey.graph;
        let mut case = Self {
            judgement,
            selection,
            revision,
            selected: selection.select(graph),
            parts: Vec::new(),
            edits: edits(selection.paths.as_ref(), graph),
            is_withheld: vec![false; graph.nodes.len()],
        };
        case.parts = graph.ids().map(|id| case.own_part(id)).collect();
        if selection.old_failures == OldFailures::Warn {
            case.excuse_old_failures();
        }
        case.add_what_they_wait_for();
        case.add_what_is_withheld();
        case
    }

    pub fn graph(&self) -> &'a Graph<'a> {
        &self.judgement.survey.graph
    }

    pub fn history(&self) -> &'a History {
        &self.judgement.judge.history
    }

    fn own_part(&self, id: Id) -> Part {
        let node = &self.graph().nodes[id];
        let holds = self.judgement.holds(id);
        if self.selected.is_chosen[id] && holds.meets(self.revision) {
            return Part::Counts;
        }
        // An object that is named decides even if the commit did not change it.
        let is_stirring = matches!(
            node.state,
            State::Working | State::CheckingHealth | State::Waiting
        );
        if self.selected.is_named[id]
            && self.judgement.holdings[id].is_some()
            && (is_stirring || self.judgement.is_failing[id])
        {
            let is_later =
                !holds.is_empty() && (holds - self.history().after(self.revision)).is_empty();
            return if is_later { Part::None } else { Part::Counts };
        }
        // What is still being applied may yet create a match.
        let is_applying =
            node.key.kind.role != Role::Installer && node.state != State::CheckingHealth;
        let may_find_more = self.selected.lacks_a_match
            || (is_applying && self.selection.only.iter().any(Only::has_wildcard));
        if may_find_more && self.selected.in_scope[id] && holds.meets(self.revision) {
            Part::Hidden
        } else {
            Part::None
        }
    }

    /// Unless that would leave nothing to apply the revision, and so a success that proves nothing.
    fn excuse_old_failures(&mut self) {
        let graph = self.graph();
        let users = graph
            .ids()
            .filter(|id| graph.nodes[*id].is_user && self.selected.is_chosen[*id]);
        let (old, others): (Vec<Id>, Vec<Id>) =
            users.partition(|id| self.judgement.failed_before(*id, self.revision));
        let applies = |id: &Id| {
            let node = &graph.nodes[*id];
            !node.key.kind.role.is_source() && node.state != State::Suspended
        };
        if others.iter().any(applies) {
            for id in old.into_iter().filter(|id| !self.selected.is_named[*id]) {
                self.parts[id] = Part::Excused;
            }
        }
    }

    fn add_what_they_wait_for(&mut self) {
        let graph = self.graph();
        let is_not_live = |id: Id| self.judgement.holdings[id].is_some();
        let waits = graph.blocks().filter(|(_, awaited)| is_not_live(*awaited));
        let mut counts = Vec::from_iter(self.parts.iter().map(|part| *part == Part::Counts));
        flow(
            &mut counts,
            waits
                .clone()
                .filter(|(_, awaited)| self.selected.in_scope[*awaited]),
        );
        let mut awaited = Vec::from_iter(
            graph
                .ids()
                .map(|id| counts[id] || self.parts[id] == Part::Hidden),
        );
        flow(&mut awaited, waits);
        for id in graph.ids() {
            if counts[id] {
                self.parts[id] = Part::Counts;
            } else if awaited[id] {
                self.parts[id] = Part::Hidden;
            }
        }
    }

    /// Only once nothing else is open, as the rest of the commit may remove or resume such an object.
    fn add_what_is_withheld(&mut self) {
        if self.outcome(Question::own(self.revision)).is_none() {
            return;
        }
        for id in self.graph().ids() {
            if self.withholds(id) {
                self.is_withheld[id] = true;
                self.parts[id] = Part::Counts;
            }
        }
    }

    fn counting(&self) -> impl Iterator<Item = Id> + Clone {
        (0..self.parts.len()).filter(|id| self.parts[*id] == Part::Counts)
    }

    /// Nobody asks an object that no revision waits for, so of that one we take Flux's word.
    pub fn counts_as_failed(&self, id: Id) -> bool {
        let judgement = self.judgement;
        let is_needed = judgement.holdings[id].is_some_and(|it| !it.needed_for.is_empty());
        judgement.has_failed[id] || (!is_needed && judgement.is_failing[id]) || self.is_withheld[id]
    }

    fn outcome(&self, question: Question) -> Option<Outcome> {
        if self.judgement.judge.fresh.meets(self.revision) {
            return None;
        }
        let graph = self.graph();
        let is_awaited = |id: &Id| matches!(self.parts[*id], Part::Counts | Part::Hidden);
        let mut open = graph
            .ids()
            .filter(is_awaited)
            .filter(|id| !self.counts_as_failed(*id));
        let mut failed = self
            .counting()
            .filter(|id| self.counts_as_failed(*id))
            .peekable();
        if failed.peek().is_some() {
            // A health check is not waited out beside the revision's own failure, which may be what
            // it waits for. An older failure may yet be mended by what is being checked.
            let is_own = failed.any(|id| self.judgement.holds(id).meets(self.revision));
            let is_over = open.all(|id| is_own && graph.nodes[id].state == State::CheckingHealth);
            is_over.then_some(Outcome::Failed)
        } else if open.next().is_some() {
            None
        } else if question.is_skipped || self.history().superseded.meets(self.revision) {
            Some(Outcome::Superseded)
        } else {
            Some(Outcome::Applied)
        }
    }

    /// A user that has taken the revision, and fails as it did before, is no target.
    fn is_all_skipped(&self, targets: &[Arc<Target>]) -> bool {
        let is_skipped = |target: &Arc<Target>| target.state == api::State::Skipped;
        let has_taken_it = |id: Id| {
            let node = &self.graph().nodes[id];
            node.is_user
                && node.state != State::Suspended
                && self.selected.is_chosen[id]
                && self.is_left_failing(id)
        };
        !targets.is_empty()
            && targets.iter().all(is_skipped)
            && !self.graph().ids().any(has_taken_it)
    }

    fn is_out_of_scope(&self) -> bool {
        let graph = self.graph();
        let mut users = graph.ids().filter(|id| graph.nodes[*id].is_user).peekable();
        users.peek().is_some() && !users.any(|id| self.selected.in_scope[id])
    }
}
