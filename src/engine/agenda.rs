//! One deadline for each of many things.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

pub struct Agenda<K> {
    times: BTreeMap<K, Instant>,
    order: BTreeSet<(Instant, K)>,
}

impl<K> Default for Agenda<K> {
    fn default() -> Self {
        Self {
            times: BTreeMap::new(),
            order: BTreeSet::new(),
        }
    }
}

impl<K: Ord + Clone> Agenda<K> {
    /// Replaces or removes the deadline of `key`.
    pub fn set(&mut self, key: &K, time: Option<Instant>) {
        if let Some(old) = self.times.remove(key) {
            self.order.remove(&(old, key.clone()));
        }
        if let Some(time) = time {
            self.times.insert(key.clone(), time);
            self.order.insert((time, key.clone()));
        }
    }

    /// Brings the deadline of `key` forward to this time.
    pub fn hasten(&mut self, key: &K, time: Instant) {
        if self.times.get(key).is_none_or(|old| time < *old) {
            self.set(key, Some(time));
        }
    }

    pub fn next(&self) -> Option<Instant> {
        self.order.first().map(|(time, _)| *time)
    }

    /// Removes and returns the earliest key whose time has come.
    pub fn pop(&mut self, now: Instant) -> Option<K> {
        if self.next()? > now {
            return None;
        }
        let (_, key) = self.order.pop_first()?;
        self.times.remove(&key);
        Some(key)
    }
}
