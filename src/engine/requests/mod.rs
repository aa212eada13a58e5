//! The requests to each object: debounced, sent one at a time, retried, and kept until Flux has
//! handled them. They belong to the object, so whoever asked may leave without losing one.

mod echo;

pub use echo::{Heard, Ticket};

use super::{Action, agenda::Agenda, clock::Clock};
use crate::{
    model::{Digest, Feed, Key, Object, PatchError, Role, Versions, View},
    support::{
        limits,
        pool::{Lane, Pool, Rank},
        throttle::Throttle,
    },
};
use chrono::{DateTime, SecondsFormat, Utc};
use echo::Echo;
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

pub struct Requests {
    open: BTreeMap<Key, Box<OpenRequest>>,
    agenda: Agenda<Key>,
    pool: Pool<Key>,
    debounce: Throttle<Key>,
    last_ticket: Ticket,
    clock: Clock,
    /// The last annotation value. Flux notices a request only if its value is new.
    last_value: DateTime<Utc>,
}

/// On whose behalf an object is asked.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Group {
    CatchUp,
    /// One repository's.
    Of(Digest),
}

/// Everything that has been asked of one object and is not handled yet.
struct OpenRequest {
    group: Group,
    ticket: Ticket,
    due: Due,
    in_flight: bool,
    trouble: Option<Box<Trouble>>,
    /// When a request that has landed is no longer waited for.
    expires: Instant,
    /// When the first patch since the last answer landed.
    unanswered_since: Option<Instant>,
    /// The last request that wants Flux to start over. Every patch says so until that is handled.
    reset: Ticket,
    echo: Echo,
}

/// Patches that have failed in a row.
struct Trouble {
    count: u32,
    /// The last request before the last failure.
    ticket: Ticket,
    error: PatchError,
    /// The end of the pause that the API server has asked for.
    not_before: Instant,
}

/// When the next patch goes out.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    No,
    At(Instant),
    /// At the end of the debounce interval, whose next turn it then takes.
    Debounced(Instant),
    /// A second try at a fetch, which a new push's request replaces.
    Again(Instant),
    /// As soon as the pool has a place for it.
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

impl OpenRequest {
    fn lane(&self, key: &Key) -> Lane {
        let rank = match &self.trouble {
            _ if self.group == Group::CatchUp => Rank::Later,
            Some(trouble) if trouble.ticket == self.ticket => Rank::after(trouble.count),
            _ => Rank::News,
        };
        Lane::new(rank, key.namespace(), self.group)
    }

    /// Brings the next patch forward to `due`.
    fn hasten(&mut self, due: Due) {
        let replaces = match (self.due, due) {
            (Due::No, _) | (Due::Again(_), Due::Debounced(_)) => true,
            (Due::Queued, _) => false,
            (old, new) => new.time() < old.time(),
        };
        if replaces {
            self.due = due;
        }
    }
}

impl Requests {
    pub fn new(clock: Clock, now: Instant) -> Self {
        Self {
            open: BTreeMap::new(),
            agenda: Agenda::default(),
            pool: Pool::new(limits::PATCHES),
            debounce: Throttle::new(Duration::ZERO, 1, now),
            last_ticket: 0,
            clock,
            last_value: clock.wall(now),
        }
    }

    pub fn set_debounce(&mut self, interval: Duration, now: Instant) {
        self.debounce = Throttle::new(interval, 1, now);
    }

    /// Asks on behalf of a push: at once, or with the others at the end of the interval.
    pub fn ask_debounced(&mut self, key: &Key, group: Group, now: Instant) -> Ticket {
        let due = match self.open.get(key).map(|request| request.due) {
            Some(due @ (Due::Queued | Due::Debounced(_))) => due,
            _ => match self.debounce.pass(key, now) {
                Ok(()) => Due::At(now),
                Err(turn) => Due::Debounced(turn),
            },
        };
        self.ask(key, group, due, now)
    }

    /// The same for an object that has failed. An installer starts over even if Flux has given up.
    pub fn ask_to_retry(&mut self, key: &Key, group: Group, now: Instant) {
        let ticket = self.ask_debounced(key, group, now);
        if let Some(request) = self.open.get_mut(key)
            && key.kind.role == Role::Installer
        {
            request.reset = ticket;
        }
    }

    /// Asks because what the object waited for has happened.
    pub fn ask_now(&mut self, key: &Key, group: Group, now: Instant) -> Ticket {
        self.ask(key, group, Due::At(now), now)
    }

    /// Asks a source once more, after `delay`.
    pub fn ask_again(&mut self, key: &Key, group: Group, delay: Duration, now: Instant) {
        self.ask(key, group, Due::Again(now + delay), now);
    }

    fn ask(&mut self, key: &Key, group: Group, due: Due, now: Instant) -> Ticket {
        self.last_ticket += 1;
        let request = self.open.entry(key.clone()).or_insert_with(|| {
            Box::new(OpenRequest {
                group,
                ticket: 0,
                due: Due::No,
                in_flight: false,
                trouble: None,
                expires: now,
                unanswered_since: None,
                reset: 0,
                echo: Echo::default(),
            })
        });
        let lane = request.lane(key);
        request.group = group;
        request.ticket = self.last_ticket;
        if request.due == Due::Queued && request.lane(key) != lane {
            self.pool.withdraw(lane, key);
            self.pool.push(request.lane(key), key.clone());
        }
        request.expires = now + limits::FOLLOW;
        let before = request.due;
        request.hasten(due);
        if request.due != before {
            self.reschedule(key);
        }
        self.last_ticket
    }

    /// Whether a request to the object is waiting to be sent or handled.
    pub fn is_open(&self, key: &Key) -> bool {
        self.open
            .get(key)
            .is_some_and(|request| request.echo.handled < request.ticket)
    }

    /// Whether a request to the object is waiting to be sent.
    pub fn is_due(&self, key: &Key) -> bool {
        self.open
            .get(key)
            .is_some_and(|request| request.due != Due::No)
    }

    /// Since when Flux has owed us an answer for the object.
    pub fn unanswered_since(&self, key: &Key) -> Option<Instant> {
        self.open.get(key)?.unanswered_since
    }

    /// Why the last patch to the object failed, until one lands.
    pub fn error(&self, key: &Key) -> Option<&PatchError> {
        Some(&self.open.get(key)?.trouble.as_ref()?.error)
    }

    /// How many requests have not landed yet.
    pub fn unsent(&self) -> usize {
        self.open
            .values()
            .filter(|request| request.in_flight || request.due != Due::No)
            .count()
    }

    /// Whether a first try waits for its turn, so that a chore now would get ahead of it.
    pub fn is_busy(&self) -> bool {
        self.pool.has_news_waiting()
    }

    /// Takes a watch event.
    pub fn observe(&mut self, old: Option<&Object>, new: &Object, now: Instant) -> Heard {
        let Some(request) = self.open.get_mut(&new.key) else {
            return Heard::default();
        };
        let heard = request.echo.observe(old, new);
        if heard.is_answer() {
            request.unanswered_since = None;
        }
        if heard.lost && request.due == Due::No {
            request.due = Due::At(now);
        }
        self.reschedule(&new.key);
        heard
    }

    pub fn patched(&mut self, key: &Key, result: Result<(), PatchError>, now: Instant) {
        self.pool.end(key);
        let Some(request) = self.open.get_mut(key) else {
            return;
        };
        request.in_flight = false;
        let earlier = request.trouble.take().map_or(0, |trouble| trouble.count);
        if let Err(error) = result {
            let not_before = now + error.retry_after.unwrap_or_default();
            request.hasten(Due::At(now + retry_delay(earlier)));
            let count = earlier.saturating_add(1);
            request.trouble = Some(Box::new(Trouble {
                count,
                ticket: request.ticket,
                error,
                not_before,
            }));
        } else {
            request.unanswered_since.get_or_insert(now);
        }
        self.reschedule(key);
    }

    /// Repeats the unhandled requests in a feed, as a relist may have hidden what became of them.
    /// Not one that the object shows while it is at work: a new request could cancel that pass.
    pub fn repeat(&mut self, feed: &Feed, view: &View, now: Instant) {
        let is_under_way = |key: &Key, request: &OpenRequest| {
            request.echo.shown >= request.ticket
                && view
                    .get(key)
                    .is_some_and(|object| object.phase.is_running())
        };
        let is_in_doubt = |key: &Key, request: &OpenRequest| {
            feed.has(key) && request.due == Due::No && !is_under_way(key, request)
        };
        self.send_now(is_in_doubt, now);
    }

    /// Ends the debounce, and sends everything that is waiting.
    pub fn flush(&mut self, now: Instant) {
        self.set_debounce(Duration::ZERO, now);
        self.send_now(|_, request| request.due != Due::No, now);
    }

    fn send_now(&mut self, which: impl Fn(&Key, &OpenRequest) -> bool, now: Instant) {
        let mut keys = Vec::new();
        for (key, request) in &mut self.open {
            if which(key, request) {
                request.hasten(Due::At(now));
                keys.push(key.clone());
            }
        }
        for key in &keys {
            self.reschedule(key);
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.open.remove(key);
        self.agenda.set(key, None);
    }

    /// The next patch to send.
    pub fn poll(&mut self, now: Instant, versions: impl Fn(&Key) -> Versions) -> Option<Action> {
        while let Some(key) = self.agenda.pop(now) {
            self.enqueue(key, now);
        }
        let is_queued = |key: &Key| self.open.get(key).is_some_and(|it| it.due == Due::Queued);
        let key = self.pool.begin(is_queued)?;
        let request = self.open.get_mut(&key)?;
        self.last_value = self
            .clock
            .wall(now)
            .max(self.last_value + Duration::from_nanos(1));
        let time = self.last_value.to_rfc3339_opts(SecondsFormat::Nanos, true);
        let value = format!("{time}{}", versions(&key));
        request.echo.send(&value, request.ticket);
        request.due = Due::No;
        request.in_flight = true;
        let resets = request.echo.handled < request.reset;
        Some(Action::Patch { key, value, resets })
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.agenda.next()
    }

    fn enqueue(&mut self, key: Key, now: Instant) {
        let Some(request) = self.open.get_mut(&key) else {
            return;
        };
        match request.due {
            // Its time on the agenda was that of its expiry.
            Due::No => return self.forget(&key),
            Due::Debounced(_) => _ = self.debounce.pass(&key, now),
            Due::At(_) | Due::Again(_) | Due::Queued => {}
        }
        request.due = Due::Queued;
        self.pool.push(request.lane(&key), key);
    }

    fn reschedule(&mut self, key: &Key) {
        let Some(request) = self.open.get(key) else {
            return;
        };
        if request.in_flight {
            self.agenda.set(key, None);
        } else if request.echo.handled >= request.ticket {
            self.forget(key);
        } else if request.due == Due::No {
            self.agenda.set(key, Some(request.expires));
        } else {
            let mut time = request.due.time();
            if let (Some(time), Some(trouble)) = (&mut time, &request.trouble) {
                *time = trouble.not_before.max(*time);
            }
            self.agenda.set(key, time);
        }
    }
}

/// From 100 ms, doubling to 5 s.
pub fn backoff(earlier_tries: u32) -> Duration {
    let doubled = Duration::from_millis(100) * 2_u32.pow(earlier_tries.min(6));
    doubled.min(Duration::from_secs(5))
}

/// After two minutes the cause needs a person, so we try less often. A new push tries at once.
fn retry_delay(earlier_failures: u32) -> Duration {
    if earlier_failures >= 30 {
        Duration::from_secs(30)
    } else {
        backoff(earlier_failures)
    }
}
