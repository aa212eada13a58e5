//! Following a push through its Kustomizations: waking the blocked, and asking the stopped whether they have failed.

use super::{
    Context, dependencies,
    echo::{Ticket, answers},
    remember,
};
use crate::{
    git::Revision,
    model::{Key, Object, View},
    report::{State, Target, Why},
};
use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

/// Flux starts a pass within this time of a new revision, if it is going to.
const QUIET: Duration = Duration::from_secs(1);

/// The Kustomizations of one push.
#[derive(Default)]
pub struct Applying {
    members: BTreeMap<Key, Box<Member>>,
    /// The revisions that each fetched source has shown since the fetch.
    shown: BTreeMap<Key, VecDeque<Revision>>,
    /// Counts the changes after which a failure may mend: one is final only if none came since it was asked for.
    epoch: u64,
    has_dependencies: bool,
}

struct Member {
    /// The fetched source that it uses; `None` for a listed one on another source.
    source: Option<Key>,
    /// Listed in the config, and not annotated yet.
    owed: bool,
    /// Its revision will not change, so nothing that it says counts until this request is handled.
    gate: Option<Ticket>,
    generation: i64,
    /// When it joined, or it or its source last changed.
    since: Instant,
    /// It has changed since it joined.
    stirred: bool,
    applied: Option<Target>,
    /// The view's clock for the state of its dependencies that it was last woken for.
    woken: u64,
    /// The open request that asks whether it has failed, and the epoch in which it was sent.
    question: Option<(Ticket, u64)>,
    /// Questions that it answered with neither success nor failure. Each doubles the pause before the next.
    evasions: u32,
    failed: Option<(Target, u64)>,
}

impl Applying {
    pub fn contains(&self, key: &Key) -> bool {
        self.members.contains_key(key)
    }

    /// Notes that a source is fetched, or has moved on since.
    pub fn show(&mut self, source: &Object, now: Instant) {
        let shown = self.shown.entry(source.key.clone()).or_default();
        if let Some(revision) = source
            .revision()
            .filter(|revision| shown.back() != Some(revision))
        {
            remember(shown, revision.clone());
            let users = self
                .members
                .values_mut()
                .filter(|member| member.source.as_ref() == Some(&source.key));
            users.for_each(|member| member.since = now);
            self.epoch += 1;
        }
    }

    /// Forgets a source that has to be fetched again, with its Kustomizations.
    pub fn reopen(&mut self, source: &Key) {
        self.shown.remove(source);
        self.members
            .retain(|_, member| member.source.as_ref() != Some(source));
    }

    pub fn join(&mut self, object: &Object, owed: bool, gate: Option<Ticket>, now: Instant) {
        let member = Member {
            source: self.source_of(object),
            owed: owed && gate.is_none(),
            gate,
            generation: object.generation,
            since: now,
            stirred: false,
            applied: None,
            woken: 0,
            question: None,
            evasions: 0,
            failed: None,
        };
        self.members.insert(object.key.clone(), Box::new(member));
        self.epoch += 1;
        self.observe(object, None, false, now);
    }

    /// The fetched source that an object uses.
    pub fn source_of(&self, object: &Object) -> Option<Key> {
        object
            .kustomization()?
            .source
            .clone()
            .filter(|source| self.shown.contains_key(source))
    }

    pub fn leave(&mut self, key: &Key) {
        self.members.remove(key);
    }

    /// Takes a watch event on a member.
    pub fn observe(
        &mut self,
        object: &Object,
        handled: Option<Ticket>,
        changed: bool,
        now: Instant,
    ) {
        let source = self.source_of(object);
        let Some(member) = self.members.get_mut(&object.key) else {
            return;
        };
        if member.source.is_some() && source.is_none() {
            return self.leave(&object.key);
        }
        self.has_dependencies |= !object.dependencies().is_empty();
        if changed {
            (member.since, member.stirred) = (now, true);
        }
        if member.generation != object.generation {
            (member.generation, member.applied, member.source) = (object.generation, None, source);
            self.epoch += 1;
        }
        member.gate.take_if(|ticket| answers(handled, *ticket));

        let shown = member
            .source
            .as_ref()
            .and_then(|source| self.shown.get(source));
        if let Some(k) = object
            .kustomization()
            .filter(|_| member.applied.is_none() && member.gate.is_none())
        {
            let is_new = shown.is_none_or(|shown| {
                k.applied
                    .as_ref()
                    .is_some_and(|applied| shown.contains(applied))
            });
            if object.is_ready() && !object.suspended && k.applied == k.attempted && is_new {
                member.applied =
                    Some(Target::new(&object.key, State::Applied).at(k.applied.as_ref()));
                self.epoch += 1;
            }
        }
        if let Some((_, epoch)) = member
            .question
            .take_if(|(ticket, _)| answers(handled, *ticket))
        {
            // Not `lastAttemptedRevision`, which stays old when the path is missing or a dependency is not ready.
            let target = failure(object)
                .filter(|_| !object.is_running())
                .map(|t| t.at(shown.and_then(VecDeque::back)));
            member.evasions += u32::from(target.is_none());
            member.failed = target.map(|target| (target, epoch));
        }
    }

    /// Sends the requests that are now due, and returns when to look again. `fetched`: no source is outstanding.
    pub fn step(&mut self, fetched: bool, cx: &mut Context) -> Option<Instant> {
        self.wake(cx);
        if fetched {
            self.question(cx);
        }
        self.annotate_listed(cx);
        self.members
            .values()
            .map(|member| member.quiet_at())
            .filter(|time| *time > cx.now)
            .min()
    }

    /// Wakes the blocked whose dependencies have turned ready. Being blocked is no failure while that may yet happen.
    fn wake(&mut self, cx: &mut Context) {
        let view = cx.view;
        let members = self.members.keys().filter_map(|key| view.get(key));
        for object in members
            .filter(|object| object.is_blocked() && !object.suspended)
            .collect::<Vec<_>>()
        {
            // Not the members that we are questioning as well: if one of those mends, the epoch says so.
            let is_hope = |dependency: &Object| {
                self.members
                    .get(&dependency.key)
                    .is_none_or(|member| member.applied.is_some())
                    && self.is_busy(dependency, cx)
            };
            let hope = self.members[&object.key].failed.is_some()
                && dependencies::any(&[object], view, is_hope);
            let Some(member) = self.members.get_mut(&object.key) else {
                continue;
            };
            member.failed.take_if(|_| hope);
            if let Some(stamp) =
                dependencies::unblocked(object, view).filter(|stamp| *stamp > member.woken)
            {
                (member.woken, member.owed, member.question, member.failed) =
                    (stamp, false, None, None);
                cx.ask_now(&object.key);
            }
        }
    }

    /// Once nothing moves any more, asks each stopped member: only the answer to a request is a failure of this push.
    fn question(&mut self, cx: &mut Context) {
        let view = cx.view;
        let mut stopped = Vec::new();
        for (key, member) in &self.members {
            let Some(object) = view.get(key) else {
                continue;
            };
            match member.target(object, self.epoch, view).state {
                State::Applied | State::Checking | State::Failed | State::Skipped => {}
                _ if member.quiet_at() <= cx.now && !self.is_busy(object, cx) => {
                    stopped.push(object)
                }
                _ => return,
            }
        }
        if dependencies::any(&stopped, view, |dependency| self.is_busy(dependency, cx)) {
            return;
        }
        for object in stopped {
            if let Some(member) = self.members.get_mut(&object.key) {
                (member.question, member.owed) =
                    (Some((cx.ask_now(&object.key), self.epoch)), false);
            }
        }
    }

    /// Annotates the listed once Flux's own pass is over. Not after a failed health check, which a second pass would
    /// repeat in full, ahead of the fix.
    fn annotate_listed(&mut self, cx: &mut Context) {
        for (key, member) in self.members.iter_mut().filter(|(_, member)| member.owed) {
            let Some(object) = cx.view.get(key).filter(|object| !object.suspended) else {
                member.owed = false;
                continue;
            };
            let pass_over =
                (member.applied.is_some() && member.stirred) || member.quiet_at() <= cx.now;
            if object.says("HealthCheckFailed") {
                member.owed = member.applied.is_none();
            } else if cx.draining || (pass_over && !object.is_running() && !object.is_blocked()) {
                member.owed = false;
                cx.ask_debounced(key);
            }
        }
    }

    /// In a pass, or about to be: asked; on the way to its source's next revision; or, if it is not ours to wake,
    /// due for Flux's own look at its dependencies.
    fn is_busy(&self, object: &Object, cx: &Context) -> bool {
        let behind = || dependencies::is_behind(object, cx.view);
        let due = match self.members.get(&object.key) {
            Some(member) => {
                member.applied.is_some()
                    && (object.is_ready() || member.quiet_at() > cx.now)
                    && behind()
            }
            None => {
                (object.is_ready() && behind())
                    || dependencies::unblocked(object, cx.view).is_some()
            }
        };
        due || object.is_running() || cx.requests.is_open(&object.key)
    }

    /// Whether nothing more is to be learnt. Health checks are not waited out beside a failure, which may be the
    /// very thing that they wait for.
    pub fn is_over(&self, view: &View) -> bool {
        let failed = self
            .targets(view)
            .any(|target| target.state == State::Failed);
        self.each(view).all(|(member, target)| match target.state {
            State::Applied => !member.owed,
            State::Failed | State::Skipped => true,
            State::Checking => failed,
            _ => false,
        })
    }

    pub fn targets(&self, view: &View) -> impl Iterator<Item = Target> {
        self.each(view).map(|(_, target)| target)
    }

    /// The revision applied by a Kustomization whose source had moved on from `fetched(source)`.
    pub fn overtaken<'a>(
        &self,
        fetched: impl Fn(&Key) -> Option<&'a Revision>,
    ) -> Option<&Revision> {
        self.members.values().find_map(|member| {
            let first = fetched(member.source.as_ref()?)?;
            member
                .applied
                .as_ref()?
                .revision
                .as_ref()
                .filter(|applied| applied.commit() != first.commit())
        })
    }

    /// Whether a member has dependencies, which may be anywhere: then a change to any Kustomization may matter.
    pub fn looks_beyond(&self) -> bool {
        self.has_dependencies
    }

    fn each(&self, view: &View) -> impl Iterator<Item = (&Member, Target)> {
        self.members.iter().filter_map(|(key, member)| {
            Some((&**member, member.target(view.get(key)?, self.epoch, view)))
        })
    }
}

impl Member {
    /// From when it counts as no longer moving.
    fn quiet_at(&self) -> Instant {
        self.since + QUIET * 2_u32.pow(self.evasions.min(6))
    }

    fn target(&self, object: &Object, epoch: u64, view: &View) -> Target {
        let target = |state| Target::new(&object.key, state);
        if let Some(applied) = &self.applied {
            return applied.clone();
        } else if object.suspended {
            return Target::suspended(&object.key);
        } else if let Some((failed, _)) = self
            .failed
            .as_ref()
            .filter(|(_, asked_in)| *asked_in == epoch)
        {
            return failed.clone();
        }
        let attempted = object.kustomization().and_then(|k| k.attempted.as_ref());
        let is_latest = self
            .source
            .as_ref()
            .is_none_or(|source| view.get(source).and_then(Object::revision) == attempted);
        let is_current = object
            .failure()
            .is_some_and(|failure| failure.generation == object.generation);
        match failure(object) {
            Some(failed)
                if object.says("HealthCheckFailed")
                    && is_latest
                    && is_current
                    && self.gate.is_none() =>
            {
                failed.at(attempted)
            }
            Some(blocked) if object.is_blocked() => Target {
                state: State::Waiting,
                ..blocked
            },
            _ if object.is_checking_health() => target(State::Checking).at(attempted),
            _ if object.is_running() => target(State::Applying),
            _ => target(State::Pending),
        }
    }
}

fn failure(object: &Object) -> Option<Target> {
    Some(Target::new(&object.key, State::Failed).because(Why::from(object.failure()?)))
}
