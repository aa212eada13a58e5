//! The users of a source that the config lists. Each gets one request for each push, once Flux's
//! own pass is over.

use crate::{
    engine::{Context, requests::Group},
    judge::Judge,
    model::{Key, Phase, Retry},
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// Flux begins a pass within this time of a new revision, if it is going to.
const QUIET: Duration = Duration::from_secs(1);

/// Each with the time from which it may be asked.
#[derive(Default)]
pub struct Listed(BTreeMap<Key, Instant>);

impl Listed {
    pub fn add(&mut self, key: &Key, now: Instant) {
        self.0.entry(key.clone()).or_insert(now + QUIET);
    }

    /// It has been asked for another reason.
    pub fn remove(&mut self, key: &Key) {
        self.0.remove(key);
    }

    /// Returns when the next is due.
    pub fn poll(&mut self, judge: &Judge, group: Group, cx: &mut Context) -> Option<Instant> {
        self.0.retain(|key, due| {
            let Some(object) = cx.view.get(key).filter(|it| !it.suspended && !it.leaving) else {
                return false;
            };
            if judge.waits_for(key) && !cx.draining {
                *due = cx.now;
                // Another pass would repeat a failed health check in full, ahead of the fix.
                return !(judge.has_failed(key)
                    && matches!(&object.phase, Phase::Failed(it) if it.retry == Retry::Costly));
            }
            let is_due = cx.draining || *due <= cx.now;
            if is_due {
                cx.requests.ask_debounced(key, group, cx.now);
            }
            !is_due
        });
        self.0.values().copied().filter(|due| *due > cx.now).min()
    }
}
