//! A source's last revisions, in order. Commit ids have none, so this is how we know what came
//! after what.

use crate::{
    git::{Commit, Medium, Revision},
    model::{Entry, Failed, Key, Record, Revisions},
};
use std::collections::BTreeMap;

/// Each revision keeps one bit for as long as it is here. In a record, its bit is its place.
#[derive(Default)]
pub struct History {
    /// Oldest first. A revision that comes back is a new one.
    revisions: Vec<(Revision, Revisions)>,
    /// For artifacts in a registry: the git revision that each was built from.
    pub(super) built_from: BTreeMap<Revisions, Revision>,
    /// Some object has skipped them.
    pub(super) superseded: Revisions,
    /// Some object has taken them in place of those.
    pub(super) superseding: Revisions,
    /// The source has gone back behind them, or follows something else now.
    pub(super) abandoned: Revisions,
    /// It was there before any record, so whatever was failing counts against it.
    pub(super) found: Revisions,
    /// This process saw them come, and so knows what they did not change.
    pub(super) witnessed: Revisions,
}

impl History {
    /// Oldest first, each with its bit.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Revision, Revisions)> {
        self.revisions.iter().map(|(name, bit)| (name, *bit))
    }

    pub fn all(&self) -> Revisions {
        self.iter().map(|(_, bit)| bit).collect()
    }

    pub fn present(&self) -> Revisions {
        self.newest(self.all())
    }

    pub fn is_abandoned(&self, revision: Revisions) -> bool {
        self.abandoned.meets(revision)
    }

    pub fn is_found(&self, revision: Revisions) -> bool {
        self.found.meets(revision)
    }

    /// The newest of these.
    pub fn name(&self, revisions: Revisions) -> Option<&Revision> {
        let found = self.iter().rfind(|(_, bit)| bit.meets(revisions));
        found.map(|(name, _)| name)
    }

    pub fn find(&self, commit: &Commit) -> Option<Revisions> {
        self.find_by(|name| name.commit().is_some_and(|own| own.is(commit)))
    }

    pub fn built_from(&self, revision: Revisions) -> Option<&Revision> {
        self.built_from.get(&revision)
    }

    /// The git commit that a revision is, or was built from.
    pub fn commit(&self, revision: Revisions, medium: Medium) -> Option<Commit> {
        match medium {
            Medium::Git => self.name(revision)?.commit(),
            Medium::Registry => self.built_from(revision)?.commit(),
        }
    }

    /// The last revision that is this git commit, or was built from it.
    pub fn find_in_git(&self, commit: &Commit, medium: Medium) -> Option<Revisions> {
        let mut bits = self.iter().map(|(_, bit)| bit);
        bits.rfind(|bit| self.commit(*bit, medium).is_some_and(|own| own.is(commit)))
    }

    pub fn find_revision(&self, revision: &Revision) -> Option<Revisions> {
        self.find_by(|name| name.is_named_by(revision))
    }

    fn find_by(&self, is_it: impl Fn(&Revision) -> bool) -> Option<Revisions> {
        self.iter()
            .rfind(|(name, _)| is_it(name))
            .map(|(_, bit)| bit)
    }

    pub(super) fn newest(&self, revisions: Revisions) -> Revisions {
        let mut bits = self.iter().map(|(_, bit)| bit);
        bits.rfind(|bit| bit.meets(revisions)).unwrap_or_default()
    }

    pub fn oldest(&self, revisions: Revisions) -> Revisions {
        let mut bits = self.iter().map(|(_, bit)| bit);
        bits.find(|bit| bit.meets(revisions)).unwrap_or_default()
    }

    /// Those that came after all of these.
    pub fn after(&self, revisions: Revisions) -> Revisions {
        let bits = self.iter().rev().map(|(_, bit)| bit);
        bits.take_while(|bit| !bit.meets(revisions)).collect()
    }

    /// The revision that was taken in place of one that is superseded.
    pub(super) fn successor(&self, revision: Revisions) -> Option<&Revision> {
        let taken = self.after(revision) - self.superseded;
        let first = |set: Revisions| self.name(self.oldest(set));
        first(taken & self.superseding).or_else(|| first(taken))
    }

    /// There must be room for it.
    pub(super) fn push(&mut self, revision: Revision) -> Revisions {
        let taken = self.all();
        let mut bits = (0..Revisions::MOST).map(Revisions::at);
        let bit = bits.find(|bit| !bit.meets(taken)).unwrap_or_default();
        self.revisions.push((revision, bit));
        bit
    }

    /// If there is no room: the oldest revision whose verdict the next one implies, and that one.
    /// So an old failure keeps its commit.
    pub(super) fn to_forget(
        &self,
        is_implied: impl Fn(Revisions, Revisions) -> bool,
    ) -> Option<(Revisions, Revisions)> {
        if self.revisions.len() < Revisions::MOST {
            return None;
        }
        let mut pairs = self.revisions.windows(2).map(|pair| (pair[0].1, pair[1].1));
        let implied = pairs.clone().find(|(old, next)| is_implied(*old, *next));
        implied.or(pairs.next())
    }

    pub(super) fn forget(&mut self, old: Revisions) {
        self.revisions.retain(|(_, bit)| *bit != old);
        self.built_from.remove(&old);
        for set in [
            &mut self.superseded,
            &mut self.superseding,
            &mut self.abandoned,
            &mut self.found,
            &mut self.witnessed,
        ] {
            *set = *set - old;
        }
    }

    /// The places in a record of the revisions that came after all of ours.
    pub(super) fn missed(&self, record: &Record) -> std::ops::Range<usize> {
        let is_known = |name: &Revision| self.find_revision(name).is_some();
        let known = record.revisions.iter().rposition(is_known);
        known.map_or(0, |place| place + 1)..record.revisions.len()
    }

    pub(super) fn push_recorded(&mut self, record: &Record, place: usize) -> Revisions {
        let bit = self.push(record.revisions[place].clone());
        if let Some(built_from) = record.built_from.get(&place) {
            self.built_from.insert(bit, built_from.clone());
        }
        for (ours, theirs) in [
            (&mut self.superseded, record.superseded),
            (&mut self.superseding, record.superseding),
            (&mut self.abandoned, record.abandoned),
            (&mut self.found, record.found),
        ] {
            if theirs.meets(Revisions::at(place)) {
                *ours |= bit;
            }
        }
        bit
    }

    /// Another replica may have seen an object skip a revision, or know that the source has gone
    /// back.
    pub(super) fn take_marks(&mut self, record: &Record) {
        if record.revisions.last() == self.name(self.present()) {
            let ours = |set: Revisions| {
                let names = set.places().map(|place| &record.revisions[place]);
                Revisions::from_iter(names.filter_map(|name| self.find_revision(name)))
            };
            let (superseded, abandoned) = (ours(record.superseded), ours(record.abandoned));
            let superseding = ours(record.superseding);
            self.superseded |= superseded;
            self.superseding |= superseding;
            self.abandoned |= abandoned - self.present();
        }
    }

    /// Those of ours that a record has passed over, as its writer never saw them.
    pub(super) fn unknown_to(&self, record: &Record) -> Revisions {
        let known = record
            .revisions
            .iter()
            .filter_map(|name| self.find_revision(name));
        let known = Revisions::from_iter(known);
        self.all() - known - self.after(known)
    }

    /// A record's entries, with our bits in their sets. The next revision stands in for one that
    /// we have forgotten.
    pub(super) fn translate(&self, record: &Record) -> BTreeMap<Key, Entry> {
        if record.entries.is_empty() {
            return BTreeMap::new();
        }
        let mut bits = vec![Revisions::NONE; record.revisions.len()];
        let mut next = self.present();
        for (place, name) in record.revisions.iter().enumerate().rev() {
            next = self.find_revision(name).unwrap_or(next);
            bits[place] = next;
        }
        let ours = |set: Revisions| set.places().map(|place| bits[place]).collect();
        let entries = record.entries.iter();
        entries
            .map(|(key, entry)| (key.clone(), with_sets(entry, ours)))
            .collect()
    }

    /// The reverse. Of a revision that has come back, only the last stay is kept.
    pub(super) fn record(&self, open: Revisions, entries: BTreeMap<Key, Entry>) -> Record {
        let is_last = |(name, bit): &(&Revision, Revisions)| self.find_revision(name) == Some(*bit);
        let kept: Vec<_> = self.iter().filter(is_last).collect();
        let places = |set: Revisions| {
            let places = (0..kept.len()).filter(|place| kept[*place].1.meets(set));
            places.map(Revisions::at).collect()
        };
        let stored = |(key, entry): (Key, Entry)| {
            let mut entry = with_sets(&entry, places);
            // It has been failing since a revision that is left out.
            if let Some(failed) = entry.failed.as_mut().filter(|it| it.since.is_empty()) {
                failed.since = Revisions::at(0);
            }
            (key, entry)
        };
        let built_from = |place: usize| Some((place, self.built_from(kept[place].1)?.clone()));
        Record {
            revisions: kept.iter().map(|(name, _)| (*name).clone()).collect(),
            open: places(open),
            superseded: places(self.superseded),
            superseding: places(self.superseding),
            abandoned: places(self.abandoned),
            found: places(self.found),
            built_from: (0..kept.len()).filter_map(built_from).collect(),
            entries: entries.into_iter().map(stored).collect(),
            unsent: Vec::new(),
        }
    }
}

fn with_sets(entry: &Entry, convert: impl Fn(Revisions) -> Revisions) -> Entry {
    let failed = entry.failed.clone().map(|failed| Failed {
        since: convert(failed.since),
        ..failed
    });
    Entry {
        holds: convert(entry.holds),
        failed,
        ..*entry
    }
}
