//! Bounding the pushes that we follow.
//!
//! A lane is the pushes with the same targets and scope, any of which does the others' work. So a
//! flood fills only its own lane, and never has to be refused.

use crate::{model::Digest, report::Id, support::limits};
use std::{cmp::Reverse, collections::BTreeMap};

pub type Lane = Digest;

/// The pushes that nobody waits for.
#[derive(Default)]
pub struct Lanes {
    lane_of: BTreeMap<Id, Lane>,
    /// Oldest first.
    lanes: BTreeMap<Lane, Vec<Id>>,
    /// About how many bytes each holds, and their sum.
    sizes: BTreeMap<Id, usize>,
    size: usize,
}

impl Lanes {
    /// Adds a push, and names the one to give up if there are now too many.
    ///
    /// In a full lane that is one from the middle: the oldest must get to their end however long a
    /// flood lasts, and any of the newest may be the ref's tip, as notices can overtake each other.
    /// A twin of `id` goes first.
    ///
    /// If they hold too much, it is the largest, which frees at least as much as `id` has added.
    pub fn enter(
        &mut self,
        id: Id,
        lane: Lane,
        size: usize,
        is_twin: impl Fn(Id) -> bool,
    ) -> Option<Id> {
        self.sizes.insert(id, size);
        self.size += size;
        self.lane_of.insert(id, lane);
        let ids = self.lanes.entry(lane).or_default();
        ids.insert(ids.partition_point(|other| *other < id), id);
        let crowded_out = match &ids[..] {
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
        };
        let freed = crowded_out.and_then(|id| self.sizes.get(&id)).unwrap_or(&0);
        if self.size - freed <= limits::PUSHES_SIZE {
            return crowded_out;
        }
        let largest = self
            .sizes
            .iter()
            .max_by_key(|(id, size)| (**size, Reverse(**id)));
        largest.map(|(id, _)| *id)
    }

    pub fn leave(&mut self, id: Id) {
        let Some(lane) = self.lane_of.remove(&id) else {
            return;
        };
        self.size -= self.sizes.remove(&id).unwrap_or_default();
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds a push in a lane of its own, and gives up the one that is named.
    fn enter(lanes: &mut Lanes, id: u64, size: usize) -> Option<u64> {
        let given_up = lanes.enter(Id(id), Digest::of(id), size, |_| false)?;
        lanes.leave(given_up);
        Some(given_up.0)
    }

    #[test]
    fn large_pushes_crowd_out_the_oldest_of_their_own_size_and_no_small_one() {
        let mut lanes = Lanes::default();
        let third = limits::PUSHES_SIZE / 3;
        let sizes = [500, third, third, third, third, 500];
        let given_up = Vec::from_iter(
            (0..)
                .zip(sizes)
                .map(|(id, size)| enter(&mut lanes, id, size)),
        );
        assert_eq!(given_up, [None, None, None, Some(1), Some(2), None]);
    }
}
