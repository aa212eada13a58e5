//! One commit's place in a queue, and what has become of its calls so far.

use crate::{
    sinks::statuses::{
        fault::{Cause, Fault},
        job::Job,
        status::{Basis, Occasion},
    },
    support::pool::{Lane, Rank},
};
use std::time::{Duration, Instant};

pub const FIRST_DELAY: Duration = Duration::from_secs(1);
/// About a day of refusals.
const REFUSALS: u32 = 100;
/// The same for a commit that the forge may never have had. Gitea answers that with 500.
const REFUSALS_OF_UNFETCHED: u32 = 8;

/// Names an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub(super) u64);

pub struct Entry {
    pub ticket: Ticket,
    pub job: Job,
    pub stage: Stage,
    pub retry: Option<Box<Retry>>,
    /// The failures that were this commit's own, and not its repository's or its forge's.
    pub refusals: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// It waits for its retry, if it has one, and then goes into the pool.
    Paused,
    /// It is in the pool.
    Queued,
    Running {
        since: Instant,
        /// A newer job has come for the commit since then.
        is_outdated: bool,
    },
    /// It is done, but an earlier write may yet undo that. So the commit is read again at this time.
    Watched(Instant),
}

#[derive(Clone)]
pub struct Retry {
    pub fault: Fault,
    failures: u32,
    pub at: Instant,
}

impl Entry {
    pub fn is_for(&self, job: &Job) -> bool {
        self.job.commit == job.commit && self.job.location == job.location
    }

    fn rank(&self) -> Rank {
        match &self.retry {
            _ if self.job.occasion == Occasion::Found => Rank::Later,
            Some(retry) => Rank::after(retry.failures),
            None => Rank::News,
        }
    }

    pub fn lane(&self) -> Lane {
        let job = &self.job;
        Lane::new(self.rank(), job.source.namespace(), &job.location.path)
    }

    /// Whether its wait is over.
    pub fn is_due(&self, now: Instant) -> bool {
        match self.stage {
            Stage::Paused => !is_waiting(self.retry.as_deref(), now),
            Stage::Watched(time) => time <= now,
            Stage::Queued | Stage::Running { .. } => false,
        }
    }

    /// Whether to give up, now that the forge has refused it for this cause.
    pub fn is_hopeless(&self, cause: Cause) -> bool {
        let most = match (self.job.status.basis, cause) {
            // The repository may have been deleted.
            (_, Cause::NotFound) if self.job.may_show_pending => REFUSALS,
            _ if self.job.may_show_pending => return false,
            // Only a notice vouched for the commit.
            (Basis::Unfetched | Basis::Inherited, Cause::NotFound) => 1,
            (Basis::Unfetched, _) => REFUSALS_OF_UNFETCHED,
            (Basis::Inherited | Basis::Own, _) => REFUSALS,
        };
        self.refusals >= most
    }
}

impl Retry {
    /// Doubles the delay up to `longest`, and waits at least as long as the forge asked.
    pub fn after(previous: Option<&Self>, fault: Fault, longest: Duration, now: Instant) -> Self {
        let earlier_failures = previous.map_or(0, |retry| retry.failures);
        let delay = FIRST_DELAY * 2_u32.saturating_pow(earlier_failures);
        let delay = delay.min(longest).max(fault.wait.unwrap_or_default());
        Self {
            fault,
            failures: earlier_failures.saturating_add(1),
            at: now + delay,
        }
    }
}

pub fn is_waiting(retry: Option<&Retry>, now: Instant) -> bool {
    retry.is_some_and(|retry| now < retry.at)
}
