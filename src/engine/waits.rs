//! Callers who stay for an answer.

use super::{
    echo::{Ticket, answers},
    requests::Requests,
    rollout::Rollout,
};
use crate::{
    model::{Key, View},
    report::{Id, Outcome, Report, State, Target, Why},
};
use std::{
    borrow::Cow,
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// How long a legacy route waits for Flux.
const POKE_TIME: Duration = Duration::from_secs(60);

/// Someone who waits for a push's outcome.
pub struct Waiter {
    pub deadline: Instant,
    /// A target that we may not patch.
    pub forbidden: Option<Key>,
    told: BTreeMap<Key, (State, Option<Cow<'static, str>>)>,
}

impl Waiter {
    pub fn new(deadline: Instant) -> Self {
        Self {
            deadline,
            forbidden: None,
            told: BTreeMap::new(),
        }
    }

    /// The targets whose state or reason is new to the waiter. Plain `pending` is where all start, and no news.
    pub fn news(&mut self, targets: &[Target]) -> impl Iterator<Item = Target> {
        let is_news = |target: &&Target| {
            let now = (
                target.state,
                target.why.as_ref().map(|why| why.reason.clone()),
            );
            now != (State::Pending, None)
                && self.told.insert(target.key.clone(), now.clone()) != Some(now)
        };
        targets.iter().filter(is_news).cloned()
    }

    /// The answer for a waiter who cannot wait for the push to end.
    pub fn early_answer(
        &self,
        rollout: &Rollout,
        mut targets: Vec<Target>,
        requests: &Requests,
        now: Instant,
    ) -> Option<Report> {
        if let Some(target) = targets
            .iter_mut()
            .find(|target| Some(&target.key) == self.forbidden.as_ref())
        {
            *target = forbidden(&target.key, requests);
        } else if now < self.deadline {
            return None;
        }
        let failed = targets.iter().any(|target| target.state == State::Failed);
        Some(rollout.report(
            if failed {
                Outcome::Failed
            } else {
                Outcome::Timeout
            },
            targets,
            now,
        ))
    }
}

/// A call to a legacy route, which waits only until Flux has handled its request.
pub struct Poke {
    pub key: Key,
    pub deadline: Instant,
    ticket: Ticket,
    handled: bool,
    forbidden: bool,
}

impl Poke {
    pub fn new(key: &Key, ticket: Ticket, now: Instant) -> Self {
        Self {
            key: key.clone(),
            deadline: now + POKE_TIME,
            ticket,
            handled: false,
            forbidden: false,
        }
    }

    pub fn observe(&mut self, handled: Option<Ticket>) {
        self.handled |= answers(handled, self.ticket);
    }

    pub fn forbid(&mut self) {
        self.forbidden = true;
    }

    pub fn answer(&self, id: Id, view: &View, requests: &Requests, now: Instant) -> Option<Report> {
        let (outcome, target) = if self.handled {
            (Outcome::Handled, Target::new(&self.key, State::Handled))
        } else if view.get(&self.key).is_none() {
            (Outcome::Ignored, Target::not_found(&self.key))
        } else if self.forbidden {
            (Outcome::Failed, forbidden(&self.key, requests))
        } else if now >= self.deadline {
            let why = Why::new(
                "Timeout",
                format!(
                    "Flux has not handled the request after {} s",
                    POKE_TIME.as_secs()
                ),
            );
            (
                Outcome::Timeout,
                Target::new(&self.key, State::Pending).because(why),
            )
        } else {
            return None;
        };
        let why = target.blame();
        Some(
            Report::new(id, outcome, "", vec![target])
                .because(why)
                .after(now + POKE_TIME - self.deadline),
        )
    }
}

fn forbidden(key: &Key, requests: &Requests) -> Target {
    let message = requests
        .error(key)
        .map_or("fluxhook may not patch it", |error| &error.message);
    Target::new(key, State::Failed).because(Why::new("Forbidden", message))
}
