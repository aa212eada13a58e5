//! What a waiter has been told of each target, so that it hears only news.

use crate::{api::State, model::Digest, report::Target};
use std::{num::NonZeroU32, sync::Arc};

/// It has only digests, as each of a hundred waiters may have its own. They are sorted by the
/// target's, in less than half the space of a map.
#[derive(Default)]
pub struct Progress(Vec<(Digest, Told)>);

#[derive(PartialEq)]
struct Told {
    state: State,
    why: Option<NonZeroU32>,
    changed: Option<bool>,
}

impl Progress {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The target as the waiter should hear of it, if that is news.
    ///
    /// Progress never steps back. Flux's status does, between the writes that end a pass, and when
    /// an object has a second pass.
    pub fn news(&mut self, target: &Arc<Target>) -> Option<Arc<Target>> {
        if target.is_untold() {
            return None;
        }
        let mut told = Told {
            state: target.state,
            why: target
                .why
                .as_ref()
                .and_then(|why| NonZeroU32::new(Digest::of((&why.reason, &why.message)).half())),
            changed: target.changed,
        };
        let key = Digest::of(&target.key);
        let place = self.0.binary_search_by_key(&key, |(key, _)| *key);
        if let Ok(place) = place {
            let (_, before) = &self.0[place];
            if rank(told.state) < rank(before.state) {
                let is_done = !before.state.is_outstanding();
                if told.why.is_none() || is_done {
                    return None;
                }
                told.state = before.state;
            }
            let has_only_lost_its_reason = told.state == before.state
                && told.state.is_outstanding()
                && told.why.is_none()
                && told.changed == before.changed;
            if told == *before || has_only_lost_its_reason {
                return None;
            }
        }
        let mut news = target.clone();
        if news.state != told.state {
            Arc::make_mut(&mut news).state = told.state;
        }
        match place {
            Ok(place) => self.0[place] = (key, told),
            Err(place) => self.0.insert(place, (key, told)),
        }
        Some(news)
    }
}

fn rank(state: State) -> u8 {
    match state {
        State::Pending => 0,
        State::Waiting => 1,
        State::Applying => 2,
        State::Checking => 3,
        State::Failed | State::Fetched | State::Applied | State::Handled | State::Skipped => 4,
    }
}
