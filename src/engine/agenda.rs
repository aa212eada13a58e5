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
        let old = match time {
            Some(time) => self.times.insert(key.clone(), time),
            None => self.times.remove(key),
        };
        if old != time {
            if let Some(old) = old {
                self.order.remove(&(old, key.clone()));
            }
            self.order.extend(time.map(|time| (time, key.clone())));
        }
    }

    pub fn next(&self) -> Option<Instant> {
        self.order.first().map(|(time, _)| *time)
    }

    /// Removes and returns the earliest key whose time has come.
    pub fn pop(&mut self, now: Instant) -> Option<K> {
        self.next().filter(|time| *time <= now)?;
        let (_, key) = self.order.pop_first()?;
        self.times.remove(&key);
        Some(key)
    }
}
