//! Every watched object, indexed so that following an edge costs the same in a cluster of any size.

use super::{Coverage, Digest, Failure, Feed, Key, Kind, Object, Phase, Taken, Time, ValueEdits};
use arcstr::ArcStr;
use slab::Slab;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

#[derive(Default)]
pub struct View {
    entries: Slab<Entry>,
    slots: BTreeMap<Key, usize>,
    /// Each [`Edge`], with the slot of the object that it leads to.
    edges: BTreeSet<(Digest, usize)>,
    /// The hosts of the sources so far, which thousands may share.
    hosts: BTreeSet<ArcStr>,
    /// Counts the calls of [`View::put`].
    clock: u64,
    pub coverage: Coverage,
    pub value_edits: ValueEdits,
}

struct Entry {
    object: Object,
    /// The clock when a watch last showed the object.
    seen: u64,
    /// The clock when Flux last changed its phase or what it has taken.
    changed: u64,
    failing: Option<Box<Failing>>,
}

/// An object's trouble since it was last Ready. Flux wipes that from the status during each retry.
pub struct Failing {
    pub since: Time,
    /// [`Phase::Failed`] or [`Phase::Blocked`], as it last was.
    pub phase: Phase,
    /// When it last entered that phase.
    pub latest: Time,
}

impl Failing {
    pub fn failure(&self) -> Option<&Arc<Failure>> {
        self.phase.failure()
    }
}

/// An object names what it points at. The index answers the reverse question.
#[derive(Hash)]
enum Edge<'a> {
    /// In lower case.
    AtPath(String),
    Takes(&'a Key),
    DependsOn(&'a Key),
    OwnedBy(&'a Key),
    Reads(Digest),
}

impl View {
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.entry(key).map(|entry| &entry.object)
    }

    /// The objects of a kind, in one namespace or all.
    pub fn list(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Object> {
        self.entries_of(kind, namespace).map(|entry| &entry.object)
    }

    /// The sources that pushes can reach.
    pub fn origins(&self) -> impl Iterator<Item = &Object> {
        let objects = self.entries.iter().map(|(_, entry)| &entry.object);
        objects.filter(|object| object.origin.is_some())
    }

    /// The sources whose URL has this path, in any letter case.
    pub fn sources_at(&self, path: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::AtPath(path.to_lowercase()))
    }

    /// The objects that take this one's output.
    pub fn users(&self, key: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::Takes(key))
    }

    pub fn dependents(&self, key: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::DependsOn(key))
    }

    /// The objects that this one manages.
    pub fn children(&self, key: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::OwnedBy(key))
    }

    /// The objects that take values from this ConfigMap or Secret.
    pub fn consumers_of(&self, values: Digest) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::Reads(values))
    }

    /// The hosts that an object's content comes from, by way of its inputs.
    pub fn hosts_behind<'a>(&'a self, object: &'a Object) -> Vec<&'a str> {
        let origins = self.origins_behind(object).into_iter();
        origins
            .filter_map(|source| Some(&*source.origin.as_ref()?.location.host))
            .collect()
    }

    /// The nearest sources that pushes can reach, on each way back from an object.
    pub fn origins_behind<'a>(&'a self, object: &'a Object) -> Vec<&'a Object> {
        let mut origins = Vec::new();
        let mut seen = BTreeSet::new();
        let mut todo = vec![object];
        while let Some(object) = todo.pop() {
            if object.origin.is_some() {
                origins.push(object);
            } else if seen.insert(&object.key) {
                let behind = object
                    .inputs
                    .iter()
                    .map(|input| &input.key)
                    .chain(object.writer());
                todo.extend(behind.filter_map(|key| self.get(key)));
            }
        }
        origins
    }

    pub fn failing(&self, key: &Key) -> Option<&Failing> {
        self.entry(key)?.failing.as_deref()
    }

    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// The clock when Flux last changed an object's phase or what it has taken.
    pub fn changed(&self, key: &Key) -> u64 {
        self.entry(key).map_or(0, |entry| entry.changed)
    }

    /// What a feed has not shown since `clock`: after a relist, the objects deleted unseen.
    pub fn unseen_since(&self, clock: u64, feed: &Feed) -> Vec<Key> {
        self.entries_of(feed.kind, feed.namespace.as_deref())
            .filter(|entry| entry.seen <= clock)
            .map(|entry| entry.object.key.clone())
            .collect()
    }

    /// Stores an object that a watch shows at this time, and returns what it replaces.
    pub fn put(&mut self, mut object: Object, now: Time) -> Option<Object> {
        self.clock += 1;
        self.share_strings(&mut object);
        let is_first_list = self.coverage.of(&object.key).is_err();
        let old = self.take(&object.key);
        if old
            .as_ref()
            .is_some_and(|old| !has_same_build(&old.object, &object))
        {
            self.value_edits.forget(&object.key);
        }
        let mut entry = Entry {
            object,
            seen: self.clock,
            changed: self.clock,
            failing: None,
        };
        let old = match old {
            Some(old) => Some(entry.succeed(old, now)),
            None if is_first_list => {
                entry.date_by_cluster(now);
                None
            }
            None => {
                entry.date_as_new(now);
                None
            }
        };

        let slot = self.entries.vacant_key();
        self.edges
            .extend(edges_of(&entry.object).map(|edge| (edge, slot)));
        self.slots.insert(entry.object.key.clone(), slot);
        self.entries.insert(entry);
        old
    }

    /// A list comes in the order of the keys, which leaves the trees' nodes half empty.
    pub fn compact(&mut self) {
        self.slots = BTreeMap::from_iter(std::mem::take(&mut self.slots));
        self.edges = BTreeSet::from_iter(std::mem::take(&mut self.edges));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Object> {
        self.value_edits.forget(key);
        self.take(key).map(|entry| entry.object)
    }

    fn take(&mut self, key: &Key) -> Option<Entry> {
        let slot = self.slots.remove(key)?;
        let entry = self.entries.try_remove(slot)?;
        for edge in edges_of(&entry.object) {
            self.edges.remove(&(edge, slot));
        }
        Some(entry)
    }

    /// Swaps an object's strings for equal ones that we hold already.
    fn share_strings(&mut self, object: &mut Object) {
        if let Some(origin) = &mut object.origin {
            match self.hosts.get(&origin.location.host) {
                Some(host) => origin.location.host = host.clone(),
                None => _ = self.hosts.insert(origin.location.host.clone()),
            }
        }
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
        if let Some(sibling) = object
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
    }

    fn entry(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(*self.slots.get(key)?)
    }

    fn entries_of(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Entry> {
        let inside = move |key: &Key| {
            key.kind == kind && namespace.is_none_or(|wanted| wanted == key.namespace())
        };
        self.slots
            .range(Key::before_all(kind, namespace)..)
            .take_while(move |(key, _)| inside(key))
            .filter_map(|(_, slot)| self.entries.get(*slot))
    }

    fn follow(&self, edge: &Edge) -> impl Iterator<Item = &Object> + use<'_> {
        let edge = Digest::of(edge);
        self.edges
            .range((edge, 0)..=(edge, usize::MAX))
            .filter_map(|(_, slot)| self.entries.get(*slot))
            .map(|entry| &entry.object)
    }
}

/// Older controllers tell of no content.
fn has_same_build(one: &Object, other: &Object) -> bool {
    one.content == other.content && one.inputs == other.inputs && one.generation == other.generation
}

fn edges_of(object: &Object) -> impl Iterator<Item = Digest> {
    let path = object
        .origin
        .iter()
        .map(|origin| Edge::AtPath(origin.location.path.to_lowercase()));
    path.chain(object.inputs.iter().map(|input| Edge::Takes(&input.key)))
        .chain(object.dependencies.iter().map(Edge::DependsOn))
        .chain(object.owner.iter().map(Edge::OwnedBy))
        .chain(object.reads.iter().copied().map(Edge::Reads))
        .map(Digest::of)
}

impl Entry {
    /// Takes over from the object's previous version: what differs has changed now, and the rest
    /// keeps its time. Returns that version.
    fn succeed(&mut self, old: Entry, now: Time) -> Object {
        let new = &mut self.object;
        let previous = &old.object;
        let date = |same: bool, kept: Option<Time>| if same { kept } else { Some(now) };
        new.times.edited = date(new.generation == previous.generation, previous.times.edited);
        new.times.revised = date(new.output == previous.output, previous.times.revised);
        new.times.rebuilt = date(new.content == previous.content, previous.times.rebuilt);
        new.times.passed = new.times.passed.max(previous.times.passed);

        self.failing = old.failing;
        if new.phase == previous.phase && new.inputs == previous.inputs {
            self.changed = old.changed;
        } else {
            self.note_failure(now);
        }
        old.object
    }

    /// The object was there before us. A cluster's clock that is ahead of ours must not make it
    /// look newer than what we see happen next.
    fn date_by_cluster(&mut self, now: Time) {
        let times = &mut self.object.times;
        for time in [&mut times.edited, &mut times.revised, &mut times.rebuilt] {
            *time = time.map(|time| time.min(now));
        }
        let failed = self.object.phase.failure().and_then(|failure| failure.time);
        self.note_failure(failed.unwrap_or(Time::EARLIEST).min(now));
    }

    fn date_as_new(&mut self, now: Time) {
        let object = &mut self.object;
        object.times.edited = Some(now);
        object.times.revised = object.output.as_ref().map(|_| now);
        object.times.rebuilt = object.content.map(|_| now);
        self.note_failure(now);
    }

    fn note_failure(&mut self, time: Time) {
        match &self.object.phase {
            Phase::Ready => self.failing = None,
            phase @ (Phase::Failed(_) | Phase::Blocked(_)) => {
                let since = self.failing.as_ref().map_or(time, |failing| failing.since);
                self.failing = Some(Box::new(Failing {
                    since,
                    phase: phase.clone(),
                    latest: time,
                }));
            }
            Phase::Unseen | Phase::Working | Phase::CheckingHealth | Phase::Starved(_) => {}
        }
    }
}
