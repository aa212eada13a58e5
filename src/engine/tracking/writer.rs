//! When a source's record is written.
//!
//! Replicas see the same things at different times. None answers another's write: each writes when
//! its own opinion changes, or when the record lacks a failure. So they end with the same record.

use crate::{
    engine::{Context, requests::backoff},
    judge::Judgement,
    model::{Digest, Object, Record, Stored, Unsent, Written},
    support::pool::Rank,
};
use std::time::{Duration, Instant};

/// The least time between two writes.
const PAUSE: Duration = Duration::from_secs(1);
/// The same after many have failed.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a verdict waits for its record before it is told all the same.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Writer {
    /// Our opinion when the record last agreed with it.
    settled: Option<Digest>,
    /// The opinion that is on its way.
    in_flight: Option<Digest>,
    /// The source's version at the last write that it may have outlived.
    spent: Option<u64>,
    not_before: Option<Instant>,
    wanted_since: Option<Instant>,
    /// The writes that have failed in a row, conflicts aside.
    failures: u32,
}

impl Writer {
    pub fn is_writing(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_none() && self.wanted_since.is_none()
    }

    pub fn awaits_version(&self) -> bool {
        self.wanted_since.is_some()
    }

    /// Whether what we want recorded will be soon.
    pub fn is_worth_waiting_for(&self, now: Instant) -> bool {
        self.failures == 0
            && self
                .wanted_since
                .is_some_and(|since| now < since + PATIENCE)
    }

    /// Writes if that is wanted and allowed. Returns when to look again.
    pub fn poll(
        &mut self,
        judgement: &Judgement,
        unsent: Vec<Unsent>,
        source: &Object,
        cx: &mut Context,
    ) -> Option<Instant> {
        let record = Record {
            unsent,
            ..judgement.wanted_record()
        };
        let opinion = Digest::of(&record);
        let stored = source
            .origin
            .as_ref()
            .and_then(|origin| origin.stored.as_deref());
        let is_wanted = match stored {
            None => !is_blank(&record),
            Some(Stored::Unusable) => true,
            Some(Stored::Newer) => false,
            Some(Stored::Valid(stored)) => {
                let lacks_entry = record
                    .entries
                    .keys()
                    .any(|key| !stored.entries.contains_key(key));
                *stored != record
                    && (self.settled != Some(opinion)
                        || lacks_entry
                        || !judgement.has_recorded_failures())
            }
        };
        if !is_wanted {
            self.settled = Some(opinion);
            self.wanted_since = None;
            self.failures = 0;
            return None;
        }

        let overdue = *self.wanted_since.get_or_insert(cx.now) + PATIENCE;
        if self.in_flight.is_some() || self.spent == Some(source.version) {
            return Some(overdue);
        }
        if let Some(time) = self
            .not_before
            .filter(|time| *time > cx.now && (!cx.draining || self.failures > 0))
        {
            return Some(time);
        }
        self.in_flight = Some(opinion);
        self.spent = Some(source.version);
        self.not_before = Some(cx.now + PAUSE);
        let rank = Rank::after(self.failures);
        cx.writes.push(&source.key, source.version, record, rank);
        Some(overdue)
    }

    pub fn take(&mut self, result: &Written, now: Instant) {
        let opinion = self.in_flight.take();
        match result {
            Written::Done => {
                self.settled = opinion;
                self.wanted_since = self.wanted_since.map(|_| now);
                self.failures = 0;
            }
            Written::Conflict => {}
            Written::Failed(error) => {
                let pause = if self.failures >= 10 {
                    LONGEST_PAUSE
                } else {
                    backoff(self.failures).max(PAUSE)
                };
                self.not_before = Some(now + pause.max(error.retry_after.unwrap_or_default()));
                self.spent = None;
                self.failures = self.failures.saturating_add(1);
            }
        }
    }
}

/// Whether a process that finds no record would come to the same.
fn is_blank(record: &Record) -> bool {
    record.revisions.len() <= 1
        && (record.open | record.abandoned).is_empty()
        && record.entries.is_empty()
        && record.unsent.is_empty()
}
