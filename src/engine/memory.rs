//! What outlives a push, for each source that has been pushed to or has moved.

use super::{
    lineage::Lineage,
    requests::{Group, Requests, backoff},
};
use crate::model::{Key, Object};
use std::time::{Duration, Instant};

/// How often a source that was left with an error is asked: each failure has doubled Flux's own pause.
const NURSING: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Memory {
    pub lineage: Lineage,
    /// Requests repeated since the last push: all pushes to a source share one backoff.
    pub tries: u32,
    /// Until when to ask a source that was left with an error.
    pub nursing: Option<(Group, Instant)>,
}

impl Memory {
    /// The source has answered without the commit.
    pub fn ask_again(&mut self, source: &Key, group: Group, requests: &mut Requests, now: Instant) {
        self.tries += u32::from(requests.ask_again(source, group, backoff(self.tries), now));
    }

    /// The source has answered, and no push needs another request.
    pub fn nurse(&mut self, source: &Object, requests: &mut Requests, now: Instant) {
        self.tries = 0;
        self.nursing
            .take_if(|(_, until)| source.failure().is_none() || source.suspended || now >= *until);
        if let Some((group, _)) = self.nursing {
            requests.ask_again(&source.key, group, NURSING, now);
        }
    }
}
