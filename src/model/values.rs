//! When the values that an object manages were last edited, where we have had reason to ask.

use super::{Digest, Key, Time};
use std::collections::BTreeMap;

/// By owner. Its entry holds until it builds something else.
#[derive(Default)]
pub struct ValueEdits(BTreeMap<Key, BTreeMap<Digest, Time>>);

impl ValueEdits {
    pub fn set(&mut self, owner: &Key, edits: BTreeMap<Digest, Time>) {
        self.0.insert(owner.clone(), edits);
    }

    pub fn forget(&mut self, owner: &Key) {
        self.0.remove(owner);
    }

    /// Whether we have asked, even if the API server would not say.
    pub fn has(&self, owner: &Key) -> bool {
        self.0.contains_key(owner)
    }

    /// In whole seconds. Never known for a Secret.
    pub fn get(&self, owner: &Key, values: Digest) -> Option<Time> {
        self.0.get(owner)?.get(&values).copied()
    }
}
