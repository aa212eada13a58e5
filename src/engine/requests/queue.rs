//! Requests that wait for a free connection.

use crate::model::{Digest, Key};
use std::collections::BTreeMap;

/// The requests of one group wait behind each other, and groups take turns.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    #[default]
    CatchUp,
    /// One repository's.
    Of(Digest),
}

#[derive(Default)]
pub struct Queue {
    /// By group, and in the order in which they came.
    waiting: BTreeMap<(Group, u64), Key>,
    pushed: u64,
    served_last: Group,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn push(&mut self, group: Group, key: Key) {
        self.pushed += 1;
        self.waiting.insert((group, self.pushed), key);
    }

    pub fn pop(&mut self) -> Option<Key> {
        let mut later_groups = self.waiting.range((self.served_last, u64::MAX)..);
        let (&place, _) = later_groups.next().or(self.waiting.first_key_value())?;
        (self.served_last, _) = place;
        self.waiting.remove(&place)
    }
}
