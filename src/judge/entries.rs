//! What the source's record should say.
//!
//! It is written with the source's version as a precondition. So an entry that is there proves that
//! its object was so before any later revision came, however far our watches lag.

use super::{
    History, Judge, Judgement, Survey,
    graph::{Id, Place},
    state::State,
    step::fails_as_before,
};
use crate::{
    model::{Entry, Failed, Key, Object, Phase, Record, Revisions},
    support::limits,
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// An object that is not live for this long gets an entry. Most passes are over sooner.
const LINGER: Duration = Duration::from_secs(5);

impl Judge {
    /// When an object will have been not live for long enough.
    pub(super) fn next_entry(&self, now: Instant) -> Option<Instant> {
        let times = self.holdings.values().map(|holding| holding.since + LINGER);
        times.filter(|time| *time > now).min()
    }
}

impl Judgement<'_> {
    /// Whether the record has every failure that we would tell of.
    pub fn has_recorded_failures(&self) -> bool {
        let undecided = self.undecided();
        let mut failed = self.survey.graph.ids().filter(|id| self.has_failed[*id]);
        failed.all(|id| self.is_recorded(id, undecided))
    }

    pub fn record(&self) -> Record {
        let graph = &self.survey.graph;
        let undecided = self.undecided();
        let decided = Revisions::from_iter(graph.ids().map(|id| self.holds(id))) - undecided;
        let mut entries = Vec::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            entries.extend(
                self.entry_for(id, decided)
                    .map(|entry| (node.key.clone(), entry)),
            );
        }
        let is_unwatched = |(key, _): &(&Key, &Entry)| {
            graph.view.coverage.of(key).is_err() && graph.find(key).is_none()
        };
        let unwatched = self.survey.entries.iter().filter(is_unwatched);
        entries.extend(unwatched.map(|(key, entry)| (key.clone(), entry.clone())));
        entries.sort_by_key(|(key, entry)| (entry.failed.is_none(), key.clone()));
        entries.truncate(limits::ENTRIES);
        let entries = BTreeMap::from_iter(entries);

        let mut open = self.judge.fresh;
        for (id, node) in graph.nodes.iter().enumerate() {
            let is_covered = |entry: &Entry| {
                self.holdings[id].is_some_and(|it| it.fingerprint == entry.fingerprint)
            };
            if !self.holds(id).is_empty() && !entries.get(&node.key).is_some_and(is_covered) {
                open |= self.holds(id);
            }
        }
        self.judge.history.record(open, entries)
    }

    /// Whether the record has this object's failure, so that the next commit is not blamed for it,
    /// and a new process says what we say.
    pub(super) fn is_recorded(&self, id: Id, undecided: Revisions) -> bool {
        if self.survey.entries.len() >= limits::ENTRIES || self.holds(id).is_empty() {
            return true;
        }
        let failed = self
            .matching_entry(id)
            .and_then(|entry| entry.failed.as_ref());
        failed
            .is_some_and(|failed| failed.is_final || !self.is_final(id, self.holds(id) - undecided))
    }

    /// The revisions that something holds which has not failed, health checks aside.
    pub(super) fn undecided(&self) -> Revisions {
        let graph = &self.survey.graph;
        let is_open =
            |id: &Id| !self.has_failed[*id] && graph.nodes[*id].state != State::CheckingHealth;
        graph
            .ids()
            .filter(is_open)
            .map(|id| self.holds(id))
            .collect()
    }

    fn is_final(&self, id: Id, decided: Revisions) -> bool {
        let holding = self.holdings[id];
        let holds = self.holds(id);
        holding.is_some_and(|it| it.has_failed) && !holds.is_empty() && (holds - decided).is_empty()
    }

    fn entry_for(&self, id: Id, decided: Revisions) -> Option<Entry> {
        let node = &self.survey.graph.nodes[id];
        let stored = self.entry(id);
        let is_newer = |stored: &&Entry| match node.object {
            Some(object) => object.version < stored.version,
            None => !self.survey.facts.view.is_missing(&node.key),
        };
        if let Some(stored) = stored.filter(is_newer) {
            return Some(stored.clone());
        }
        let holding = self.holdings[id]?;
        let is_source = Some(id) == self.survey.graph.source;
        if holding.revisions.is_empty() && (is_source || node.place == Place::Awaited) {
            return None;
        }
        let object = node
            .object
            .filter(|it| !(holding.has_failed && (it.suspended || it.leaving)));
        let Some(object) = object else {
            return stored.filter(|_| holding.has_failed).cloned();
        };

        let matching = self.matching_entry(id);
        let earlier = stored.and_then(|stored| stored.failed.as_ref());
        let earlier = earlier.filter(|failed| failed.spec == object.spec());
        let is_sure = self.has_failed[id]
            || matching.is_some()
            || (holding.revisions.is_empty() && matches!(object.phase, Phase::Failed(_)))
            || stored.is_some_and(|stored| fails_as_before(node, holding, stored, self.survey));
        // No edge may be left that leads a new process to one that is leaving.
        let lingers = holding.since + LINGER <= self.survey.facts.now
            || holding.revisions.meets(decided)
            || (!holding.revisions.is_empty() && (object.leaving || node.place == Place::Loose));

        let failed = match (self.is_failing[id], earlier) {
            // Its new attempt may yet build the same thing.
            (_, Some(_)) if !is_sure && !(lingers && holding.revisions.is_empty()) => {
                return stored.map(|stored| without_other_build(stored, object));
            }
            _ if !is_sure && !lingers => return None,
            (true, _) => Some(self.failure_for(id, object, earlier, decided)),
            (false, Some(earlier)) => Some(Failed {
                is_final: false,
                ..earlier.clone()
            }),
            // The next revision changes its fingerprint, so an entry could excuse nothing.
            (false, None) if node.is_user => return None,
            (false, None) => None,
        };
        let mut entry = Entry {
            version: stored.map_or(object.version, |stored| stored.version),
            fingerprint: holding.fingerprint,
            holds: holding.revisions,
            failed,
        };
        if Some(&entry) != stored {
            entry.version = object.version;
        }
        Some(entry)
    }

    fn failure_for(
        &self,
        id: Id,
        object: &Object,
        earlier: Option<&Failed>,
        decided: Revisions,
    ) -> Failed {
        let recorded = earlier.filter(|_| self.matching_entry(id).is_some());
        let is_void = self.holdings[id].is_some_and(|holding| holding.proof.is_void());
        let was_final = recorded.is_some_and(|recorded| recorded.is_final) && !is_void;
        let mut failed = describe(object, self.judge.history.present());
        if let Some(earlier) = earlier {
            failed.since = earlier.since;
        }
        // Flux wipes the failure from the status while it tries again.
        if let (Some(recorded), None) = (recorded, object.phase.failure()) {
            failed = recorded.clone();
        }
        failed.is_final = was_final || self.is_final(id, decided);
        failed
    }
}

/// An entry excuses the same build no more once its object has failed on another.
fn without_other_build(entry: &Entry, object: &Object) -> Entry {
    let mut entry = entry.clone();
    let built = object.phase.failure().and_then(|failure| failure.built);
    if let (Some(failed), Some(built)) = (&mut entry.failed, built) {
        failed.built = failed.built.filter(|before| *before == built);
    }
    entry
}

fn describe(object: &Object, since: Revisions) -> Failed {
    let failure = object.phase.failure();
    Failed {
        reason: failure.map_or_else(String::new, |it| it.why.reason.to_string()),
        spec: object.spec(),
        built: failure.and_then(|failure| failure.built),
        since,
        is_final: false,
    }
}

/// A record in which nothing holds a revision, but for the roots, which have no entry.
pub(super) fn of_what_is_not_live(survey: &Survey, history: &History) -> Record {
    let mut entries = BTreeMap::new();
    for node in &survey.graph.nodes {
        if let Some(object) = node.object
            && node.place != Place::Root
            && ![State::Live, State::Unlisted].contains(&node.state)
        {
            let entry = Entry {
                version: object.version,
                fingerprint: survey.facts.view.fingerprint(object),
                holds: Revisions::NONE,
                failed: (node.state == State::Failing).then(|| describe(object, history.present())),
            };
            entries.insert(node.key.clone(), entry);
        }
    }
    history.record(Revisions::NONE, entries)
}
