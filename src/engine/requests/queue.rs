//! Requests that wait for a free connection.

use crate::model::{Digest, Key};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
};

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
    waiting: BTreeMap<Group, VecDeque<Key>>,
    served_last: Group,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn push(&mut self, group: Group, key: Key) {
        let keys = self
            .waiting
            .entry(group)
            .or_insert_with(|| VecDeque::with_capacity(1));
        keys.push_back(key);
    }

    pub fn pop(&mut self) -> Option<Key> {
        let mut later = self
            .waiting
            .range((Bound::Excluded(self.served_last), Bound::Unbounded));
        let (&group, _) = later.next().or_else(|| self.waiting.first_key_value())?;
        self.served_last = group;
        let keys = self.waiting.get_mut(&group)?;
        let key = keys.pop_front();
        if keys.is_empty() {
            self.waiting.remove(&group);
        }
        key
    }
}
