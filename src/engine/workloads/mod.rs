//! Giving each workload the phase that a Flux object gets from its controller.
//!
//! A workload is on trial from when it is given something new, or stops being whole, until it is
//! live. The judge sees only the result: it checks its health, has failed, or is Ready.

mod lists;
mod trial;

pub use lists::PodsQuery;

use super::{Action, Engine, agenda::Agenda};
use crate::{
    config::Patience,
    model::{Findings, Key, Object, Phase, Pods, Rollout, View},
};
use lists::Lists;
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};
use trial::Trial;

/// A task may be deleted the moment that it has failed. It stays in the view for this long, so that
/// its failure gets into the record.
const AFTERLIFE: Duration = Duration::from_secs(5);

pub struct Workloads {
    trials: BTreeMap<Key, Box<Trial>>,
    lists: Lists,
    /// When each will have settled, of those whose pods nobody wants listed.
    settling: Agenda<Key>,
    /// When each of the deleted ones leaves the view.
    deleted: Agenda<Key>,
    pub patience: Patience,
}

impl Workloads {
    pub fn new(now: Instant) -> Self {
        Self {
            trials: BTreeMap::new(),
            lists: Lists::new(now),
            settling: Agenda::default(),
            deleted: Agenda::default(),
            patience: Patience::default(),
        }
    }

    /// Gives a workload from a watch its phase, unless it is unreadable. `old`: what it replaces.
    pub fn admit(&mut self, object: &mut Object, old: Option<&Object>, now: Instant) {
        let key = &object.key;
        let Some(workload) = &mut object.workload else {
            return self.forget(key);
        };
        self.deleted.set(key, None);
        let before = old.and_then(|old| old.workload.as_deref());
        // What an autoscaler does is nothing new, and neither is it when Flux undoes that.
        workload.replicas = workload.replicas.or(before.and_then(|it| it.replicas));
        let is_the_same = before.is_some_and(|before| workload.is_given_the_same_as(before));
        let mut trial = match self.trials.remove(key) {
            Some(trial) if is_the_same => trial,
            earlier => {
                self.lists.forget(key);
                Box::new(Trial::begin(workload, before, earlier.as_deref(), now))
            }
        };
        trial.observe(workload, now);
        self.trials.insert(key.clone(), trial);
        self.conclude(object, None, now);
    }

    /// A judge wants a workload's pods listed, once.
    pub fn want_pods(&mut self, object: &Object, others_are_at_rest: bool, now: Instant) {
        if let Some(trial) = self.trials.get_mut(&object.key) {
            trial.note_others(others_are_at_rest, now);
            self.lists.want(&object.key);
            self.reschedule(object, now);
        }
    }

    pub fn due_lists(&mut self, view: &View, now: Instant) -> impl Iterator<Item = Action> {
        std::iter::from_fn(move || self.lists.poll(view, now).map(Action::ListPods))
    }

    pub fn forget(&mut self, key: &Key) {
        self.trials.remove(key);
        self.lists.forget(key);
        self.settling.set(key, None);
        self.deleted.set(key, None);
    }

    pub fn deadline(&self) -> Option<Instant> {
        let times = [
            self.lists.deadline(),
            self.settling.next(),
            self.deleted.next(),
        ];
        times.into_iter().flatten().min()
    }

    /// Writes how its trial stands into the object, and ends the trial if it has passed.
    /// `listed_at`: when the list of its pods that has just come was asked for.
    fn conclude(&mut self, object: &mut Object, listed_at: Option<Instant>, now: Instant) {
        let (Some(trial), Some(workload)) = (self.trials.get(&object.key), &mut object.workload)
        else {
            return;
        };
        workload.findings = trial.findings();
        object.phase = trial.phase();
        // A restart may be too quick to show in a workload's own status.
        let is_listed = listed_at.is_some() || self.lists.is_wanted(&object.key);
        let known_until = if is_listed { listed_at } else { Some(now) };
        if trial.has_passed(workload, self.patience, known_until) {
            self.pass(object);
        } else {
            self.reschedule(object, now);
        }
    }

    fn pass(&mut self, object: &mut Object) {
        self.forget(&object.key);
        object.phase = Phase::Ready;
        if let Some(workload) = &mut object.workload {
            workload.findings = Findings {
                pods: workload.findings.pods,
                ..Findings::default()
            };
        }
    }

    fn reschedule(&mut self, object: &Object, now: Instant) {
        let key = &object.key;
        let (Some(trial), Some(workload)) = (self.trials.get(key), &object.workload) else {
            return;
        };
        let settled = trial.settles_at(self.patience);
        self.settling
            .set(key, settled.filter(|_| !self.lists.is_wanted(key)));
        // Until its controller has seen the spec, we cannot tell which pods are the newest.
        let is_seen = workload.rollout != Rollout::Unseen;
        let next = is_seen.then(|| trial.next_list(self.patience, now));
        self.lists.set_time(key, next);
    }

    fn take_pods(&mut self, object: &Object, pods: Option<Pods>, asked: Instant, view: &View) {
        if let (Some(trial), Some(workload)) = (self.trials.get_mut(&object.key), &object.workload)
        {
            let is_fault = trial.take_pods(pods, workload, asked);
            if !view.flux_decides(object) {
                trial.decide(workload, is_fault, self.patience);
            }
        }
    }
}

impl Engine {
    /// `pods`: `None` if we may not list them.
    pub fn pods_listed(&mut self, query: &PodsQuery, pods: Option<Pods>, now: Instant) {
        let (workloads, view) = (&mut self.base.workloads, &self.base.view);
        let key = &query.workload;
        if workloads.lists.finish(query)
            && let Some(mut object) = view.get(key).cloned()
        {
            workloads.take_pods(&object, pods, query.asked, view);
            workloads.conclude(&mut object, Some(query.asked), now);
            self.store(object, now);
            // Even if nothing has changed, its judges may want another list.
            self.trackers
                .observe_list(key, false, &mut self.base.context(now));
        }
    }

    /// The list has failed. `pause`: the one that the API server has asked for.
    pub fn pods_not_listed(&mut self, query: &PodsQuery, pause: Duration, now: Instant) {
        self.base.workloads.lists.retry(query, pause, now);
    }

    pub(super) fn poll_workloads(&mut self, now: Instant) {
        while let Some(key) = self.base.workloads.settling.pop(now) {
            if let Some(mut object) = self.view().get(&key).cloned() {
                self.base.workloads.conclude(&mut object, None, now);
                self.store(object, now);
            }
        }
        while let Some(key) = self.base.workloads.deleted.pop(now) {
            self.remove(&key, now);
        }
    }

    /// A workload has been deleted. Returns whether it stays in the view for now, as failed.
    pub(super) fn keeps_failed(&mut self, key: &Key, now: Instant) -> bool {
        let (workloads, view) = (&mut self.base.workloads, &self.base.view);
        let (Some(object), Some(trial)) = (view.get(key), workloads.trials.get_mut(key)) else {
            return false;
        };
        let Some(workload) = &object.workload else {
            return false;
        };
        let end = trial.given_up_since().map(|since| since + AFTERLIFE);
        if end.is_none_or(|end| end <= now) || view.flux_decides(object) {
            return false;
        }
        trial.take_failure_of(workload);
        workloads.deleted.set(key, end);
        let mut object = object.clone();
        workloads.conclude(&mut object, None, now);
        self.store(object, now);
        true
    }

    /// At the start: nothing shows that this workload is new, so it is live if it is whole.
    pub(super) fn trust_workload(&mut self, key: &Key) {
        let whole = |object: &&Object| {
            let workload = object.workload.as_ref();
            workload.is_some_and(|workload| workload.rollout == Rollout::Whole)
        };
        if let Some(mut object) = self.view().get(key).filter(whole).cloned() {
            self.base.workloads.pass(&mut object);
            self.base.view.put(object);
        }
    }

    /// At the start: the record says that this workload has failed, for this reason.
    pub(super) fn resume_failed_workload(&mut self, key: &Key, reason: &str) {
        if let Some(trial) = self.base.workloads.trials.get_mut(key)
            && let Some(mut object) = self.base.view.get(key).cloned()
        {
            trial.resume_failure(reason);
            object.phase = trial.phase();
            self.base.view.put(object);
        }
    }

    pub(super) fn workloads_on_trial(&self) -> Vec<Key> {
        self.base.workloads.trials.keys().cloned().collect()
    }
}
