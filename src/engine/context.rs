//! The part of the engine that its pushes and trackers share.

use super::{
    Action, catch_up::CatchUp, children::Lists, clock::Clock, fetch::Memories, requests::Requests,
    tracking::Writes, workloads::Workloads,
};
use crate::{
    config::Scope,
    judge::{Calls, Selection},
    model::{Key, PatchError, View},
    report::{Ids, news::News},
    route::Reach,
    webhook::Push,
};
use chrono::{DateTime, Utc};
use std::{sync::Arc, time::Instant};

pub struct Base {
    pub view: View,
    pub reach: Reach,
    pub requests: Requests,
    pub memories: Memories,
    pub lists: Lists,
    pub writes: Writes,
    pub workloads: Workloads,
    pub catch_up: CatchUp,
    pub draining: bool,
    ids: Ids,
    actions: Vec<Action>,
}

/// The base, lent out for one moment. The view can only be read through it.
pub struct Context<'a> {
    pub view: &'a View,
    pub reach: &'a Reach,
    pub requests: &'a mut Requests,
    pub memories: &'a mut Memories,
    pub lists: &'a mut Lists,
    pub writes: &'a mut Writes,
    pub workloads: &'a mut Workloads,
    pub catch_up: &'a mut CatchUp,
    pub actions: &'a mut Vec<Action>,
    pub ids: &'a Ids,
    pub draining: bool,
    pub now: Instant,
}

/// The same, for those who change nothing.
pub struct Seen<'a> {
    pub view: &'a View,
    pub reach: &'a Reach,
    requests: &'a Requests,
    pub memories: &'a Memories,
    pub now: Instant,
}

impl Base {
    pub fn new(ids: Ids, now: Instant, wall: DateTime<Utc>) -> Self {
        Self {
            view: View::default(),
            reach: Reach::default(),
            requests: Requests::new(Clock::new(now, wall), now),
            memories: Memories::default(),
            lists: Lists::default(),
            writes: Writes::default(),
            workloads: Workloads::new(now),
            catch_up: CatchUp::default(),
            draining: false,
            ids,
            actions: Vec::new(),
        }
    }

    pub fn context(&mut self, now: Instant) -> Context<'_> {
        Context {
            view: &self.view,
            reach: &self.reach,
            requests: &mut self.requests,
            memories: &mut self.memories,
            lists: &mut self.lists,
            writes: &mut self.writes,
            workloads: &mut self.workloads,
            catch_up: &mut self.catch_up,
            actions: &mut self.actions,
            ids: &self.ids,
            draining: self.draining,
            now,
        }
    }

    pub fn seen(&self, now: Instant) -> Seen<'_> {
        Seen {
            view: &self.view,
            reach: &self.reach,
            requests: &self.requests,
            memories: &self.memories,
            now,
        }
    }

    pub fn take_news(&mut self) -> Vec<News> {
        let mut taken = Vec::new();
        for action in std::mem::take(&mut self.actions) {
            match action {
                Action::News(news) => taken.push(news),
                other => self.actions.push(other),
            }
        }
        taken
    }

    /// What counts for a push. Its paths are for each source to add, as each follows one ref.
    pub fn selection(&self, push: &Push, scope: Arc<Scope>) -> Selection {
        Selection {
            scope,
            only: push.only.as_slice().into(),
            old_failures: push.old_failures.unwrap_or(self.reach.config.old_failures),
            paths: None,
        }
    }
}

impl Context<'_> {
    pub fn seen(&self) -> Seen<'_> {
        Seen {
            view: self.view,
            reach: self.reach,
            requests: self.requests,
            memories: self.memories,
            now: self.now,
        }
    }

    /// Each request says which versions its object has been given by then.
    pub fn send_requests(&mut self) {
        let view = self.view;
        let versions = |key: &Key| {
            view.get(key)
                .map(|it| view.versions(it))
                .unwrap_or_default()
        };
        while let Some(patch) = self.requests.poll(self.now, versions) {
            self.actions.push(patch);
        }
    }
}

impl Calls for Seen<'_> {
    fn is_asked(&self, key: &Key) -> bool {
        // The next request to a source that is left to recover may be half a minute away.
        self.requests.is_open(key)
            && !(self.requests.is_due(key) && self.memories.is_recovering(key))
    }

    fn error(&self, key: &Key) -> Option<&PatchError> {
        self.requests.error(key)
    }
}
