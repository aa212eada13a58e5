//! What this process has seen each revision do. It is for the wording, and has no part in who
//! holds what.

use super::{
    Survey,
    graph::{Graph, Link},
    holding::Holding,
    state::State,
};
use crate::{
    model::{Key, Object, Revisions, Role},
    report::Span,
};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Timeline {
    marks: BTreeMap<Key, Mark>,
    /// Changes that no step has credited to a revision yet.
    notes: BTreeMap<Key, Note>,
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// The revisions that it has held.
    pub held: Revisions,
    pub changed: Revisions,
    /// Those of them that have created, edited or deleted the object itself.
    pub edited: Revisions,
    /// Those that it held as a user of the source.
    pub used: Revisions,
    /// Of its latest work.
    pub span: Span,
}

struct Note {
    /// It was created, edited or deleted. Otherwise it has only built something new.
    is_edit: bool,
    owner: Option<Key>,
}

impl Timeline {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.notes.is_empty()
    }

    pub fn get(&self, key: &Key) -> Mark {
        self.marks.get(key).copied().unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Mark)> {
        self.marks.iter()
    }

    pub fn forget(&mut self, old: Revisions) {
        self.marks.retain(|_, mark| {
            mark.held = mark.held - old;
            mark.changed = mark.changed - old;
            mark.edited = mark.edited - old;
            mark.used = mark.used - old;
            !(mark.held | mark.changed).is_empty()
        });
    }

    /// An object has gone from `old` to `new`.
    pub fn note(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let is_edit = match (old, new) {
            (Some(old), Some(new)) if new.key.kind.role != Role::Values => {
                if new.has_same_spec_as(old)
                    && old.output == new.output
                    && old.content == new.content
                {
                    return;
                }
                !new.has_same_spec_as(old) || new.writer().is_some()
            }
            _ => true,
        };
        if let Some(object) = new.or(old) {
            let owner = object.owner.clone();
            let note = self.notes.entry(object.key.clone());
            note.or_insert(Note { is_edit, owner }).is_edit |= is_edit;
        }
    }

    /// `offered`: for each node, what it held or was offered. `is_expected`: a revision may be on
    /// its way to us, and a lagging watch has yet to show it.
    pub fn step(
        &mut self,
        survey: &Survey,
        offered: &[Revisions],
        holdings: &BTreeMap<Key, Holding>,
        is_expected: bool,
    ) {
        let graph = &survey.graph;
        let now = survey.facts.now;
        self.credit_changes(graph, offered);
        if !is_expected {
            self.notes = BTreeMap::new();
        }
        for node in &graph.nodes {
            let holding = holdings
                .get(&node.key)
                .filter(|it| !it.revisions.is_empty());
            let Some(holding) = holding else {
                if let Some(mark) = self.marks.get_mut(&node.key) {
                    mark.span.ended.get_or_insert(now);
                }
                continue;
            };
            let mark = self.marks.entry(node.key.clone()).or_default();
            if mark.span.ended.is_some() && !(holding.revisions - mark.held).is_empty() {
                mark.span = Span::default();
            }
            mark.held |= holding.revisions;
            if node.is_user {
                mark.used |= holding.revisions;
            }
            if node.state == State::Waiting {
                // A pass that only found it blocked was no work.
                mark.span = Span {
                    waited: mark.span.waited.or(mark.span.began).or(Some(now)),
                    ..Span::default()
                };
            } else if node.object.is_some_and(|object| object.phase.is_running()) {
                mark.span.began.get_or_insert(now);
                mark.span.ended = None;
            } else if node.state == State::Failing {
                mark.span.ended.get_or_insert(now);
            }
        }
    }

    /// An edit is the doing of the revisions that were on offer. So is a new build, if they have
    /// changed what it is built from.
    fn credit_changes(&mut self, graph: &Graph, offered: &[Revisions]) {
        let Self { marks, notes } = self;
        notes.retain(|key, note| {
            let by = match (graph.find(key), &note.owner) {
                (None, _) if key.kind.role == Role::Values => return false,
                // Only an owner's edit is a revision's doing.
                (_, Some(owner)) if note.is_edit => {
                    graph.find(owner).map_or(Revisions::NONE, |id| offered[id])
                }
                (Some(id), _) if graph.nodes[id].is_user => offered[id],
                _ => Revisions::NONE,
            };
            if note.is_edit && !by.is_empty() {
                marks.entry(key.clone()).or_default().edited |= by;
            }
            !credit(marks, key, by)
        });
        let mut credited = Vec::new();
        for edge in graph.paths() {
            let key = &graph.nodes[edge.to].key;
            if notes.contains_key(key) {
                let giver = if edge.link == Link::Child {
                    key
                } else {
                    &graph.nodes[edge.from].key
                };
                let changed = marks
                    .get(giver)
                    .map_or(Revisions::NONE, |mark| mark.changed);
                if credit(marks, key, changed & offered[edge.to]) {
                    credited.push(key);
                }
            }
        }
        for key in credited {
            notes.remove(key);
        }
    }
}

/// Returns whether there was any revision to credit.
fn credit(marks: &mut BTreeMap<Key, Mark>, key: &Key, by: Revisions) -> bool {
    if !by.is_empty() {
        marks.entry(key.clone()).or_default().changed |= by;
    }
    !by.is_empty()
}
