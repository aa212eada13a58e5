//! Who cares about an object, so that an event finds them without a search.

use crate::{
    model::{Digest, Key},
    report::Id,
};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Index(BTreeSet<(Digest, Id)>);

impl Index {
    pub fn add(&mut self, key: &Key, id: Id) {
        self.0.insert((Digest::of(key), id));
    }

    pub fn remove(&mut self, key: &Key, id: Id) {
        self.0.remove(&(Digest::of(key), id));
    }

    /// Oldest first.
    pub fn get(&self, key: &Key) -> impl Iterator<Item = Id> + use<'_> {
        let key = Digest::of(key);
        self.0
            .range((key, Id(0))..=(key, Id(u64::MAX)))
            .map(|(_, id)| *id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
