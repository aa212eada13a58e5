//! The objects that a revision may reach, and the edges by which it does.

use super::{
    dependencies,
    node::{Done, Goal, Node, NodeId, Request, Stage, Tick},
};
use crate::{
    config::Scope,
    engine::since::{Change, Since},
    git::Revision,
    model::{Key, Object, Taken, Time, View},
};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Instant,
};

pub struct Graph {
    pub nodes: Vec<Node>,
    ids: BTreeMap<Key, NodeId>,
    /// The source whose revision this is about. Listed objects on other sources have none.
    pub source: Option<NodeId>,
    /// The source's revision when the graph was made.
    revision: Option<Revision>,
    /// Where every path begins: the source, or those listed objects.
    pub roots: Vec<NodeId>,
    pub since: Since,
    pub mode: Mode,
    /// The scopes of the keys that reach the source.
    scopes: Vec<Arc<Scope>>,
    pub tick: Tick,
    /// What [`Graph::advance_all`] has yet to do.
    pub(super) to_advance: VecDeque<NodeId>,
    pub(super) to_expand: Vec<NodeId>,
    /// What the rollout has yet to carry out.
    pub wishes: Vec<(NodeId, Wish)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Over time, with requests.
    Follow,
    /// One look at the cluster as it is, which asks nothing and believes what it sees.
    Look,
}

/// What a node needs done outside the graph, which itself does no more than read the view.
#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    /// Send the request that it is owed.
    Pass,
    /// Its dependencies have turned ready, which Flux would notice only in 30 s.
    Wake,
    /// It is a source that has answered with an error.
    AskAgain,
    /// The same, and for so long that it has failed.
    Recover,
    ListChildren,
}

/// The view and the time.
#[derive(Clone, Copy)]
pub struct Now<'a> {
    pub view: &'a View,
    pub instant: Instant,
}

impl Graph {
    /// The graph of a source's present revision.
    pub fn of_source(
        source: &Object,
        since: Since,
        mode: Mode,
        scopes: Vec<Arc<Scope>>,
        now: Now,
    ) -> Self {
        let mut graph = Self::empty(since, mode, scopes);
        let id = graph.add_root(source, now);
        graph.source = Some(id);
        graph.revision.clone_from(&source.output);
        let node = &mut graph.nodes[id];
        node.stage = Stage::Done(Done {
            revision: source.output.clone(),
            change: Change::Changed,
        });
        if let Some(revision) = &source.output {
            node.outputs.push(revision.clone());
        }
        if !source.observed {
            // It has been edited since it fetched, which its owner may yet prove to have done.
            node.generation -= 1;
        }
        graph.advance_all(now);
        graph
    }

    /// The graph of objects that no new revision wakes, each of which must have had a pass.
    pub fn of_listed(keys: &[Key], since: Since, mode: Mode, scope: Arc<Scope>, now: Now) -> Self {
        let mut graph = Self::empty(since, mode, vec![scope]);
        for object in keys.iter().filter_map(|key| now.view.get(key)) {
            let id = graph.add_root(object, now);
            if mode == Mode::Follow && !object.suspended {
                graph.nodes[id].request = Request::Owed;
                graph.wishes.push((id, Wish::Pass));
            }
        }
        graph.advance_all(now);
        graph
    }

    fn empty(since: Since, mode: Mode, scopes: Vec<Arc<Scope>>) -> Self {
        Self {
            nodes: Vec::new(),
            ids: BTreeMap::new(),
            source: None,
            revision: None,
            roots: Vec::new(),
            since,
            mode,
            scopes,
            tick: 0,
            to_advance: VecDeque::new(),
            to_expand: Vec::new(),
            wishes: Vec::new(),
        }
    }

    fn add_root(&mut self, object: &Object, now: Now) -> NodeId {
        let id = self.add(object, now);
        self.nodes[id].askable = true;
        self.roots.push(id);
        self.raise(id, Goal::Take, now);
        id
    }

    pub fn revision(&self) -> Option<&Revision> {
        self.revision.as_ref()
    }

    pub fn find(&self, key: &Key) -> Option<NodeId> {
        self.ids.get(key).copied()
    }

    pub fn has_scope(&self, scope: &Scope) -> bool {
        self.scopes.iter().any(|ours| **ours == *scope)
    }

    /// The object's node, which is untouched if it is new.
    fn add(&mut self, object: &Object, now: Now) -> NodeId {
        if let Some(id) = self.find(&object.key) {
            return id;
        }
        let mut node = Node::new(&object.key, object.generation, now.instant);
        if let Some(failure) = now
            .view
            .failing(&object.key)
            .and_then(|failing| failing.failure())
            && dependencies::failed_before(&object.key, self.since, now.view)
        {
            node.old_failure = Some(failure.why.clone());
        }
        self.ids.insert(object.key.clone(), self.nodes.len());
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Whether a scope allows a node, given that it allows the way there.
    pub fn admits(&self, scope: &Scope, id: NodeId, view: &View) -> bool {
        let node = &self.nodes[id];
        if !scope.has_namespace(node.key.namespace()) {
            return false;
        }
        if scope.hosts.is_none() && scope.repositories.is_none() {
            return true;
        }
        match view.get(&node.key) {
            // It takes its content from elsewhere, so the way here does not speak for its host.
            Some(object) if node.causes.is_empty() || node.goal == Goal::Reread => {
                scope.covers(object, view)
            }
            Some(object) if is_includer(object) => scope.discovers(object, view),
            Some(_) | None => true,
        }
    }

    fn inherit_askable(&mut self, from: NodeId, id: NodeId, view: &View) {
        if self.nodes[from].askable && !self.nodes[id].askable {
            self.nodes[id].askable = self.scopes.iter().any(|scope| self.admits(scope, id, view));
        }
    }

    /// Adds the edge from `cause` to the object's node. A way back to the source is no edge.
    pub(super) fn link(&mut self, cause: NodeId, object: &Object, now: Now) -> Option<NodeId> {
        let id = self.add(object, now);
        if Some(id) == self.source {
            return None;
        }
        if id != cause && !self.nodes[id].causes.contains(&cause) {
            if self.nodes[id].causes.is_empty() {
                self.to_expand.push(id);
            }
            self.nodes[id].causes.push(cause);
            self.nodes[cause].effects.push(id);
            self.inherit_askable(cause, id, now.view);
        }
        Some(id)
    }

    /// The object needs a pass that begins after now. `changed`: when its reason for that came.
    pub(super) fn owe_pass(&mut self, id: NodeId, object: &Object, changed: Option<Time>) {
        let needed_since = changed.map_or(self.since.time, |changed| changed.max(self.since.time));
        let passed = object.times.passed.unwrap_or(Time::EARLIEST);
        if self.mode == Mode::Look && passed >= needed_since {
            return;
        }
        self.nodes[id].request = Request::Owed;
        self.reopen(id);
    }

    /// The node of an object that node `by` waits for.
    pub(super) fn need(&mut self, by: NodeId, object: &Object, now: Now) -> NodeId {
        let id = self.add(object, now);
        self.inherit_askable(by, id, now.view);
        self.raise(id, Goal::Needed, now);
        id
    }

    pub(super) fn raise(&mut self, id: NodeId, goal: Goal, now: Now) {
        if goal <= self.nodes[id].goal {
            return;
        }
        self.nodes[id].goal = goal;
        self.nodes[id].stirred = now.instant;
        if goal.counts() {
            self.nodes[id].shows_users = true;
            self.to_expand.push(id);
        }
        self.note_progress(id);
        self.reopen(id);
    }

    /// Has a node judged afresh, even if it was done.
    pub(super) fn reopen(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        if matches!(node.stage, Stage::Syncing(..) | Stage::Done(_)) {
            node.stage = Stage::Pending;
            node.ended = None;
            // What has happened to its children while it was done may be its doing after all.
            self.to_expand.push(id);
        }
        self.to_advance.push_back(id);
    }

    pub(super) fn note_progress(&mut self, id: NodeId) {
        self.tick += 1;
        self.nodes[id].progressed = self.tick;
    }
}

pub(super) fn is_includer(object: &Object) -> bool {
    object
        .inputs
        .iter()
        .any(|input| input.taken == Taken::OnRequest)
}
