//! The evidence that a node has failed for good, where Flux itself never gives up.
//!
//! An attempt may fail for something that the same commit brings a moment later, such as a CRD.
//! So a failure is final only if its attempt began after everything else had come to rest.

use super::node::Tick;
use crate::model::{Failure, Retry};
use std::{sync::Arc, time::Instant};

/// Where the next attempt is only moments away, this many must fail: one may be a hiccup.
const ENOUGH: u32 = 3;

#[derive(Default)]
pub struct Attempts {
    /// The latest failed attempt that we saw from its start.
    last: Option<Attempt>,
    /// How many of those there were.
    seen: u32,
    /// When the attempt that is running began, if we saw that.
    pub running: Option<Tick>,
    /// Answers that were neither success nor failure. Each doubles the pause before we ask again.
    pub inconclusive: u32,
    /// When a source that we keep asking first answered with an error.
    pub first_miss: Option<Instant>,
}

struct Attempt {
    began: Tick,
    failure: Arc<Failure>,
}

impl Attempts {
    pub fn record(&mut self, began: Tick, failure: &Arc<Failure>) {
        self.seen += 1;
        self.last = Some(Attempt {
            began,
            failure: failure.clone(),
        });
    }

    /// Flux writes its count, and what it will do next, some moments after the failure itself.
    pub fn amend(&mut self, failure: &Arc<Failure>) {
        if let Some(last) = &mut self.last {
            last.failure = failure.clone();
        }
    }

    pub fn forget_failure(&mut self) {
        self.last = None;
    }

    pub fn failure(&self) -> Option<&Arc<Failure>> {
        self.last.as_ref().map(|last| &last.failure)
    }

    /// Flux's own count, if it keeps one.
    pub fn count(&self) -> u32 {
        self.failure()
            .and_then(|failure| failure.attempts)
            .unwrap_or(self.seen)
    }

    pub fn is_final(&self, last_progress: Tick) -> bool {
        let Some(last) = &self.last else { return false };
        last.began >= last_progress && is_enough(last.failure.retry, self.count())
    }
}

/// Whether a failure that we did not see happen looks final.
pub fn looks_final(failure: &Failure) -> bool {
    is_enough(failure.retry, failure.attempts.unwrap_or(ENOUGH))
}

fn is_enough(retry: Retry, attempts: u32) -> bool {
    match retry {
        Retry::Never | Retry::Late => true,
        Retry::Soon => attempts >= ENOUGH,
        // Flux will say when it has given up.
        Retry::Limited => false,
    }
}
