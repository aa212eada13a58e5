//! One push: it gets its commit fetched, and then reads the rollouts of its sources.

use super::lanes::Lane;
use crate::{
    api::{Outcome, State, Why, millis},
    engine::{
        Action, Context,
        announce::Subject,
        fetch::{Arrival, Evidence, Fetch, Finding, PATIENCE, Proof},
        outcome::Findings,
        progress::Progress,
        requests::{Group, Requests},
        rollout::{Delivery, Event, Reader, Selection, Verdict},
        rollouts::{Attached, Rollouts},
    },
    git::Revision,
    limits,
    model::{Digest, Key, Object, Phase, Retry, View},
    news::{Audience, Cause, Step},
    push::Push,
    report::{Id, Report, Span, Target},
    route::{Expect, Plan},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

pub struct Followed {
    id: Id,
    pub push: Push,
    pub lane: Lane,
    pub waiter: Option<Waiter>,
    selection: Selection,
    group: Group,
    started: Instant,
    sources: BTreeMap<Key, Source>,
    /// How many of them are [`Source::Fetching`].
    fetching: usize,
    /// When the last of them had the commit.
    fetched: Option<Instant>,
    /// The latest verdict of each rollout that it reads.
    verdicts: BTreeMap<Id, Option<Arc<Verdict>>>,
    /// The objects that the config lists, until their turn has come.
    listed: BTreeSet<Key>,
    /// They have been asked for want of the commit, which is their one request for this push.
    listed_are_asked: bool,
    skipped: Vec<Target>,
}

/// Someone who waits for the outcome.
pub struct Waiter {
    pub deadline: Instant,
    /// Of the sources. Each rollout keeps that of its own targets, for all its waiters.
    progress: Progress,
}

enum Source {
    Fetching(Box<Fetch>),
    Fetched {
        revision: Option<Revision>,
        arrival: Arrival,
        at: Instant,
    },
    /// Failed or skipped.
    Closed(Box<Target>),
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
        );
        let mut followed = Self {
            id,
            lane: Digest::of((plan.asked().collect::<Vec<_>>(), &selection.scope, choice)),
            waiter: push.wait.map(|wait| Waiter {
                deadline: cx.now + wait,
                progress: Progress::default(),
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
            Source::Fetched { .. } => false,
            Source::Closed(target) => target.state == State::Failed,
        };
        let unfetched = self
            .sources
            .iter()
            .filter(|(_, source)| is_unfetched(source));
        unfetched.map(|(key, _)| key.clone()).collect()
    }

    pub fn rollouts(&self) -> impl Iterator<Item = Id> {
        self.verdicts.keys().copied()
    }

    /// Takes a watch event on a source that it is fetching. Returns whether it still is.
    pub fn observe_source(
        &mut self,
        event: &Event,
        rollouts: &mut Rollouts,
        cx: &mut Context,
    ) -> bool {
        let source = event.object;
        let key = &source.key;
        let Some(Source::Fetching(fetch)) = self.sources.get_mut(key) else {
            return false;
        };
        let memory = cx.memories.of(key);
        let finding = fetch.judge(&Evidence {
            id: self.id,
            push: &self.push,
            source,
            heard: event.heard,
            lineage: &memory.lineage,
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
                self.close(
                    Target::new(key, State::Failed).because(Why::clone(&why)),
                    cx,
                );
            }
            Finding::Fetched(arrival) => self.go_on_from(source, arrival, rollouts, cx),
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
        arrival: Arrival,
        rollouts: &mut Rollouts,
        cx: &mut Context,
    ) {
        let attached = rollouts.attach(self.reader(), &self.selection, source, &arrival, cx);
        self.tell_forge_of_skipped_commits(source, &arrival, cx);
        let fetched = Source::Fetched {
            revision: source.output.clone(),
            arrival,
            at: cx.now,
        };
        self.end_fetch(&source.key, fetched, cx);
        self.fetched = Some(cx.now);

        let uses_it = |key: &Key| {
            cx.view
                .get(key)
                .is_some_and(|user| user.input(&source.key).is_some())
        };
        for key in self.listed.extract_if(.., uses_it) {
            if !self.listed_are_asked {
                rollouts.list(attached.rollout, &key, cx.now);
            }
        }
        self.begin_reading(attached, cx);
    }

    /// A commit that the source has skipped has no rollout. Its notice may come before the one
    /// that proves it overtaken, so each push also speaks for the commit that it replaced.
    fn tell_forge_of_skipped_commits(&self, source: &Object, arrival: &Arrival, cx: &mut Context) {
        let own = match arrival {
            Arrival::Same => None,
            Arrival::Later {
                commit,
                proof: Proof::Shown | Proof::Notices,
                ..
            } => Some(commit),
            Arrival::Later {
                proof: Proof::Moved,
                ..
            }
            | Arrival::Assumed => return,
        };
        if cx.reach.forge_scope(source).is_none() {
            return;
        }
        let Some(subject) = Subject::new(source, Cause::Notice, Some(self.id), cx) else {
            return;
        };
        let replaced = self
            .push
            .updates
            .iter()
            .filter_map(|update| update.before.as_ref());
        for commit in replaced.chain(own) {
            if cx.memories.of(&source.key).lineage.has_skipped(commit) {
                let overtook = Step::Overtook(commit.clone());
                cx.actions
                    .push(Action::News(subject.news(Audience::Forge, overtook)));
            }
        }
    }

    fn reader(&self) -> Reader {
        Reader::Push {
            id: self.id,
            waits: self.waiter.is_some(),
        }
    }

    fn begin_reading(&mut self, attached: Attached, cx: &mut Context) {
        self.verdicts.insert(attached.rollout, None);
        if let Some(told) = attached.told {
            self.tell(told, cx);
        }
    }

    pub fn take(&mut self, rollout: Id, delivery: Delivery, cx: &mut Context) {
        self.verdicts.insert(rollout, Some(delivery.verdict));
        self.tell(delivery.news, cx);
    }

    /// Tells the waiter where a source stands, if that is news.
    pub fn tell_of(&mut self, key: &Key, cx: &mut Context) {
        let (Some(waiter), Some(source)) = (&mut self.waiter, self.sources.get(key)) else {
            return;
        };
        let target = source.target(key, self.started, cx.view, cx.requests);
        if let Some(news) = waiter.progress.news(&target) {
            self.tell(Arc::new([news]), cx);
        }
    }

    fn tell(&self, targets: Arc<[Target]>, cx: &mut Context) {
        if self.waiter.is_some() && !targets.is_empty() {
            cx.actions.push(Action::Progress {
                id: self.id,
                elapsed: cx.now - self.started,
                targets,
            });
        }
    }

    /// Does what is due. Returns when to look again, or `None` if the push has its outcome.
    pub fn step(&mut self, rollouts: &mut Rollouts, cx: &mut Context) -> Option<Instant> {
        let ends = self.started + limits::FOLLOW;
        let overdue = self.started + PATIENCE;
        if !self.listed_are_asked && cx.now >= overdue {
            self.listed_are_asked = true;
            for key in &self.listed {
                cx.requests.ask_debounced(key, self.group, cx.now);
            }
        }
        if !self.is_fetching() {
            self.turn_to_listed(rollouts, cx);
        }
        if cx.now >= ends || (!self.is_fetching() && self.has_every_verdict()) {
            return None;
        }
        Some(if self.listed.is_empty() || self.listed_are_asked {
            ends
        } else {
            overdue
        })
    }

    /// The listed objects that no fetched source has brought in: on another, or on one that failed.
    fn turn_to_listed(&mut self, rollouts: &mut Rollouts, cx: &mut Context) {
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
            let attached = rollouts.attach_listed(self.reader(), &self.selection, &to_follow, cx);
            self.begin_reading(attached, cx);
        }
    }

    fn has_every_verdict(&self) -> bool {
        self.verdicts.values().all(Option::is_some)
            && self
                .deciding_verdicts()
                .iter()
                .all(|verdict| verdict.outcome.is_some())
    }

    /// Once `only` has found all that it names, the rollouts in which it found nothing do not count.
    fn deciding_verdicts(&self) -> Vec<&Verdict> {
        let verdicts = self
            .verdicts
            .values()
            .filter_map(Option::as_deref)
            .collect();
        let mut findings = Findings {
            targets: Vec::new(),
            verdicts,
            only: &self.push.only,
        };
        let is_exact =
            !self.push.only.is_empty() && !self.push.only.iter().any(|only| only.has_wildcard());
        if is_exact && findings.unmatched().is_none() {
            findings
                .verdicts
                .retain(|verdict| verdict.matched.contains(&true));
        }
        findings.verdicts
    }

    /// Where the push stands. `open` is the outcome if something is still outstanding.
    pub fn report(&self, open: Outcome, view: &View, requests: &Requests, now: Instant) -> Report {
        self.report_with(|_| {}, open, view, requests, now)
    }

    /// The same, with an object that we may not patch as failed: the waiter need not wait for that.
    pub fn report_refusal(&self, cx: &Context) -> Option<Report> {
        let is_refused = |key: &&Key| cx.requests.error(key).is_some_and(|error| error.forbidden);
        let judged = self
            .verdicts
            .values()
            .flatten()
            .filter_map(|verdict| verdict.refused.as_ref());
        let key = self.fetching().chain(judged).find(is_refused)?;
        let failed = Target::new(key, State::Failed).because(cx.requests.error(key)?.into());
        let add = |targets: &mut Vec<Target>| targets.push(failed);
        Some(self.report_with(add, Outcome::Timeout, cx.view, cx.requests, cx.now))
    }

    fn report_with(
        &self,
        amend: impl FnOnce(&mut Vec<Target>),
        open: Outcome,
        view: &View,
        requests: &Requests,
        now: Instant,
    ) -> Report {
        let sources = self.sources.iter();
        let mut targets: Vec<Target> = sources
            .map(|(key, source)| source.target(key, self.started, view, requests))
            .collect();
        targets.extend(
            self.listed
                .iter()
                .map(|key| Target::new(key, State::Pending)),
        );
        targets.extend(self.skipped.iter().cloned());
        amend(&mut targets);
        let unread = Verdict::default();
        let mut verdicts = self.deciding_verdicts();
        if self.verdicts.values().any(Option::is_none) {
            verdicts.push(&unread);
        }
        let findings = Findings {
            targets,
            verdicts,
            only: &self.push.only,
        };
        let mut report = findings.report(self.id, &self.push.repository, open);
        if report.outcome.is_success() {
            self.qualify(&mut report);
        }
        if !self.is_fetching() {
            report.fetched_ms = self.fetched.map(|fetched| millis(fetched - self.started));
        }
        report.between(self.started, now)
    }

    /// A rollout's success is that of its own revision, which may not be the pushed commit.
    fn qualify(&self, report: &mut Report) {
        for source in self.sources.values() {
            let Source::Fetched {
                arrival, revision, ..
            } = source
            else {
                continue;
            };
            match arrival {
                Arrival::Same => {}
                Arrival::Assumed => report.warn(Why::new(
                    "Unproven",
                    "the notice has the tag's own id and not its commit, and the source did not move",
                )),
                Arrival::Later { commit, proof, .. } => {
                    let applied = report.revision.as_ref().and_then(Revision::commit);
                    let is_own = applied.is_some_and(|applied| applied.is(commit));
                    if is_own && *proof == Proof::Shown {
                        continue;
                    }
                    if is_own {
                        report.revision.clone_from(revision);
                    }
                    report.outcome = Outcome::Superseded;
                    if *proof == Proof::Moved {
                        let message =
                            format!("the ref has moved, and nothing shows that it was ever at {}", commit.short());
                        report.warn(Why::new("Unproven", message));
                    }
                }
            }
        }
    }
}

impl Source {
    fn target(&self, key: &Key, started: Instant, view: &View, requests: &Requests) -> Target {
        let (mut target, ended) = match self {
            Self::Fetched { revision, at, .. } => (
                Target::new(key, State::Fetched).at(revision.as_ref()),
                Some(*at),
            ),
            Self::Closed(target) => (Target::clone(target), None),
            Self::Fetching(fetch) => {
                let mut pending = Target::new(key, State::Pending);
                pending.why = why_unfetched(key, fetch, view, requests);
                (pending, None)
            }
        };
        target.span = Span {
            began: Some(started),
            ended,
        };
        target
    }
}

fn why_unfetched(key: &Key, fetch: &Fetch, view: &View, requests: &Requests) -> Option<Arc<Why>> {
    if let Some(error) = requests.error(key) {
        return Some(Arc::new(error.into()));
    }
    // Until the source has answered us, a failure is an old one.
    if !fetch.has_missed() {
        return None;
    }
    if let Some(failure) = view.failing(key).and_then(|failing| failing.failure()) {
        return Some(failure.why.clone());
    }
    let server = view.get(key)?.origin.as_ref()?.medium.server();
    let message = format!("the {server} does not give this commit yet");
    Some(Arc::new(Why::new("CommitNotSeen", message)))
}
