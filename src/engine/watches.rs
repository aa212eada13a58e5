//! What the watches tell the engine.

use super::{Engine, rollout::Event, sources};
use crate::{
    model::{Feed, Key, Object, Unwatched},
    report::Target,
};
use std::{collections::BTreeSet, time::Instant};

/// A list that is running.
pub(super) struct List {
    /// The view's clock when it began.
    began: u64,
    /// The sources that it shows and that no push could reach while the watch was down.
    missed: BTreeSet<Key>,
}

impl Engine {
    /// A watch has begun to list its objects anew.
    pub fn listing(&mut self, feed: &Feed) {
        let began = self.base.view.clock();
        let list = self.lists.entry(feed.clone()).or_insert(List {
            began,
            missed: BTreeSet::new(),
        });
        list.began = began;
    }

    /// The list is whole. Returns the objects that have vanished since the last.
    pub fn listed(&mut self, feed: &Feed, now: Instant) -> Vec<Key> {
        let Some(list) = self.lists.remove(feed) else {
            return Vec::new();
        };
        let is_late = self.has_started && !self.base.view.coverage.has(feed);
        self.base.view.coverage.set(feed, Ok(()));
        if is_late {
            let mut cx = self.base.context(now);
            cx.memories.unwitness();
            self.rollouts.observe_late_feed(feed, &mut cx);
        }
        let vanished = self.base.view.unseen_since(list.began, feed);
        for key in &vanished {
            self.delete(key, now);
        }
        self.base.requests.repeat(feed, &self.base.view, now);
        for key in list.missed {
            self.resume(&key, now);
            let base = &mut self.base;
            let source = base.view.get(&key);
            if !base.draining && source.is_some_and(|it| base.reach.is_pushable(it, &base.view)) {
                base.catch_up.todo.insert(key);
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
            self.delete(&key, now);
        }
    }

    /// Takes an object from a watch.
    pub fn put(&mut self, object: Object, now: Instant) {
        let key = object.key.clone();
        let written = object.times.revised;
        let is_first_list = self.base.view.coverage.of(&key).is_err();
        let old = self.base.view.put(object, self.base.clock.time(now));
        if !self.has_started {
            return;
        }
        let mut cx = self.base.context(now);
        let view = cx.view;
        let Some(object) = view.get(&key) else { return };
        let heard = cx.requests.observe(old.as_ref(), object, now);
        let event = Event {
            old: old.as_ref(),
            object,
            heard,
        };
        self.legacy.observe(&key, heard, &mut cx);
        if sources::is_newly_reachable(&event)
            && let Some((_, list)) = self.lists.iter_mut().find(|(feed, _)| feed.has(&key))
        {
            list.missed.insert(key.clone());
        }
        if object.origin.is_none() || is_first_list {
            return self.rollouts.observe(&event, &mut cx);
        }

        sources::remember(
            &event,
            written,
            &mut self.pushes,
            &mut self.rollouts,
            &mut cx,
        );
        self.rollouts.observe(&event, &mut cx);
        if event.is_new_output() && !object.leaving {
            sources::follow_revision(object, &self.pushes, &mut self.rollouts, &mut cx);
        }
        self.pushes
            .observe_source(&event, &mut self.rollouts, &mut cx);
        if heard.is_answer() || event.is_new_output() {
            cx.catch_up.forget(&key);
        }
        if heard.is_answer() && !cx.requests.is_open(&key) && !cx.draining {
            cx.memories.rest(object, cx.requests, now);
        }
    }

    pub fn delete(&mut self, key: &Key, now: Instant) {
        let Some(old) = self.base.view.remove(key) else {
            return;
        };
        let mut cx = self.base.context(now);
        cx.requests.forget(key);
        cx.catch_up.forget(key);
        self.legacy.observe_deletion(key, &mut cx);
        sources::give_up(
            &Target::not_found(key),
            &mut self.pushes,
            &mut self.rollouts,
            &mut cx,
        );
        self.rollouts.observe_deletion(&old, &mut cx);
    }
}
