//! What a success does not cover.

use super::{
    node::{Goal, Node, NodeId, Stage},
    selection::Part,
    verdict::Tally,
};
use crate::{
    api::Why,
    engine::since::Change,
    model::{Key, Object, Phase},
    support::text,
};
use std::collections::BTreeSet;

/// How many objects one warning names.
const NAMED: usize = 3;

impl Tally<'_> {
    pub(super) fn warnings(&self) -> Vec<Why> {
        let mut warnings = Vec::new();
        warnings.extend(self.failing_before());
        warnings.extend(self.suspended());
        let unfollowed = self.not_followed().into_iter().take(NAMED);
        warnings.extend(unfollowed.map(|message| Why::new("NotFollowed", message)));
        warnings.extend(self.nothing_applies());
        warnings.extend(self.version_unchanged());
        warnings
    }

    fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.graph.nodes.iter().enumerate()
    }

    fn target_nodes(&self) -> impl Iterator<Item = &Node> {
        let targets = self
            .nodes()
            .filter(|(id, _)| self.members.parts[*id] == Part::Target);
        targets.map(|(_, node)| node)
    }

    fn failing_before(&self) -> Option<Why> {
        let has_no_only = self.members.matched.is_empty();
        let named: BTreeSet<&NodeId> = self.members.named.iter().collect();
        let mut failing = Vec::new();
        for (id, node) in self.nodes() {
            let is_of_interest = has_no_only || node.causes.iter().any(|id| named.contains(id));
            let is_untouched = !node.goal.counts() && self.members.in_scope[id] && is_of_interest;
            let is_left_out = match self.members.parts[id] {
                Part::Excused => true,
                Part::None => is_untouched,
                Part::Hidden | Part::Target => false,
            };
            if is_left_out
                && let Some(trouble) = self.now.view.failing(&node.key)
                && let Some(failure) = trouble.failure()
            {
                let is_blocked = matches!(trouble.phase, Phase::Blocked(_));
                if node.old_failure.is_some() || !is_blocked {
                    failing.push((is_blocked, &node.key, &failure.why.message));
                }
            }
        }
        // A cause before what it blocks.
        failing.sort();
        let (_, _, message) = failing.first()?;
        let keys: Vec<&Key> = failing.iter().map(|(_, key, _)| *key).collect();
        let verb = if keys.len() == 1 { "was" } else { "were" };
        let message = text::clip(message, 300);
        let message = format!("{} {verb} already failing: {message}", name_some(&keys));
        Some(Why::new("FailingBefore", message))
    }

    fn suspended(&self) -> Option<Why> {
        let is_suspended =
            |node: &&Node| matches!(&node.stage, Stage::Skipped(why) if why.reason == "Suspended");
        let keys: Vec<&Key> = self
            .target_nodes()
            .filter(is_suspended)
            .map(|node| &node.key)
            .collect();
        let verb = match keys.len() {
            0 => return None,
            1 => "is suspended, and has",
            _ => "are suspended, and have",
        };
        let message = format!("{} {verb} not taken this revision", name_some(&keys));
        Some(Why::new("Suspended", message))
    }

    fn not_followed(&self) -> BTreeSet<String> {
        let mut gaps = BTreeSet::new();
        for node in self.target_nodes() {
            if let Stage::Skipped(why) = &node.stage
                && why.reason != "Suspended"
            {
                gaps.insert(format!("{} {}", node.key, why.message));
            }
            let has_changed = node
                .done()
                .is_some_and(|done| done.change != Change::Unchanged);
            if has_changed && let Some(object) = self.now.view.get(&node.key) {
                self.add_gaps_around(object, &mut gaps);
            }
        }
        let is_cut_off = |(id, node): &(NodeId, &Node)| {
            let is_unchanged = node
                .done()
                .is_some_and(|done| done.change == Change::Unchanged);
            node.goal.counts() && !self.members.in_scope[*id] && !is_unchanged
        };
        if self.nodes().any(|node| is_cut_off(&node)) {
            gaps.insert("the commit also reaches objects outside this key's scope".into());
        }
        gaps
    }

    /// What an object manages, writes or takes, where we do not watch.
    fn add_gaps_around(&self, object: &Object, gaps: &mut BTreeSet<String>) {
        let coverage = &self.now.view.coverage;
        let key = &object.key;
        for input in &object.inputs {
            if let Err(why) = coverage.of(&input.key) {
                let kind = input.key.kind.name;
                gaps.insert(format!(
                    "the {kind} that {key} takes is not followed: {why}"
                ));
            }
        }
        let Some(inventory) = &object.inventory else {
            return;
        };
        if inventory.remote {
            gaps.insert(format!("the Flux objects of {key} are in another cluster"));
            return;
        }
        let managed = inventory
            .places
            .iter()
            .map(|place| (place.kind, &*place.namespace));
        let written = inventory
            .written
            .iter()
            .map(|(key, _)| (key.kind, key.namespace()));
        for (kind, namespace) in managed.chain(written) {
            if let Err(why) = coverage.feed(kind, namespace) {
                let kind = kind.name;
                gaps.insert(format!(
                    "each {kind} that {key} manages is not followed: {why}"
                ));
            }
        }
    }

    fn nothing_applies(&self) -> Option<Why> {
        let source = &self.graph.nodes[self.graph.source?].key;
        if self.users().next().is_some() {
            return None;
        }
        Some(match self.now.view.coverage.forbidden().next() {
            Some(feed) => Why::new(
                "NotFollowed",
                format!("nothing that fluxhook sees uses {source}, but it may not watch {feed}"),
            ),
            None => Why::new(
                "NothingApplies",
                format!("{source} has it, but nothing uses that"),
            ),
        })
    }

    fn version_unchanged(&self) -> Option<Why> {
        let mut results = self.target_nodes().filter(|node| !node.causes.is_empty());
        let has_changed = |node: &Node| match node.done() {
            Some(done) => done.change == Change::Changed,
            None => !node.stage.is_settled(),
        };
        if results.any(has_changed) {
            return None;
        }
        let is_by_version = |node: &&Node| {
            let object = self.now.view.get(&node.key);
            node.goal == Goal::Take && object.is_some_and(|object| object.by_version_only)
        };
        let charts = self
            .target_nodes()
            .filter(|node| node.done().is_some())
            .filter(is_by_version);
        let keys: Vec<&Key> = charts.map(|node| &node.key).collect();
        keys.first()?;
        let message = format!(
            "if you edited the chart of {}, raise its version: Flux has found nothing to release",
            name_some(&keys)
        );
        Some(Why::new("ChartVersionUnchanged", message))
    }
}

/// `A, B, C and 4 more`
fn name_some(keys: &[&Key]) -> String {
    let names: Vec<String> = keys.iter().take(NAMED).map(ToString::to_string).collect();
    match keys.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
