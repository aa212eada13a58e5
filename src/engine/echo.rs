//! Telling from the watch whether Flux has handled a request of ours.
//!
//! The annotation has one slot. Flux copies into `lastHandledReconcileAt`, at the end of a pass, the value that the
//! slot had at its start. So any value that the slot took at or after ours proves a pass that began after our patch.

use super::remember;
use crate::model::{Digest, Object};
use std::collections::VecDeque;

/// Orders wishes for a request. A patch covers every ticket issued before it is sent.
pub type Ticket = u64;

/// Whether a watch event that shows `handled` answers the request with this ticket.
pub fn answers(handled: Option<Ticket>, ticket: Ticket) -> bool {
    handled.is_some_and(|handled| handled >= ticket)
}

#[derive(Default)]
pub struct Echo {
    /// Values that we sent and the watch has not shown yet.
    sent: VecDeque<(Digest, Ticket)>,
    /// Values that the slot has had since ours, each with the ticket that its echo would prove handled.
    trail: VecDeque<(Digest, Ticket)>,
    /// What our first value replaced. A pass may be running with it, so its return proves nothing.
    replaced: Option<Digest>,
    shown: Ticket,
    pub handled: Ticket,
}

/// What one watch event meant.
#[derive(Default)]
pub struct Heard {
    /// Every ticket up to this one is now handled.
    pub handled: Option<Ticket>,
    /// The slot lost our request before a pass took it.
    pub lost: bool,
}

impl Echo {
    pub fn send(&mut self, value: &str, ticket: Ticket) {
        remember(&mut self.sent, (Digest::of(value), ticket));
    }

    pub fn observe(&mut self, old: Option<&Object>, new: &Object) -> Heard {
        let (old_requested, old_handled) =
            old.map_or((None, None), |old| (old.requested, old.handled));
        let mut reverted = false;
        if new.requested != old_requested {
            let ours = self
                .sent
                .iter()
                .position(|(value, _)| Some(*value) == new.requested);
            if let Some((_, ticket)) = ours.and_then(|place| self.sent.remove(place)) {
                if self.trail.is_empty() {
                    self.replaced = old_requested;
                }
                self.shown = self.shown.max(ticket);
            }
            reverted = [None, old_handled, self.replaced].contains(&new.requested)
                || self.proof(new.requested).is_some();
            if let Some(value) = new
                .requested
                .filter(|_| !reverted && self.shown > self.handled)
            {
                remember(&mut self.trail, (value, self.shown));
            }
        }
        let handled = self
            .proof(new.handled)
            .filter(|ticket| new.handled != old_handled && *ticket > self.handled);
        self.handled = handled.unwrap_or(self.handled);
        Heard {
            handled,
            lost: reverted && self.shown > self.handled,
        }
    }

    /// The ticket that an echo of this value would prove handled.
    fn proof(&self, value: Option<Digest>) -> Option<Ticket> {
        self.trail
            .iter()
            .find(|(seen, _)| Some(*seen) == value)
            .map(|(_, ticket)| *ticket)
    }
}
