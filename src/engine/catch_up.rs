//! Asking sources once for pushes that we may have missed, without ever getting ahead of a real one.

use super::requests::Requests;
use crate::model::{Key, View};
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
    /// Asked, and not yet answered.
    open: BTreeSet<Key>,
    last: Option<(Key, Instant)>,
}

impl CatchUp {
    pub fn deadline(&self, requests: &Requests, now: Instant) -> Option<Instant> {
        let after = |(key, sent): &(Key, Instant)| {
            *sent
                + if requests.is_open(key) {
                    PATIENCE
                } else {
                    PACE
                }
        };
        (!self.todo.is_empty() && !requests.is_busy())
            .then(|| self.last.as_ref().map_or(now, after))
    }

    pub fn step(&mut self, view: &View, requests: &mut Requests, now: Instant) {
        while self
            .deadline(requests, now)
            .is_some_and(|deadline| deadline <= now)
        {
            let wanted = |key: &Key| {
                view.get(key).is_some_and(|source| !source.suspended) && !requests.is_due(key)
            };
            if let Some(key) = self.todo.pop_first().filter(wanted) {
                requests.ask_now(&key, None, now);
                self.open.insert(key.clone());
                self.last = Some((key, now));
            }
        }
    }

    /// Takes a watch event on a source, and returns whether it shows a push that we missed.
    pub fn has_found(&mut self, source: &Key, moved: bool, answered: bool) -> bool {
        let found = moved && self.open.contains(source);
        if moved || answered {
            self.forget(source);
        }
        found
    }

    /// The source is gone, or a real push has taken it over.
    pub fn forget(&mut self, source: &Key) {
        self.open.remove(source);
    }
}
