//! Taking up what an earlier process has left, from the sources' records.

use super::Engine;
use crate::{
    judge::{Facts, Judge},
    model::Key,
};
use std::{collections::BTreeSet, time::Instant};

impl Engine {
    /// The view is whole, or there is a forge that has yet to hear of the present revisions.
    pub fn start(&mut self, now: Instant) {
        if !self.has_started {
            self.has_started = true;
            self.base.view.compact();
            self.trust_the_records(now);
        }
        let sources = Vec::from_iter(self.view().origins().map(|source| source.key.clone()));
        for source in &sources {
            self.trackers.resume(source, &mut self.base.context(now));
        }
    }

    /// Someone else's request may have erased the echo of ours, and no status says that a workload
    /// has settled. Where a record has everything closed, both were so. Where it does not, Flux was
    /// at work while we made our first lists, so those may not be in step.
    fn trust_the_records(&mut self, now: Instant) {
        let view = &self.base.view;
        let facts = Facts {
            view,
            scopes: &[],
            now,
        };
        let mut at_rest: BTreeSet<Key> = BTreeSet::new();
        let mut at_work: BTreeSet<Key> = BTreeSet::new();
        let mut unproven: BTreeSet<Key> = BTreeSet::new();
        let mut recorded: BTreeSet<Key> = BTreeSet::new();
        let mut failed = Vec::new();
        for source in view.origins() {
            let judge = Judge::resume(source, view, now);
            let survey = judge.survey(facts);
            let Some(record) = source.record() else {
                unproven.extend(survey.below().cloned());
                continue;
            };
            if judge.has_news() {
                at_work.extend(survey.below().cloned());
            } else {
                at_rest.extend(survey.below().cloned());
            }
            for (key, entry) in &record.entries {
                recorded.insert(key.clone());
                let is_as_recorded = view.get(key).is_some_and(|it| {
                    view.fingerprint(it, Some(entry)) == entry.fingerprint && !it.is_ready()
                });
                match &entry.failed {
                    Some(failure) if failure.is_final && is_as_recorded => {
                        failed.push((key.clone(), failure.reason.clone()));
                    }
                    _ => _ = unproven.insert(key.clone()),
                }
            }
        }
        for key in at_rest
            .difference(&at_work)
            .filter(|key| !unproven.contains(key))
        {
            self.base.view.take_as_answered(key);
        }
        for key in &at_work {
            self.base.view.set_unlisted(key);
        }
        for key in self.workloads_on_trial() {
            if !at_work.contains(&key) && !recorded.contains(&key) {
                self.trust_workload(&key);
            }
        }
        for (key, reason) in &failed {
            self.resume_failed_workload(key, reason);
        }
    }
}
