//! The part of the engine that its pushes and rollouts share.

use super::{
    Action,
    catch_up::CatchUp,
    clock::Clock,
    fetch::Memories,
    requests::Requests,
    rollout::{Now, Selection},
};
use crate::{
    config::Scope,
    model::{Time, View},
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
    pub catch_up: CatchUp,
    pub clock: Clock,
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
    pub catch_up: &'a mut CatchUp,
    pub actions: &'a mut Vec<Action>,
    pub ids: &'a Ids,
    pub draining: bool,
    pub now: Instant,
    /// The same moment on the wall clock.
    pub time: Time,
}

impl Base {
    pub fn new(ids: Ids, now: Instant, wall: DateTime<Utc>) -> Self {
        let clock = Clock::new(now, wall);
        Self {
            view: View::default(),
            reach: Reach::default(),
            requests: Requests::new(clock, now),
            memories: Memories::default(),
            catch_up: CatchUp::default(),
            clock,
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
            catch_up: &mut self.catch_up,
            actions: &mut self.actions,
            ids: &self.ids,
            draining: self.draining,
            now,
            time: self.clock.time(now),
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

    /// What counts for a push.
    pub fn selection(&self, push: &Push, scope: Arc<Scope>) -> Selection {
        Selection {
            scope,
            only: push.only.as_slice().into(),
            old_failures: push.old_failures.unwrap_or(self.reach.config.old_failures),
        }
    }
}

impl<'a> Context<'a> {
    pub fn graph_now(&self) -> Now<'a> {
        Now {
            view: self.view,
            instant: self.now,
        }
    }

    pub fn send_requests(&mut self) {
        while let Some((key, value)) = self.requests.poll(self.now) {
            self.actions.push(Action::Patch { key, value });
        }
    }
}
