//! Bounding the pushes that we follow. A lane is the pushes with the same targets and scope, any of which does the
//! others' work; so a flood fills only its own lane, and never has to be refused.

use crate::{limits, report::Id};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Lanes {
    lane_of: BTreeMap<Id, u64>,
    /// The pushes of each lane that nobody waits for, oldest first.
    lanes: BTreeMap<u64, Vec<Id>>,
}

impl Lanes {
    pub fn assign(&mut self, id: Id, lane: u64) {
        self.lane_of.insert(id, lane);
    }

    /// Counts a push against its lane, and names the one to give up if the lane is now over its size.
    ///
    /// That is one from the middle: the oldest must get to their end however long a flood lasts, and any of the
    /// newest may be the ref's tip, as notices can overtake each other. Among the newest, a twin of `id` goes first.
    pub fn enter(&mut self, id: Id, crowded: bool, is_twin: impl Fn(Id) -> bool) -> Option<Id> {
        let lane = self.lanes.entry(*self.lane_of.get(&id)?).or_default();
        lane.insert(lane.partition_point(|other| *other < id), id);
        let size = if crowded { 2 } else { limits::PUSHES_PER_LANE };
        let newer = lane.get(size / 2..lane.len() - 1).filter(|_| lane.len() > size)?;
        newer.iter().find(|other| is_twin(**other)).or(newer.first()).copied()
    }

    pub fn leave(&mut self, id: Id) {
        let Some(lane) = self.lane_of.remove(&id) else { return };
        let Some(ids) = self.lanes.get_mut(&lane) else { return };
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            self.lanes.remove(&lane);
        }
    }
}
