//! How a request or a rollout stands, in the model's terms. [`crate::api`] has it as it is sent.

mod commit;
mod id;
pub mod news;
mod target;

pub use commit::{CommitReport, CommitSource, Standing};
pub use id::{Id, Ids};
pub use target::{SILENCE, Span, Target, no_answer};

use crate::{
    api::{self, Outcome, State, Why, Word},
    git::Revision,
    support::limits,
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub id: Id,
    pub outcome: Outcome,
    pub repository: String,
    pub why: Option<Why>,
    pub revision: Option<Revision>,
    /// When the notice came, or the rollout began.
    pub started: Option<Instant>,
    /// From then until every source had the commit.
    pub fetched_ms: Option<u64>,
    /// From then until this outcome.
    pub elapsed_ms: Option<u64>,
    /// What needs attention comes first. Cut for display only, after the outcome is decided.
    pub targets: Vec<Target>,
    pub omitted: usize,
    /// Of all targets, the omitted too.
    pub counts: BTreeMap<State, usize>,
    /// How many of the failed ones only wait for another.
    pub blocked: usize,
    pub warnings: Vec<Why>,
}

impl Report {
    pub fn new(id: Id, outcome: Outcome, repository: &str, mut targets: Vec<Target>) -> Self {
        let mut counts = BTreeMap::new();
        for target in &targets {
            *counts.entry(target.state).or_default() += 1;
        }
        let blocked = targets.iter().filter(|it| it.blocked).count();
        let omitted = targets.len().saturating_sub(limits::TARGETS);
        if omitted > 0 {
            targets.sort_by_key(dispensability);
            targets.truncate(limits::TARGETS);
        }
        targets.sort_by(|one, other| place(one).cmp(&place(other)));
        targets.shrink_to_fit();
        Self {
            id,
            outcome,
            repository: repository.to_owned(),
            why: None,
            revision: None,
            started: None,
            fetched_ms: None,
            elapsed_ms: None,
            targets,
            omitted,
            counts,
            blocked,
            warnings: Vec::new(),
        }
    }

    pub fn because(self, why: Option<Why>) -> Self {
        Self { why, ..self }
    }

    pub fn after(self, elapsed: Duration) -> Self {
        Self {
            elapsed_ms: Some(api::millis(elapsed)),
            ..self
        }
    }

    pub fn between(self, started: Instant, now: Instant) -> Self {
        Self {
            started: Some(started),
            ..self.after(now - started)
        }
    }

    pub fn warn(&mut self, warning: Why) {
        if self.warnings.len() < limits::WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// For one who is strict, a success with a warning has failed for that warning's reason.
    pub fn fail_on_warning(&mut self) {
        if self.outcome.is_success()
            && let Some(warning) = self.warnings.first()
        {
            self.why = Some(warning.clone());
            self.outcome = Outcome::Failed;
        }
    }

    /// About how many bytes its targets hold.
    pub fn size_of_targets(&self) -> usize {
        self.targets.iter().map(Target::size).sum()
    }

    /// Leaves only their counts.
    pub fn omit_targets(&mut self) {
        self.omitted += std::mem::take(&mut self.targets).len();
    }

    /// One line for people: `applied main@5b0fbcd in 0.6 s`.
    pub fn summary(&self) -> String {
        self.to_wire().summary()
    }

    pub fn to_wire(&self) -> api::Reply {
        api::Reply {
            id: self.id.to_string(),
            outcome: Word::Known(self.outcome),
            repository: self.repository.clone(),
            why: self.why.clone(),
            revision: self.revision.clone(),
            fetched_ms: self.fetched_ms,
            elapsed_ms: self.elapsed_ms,
            targets: self.targets.iter().map(Target::to_wire).collect(),
            omitted: self.omitted,
            counts: self.wire_counts(),
            warnings: self.warnings.clone(),
            live: None,
        }
    }

    /// As the `live` of a dry run.
    pub fn to_live(&self, revisions: Vec<api::Recent>) -> api::Live {
        api::Live {
            outcome: Word::Known(self.outcome),
            why: self.why.clone(),
            revision: self.revision.clone(),
            targets: self.targets.iter().map(Target::to_wire).collect(),
            counts: self.wire_counts(),
            warnings: self.warnings.clone(),
            revisions,
        }
    }

    fn wire_counts(&self) -> api::Counts {
        self.counts
            .iter()
            .map(|(state, count)| (Word::Known(*state), *count))
            .collect()
    }
}

/// A cause comes before what it blocks, and a new failure before an old one. Skipped targets stay
/// in the order in which they were given, of which the first explains an ignored push.
fn place(target: &Target) -> impl Ord {
    let is_failed = target.state == State::Failed;
    let name = if target.state == State::Skipped {
        None
    } else {
        Some(&target.key)
    };
    (
        target.state,
        target.blocked,
        is_failed && target.failed_before,
        name,
    )
}

/// The higher, the sooner a target is cut from a list that is too long.
fn dispensability(target: &Target) -> u8 {
    match target.state {
        State::Failed if !target.blocked => u8::from(target.failed_before),
        State::Fetched if target.parent.is_none() => 2,
        State::Checking if target.cause.is_some() => 2,
        State::Pending | State::Applying if target.has_own_trouble() => 2,
        _ if target.changed == Some(true) => 3,
        State::Checking | State::Applying => 4,
        State::Failed | State::Waiting | State::Pending => 5,
        State::Skipped => 6,
        State::Fetched | State::Applied | State::Handled => 7,
    }
}
