//! The jobs that wait for one forge: their order, their retries and their bound. No I/O, no clock.

#[cfg(test)]
mod tests;

use super::{
    fault::{Cause, Fault},
    job::{Job, Task},
    status::{Basis, Occasion, State},
};
use std::time::{Duration, Instant};

/// Room for the two jobs that each of a thousand repositories has at the start.
const CAPACITY: usize = 2048;
const FIRST_DELAY: Duration = Duration::from_secs(1);
/// While the whole forge fails. One call is made in this time, however many jobs wait.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// While one job fails. Many jobs may, as when the token lacks one busy repository.
const LONGEST_DELAY: Duration = Duration::from_secs(15 * 60);
/// About a day of a job's own failures. An outage of the whole forge does not count.
const ATTEMPTS: u32 = 100;

#[derive(Default)]
pub struct Queue {
    /// A job stays here while it is being done.
    entries: Vec<Entry>,
    /// Set while the whole forge fails.
    outage: Option<Retry>,
    last_ticket: Ticket,
}

/// Tells a job from the newer one that may take its place while it is being done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ticket(u64);

struct Entry {
    ticket: Ticket,
    job: Job,
    /// The forge may show `pending` on the commit, for ever if this job is lost.
    closes_pending: bool,
    retry: Option<Retry>,
}

struct Retry {
    fault: Fault,
    failures: u32,
    at: Instant,
}

/// What becomes of a job that has failed.
#[derive(Debug, PartialEq)]
pub enum Fate {
    Retried,
    Dropped,
}

impl Queue {
    /// Adds a job, in place of an older one of its kind for the same commit. Returns the job that
    /// had to go to make room.
    pub fn push(&mut self, job: Job) -> Option<Job> {
        self.last_ticket.0 += 1;
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.is_like(&job)) {
            entry.ticket = self.last_ticket;
            entry.job = job;
            return None;
        }
        let mut dropped = None;
        if self.entries.len() >= CAPACITY {
            let harmless = self.entries.iter().position(|entry| !entry.closes_pending);
            dropped = Some(self.entries.remove(harmless.unwrap_or(0)).job);
        }
        self.entries.push(Entry {
            ticket: self.last_ticket,
            closes_pending: matches!(job.task, Task::Write(_, Occasion::Closing)),
            job,
            retry: None,
        });
        dropped
    }

    /// The job to do now: the oldest news, or else the oldest of the start's reviews.
    pub fn next(&mut self, now: Instant) -> Option<(Ticket, Job)> {
        if is_waiting(self.outage.as_ref(), now) {
            return None;
        }
        let entry = self
            .entries
            .iter_mut()
            .filter(|entry| !is_waiting(entry.retry.as_ref(), now))
            .min_by_key(|entry| entry.is_review())?;
        if let Task::Write(status, _) = &entry.job.task {
            entry.closes_pending |= status.state == State::Pending;
        }
        Some((entry.ticket, entry.job.clone()))
    }

    pub fn succeeded(&mut self, ticket: Ticket, job: &Job, now: Instant) {
        self.outage = None;
        self.entries.retain(|entry| entry.ticket != ticket);
        // The token may have been given the permission that the repository's other jobs lacked.
        for entry in &mut self.entries {
            if let Some(retry) = &mut entry.retry
                && entry.job.location == job.location
            {
                retry.at = now;
            }
        }
    }

    pub fn failed(&mut self, job: &Job, fault: Fault, now: Instant) -> Fate {
        let Some(index) = self.entries.iter().position(|entry| entry.is_like(job)) else {
            return Fate::Dropped;
        };
        // It goes to the back, so that a job which always times out holds up no other.
        let mut entry = self.entries.remove(index);
        if fault.cause.stops_every_call() {
            self.outage = Some(Retry::after(self.outage.take(), fault, LONGEST_PAUSE, now));
        } else {
            self.outage = None;
            let retry = Retry::after(entry.retry.take(), fault, LONGEST_DELAY, now);
            if retry.failures >= ATTEMPTS || entry.is_pointless_after(retry.fault.cause) {
                return Fate::Dropped;
            }
            entry.retry = Some(retry);
        }
        self.entries.push(entry);
        Fate::Retried
    }

    /// Ends every wait, as a new token deserves a try at once.
    pub fn retry_now(&mut self, now: Instant) {
        let of_jobs = self.entries.iter_mut().flat_map(|entry| &mut entry.retry);
        for retry in of_jobs.chain(&mut self.outage) {
            retry.at = now;
        }
    }

    /// What keeps the forge, or else one of its commits, from being up to date.
    pub fn fault(&self) -> Option<&Fault> {
        let of_jobs = self.entries.iter().flat_map(|entry| &entry.retry);
        let retry = self.outage.iter().chain(of_jobs).next()?;
        Some(&retry.fault)
    }

    /// Whether there is news that could be sent now, or is being sent.
    pub fn has_news_due(&self, now: Instant) -> bool {
        let is_due = |entry: &Entry| !entry.is_review() && !is_waiting(entry.retry.as_ref(), now);
        !is_waiting(self.outage.as_ref(), now) && self.entries.iter().any(is_due)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn into_jobs(self) -> impl Iterator<Item = Job> {
        self.entries.into_iter().map(|entry| entry.job)
    }
}

impl Entry {
    fn is_like(&self, job: &Job) -> bool {
        let is_sweep = |job: &Job| job.task == Task::Sweep;
        self.job.commit == job.commit
            && self.job.location == job.location
            && is_sweep(&self.job) == is_sweep(job)
    }

    /// Whether it only looks over what earlier processes did.
    fn is_review(&self) -> bool {
        matches!(self.job.task, Task::Sweep | Task::Write(_, Occasion::Found))
    }

    fn is_pointless_after(&self, cause: Cause) -> bool {
        match &self.job.task {
            // A token that may write statuses need not be allowed to list commits.
            Task::Sweep => matches!(cause, Cause::Forbidden | Cause::NotFound),
            // Only a notice vouched for a skipped commit, and the forge may never have had it.
            Task::Write(status, _) => {
                cause == Cause::NotFound && status.basis == Basis::Inherited && !self.closes_pending
            }
        }
    }
}

impl Retry {
    /// Doubles the delay up to `longest`, and waits at least as long as the forge asked.
    fn after(previous: Option<Self>, fault: Fault, longest: Duration, now: Instant) -> Self {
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

fn is_waiting(retry: Option<&Retry>, now: Instant) -> bool {
    retry.is_some_and(|retry| now < retry.at)
}
