//! Every watched object. `edges.rs` finds the ways between them.

use super::{
    Coverage, Digest, Failure, Feed, Key, Kind, Object, Phase, Role, Taken,
    edges::{Edge, edges_of},
    memory::Memory,
};
use crate::git::Revision;
use arcstr::ArcStr;
use slab::Slab;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Orders what the view has been shown.
pub type Tick = u64;

#[derive(Default)]
pub struct View {
    slots: Slab<Slot>,
    places: BTreeMap<Key, usize>,
    /// Each [`Edge`], with the place of the object that it leads to.
    edges: BTreeSet<(Digest, usize)>,
    /// The hosts of the sources so far, which thousands may share.
    hosts: BTreeSet<ArcStr>,
    clock: Tick,
    pub coverage: Coverage,
}

struct Slot {
    object: Object,
    memory: Memory,
}

impl View {
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.slot(key).map(|slot| &slot.object)
    }

    /// Whether it is absent from a watch that covers it.
    pub fn is_missing(&self, key: &Key) -> bool {
        self.get(key).is_none() && self.coverage.of(key).is_ok()
    }

    /// The objects of a kind, in one namespace or all.
    pub fn list(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Object> {
        let places = self.places_of(kind, namespace);
        places.map(|place| &self.slots[place].object)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.slots.iter().map(|(_, slot)| &slot.object)
    }

    /// The sources that pushes can reach.
    pub fn origins(&self) -> impl Iterator<Item = &Object> {
        self.objects().filter(|object| object.origin.is_some())
    }

    pub fn clock(&self) -> Tick {
        self.clock
    }

    /// When Flux last changed an object's phase or what it has taken.
    pub fn changed(&self, key: &Key) -> Tick {
        self.memory(key).map_or(self.clock, |memory| memory.changed)
    }

    /// An object's last failure since it was Ready.
    pub fn failure(&self, key: &Key) -> Option<&Arc<Failure>> {
        self.memory(key)?.failure.as_ref()
    }

    /// Whether an object has been Ready at a later version than this.
    pub fn has_been_ready_since(&self, key: &Key, version: u64) -> bool {
        self.memory(key)
            .is_some_and(|memory| memory.ready_at > version)
    }

    /// Whether an object has had another spec at this version, or since. A workload's can come back.
    pub fn has_had_another_spec_since(&self, key: &Key, version: u64) -> bool {
        self.memory(key)
            .is_some_and(|memory| memory.specified_at > version)
    }

    /// Whether a source that is made from others says Ready beside all the rest of its failed pass.
    /// Flux writes conditions first, so that may be the Ready of a pass on inputs that we have yet
    /// to see, whose output is still to be written.
    pub fn is_recovering(&self, object: &Object) -> bool {
        let memory = self.memory(&object.key);
        object.key.kind.role.is_source()
            && !object.inputs.is_empty()
            && object.is_ready()
            && memory.is_some_and(|memory| memory.has_status_of_failure)
    }

    /// Whether a source has never had an artifact, as against one that has lost it. The view keeps
    /// each one that it has seen, but of an older source only the status can tell.
    pub fn awaits_first_artifact(&self, source: &Object) -> bool {
        let is_new = self.memory(&source.key).is_some_and(|it| it.is_new);
        source.output.is_none()
            && source.key.kind.role != Role::Index
            && (is_new || (source.generation == 1 && !source.observed))
    }

    /// The revision that a chart was last packaged from, if we have seen that happen.
    pub fn packaged_from(&self, chart: &Key) -> Option<&Revision> {
        self.memory(chart)?.packaged_from.as_ref()
    }

    pub(super) fn is_rebuilt(&self, key: &Key) -> bool {
        self.memory(key).is_some_and(|memory| memory.is_rebuilt)
    }

    /// Whether an object's latest pass began before its present spec.
    pub fn pass_is_outdated(&self, key: &Key) -> bool {
        self.memory(key)
            .is_some_and(|memory| memory.pass_is_outdated)
    }

    /// Takes it as given that a pass has read what the object has been given.
    pub fn take_as_answered(&mut self, key: &Key) {
        if let Some(&place) = self.places.get(key) {
            self.slots[place].object.answered = self.versions(&self.slots[place].object);
        }
    }

    /// A feed is listed anew.
    pub fn begin_relist(&mut self, feed: &Feed) {
        for place in Vec::from_iter(self.places_of(feed.kind, feed.namespace.as_deref())) {
            self.slots[place].memory.is_unseen = true;
        }
    }

    /// After a relist: the objects that were deleted while we did not watch.
    pub fn unseen(&self, feed: &Feed) -> Vec<Key> {
        let places = self.places_of(feed.kind, feed.namespace.as_deref());
        let unseen = places.filter(|place| self.slots[*place].memory.is_unseen);
        unseen
            .map(|place| self.slots[place].object.key.clone())
            .collect()
    }

    /// Stores an object that a watch shows, and returns what it replaces.
    pub fn put(&mut self, mut object: Object) -> Option<Object> {
        self.clock += 1;
        self.share_strings(&mut object);
        if let Some(old) = self.get(&object.key).filter(|old| old.uid == object.uid) {
            self.keep_what_was_lost(old, &mut object);
            keep_pass_open(old, &mut object);
        }
        let (old, memory) = match self.take(&object.key) {
            Some(Slot {
                object: old,
                mut memory,
            }) if old.uid == object.uid => {
                memory.update(&old, &object, self.clock);
                memory.is_rebuilt |= object.output != old.output && self.has_come_back(&object);
                let has_passed = object.handled != old.handled || (old.in_pass && !object.in_pass);
                if has_passed && self.may_edit_unnoticed(&object) {
                    memory.unlisted = self.clock;
                }
                (Some(old), memory)
            }
            other => {
                let was_there = self.coverage.of(&object.key).is_err();
                let memory = Memory::new(&object, was_there, self.clock);
                (other.map(|slot| slot.object), memory)
            }
        };
        let was_read = |name: &&Digest| old.as_ref().is_some_and(|old| old.reads.contains(name));
        for name in object.reads.iter().filter(|name| !was_read(name)) {
            self.index_listers(*name);
        }

        let place = self.slots.vacant_key();
        self.edges
            .extend(edges_of(&object).map(|edge| (edge, place)));
        self.places.insert(object.key.clone(), place);
        self.slots.insert(Slot { object, memory });
        let values = self.slots[place].object.managed_values().iter();
        let read = values.filter(|name| self.consumers_of(**name).next().is_some());
        let edges = Vec::from_iter(read.map(|name| (Edge::Lists(*name).digest(), place)));
        self.edges.extend(edges);
        old
    }

    /// A list comes in the order of the keys, which leaves the trees' nodes half empty.
    pub fn compact(&mut self) {
        self.places = BTreeMap::from_iter(std::mem::take(&mut self.places));
        self.edges = BTreeSet::from_iter(std::mem::take(&mut self.edges));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Object> {
        self.clock += 1;
        self.take(key).map(|slot| slot.object)
    }

    fn take(&mut self, key: &Key) -> Option<Slot> {
        let place = self.places.remove(key)?;
        let slot = self.slots.try_remove(place)?;
        let listed = slot.object.managed_values().iter();
        for edge in edges_of(&slot.object).chain(listed.map(|name| Edge::Lists(*name).digest())) {
            self.edges.remove(&(edge, place));
        }
        Some(slot)
    }

    /// A source loses its artifact for a moment when its controller is replaced, and someone
    /// else's request erases the echo of ours. Neither gives anything new to anyone.
    fn keep_what_was_lost(&self, old: &Object, new: &mut Object) {
        if new.output.is_none() && old.output.is_some() {
            new.output.clone_from(&old.output);
            new.content = old.content;
        }
        // Its kind holds back an echo that has come before the end of the pass.
        if new.handled.is_none() && new.in_pass {
            (new.handled, new.answered) = (old.handled, old.answered);
        }
        if new.answered != old.answered
            && (new.answered.is_empty() || !self.has_answered(new))
            && self.has_answered(old)
        {
            new.answered = old.answered;
        }
    }

    /// Whether an assembled source has a new revision that a user shows already. Its other parts may
    /// have changed since that user's pass.
    fn has_come_back(&self, source: &Object) -> bool {
        let (true, Some(output)) = (source.is_assembled, &source.output) else {
            return false;
        };
        let mut inputs = self
            .users(&source.key)
            .filter_map(|user| user.input(&source.key));
        inputs.any(|input| input.taken.is(output))
    }

    /// Most values have no consumer, so only those that do are indexed by who lists them.
    fn index_listers(&mut self, name: Digest) {
        if self.consumers_of(name).next().is_some() {
            return;
        }
        for (place, slot) in &self.slots {
            if slot.object.managed_values().binary_search(&name).is_ok() {
                self.edges.insert((Edge::Lists(name).digest(), place));
            }
        }
    }

    /// Swaps an object's strings for equal ones that we hold already.
    fn share_strings(&mut self, object: &mut Object) {
        if let Some(origin) = &mut object.origin {
            match self.hosts.get(&origin.location.host) {
                Some(host) => origin.location.host = host.clone(),
                None => _ = self.hosts.insert(origin.location.host.clone()),
            }
        }
        let owner = object.owner.as_ref().and_then(|owner| self.get(owner));
        if let Some(old) = self.get(&object.key) {
            object.key = old.key.clone();
        } else if let Some(input) = self
            .users(&object.key)
            .find_map(|user| user.input(&object.key))
        {
            // Its user was listed first.
            object.key = input.key.clone();
            if input.taken.revision() == object.output.as_ref() {
                object.output = input.taken.revision().cloned();
            }
        }
        if let Some(owner) = owner {
            object.key.share_path(&owner.key);
            object.owner = Some(owner.key.clone());
        } else if let Some(sibling) = object
            .owner
            .as_ref()
            .and_then(|owner| self.children(owner).next())
        {
            object.owner.clone_from(&sibling.owner);
        }
        for input in &mut object.inputs {
            if let Some(source) = self.get(&input.key) {
                input.key = source.key.clone();
                if let (Taken::Revision(taken), Some(output)) = (&mut input.taken, &source.output)
                    && taken == output
                {
                    *taken = output.clone();
                }
            }
            object.key.share_path(&input.key);
        }
        for child in object.inventory.iter_mut().flat_map(|it| &mut it.objects) {
            child.share_path(self.get(child).map_or(&object.key, |known| &known.key));
        }
    }

    fn slot(&self, key: &Key) -> Option<&Slot> {
        self.slots.get(*self.places.get(key)?)
    }

    pub(super) fn memory(&self, key: &Key) -> Option<&Memory> {
        self.slot(key).map(|slot| &slot.memory)
    }

    pub(super) fn memory_mut(&mut self, key: &Key) -> Option<&mut Memory> {
        Some(&mut self.slots.get_mut(*self.places.get(key)?)?.memory)
    }

    fn places_of(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = usize> {
        let inside = move |key: &Key| {
            key.kind == kind && namespace.is_none_or(|wanted| wanted == key.namespace())
        };
        self.places
            .range(Key::before_all(kind, namespace)..)
            .take_while(move |(key, _)| inside(key))
            .map(|(_, place)| *place)
    }

    pub(super) fn follow(&self, edge: &Edge) -> impl Iterator<Item = &Object> + use<'_> {
        let edge = edge.digest();
        self.edges
            .range((edge, 0)..)
            .take_while(move |(found, _)| *found == edge)
            .filter_map(|(_, place)| self.slots.get(*place))
            .map(|slot| &slot.object)
    }
}

/// Flux writes conditions first, so a pass is not over until the rest of the status is of it too.
fn keep_pass_open(old: &Object, new: &mut Object) {
    let has_result = matches!(new.phase, Phase::Ready | Phase::Failed(_));
    if old.in_pass && has_result && new.last_pass.is_some() && new.last_pass == old.last_pass {
        new.phase = Phase::Working;
        new.in_pass = true;
    }
}
