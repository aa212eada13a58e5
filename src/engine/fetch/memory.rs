//! What outlives a push, for each source that has been pushed to or has moved.

use super::Lineage;
use crate::{
    api::Outcome,
    engine::{
        requests::{Group, Requests, backoff},
        since::Since,
    },
    model::{Digest, Key, Object, Phase, Time},
    support::limits,
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// How often a source that was left with an error is asked. Each of our tries has doubled Flux's
/// own pause, which may now be a quarter of an hour.
const RECOVERY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Memories(BTreeMap<Digest, Box<Memory>>);

#[derive(Default)]
pub struct Memory {
    pub lineage: Lineage,
    /// The latest time at which the source is known to have had its present revision. The next
    /// revision cannot have come before it.
    pub still_old: Option<Time>,
    /// What the operator has been told of the present revision.
    pub announced: Option<Outcome>,
    /// The requests repeated since the last push: all pushes to a source share one backoff.
    pub tries: u32,
    recovery: Option<Box<Recovery>>,
}

/// Asking a source that was left with an error, until it has none.
struct Recovery {
    group: Group,
    until: Instant,
}

impl Memories {
    pub fn get(&self, source: &Key) -> Option<&Memory> {
        self.0.get(&Digest::of(source)).map(|memory| &**memory)
    }

    pub fn of(&mut self, source: &Key) -> &mut Memory {
        self.0.entry(Digest::of(source)).or_default()
    }

    pub fn forget(&mut self, source: &Key) {
        self.0.remove(&Digest::of(source));
    }

    /// We have begun to watch objects that we did not see while the revisions so far came.
    pub fn unwitness(&mut self) {
        for memory in self.0.values_mut() {
            memory.lineage.unwitness();
        }
    }

    /// The source has answered, and nobody wants another request.
    pub fn rest(&mut self, source: &Object, requests: &mut Requests, now: Instant) {
        if let Some(memory) = self.0.get_mut(&Digest::of(&source.key)) {
            memory.rest(source, requests, now);
        }
    }

    /// When a source came to its present revision.
    pub fn since(&self, source: &Object) -> Since {
        let seen = self
            .get(&source.key)
            .and_then(|memory| memory.lineage.present);
        seen.unwrap_or_else(|| Since::found(source))
    }
}

impl Memory {
    /// The source has answered without what was wanted of it.
    pub fn ask_again(&mut self, source: &Key, group: Group, requests: &mut Requests, now: Instant) {
        if !requests.is_open(source) {
            requests.ask_again(source, group, backoff(self.tries), now);
            self.tries += 1;
        }
    }

    /// We have given up on the source, which has been failing since `began`.
    pub fn begin_recovery(&mut self, group: Group, began: Instant) {
        self.recovery = Some(Box::new(Recovery {
            group,
            until: began + limits::FOLLOW,
        }));
    }

    fn rest(&mut self, source: &Object, requests: &mut Requests, now: Instant) {
        self.tries = 0;
        let is_failing = matches!(source.phase, Phase::Failed(_)) && !source.suspended;
        match &self.recovery {
            Some(recovery) if is_failing && now < recovery.until => {
                requests.ask_again(&source.key, recovery.group, RECOVERY_PAUSE, now);
            }
            _ => self.recovery = None,
        }
    }
}
