//! One push on its way: its sources, the sources that include them, their Kustomizations, and the outcome.

use super::{
    Context,
    apply::Applying,
    echo::Ticket,
    fetch::{Evidence, Fetch, PATIENCE, Verdict},
    lineage::Lineage,
    requests::Requests,
};
use crate::{
    config::Scope,
    git::Revision,
    limits,
    model::{Key, Kind, Object, View},
    push::Push,
    report::{Id, Outcome, Report, State, Target, Why, millis},
    route::{Expect, Plan},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

pub struct Rollout {
    id: Id,
    pub push: Push,
    scope: Arc<Scope>,
    pub started: Instant,
    sources: BTreeMap<Key, Box<Source>>,
    /// How many of them are not yet judged.
    open: usize,
    /// How long the last of them took.
    fetched_in: Option<Duration>,
    /// Listed Kustomizations whose turn has not come.
    listed: BTreeSet<Key>,
    /// They have been annotated for want of the commit, which is their one annotation for this push.
    overdue: bool,
    applying: Applying,
    skipped: Vec<Target>,
}

struct Source {
    fetch: Fetch,
    /// `None` while it is open.
    result: Option<Target>,
    superseded: bool,
    /// The sources whose fetch led to this one being asked. It does not ask them in turn, so cycles end.
    upstream: BTreeSet<Key>,
}

/// What a source needs after an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    AskAgain,
    /// It has failed with an error, after which Flux's own retries grow too far apart.
    Nursing,
}

impl Rollout {
    pub fn start(
        id: Id,
        mut push: Push,
        scope: Arc<Scope>,
        mut plan: Plan,
        cx: &mut Context,
    ) -> Self {
        plan.trim(&mut push.updates);
        let mut rollout = Self {
            id,
            push,
            scope,
            started: cx.now,
            sources: BTreeMap::new(),
            open: 0,
            fetched_in: None,
            listed: plan.listed.into_iter().collect(),
            overdue: false,
            applying: Applying::default(),
            skipped: plan.skipped,
        };
        for (key, expect) in plan.sources {
            let source = cx.view.get(&key);
            let revision = source.and_then(Object::revision);
            match (expect, source) {
                (Expect::Deletion, _) => {
                    cx.ask_debounced(&key);
                    let why = Why::new(
                        "RefDeleted",
                        "was asked once, and is not followed: its ref is deleted",
                    );
                    rollout.skipped.insert(0, Target::skipped(&key, why));
                }
                (Expect::Found, Some(source)) => {
                    rollout.open(key, Fetch::new(None, 0, None));
                    rollout.go_on_from(source, cx);
                }
                _ => rollout.open(
                    key.clone(),
                    Fetch::new(Some(expect), cx.ask_debounced(&key), revision),
                ),
            }
        }
        rollout
    }

    fn open(&mut self, key: Key, fetch: Fetch) {
        self.sources.insert(
            key,
            Box::new(Source {
                fetch,
                result: None,
                superseded: false,
                upstream: BTreeSet::new(),
            }),
        );
        self.open += 1;
    }

    pub fn is_fetching(&self) -> bool {
        self.open > 0
    }

    pub fn unfetched(&self) -> impl Iterator<Item = &Key> {
        self.sources
            .iter()
            .filter(|(_, source)| source.result.is_none())
            .map(|(key, _)| key)
    }

    pub fn involves(&self, key: &Key) -> bool {
        self.sources.contains_key(key) || self.applying.contains(key) || self.listed.contains(key)
    }

    /// Takes a watch event on a source of ours. `retargeted`: it has been pointed at another URL or ref.
    pub fn observe_source(
        &mut self,
        object: &Object,
        handled: Option<Ticket>,
        retargeted: bool,
        lineage: &Lineage,
        cx: &mut Context,
    ) -> Need {
        let key = &object.key;
        let Some(source) = self.sources.get_mut(key) else {
            return Need::Nothing;
        };
        if let Some(result) = &source.result {
            if result.state == State::Fetched {
                self.applying.show(object, cx.now);
            }
            return Need::Nothing;
        }
        let evidence = Evidence {
            id: self.id,
            updates: &self.push.updates,
            source: object,
            handled,
            lineage,
            now: cx.now,
        };
        match source.fetch.judge(&evidence) {
            _ if object.suspended => self.close(Target::suspended(key), cx.now),
            _ if retargeted => {
                self.close(
                    Target::skipped(
                        key,
                        Why::new("SourceChanged", "now follows another URL or ref"),
                    ),
                    cx.now,
                );
            }
            Verdict::Wait => {}
            Verdict::AskAgain => return Need::AskAgain,
            Verdict::Skipped(why) => self.close(Target::skipped(key, why), cx.now),
            Verdict::Failed(why) => {
                self.close(Target::new(key, State::Failed).because(why), cx.now);
                return if object.failure().is_some() {
                    Need::Nursing
                } else {
                    Need::Nothing
                };
            }
            Verdict::Fetched { superseded } => {
                source.superseded |= superseded;
                self.go_on_from(object, cx);
            }
        }
        Need::Nothing
    }

    fn close(&mut self, result: Target, now: Instant) {
        if let Some(source) = self
            .sources
            .get_mut(&result.key)
            .filter(|source| source.result.is_none())
        {
            if result.state == State::Fetched {
                self.fetched_in = Some(now - self.started);
            }
            source.result = Some(result);
            self.open -= 1;
        }
    }

    /// Notes that a source is fetched, and turns to whatever takes content from it.
    fn go_on_from(&mut self, fetched: &Object, cx: &mut Context) {
        let view = cx.view;
        self.close(
            Target::new(&fetched.key, State::Fetched).at(fetched.revision()),
            cx.now,
        );
        let Some(source) = self.sources.get(&fetched.key) else {
            return;
        };
        let same_revision = source.fetch.includes;
        let mut upstream = source.upstream.clone();
        upstream.insert(fetched.key.clone());
        self.applying.show(fetched, cx.now);
        for user in view.users(&fetched.key) {
            if user.key.kind == Kind::Kustomization {
                self.join(user, same_revision, cx);
            } else if !upstream.contains(&user.key) {
                self.include(user, &upstream, cx);
            }
        }
    }

    /// `must_ask`: no new revision will wake it.
    fn join(&mut self, object: &Object, must_ask: bool, cx: &mut Context) {
        if self.scope.covers(object, cx.view) {
            let owed = self.listed.remove(&object.key) && !self.overdue;
            let gate = (must_ask && !object.suspended).then(|| cx.ask_debounced(&object.key));
            self.applying.join(object, owed, gate, cx.now);
        }
    }

    fn include(&mut self, includer: &Object, upstream: &BTreeSet<Key>, cx: &mut Context) {
        let key = &includer.key;
        if !self.sources.contains_key(key) {
            if !self.scope.discovers(includer, cx.view, self.push.any_case) {
                return;
            }
            self.skipped.retain(|target| target.key != *key);
            if includer.suspended {
                return self.skipped.push(Target::suspended(key));
            }
            self.open(key.clone(), Fetch::new(None, 0, None));
        }
        let Some(source) = self.sources.get_mut(key).filter(|_| !includer.suspended) else {
            return;
        };
        match source.result.take() {
            Some(failed) if failed.state == State::Failed => return source.result = Some(failed),
            Some(_) => {
                source.fetch.expect = None;
                self.open += 1;
                self.applying.reopen(key);
            }
            None => {}
        }
        source.upstream.extend(upstream.iter().cloned());
        source.fetch.include(cx.ask_now(key));
    }

    /// Takes a watch event on any Kustomization, and returns whether it may matter.
    pub fn observe_kustomization(
        &mut self,
        object: &Object,
        handled: Option<Ticket>,
        cx: &mut Context,
    ) -> bool {
        if self.applying.contains(&object.key) {
            let changed = cx.view.changed(&object.key) == cx.view.clock();
            self.applying.observe(object, handled, changed, cx.now);
        } else if self.applying.source_of(object).is_some() {
            self.join(object, false, cx);
        } else {
            return self.applying.looks_beyond();
        }
        true
    }

    pub fn observe_deletion(&mut self, key: &Key, now: Instant) {
        self.close(Target::not_found(key), now);
        self.listed.remove(key);
        self.applying.leave(key);
    }

    /// Sends the requests that are now due. Returns when to look again, or `None` if the push has its outcome.
    pub fn step(&mut self, cx: &mut Context) -> Option<Instant> {
        let overdue_at = self.started + PATIENCE;
        if !self.overdue && cx.now >= overdue_at {
            self.overdue = true;
            self.listed.iter().for_each(|key| _ = cx.ask_debounced(key));
        }
        if !self.is_fetching() {
            self.release_listed(cx);
        }
        let next = self.applying.step(!self.is_fetching(), cx);
        let end = self.started + limits::FOLLOW;
        let over = cx.now >= end || (!self.is_fetching() && self.applying.is_over(cx.view));
        let overdue_at = Some(overdue_at).filter(|_| !self.overdue);
        [next, overdue_at, Some(end)]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| !over)
    }

    /// The listed Kustomizations that no fetched source has brought in: on another source, or on one that failed.
    fn release_listed(&mut self, cx: &mut Context) {
        let view = cx.view;
        let go_ahead = self.fetched_in.is_some() || self.sources.is_empty();
        for object in std::mem::take(&mut self.listed)
            .iter()
            .filter_map(|key| view.get(key))
        {
            if self.sources.is_empty()
                && object
                    .inputs()
                    .iter()
                    .any(|source| view.get(source).is_none())
            {
                cx.ask_debounced(&object.key);
                let why = Why::new(
                    "SourceUnseen",
                    "was asked, but that proves nothing: its source is not in a watched namespace",
                );
                self.skipped.insert(0, Target::skipped(&object.key, why));
            } else if go_ahead
                && !object
                    .inputs()
                    .iter()
                    .any(|source| self.sources.contains_key(source))
            {
                self.join(object, true, cx);
            } else {
                self.skipped.push(Target::source_skipped(&object.key));
            }
        }
    }

    pub fn targets(&self, view: &View, requests: &Requests) -> Vec<Target> {
        let pending = |key| Target::new(key, State::Pending);
        let sources = self
            .sources
            .iter()
            .map(|(key, source)| source.result.clone().unwrap_or_else(|| pending(key)));
        let mut targets: Vec<Target> = sources.chain(self.applying.targets(view)).collect();
        targets.extend(
            self.listed
                .iter()
                .map(pending)
                .chain(self.skipped.iter().cloned()),
        );
        for target in targets
            .iter_mut()
            .filter(|target| target.state == State::Pending)
        {
            // A source's Ready=False counts only once it has answered us: before that it is an old failure.
            let answered = self
                .sources
                .get(&target.key)
                .is_some_and(|source| source.fetch.has_missed());
            let source = view.get(&target.key).filter(|_| answered);
            let why = match (requests.error(&target.key), source.map(Object::failure)) {
                (Some(error), _) => Why::new(
                    if error.forbidden {
                        "Forbidden"
                    } else {
                        "PatchFailed"
                    },
                    &*error.message,
                ),
                (None, Some(Some(failure))) => Why::from(failure),
                (None, Some(None)) => Why::new(
                    "CommitNotSeen",
                    "the git server does not give this commit yet",
                ),
                (None, None) => continue,
            };
            target.why = Some(Arc::new(why));
        }
        targets
    }

    /// Where the push stands, under the given outcome.
    pub fn report(&self, outcome: Outcome, targets: Vec<Target>, now: Instant) -> Report {
        let mut report =
            Report::new(self.id, outcome, &self.push.repository, targets).after(now - self.started);
        report.fetched_ms = self.fetched_in.filter(|_| !self.is_fetching()).map(millis);
        report.why = match outcome {
            Outcome::Failed => {
                // A blocked dependency is usually the effect of another failure.
                let failed = report
                    .targets
                    .iter()
                    .filter(|target| target.state == State::Failed);
                failed
                    .filter_map(Target::blame)
                    .min_by_key(|why| why.reason == "DependencyNotReady")
            }
            Outcome::Ignored => report.targets.iter().find_map(Target::blame),
            Outcome::Timeout => Some(outstanding(&report.targets)),
            _ => None,
        };
        report
    }

    /// The outcome, once [`Rollout::step`] has said that there is one.
    pub fn result(&self, view: &View, requests: &Requests, now: Instant) -> Report {
        let targets = self.targets(view, requests);
        let any = |state| targets.iter().any(|target| target.state == state);
        let fetched = |key: &Key| self.sources.get(key)?.result.as_ref()?.revision.as_ref();
        let superseded = self
            .sources
            .iter()
            .filter(|(_, source)| source.superseded)
            .find_map(|(key, _)| fetched(key));
        let later: Option<&Revision> = self.applying.overtaken(fetched).or(superseded);
        let outcome = if any(State::Failed) {
            Outcome::Failed
        } else if targets.iter().any(Target::is_outstanding) {
            Outcome::Timeout
        } else if !any(State::Applied)
            && (!any(State::Fetched) || self.applying.targets(view).next().is_some())
        {
            Outcome::Ignored
        } else if later.is_some() {
            Outcome::Superseded
        } else {
            Outcome::Applied
        };
        let mut pushed = self
            .sources
            .iter()
            .filter(|(_, source)| source.upstream.is_empty());
        let revision = later
            .or_else(|| pushed.find_map(|(key, _)| fetched(key)))
            .cloned();
        Report {
            revision,
            ..self.report(outcome, targets, now)
        }
    }
}

fn outstanding(targets: &[Target]) -> Why {
    let mut open = targets.iter().filter(|target| target.is_outstanding());
    let mut named: Vec<String> = open.by_ref().take(3).map(Target::to_string).collect();
    named.extend(open.next().map(|_| "and more".to_owned()));
    Why::new(
        "Timeout",
        format!("still outstanding: {}", named.join("; ")),
    )
}
