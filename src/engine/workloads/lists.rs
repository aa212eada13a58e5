//! The lists of pods that are wanted: their order, and the bound on their rate.

use crate::{
    engine::agenda::Agenda,
    model::{Key, PodSelector, View},
    support::{limits, throttle::Throttle},
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

#[derive(Debug)]
pub struct PodsQuery {
    pub workload: Key,
    pub selector: PodSelector,
    /// How many lists before it have failed in a row.
    pub failures: u32,
    pub(super) asked: Instant,
    ticket: u64,
}

pub struct Lists {
    wanted: BTreeMap<Key, Stage>,
    agenda: Agenda<Key>,
    rate: Throttle<()>,
    /// When the rate allows the next, if it has refused one.
    next_turn: Option<Instant>,
    in_flight: usize,
    last_ticket: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Waiting,
    Sent(u64),
    /// It has failed this many times, and waits for the end of its pause.
    Paused(u32),
}

impl Lists {
    pub fn new(now: Instant) -> Self {
        let rate = limits::POD_LISTS_PER_SECOND;
        Self {
            wanted: BTreeMap::new(),
            agenda: Agenda::default(),
            rate: Throttle::new(Duration::from_secs(1) / rate, rate, now),
            next_turn: None,
            in_flight: 0,
            last_ticket: 0,
        }
    }

    pub fn want(&mut self, key: &Key) {
        self.wanted.entry(key.clone()).or_insert(Stage::Waiting);
    }

    pub fn is_wanted(&self, key: &Key) -> bool {
        self.wanted.contains_key(key)
    }

    /// Says by when a list is due, if it is wanted. It keeps its place among those that are late.
    pub fn set_time(&mut self, key: &Key, time: Option<Instant>) {
        match (self.wanted.get(key), time) {
            (Some(Stage::Waiting), Some(time)) => self.agenda.hasten(key, time),
            (Some(Stage::Waiting), None) => self.agenda.set(key, None),
            _ => {}
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.wanted.remove(key);
        self.agenda.set(key, None);
    }

    /// The next list to send.
    pub fn poll(&mut self, view: &View, now: Instant) -> Option<PodsQuery> {
        while self.deadline().is_some_and(|deadline| deadline <= now) {
            self.next_turn = self.rate.pass(&(), now).err();
            if self.next_turn.is_some() {
                return None;
            }
            let key = self.agenda.pop(now)?;
            if let Some(workload) = view.get(&key).and_then(|object| object.workload.as_ref()) {
                self.in_flight += 1;
                self.last_ticket += 1;
                let sent = Stage::Sent(self.last_ticket);
                let failures = match self.wanted.insert(key.clone(), sent) {
                    Some(Stage::Paused(failures)) => failures,
                    _ => 0,
                };
                return Some(PodsQuery {
                    workload: key,
                    selector: workload.selector.clone(),
                    failures,
                    asked: now,
                    ticket: self.last_ticket,
                });
            }
        }
        None
    }

    /// Returns whether the answer is still of use: its workload may have got another spec.
    pub fn finish(&mut self, query: &PodsQuery) -> bool {
        self.in_flight = self.in_flight.saturating_sub(1);
        let is_of_use = self.wanted.get(&query.workload) == Some(&Stage::Sent(query.ticket));
        if is_of_use {
            self.wanted.remove(&query.workload);
        }
        is_of_use
    }

    /// After a pause that doubles from a second to about a minute, and is no shorter than `least`.
    pub fn retry(&mut self, query: &PodsQuery, least: Duration, now: Instant) {
        if self.finish(query) {
            let pause = Duration::from_secs(1 << query.failures.min(6)).max(least);
            let paused = Stage::Paused(query.failures.saturating_add(1));
            self.wanted.insert(query.workload.clone(), paused);
            self.agenda.set(&query.workload, Some(now + pause));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let next = self
            .agenda
            .next()
            .filter(|_| self.in_flight < limits::POD_LISTS)?;
        Some(self.next_turn.map_or(next, |turn| next.max(turn)))
    }
}
