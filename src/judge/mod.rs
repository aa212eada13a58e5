//! Whether a revision is live. Pure: handed the view and the time, it touches nothing.
//!
//! Each source has one [`Judge`]. At each step it looks at the objects below the source, and notes
//! which revisions each of them holds back. A revision is live when nothing holds it.
//! `docs/architecture.md` has the rules on one screen.

mod acting;
mod blame;
mod dependencies;
mod edits;
mod entries;
mod gaps;
mod graph;
mod history;
mod holding;
mod judgement;
mod near_names;
mod proof;
mod retry;
mod selection;
mod silence;
mod state;
mod step;
mod survey;
mod suspension;
mod targets;
mod timeline;
mod verdict;
mod warnings;
mod withheld;
mod workloads;

pub use acting::Wish;
pub use history::History;
pub use judgement::Judgement;
pub use selection::Selection;
pub use survey::{Calls, Facts, Survey};
pub use targets::Targets;
pub use verdict::{Question, Verdict};

use crate::{
    git::Revision,
    model::{Feed, Fingerprint, Key, Object, Record, Revisions, View},
};
use holding::Holding;
use silence::Silences;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};
use timeline::Timeline;

pub struct Judge {
    top: Top,
    history: History,
    /// The revisions that the next step offers to everything.
    fresh: Revisions,
    /// The objects that were not live at the last step.
    holdings: BTreeMap<Key, Holding>,
    /// What was on offer to each object after the last step. An edge may be gone by the next.
    offers: BTreeMap<Key, Revisions>,
    /// The objects that were suspended at the last step. The record may not say so yet.
    suspended: BTreeMap<Key, Fingerprint>,
    /// The objects that our role does not let us ask.
    refused: BTreeSet<Key>,
    /// When a step last found Flux at work on a revision.
    busy_at: Instant,
    timeline: Timeline,
    silences: Silences,
}

/// Where a judge's revisions come from.
enum Top {
    Source(Key),
    /// Objects that the config lists, and that no fetched source wakes. Their one "revision" is our
    /// request, and their record is never stored.
    Listed {
        keys: Vec<Key>,
        unanswered: BTreeSet<Key>,
        record: Record,
    },
}

/// A revision that has had to make room.
pub struct Forgotten {
    pub name: Revision,
    pub built_from: Option<Revision>,
    pub revision: Revisions,
    /// The one whose verdict stands for it from now on.
    pub next: Revisions,
}

/// One watch event.
pub struct Event<'a> {
    pub old: Option<&'a Object>,
    pub object: &'a Object,
    /// It ends a pass that began after all of our requests.
    pub is_answer: bool,
}

impl Event<'_> {
    /// Whether the object was made, resumed or pointed here, and has yet to take the revision.
    fn makes_a_user_of(&self, source: &Key, view: &View) -> bool {
        let is_user = |object: &Object| !object.suspended && object.input(source).is_some();
        is_user(self.object)
            && !self.old.is_some_and(is_user)
            && !state::is_up_to_date(self.object, view)
    }
}

impl Judge {
    /// Goes on from a source's record. It offers the open revisions, and the present one if the
    /// record lacks it.
    pub fn resume(source: &Object, view: &View, now: Instant) -> Self {
        let mut judge = Self::new(Top::Source(source.key.clone()), now);
        judge.take_revision(source, view, now);
        if source.record().is_none() {
            judge.history.found = judge.fresh;
        }
        judge.history.witnessed = Revisions::NONE;
        judge
    }

    /// The same for a source below which everything was live when it was last judged. If that left
    /// no record, its present revision needs no second look.
    pub fn at_rest(source: &Object, view: &View, now: Instant) -> Self {
        let mut judge = Self::resume(source, view, now);
        if source.record().is_none() {
            judge.fresh = Revisions::NONE;
            judge.history.found = Revisions::NONE;
        }
        judge
    }

    /// Follows a request to each of these objects, if they `are_asked`, and else judges them as
    /// they are. What is not live below them now is excused.
    pub fn of_listed(keys: &[Key], are_asked: bool, facts: Facts) -> Self {
        let top = Top::Listed {
            keys: keys.to_vec(),
            unanswered: BTreeSet::from_iter(keys.iter().filter(|_| are_asked).cloned()),
            record: Record::default(),
        };
        let mut judge = Self::new(top, facts.now);
        judge.fresh = judge.history.push(Revision::from(""));
        let before = entries::of_what_is_not_live(&judge.survey(facts), &judge.history);
        if let Top::Listed { record, .. } = &mut judge.top {
            *record = before;
        }
        judge
    }

    fn new(top: Top, now: Instant) -> Self {
        Self {
            top,
            history: History::default(),
            fresh: Revisions::NONE,
            holdings: BTreeMap::new(),
            offers: BTreeMap::new(),
            suspended: BTreeMap::new(),
            refused: BTreeSet::new(),
            busy_at: now,
            timeline: Timeline::default(),
            silences: Silences::default(),
        }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// The revisions that something holds, or that no step has seen yet.
    pub fn held(&self) -> Revisions {
        let held = self.holdings.values().map(|holding| holding.revisions);
        self.fresh | held.collect()
    }

    /// Whether the next step has revisions to offer.
    pub fn has_news(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// Whether it knows nothing that the record does not.
    pub fn is_blank(&self) -> bool {
        self.fresh.is_empty()
            && self.holdings.is_empty()
            && self.history.witnessed.is_empty()
            && self.timeline.is_empty()
    }

    /// Whether an event on this object may change a verdict, or the record.
    pub fn cares_for(&self, key: &Key) -> bool {
        !self.fresh.is_empty() || !self.offers.is_empty() || self.holdings.contains_key(key)
    }

    /// Whether a revision may be why this object has changed. An owner's first child is on no offer.
    fn may_have_changed(&self, object: &Object) -> bool {
        self.cares_for(&object.key) || object.owner.as_ref().is_some_and(|it| self.waits_for(it))
    }

    /// Whether some revision waits for this object.
    pub fn waits_for(&self, key: &Key) -> bool {
        let holding = self.holdings.get(key);
        holding.is_some_and(|holding| !holding.needed_for.is_empty())
    }

    pub fn has_failed(&self, key: &Key) -> bool {
        self.holdings
            .get(key)
            .is_some_and(|holding| holding.has_failed)
    }

    /// Whether the source has a revision that we have not taken. With another URL or ref, the same
    /// revision is a new one.
    pub fn lacks_revision_of(&self, source: &Object) -> bool {
        let present = self.history.present();
        source.output.is_some()
            && (source.output.as_ref() != self.history.name(present)
                || (self.history.is_abandoned(present) && source.is_ready()))
    }

    /// Makes room for one more revision.
    fn make_room(&mut self) -> Option<Forgotten> {
        let is_implied = |old: Revisions, next: Revisions| {
            let mut held = self.holdings.values().map(|holding| holding.revisions);
            held.all(|held| !held.meets(old) || held.meets(next))
        };
        let (revision, next) = self.history.to_forget(is_implied)?;
        let name = self.history.name(revision)?.clone();
        let built_from = self.history.built_from(revision).cloned();
        if self.fresh.meets(revision) {
            self.fresh |= next;
        }
        self.forget(revision);
        Some(Forgotten {
            name,
            built_from,
            revision,
            next,
        })
    }

    fn forget(&mut self, old: Revisions) {
        self.history.forget(old);
        self.fresh = self.fresh - old;
        for holding in self.holdings.values_mut() {
            holding.forget(old);
        }
        for offer in self.offers.values_mut() {
            *offer = *offer - old;
        }
        self.timeline.forget(old);
    }

    /// Takes a source's present revision, after any that its record has and we have missed.
    pub fn take_revision(&mut self, source: &Object, view: &View, now: Instant) -> Vec<Forgotten> {
        let mut forgotten = Vec::new();
        if let Some(record) = source.record() {
            let mut missed = Revisions::NONE;
            for place in self.history.missed(record) {
                forgotten.extend(self.make_room());
                let revision = self.history.push_recorded(record, place);
                missed |= revision;
                if record.open.meets(Revisions::at(place)) {
                    self.fresh |= revision;
                }
            }
            // An entry that holds nothing still tells us that its object was failing.
            self.take_entries(
                record,
                |_, holds| holds.is_empty() || holds.meets(missed),
                view,
                now,
            );
        }
        if let Some(present) = source
            .output
            .as_ref()
            .filter(|_| self.lacks_revision_of(source))
        {
            if let Some(earlier) = self.history.find_revision(present) {
                self.abandon(earlier | self.history.after(earlier));
            }
            forgotten.extend(self.make_room());
            let revision = self.history.push(present.clone());
            self.history.witnessed |= revision;
            self.fresh |= revision;
            self.refused.clear();
        }
        if let Some(built_from) = source
            .origin
            .as_ref()
            .and_then(|it| it.built_from.as_ref()?.revision.as_ref())
            && let Some(revision) = source
                .output
                .as_ref()
                .and_then(|it| self.history.find_revision(it))
        {
            self.history.built_from.insert(revision, built_from.clone());
        }
        forgotten
    }

    /// Each of these recorded objects starts out holding what its entry says, whether that still
    /// matches or not.
    fn take_entries(
        &mut self,
        record: &Record,
        which: impl Fn(&Key, Revisions) -> bool,
        view: &View,
        now: Instant,
    ) {
        for (key, entry) in self.history.translate(record) {
            if which(&key, entry.holds) {
                let holding = Holding::recorded(&entry, view.failure(&key), now);
                self.holdings.entry(key).or_insert(holding).revisions |= entry.holds;
            }
        }
    }

    /// We have begun to watch a kind, which has missed the present revision.
    pub fn take_late_feed(&mut self, feed: &Feed, source: &Object, view: &View, now: Instant) {
        self.fresh |= self.history.present();
        self.history.witnessed = Revisions::NONE;
        if let Some(record) = source.record() {
            self.take_entries(record, |key, _| feed.has(key), view, now);
        }
    }

    /// The source has gone back behind these revisions, or follows something else.
    pub fn abandon(&mut self, revisions: Revisions) {
        self.history.abandoned |= revisions;
    }

    /// Someone asks again, perhaps after a repair that we cannot see. So the failures that this
    /// revision waits for are proven once more, where that is cheap.
    pub fn doubt(&mut self, revision: Revisions, now: Instant) {
        for holding in self.holdings.values_mut() {
            if (holding.revisions | holding.needed_for).meets(revision) {
                holding.proof.doubt(now);
                holding.refreshed_index_for = None;
            }
        }
    }

    /// Takes what no later step could see. `is_expected`: a revision may be on its way to us.
    pub fn observe(&mut self, event: &Event, is_expected: bool, view: &View) {
        let key = &event.object.key;
        if let Top::Listed { unanswered, .. } = &mut self.top
            && event.is_answer
        {
            unanswered.remove(key);
        }
        if let Top::Source(source) = &self.top
            && event.makes_a_user_of(source, view)
        {
            *self.offers.entry(key.clone()).or_default() |= self.history.present();
        }
        if is_expected || self.may_have_changed(event.object) {
            self.timeline.note(event.old, Some(event.object));
        }
        if let Some(holding) = self.holdings.get_mut(key) {
            holding.proof.observe(event, view);
            if let Top::Source(source) = &self.top {
                holding.note_ready(event.object, source, &self.history, view);
            }
        }
    }

    pub fn observe_deletion(&mut self, old: &Object, is_expected: bool) {
        if is_expected || self.may_have_changed(old) {
            self.timeline.note(Some(old), None);
        }
        self.hand_up(old);
    }

    /// The view has caught up with a list of the children of an object that is gone.
    pub fn observe_list(&mut self, key: &Key) {
        if let Some(holding) = self.holdings.get_mut(key) {
            holding.has_listed_orphans = true;
        }
    }

    /// We may watch this object but not ask it, so it goes at Flux's own pace.
    pub fn observe_refusal(&mut self, key: &Key) {
        self.refused.insert(key.clone());
    }
}
