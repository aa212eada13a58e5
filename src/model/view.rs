//! Every watched object, indexed so that a push costs the same in a cluster of any size.

use super::{Digest, Key, Kind, Object, Spec};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct View {
    objects: BTreeMap<Key, Box<Entry>>,
    /// Sources by their URL's path in lower case.
    by_path: Index<Digest>,
    /// For each source, the Kustomizations that use it and the sources that include it.
    users: Index<Key>,
    /// Counts calls of [`View::put`].
    clock: u64,
}

struct Entry {
    object: Object,
    /// The clock when the watch last showed the object.
    seen: u64,
    /// The clock when Flux last changed its status.
    changed: u64,
}

impl View {
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).map(|entry| &entry.object)
    }

    /// The objects of a kind, in one namespace or all.
    pub fn list(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Object> {
        self.entries(kind, namespace).map(|entry| &entry.object)
    }

    /// The sources whose URL has this path, in any letter case.
    pub fn sources_at(&self, path: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.by_path
            .get(&Digest::of(path.to_lowercase()))
            .iter()
            .filter_map(|key| self.get(key))
    }

    /// The objects that take content from `source`.
    pub fn users(&self, source: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.users
            .get(source)
            .iter()
            .filter_map(|key| self.get(key))
    }

    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// The clock when an object's status last changed.
    pub fn changed(&self, key: &Key) -> u64 {
        self.objects.get(key).map_or(0, |entry| entry.changed)
    }

    /// The objects that the watch has not shown since `clock`: after a relist, those that were deleted unseen.
    pub fn unseen_since(&self, clock: u64, kind: Kind, namespace: Option<&str>) -> Vec<Key> {
        self.entries(kind, namespace)
            .filter(|entry| entry.seen <= clock)
            .map(|e| e.object.key.clone())
            .collect()
    }

    /// Stores an object and returns what it replaces.
    pub fn put(&mut self, mut object: Object) -> Option<Object> {
        self.clock += 1;
        self.share_strings(&mut object);

        let same = |old: &Object| {
            (&old.ready, old.current, &old.spec) == (&object.ready, object.current, &object.spec)
        };
        let changed = self
            .objects
            .get(&object.key)
            .filter(|old| same(&old.object))
            .map_or(self.clock, |old| old.changed);
        let old = self.remove(&object.key);
        if let Some(path) = path_of(&object) {
            self.by_path.add(path, &object.key);
        }
        for input in object.inputs() {
            self.users.add(input.clone(), &object.key);
        }
        self.objects.insert(
            object.key.clone(),
            Box::new(Entry {
                object,
                seen: self.clock,
                changed,
            }),
        );
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<Object> {
        let object = self.objects.remove(key)?.object;
        if let Some(path) = path_of(&object) {
            self.by_path.remove(&path, key);
        }
        for input in object.inputs() {
            self.users.remove(input, key);
        }
        Some(object)
    }

    /// Swaps an object's strings for equal ones that we hold already.
    fn share_strings(&self, object: &mut Object) {
        if let Some(old) = self.get(&object.key) {
            object.key = old.key.clone();
        }
        if let Spec::Kustomization(k) = &mut object.spec
            && let Some(source) = k.source.as_ref().and_then(|source| self.get(source))
        {
            k.source = Some(source.key.clone());
            for revision in [&mut k.applied, &mut k.attempted]
                .into_iter()
                .filter(|ours| ours.as_ref() == source.revision())
            {
                *revision = source.revision().cloned();
            }
        }
    }

    fn entries(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Entry> {
        let first = Key {
            kind,
            path: namespace
                .map(|namespace| format!("{namespace}/"))
                .unwrap_or_default()
                .into(),
        };
        let inside = move |key: &Key| {
            key.kind == kind && namespace.is_none_or(|wanted| wanted == key.namespace())
        };
        self.objects
            .range(first..)
            .take_while(move |(key, _)| inside(key))
            .map(|(_, entry)| &**entry)
    }
}

fn path_of(object: &Object) -> Option<Digest> {
    Some(Digest::of(object.source()?.location.path.to_lowercase()))
}

/// A map to sorted keys. Most hold one, for which a set would waste ten times the space.
struct Index<K>(BTreeMap<K, Vec<Key>>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Index<K> {
    fn get(&self, at: &K) -> &[Key] {
        self.0.get(at).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, at: K, key: &Key) {
        let keys = self.0.entry(at).or_insert_with(|| Vec::with_capacity(1));
        if let Err(place) = keys.binary_search(key) {
            keys.insert(place, key.clone());
        }
    }

    fn remove(&mut self, at: &K, key: &Key) {
        let Some(keys) = self.0.get_mut(at) else {
            return;
        };
        if let Ok(place) = keys.binary_search(key) {
            keys.remove(place);
        }
        if keys.is_empty() {
            self.0.remove(at);
        }
    }
}
