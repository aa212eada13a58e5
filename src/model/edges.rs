//! The ways between objects. All come from specs, labels and inventories, so they exist before any
//! commit. Following one costs the same in a cluster of any size.

use super::{Digest, Key, Object, Role, View, values_name};
use crate::git;
use std::collections::BTreeSet;

/// An object names what it points at. The view's index answers the reverse question.
#[derive(Hash)]
pub(super) enum Edge<'a> {
    /// The [`git::stem`] of its URL's path.
    AtPath(String),
    Takes(&'a Key),
    OwnedBy(&'a Key),
    Reads(Digest),
    /// It is the ConfigMap of this name.
    Is(Digest),
    /// Its inventory has the ConfigMap or Secret of this name.
    Lists(Digest),
}

impl Edge<'_> {
    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }
}

/// All but [`Edge::Lists`], which the view adds where it is needed.
pub(super) fn edges_of(object: &Object) -> impl Iterator<Item = Digest> {
    let path = object
        .origin
        .iter()
        .map(|origin| Edge::AtPath(git::stem(&origin.location.path)));
    path.chain(object.inputs.iter().map(|input| Edge::Takes(&input.key)))
        .chain(object.owner.iter().map(Edge::OwnedBy))
        .chain(object.reads.iter().copied().map(Edge::Reads))
        .chain(name_as_values(&object.key).map(Edge::Is))
        .map(|edge| edge.digest())
}

fn name_as_values(key: &Key) -> Option<Digest> {
    let is_values = key.kind.role == Role::Values;
    is_values.then(|| values_name(key.kind.name, key.namespace(), key.name()))
}

impl View {
    /// The sources whose URL has this path in any spelling, and perhaps a few others.
    pub fn sources_at(&self, path: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::AtPath(git::stem(path)))
    }

    /// The objects that take this one's output.
    pub fn users(&self, key: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::Takes(key))
    }

    /// The objects that this one manages.
    pub fn children(&self, key: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::OwnedBy(key))
    }

    /// The objects that take values from this one, if it is a ConfigMap.
    pub fn consumers(&self, key: &Key) -> impl Iterator<Item = &Object> + use<'_> {
        let name = name_as_values(key).into_iter();
        name.flat_map(|name| self.consumers_of(name))
    }

    /// The objects that take values from what this one manages and we do not watch, such as a
    /// Secret.
    pub fn blind_consumers<'a>(&'a self, owner: &'a Object) -> impl Iterator<Item = &'a Object> {
        owner.managed_values().iter().flat_map(move |&name| {
            let consumers = self.consumers_of(name);
            consumers.filter(move |_| self.values(name).is_none())
        })
    }

    /// The objects that take values from the ConfigMap or Secret of this name.
    pub fn consumers_of(&self, name: Digest) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::Reads(name))
    }

    /// The ConfigMap of this name, if we watch it.
    pub fn values(&self, name: Digest) -> Option<&Object> {
        self.follow(&Edge::Is(name)).next()
    }

    /// The objects whose inventories have this ConfigMap or Secret, if it has a consumer.
    pub(super) fn listers(&self, name: Digest) -> impl Iterator<Item = &Object> + use<'_> {
        self.follow(&Edge::Lists(name))
    }

    /// The objects that give this one something: its spec, an input or values.
    pub fn givers<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Key> {
        let values = object.reads.iter().flat_map(|&name| {
            let owner = self.values(name).and_then(|values| values.owner.as_ref());
            let listers = self.listers(name).map(|lister| &lister.key);
            owner.into_iter().chain(listers)
        });
        let inputs = object.inputs.iter().map(|input| &input.key);
        object.owner.iter().chain(inputs).chain(values)
    }

    /// The keys of all the objects that this one is below, and its own.
    pub fn above<'a>(&'a self, object: &'a Object) -> BTreeSet<&'a Key> {
        let mut above = BTreeSet::from([&object.key]);
        let mut todo = vec![object];
        while let Some(object) = todo.pop() {
            let new = self.givers(object).filter(|key| above.insert(key));
            todo.extend(new.filter_map(|key| self.get(key)));
        }
        above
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
}
