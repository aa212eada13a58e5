//! The verdict on a commit for one who names nothing else: from every source that has had it.
//!
//! It comes from the sources' records, so each replica gives the same.

use super::{Engine, context::Seen, outcome::Findings};
use crate::{
    api::{Outcome, State, Why},
    git::{Commit, Medium, Revision},
    judge::{History, Judge, Question, Selection, Verdict},
    model::{Follows, Object, Origin, Revisions},
    report::{CommitReport, CommitSource, Id, Standing, Target},
};
use std::{collections::BTreeMap, time::Instant};

/// The sources that follow one ref of one repository, and so should all get the same commits.
struct Line<'v> {
    origin: &'v Origin,
    sources: Vec<&'v Object>,
    /// What each of them has had, oldest first, but for what it went back behind.
    orders: Vec<Vec<Fetched>>,
}

#[derive(PartialEq)]
struct Fetched {
    revision: Revision,
    built_from: Option<Revision>,
}

impl Line<'_> {
    fn has(&self, commit: &Commit) -> bool {
        self.orders.iter().flatten().any(|it| it.is_at(commit))
    }
}

impl Fetched {
    fn is_at(&self, commit: &Commit) -> bool {
        self.revision.is_at(commit) || self.built_from.iter().any(|it| it.is_at(commit))
    }
}

/// Two ranges of versions, or two pins, need have no commit in common.
fn share_a_line(one: &Origin, other: &Origin) -> bool {
    one.has_same_aim(other) && matches!(one.follows, Follows::Ref(_))
}

/// What one source says of one commit.
struct Part {
    source: CommitSource,
    /// The source itself.
    target: Target,
    /// `None` if the source has yet to fetch the commit.
    verdict: Option<Verdict>,
    /// Its whole line has left the commit behind, which takes nothing from other lines' verdict.
    has_left: bool,
}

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

    /// Sources that no key or forge reaches have no record, and count only if there are no others.
    fn lines<'v>(&self, sources: &[&'v Object], now: Instant) -> Vec<Line<'v>> {
        let (view, reach) = (&self.base.view, &self.base.reach);
        let mut sources = Vec::from(sources);
        sources.sort_by_key(|source| &source.key);
        sources.dedup_by_key(|source| &source.key);
        let is_followed = |source: &&Object| !reach.followers(source, view).is_empty();
        if sources.iter().any(is_followed) {
            sources.retain(is_followed);
        }

        let mut lines: Vec<Line> = Vec::new();
        for source in sources.into_iter().filter(|source| !source.leaving) {
            let Some(origin) = source.origin.as_deref() else {
                continue;
            };
            let place = lines.iter().position(|it| share_a_line(it.origin, origin));
            let line = match place {
                Some(place) => &mut lines[place],
                None => lines.push_mut(Line {
                    origin,
                    sources: Vec::new(),
                    orders: Vec::new(),
                }),
            };
            line.sources.push(source);
            let order = self.order_of(source, now);
            if !line.orders.contains(&order) {
                line.orders.push(order);
            }
        }
        lines
    }

    fn order_of(&self, source: &Object, now: Instant) -> Vec<Fetched> {
        let resumed;
        let history = match self.trackers.judge(&source.key) {
            Some(judge) => judge.history(),
            None => {
                resumed = Judge::resume(source, &self.base.view, now);
                resumed.history()
            }
        };
        let kept = history.iter().filter(|(_, it)| !history.is_abandoned(*it));
        kept.map(|(name, bit)| Fetched {
            revision: name.clone(),
            built_from: history.built_from(bit).cloned(),
        })
        .collect()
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

/// One source's judge, at hand.
struct Reading<'a> {
    source: &'a Object,
    history: &'a History,
    verdict: &'a dyn Fn(Question) -> Verdict,
    /// Whether to say what has replaced a commit, which costs two more verdicts.
    wants_later: bool,
}

impl Reading<'_> {
    /// `None` if the commit is none of this source's business.
    fn part(&self, commit: &Commit, line: &Line, seen: &Seen) -> Option<Part> {
        let key = &self.source.key;
        let Some(question) = self.question(commit, line, seen) else {
            return (line.has(commit) && !self.source.suspended).then(|| self.unfetched(seen));
        };
        let name = self.history.name(question.revision);
        let verdict = (self.verdict)(question);
        let mut source = CommitSource {
            key: key.clone(),
            revision: name.filter(|_| !question.is_skipped).cloned(),
            outcome: verdict.outcome.unwrap_or(Outcome::Accepted),
            replaced_by: None,
            latest: None,
        };
        if self.wants_later {
            let successor = self.successor(question, &verdict);
            let latest = self.history.present() - successor - question.revision;
            source.replaced_by = self.standing(successor);
            source.latest = self.standing(latest);
        }
        Some(Part {
            source,
            target: Target::new(key, State::Fetched).at(name),
            verdict: Some(verdict),
            has_left: self.history.is_abandoned(question.revision) && !line.has(commit),
        })
    }

    /// A source that lacks the commit has skipped it, if it has one that came later.
    fn question(&self, commit: &Commit, line: &Line, seen: &Seen) -> Option<Question> {
        let history = self.history;
        let built = || history.find_in_git(commit, Medium::Registry);
        if let Some(own) = history.find(commit).or_else(built) {
            return Some(Question::own(own));
        }
        let later = line.orders.iter().flat_map(|order| {
            let from_the_commit = order.iter().skip_while(|it| !it.is_at(commit));
            from_the_commit.filter_map(|it| history.find_revision(&it.revision))
        });
        let by_order = Some(history.oldest(later.collect())).filter(|it| !it.is_empty());
        let lineage = seen.memories.get(&self.source.key).map(|it| &it.lineage);
        let by_notices = || lineage?.first_containing(commit, history);
        by_order.or_else(by_notices).map(Question::skipped)
    }

    fn unfetched(&self, seen: &Seen) -> Part {
        let key = &self.source.key;
        let target = match seen.view.failure(key) {
            Some(failure) => Target::new(key, State::Failed).because(Why::clone(&failure.why)),
            None => {
                let why = Why::new("CommitNotSeen", "has not fetched this commit yet");
                Target::new(key, State::Pending).because(why)
            }
        };
        let outcome = match target.state {
            State::Failed => Outcome::Failed,
            _ => Outcome::Accepted,
        };
        Part {
            source: CommitSource {
                key: key.clone(),
                revision: None,
                outcome,
                replaced_by: None,
                latest: None,
            },
            target,
            verdict: None,
            has_left: false,
        }
    }

    /// Empty for the present revision.
    fn successor(&self, question: Question, verdict: &Verdict) -> Revisions {
        let history = self.history;
        let spoken_of = verdict.revision.as_ref();
        match spoken_of.and_then(|it| history.find_revision(it)) {
            Some(other) if other != question.revision || question.is_skipped => other,
            _ => history.oldest(history.after(question.revision)),
        }
    }

    fn standing(&self, revision: Revisions) -> Option<Standing> {
        let name = self.history.name(revision)?;
        let outcome = (self.verdict)(Question::own(revision)).outcome;
        Some(Standing {
            revision: name.clone(),
            outcome: outcome.unwrap_or(Outcome::Accepted),
        })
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
