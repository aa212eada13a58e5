//! The lists of pods that are wanted: their order, and the bound on their rate.

use crate::{
    engine::agenda::Agenda,
    model::{Key, PodSelector, View},
    support::{
        limits,
        pool::{Lane, Pool, Rank},
        throttle::Throttle,
    },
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
    wanted: BTreeMap<Key, Wanted>,
    /// When each is due.
    agenda: Agenda<Key>,
    pool: Pool<Key>,
    rate: Throttle<()>,
    /// When the rate allows the next, if it has refused one.
    next_turn: Option<Instant>,
    last_ticket: u64,
}

#[derive(Default)]
struct Wanted {
    stage: Stage,
    /// How many lists have failed in a row. The next is then due at the end of its pause.
    failures: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    NotDue,
    Queued,
    Sent(u64),
}

impl Lists {
    pub fn new(now: Instant) -> Self {
        let rate = limits::POD_LISTS_PER_SECOND;
        Self {
            wanted: BTreeMap::new(),
            agenda: Agenda::default(),
            pool: Pool::new(limits::POD_LISTS),
            rate: Throttle::new(Duration::from_secs(1) / rate, rate, now),
            next_turn: None,
            last_ticket: 0,
        }
    }

    pub fn want(&mut self, key: &Key) {
        self.wanted.entry(key.clone()).or_default();
    }

    pub fn is_wanted(&self, key: &Key) -> bool {
        self.wanted.contains_key(key)
    }

    /// Says by when a list is due, if it is wanted. It keeps its place among those that are late.
    pub fn set_time(&mut self, key: &Key, time: Option<Instant>) {
        let Some(wanted) = self.wanted.get_mut(key).filter(|it| it.failures == 0) else {
            return;
        };
        match (wanted.stage, time) {
            (Stage::NotDue, Some(time)) => self.agenda.hasten(key, time),
            (Stage::NotDue | Stage::Queued, None) => {
                wanted.stage = Stage::NotDue;
                self.agenda.set(key, None);
            }
            _ => {}
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.wanted.remove(key);
        self.agenda.set(key, None);
    }

    /// The next list to send.
    pub fn poll(&mut self, view: &View, now: Instant) -> Option<PodsQuery> {
        while let Some(key) = self.agenda.pop(now) {
            self.enqueue(key);
        }
        self.next_turn = None;
        if !self.pool.has_next() {
            return None;
        }
        self.next_turn = self.rate.pass(&(), now).err();
        if self.next_turn.is_some() {
            return None;
        }
        let workload = |key: &Key| view.get(key)?.workload.as_ref();
        let key = self.pool.begin(|key| {
            let stage = self.wanted.get(key).map(|wanted| wanted.stage);
            stage == Some(Stage::Queued) && workload(key).is_some()
        })?;
        let wanted = self.wanted.get_mut(&key)?;
        self.last_ticket += 1;
        wanted.stage = Stage::Sent(self.last_ticket);
        Some(PodsQuery {
            selector: workload(&key)?.selector.clone(),
            workload: key,
            failures: wanted.failures,
            asked: now,
            ticket: self.last_ticket,
        })
    }

    fn enqueue(&mut self, key: Key) {
        if let Some(wanted) = self.wanted.get_mut(&key) {
            wanted.stage = Stage::Queued;
            let rank = Rank::after(wanted.failures);
            self.pool.push(Lane::new(rank, key.namespace(), ()), key);
        }
    }

    /// Returns whether the answer is still of use: its workload may have got another spec.
    pub fn finish(&mut self, query: &PodsQuery) -> bool {
        self.pool.end(&query.workload);
        let stage = self.wanted.get(&query.workload).map(|it| it.stage);
        let is_of_use = stage == Some(Stage::Sent(query.ticket));
        if is_of_use {
            self.wanted.remove(&query.workload);
        }
        is_of_use
    }

    /// After a pause that doubles from a second to about a minute, and is no shorter than `least`.
    pub fn retry(&mut self, query: &PodsQuery, least: Duration, now: Instant) {
        if self.finish(query) {
            let pause = Duration::from_secs(1 << query.failures.min(6)).max(least);
            let paused = Wanted {
                stage: Stage::NotDue,
                failures: query.failures.saturating_add(1),
            };
            self.wanted.insert(query.workload.clone(), paused);
            self.agenda.set(&query.workload, Some(now + pause));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.agenda.next().into_iter().chain(self.next_turn).min()
    }
}
