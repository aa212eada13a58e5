//! Which nodes of a graph decide the verdict for one reader.

use super::{
    graph::Graph,
    node::{Goal, NodeId, Stage},
};
use crate::{
    api::{OldFailures, Only},
    config::Scope,
    model::{Key, Role, View},
};
use std::sync::Arc;

/// What a reader may see, and has chosen to count.
#[derive(Clone, Default, PartialEq)]
pub struct Selection {
    pub scope: Arc<Scope>,
    pub only: Arc<[Only]>,
    pub old_failures: OldFailures,
}

/// A node's part in one reader's verdict.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    None,
    /// It is waited for, but neither named nor blamed.
    Hidden,
    Target,
    /// It was failing before, and the reader wants no more than a warning of that.
    Excused,
}

pub struct Members {
    /// For each node.
    pub parts: Vec<Part>,
    /// For each node: whether a path inside the scope leads there.
    pub in_scope: Vec<bool>,
    /// The nodes that `only` names.
    pub named: Vec<NodeId>,
    /// For each entry of `only`: whether it names one.
    pub matched: Vec<bool>,
}

impl Members {
    /// The nodes that are waited for.
    pub fn awaited(&self) -> impl Iterator<Item = NodeId> {
        let parts = self.parts.iter().enumerate();
        parts
            .filter(|(_, part)| matches!(part, Part::Hidden | Part::Target))
            .map(|(id, _)| id)
    }
}

impl Selection {
    pub fn members(&self, graph: &Graph, view: &View) -> Members {
        let mut members = Members {
            parts: vec![Part::None; graph.nodes.len()],
            in_scope: self.in_scope(graph, view),
            named: Vec::new(),
            matched: vec![false; self.only.len()],
        };
        if self.only.is_empty() {
            for (id, node) in graph.nodes.iter().enumerate() {
                if members.in_scope[id] && node.goal.counts() {
                    members.parts[id] = Part::Target;
                }
            }
        } else {
            self.choose(graph, &mut members);
        }
        if self.old_failures == OldFailures::Warn {
            excuse_old_failures(graph, view, &mut members);
        }
        self.add_what_they_wait_for(graph, view, &mut members);
        members
    }

    /// A scope holds along the whole path.
    fn in_scope(&self, graph: &Graph, view: &View) -> Vec<bool> {
        let admits = |id| graph.admits(&self.scope, id, view);
        spread(
            graph,
            graph.roots.clone(),
            |id| &graph.nodes[id].effects,
            admits,
        )
    }

    /// The nodes that `only` names, what has led to them, and what they lead to.
    fn choose(&self, graph: &Graph, members: &mut Members) {
        for (id, node) in graph
            .nodes
            .iter()
            .enumerate()
            .filter(|(id, _)| members.in_scope[*id])
        {
            for (entry, only) in self.only.iter().enumerate() {
                if names(only, &node.key) && node.stage != Stage::Gone {
                    members.matched[entry] = true;
                    members.named.push(id);
                }
            }
        }
        members.named.dedup();
        let in_scope = |id: NodeId| members.in_scope[id];
        let before = spread(
            graph,
            members.named.clone(),
            |id| &graph.nodes[id].causes,
            in_scope,
        );
        let after = spread(
            graph,
            members.named.clone(),
            |id| &graph.nodes[id].effects,
            in_scope,
        );

        // What is still being applied may yet create a match.
        let finds_nothing = members.matched.contains(&false);
        let may_find_more = self.only.iter().any(Only::has_wildcard);
        for (id, node) in graph.nodes.iter().enumerate() {
            if !node.goal.counts() || !members.in_scope[id] {
                continue;
            }
            let is_applying =
                node.key.kind.role != Role::Installer && node.stage != Stage::CheckingHealth;
            if before[id] || after[id] {
                members.parts[id] = Part::Target;
            } else if finds_nothing || (may_find_more && is_applying) {
                members.parts[id] = Part::Hidden;
            }
        }
        for &id in &members.named {
            members.parts[id] = Part::Target;
        }
    }

    /// The inputs and dependencies of the members that are not done, and theirs in turn.
    fn add_what_they_wait_for(&self, graph: &Graph, view: &View, members: &mut Members) {
        let mut todo: Vec<NodeId> = members.awaited().collect();
        while let Some(id) = todo.pop() {
            let node = &graph.nodes[id];
            let Some(object) = view.get(&node.key) else {
                continue;
            };
            let awaited: Vec<&Key> = match node.stage {
                Stage::AwaitingInput => object.inputs.iter().map(|input| &input.key).collect(),
                Stage::Blocked => object.dependencies.iter().collect(),
                _ => continue,
            };
            for other in awaited.into_iter().filter_map(|key| graph.find(key)) {
                let is_open = graph.nodes[other].goal != Goal::Untouched
                    && graph.nodes[other].done().is_none();
                let is_visible = members.parts[id] == Part::Target
                    && (members.in_scope[other] || self.covers(&graph.nodes[other].key, view));
                let part = if is_visible {
                    Part::Target
                } else {
                    Part::Hidden
                };
                if is_open && ![part, Part::Target].contains(&members.parts[other]) {
                    members.parts[other] = part;
                    todo.push(other);
                }
            }
        }
    }

    fn covers(&self, key: &Key, view: &View) -> bool {
        view.get(key)
            .is_some_and(|object| self.scope.covers(object, view))
    }
}

fn names(only: &Only, key: &Key) -> bool {
    only.matches(key.kind.name, key.namespace(), key.name())
}

/// Unless that would leave nothing to apply the revision, and so a success that proves nothing.
fn excuse_old_failures(graph: &Graph, view: &View, members: &mut Members) {
    let mut excused = Vec::new();
    let mut another_applies = false;
    for (id, node) in graph.nodes.iter().enumerate() {
        if members.parts[id] != Part::Target {
            continue;
        }
        if !node.stage.is_settled() && graph.fails_as_before(id, view) {
            excused.push(id);
        } else if !node.key.kind.role.is_source() {
            another_applies = true;
        }
    }
    if another_applies {
        for id in excused {
            members.parts[id] = Part::Excused;
        }
    }
}

/// For each node: whether `next` leads there from `starts`, through nodes that it `admits`.
fn spread<'a>(
    graph: &Graph,
    mut todo: Vec<NodeId>,
    next: impl Fn(NodeId) -> &'a [NodeId],
    admits: impl Fn(NodeId) -> bool,
) -> Vec<bool> {
    let mut reached = vec![false; graph.nodes.len()];
    for &id in &todo {
        reached[id] = true;
    }
    while let Some(id) = todo.pop() {
        for &other in next(id) {
            if !reached[other] && admits(other) {
                reached[other] = true;
                todo.push(other);
            }
        }
    }
    reached
}
