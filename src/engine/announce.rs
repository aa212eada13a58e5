//! Telling the audiences of a rollout.

use super::{
    Action, Context,
    outcome::Findings,
    rollout::{Selection, Verdict},
};
use crate::{
    api::{Outcome, State},
    git::{Location, Revision},
    model::{Key, Object, View},
    report::{
        Id, Report, Target,
        news::{Audience, News, RolloutNews, Step, Trigger},
    },
};
use std::{sync::Arc, time::Instant};

/// What a rollout is about, and who hears of it.
pub struct Subject {
    pub source: Key,
    location: Location,
    revision: Revision,
    /// Its history entry.
    id: Id,
    trigger: Trigger,
    /// Its audiences have heard that it started. Otherwise it repeats one that has ended.
    has_started: bool,
    pub operator: Selection,
    forge: Option<Selection>,
}

impl Subject {
    /// A source's present revision. `push` is the one whose history entry shows it.
    pub fn new(source: &Object, trigger: Trigger, push: Option<Id>, cx: &Context) -> Option<Self> {
        let selection = |scope| Selection {
            scope,
            only: Arc::default(),
            old_failures: cx.reach.config.old_failures,
        };
        Some(Self {
            source: source.key.clone(),
            location: source.origin.as_ref()?.location.clone(),
            revision: source.output.clone()?,
            id: push.unwrap_or_else(|| cx.ids.next()),
            trigger,
            has_started: false,
            operator: selection(Arc::default()),
            forge: cx.reach.forge_scope(source).cloned().map(selection),
        })
    }

    pub fn audiences(&self) -> impl Iterator<Item = (Audience, &Selection)> {
        let forge = self
            .forge
            .iter()
            .map(|selection| (Audience::Forge, selection));
        [(Audience::Operator, &self.operator)]
            .into_iter()
            .chain(forge)
    }

    /// Whether the source still has this revision.
    pub fn is_present(&self, view: &View) -> bool {
        view.get(&self.source)
            .is_some_and(|source| source.output.as_ref() == Some(&self.revision))
    }

    pub fn start(&mut self, cx: &mut Context) {
        self.has_started = true;
        for (audience, _) in self.audiences() {
            cx.actions
                .push(Action::News(self.news(audience, Step::Started)));
        }
    }

    pub fn news(&self, audience: Audience, step: Step) -> News {
        News::Rollout(RolloutNews {
            id: self.id,
            trigger: self.trigger,
            audience,
            source: self.source.clone(),
            location: self.location.clone(),
            revision: self.revision.clone(),
            step,
        })
    }

    /// Whether this history entry is the rollout's own, and not a push's.
    pub fn has_entry(&self, id: Id) -> bool {
        self.id == id && self.trigger != Trigger::Notice
    }

    /// `open` is the outcome if something is still outstanding.
    pub fn report(&self, verdict: &Verdict, open: Outcome) -> Report {
        let source = Target::new(&self.source, State::Fetched).at(Some(&self.revision));
        let findings = Findings {
            targets: vec![source],
            verdicts: vec![verdict],
            only: &[],
        };
        findings.report(self.id, &self.location.path, open)
    }

    /// The operator hears of each outcome of a revision once, however many pushes have it followed.
    pub fn conclude(
        &self,
        audience: Audience,
        verdict: &Verdict,
        started: Instant,
        cx: &mut Context,
    ) {
        let report = self
            .report(verdict, Outcome::Timeout)
            .between(started, cx.now);
        if audience == Audience::Operator && self.is_present(cx.view) {
            let announced = &mut cx.memories.of(&self.source).announced;
            let is_known = announced.replace(report.outcome) == Some(report.outcome);
            if is_known && !self.has_started {
                return;
            }
        }
        cx.actions
            .push(Action::News(self.news(audience, Step::Ended(report))));
    }
}
