//! The verdict on a commit for one who names nothing else: from every source that has had it.
//!
//! It comes from the sources' records, so each replica gives the same.

mod lines;
mod part;

use super::{Engine, context::Seen, outcome::Findings};
use crate::{
    api::Outcome,
    git::{Commit, Revision},
    judge::Selection,
    model::Object,
    report::{CommitReport, Id},
};
use lines::{Line, share_a_line};
use part::{Part, Reading};
use std::{collections::BTreeMap, time::Instant};

impl Engine {
    /// The whole ids that begin with these digits, among the sources' last revisions and what those
    /// were built from. A commit that they have skipped is known only where its notice came.
    pub fn find_commits(&self, digits: &Commit) -> Vec<Commit> {
        let mut found = Vec::new();
        for source in self.base.view.origins() {
            let revisions = self.revisions_of(source).filter(|it| it.is_at(digits));
            for commit in revisions.filter_map(Revision::commit) {
                if !found.contains(&commit) {
                    found.push(commit);
                }
            }
        }
        let mut sources = self.base.view.origins();
        if found.is_empty() && sources.any(|source| self.has_skipped(source, digits)) {
            found.push(digits.clone());
        }
        found
    }

    /// `None` if no source is known to have had it.
    pub fn commit(&self, commit: &Commit, now: Instant) -> Option<CommitReport> {
        let view = &self.base.view;
        let mut sources = BTreeMap::new();
        for source in view.origins() {
            let has_had_it = self.revisions_of(source).any(|it| it.is_at(commit))
                || self.has_skipped(source, commit);
            if let Some(origin) = &source.origin
                && has_had_it
                && !sources.contains_key(&source.key)
            {
                sources.insert(&source.key, source);
                let others = view.sources_at(&origin.location.path);
                let others =
                    others.filter(|it| it.origin.iter().any(|it| share_a_line(it, origin)));
                sources.extend(others.map(|other| (&other.key, other)));
            }
        }
        let sources = Vec::from_iter(sources.into_values());
        let commits = std::slice::from_ref(commit);
        self.reports(&self.lines(&sources, now), commits, true, now)
            .pop()
    }

    /// The last commits of these sources, newest first for each ref: `most` in all, and one of
    /// each ref if there is room.
    pub fn recent_commits(
        &self,
        sources: &[&Object],
        most: usize,
        now: Instant,
    ) -> Vec<CommitReport> {
        let lines = self.lines(sources, now);
        let each = (most / lines.len().max(1)).max(1);
        let mut commits = Vec::new();
        for line in &lines {
            let fullest = line.orders.iter().max_by_key(|order| order.len());
            let newest = fullest.into_iter().flatten().rev().take(each);
            for commit in newest.filter_map(|it| it.revision.commit()) {
                if commits.len() < most && !commits.contains(&commit) {
                    commits.push(commit);
                }
            }
        }
        self.reports(&lines, &commits, false, now)
    }

    /// In no order, and some of them twice.
    fn revisions_of<'a>(&'a self, source: &'a Object) -> impl Iterator<Item = &'a Revision> {
        let history = self.trackers.judge(&source.key).map(|it| it.history());
        let judged = history.into_iter().flat_map(|history| {
            let built_from = history
                .iter()
                .filter_map(|(_, bit)| history.built_from(bit));
            history.iter().map(|(name, _)| name).chain(built_from)
        });
        let record = source.record().into_iter();
        let recorded = record.flat_map(|it| it.revisions.iter().chain(it.built_from.values()));
        let built_from = source.origin.as_ref().and_then(|it| it.built_from.as_ref());
        let present = source.output.iter();
        judged
            .chain(recorded)
            .chain(present.chain(built_from.and_then(|it| it.revision.as_ref())))
    }

    fn has_skipped(&self, source: &Object, commit: &Commit) -> bool {
        let memory = self.base.memories.get(&source.key);
        let judge = self.trackers.judge(&source.key);
        memory.zip(judge).is_some_and(|(memory, judge)| {
            let lineage = &memory.lineage;
            lineage.is_announced(commit)
                && lineage.first_containing(commit, judge.history()).is_some()
        })
    }

    /// One for each of the commits that some source has had. Each source is judged once.
    fn reports(
        &self,
        lines: &[Line],
        commits: &[Commit],
        wants_later: bool,
        now: Instant,
    ) -> Vec<CommitReport> {
        let seen = self.base.seen(now);
        let selection = Selection {
            old_failures: seen.reach.config.old_failures,
            ..Selection::default()
        };
        let mut parts = Vec::from_iter(commits.iter().map(|_| Vec::new()));
        for line in lines {
            for source in &line.sources {
                self.with_judgement(source, &seen, |judge, judgement| {
                    let reading = Reading {
                        source,
                        history: judge.history(),
                        verdict: &|it| {
                            self.verdict_to_tell(source, judgement, it, &selection, &seen)
                        },
                        wants_later,
                    };
                    for (commit, parts) in commits.iter().zip(&mut parts) {
                        parts.extend(reading.part(commit, line, &seen));
                    }
                });
            }
        }
        let of_commits = commits.iter().zip(parts);
        of_commits
            .filter_map(|(commit, parts)| combine(commit, parts, &seen))
            .collect()
    }
}

fn combine(commit: &Commit, mut parts: Vec<Part>, seen: &Seen) -> Option<CommitReport> {
    parts.sort_by_key(|part| urgency(part.source.outcome));
    let first = parts.iter().find(|part| part.verdict.is_some())?;
    let origin = seen.view.get(&first.source.key)?.origin.as_ref()?;
    let have_all_left = parts.iter().all(|part| part.has_left);
    let counting = parts.iter().filter(|part| have_all_left || !part.has_left);
    let findings = Findings {
        targets: counting.clone().map(|it| it.target.clone()).collect(),
        verdicts: counting.filter_map(|it| it.verdict.as_ref()).collect(),
        only: &[],
    };
    Some(CommitReport {
        commit: commit.clone(),
        verdict: findings.report(Id(0), origin.location.name(), Outcome::Accepted),
        sources: parts.into_iter().map(|part| part.source).collect(),
    })
}

/// The lower, the more.
fn urgency(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Failed => 0,
        Outcome::Accepted => 1,
        Outcome::Applied | Outcome::Superseded => 2,
        _ => 3,
    }
}
