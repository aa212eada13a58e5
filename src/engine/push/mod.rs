//! All the pushes that we follow.
//!
//! Requests belong to objects and verdicts to revisions. A push only reads them, so pushes can be
//! merged under load without losing either.

mod followed;
mod lanes;
mod report;
mod source;

use super::{
    Action, Context,
    agenda::Agenda,
    index::Index,
    requests::Heard,
    tracking::{Delivery, Trackers},
};
use crate::{
    api::Outcome,
    judge::Selection,
    model::{Key, Object},
    report::{Id, Report, Target, news::News},
    route::Plan,
    webhook::Push,
};
use followed::Followed;
use lanes::Lanes;
use std::{collections::BTreeMap, time::Instant};

#[derive(Default)]
pub struct Pushes {
    open: BTreeMap<Id, Box<Followed>>,
    /// The pushes whose commit a source has yet to fetch.
    fetching: Index,
    lanes: Lanes,
    /// When each next needs a look.
    agenda: Agenda<Id>,
}

impl Pushes {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn any_fetching(&self) -> bool {
        !self.fetching.is_empty()
    }

    /// The newest push that a source has yet to fetch.
    pub fn newest_fetching(&self, source: &Key) -> Option<Id> {
        self.fetching.get(source).last()
    }

    pub fn get(&self, id: Id) -> Option<&Followed> {
        self.open.get(&id).map(|push| &**push)
    }

    pub fn accept(
        &mut self,
        id: Id,
        push: Push,
        selection: Selection,
        plan: Plan,
        trackers: &mut Trackers,
        cx: &mut Context,
    ) {
        let followed = Followed::start(id, push, selection, plan, cx);
        for source in followed.fetching() {
            self.fetching.add(source, id);
        }
        self.open.insert(id, Box::new(followed));
        self.agenda.set(&id, Some(cx.now));
        self.make_room(id, trackers, cx);
    }

    /// Whoever waited for this push has left. The push goes on.
    pub fn abandon(&mut self, id: Id, trackers: &mut Trackers, cx: &mut Context) {
        if self
            .open
            .get_mut(&id)
            .and_then(|push| push.waiter.take())
            .is_some()
        {
            self.make_room(id, trackers, cx);
        }
    }

    pub fn observe_source(
        &mut self,
        source: &Object,
        heard: Heard,
        trackers: &mut Trackers,
        cx: &mut Context,
    ) {
        let key = &source.key;
        for id in self.fetching.get(key).collect::<Vec<_>>() {
            let Some(push) = self.open.get_mut(&id) else {
                continue;
            };
            if !push.observe_source(source, heard, trackers, cx) {
                self.fetching.remove(key, id);
                self.agenda.set(&id, Some(cx.now));
            }
        }
    }

    /// A source can fetch no push any more, for the reason in this target.
    pub fn give_up_on(&mut self, source: &Target, cx: &mut Context) {
        for id in self.fetching.get(&source.key).collect::<Vec<_>>() {
            if let Some(push) = self.open.get_mut(&id) {
                push.close(source.clone(), cx);
            }
            self.fetching.remove(&source.key, id);
            self.agenda.set(&id, Some(cx.now));
        }
    }

    pub fn observe_patch_error(&mut self, key: &Key, cx: &mut Context) {
        for id in self.fetching.get(key) {
            if let Some(push) = self.open.get_mut(&id) {
                push.tell_of(key, cx);
                self.agenda.set(&id, Some(cx.now));
            }
        }
    }

    pub fn take(&mut self, tracker: Id, delivery: Delivery, cx: &mut Context) {
        let id = delivery.push;
        if let Some(push) = self.open.get_mut(&id) {
            push.take(tracker, delivery, cx);
            self.agenda.set(&id, Some(cx.now));
        }
    }

    pub fn poll(&mut self, trackers: &mut Trackers, cx: &mut Context) {
        while let Some(id) = self.agenda.pop(cx.now) {
            self.step(id, trackers, cx);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.agenda.next()
    }

    fn step(&mut self, id: Id, trackers: &mut Trackers, cx: &mut Context) {
        let Some(push) = self.open.get_mut(&id) else {
            return;
        };
        let Some(next) = push.step(trackers, cx) else {
            let report = push.report(Outcome::Timeout, cx.view, cx.requests, cx.now);
            if push.waiter.is_some() {
                cx.actions.push(Action::Answer {
                    id,
                    report: report.clone(),
                });
            }
            return self.finish(id, report, trackers, cx);
        };
        self.agenda.set(&id, Some(next));
        let Some(waiter) = &push.waiter else { return };
        let early_answer = if waiter.deadline <= cx.now {
            Some(push.report(Outcome::Timeout, cx.view, cx.requests, cx.now))
        } else {
            push.report_refusal(cx)
        };
        match early_answer {
            Some(report) => {
                cx.actions.push(Action::Answer { id, report });
                self.abandon(id, trackers, cx);
            }
            None => self.agenda.set(&id, Some(next.min(waiter.deadline))),
        }
    }

    /// If nobody waits for this push, counts it against its lane, which may have to give one up.
    fn make_room(&mut self, id: Id, trackers: &mut Trackers, cx: &mut Context) {
        let Some(new) = self.open.get(&id).filter(|push| push.waiter.is_none()) else {
            return;
        };
        let is_twin = |other: Id| {
            self.open
                .get(&other)
                .is_some_and(|other| other.push.updates == new.push.updates)
        };
        let Some(id) = self.lanes.enter(id, new.lane, new.size(), is_twin) else {
            return;
        };
        let Some(push) = self.open.get(&id) else {
            return;
        };
        self.lanes.leave(id);
        if self.lanes.is_empty(push.lane) && !cx.draining {
            // No other push will notice if its request comes too early.
            cx.catch_up.todo.extend(push.fetching().cloned());
        }
        let mut report = push.report(Outcome::Accepted, cx.view, cx.requests, cx.now);
        report.outcome = Outcome::Merged;
        self.finish(id, report.because(None), trackers, cx);
    }

    fn finish(&mut self, id: Id, report: Report, trackers: &mut Trackers, cx: &mut Context) {
        let Some(push) = self.open.remove(&id) else {
            return;
        };
        for source in push.fetching() {
            self.fetching.remove(source, id);
        }
        for tracker in push.trackers() {
            trackers.detach(tracker, id);
        }
        self.lanes.leave(id);
        self.agenda.set(&id, None);
        cx.actions.push(Action::News(News::Push {
            report,
            unfetched: push.unfetched(),
        }));
    }
}
