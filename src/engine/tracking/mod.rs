//! Each source's judge at work: which of them an event concerns, and when each takes a step.
//!
//! A source at rest needs no tracker, as its record has all that there is to know.

mod announcements;
mod events;
mod listed;
mod readings;
mod tracker;
mod unsent;
mod writer;
mod writes;

pub use readings::{Attached, Delivery, Reader};
pub use writes::Writes;

use super::{Action, Context, agenda::Agenda, context::Seen, index::Index, requests::Group};
use crate::{
    git::{Commit, Medium, Revision},
    judge::{Facts, History, Judge, Question, Selection},
    model::{Digest, Key, Object, Unsent, Written},
    report::{Id, Report, Target, news::News},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};
use tracker::Tracker;

#[derive(Default)]
pub struct Trackers {
    open: BTreeMap<Id, Box<Tracker>>,
    by_source: BTreeMap<Key, Id>,
    /// The trackers that care for an object which is not below their source.
    by_outsider: Index,
    /// The sources whose present revision this process has judged.
    judged: BTreeSet<Digest>,
    /// When each takes its next step.
    agenda: Agenda<Id>,
    /// For the pushes, with the tracker that each is from.
    deliveries: Vec<(Id, Delivery)>,
    last_id: u64,
}

impl Trackers {
    /// How many revisions have no verdict yet.
    pub fn open_revisions(&self) -> usize {
        self.open
            .values()
            .map(|tracker| tracker.announcements.open())
            .sum()
    }

    pub fn any_writing(&self) -> bool {
        self.open
            .values()
            .any(|tracker| tracker.writer.is_writing())
    }

    /// A source's judge, if it has a tracker.
    pub fn judge(&self, source: &Key) -> Option<&Judge> {
        Some(&self.open.get(self.by_source.get(source)?)?.judge)
    }

    /// Whether a verdict of the source's must be recorded before it is told.
    pub fn awaits_record(&self, source: &Key, now: Instant) -> bool {
        let tracker = self.by_source.get(source).and_then(|id| self.open.get(id));
        tracker.is_some_and(|tracker| tracker.writer.is_worth_waiting_for(now))
    }

    pub fn has_judged(&self, source: &Key) -> bool {
        self.judged.contains(&Digest::of(source))
    }

    /// Finds the tracker of a source, or begins it from the source's record.
    fn of(&mut self, source: &Object, cx: &mut Context) -> (Id, &mut Tracker) {
        let id = self.by_source.get(&source.key).copied().unwrap_or_else(|| {
            self.last_id += 1;
            Id(self.last_id)
        });
        let tracker = self.open.entry(id).or_insert_with(|| {
            self.by_source.insert(source.key.clone(), id);
            self.agenda.hasten(&id, cx.now + events::LAZILY);
            let is_new = self.judged.insert(Digest::of(&source.key));
            let begin = if is_new {
                Judge::resume
            } else {
                Judge::at_rest
            };
            let mut tracker = Tracker::new(begin(source, cx.view, cx.now), Some(&source.key));
            if is_new {
                tracker.resume_announcements(source, cx);
            }
            Box::new(tracker)
        });
        (id, tracker)
    }

    pub fn history(&mut self, source: &Object, cx: &mut Context) -> &History {
        self.of(source, cx).1.judge.history()
    }

    /// Judges the revisions that were there before us. One that is over is no news to the operator,
    /// but a forge may still show it as pending.
    pub fn resume(&mut self, key: &Key, cx: &mut Context) {
        let view = cx.view;
        if let Some(source) = view.get(key).filter(|source| is_followed(source, cx)) {
            let (id, tracker) = self.of(source, cx);
            tracker.resume_announcements(source, cx);
            let behind = unsent::behind(source, tracker.judge.history(), cx);
            cx.actions
                .extend(behind.map(|it| Action::News(News::Forge(it))));
            self.step(id, cx);
        }
    }

    /// Has a push read the verdict on its commit, which is the present revision unless there is a
    /// `question`.
    pub fn attach(
        &mut self,
        reader: Reader,
        selection: &Selection,
        source: &Object,
        question: Option<Question>,
        cx: &mut Context,
    ) -> Attached {
        let (id, tracker) = self.of(source, cx);
        let question = question.unwrap_or(Question::own(tracker.judge.history().present()));
        let told = tracker.attach(reader, question, selection, cx.now);
        if reader.retries {
            tracker.retry(question, selection, cx);
        }
        self.step_soon(id, cx.now);
        Attached { tracker: id, told }
    }

    /// Asks listed objects that no fetched source wakes, and has a push read how they fare.
    pub fn attach_listed(
        &mut self,
        reader: Reader,
        selection: &Selection,
        keys: &[Key],
        cx: &mut Context,
    ) -> Attached {
        let scopes = std::slice::from_ref(&selection.scope);
        let judge = Judge::of_listed(
            keys,
            true,
            Facts {
                view: cx.view,
                scopes,
                now: cx.now,
            },
        );
        let question = Question::own(judge.history().present());
        let mut tracker = Tracker::new(judge, None);
        tracker.attach(reader, question, selection, cx.now);
        for key in keys
            .iter()
            .filter(|key| cx.view.get(key).is_some_and(|it| !it.suspended))
        {
            cx.requests
                .ask_debounced(key, Group::Of(Digest::of(keys)), cx.now);
        }
        self.last_id += 1;
        let id = Id(self.last_id);
        self.open.insert(id, Box::new(tracker));
        self.step_soon(id, cx.now);
        Attached {
            tracker: id,
            told: None,
        }
    }

    pub fn detach(&mut self, id: Id, push: Id) {
        if let Some(tracker) = self.open.get_mut(&id) {
            tracker.readings.remove(push);
            if tracker.source.is_none() && tracker.readings.is_empty() {
                self.remove(id);
            }
        }
    }

    /// Owes a user of the source one request, as the config lists it.
    pub fn owe_request(&mut self, source: &Key, user: &Key, now: Instant) {
        if let Some(&id) = self.by_source.get(source)
            && let Some(tracker) = self.open.get_mut(&id)
        {
            tracker.listed.add(user, now);
            self.step_soon(id, now);
        }
    }

    /// A notice has named this commit. If the source has skipped it, nothing else would give it a
    /// status.
    pub fn tell_forge_if_skipped(&mut self, source: &Object, commit: &Commit, cx: &mut Context) {
        if medium_of(source) != Medium::Git || cx.reach.forge_scope(source).is_none() {
            return;
        }
        let (_, tracker) = self.of(source, cx);
        let history = tracker.judge.history();
        let lineage = &cx.memories.of(&source.key).lineage;
        if history.find(commit).is_none()
            && lineage.is_announced(commit)
            && let Some(revision) = lineage.first_containing(commit, history)
        {
            tracker.announcements.add_for_forge(
                Question::skipped(revision),
                commit,
                cx.ids.next(),
                cx.now,
            );
        }
    }

    /// The same for any commit that lies before this revision.
    pub fn tell_forge_of(
        &mut self,
        source: &Key,
        commit: &Commit,
        before: &Revision,
        cx: &mut Context,
    ) {
        let view = cx.view;
        let Some(source) = view.get(source).filter(|source| is_followed(source, cx)) else {
            return;
        };
        let (id, tracker) = self.of(source, cx);
        let history = tracker.judge.history();
        let containing = history.find_revision(before).unwrap_or(history.present());
        let own = history.find_in_git(commit, medium_of(source));
        let question = own.map_or(Question::skipped(containing), Question::own);
        tracker
            .announcements
            .add_for_forge(question, commit, cx.ids.next(), cx.now);
        self.step_soon(id, cx.now);
    }

    /// Has the source's record list these commits, whose forge may not show their verdict.
    pub fn set_unsent(&mut self, source: &Key, commits: Vec<Unsent>, cx: &mut Context) {
        let view = cx.view;
        let has_tracker = self.by_source.contains_key(source);
        let is_wanted = |it: &&Object| has_tracker || (!commits.is_empty() && is_followed(it, cx));
        let Some(source) = view.get(source).filter(is_wanted) else {
            return;
        };
        let (id, tracker) = self.of(source, cx);
        if tracker.unsent.set(commits) {
            self.step_soon(id, cx.now);
        } else {
            self.agenda.hasten(&id, cx.now + events::LAZILY);
        }
    }

    pub fn record_written(&mut self, source: &Key, result: &Written, now: Instant) {
        if let Some(&id) = self.by_source.get(source)
            && let Some(tracker) = self.open.get_mut(&id)
        {
            tracker.writer.take(result, now);
            self.step_soon(id, now);
        }
    }

    /// The source is gone, for the reason in this target.
    pub fn close(&mut self, source: &Target, cx: &mut Context) {
        self.judged.remove(&Digest::of(&source.key));
        if let Some(&id) = self.by_source.get(&source.key)
            && let Some(mut tracker) = self.remove(id)
        {
            let deliveries = tracker.close(source.blame(), cx);
            self.deliveries
                .extend(deliveries.into_iter().map(|it| (id, it)));
        }
    }

    /// Where the revision that has this history entry of its own stands.
    pub fn report(&self, id: Id, seen: &Seen) -> Option<Report> {
        self.open
            .values()
            .find_map(|tracker| tracker.report(id, seen))
    }

    /// As soon as its pace allows.
    fn step_soon(&mut self, id: Id, now: Instant) {
        if let Some(tracker) = self.open.get(&id) {
            self.agenda.hasten(&id, tracker.earliest_step(now));
        }
    }

    pub fn step_all_soon(&mut self, now: Instant) {
        for id in self.open.keys() {
            self.agenda.hasten(id, now);
        }
    }

    /// Steps the trackers whose time has come, and returns what the pushes are to hear.
    pub fn poll(&mut self, cx: &mut Context) -> Vec<(Id, Delivery)> {
        while let Some(id) = self.agenda.pop(cx.now) {
            self.step(id, cx);
        }
        std::mem::take(&mut self.deliveries)
    }

    fn step(&mut self, id: Id, cx: &mut Context) {
        let Some(tracker) = self.open.get_mut(&id) else {
            return;
        };
        for key in &tracker.outsiders {
            self.by_outsider.remove(key, id);
        }
        let (deliveries, next) = tracker.step(cx);
        for key in &tracker.outsiders {
            self.by_outsider.add(key, id);
        }
        self.deliveries
            .extend(deliveries.into_iter().map(|it| (id, it)));
        self.agenda.set(
            &id,
            next.map(|next| next.max(tracker.earliest_step(cx.now))),
        );
        if tracker.is_needless(next) {
            self.remove(id);
        }
    }

    fn remove(&mut self, id: Id) -> Option<Box<Tracker>> {
        let tracker = self.open.remove(&id)?;
        for key in &tracker.outsiders {
            self.by_outsider.remove(key, id);
        }
        if let Some(source) = &tracker.source {
            self.by_source.remove(source);
        }
        self.agenda.set(&id, None);
        Some(tracker)
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        if self.deliveries.is_empty() {
            self.agenda.next()
        } else {
            Some(now)
        }
    }
}

/// Whether some key, forge or route reaches a source that has something to judge.
fn is_followed(source: &Object, cx: &Context) -> bool {
    source.origin.is_some()
        && source.output.is_some()
        && !source.leaving
        && !cx.reach.followers(source, cx.view).is_empty()
}

fn medium_of(source: &Object) -> Medium {
    let origin = source.origin.as_ref();
    origin.map(|origin| origin.medium).unwrap_or_default()
}
