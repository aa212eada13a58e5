//! Telling from the watch whether Flux has handled a request of ours.
//!
//! The annotation has one slot. At the end of a pass, Flux echoes in the status the value that the
//! slot had at its start. So any value that the slot took at or after ours proves a pass that began
//! after our patch.

use crate::{
    engine::recent::Recent,
    model::{Digest, Object},
};

/// Orders the wishes for a request. A patch covers every ticket issued before it is sent.
pub type Ticket = u64;

#[derive(Default)]
pub struct Echo {
    /// What we sent and the watch has not shown yet.
    sent: Recent<Sent>,
    /// The values that the slot has had since ours, each with the ticket that its echo proves.
    trail: Recent<(Digest, Ticket)>,
    /// What our first value replaced. A pass may be running with it, so its echo proves nothing.
    replaced: Option<Digest>,
    /// The newest ticket whose patch the watch has shown.
    pub shown: Ticket,
    pub handled: Ticket,
}

struct Sent {
    value: Digest,
    ticket: Ticket,
}

/// What one watch event says of our requests to its object.
#[derive(Clone, Copy, Default)]
pub struct Heard {
    /// Every ticket up to this one is handled, and this very event shows the end of that pass.
    handled: Option<Ticket>,
    /// The slot lost our request before a pass took it.
    pub(super) lost: bool,
}

impl Heard {
    pub fn answers(&self, ticket: Ticket) -> bool {
        self.handled.is_some_and(|handled| handled >= ticket)
    }

    pub fn is_answer(&self) -> bool {
        self.handled.is_some()
    }
}

impl Echo {
    pub fn send(&mut self, value: &str, ticket: Ticket) {
        self.sent.push(Sent {
            value: Digest::of(value),
            ticket,
        });
    }

    pub fn observe(&mut self, old: Option<&Object>, new: &Object) -> Heard {
        let old_requested = old.and_then(|old| old.requested);
        let old_handled = old.and_then(|old| old.handled);
        let mut heard = Heard::default();

        let mut reverted = false;
        if new.requested != old_requested {
            if let Some(ours) = self.sent.take(|sent| Some(sent.value) == new.requested) {
                if self.trail.is_empty() {
                    self.replaced = old_requested;
                }
                self.shown = self.shown.max(ours.ticket);
            }
            // An empty slot is never echoed, and the echo of a value that the slot has had before
            // may be that of an earlier pass. Either way our open request will get no answer.
            reverted = [None, old_handled, self.replaced].contains(&new.requested)
                || self.proof(new.requested).is_some();
            // Any other value, ours or a later writer's, stands for all that we have asked so far.
            if let Some(value) = new.requested
                && !reverted
                && self.shown > self.handled
            {
                self.trail.push((value, self.shown));
            }
        }

        if new.handled != old_handled
            && let Some(ticket) = self.proof(new.handled)
            && ticket > self.handled
        {
            self.handled = ticket;
            heard.handled = Some(ticket);
        }
        heard.lost = reverted && self.shown > self.handled;
        heard
    }

    /// The ticket that an echo of this value would prove handled.
    fn proof(&self, value: Option<Digest>) -> Option<Ticket> {
        let (_, ticket) = self.trail.iter().find(|(seen, _)| Some(*seen) == value)?;
        Some(*ticket)
    }
}
