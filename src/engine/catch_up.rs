//! Asking sources once for pushes that we may have missed, without getting ahead of a real one.

use super::requests::{Group, Requests};
use crate::model::{Key, View};
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

/// The least time between two requests.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// Until then we wait for Flux to handle the last, so that no queue builds up inside it.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct CatchUp {
    pub todo: BTreeSet<Key>,
    /// Asked, and not yet answered.
    open: BTreeSet<Key>,
    last: Option<(Key, Instant)>,
}

impl CatchUp {
    pub fn deadline(&self, requests: &Requests, now: Instant) -> Option<Instant> {
        if self.todo.is_empty() || requests.is_busy() {
            return None;
        }
        Some(match &self.last {
            None => now,
            Some((key, sent)) if requests.is_open(key) => *sent + LONGEST_PAUSE,
            Some((_, sent)) => *sent + SHORTEST_PAUSE,
        })
    }

    pub fn step(&mut self, view: &View, requests: &mut Requests, now: Instant) {
        while self
            .deadline(requests, now)
            .is_some_and(|deadline| deadline <= now)
        {
            let Some(key) = self.todo.pop_first() else {
                return;
            };
            if view.get(&key).is_none_or(|source| source.suspended) {
                continue;
            }
            self.open.insert(key.clone());
            if !requests.is_due(&key) {
                requests.ask_now(&key, Group::CatchUp, now);
                self.last = Some((key, now));
            }
        }
    }

    /// Whether a new revision of the source may be of a push that we have missed. Another request
    /// may bring that before ours does.
    pub fn awaits(&self, source: &Key) -> bool {
        self.todo.contains(source) || self.open.contains(source)
    }

    /// The source has answered or is gone, or a real push has taken it over.
    pub fn forget(&mut self, source: &Key) {
        self.open.remove(source);
    }
}
