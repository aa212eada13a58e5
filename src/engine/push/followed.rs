//! One push: it gets its commit fetched, and then reads the verdicts of its sources.

use super::{
    lanes::Lane,
    source::{Fetched, Source},
};
use crate::{
    api::{State, Why},
    engine::{
        Action, Context,
        fetch::{Arrival, Evidence, Fetch, Finding, PATIENCE, Proof},
        progress::Progress,
        requests::{Group, Heard},
        tracking::{Attached, Delivery, Reader, Trackers},
    },
    git::Paths,
    judge::{History, Selection, Verdict},
    model::{Digest, Key, Object, Phase, Retry},
    report::{Id, SILENCE, Target},
    route::{Expect, Plan},
    support::limits,
    webhook::Push,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

/// About what a push holds for each ref and each target, in bytes.
const PART: usize = 200;
/// Between two looks at the sources that a waiter has long been waiting for.
const LOOK: Duration = Duration::from_secs(1);

pub struct Followed {
    pub(super) id: Id,
    pub push: Push,
    pub lane: Lane,
    pub waiter: Option<Waiter>,
    selection: Selection,
    group: Group,
    pub(super) started: Instant,
    pub(super) sources: BTreeMap<Key, Source>,
    /// How many of them are [`Source::Fetching`].
    fetching: usize,
    /// When the last of them had the commit.
    pub(super) fetched: Option<Instant>,
    /// The latest verdict of each tracker that it reads.
    pub(super) verdicts: BTreeMap<Id, Option<Arc<Verdict>>>,
    /// The objects that the config lists, until their turn has come.
    pub(super) listed: BTreeSet<Key>,
    /// They have been asked for want of the commit, which is their one request for this push.
    listed_are_asked: bool,
    pub(super) skipped: Vec<Target>,
}

/// Someone who waits for the outcome.
pub struct Waiter {
    pub deadline: Instant,
    /// Of the sources. Each tracker keeps that of its own targets, for all its waiters.
    progress: Progress,
    /// When to look whether a source that says nothing has become news.
    next_look: Instant,
}

impl Followed {
    pub fn start(
        id: Id,
        mut push: Push,
        selection: Selection,
        mut plan: Plan,
        cx: &mut Context,
    ) -> Self {
        plan.trim(&mut push.updates);
        let choice = (
            push.only
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
            push.old_failures,
            push.strict,
            push.retry,
        );
        let mut followed = Self {
            id,
            lane: Digest::of((plan.asked().collect::<Vec<_>>(), &selection.scope, choice)),
            waiter: push.wait.map(|wait| Waiter {
                deadline: cx.now + wait,
                progress: Progress::default(),
                next_look: cx.now + SILENCE,
            }),
            selection,
            group: Group::Of(Digest::of(&push.repository)),
            push,
            started: cx.now,
            sources: BTreeMap::new(),
            fetching: 0,
            fetched: None,
            verdicts: BTreeMap::new(),
            listed: plan.listed.into_iter().collect(),
            listed_are_asked: false,
            skipped: plan.skipped,
        };
        for (key, expect) in plan.sources {
            let ticket = cx.requests.ask_debounced(&key, followed.group, cx.now);
            if expect == Expect::Deletion {
                let message = "was asked once, and is not followed: its ref is deleted";
                followed
                    .skipped
                    .insert(0, Target::skipped(&key, Why::new("RefDeleted", message)));
                continue;
            }
            let at_push = cx.view.get(&key).and_then(|source| source.output.clone());
            let fetch = Fetch::new(expect, ticket, at_push);
            followed
                .sources
                .insert(key, Source::Fetching(Box::new(fetch)));
            followed.fetching += 1;
        }
        followed
    }

    /// About how many bytes it holds, of what grows with its notice and with its targets.
    pub fn size(&self) -> usize {
        let Push { only, updates, .. } = &self.push;
        let only: usize = only.iter().map(|it| it.as_str().len()).sum();
        let refs = updates.iter().flat_map(|it| &it.reference);
        let refs: usize = refs.map(|it| it.name().len()).sum();
        // Refs that have no paths of their own share the notice's.
        let paths = updates.iter().flat_map(|it| &it.paths);
        let paths = paths.map(Paths::size).sum::<usize>().min(limits::PATHS);
        let parts = updates.len() + self.sources.len() + self.listed.len() + self.skipped.len();
        only + refs + paths + parts * PART
    }

    pub fn is_fetching(&self) -> bool {
        self.fetching > 0
    }

    /// The sources that are still being asked for the commit.
    pub fn fetching(&self) -> impl Iterator<Item = &Key> {
        let open = self
            .sources
            .iter()
            .filter(|(_, source)| matches!(source, Source::Fetching(_)));
        open.map(|(key, _)| key)
    }

    /// Those, and the ones that have failed to fetch it.
    pub fn unfetched(&self) -> Vec<Key> {
        let is_unfetched = |source: &Source| match source {
            Source::Fetching(_) => true,
            Source::Fetched(_) => false,
            Source::Closed(target) => target.state == State::Failed,
        };
        let unfetched = self
            .sources
            .iter()
            .filter(|(_, source)| is_unfetched(source));
        unfetched.map(|(key, _)| key.clone()).collect()
    }

    pub fn trackers(&self) -> impl Iterator<Item = Id> {
        self.verdicts.keys().copied()
    }

    /// Takes a watch event on a source that it is fetching. Returns whether it still is.
    pub fn observe_source(
        &mut self,
        source: &Object,
        heard: Heard,
        trackers: &mut Trackers,
        cx: &mut Context,
    ) -> bool {
        let key = &source.key;
        let Some(Source::Fetching(fetch)) = self.sources.get_mut(key) else {
            return false;
        };
        // Only an answer can show a later commit, and so need the history.
        let none = History::default();
        let history = if heard.is_answer() {
            trackers.history(source, cx)
        } else {
            &none
        };
        let expect = fetch.expect;
        let memory = cx.memories.of(key);
        let finding = fetch.judge(&Evidence {
            id: self.id,
            push: &self.push,
            source,
            heard,
            lineage: &memory.lineage,
            history,
            now: cx.now,
        });
        match finding {
            Finding::Wait => return true,
            Finding::AskAgain => {
                memory.ask_again(key, self.group, cx.requests, cx.now);
                self.tell_of(key, cx);
                return true;
            }
            Finding::Skipped(why) => self.close(Target::skipped(key, why), cx),
            Finding::Failed(why) => {
                if matches!(&source.phase, Phase::Failed(failure) if failure.retry != Retry::Never)
                {
                    memory.begin_recovery(self.group, self.started);
                }
                let news = fetch.news_for_forge(&self.push, source, cx.reach);
                cx.actions.extend(news.map(Action::News));
                self.close(
                    Target::new(key, State::Failed).because(Why::clone(&why)),
                    cx,
                );
            }
            Finding::Fetched(arrival) => self.go_on_from(source, expect, arrival, trackers, cx),
        }
        false
    }

    /// Gives up on a source that it is fetching.
    pub fn close(&mut self, result: Target, cx: &mut Context) {
        let key = result.key.clone();
        self.end_fetch(&key, Source::Closed(Box::new(result)), cx);
    }

    fn end_fetch(&mut self, key: &Key, end: Source, cx: &mut Context) {
        if let Some(source @ Source::Fetching(_)) = self.sources.get_mut(key) {
            *source = end;
            self.fetching -= 1;
            self.tell_of(key, cx);
        }
    }

    fn go_on_from(
        &mut self,
        source: &Object,
        expect: Expect,
        arrival: Arrival,
        trackers: &mut Trackers,
        cx: &mut Context,
    ) {
        let question = match &arrival {
            Arrival::Same | Arrival::Assumed => None,
            Arrival::Later { question, .. } => Some(*question),
        };
        let selection = Selection {
            paths: expect.paths(&self.push.updates),
            ..self.selection.clone()
        };
        let attached = trackers.attach(self.reader(), &selection, source, question, cx);
        self.tell_forge_of_skipped_commits(source, &arrival, trackers, cx);
        let fetched = Fetched {
            revision: source.output.clone(),
            arrival,
            at: cx.now,
        };
        self.end_fetch(&source.key, Source::Fetched(Box::new(fetched)), cx);
        self.fetched = Some(cx.now);

        let uses_it = |key: &Key| {
            cx.view
                .get(key)
                .is_some_and(|user| user.input(&source.key).is_some())
        };
        for key in self.listed.extract_if(.., uses_it) {
            if !self.listed_are_asked {
                trackers.owe_request(&source.key, &key, cx.now);
            }
        }
        self.begin_reading(attached, cx);
    }

    /// The notice of a skipped commit may come before the one that proves it overtaken, so each
    /// push also speaks for the commit that it replaced.
    fn tell_forge_of_skipped_commits(
        &self,
        source: &Object,
        arrival: &Arrival,
        trackers: &mut Trackers,
        cx: &mut Context,
    ) {
        let own = match arrival {
            Arrival::Same => None,
            Arrival::Later {
                proof: Proof::Moved,
                ..
            }
            | Arrival::Assumed => return,
            Arrival::Later { commit, .. } => Some(commit),
        };
        let replaced = self
            .push
            .updates
            .iter()
            .filter_map(|update| update.before.as_ref());
        for commit in replaced.chain(own) {
            trackers.tell_forge_if_skipped(source, commit, cx);
        }
    }

    fn reader(&self) -> Reader {
        Reader {
            push: self.id,
            waits: self.waiter.is_some(),
            retries: self.push.retry,
        }
    }

    fn begin_reading(&mut self, attached: Attached, cx: &mut Context) {
        self.verdicts.insert(attached.tracker, None);
        if let Some(told) = attached.told {
            self.tell(told, cx);
        }
    }

    pub fn take(&mut self, tracker: Id, delivery: Delivery, cx: &mut Context) {
        self.verdicts.insert(tracker, Some(delivery.verdict));
        self.tell(delivery.news, cx);
    }

    /// Tells the waiter where a source stands, if that is news.
    pub fn tell_of(&mut self, key: &Key, cx: &mut Context) {
        let (Some(waiter), Some(source)) = (&mut self.waiter, self.sources.get(key)) else {
            return;
        };
        let target = source.target(key, self.started, cx.view, cx.requests, cx.now);
        if let Some(news) = waiter.progress.news(&Arc::new(target)) {
            self.tell(Arc::new([news]), cx);
        }
    }

    fn tell(&self, targets: Arc<[Arc<Target>]>, cx: &mut Context) {
        if self.waiter.is_some() && !targets.is_empty() {
            cx.actions.push(Action::Progress {
                id: self.id,
                elapsed: cx.now - self.started,
                targets,
            });
        }
    }

    /// Does what is due. Returns when to look again, or `None` if the push has its outcome.
    pub fn step(&mut self, trackers: &mut Trackers, cx: &mut Context) -> Option<Instant> {
        let ends = self.started + limits::FOLLOW;
        let overdue = self.started + PATIENCE;
        if !self.listed_are_asked && cx.now >= overdue {
            self.listed_are_asked = true;
            for key in &self.listed {
                cx.requests.ask_debounced(key, self.group, cx.now);
            }
        }
        if !self.is_fetching() {
            self.turn_to_listed(trackers, cx);
        }
        if cx.now >= ends || (!self.is_fetching() && self.has_every_verdict()) {
            return None;
        }
        let next = if self.listed.is_empty() || self.listed_are_asked {
            ends
        } else {
            overdue
        };
        Some(self.tell_of_silence(cx).map_or(next, |look| look.min(next)))
    }

    /// No event says that a source does not answer. Returns when to look again.
    fn tell_of_silence(&mut self, cx: &mut Context) -> Option<Instant> {
        let waiter = self.waiter.as_mut().filter(|_| self.fetching > 0)?;
        if cx.now < waiter.next_look {
            return Some(waiter.next_look);
        }
        waiter.next_look = cx.now + LOOK;
        for key in Vec::from_iter(self.fetching().cloned()) {
            self.tell_of(&key, cx);
        }
        Some(cx.now + LOOK)
    }

    /// The listed objects that no fetched source has brought in: on another, or on one that failed.
    fn turn_to_listed(&mut self, trackers: &mut Trackers, cx: &mut Context) {
        let view = cx.view;
        let mut to_follow = Vec::new();
        for object in std::mem::take(&mut self.listed)
            .iter()
            .filter_map(|key| view.get(key))
        {
            let mut inputs = object.inputs.iter().map(|input| &input.key);
            if self.sources.is_empty() {
                if inputs.any(|input| input.kind.required && view.get(input).is_none()) {
                    cx.requests.ask_debounced(&object.key, self.group, cx.now);
                    self.skipped.insert(0, Target::source_unseen(&object.key));
                    continue;
                }
            } else if self.fetched.is_none() || inputs.any(|input| self.sources.contains_key(input))
            {
                self.skipped.push(Target::source_skipped(&object.key));
                continue;
            }
            to_follow.push(object.key.clone());
        }
        if !to_follow.is_empty() {
            let attached = trackers.attach_listed(self.reader(), &self.selection, &to_follow, cx);
            self.begin_reading(attached, cx);
        }
    }
}
