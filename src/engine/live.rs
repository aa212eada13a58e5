//! What is live now, for those who only ask: a dry run, and the status page. It changes nothing.

use super::{Engine, context::Seen, outcome::Findings};
use crate::{
    api::{self, Outcome, State, Why, Word},
    config::Scope,
    git::Commit,
    judge::{Facts, Judge, Judgement, Question, Selection, Targets, Verdict},
    model::{Key, Object, Phase},
    report::{Id, Report, Target},
    route::{Expect, Plan},
    support::limits,
    webhook::Push,
};
use std::{sync::Arc, time::Instant};

impl Engine {
    /// The verdict on the push's commit or, if it names none, on what its sources have now.
    pub fn live(&self, push: &Push, scope: &Arc<Scope>, plan: &Plan, now: Instant) -> Report {
        let seen = self.base.seen(now);
        let selection = self.base.selection(push, scope.clone());
        let mut targets = plan.skipped.clone();
        let mut verdicts = Vec::new();
        let mut warnings = Vec::new();
        for (key, expect) in &plan.sources {
            let Some(source) = seen.view.get(key) else {
                continue;
            };
            targets.push(source_target(source));
            if source.output.is_none() {
                continue;
            }
            let selection = Selection {
                paths: expect.paths(&push.updates),
                ..selection.clone()
            };
            verdicts.push(self.verdict_on(source, commit_for(push, *expect), &selection, &seen));
            if let Phase::Failed(failure) = &source.phase {
                let message = format!("{} cannot fetch: {}", source.key, failure.why.message);
                warnings.push(Why::new("FailingBefore", message));
            }
        }

        let is_below = |key: &Key| {
            let above = seen
                .view
                .get(key)
                .map(|it| seen.view.above(it))
                .unwrap_or_default();
            plan.sources
                .iter()
                .any(|(source, _)| above.contains(source))
        };
        let listed = Vec::from_iter(plan.listed.iter().filter(|key| !is_below(key)).cloned());
        if !listed.is_empty() {
            let facts = Facts {
                view: seen.view,
                scopes: &[],
                now,
            };
            let judge = look(Judge::of_listed(&listed, false, facts), &seen);
            let question = Question::own(judge.history().present());
            let survey = judge.survey(facts);
            let judgement = Judgement::new(&judge, &survey);
            verdicts.push(judgement.verdict(question, &selection, &seen, &mut Targets::default()));
        }

        let findings = Findings {
            targets,
            verdicts: verdicts.iter().collect(),
            only: &push.only,
        };
        let mut report = findings.report(Id(0), &push.repository, Outcome::Accepted);
        if report.revision.is_none() {
            report.revision = report
                .targets
                .iter()
                .find_map(|target| target.revision.clone());
        }
        if report.outcome == Outcome::Ignored && report.why.is_none() {
            report.why.clone_from(&plan.ignored);
        }
        for warning in warnings {
            report.warn(warning);
        }
        if push.strict {
            report.fail_on_warning();
        }
        report
    }

    /// If the push names a commit: its sources' last revisions, oldest first. Only a clone can tell
    /// which of them is the first to contain a commit that Flux skipped.
    pub fn revisions(
        &self,
        push: &Push,
        scope: &Arc<Scope>,
        plan: &Plan,
        now: Instant,
    ) -> Vec<api::Recent> {
        let seen = self.base.seen(now);
        let selection = self.base.selection(push, scope.clone());
        let mut recent = Vec::new();
        let asked = plan
            .sources
            .iter()
            .filter(|(_, it)| commit_for(push, *it).is_some());
        for source in asked.filter_map(|(key, _)| seen.view.get(key)) {
            self.with_judgement(source, &seen, |judge, judgement| {
                for (name, revision) in judge.history().iter() {
                    let question = Question::own(revision);
                    let mut outcome = judgement.outcome(question, &selection);
                    if push.strict && outcome.is_some_and(Outcome::is_success) {
                        let targets = &mut Targets::default();
                        let verdict = judgement.verdict(question, &selection, &seen, targets);
                        if !verdict.warnings.is_empty() {
                            outcome = Some(Outcome::Failed);
                        }
                    }
                    recent.push(api::Recent {
                        source: source.key.to_string(),
                        revision: name.clone(),
                        outcome: Word::Known(outcome.unwrap_or(Outcome::Accepted)),
                    });
                }
            });
        }
        recent.drain(..recent.len().saturating_sub(limits::REVISIONS));
        recent
    }

    fn verdict_on(
        &self,
        source: &Object,
        commit: Option<&Commit>,
        selection: &Selection,
        seen: &Seen,
    ) -> Verdict {
        self.with_judgement(source, seen, |judge, judgement| {
            let history = judge.history();
            let question = match commit {
                None => Question::own(history.present()),
                Some(commit) => {
                    let lineage = seen.memories.get(&source.key).map(|it| &it.lineage);
                    let skipped = lineage.and_then(|it| it.first_containing(commit, history));
                    let own = history.find(commit).map(Question::own);
                    let Some(question) = own.or(skipped.map(Question::skipped)) else {
                        return not_seen(source, commit);
                    };
                    question
                }
            };
            self.verdict_to_tell(source, judgement, question, selection, seen)
        })
    }

    /// A verdict is open until the record has it, if that will be soon.
    pub(super) fn verdict_to_tell(
        &self,
        source: &Object,
        judgement: &Judgement,
        question: Question,
        selection: &Selection,
        seen: &Seen,
    ) -> Verdict {
        let mut verdict = judgement.verdict(question, selection, seen, &mut Targets::default());
        if verdict.is_unrecorded && self.trackers.awaits_record(&source.key, seen.now) {
            verdict.outcome = None;
        }
        verdict
    }

    /// A source with no tracker is at rest, or out of reach.
    pub(super) fn with_judgement<T>(
        &self,
        source: &Object,
        seen: &Seen,
        read: impl FnOnce(&Judge, &Judgement) -> T,
    ) -> T {
        let (view, now) = (seen.view, seen.now);
        let made;
        let judge = match self.trackers.judge(&source.key) {
            Some(judge) => judge,
            None => {
                let begin = if self.trackers.has_judged(&source.key) {
                    Judge::at_rest
                } else {
                    Judge::resume
                };
                made = look(begin(source, view, now), seen);
                &made
            }
        };
        let scopes = seen.reach.followers(source, view);
        let survey = judge.survey(Facts {
            view,
            scopes: &scopes,
            now,
        });
        read(judge, &Judgement::new(judge, &survey))
    }
}

/// Takes one step in which nothing is asked, and Flux is believed.
fn look(mut judge: Judge, seen: &Seen) -> Judge {
    let survey = judge.survey(Facts {
        view: seen.view,
        scopes: &[],
        now: seen.now,
    });
    judge.step(&survey, seen);
    judge
}

fn commit_for(push: &Push, expect: Expect) -> Option<&Commit> {
    let update = match expect {
        Expect::Update(index) => push.updates.get(index),
        Expect::Perhaps => push.updates.first(),
        Expect::Withdrawal(_) | Expect::Deletion => None,
    };
    update
        .filter(|it| !it.unpeeled && !it.is_deletion())?
        .commit
        .as_ref()
}

fn not_seen(source: &Object, commit: &Commit) -> Verdict {
    let message = format!(
        "{} is not known to have fetched {}",
        source.key,
        commit.short()
    );
    Verdict {
        outcome: Some(Outcome::Ignored),
        why: Some(Why::new("CommitNotSeen", message)),
        revision: source.output.clone(),
        ..Verdict::default()
    }
}

fn source_target(source: &Object) -> Target {
    match (&source.output, &source.phase) {
        (Some(revision), _) => Target::new(&source.key, State::Fetched).at(Some(revision)),
        (None, Phase::Failed(failure)) => {
            Target::new(&source.key, State::Failed).because(Why::clone(&failure.why))
        }
        (None, _) => Target::new(&source.key, State::Pending),
    }
}
