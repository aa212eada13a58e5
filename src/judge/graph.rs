//! The objects below a source at one moment, and the edges between them.

use super::{
    dependencies,
    state::{State, unready_inputs},
};
use crate::model::{Key, Object, Phase, Role, View};
use std::collections::HashMap;

/// A node's place in its graph.
pub type Id = usize;

pub struct Graph<'v> {
    pub view: &'v View,
    /// The roots come first.
    pub nodes: Vec<Node<'v>>,
    /// A revision travels along these.
    pub edges: Vec<Edge>,
    /// Each object that is not live, with each one that it waits for.
    pub waits: Vec<(Id, Id)>,
    /// The one root, if that is a source.
    pub source: Option<Id>,
    ids: HashMap<Key, Id>,
}

pub struct Node<'v> {
    pub key: Key,
    pub object: Option<&'v Object>,
    pub state: State,
    pub place: Place,
    /// It takes the source's output itself.
    pub is_user: bool,
}

/// Why an object is in the graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Root,
    Below,
    /// It was below at the last step, and no edge leads to it any more.
    Loose,
    /// Another waits for it. No revision reaches it.
    Awaited,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: Id,
    pub to: Id,
    pub link: Link,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Child,
    User,
    Consumer,
}

impl<'v> Graph<'v> {
    /// `loose`: objects to take in even if no edge leads to them.
    pub fn new<'k>(
        view: &'v View,
        roots: &[Key],
        is_source: bool,
        loose: impl Iterator<Item = &'k Key>,
    ) -> Self {
        let mut graph = Self {
            view,
            nodes: Vec::new(),
            edges: Vec::new(),
            waits: Vec::new(),
            source: is_source.then_some(0),
            ids: HashMap::new(),
        };
        for key in roots {
            graph.add(key, Place::Root);
        }
        graph.expand_from(0);
        for key in loose {
            let first = graph.nodes.len();
            graph.add(key, Place::Loose);
            graph.expand_from(first);
        }
        graph.add_waits();
        graph
    }

    pub fn find(&self, key: &Key) -> Option<Id> {
        self.ids.get(key).copied()
    }

    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.nodes.len()
    }

    /// The edges of a path. The source may be its own grandchild, but no path goes on through it.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &Edge> + Clone {
        self.edges
            .iter()
            .filter(|edge| Some(edge.to) != self.source)
    }

    pub fn children(&self, owner: Id) -> impl Iterator<Item = Id> {
        let edges = self.edges.iter();
        let own = edges.filter(move |edge| edge.from == owner && edge.link == Link::Child);
        own.map(|edge| edge.to)
    }

    /// Each object that cannot begin a pass, with each one that keeps it from that.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = (Id, Id)> + Clone {
        let waits = self.waits.iter().copied();
        waits.filter(|(waiter, _)| self.nodes[*waiter].state == State::Waiting)
    }

    fn add(&mut self, key: &Key, place: Place) -> Id {
        if let Some(id) = self.find(key) {
            return id;
        }
        self.ids.insert(key.clone(), self.nodes.len());
        self.nodes.push(Node {
            key: key.clone(),
            object: self.view.get(key),
            state: State::of(key, self.view),
            place,
            is_user: false,
        });
        self.nodes.len() - 1
    }

    /// Adds everything below the nodes from this one on.
    fn expand_from(&mut self, mut from: Id) {
        let view = self.view;
        while let Some(node) = self.nodes.get(from) {
            let key = node.key.clone();
            let blind = node
                .object
                .into_iter()
                .flat_map(|it| view.blind_consumers(it));
            for consumer in blind.chain(view.consumers(&key)) {
                self.link(from, consumer, Link::Consumer);
            }
            for child in view.children(&key) {
                self.link(from, child, Link::Child);
            }
            for user in view.users(&key) {
                self.link(from, user, Link::User);
            }
            from += 1;
        }
    }

    fn link(&mut self, from: Id, object: &Object, link: Link) {
        // Most ConfigMaps are nobody's values.
        let is_values = object.key.kind.role == Role::Values;
        if is_values && self.view.consumers(&object.key).next().is_none() {
            return;
        }
        let to = self.add(&object.key, Place::Below);
        // A cycle of includes ends at the source.
        if to != from && (Some(to) != self.source || link == Link::Child) {
            self.nodes[to].is_user |= Some(from) == self.source && link == Link::User;
            self.edges.push(Edge { from, to, link });
        }
    }

    fn add_waits(&mut self) {
        let mut waiter = 0;
        while let Some(node) = self.nodes.get(waiter) {
            for key in awaited(node, self.view) {
                let awaited = self.add(key, Place::Awaited);
                self.waits.push((waiter, awaited));
            }
            waiter += 1;
        }
    }
}

fn awaited<'v>(node: &Node<'v>, view: &'v View) -> Vec<&'v Key> {
    let Some(object) = node.object else {
        return Vec::new();
    };
    match (node.state, &object.phase) {
        (State::Waiting, Phase::Blocked(_)) => dependencies::unmet(object, view).collect(),
        (State::Waiting, _) => unready_inputs(object, view).collect(),
        // It may fail only because that is stale.
        (State::Failing, _) => Vec::from_iter(cached_index(object, view)),
        _ => Vec::new(),
    }
}

/// The index that an object takes, if that is a cache.
pub fn cached_index<'v>(object: &Object, view: &'v View) -> Option<&'v Key> {
    let mut inputs = object
        .inputs
        .iter()
        .filter_map(|input| view.get(&input.key));
    let index = inputs.find(|it| it.key.kind.role == Role::Index && it.output.is_some())?;
    Some(&index.key)
}

/// Lets each node's value flow along these pairs, from the first of each to the second, until
/// nothing changes. `|` merges them.
pub fn flow<T>(values: &mut [T], pairs: impl Iterator<Item = (Id, Id)> + Clone)
where
    T: Copy + PartialEq + std::ops::BitOr<Output = T>,
{
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for (from, to) in pairs.clone() {
            let merged = values[to] | values[from];
            has_changed |= merged != values[to];
            values[to] = merged;
        }
    }
}
