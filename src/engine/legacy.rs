//! Calls to the legacy routes, which wait only until Flux has handled their request.

use super::{
    Action, Context,
    requests::{Group, Heard, Ticket},
};
use crate::{
    api::{Outcome, State, Why},
    model::{Digest, Key, PatchError},
    report::{Id, Report, Target},
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// How long a call waits for Flux.
const TIMEOUT: Duration = Duration::from_secs(60);

/// No more than there may be waiters. Oldest first.
#[derive(Default)]
pub struct LegacyCalls(BTreeMap<Id, Call>);

struct Call {
    key: Key,
    ticket: Ticket,
    started: Instant,
}

impl LegacyCalls {
    pub fn begin(&mut self, id: Id, key: &Key, cx: &mut Context) {
        let ticket = cx
            .requests
            .ask_debounced(key, Group::Of(Digest::of(key)), cx.now);
        self.0.insert(
            id,
            Call {
                key: key.clone(),
                ticket,
                started: cx.now,
            },
        );
    }

    pub fn abandon(&mut self, id: Id) {
        self.0.remove(&id);
    }

    pub fn observe(&mut self, key: &Key, heard: Heard, cx: &mut Context) {
        let is_handled = |call: &Call| call.key == *key && heard.answers(call.ticket);
        self.answer(
            is_handled,
            Outcome::Handled,
            |key| Target::new(key, State::Handled),
            cx,
        );
    }

    pub fn observe_deletion(&mut self, key: &Key, cx: &mut Context) {
        self.answer(
            |call| call.key == *key,
            Outcome::Ignored,
            Target::not_found,
            cx,
        );
    }

    pub fn observe_refusal(&mut self, key: &Key, error: &PatchError, cx: &mut Context) {
        let refused = |key: &Key| Target::new(key, State::Failed).because(error.into());
        self.answer(|call| call.key == *key, Outcome::Failed, refused, cx);
    }

    pub fn poll(&mut self, cx: &mut Context) {
        let now = cx.now;
        let unhandled = |key: &Key| {
            let message = format!(
                "Flux has not handled the request after {} s",
                TIMEOUT.as_secs()
            );
            Target::new(key, State::Pending).because(Why::new("Timeout", message))
        };
        self.answer(
            |call| call.started + TIMEOUT <= now,
            Outcome::Timeout,
            unhandled,
            cx,
        );
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0.values().map(|call| call.started + TIMEOUT).min()
    }

    fn answer(
        &mut self,
        which: impl Fn(&Call) -> bool,
        outcome: Outcome,
        target: impl Fn(&Key) -> Target,
        cx: &mut Context,
    ) {
        for (id, call) in self.0.extract_if(.., |_, call| which(call)) {
            let target = target(&call.key);
            let why = target.blame();
            let report = Report::new(id, outcome, "", vec![target]).because(why);
            cx.actions.push(Action::Answer {
                id,
                report: report.between(call.started, cx.now),
            });
        }
    }
}
