//! Which objects count for one who asks. A selection changes nothing for anyone else.

use super::{
    graph::{Edge, Graph, Id, Link, Node, Place, flow},
    state::State,
};
use crate::{
    api::{Matcher, OldFailures, Only},
    config::Scope,
    git::Paths,
    model::{Key, Object, Role, View},
};
use std::sync::Arc;

/// What someone may see, and has chosen to count.
#[derive(Clone, Default, PartialEq)]
pub struct Selection {
    pub scope: Arc<Scope>,
    pub only: Arc<[Only]>,
    pub old_failures: OldFailures,
    /// The files that the push has changed, if the asker knows.
    pub paths: Option<Paths>,
}

/// A selection, in one graph. The first four are for each node.
pub(super) struct Selected {
    pub in_scope: Vec<bool>,
    /// In scope, and not merely waited for.
    pub is_below: Vec<bool>,
    /// That, and taken by `only` if that is given.
    pub is_chosen: Vec<bool>,
    pub is_named: Vec<bool>,
    /// For each entry of `only`: whether it names an object.
    pub matched: Vec<bool>,
    /// Some entry names nothing, or only what is being removed and may come back elsewhere.
    pub lacks_a_match: bool,
}

impl Selection {
    pub(super) fn names(&self, key: &Key) -> bool {
        self.only.iter().any(|only| names(&only.matcher(), key))
    }

    /// `only` takes the objects that it names, their ancestors and their descendants.
    pub(super) fn select(&self, graph: &Graph) -> Selected {
        let in_scope = in_scope(&self.scope, graph);
        let is_below = |id: Id| in_scope[id] && graph.nodes[id].place != Place::Awaited;
        let is_below = Vec::from_iter(graph.ids().map(is_below));
        let mut selected = Selected {
            is_chosen: is_below.clone(),
            is_below,
            is_named: vec![false; graph.nodes.len()],
            matched: vec![false; self.only.len()],
            lacks_a_match: false,
            in_scope,
        };
        if self.only.is_empty() {
            return selected;
        }
        let is_going = is_going(graph);
        for (entry, only) in self.only.iter().enumerate() {
            let matcher = only.matcher();
            let mut stays = false;
            for (id, node) in graph.nodes.iter().enumerate() {
                if selected.is_chosen[id] && names(&matcher, &node.key) {
                    selected.matched[entry] = true;
                    selected.is_named[id] = true;
                    stays |= !is_going[id];
                }
            }
            selected.lacks_a_match |= !stays;
        }
        let inside = graph
            .paths()
            .filter(|edge| selected.in_scope[edge.from] && selected.in_scope[edge.to]);
        let mut ancestors = selected.is_named.clone();
        flow(
            &mut ancestors,
            inside.clone().rev().map(|edge| (edge.to, edge.from)),
        );
        let mut descendants = selected.is_named.clone();
        flow(&mut descendants, inside.map(|edge| (edge.from, edge.to)));
        selected.is_chosen = graph
            .ids()
            .map(|id| ancestors[id] || descendants[id])
            .collect();
        selected
    }
}

/// For each node: whether it is being removed, by itself or with an owner, or was left behind.
fn is_going(graph: &Graph) -> Vec<bool> {
    let by_itself =
        |node: &Node| node.state == State::Leftover || node.object.is_none_or(|it| it.leaving);
    let mut is_going = Vec::from_iter(graph.nodes.iter().map(by_itself));
    let to_children = graph.paths().filter(|edge| edge.link == Link::Child);
    flow(&mut is_going, to_children.map(|edge| (edge.from, edge.to)));
    is_going
}

fn names(only: &Matcher, key: &Key) -> bool {
    key.kind.role != Role::Values && only.matches(key.kind.name, key.namespace(), key.name())
}

pub(super) fn in_any_scope(scopes: &[Arc<Scope>], graph: &Graph) -> Vec<bool> {
    let mut in_any = vec![false; graph.nodes.len()];
    for scope in scopes {
        for (in_any, in_this) in in_any.iter_mut().zip(in_scope(scope, graph)) {
            *in_any |= in_this;
        }
        if !in_any.contains(&false) {
            break;
        }
    }
    in_any
}

/// For each node: whether a path inside the scope leads there.
fn in_scope(scope: &Scope, graph: &Graph) -> Vec<bool> {
    if scope.hosts.is_none() && scope.repositories.is_none() && scope.namespaces.is_none() {
        return vec![true; graph.nodes.len()];
    }
    let starts = |node: &Node| match node.place {
        Place::Root => true,
        Place::Below => false,
        Place::Loose => covers(scope, node, graph.view),
        Place::Awaited => false,
    };
    let mut reached = Vec::from_iter(graph.nodes.iter().map(starts));
    let admitted = Vec::from_iter(graph.paths().filter(|edge| admits(scope, edge, graph)));
    flow(
        &mut reached,
        admitted.iter().map(|edge| (edge.from, edge.to)),
    );
    // What another waits for may be seen if the key could have pushed to it.
    for (_, awaited) in &graph.waits {
        let node = &graph.nodes[*awaited];
        reached[*awaited] |= match node.object {
            Some(object) => could_push_to(scope, object, graph.view),
            None => scope.has_namespace(node.key.namespace()),
        };
    }
    reached
}

fn admits(scope: &Scope, edge: &Edge, graph: &Graph) -> bool {
    let node = &graph.nodes[edge.to];
    match node.object {
        // It takes its content from elsewhere, so the way here does not speak for its host.
        _ if edge.link == Link::Consumer => covers(scope, node, graph.view),
        Some(object) if edge.link == Link::User && object.is_includer() => {
            scope.discovers(object, graph.view)
        }
        _ => scope.has_namespace(node.key.namespace()),
    }
}

fn covers(scope: &Scope, node: &Node, view: &View) -> bool {
    match node.object {
        Some(object) => scope.covers(object, view),
        None => scope.has_namespace(node.key.namespace()),
    }
}

pub(super) fn could_push_to(scope: &Scope, object: &Object, view: &View) -> bool {
    let mut sources = view.origins_behind(object).into_iter();
    scope.covers(object, view) && sources.all(|source| scope.discovers(source, view))
}
