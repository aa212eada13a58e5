//! What a waiter has been told of each target, so that it hears only news.

use crate::{
    api::{State, Why},
    model::Key,
    report::Target,
};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Default)]
pub struct Progress(BTreeMap<Key, Told>);

#[derive(PartialEq)]
struct Told {
    state: State,
    why: Option<Arc<Why>>,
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
    pub fn news(&mut self, target: &Target) -> Option<Target> {
        if target.is_untold() {
            return None;
        }
        let mut told = Told {
            state: target.state,
            why: target.why.clone(),
            changed: target.changed,
        };
        if let Some(before) = self.0.get(&target.key) {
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
        let news = Target {
            state: told.state,
            ..target.clone()
        };
        self.0.insert(target.key.clone(), told);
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
