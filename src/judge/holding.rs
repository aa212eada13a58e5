//! What the judge keeps of one object that is not live.

use super::{History, proof::Proof, state::State, workloads::Culprit};
use crate::model::{Digest, Entry, Failure, Fingerprint, Key, Object, Revisions, Tick, View};
use std::{sync::Arc, time::Instant};

pub struct Holding {
    /// Those that it holds back. It may hold none.
    pub revisions: Revisions,
    /// Those, and the ones that whatever waits for it holds.
    pub needed_for: Revisions,
    /// Those that it held when it was given something newer.
    pub overtaken: Revisions,
    pub fingerprint: Fingerprint,
    /// Since when it has not been live with this fingerprint.
    pub since: Instant,
    /// It has been failing, so whatever waited for it may fare better once it is live.
    pub was_failing: bool,
    /// It had failed for good, when it was last seen at work.
    pub has_failed: bool,
    /// It was being removed, so its end gives it nothing new.
    pub was_leaving: bool,
    /// It is gone, and the view has what became of its children.
    pub has_listed_orphans: bool,
    pub proof: Proof,
    pub culprit: Option<Culprit>,
    /// When its dependencies had last changed, as of the last time that we woke it.
    pub woken_for: Tick,
    /// When the health check began for which we have asked the consumers of its Secrets.
    pub asked_consumers_for: Tick,
    /// The generation for which we have had its index refreshed.
    pub refreshed_index_for: Option<i64>,
    was_ready: Option<WasReady>,
}

/// A user of the source was Ready on an earlier revision. Under steady pushes that lasts only a
/// moment.
struct WasReady {
    /// That revision, and those before it.
    revisions: Revisions,
    /// All else that it had been given.
    given: Digest,
}

impl Holding {
    pub fn new(fingerprint: Fingerprint, now: Instant) -> Self {
        Self {
            revisions: Revisions::NONE,
            needed_for: Revisions::NONE,
            overtaken: Revisions::NONE,
            fingerprint,
            since: now,
            was_failing: false,
            has_failed: false,
            was_leaving: false,
            has_listed_orphans: false,
            proof: Proof::new(now),
            culprit: None,
            woken_for: 0,
            asked_consumers_for: 0,
            refreshed_index_for: None,
            was_ready: None,
        }
    }

    /// As another process has left it. `failure`: what Flux says now.
    pub fn recorded(entry: &Entry, failure: Option<&Arc<Failure>>, now: Instant) -> Self {
        let mut holding = Self::new(entry.fingerprint, now);
        if let Some(failed) = &entry.failed {
            holding.was_failing = true;
            holding.has_failed = failed.is_final;
            holding.proof.take_recorded(failed, failure);
        }
        holding.has_failed |= entry.is_suspended && !entry.holds.is_empty();
        holding
    }

    /// It has been given something new, so nothing that it did before is evidence.
    pub fn renew(&mut self, fingerprint: Fingerprint, now: Instant) {
        if fingerprint != self.fingerprint {
            self.fingerprint = fingerprint;
            self.overtaken |= self.revisions;
            self.since = now;
            self.has_failed = false;
            self.proof = Proof::new(now);
            self.culprit = None;
            self.woken_for = 0;
        }
    }

    /// It has failed, and has been suspended or deleted since. So no request could settle a doubt.
    pub fn failed(mut self) -> Self {
        self.has_failed = true;
        self.proof.drop_doubt();
        self
    }

    pub fn forget(&mut self, old: Revisions) {
        self.revisions = self.revisions - old;
        self.needed_for = self.needed_for - old;
        self.overtaken = self.overtaken - old;
        if let Some(ready) = &mut self.was_ready {
            ready.revisions = ready.revisions - old;
        }
    }

    /// Notes it if the object would be live, were the source still at the revision that it took.
    pub fn note_ready(&mut self, object: &Object, source: &Key, history: &History, view: &View) {
        let taken = match &object.inputs[..] {
            [input] if input.key == *source => input.taken.revision(),
            _ => None,
        };
        let Some(taken) = taken.and_then(|it| history.find_revision(it)) else {
            return;
        };
        if object.is_ready() && view.has_answered(object) && !view.is_recovering(object) {
            self.was_ready = Some(WasReady {
                revisions: history.all() - history.after(taken),
                given: given(object, view),
            });
        }
    }

    /// The earlier revisions that it is through with, but for the list of its children.
    pub fn through_with(&self, object: &Object, history: &History, view: &View) -> Revisions {
        match &self.was_ready {
            Some(ready)
                if !ready.revisions.meets(history.present())
                    && ready.given == given(object, view) =>
            {
                ready.revisions
            }
            _ => Revisions::NONE,
        }
    }

    /// Whether it passes its revisions on. A failure that lasts does not, or it would be blamed for
    /// all later trouble below it.
    pub fn offers(&self, state: State) -> Revisions {
        let is_idle = matches!(
            state,
            State::Failing | State::Waiting | State::Suspended | State::Gone
        );
        if self.has_failed && is_idle {
            Revisions::NONE
        } else {
            self.revisions
        }
    }
}

fn given(object: &Object, view: &View) -> Digest {
    Digest::of((object.spec(), view.versions(object).untold()))
}
