//! Noticing that a controller does not react. It is for the wording, and decides nothing.

use super::{Calls, Survey, graph::Node, holding::Holding, state::State};
use crate::{
    model::{Key, Kind, Phase, Tick},
    report::SILENCE,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

/// The kinds of which some object should be in a pass, and none is.
#[derive(Default)]
pub struct Silences(BTreeMap<Kind, Silence>);

struct Silence {
    /// When an object of the kind last changed.
    changed: Tick,
    since: Instant,
}

impl Silences {
    /// Returns when the next of them will have lasted long enough to be told.
    pub fn step(
        &mut self,
        survey: &Survey,
        holdings: &BTreeMap<Key, Holding>,
        calls: &dyn Calls,
    ) -> Option<Instant> {
        let (nodes, view, now) = (&survey.graph.nodes, survey.facts.view, survey.facts.now);
        let is_needed = |key: &Key| {
            holdings
                .get(key)
                .is_some_and(|it| !it.needed_for.is_empty())
        };
        let mut kinds = BTreeSet::new();
        for node in nodes {
            if !kinds.contains(&node.key.kind) && is_needed(&node.key) && should_begin(node, calls)
            {
                kinds.insert(node.key.kind);
            }
        }

        let before = std::mem::take(&mut self.0);
        for kind in kinds {
            let of_kind = || nodes.iter().filter(|node| node.key.kind == kind);
            if of_kind().any(is_in_a_pass) {
                continue;
            }
            let changed = of_kind().map(|node| view.changed(&node.key)).max();
            let changed = changed.unwrap_or_default();
            let since = match before.get(&kind) {
                Some(silence) if silence.changed == changed => silence.since,
                _ => now,
            };
            self.0.insert(kind, Silence { changed, since });
        }
        let ends = self.0.values().map(|silence| silence.since + SILENCE);
        ends.filter(|end| *end > now).min()
    }

    /// Whether the object waits for a controller that has been silent for long.
    pub fn concerns(&self, node: &Node, now: Instant, calls: &dyn Calls) -> bool {
        let silence = self.0.get(&node.key.kind);
        silence.is_some_and(|it| it.since + SILENCE <= now) && should_begin(node, calls)
    }
}

fn should_begin(node: &Node, calls: &dyn Calls) -> bool {
    let is_unseen = node.object.is_some_and(|it| it.phase == Phase::Unseen);
    node.key.kind.takes_requests
        && node.state != State::Suspended
        && (is_unseen || node.state == State::Behind || calls.is_asked(&node.key))
}

fn is_in_a_pass(node: &Node) -> bool {
    node.object
        .is_some_and(|object| object.in_pass || object.phase.is_running())
}
