//! Asking sources once for pushes that we may have missed, without ever getting ahead of a real one.

use super::requests::Requests;
use crate::cluster::{Key, View};
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

/// The least time between two requests.
const PACE: Duration = Duration::from_millis(50);
/// The most. Until then we wait for Flux to handle the last, so that no queue builds up inside source-controller.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct CatchUp {
    pub todo: BTreeSet<Key>,
    last: Option<(Key, Instant)>,
}

impl CatchUp {
    pub fn deadline(&self, requests: &Requests, now: Instant) -> Option<Instant> {
        let after = |(key, sent): &(Key, Instant)| *sent + if requests.is_open(key) { PATIENCE } else { PACE };
        (!self.todo.is_empty() && !requests.is_busy()).then(|| self.last.as_ref().map_or(now, after))
    }

    pub fn step(&mut self, view: &View, requests: &mut Requests, now: Instant) {
        while self.deadline(requests, now).is_some_and(|deadline| deadline <= now) {
            let wanted = |key: &Key| view.get(key).is_some_and(|source| !source.suspended) && !requests.is_due(key);
            if let Some(key) = self.todo.pop_first().filter(wanted) {
                requests.ask_now(&key, None, now);
                self.last = Some((key, now));
            }
        }
    }
}
