//! What outlives a push, for each source that has been pushed to.

use super::{Lineage, PATIENCE};
use crate::{
    engine::requests::{Group, Requests, backoff},
    model::{Digest, Key, Object, Phase, Retry},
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
    /// The requests repeated since the last push: all pushes to a source share one backoff.
    pub tries: u32,
    /// When it first answered with an error, as it was asked to take in what it includes.
    first_miss: Option<Box<Instant>>,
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

    pub fn is_recovering(&self, source: &Key) -> bool {
        self.get(source)
            .is_some_and(|memory| memory.recovery.is_some())
    }

    /// The source has answered, and nobody wants another request.
    pub fn rest(&mut self, source: &Object, requests: &mut Requests, now: Instant) {
        if let Some(memory) = self.0.get_mut(&Digest::of(&source.key)) {
            memory.rest(source, requests, now);
        }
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

    /// The same with an error, though no push waits for it.
    pub fn refetch(&mut self, source: &Key, retry: Retry, requests: &mut Requests, now: Instant) {
        if self.recovery.is_some() || retry == Retry::Never {
            return;
        }
        let group = Group::Of(Digest::of(source));
        let first_miss = **self.first_miss.get_or_insert(Box::new(now));
        if now < first_miss + PATIENCE {
            self.ask_again(source, group, requests, now);
        } else {
            self.begin_recovery(group, first_miss);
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
        self.first_miss = None;
        let is_failing = matches!(source.phase, Phase::Failed(_)) && !source.suspended;
        match &self.recovery {
            Some(recovery) if is_failing && now < recovery.until => {
                requests.ask_again(&source.key, recovery.group, RECOVERY_PAUSE, now);
            }
            _ => self.recovery = None,
        }
    }
}
