//! A push's report, from its sources and the verdicts that it reads.

use super::{followed::Followed, source::Source};
use crate::{
    api::{Outcome, State, Why, millis},
    engine::{
        Context,
        fetch::{Arrival, Proof},
        outcome::Findings,
        requests::Requests,
    },
    judge::Verdict,
    model::{Key, View},
    report::{Report, Target},
    support::limits,
};
use std::time::Instant;

impl Followed {
    pub(super) fn has_every_verdict(&self) -> bool {
        self.verdicts.values().all(Option::is_some)
            && self
                .deciding_verdicts()
                .iter()
                .all(|verdict| verdict.outcome.is_some())
    }

    /// Once `only` has found all that it names, the sources in which it found nothing do not
    /// count.
    fn deciding_verdicts(&self) -> Vec<&Verdict> {
        let verdicts = self
            .verdicts
            .values()
            .filter_map(Option::as_deref)
            .collect();
        let mut findings = Findings {
            targets: Vec::new(),
            verdicts,
            only: &self.push.only,
        };
        let is_exact =
            !self.push.only.is_empty() && !self.push.only.iter().any(|only| only.has_wildcard());
        if is_exact && findings.unmatched().is_none() {
            findings
                .verdicts
                .retain(|verdict| verdict.matched.contains(&true));
        }
        findings.verdicts
    }

    /// Where the push stands. `open` is the outcome if something is still outstanding.
    pub fn report(&self, open: Outcome, view: &View, requests: &Requests, now: Instant) -> Report {
        self.report_with(|_| {}, open, view, requests, now)
    }

    /// The same, with an object that we may not patch as failed: the waiter need not wait for that.
    pub fn report_refusal(&self, cx: &Context) -> Option<Report> {
        let is_refused = |key: &&Key| cx.requests.error(key).is_some_and(|error| error.forbidden);
        let judged = self
            .verdicts
            .values()
            .flatten()
            .filter_map(|verdict| verdict.refused.as_ref());
        let key = self.fetching().chain(judged).find(is_refused)?;
        let failed = Target::new(key, State::Failed).because(cx.requests.error(key)?.into());
        let add = |targets: &mut Vec<Target>| targets.push(failed);
        Some(self.report_with(add, Outcome::Timeout, cx.view, cx.requests, cx.now))
    }

    fn report_with(
        &self,
        amend: impl FnOnce(&mut Vec<Target>),
        open: Outcome,
        view: &View,
        requests: &Requests,
        now: Instant,
    ) -> Report {
        let sources = self.sources.iter();
        let mut targets: Vec<Target> = sources
            .map(|(key, source)| source.target(key, self.started, view, requests, now))
            .collect();
        targets.extend(
            self.listed
                .iter()
                .map(|key| Target::new(key, State::Pending)),
        );
        targets.extend(self.skipped.iter().cloned());
        amend(&mut targets);
        let unread = Verdict::default();
        let mut verdicts = self.deciding_verdicts();
        if self.verdicts.values().any(Option::is_none) {
            verdicts.push(&unread);
        }
        let findings = Findings {
            targets,
            verdicts,
            only: &self.push.only,
        };
        let mut report = findings.report(self.id, &self.push.repository, open);
        if report.outcome.is_success() {
            self.warn_if_unproven(&mut report);
        }
        if self.push.strict {
            report.fail_on_warning();
        }
        if !self.is_fetching() {
            report.fetched_ms = self.fetched.map(|fetched| millis(fetched - self.started));
        }
        report.between(self.started, now)
    }

    /// The verdict is on a revision that we only take to contain the pushed commit.
    fn warn_if_unproven(&self, report: &mut Report) {
        for source in self.sources.values() {
            let Source::Fetched(fetched) = source else {
                continue;
            };
            let message = match &fetched.arrival {
                Arrival::Assumed => {
                    "the notice has only the tag's own id, and the source did not move".into()
                }
                Arrival::Later {
                    commit,
                    proof: Proof::Moved,
                    ..
                } => {
                    format!(
                        "the ref has moved, and nothing shows that it was ever at {}",
                        commit.short()
                    )
                }
                Arrival::Same | Arrival::Later { .. } => continue,
            };
            // Clients go by this one, so others make room for it.
            report.warnings.truncate(limits::WARNINGS - 1);
            report.warn(Why::new("Unproven", message));
        }
    }
}
