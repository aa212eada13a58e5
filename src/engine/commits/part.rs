//! One source's part in the verdict on a commit.

use super::lines::Line;
use crate::{
    api::{Outcome, State, Why},
    engine::context::Seen,
    git::{Commit, Medium},
    judge::{History, Question, Verdict},
    model::{Object, Revisions},
    report::{CommitSource, Standing, Target},
};

/// What one source says of one commit.
pub struct Part {
    pub source: CommitSource,
    /// The source itself.
    pub target: Target,
    /// `None` if the source has yet to fetch the commit.
    pub verdict: Option<Verdict>,
    /// Its whole line has left the commit behind, which takes nothing from other lines' verdict.
    pub has_left: bool,
}

/// One source's judge, at hand.
pub struct Reading<'a> {
    pub source: &'a Object,
    pub history: &'a History,
    pub verdict: &'a dyn Fn(Question) -> Verdict,
    /// Whether to say what has replaced a commit, which costs two more verdicts.
    pub wants_later: bool,
}

impl Reading<'_> {
    /// `None` if the commit is none of this source's business.
    pub fn part(&self, commit: &Commit, line: &Line, seen: &Seen) -> Option<Part> {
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
