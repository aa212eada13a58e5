//! What is live now, from one look at the cluster. It needs no memory of any push.

use super::{
    Action, Engine,
    announce::Subject,
    outcome::Findings,
    rollout::{Graph, Mode, Now, Selection, Verdict},
    since::Since,
};
use crate::{
    api::{Outcome, State, Why},
    config::Scope,
    model::{Key, Object, Phase},
    report::{
        Id, Report, Target,
        news::{Audience, Step, Trigger},
    },
    route::Plan,
    webhook::Push,
};
use std::{sync::Arc, time::Instant};

impl Engine {
    /// How far Flux has come with what the sources of this push have now. Changes nothing.
    pub fn live(&self, push: &Push, scope: &Arc<Scope>, plan: &Plan, now: Instant) -> Report {
        let view = &self.base.view;
        let selection = self.base.selection(push, scope.clone());
        let mut targets = plan.skipped.clone();
        let mut verdicts = Vec::new();
        let mut warnings = Vec::new();
        for source in plan.sources.iter().filter_map(|(key, _)| view.get(key)) {
            targets.push(source_target(source));
            if source.output.is_none() {
                continue;
            }
            verdicts.push(self.verdict_on(source, &selection, now));
            if let Phase::Failed(failure) = &source.phase {
                let message = format!("{} cannot fetch: {}", source.key, failure.why.message);
                warnings.push(Why::new("FailingBefore", message));
            }
        }

        let is_judged = |key: &Key| {
            verdicts
                .iter()
                .any(|verdict| verdict.targets.iter().any(|target| target.key == *key))
        };
        let listed: Vec<Key> = plan
            .listed
            .iter()
            .filter(|key| !is_judged(key))
            .cloned()
            .collect();
        if !listed.is_empty() {
            let since = Since::seen(self.base.clock.time(now), None, None);
            let now = Now { view, instant: now };
            let graph = Graph::of_listed(&listed, since, Mode::Look, scope.clone(), now);
            verdicts.push(self.look(graph, &selection, now));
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
        report
    }

    /// A rollout that is open knows better than a look whether a failure is final.
    fn verdict_on(&self, source: &Object, selection: &Selection, now: Instant) -> Verdict {
        let now = Now {
            view: &self.base.view,
            instant: now,
        };
        if let Some(graph) = self.rollouts.present(source)
            && selection.only.is_empty()
        {
            return graph.judge(selection, &self.base.requests, now).verdict;
        }
        let since = self.base.memories.since(source);
        let graph = Graph::of_source(
            source,
            since,
            Mode::Look,
            vec![selection.scope.clone()],
            now,
        );
        self.look(graph, selection, now)
    }

    fn look(&self, mut graph: Graph, selection: &Selection, now: Now) -> Verdict {
        graph.attend_to(selection, now);
        graph.judge(selection, &self.base.requests, now).verdict
    }

    /// Takes up a revision that was there before us: follows it if it is still on its way. One
    /// that is over is no news to the operator, but a forge may still show it as pending.
    pub(super) fn resume(&mut self, key: &Key, now: Instant) {
        let mut cx = self.base.context(now);
        let view = cx.view;
        let Some(source) = view.get(key) else { return };
        let scopes = cx.reach.followers(source, view);
        if scopes.is_empty() || source.leaving || self.rollouts.present(source).is_some() {
            return;
        }
        let Some(subject) = Subject::new(source, Trigger::Unannounced, None, &cx) else {
            return;
        };
        let since = cx.memories.since(source);
        let graph = Graph::of_source(source, since, Mode::Look, scopes, cx.graph_now());
        let mut verdicts = Vec::new();
        for (audience, selection) in subject.audiences() {
            verdicts.push((
                audience,
                graph.judge(selection, cx.requests, cx.graph_now()).verdict,
            ));
        }
        let is_on_its_way = verdicts.iter().any(|(_, verdict)| !verdict.is_over);
        if is_on_its_way || graph.has_undated_values(view) {
            self.rollouts
                .begin(source, Trigger::Unannounced, None, &mut cx);
            return;
        }
        for (audience, verdict) in verdicts {
            if audience == Audience::Forge {
                let found = Step::Found(subject.report(&verdict, Outcome::Timeout));
                cx.actions.push(Action::News(subject.news(audience, found)));
            } else if verdict.outcome == Some(Outcome::Failed) {
                cx.memories.of(key).announced = verdict.outcome;
                self.rollouts.await_mending(key, &verdict);
            }
        }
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
