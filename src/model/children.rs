//! Whether the view has an owner's children as its last pass left them.
//!
//! Watches are not in step: an owner's "ready" may overtake its edit of a child, which has a watch
//! of its own. So after a pass that built something new, the API server is asked for a list.

use super::{Feed, Key, Object, Role, Tick, View};
use std::collections::BTreeSet;

impl View {
    /// Whether an object's children must be listed before we go by them. One that is gone may have
    /// taken them along.
    pub fn needs_list(&self, key: &Key) -> bool {
        self.memory(key).is_none_or(|memory| memory.unlisted > 0)
            && !self.feeds_of_children(key).is_empty()
    }

    /// The view has caught up with a list that was asked for at this time.
    pub fn set_listed(&mut self, key: &Key, asked: Tick) {
        if let Some(memory) = self.memory_mut(key)
            && memory.unlisted <= asked
        {
            memory.unlisted = 0;
        }
    }

    /// An object may have edited its children while their kinds were first listed.
    pub fn set_unlisted(&mut self, key: &Key) {
        let now = self.clock();
        if let Some(memory) = self.memory_mut(key) {
            memory.unlisted = now;
        }
    }

    /// The watches that show an object's children: those that it has, and those that it had.
    /// ConfigMaps matter only if one of them has a consumer.
    pub fn feeds_of_children(&self, key: &Key) -> BTreeSet<&Feed> {
        let mut feeds = BTreeSet::new();
        if key.kind.owner_labels.is_none() {
            return feeds;
        }
        let owner = self.get(key);
        let former = self.children(key).map(|child| &child.key).filter(|child| {
            child.kind.role != Role::Values || self.consumers(child).next().is_some()
        });
        for child in owner.iter().flat_map(|owner| owner.managed()).chain(former) {
            feeds.extend(self.coverage.of(child));
        }
        feeds
    }

    /// The first object in an inventory that does not exist. One that has run to its end may be
    /// deleted, and a request to its owner would run it again.
    pub fn missing_child<'a>(&self, owner: &'a Object) -> Option<&'a Key> {
        let mut managed = owner.managed().iter();
        managed.find(|key| !key.kind.ends && self.is_missing(key))
    }

    /// The owner of an object that is being deleted, if that still wants it: as when it has moved
    /// there, and its former owner has pruned it.
    pub fn wanted_back(&self, object: &Object) -> Option<&Object> {
        let owner = self.get(object.owner.as_ref().filter(|_| object.leaving)?)?;
        owner.manages(&object.key).then_some(owner)
    }

    /// Whether a pass can edit the object's children and leave its build as it was. It creates what
    /// is missing again, and older controllers do not tell what they built.
    pub(super) fn may_edit_unnoticed(&self, object: &Object) -> bool {
        object.content.is_none() || self.missing_child(object).is_some()
    }
}
