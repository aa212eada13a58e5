//! Handing each event to the trackers that it concerns, and to no others.

use super::{Trackers, is_followed};
use crate::{
    engine::Context,
    judge::Event,
    model::{Digest, Feed, Key, Object, Phase, Role, View},
    report::{Id, news::Trigger},
};
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

/// While no revision is on its way, an event is looked at this much later, together with the rest.
/// Most are of a pass that is over by then.
pub const LAZILY: Duration = Duration::from_secs(3);

impl Trackers {
    /// Takes a source's revision if that is new, whoever caused it, and returns whether it is.
    /// `push`: the one that has brought it, if that is the `trigger`.
    pub fn take_revision(
        &mut self,
        old: Option<&Object>,
        source: &Object,
        trigger: Trigger,
        push: Option<Id>,
        cx: &mut Context,
    ) -> bool {
        let is_new = match self.judge(&source.key) {
            Some(judge) => judge.lacks_revision_of(source),
            None => old.is_none_or(|old| old.output != source.output),
        };
        if !is_new {
            return false;
        }
        if push.is_none() && self.judge(&source.key).is_none() && !is_followed(source, cx) {
            self.judged.remove(&Digest::of(&source.key));
            return true;
        }
        // A source that we see get its first revision leaves nothing to resume.
        let before = old.cloned().unwrap_or_else(|| Object {
            output: None,
            ..source.clone()
        });
        let (id, tracker) = self.of(&before, cx);
        tracker.take_revision(source, trigger, push, cx);
        self.step_soon(id, cx.now);
        true
    }

    /// The source, here as it was, now follows another URL or ref.
    pub fn abandon(&mut self, source: &Object, cx: &mut Context) {
        if self.judge(&source.key).is_some() || is_followed(source, cx) {
            let (id, tracker) = self.of(source, cx);
            tracker.judge.abandon(tracker.judge.history().all());
            self.step_soon(id, cx.now);
        }
    }

    pub fn observe(&mut self, event: &Event, cx: &mut Context) {
        let object = event.object;
        if let Some(&id) = self.by_source.get(&object.key) {
            // It may have a new record, or the version that the next write needs.
            let has_new_record = event.old.is_none_or(|old| old.origin != object.origin);
            if has_new_record
                || self
                    .open
                    .get(&id)
                    .is_some_and(|it| it.writer.awaits_version())
            {
                self.step_soon(id, cx.now);
            }
        }
        if !event.is_answer && event.old.is_some_and(|old| is_same_to_a_judge(old, object)) {
            return;
        }
        let mut ids = self.concerned(object, cx);
        if let Some(old) = event
            .old
            .filter(|old| old.owner != object.owner || old.generation != object.generation)
        {
            ids.extend(self.concerned(old, cx));
        }
        // The record should have these before the next commit comes.
        let is_urgent = matches!(object.phase, Phase::Failed(_)) || object.suspended;
        for id in ids {
            if let Some(tracker) = self.open.get_mut(&id) {
                let is_expected = tracker.expects_a_revision(cx);
                tracker.judge.observe(event, is_expected, cx.view);
                self.stir(id, &object.key, is_urgent, cx.now);
            }
        }
    }

    /// `old` is the object as it last was.
    pub fn observe_deletion(&mut self, old: &Object, cx: &mut Context) {
        for id in self.concerned(old, cx) {
            if let Some(tracker) = self.open.get_mut(&id) {
                let is_expected = tracker.expects_a_revision(cx);
                tracker.judge.observe_deletion(old, is_expected);
                self.stir(id, &old.key, false, cx.now);
            }
        }
    }

    /// A list of an object's children or pods has ended. `is_in_step`: the view has caught up with it.
    pub fn observe_list(&mut self, owner: &Key, is_in_step: bool, cx: &mut Context) {
        let is_gone = cx.view.get(owner).is_none();
        for id in self.concerned_with(owner, cx) {
            if let Some(tracker) = self.open.get_mut(&id).filter(|_| is_gone && is_in_step) {
                tracker.judge.observe_list(owner);
            }
            self.step_soon(id, cx.now);
        }
    }

    /// A patch to the object has failed; `for_good` if we have given up on it.
    pub fn observe_patch_error(&mut self, key: &Key, for_good: bool, cx: &mut Context) {
        for id in self.concerned_with(key, cx) {
            if let Some(tracker) = self.open.get_mut(&id).filter(|_| for_good) {
                tracker.judge.observe_refusal(key);
            }
            self.step_soon(id, cx.now);
        }
    }

    /// We have begun to watch a kind that was absent or forbidden.
    pub fn take_late_feed(&mut self, feed: &Feed, cx: &mut Context) {
        let view = cx.view;
        for source in view.origins() {
            if is_followed(source, cx) {
                let (id, tracker) = self.of(source, cx);
                tracker.judge.take_late_feed(feed, source, view, cx.now);
                tracker.resume_announcements(source, cx);
                self.step(id, cx);
            }
        }
    }

    /// Whether a revision of another source waits for this object.
    pub fn waits_for(&self, object: &Object, view: &View) -> bool {
        let mut judges = view
            .above(object)
            .into_iter()
            .filter_map(|key| self.judge(key));
        judges.any(|judge| judge.waits_for(&object.key))
    }

    fn stir(&mut self, id: Id, key: &Key, is_urgent: bool, now: Instant) {
        let Some(tracker) = self.open.get(&id) else {
            return;
        };
        if is_urgent
            || tracker.judge.cares_for(key)
            || !tracker.readings.is_empty()
            || tracker.outsiders.contains(key)
        {
            self.step_soon(id, now);
        } else {
            self.agenda.hasten(&id, now + LAZILY);
        }
    }

    fn concerned_with(&mut self, key: &Key, cx: &mut Context) -> BTreeSet<Id> {
        let view = cx.view;
        match view.get(key) {
            Some(object) => self.concerned(object, cx),
            None => self.by_outsider.get(key).collect(),
        }
    }

    /// The trackers of the sources that the object is below. It begins those that are missing, but
    /// for the object's own: a source's passes are no business of its revisions.
    fn concerned(&mut self, object: &Object, cx: &mut Context) -> BTreeSet<Id> {
        let view = cx.view;
        let mut ids = BTreeSet::new();
        for key in view.above(object) {
            ids.extend(self.by_outsider.get(key));
            if let Some(id) = self.by_source.get(key) {
                ids.insert(*id);
            } else if let Some(source) = view
                .get(key)
                .filter(|it| *key != object.key && is_followed(it, cx))
            {
                ids.insert(self.of(source, cx).0);
            }
        }
        ids
    }
}

/// Whether the two differ in no more than their version, a request or a record.
fn is_same_to_a_judge(old: &Object, new: &Object) -> bool {
    let is_new_values = new.key.kind.role == Role::Values && old.version != new.version;
    !is_new_values
        && (old.generation, old.leaving, old.suspended)
            == (new.generation, new.leaving, new.suspended)
        && (&old.phase, old.observed, old.in_pass) == (&new.phase, new.observed, new.in_pass)
        && (&old.output, old.content, old.build) == (&new.output, new.content, new.build)
        && (&old.inputs, &old.owner, &old.inventory) == (&new.inputs, &new.owner, &new.inventory)
        && (old.handled, old.answered) == (new.handled, new.answered)
        && old.workload == new.workload
}
