//! The requests to each object: debounced, sent one at a time, retried, and kept until Flux has handled them.

use super::{
    agenda::Agenda,
    echo::{Echo, Ticket},
    throttle::Throttle,
};
use crate::{
    limits,
    model::{Digest, Key, Object},
};
use chrono::{DateTime, SecondsFormat, Utc};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    time::{Duration, Instant},
};

/// Requests of one group wait behind each other, and groups take turns: each repository is one, and catch-up, as
/// `None`, another.
pub type Group = Option<Digest>;

/// Why a patch did not land.
#[derive(Clone, Debug, PartialEq)]
pub struct PatchError {
    pub forbidden: bool,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
enum Due {
    No,
    At(Instant),
    /// At the end of the debounce interval, whose next turn it then takes.
    Debounced(Instant),
    /// A second try at a fetch, which a new push's request replaces.
    Again(Instant),
    /// Waiting for a free connection.
    Queued,
}

impl Due {
    fn time(self) -> Option<Instant> {
        match self {
            Self::At(time) | Self::Debounced(time) | Self::Again(time) => Some(time),
            Self::No | Self::Queued => None,
        }
    }
}

/// An object with a request that is not yet handled.
struct Line {
    group: Group,
    wanted: Ticket,
    due: Due,
    in_flight: bool,
    failures: u32,
    error: Option<Box<PatchError>>,
    /// When a request that has landed is no longer waited for.
    expires: Instant,
    echo: Echo,
}

impl Line {
    /// Brings the next request forward to `due`.
    fn hasten(&mut self, due: Due) {
        let sooner = self.due == Due::No || due.time() < self.due.time();
        if sooner || matches!((self.due, due), (Due::Again(_), Due::Debounced(_))) {
            self.due = due;
        }
    }
}

pub struct Requests {
    lines: BTreeMap<Key, Box<Line>>,
    agenda: Agenda<Key>,
    queues: BTreeMap<Group, VecDeque<Key>>,
    /// The group that was served last.
    served: Group,
    in_flight: usize,
    debounce: Throttle<Key>,
    tickets: Ticket,
    /// The last annotation value, and when it was made.
    stamp: (DateTime<Utc>, Instant),
}

impl Requests {
    pub fn new(now: Instant, wall: DateTime<Utc>) -> Self {
        Self {
            lines: BTreeMap::new(),
            agenda: Agenda::default(),
            queues: BTreeMap::new(),
            served: None,
            in_flight: 0,
            debounce: Throttle::new(Duration::ZERO, 1, now),
            tickets: 0,
            stamp: (wall, now),
        }
    }

    pub fn set_debounce(&mut self, interval: Duration, now: Instant) {
        self.debounce = Throttle::new(interval, 1, now);
    }

    /// Asks on behalf of a push: at once, or with the others at the end of the interval.
    pub fn ask_debounced(&mut self, key: &Key, group: Group, now: Instant) -> Ticket {
        let due = match self.lines.get(key).map(|line| line.due) {
            Some(due @ (Due::Queued | Due::Debounced(_))) => due,
            _ => self
                .debounce
                .pass(key, now)
                .map_or_else(Due::Debounced, |()| Due::At(now)),
        };
        self.want(key, group, due, now)
    }

    /// Asks because what the object waited for has happened.
    pub fn ask_now(&mut self, key: &Key, group: Group, now: Instant) -> Ticket {
        self.want(key, group, Due::At(now), now)
    }

    /// Asks after `delay`, unless a request is open anyway. Returns whether it did.
    pub fn ask_again(&mut self, key: &Key, group: Group, delay: Duration, now: Instant) -> bool {
        let idle = !self.is_open(key);
        if idle {
            self.want(key, group, Due::Again(now + delay), now);
        }
        idle
    }

    fn want(&mut self, key: &Key, group: Group, due: Due, now: Instant) -> Ticket {
        self.tickets += 1;
        let (wanted, expires) = (self.tickets, now + limits::FOLLOW);
        let line = self.lines.entry(key.clone()).or_insert_with(|| {
            let echo = Echo::default();
            Box::new(Line {
                group,
                wanted,
                due: Due::No,
                in_flight: false,
                failures: 0,
                error: None,
                expires,
                echo,
            })
        });
        (line.group, line.wanted, line.expires) = (group, wanted, expires);
        let before = line.due;
        line.hasten(due);
        if line.due != before {
            self.reschedule(key);
        }
        wanted
    }

    /// Whether a request to the object is waiting to be sent or handled.
    pub fn is_open(&self, key: &Key) -> bool {
        self.lines
            .get(key)
            .is_some_and(|line| line.echo.handled < line.wanted)
    }

    /// Whether a request to the object is waiting to be sent.
    pub fn is_due(&self, key: &Key) -> bool {
        self.lines.get(key).is_some_and(|line| line.due != Due::No)
    }

    /// Why the last patch to the object failed, until one lands.
    pub fn error(&self, key: &Key) -> Option<&PatchError> {
        self.lines.get(key)?.error.as_deref()
    }

    /// The requests that have not landed yet.
    pub fn unsent(&self) -> usize {
        self.lines
            .values()
            .filter(|line| line.in_flight || line.due != Due::No)
            .count()
    }

    /// Whether a chore now could delay a push, by queueing or by taking the last connections should calls hang.
    pub fn is_busy(&self) -> bool {
        !self.queues.is_empty() || self.in_flight >= limits::PATCHES / 2
    }

    /// Takes a watch event, and returns the ticket that it shows handled.
    pub fn observe(&mut self, old: Option<&Object>, new: &Object, now: Instant) -> Option<Ticket> {
        let line = self.lines.get_mut(&new.key)?;
        let heard = line.echo.observe(old, new);
        if heard.lost && line.due == Due::No {
            line.due = Due::At(now);
        }
        self.reschedule(&new.key);
        heard.handled
    }

    pub fn patched(&mut self, key: &Key, result: Result<(), PatchError>, now: Instant) {
        self.in_flight = self.in_flight.saturating_sub(1);
        let Some(line) = self.lines.get_mut(key) else {
            return;
        };
        line.in_flight = false;
        line.failures = if result.is_ok() {
            0
        } else {
            line.failures.saturating_add(1)
        };
        if let Err(error) = &result {
            line.hasten(Due::At(
                now + retry_delay(line.failures).max(error.retry_after.unwrap_or_default()),
            ));
        }
        line.error = result.err().map(Box::new);
        self.reschedule(key);
    }

    /// Repeats the unhandled requests to these objects, as a relist may have hidden what became of them.
    pub fn repeat(&mut self, which: impl Fn(&Key) -> bool, now: Instant) {
        self.send_now(|key, line| which(key) && line.due == Due::No, now);
    }

    /// Ends the debounce, and sends everything that is waiting.
    pub fn flush(&mut self, now: Instant) {
        self.set_debounce(Duration::ZERO, now);
        self.send_now(|_, line| line.due != Due::No, now);
    }

    fn send_now(&mut self, which: impl Fn(&Key, &Line) -> bool, now: Instant) {
        let mut keys = Vec::new();
        for (key, line) in self.lines.iter_mut().filter(|(key, line)| which(key, line)) {
            line.hasten(Due::At(now));
            keys.push(key.clone());
        }
        keys.iter().for_each(|key| self.reschedule(key));
    }

    pub fn forget(&mut self, key: &Key) {
        self.lines.remove(key);
        self.agenda.set(key, None);
    }

    /// The next patch to send: its object and the annotation's value.
    pub fn poll(&mut self, now: Instant) -> Option<(Key, String)> {
        while let Some(key) = self.agenda.pop(now) {
            self.enqueue(key, now);
        }
        while self.in_flight < limits::PATCHES {
            let key = self.dequeue()?;
            let Some(line) = self
                .lines
                .get_mut(&key)
                .filter(|line| line.due == Due::Queued)
            else {
                continue;
            };
            let elapsed = now
                .saturating_duration_since(self.stamp.1)
                .max(Duration::from_nanos(1));
            self.stamp = (self.stamp.0 + elapsed, now.max(self.stamp.1));
            let value = self.stamp.0.to_rfc3339_opts(SecondsFormat::Nanos, true);
            line.echo.send(&value, line.wanted);
            (line.due, line.in_flight) = (Due::No, true);
            self.in_flight += 1;
            return Some((key, value));
        }
        None
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.agenda.next()
    }

    fn enqueue(&mut self, key: Key, now: Instant) {
        let Some(line) = self.lines.get_mut(&key) else {
            return;
        };
        match line.due {
            Due::No => return self.forget(&key),
            Due::Debounced(_) => _ = self.debounce.pass(&key, now),
            _ => {}
        }
        line.due = Due::Queued;
        self.queues
            .entry(line.group)
            .or_insert_with(|| VecDeque::with_capacity(1))
            .push_back(key);
    }

    fn dequeue(&mut self) -> Option<Key> {
        let mut after = self
            .queues
            .range((Bound::Excluded(self.served), Bound::Unbounded))
            .map(|(group, _)| group);
        self.served = *after.next().or_else(|| self.queues.keys().next())?;
        let queue = self.queues.get_mut(&self.served)?;
        let key = queue.pop_front();
        if queue.is_empty() {
            self.queues.remove(&self.served);
        }
        key
    }

    fn reschedule(&mut self, key: &Key) {
        let Some(line) = self.lines.get(key) else {
            return;
        };
        match line.due {
            _ if line.in_flight => self.agenda.set(key, None),
            _ if line.echo.handled >= line.wanted => self.forget(key),
            Due::No => self.agenda.set(key, Some(line.expires)),
            due => self.agenda.set(key, due.time()),
        }
    }
}

/// From 100 ms, doubling to 5 s.
pub fn backoff(tries: u32) -> Duration {
    (Duration::from_millis(100) * 2_u32.pow(tries.min(6))).min(Duration::from_secs(5))
}

/// After two minutes the cause needs a person, so we try less often. A new push still tries at once.
fn retry_delay(failures: u32) -> Duration {
    if failures > 30 {
        Duration::from_secs(30)
    } else {
        backoff(failures.saturating_sub(1))
    }
}
