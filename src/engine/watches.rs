//! What the watches tell the engine.

use super::{Engine, sources};
use crate::{
    judge::Event,
    model::{BuiltFrom, Feed, Key, Object, Role, Unwatched},
    report::Target,
};
use std::{sync::Arc, time::Instant};

impl Engine {
    /// A watch has begun to list its objects anew.
    pub fn listing(&mut self, feed: &Feed) {
        self.base.view.begin_relist(feed);
        self.relists.entry(feed.clone()).or_default();
    }

    /// The list is whole. Returns the objects that have vanished since the last.
    pub fn listed(&mut self, feed: &Feed, now: Instant) -> Vec<Key> {
        let Some(missed) = self.relists.remove(feed) else {
            return Vec::new();
        };
        let view = &mut self.base.view;
        let is_late = self.has_started && !view.coverage.has(feed);
        view.coverage.set(feed, Ok(()));
        let vanished = view.unseen(feed);
        for key in &vanished {
            self.delete(key, now);
        }
        let mut cx = self.base.context(now);
        if is_late
            && cx
                .view
                .list(feed.kind, feed.namespace.as_deref())
                .next()
                .is_some()
        {
            self.trackers.take_late_feed(feed, &mut cx);
        }
        cx.requests.repeat(feed, cx.view, now);
        for key in missed {
            self.trackers.resume(&key, &mut cx);
            let source = cx.view.get(&key);
            if !cx.draining && source.is_some_and(|it| cx.reach.is_pushable(it, cx.view)) {
                cx.catch_up.todo.insert(key);
            }
        }
        vanished
    }

    /// A kind that we can do without is absent or forbidden.
    pub fn unwatched(&mut self, feed: &Feed, why: Unwatched, now: Instant) {
        self.base.view.coverage.set(feed, Err(why));
        let objects = self.base.view.list(feed.kind, feed.namespace.as_deref());
        let keys: Vec<Key> = objects.map(|object| object.key.clone()).collect();
        for key in keys {
            self.remove(&key, now);
        }
    }

    /// Takes an object from a watch.
    pub fn put(&mut self, mut object: Object, now: Instant) {
        let key = object.key.clone();
        if self
            .view()
            .get(&key)
            .is_some_and(|old| old.uid != object.uid)
        {
            // It was deleted and made again while we did not watch.
            self.remove(&key, now);
        }
        let old = self.base.view.get(&key);
        if key.kind.role == Role::Workload {
            self.base.workloads.admit(&mut object, old, now);
        }
        // Earlier commits keep their forge while the artifact is lost, or names no commit.
        if let Some(origin) = object.origin.as_mut().filter(|it| it.built_from.is_none())
            && let Some(earlier) = old.and_then(|old| old.origin.as_ref()?.built_from.as_ref())
        {
            origin.built_from = Some(Arc::new(BuiltFrom {
                location: earlier.location.clone(),
                revision: None,
            }));
        }
        self.store(object, now);
    }

    /// Puts an object into the view, and tells all whom that concerns.
    pub(super) fn store(&mut self, object: Object, now: Instant) {
        let key = object.key.clone();
        let is_first_list = self.base.view.coverage.of(&key).is_err();
        let owner = object.owner.clone();
        let old = self.base.view.put(object);
        if !self.has_started {
            return;
        }
        self.observe(old.as_ref(), &key, is_first_list, now);
        for owner in old.and_then(|old| old.owner).iter().chain(&owner) {
            self.check_list(owner, now);
        }
    }

    fn observe(&mut self, old: Option<&Object>, key: &Key, is_first_list: bool, now: Instant) {
        let mut cx = self.base.context(now);
        let view = cx.view;
        let Some(object) = view.get(key) else { return };
        let heard = cx.requests.observe(old, object, now);
        self.legacy.observe(key, heard, &mut cx);
        if sources::is_newly_reachable(old, object)
            && let Some((_, missed)) = self.relists.iter_mut().find(|(feed, _)| feed.has(key))
        {
            missed.insert(key.clone());
        }
        if is_first_list {
            return;
        }
        let is_source = object.origin.is_some();
        if is_source {
            sources::observe(
                old,
                object,
                heard,
                &mut self.pushes,
                &mut self.trackers,
                &mut cx,
            );
        }
        let is_answer = heard.is_answer() && !cx.requests.is_open(key);
        self.trackers.observe(
            &Event {
                old,
                object,
                is_answer,
            },
            &mut cx,
        );
        if is_source && is_answer && !cx.draining {
            cx.memories.rest(object, cx.requests, now);
        }
    }

    /// Takes a deletion from a watch.
    pub fn delete(&mut self, key: &Key, now: Instant) {
        if !self.keeps_failed(key, now) {
            self.remove(key, now);
        }
    }

    pub(super) fn remove(&mut self, key: &Key, now: Instant) {
        let Some(old) = self.base.view.remove(key) else {
            return;
        };
        let mut cx = self.base.context(now);
        cx.workloads.forget(key);
        cx.requests.forget(key);
        cx.catch_up.forget(key);
        self.legacy.observe_deletion(key, &mut cx);
        sources::give_up(
            &Target::not_found(key),
            &mut self.pushes,
            &mut self.trackers,
            &mut cx,
        );
        if self.has_started {
            self.trackers.observe_deletion(&old, &mut cx);
        }
        if let Some(owner) = &old.owner {
            cx.lists.observe_deletion(owner, key);
            self.check_list(owner, now);
        }
    }
}
