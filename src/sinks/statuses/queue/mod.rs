//! The jobs that wait for one forge: their order, their retries and their bound. No I/O, no clock.
//!
//! Whatever has failed backs off alone: one commit, one repository or the whole forge.

mod entry;
#[cfg(test)]
mod tests;

pub use entry::Ticket;

use super::{
    fault::{Cause, Fault},
    job::Job,
    remote::{Effect, Setback},
    status::{Occasion, State},
};
use crate::support::pool::Pool;
use entry::{Entry, FIRST_DELAY, Retry, Stage, is_waiting};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// Room for two commits of each of a thousand repositories.
const CAPACITY: usize = 2048;
/// While the forge or a repository fails. It gets one call in this time, however many jobs wait.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// While one job is refused. Many jobs may be, as when the token lacks one busy repository.
const LONGEST_DELAY: Duration = Duration::from_secs(15 * 60);
/// For how long a write that got no answer may still take effect.
const DOUBT: Duration = Duration::from_secs(10 * 60);

pub struct Queue {
    /// A job stays here while it is being done.
    entries: Vec<Entry>,
    pool: Pool<Ticket>,
    /// Set while the whole forge fails.
    outage: Option<Retry>,
    /// The least time between two writes.
    pace: Duration,
    last_write: Option<Instant>,
    last_ticket: Ticket,
}

/// What becomes of a job that has failed.
#[derive(Debug, PartialEq)]
pub enum Fate {
    Retried,
    Dropped,
}

impl Queue {
    pub fn new(pace: Duration) -> Self {
        Self {
            entries: Vec::new(),
            pool: Pool::for_forge(),
            outage: None,
            pace,
            last_write: None,
            last_ticket: Ticket::default(),
        }
    }

    /// Adds a job, in place of an older one for the same commit. Returns the job that had to go to
    /// make room.
    pub fn push(&mut self, job: Job) -> Option<Job> {
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.is_for(&job)) {
            let lane = entry.lane();
            entry.job = Job {
                may_show_pending: entry.job.may_show_pending,
                doubted_at: job.doubted_at.max(entry.job.doubted_at),
                ..job
            };
            let keeps_its_lane = entry.lane() == lane;
            match &mut entry.stage {
                Stage::Running { is_outdated, .. } => *is_outdated = true,
                Stage::Paused => {}
                Stage::Queued if keeps_its_lane => {}
                Stage::Queued | Stage::Watched(_) => {
                    self.pool.withdraw(lane, &entry.ticket);
                    entry.stage = Stage::Paused;
                }
            }
            return None;
        }
        let dropped = self.make_room();
        self.last_ticket.0 += 1;
        self.entries.push(Entry {
            ticket: self.last_ticket,
            job,
            stage: Stage::Paused,
            retry: None,
            refusals: 0,
        });
        dropped
    }

    /// If it is full, the repository with the most jobs loses its oldest. Those that close a pending
    /// status go last.
    fn make_room(&mut self) -> Option<Job> {
        if self.entries.len() < CAPACITY {
            return None;
        }
        let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
        for entry in &self.entries {
            *sizes.entry(&entry.job.location.path).or_default() += 1;
        }
        let (index, _) = self.entries.iter().enumerate().min_by_key(|(_, entry)| {
            let size = sizes[&*entry.job.location.path];
            (
                std::cmp::Reverse(size),
                entry.job.may_show_pending,
                entry.ticket,
            )
        })?;
        let dropped = self.entries.remove(index);
        self.pool.withdraw(dropped.lane(), &dropped.ticket);
        Some(dropped.job)
    }

    /// A job to begin now. It is done once [`Queue::succeeded`] or [`Queue::failed`] has its ticket.
    pub fn next(&mut self, now: Instant) -> Option<(Ticket, Job)> {
        if !self.may_call(now) {
            return None;
        }
        for entry in self.entries.iter_mut().filter(|entry| entry.is_due(now)) {
            entry.stage = Stage::Queued;
            self.pool.push(entry.lane(), entry.ticket);
        }
        let ticket = self.pool.begin(|_| true)?;
        let entry = self.entries.iter_mut().find(|it| it.ticket == ticket)?;
        entry.stage = Stage::Running {
            since: now,
            is_outdated: false,
        };
        Some((ticket, entry.job.clone()))
    }

    fn may_call(&self, now: Instant) -> bool {
        let running = self.entries.iter().filter_map(|entry| match entry.stage {
            Stage::Running { since, .. } => Some(since),
            _ => None,
        });
        // One call finds out whether an outage is over.
        let is_out = self.outage.as_ref().is_some_and(|outage| {
            now < outage.at || running.clone().any(|since| since >= outage.at)
        });
        // A job that has just begun may be about to write.
        let mut writes = running.chain(self.last_write);
        !is_out && writes.all(|time| time + self.pace <= now)
    }

    pub fn succeeded(&mut self, ticket: Ticket, job: &Job, effect: Effect, now: Instant) {
        self.note_answer(now);
        if effect == Effect::Written {
            self.last_write = Some(now);
        }
        // The token may have been given the permission that the repository's other jobs lacked.
        for entry in &mut self.entries {
            if let Some(retry) = &mut entry.retry
                && entry.job.location == job.location
            {
                retry.at = now;
            }
        }
        let Some(mut entry) = self.take(ticket) else {
            return;
        };
        entry.job.may_show_pending = job.status.state == State::Pending;
        entry.retry = None;
        entry.refusals = 0;
        let doubted_for = entry.job.doubted_at.map(|time| now - time);
        entry.stage = match (entry.stage, doubted_for) {
            (Stage::Running { is_outdated, .. }, _) if is_outdated => Stage::Paused,
            (_, Some(time)) if time < DOUBT => {
                entry.job.occasion = Occasion::Found;
                Stage::Watched(now + time.max(FIRST_DELAY))
            }
            _ => return,
        };
        self.entries.push(entry);
    }

    pub fn failed(&mut self, ticket: Ticket, setback: Setback, now: Instant) -> Fate {
        let Some(mut entry) = self.take(ticket) else {
            return Fate::Dropped;
        };
        entry.stage = Stage::Paused;
        if let Some(shows_pending) = setback.shows_pending {
            entry.job.may_show_pending = shows_pending || entry.job.doubted_at.is_some();
        }
        if setback.may_have_written {
            entry.job.doubted_at = Some(now);
        }
        let fault = setback.fault;
        let cause = fault.cause;
        if cause.stops_every_call() {
            self.pause_forge(fault, now);
        } else if cause == Cause::Unavailable {
            let retry = Retry::after(entry.retry.as_deref(), fault, LONGEST_PAUSE, now);
            self.pause_repository(&entry.job, &retry);
            entry.retry = Some(Box::new(retry));
        } else {
            self.note_answer(now);
            entry.refusals = entry.refusals.saturating_add(1);
            if entry.is_hopeless(cause) {
                return Fate::Dropped;
            }
            let retry = Retry::after(entry.retry.as_deref(), fault, LONGEST_DELAY, now);
            entry.retry = Some(Box::new(retry));
        }
        // It goes to the back, so that a job which always times out holds up no other.
        self.entries.push(entry);
        Fate::Retried
    }

    fn take(&mut self, ticket: Ticket) -> Option<Entry> {
        self.pool.end(&ticket);
        let index = self.entries.iter().position(|it| it.ticket == ticket)?;
        Some(self.entries.remove(index))
    }

    /// An answer to a call from before the pause began does not end it.
    fn note_answer(&mut self, now: Instant) {
        self.outage.take_if(|outage| outage.at <= now);
    }

    /// Calls that fail side by side are one failure.
    fn pause_forge(&mut self, fault: Fault, now: Instant) {
        match &mut self.outage {
            Some(outage) if now < outage.at => {
                outage.at = outage.at.max(now + fault.wait.unwrap_or_default());
            }
            outage => *outage = Some(Retry::after(outage.as_ref(), fault, LONGEST_PAUSE, now)),
        }
    }

    fn pause_repository(&mut self, job: &Job, retry: &Retry) {
        for entry in &mut self.entries {
            let is_waiting_less = matches!(entry.stage, Stage::Paused | Stage::Queued)
                && !is_waiting(entry.retry.as_deref(), retry.at);
            if is_waiting_less && entry.job.location == job.location {
                self.pool.withdraw(entry.lane(), &entry.ticket);
                entry.stage = Stage::Paused;
                entry.retry = Some(Box::new(retry.clone()));
            }
        }
    }

    /// Ends every wait, as a new token deserves a try at once.
    pub fn retry_now(&mut self, now: Instant) {
        let of_jobs = self
            .entries
            .iter_mut()
            .flat_map(|it| it.retry.as_deref_mut());
        for retry in of_jobs.chain(&mut self.outage) {
            retry.at = now;
        }
    }

    /// What keeps the forge, or else its oldest failing job, from being up to date.
    pub fn fault(&self) -> Option<&Fault> {
        let failing = self.entries.iter().filter(|entry| entry.retry.is_some());
        let oldest = failing.min_by_key(|entry| entry.ticket);
        let retry = self.outage.as_ref().or_else(|| oldest?.retry.as_deref())?;
        Some(&retry.fault)
    }

    /// Whether there is news that could be sent now, or is being sent.
    pub fn has_news_due(&self, now: Instant) -> bool {
        let is_due = |entry: &Entry| {
            entry.job.occasion != Occasion::Found && !is_waiting(entry.retry.as_deref(), now)
        };
        !is_waiting(self.outage.as_ref(), now) && self.entries.iter().any(is_due)
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.entries.iter().map(|entry| &entry.job)
    }

    /// How many jobs are not done.
    pub fn len(&self) -> usize {
        let is_done = |entry: &&Entry| matches!(entry.stage, Stage::Watched(_));
        self.entries.iter().filter(|entry| !is_done(entry)).count()
    }

    /// Empties it. The calls that are running are being cut short.
    pub fn take_jobs(&mut self, now: Instant) -> Vec<Job> {
        let job = |mut entry: Entry| {
            if matches!(entry.stage, Stage::Running { .. }) {
                entry.job.doubted_at = Some(now);
            }
            entry.job
        };
        self.pool = Pool::for_forge();
        self.entries.drain(..).map(job).collect()
    }
}
