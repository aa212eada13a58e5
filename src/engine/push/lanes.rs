//! Bounding the pushes that we follow.
//!
//! A lane is the pushes with the same targets and scope, any of which does the others' work. So a
//! flood fills only its own lane, and never has to be refused.

use crate::{model::Digest, report::Id, support::limits};
use std::collections::BTreeMap;

pub type Lane = Digest;

/// The pushes that nobody waits for.
#[derive(Default)]
pub struct Lanes {
    lane_of: BTreeMap<Id, Lane>,
    /// Oldest first.
    lanes: BTreeMap<Lane, Vec<Id>>,
}

impl Lanes {
    /// Adds a push, and names the one to give up if there are now too many.
    ///
    /// In a full lane that is one from the middle: the oldest must get to their end however long a
    /// flood lasts, and any of the newest may be the ref's tip, as notices can overtake each other.
    /// A twin of `id` goes first.
    pub fn enter(&mut self, id: Id, lane: Lane, is_twin: impl Fn(Id) -> bool) -> Option<Id> {
        self.lane_of.insert(id, lane);
        let ids = self.lanes.entry(lane).or_default();
        ids.insert(ids.partition_point(|other| *other < id), id);
        match &ids[..] {
            [older @ .., _] if older.len() >= limits::PUSHES_PER_LANE => {
                let middle = &older[older.len() / 2..];
                middle
                    .iter()
                    .find(|other| is_twin(**other))
                    .or(middle.first())
                    .copied()
            }
            _ if self.lane_of.len() <= limits::PUSHES => None,
            [.., previous, _] => Some(*previous),
            _ => self.lane_of.keys().next().copied(),
        }
    }

    pub fn leave(&mut self, id: Id) {
        let Some(lane) = self.lane_of.remove(&id) else {
            return;
        };
        let ids = self.lanes.entry(lane).or_default();
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            self.lanes.remove(&lane);
        }
    }

    pub fn is_empty(&self, lane: Lane) -> bool {
        !self.lanes.contains_key(&lane)
    }
}
