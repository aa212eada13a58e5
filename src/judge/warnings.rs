//! What a success does not cover.

use super::{
    graph::{Id, Place},
    state::State,
    verdict::{Case, Part},
};
use crate::{
    api::{self, Why},
    model::{Key, Listed, Object, Packaging, Unwatched},
    report::Target,
    support::text,
};
use std::{collections::BTreeSet, sync::Arc};

/// How many objects one warning names.
const NAMED: usize = 3;

impl Case<'_> {
    /// `ids`: the nodes that are among the `targets`.
    pub(super) fn warnings(&self, ids: &[Id], targets: &[Arc<Target>]) -> Vec<Why> {
        let mut warnings = Vec::new();
        warnings.extend(self.found_failing(targets));
        warnings.extend(self.failing_before());
        warnings.extend(suspended(targets));
        let unfollowed = self.not_followed(ids, targets).into_iter().take(NAMED);
        warnings.extend(unfollowed.map(|message| Why::new("NotFollowed", message)));
        warnings.extend(self.nothing_applies());
        warnings.extend(self.version_unchanged(ids, targets));
        warnings
    }

    fn found_failing(&self, targets: &[Arc<Target>]) -> Option<Why> {
        let has_failure = targets.iter().any(|it| it.state == api::State::Failed);
        let message =
            "fluxhook has no record from before this revision, so the failure may be older";
        (has_failure && self.history().is_found(self.revision))
            .then(|| Why::new("FoundFailing", message))
    }

    fn failing_before(&self) -> Option<Why> {
        let mut failing = Vec::new();
        for (id, node) in self.graph().nodes.iter().enumerate() {
            let is_left_out = match self.parts[id] {
                Part::Excused => true,
                Part::None => {
                    self.selected.is_chosen[id]
                        && node.place != Place::Root
                        && self.is_left_failing(id)
                }
                Part::Counts | Part::Hidden => false,
            };
            if is_left_out && let Some(why) = self.judgement.why_failing(id) {
                failing.push((node.state == State::Waiting, &node.key, why));
            }
        }
        // A cause before what it blocks.
        failing.sort_by_key(|(is_blocked, key, _)| (*is_blocked, *key));
        let (_, _, why) = failing.first()?;
        let keys: Vec<&Key> = failing.iter().map(|(_, key, _)| *key).collect();
        let verb = if keys.len() == 1 { "was" } else { "were" };
        let message = text::clip(&why.message, 300);
        let message = format!("{} {verb} already failing: {message}", name_some(&keys));
        Some(Why::new("FailingBefore", message))
    }

    fn not_followed(&self, ids: &[Id], targets: &[Arc<Target>]) -> BTreeSet<String> {
        let graph = self.graph();
        let mut gaps = BTreeSet::new();
        for target in targets.iter().filter(|it| it.state == api::State::Skipped) {
            if let Some(why) = target.why.as_ref().filter(|why| why.reason != "Suspended") {
                gaps.insert(format!("{} {}", target.key, why.message));
            }
        }
        for (id, target) in ids.iter().zip(targets) {
            let is_done = matches!(target.state, api::State::Applied | api::State::Fetched);
            if let Some(object) = graph.nodes[*id]
                .object
                .filter(|_| is_done && target.changed != Some(false))
            {
                self.add_gaps_around(object, &mut gaps);
            }
        }
        let is_reached = |id: Id| {
            let is_unknown = graph.nodes[id]
                .object
                .is_some_and(|it| it.content.is_none())
                || !self.history().witnessed.meets(self.revision);
            self.judgement.holds(id).meets(self.revision)
                || self.has_changed(id)
                || (graph.nodes[id].is_user && is_unknown)
        };
        if graph
            .ids()
            .any(|id| !self.selected.in_scope[id] && is_reached(id))
        {
            gaps.insert("the commit also reaches objects outside this key's scope".into());
        }
        gaps
    }

    /// What an object manages, writes or takes, where we do not watch.
    fn add_gaps_around(&self, object: &Object, gaps: &mut BTreeSet<String>) {
        let coverage = &self.graph().view.coverage;
        let key = &object.key;
        for input in &object.inputs {
            if let Err(why) = coverage.of(&input.key) {
                let kind = input.key.kind.name;
                gaps.insert(format!(
                    "the {kind} that {key} takes is not followed: {why}"
                ));
            }
        }
        if object
            .workload
            .as_ref()
            .is_some_and(|it| it.findings.pods == Listed::Forbidden)
        {
            gaps.insert(format!(
                "the pods of {key} are not followed: fluxhook's role does not let it list them"
            ));
        }
        let Some(inventory) = &object.inventory else {
            return;
        };
        if inventory.remote {
            let is_wanted = |other: &Key| coverage.of(other) != Err(Unwatched::TurnedOff);
            if inventory.objects.iter().any(is_wanted) {
                gaps.insert(format!("the objects of {key} are in another cluster"));
            }
            return;
        }
        let managed = inventory.objects.iter();
        let written = inventory.written.iter().map(|(key, _)| key);
        for other in managed.chain(written) {
            if let Err(why) = coverage.of(other)
                && why != Unwatched::TurnedOff
            {
                let kind = other.kind.name;
                gaps.insert(format!(
                    "each {kind} that {key} manages is not followed: {why}"
                ));
            }
        }
    }

    fn nothing_applies(&self) -> Option<Why> {
        let graph = self.graph();
        let source = &graph.nodes[graph.source?].key;
        if graph.nodes.iter().any(|node| node.is_user) {
            return None;
        }
        let mut forbidden = graph.view.coverage.forbidden();
        Some(match forbidden.find(|feed| feed.kind.role.is_flux()) {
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

    fn version_unchanged(&self, ids: &[Id], targets: &[Arc<Target>]) -> Option<Why> {
        let may_have_changed = |target: &Arc<Target>| {
            target.changed == Some(true)
                || target.state.is_outstanding()
                || target.state == api::State::Failed
        };
        if targets.iter().any(may_have_changed) {
            return None;
        }
        let charts = ids.iter().zip(targets).filter(|(id, target)| {
            let object = self.graph().nodes[**id].object;
            target.changed == Some(false)
                && object.is_some_and(|it| it.packaging == Some(Packaging::ByVersion))
        });
        let keys: Vec<&Key> = charts.map(|(_, target)| &target.key).collect();
        keys.first()?;
        let message = format!(
            "if you edited the chart of {}, raise its version: Flux has found nothing to release",
            name_some(&keys)
        );
        Some(Why::new("ChartVersionUnchanged", message))
    }
}

fn suspended(targets: &[Arc<Target>]) -> Option<Why> {
    let is_suspended = |target: &&Arc<Target>| {
        target
            .why
            .as_ref()
            .is_some_and(|why| why.reason == "Suspended")
    };
    let keys: Vec<&Key> = targets
        .iter()
        .filter(is_suspended)
        .map(|it| &it.key)
        .collect();
    let verb = match keys.len() {
        0 => return None,
        1 => "is suspended, and has",
        _ => "are suspended, and have",
    };
    let message = format!("{} {verb} not taken this revision", name_some(&keys));
    Some(Why::new("Suspended", message))
}

/// `A, B, C and 4 more`
fn name_some(keys: &[&Key]) -> String {
    let names: Vec<String> = keys.iter().take(NAMED).map(ToString::to_string).collect();
    match keys.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
