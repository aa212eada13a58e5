//! Where a revision may have led that we cannot follow. Each gap is one `NotFollowed` warning.

use super::{
    edits::Edit, graph::Id, selection::could_push_to, state::State, verdict::Case,
    warnings::name_some,
};
use crate::{
    api,
    model::{Key, Listed, Object, Role, Unwatched},
    report::Target,
    support::text,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

impl Case<'_> {
    /// `ids`: the nodes that are among the `targets`.
    pub(super) fn not_followed(
        &self,
        ids: &[Id],
        targets: &[Arc<Target>],
        is_over: bool,
    ) -> BTreeSet<String> {
        let graph = self.graph();
        let mut gaps = BTreeSet::new();
        for target in targets.iter().filter(|it| it.state == api::State::Skipped) {
            if let Some(why) = target.why.as_ref().filter(|why| why.reason != "Suspended") {
                gaps.insert(format!("{} {}", target.key, why.message));
            }
        }
        let mut changed = Vec::new();
        for (id, target) in ids.iter().zip(targets) {
            let node = &graph.nodes[*id];
            let is_spared = node.is_user && self.edits[*id] == Edit::None;
            let may_have_changed = target.changed.unwrap_or(!is_spared);
            let is_done = matches!(target.state, api::State::Applied | api::State::Fetched);
            if let Some(object) = node.object.filter(|_| is_done && may_have_changed) {
                self.add_gaps_around(object, &mut gaps);
                changed.push(object);
            }
        }
        // Until it is over, an object may be on its way from one owner to another.
        if is_over {
            for owner in &changed {
                self.add_gaps_in(owner, &mut gaps);
            }
            changed.retain(|owner| self.has_changed_key(&owner.key));
            self.add_contested(&changed, &mut gaps);
            self.add_orphans(targets, &mut gaps);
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

    /// The children that an owner's pass may not have brought up to date.
    fn add_gaps_in(&self, owner: &Object, gaps: &mut BTreeSet<String>) {
        let view = self.graph().view;
        let key = &owner.key;
        // One that the pass has created is as the commit has it.
        let left_alone = view.children(key).filter(|child| child.is_left_alone);
        let left_alone = left_alone
            .map(|child| &child.key)
            .filter(|it| !self.has_edited(it));
        // Flux lists what it was told to leave alone, even if that does not exist.
        let missing = owner
            .managed()
            .iter()
            .filter(|it| !it.kind.ends && view.is_missing(it));
        let skipped = Vec::from_iter(left_alone.chain(missing).filter(|it| self.may_name(it)));
        if !skipped.is_empty() {
            let skipped = name_some(&skipped);
            gaps.insert(format!(
                "{key} leaves {skipped} alone, as for a `reconcile` or `ssa` annotation: if you \
                 edited that, it is not live"
            ));
        }

        let Some(inventory) = &owner.inventory else {
            return;
        };
        if !inventory.unfollowed.is_empty() {
            let kinds = text::clip(&inventory.unfollowed.join(", "), 200).into_owned();
            gaps.insert(format!(
                "{key} manages kinds that fluxhook does not follow: {kinds}"
            ));
        }
        let consumers = inventory
            .made
            .iter()
            .flat_map(|name| view.consumers_of(*name));
        let consumers = consumers
            .map(|consumer| &consumer.key)
            .filter(|it| self.may_name(it));
        let consumers = Vec::from_iter(consumers);
        if !consumers.is_empty() {
            gaps.insert(format!(
                "another controller makes the Secret with the values of {}, and may have done so \
                 only after Flux looked",
                name_some(&consumers)
            ));
        }
    }

    /// Two owners of one object undo each other's edits. `owners`: those that have changed.
    fn add_contested(&self, owners: &[&Object], gaps: &mut BTreeSet<String>) {
        let view = self.graph().view;
        let mut edited = BTreeMap::new();
        let mut values = BTreeMap::new();
        for owner in owners {
            let children = owner.managed().iter().filter(|it| self.has_edited(it));
            edited.extend(children.map(|child| (child, &owner.key)));
            // We do not know which of those have changed.
            values.extend(owner.managed_values().iter().map(|name| (name, &owner.key)));
        }
        if edited.is_empty() && values.is_empty() {
            return;
        }
        for other in view.objects() {
            let objects = other.managed().iter();
            let objects = objects.filter_map(|child| Some((child, *edited.get(child)?)));
            let config_maps = other.managed_values().iter().filter_map(|name| {
                let owner = *values.get(name)?;
                Some((&view.values(*name)?.key, owner))
            });
            for (child, owner) in objects.chain(config_maps) {
                if *owner != other.key && self.may_name(child) {
                    let other = if self.may_name(&other.key) {
                        other.key.to_string()
                    } else {
                        "an object outside this key's scope".to_owned()
                    };
                    gaps.insert(format!(
                        "{child} is applied by both {owner} and {other}, which may undo an edit"
                    ));
                }
            }
        }
    }

    /// What stays though the revision has removed its owner.
    fn add_orphans(&self, targets: &[Arc<Target>], gaps: &mut BTreeSet<String>) {
        let view = self.graph().view;
        let stays = |child: &&Object| {
            child.key.kind.role != Role::Values
                && !child.leaving
                && State::of(&child.key, view) != State::Gone
                && self.may_name(&child.key)
        };
        let keys = targets.iter().map(|target| &target.key);
        for removed in keys.filter(|key| view.is_missing(key)) {
            let orphans = Vec::from_iter(view.children(removed).filter(stays).map(|it| &it.key));
            if !orphans.is_empty() {
                let orphans = name_some(&orphans);
                gaps.insert(format!(
                    "{removed} is removed, but has left {orphans} behind"
                ));
            }
        }
    }

    fn has_edited(&self, key: &Key) -> bool {
        let mark = self.judgement.judge.timeline.get(key);
        mark.edited.meets(self.revision)
    }

    fn may_name(&self, key: &Key) -> bool {
        let (graph, scope) = (self.graph(), &self.selection.scope);
        match (graph.find(key), graph.view.get(key)) {
            (Some(id), _) => self.selected.in_scope[id],
            (None, Some(object)) => could_push_to(scope, object, graph.view),
            (None, None) => scope.has_namespace(key.namespace()),
        }
    }
}
