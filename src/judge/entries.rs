//! What the source's record should say.
//!
//! It is written with the source's version as a precondition. So an entry that is there proves that
//! its object was so before any later revision came, however far our watches lag.

use super::{
    History, Judge, Judgement, Survey,
    graph::{Id, Place},
    holding::Holding,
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
        let mut failed = self.survey.graph.ids().filter(|id| self.has_failed[*id]);
        failed.all(|id| self.is_recorded(id))
    }

    pub fn wanted_record(&self) -> Record {
        let graph = &self.survey.graph;
        let mut entries = Vec::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            entries.extend(self.entry_for(id).map(|entry| (node.key.clone(), entry)));
        }
        let is_unwatched = |(key, _): &(&Key, &Entry)| {
            graph.view.coverage.of(key).is_err() && graph.find(key).is_none()
        };
        let unwatched = self.survey.entries.iter().filter(is_unwatched);
        entries.extend(unwatched.map(|(key, entry)| (key.clone(), entry.clone())));
        entries.sort_by_key(|(key, entry)| {
            let has_failed =
                entry.failed.is_some() || (entry.is_suspended && !entry.holds.is_empty());
            (!has_failed, entry.is_suspended, key.clone())
        });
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
    pub(super) fn is_recorded(&self, id: Id) -> bool {
        if self.survey.entries.len() >= limits::ENTRIES || self.holds(id).is_empty() {
            return true;
        }
        self.matching_entry(id).is_some_and(|entry| {
            let failed = entry.failed.as_ref();
            entry.is_suspended || failed.is_some_and(|it| it.is_final || !self.is_final(id))
        })
    }

    /// Whether an object has let go of this revision, and its entry would give it back.
    pub(super) fn is_held_only_on_record(&self, revision: Revisions) -> bool {
        self.survey.graph.ids().any(|id| {
            let recorded = self.matching_entry(id).map(|entry| entry.holds);
            (recorded.unwrap_or_default() - self.holds(id)).meets(revision)
        })
    }

    fn is_final(&self, id: Id) -> bool {
        let holding = self.holdings[id];
        let holds = self.holds(id);
        holding.is_some_and(|it| it.has_failed)
            && !holds.is_empty()
            && (holds - self.decided).is_empty()
    }

    fn entry_for(&self, id: Id) -> Option<Entry> {
        let node = &self.survey.graph.nodes[id];
        let stored = self.entry(id);
        // Another replica has seen more of it than we have.
        let is_newer = |stored: &&Entry| match node.object {
            Some(object) => object.version < stored.version,
            None => !self.survey.facts.view.is_missing(&node.key),
        };
        if let Some(stored) = stored.filter(is_newer) {
            return Some(stored.clone());
        }
        let is_source = Some(id) == self.survey.graph.source;
        if let Some(object) = node.if_suspended().filter(|_| !is_source) {
            return (node.place != Place::Awaited).then(|| self.suspended_entry(id, object));
        }
        let holding = self.holdings[id]?;
        if holding.revisions.is_empty() && (is_source || node.place == Place::Awaited) {
            return None;
        }
        match node.object {
            Some(object) if !(holding.has_failed && (object.suspended || object.leaving)) => {
                self.present_entry(id, object, holding)
            }
            // To pause or delete a failed object mends nothing.
            _ => stored.filter(|_| holding.has_failed).cloned(),
        }
    }

    /// Even one that holds nothing has an entry, by which the next edit to it is told.
    fn suspended_entry(&self, id: Id, object: &Object) -> Entry {
        let stored = self.entry(id);
        let failed = stored.and_then(|stored| stored.failed.clone());
        let entry = Entry {
            version: object.version,
            fingerprint: self.survey.fingerprint(object),
            holds: self.holds(id),
            failed: failed.filter(|_| !self.holds(id).is_empty()),
            is_suspended: true,
        };
        stored_if_same(entry, stored)
    }

    fn present_entry(&self, id: Id, object: &Object, holding: &Holding) -> Option<Entry> {
        let node = &self.survey.graph.nodes[id];
        let stored = self.entry(id);
        let earlier = stored.and_then(|stored| stored.failed.as_ref());
        let earlier = earlier.filter(|failed| failed.spec == object.spec());
        if !self.is_settled(id, object, holding) {
            // It has been given something new, on which it may yet fail as it did before.
            let is_trying = !holding.revisions.is_empty() || !self.lingers(id, object, holding);
            if earlier.is_some() && is_trying {
                return stored.map(|stored| without_other_build(stored, object));
            }
            if !self.lingers(id, object, holding) {
                return None;
            }
        }

        let failed = if self.is_failing[id] {
            Some(self.failure_for(id, object, earlier))
        } else {
            earlier.map(|earlier| Failed {
                is_final: false,
                ..earlier.clone()
            })
        };
        // The next revision changes a user's fingerprint, so only a failure can excuse it.
        if failed.is_none() && node.is_user {
            return None;
        }
        let entry = Entry {
            version: object.version,
            fingerprint: holding.fingerprint,
            holds: holding.revisions,
            failed,
            is_suspended: false,
        };
        Some(stored_if_same(entry, stored))
    }

    /// Whether we know which revisions its present trouble belongs to, if to any.
    fn is_settled(&self, id: Id, object: &Object, holding: &Holding) -> bool {
        let node = &self.survey.graph.nodes[id];
        let is_as_before = |stored| fails_as_before(node, holding, stored, self.survey);
        self.has_failed[id]
            || self.matching_entry(id).is_some()
            || (holding.revisions.is_empty() && matches!(object.phase, Phase::Failed(_)))
            || self.entry(id).is_some_and(is_as_before)
    }

    /// Whether it needs an entry though it has not failed.
    fn lingers(&self, id: Id, object: &Object, holding: &Holding) -> bool {
        let is_slow = holding.since + LINGER <= self.survey.facts.now;
        // A health check that goes on after its revision has failed.
        let outlasts_verdict = holding.revisions.meets(self.decided);
        // No edge may be left that leads a new process to it.
        let is_adrift = object.leaving || self.survey.graph.nodes[id].place == Place::Loose;
        is_slow || outlasts_verdict || (is_adrift && !holding.revisions.is_empty())
    }

    fn failure_for(&self, id: Id, object: &Object, earlier: Option<&Failed>) -> Failed {
        let recorded = earlier.filter(|_| self.matching_entry(id).is_some());
        let is_void = self.holdings[id].is_some_and(|holding| holding.proof.is_void());
        let was_final = recorded.is_some_and(|recorded| recorded.is_final) && !is_void;
        let mut failed = describe(object, self.judge.history.present());
        if let Some(earlier) = earlier {
            failed.since = earlier.since;
        }
        // Flux wipes the failure from the status while it tries again.
        let is_wiped = object.phase.failure().is_none();
        if let Some(recorded) = recorded
            && (is_wiped || self.may_show_a_later_revision(id))
        {
            failed = recorded.clone();
        }
        failed.is_final = was_final || self.is_final(id);
        failed
    }

    /// A later revision is on its way down to it, so Flux may have tried it with values or a chart
    /// that we have yet to see. In its entry, that failure would excuse itself.
    fn may_show_a_later_revision(&self, id: Id) -> bool {
        let offer = self.judge.offers.get(&self.survey.graph.nodes[id].key);
        offer.is_some_and(|offer| self.judge.history.after(self.holds(id)).meets(*offer))
    }
}

/// A newer version of the object alone is not worth a write.
fn stored_if_same(entry: Entry, stored: Option<&Entry>) -> Entry {
    let version = entry.version;
    let same = stored.filter(|stored| {
        Entry {
            version,
            ..(*stored).clone()
        } == entry
    });
    same.cloned().unwrap_or(entry)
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
            && ![
                State::Live,
                State::Unlisted,
                State::Recovering,
                State::Leftover,
            ]
            .contains(&node.state)
        {
            let entry = Entry {
                version: object.version,
                fingerprint: survey.fingerprint(object),
                holds: Revisions::NONE,
                failed: (node.state == State::Failing).then(|| describe(object, history.present())),
                is_suspended: node.if_suspended().is_some(),
            };
            entries.insert(node.key.clone(), entry);
        }
    }
    history.record(Revisions::NONE, entries)
}
