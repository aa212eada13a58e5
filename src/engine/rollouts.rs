//! All open rollouts: which an event concerns, when each is read, and who hears of it.

use super::{
    ChildrenQuery, Context,
    agenda::Agenda,
    announce::Subject,
    fetch::Arrival,
    index::Index,
    requests::{Group, Requests},
    rollout::{Delivery, Event, Graph, Mode, Now, Reader, Rollout, Selection},
    since::Since,
};
use crate::{
    api::{Outcome, Why},
    limits,
    model::{Digest, Key, Object, View},
    news::{Audience, Cause},
    report::{Id, Report, Target},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

#[derive(Default)]
pub struct Rollouts {
    open: BTreeMap<Id, Box<Open>>,
    /// The rollouts that have an object as a node.
    by_node: Index,
    by_source: Index,
    /// When each is next read.
    agenda: Agenda<Id>,
    /// Each object that has failed its source's present revision, with those sources.
    failed: BTreeMap<Key, BTreeSet<Key>>,
    /// For the pushes, with the rollout that each is from.
    deliveries: Vec<(Id, Delivery)>,
    last_id: u64,
}

struct Open {
    rollout: Rollout,
    /// `None` if it is followed only for the pushes that read it.
    subject: Option<Subject>,
    /// How many of its nodes the index has.
    indexed: usize,
}

/// A push that has come to read a rollout.
pub struct Attached {
    pub rollout: Id,
    /// What its other waiters have been told so far.
    pub told: Option<Arc<[Target]>>,
}

impl Rollouts {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// Follows a source's present revision, for the audiences and whoever comes to read it.
    /// `push`: the one that has brought the revision, if that is the `cause`.
    pub fn begin(
        &mut self,
        source: &Object,
        cause: Cause,
        push: Option<Id>,
        cx: &mut Context,
    ) -> Option<Id> {
        let scopes = cx.reach.followers(source, cx.view);
        if scopes.is_empty() {
            return None;
        }
        let mut subject = Subject::new(source, cause, push, cx)?;
        subject.start(cx);
        let since = cx.memories.since(source);
        let graph = Graph::of_source(source, since, Mode::Follow, scopes, cx.graph_now());
        let id = self.insert(graph, Some(subject), cx);
        self.make_room(&source.key, cx);
        Some(id)
    }

    /// Has a push read the rollout that speaks for its commit, which begins anew if it has ended.
    pub fn attach(
        &mut self,
        reader: Reader,
        selection: &Selection,
        source: &Object,
        arrival: &Arrival,
        cx: &mut Context,
    ) -> Attached {
        let present = cx.memories.since(source);
        let (since, commit) = match arrival {
            Arrival::Same | Arrival::Assumed => (present, None),
            Arrival::Later { since, commit, .. } => (*since, Some(commit)),
        };
        let speaks_for_it = |id: &Id| {
            let graph = &self.open[id].rollout.graph;
            let own = graph.revision().and_then(|revision| revision.commit());
            let is_of_commit = own.zip(commit).is_some_and(|(own, commit)| own.is(commit));
            (is_of_commit || graph.revision() == source.output.as_ref())
                && graph.since == since
                && graph.has_scope(&selection.scope)
                && !self.open[id].rollout.is_halted()
        };
        let found = self.by_source.get(&source.key).find(speaks_for_it);
        let id = found.unwrap_or_else(|| {
            let mut scopes = cx.reach.followers(source, cx.view);
            scopes.push(selection.scope.clone());
            let subject = match reader {
                Reader::Push { id, .. } if since == present => {
                    Subject::new(source, Cause::Notice, Some(id), cx)
                }
                _ => None,
            };
            let graph = Graph::of_source(source, since, Mode::Follow, scopes, cx.graph_now());
            self.insert(graph, subject, cx)
        });
        self.add_reader(id, reader, selection, cx.now)
    }

    /// Asks listed objects that no fetched source wakes, and has a push read how they fare.
    pub fn attach_listed(
        &mut self,
        reader: Reader,
        selection: &Selection,
        keys: &[Key],
        cx: &mut Context,
    ) -> Attached {
        let since = Since::seen(cx.time, None, None);
        let scope = selection.scope.clone();
        let graph = Graph::of_listed(keys, since, Mode::Follow, scope, cx.graph_now());
        let id = self.insert(graph, None, cx);
        self.add_reader(id, reader, selection, cx.now)
    }

    fn add_reader(
        &mut self,
        id: Id,
        reader: Reader,
        selection: &Selection,
        now: Instant,
    ) -> Attached {
        let mut told = None;
        if let Some(open) = self.open.get_mut(&id) {
            told = open.rollout.add_reader(reader, selection);
            self.agenda.set(&id, Some(open.rollout.next_reading(now)));
        }
        Attached { rollout: id, told }
    }

    pub fn detach(&mut self, rollout: Id, push: Id) {
        if let Some(open) = self.open.get_mut(&rollout) {
            open.rollout.remove_push(push);
            if open.rollout.readers().next().is_none() {
                self.remove(rollout);
            }
        }
    }

    /// Owes a user of the rollout's source a request of its own. Returns whether it is one.
    pub fn list(&mut self, rollout: Id, key: &Key, now: Instant) -> bool {
        self.open
            .get_mut(&rollout)
            .is_some_and(|open| open.rollout.list(key, now))
    }

    /// The graph that is following a source's present revision.
    pub fn present(&self, source: &Object) -> Option<&Graph> {
        let open = self.by_source.get(&source.key).map(|id| &self.open[&id]);
        let followed = open.filter(|open| open.subject.is_some() && !open.rollout.is_halted());
        let graphs = followed.map(|open| &open.rollout.graph);
        graphs
            .filter(|graph| graph.revision() == source.output.as_ref())
            .last()
    }

    /// Where the rollout that has this history entry of its own stands.
    pub fn report(&self, id: Id, view: &View, requests: &Requests, now: Instant) -> Option<Report> {
        self.open.values().find_map(|open| {
            let subject = open
                .subject
                .as_ref()
                .filter(|subject| subject.has_entry(id))?;
            let graph = &open.rollout.graph;
            let judgement = graph.judge(&subject.operator, requests, Now { view, instant: now });
            let report = subject.report(&judgement.verdict, Outcome::Accepted);
            Some(report.between(open.rollout.started, now))
        })
    }

    fn insert(&mut self, graph: Graph, subject: Option<Subject>, cx: &mut Context) -> Id {
        self.last_id += 1;
        let id = Id(self.last_id);
        let first = graph.nodes.first().map(|node| node.key.clone());
        if let (Some(source), Some(_)) = (&first, graph.source) {
            self.by_source.add(source, id);
        }
        let mut rollout = Rollout::new(id, graph, Group::Of(Digest::of(first)), cx.now);
        for (audience, selection) in subject.iter().flat_map(Subject::audiences) {
            rollout.add_reader(Reader::Audience(audience), selection);
        }
        self.open.insert(
            id,
            Box::new(Open {
                rollout,
                subject,
                indexed: 0,
            }),
        );
        self.change(id, cx, |_, _| {});
        id
    }

    fn remove(&mut self, id: Id) {
        let Some(open) = self.open.remove(&id) else {
            return;
        };
        for node in &open.rollout.graph.nodes {
            self.by_node.remove(&node.key, id);
        }
        if let Some(first) = open.rollout.graph.nodes.first() {
            self.by_source.remove(&first.key, id);
        }
        self.agenda.set(&id, None);
    }

    /// Revisions may come faster than they end. The oldest rollouts must get to their end and the
    /// newest have the present, so one from the middle goes.
    fn make_room(&mut self, source: &Key, cx: &mut Context) {
        let waits = |reader| matches!(reader, Reader::Push { waits: true, .. });
        let has_no_waiter = |id: &Id| !self.open[id].rollout.readers().any(waits);
        let unwaited: Vec<Id> = self.by_source.get(source).filter(has_no_waiter).collect();
        if unwaited.len() <= limits::ROLLOUTS_PER_SOURCE {
            return;
        }
        let id = unwaited[unwaited.len() / 2];
        let mut deliveries = Vec::new();
        if let Some(open) = self.open.get_mut(&id) {
            open.rollout.merge(&mut deliveries, cx);
        }
        self.hand_out(id, deliveries, cx);
    }

    /// Changes a rollout's graph, carries out what it then wishes, and has it read.
    fn change(&mut self, id: Id, cx: &mut Context, change: impl FnOnce(&mut Graph, Now)) {
        let Some(open) = self.open.get_mut(&id) else {
            return;
        };
        change(&mut open.rollout.graph, cx.graph_now());
        open.rollout.act(cx);
        open.index(id, &mut self.by_node);
        self.agenda
            .set(&id, Some(open.rollout.next_reading(cx.now)));
    }

    pub fn observe(&mut self, event: &Event, cx: &mut Context) {
        let object = event.object;
        for id in self.concerned(object, event.is_change(), cx) {
            self.change(id, cx, |graph, now| graph.observe(event, now));
        }
        if object.is_ready() {
            self.follow_mended(&object.key, cx);
        }
    }

    pub fn observe_deletion(&mut self, old: &Object, cx: &mut Context) {
        for id in self.concerned(old, true, cx) {
            self.change(id, cx, |graph, now| graph.observe_deletion(old, now));
        }
        self.follow_mended(&old.key, cx);
    }

    pub fn observe_children(
        &mut self,
        query: &ChildrenQuery,
        children: Vec<(Key, i64)>,
        cx: &mut Context,
    ) {
        self.change(query.rollout, cx, |graph, now| {
            graph.observe_children(&query.owner, query.number, children, now);
        });
    }

    /// A patch to the object has failed; `for_good` if we have given up on it.
    pub fn observe_patch_error(&mut self, key: &Key, for_good: bool, cx: &mut Context) {
        for id in self.by_node.get(key).collect::<Vec<_>>() {
            self.change(id, cx, |graph, now| {
                if for_good {
                    graph.observe_refusal(key, now);
                }
            });
        }
    }

    /// The rollouts that have the object or, if it has changed, a neighbour of it.
    fn concerned(&self, object: &Object, has_changed: bool, cx: &Context) -> BTreeSet<Id> {
        if self.open.is_empty() {
            return BTreeSet::new();
        }
        let mut keys = vec![&object.key];
        keys.extend(&object.owner);
        keys.extend(object.inputs.iter().map(|input| &input.key));
        if has_changed {
            keys.extend(cx.view.users(&object.key).map(|user| &user.key));
            keys.extend(
                cx.view
                    .dependents(&object.key)
                    .map(|dependent| &dependent.key),
            );
        }
        keys.into_iter()
            .flat_map(|key| self.by_node.get(key))
            .collect()
    }

    /// Ends those of a source's rollouts for which `which` gives a reason.
    pub fn halt(&mut self, source: &Key, now: Instant, which: impl Fn(&Graph) -> Option<Why>) {
        for id in self.by_source.get(source) {
            if let Some(open) = self.open.get_mut(&id)
                && let Some(why) = which(&open.rollout.graph)
            {
                open.rollout.halt(why);
                self.agenda.set(&id, Some(now));
            }
        }
    }

    /// Remembers that these objects keep a source's present revision from being live.
    pub fn await_mending(&mut self, source: &Key, targets: &[Target]) {
        for target in targets.iter().filter(|target| target.is_unresolved()) {
            self.failed
                .entry(target.key.clone())
                .or_default()
                .insert(source.clone());
        }
    }

    /// An object that had failed is ready or gone, so its sources' revisions may be live now.
    fn follow_mended(&mut self, key: &Key, cx: &mut Context) {
        let view = cx.view;
        let sources = self.failed.remove(key).unwrap_or_default();
        for source in sources.iter().filter_map(|source| view.get(source)) {
            let announced = cx
                .memories
                .get(&source.key)
                .and_then(|memory| memory.announced);
            if announced.is_none_or(|outcome| outcome.is_success())
                || self.present(source).is_some()
            {
                continue;
            }
            let scopes = cx.reach.followers(source, view);
            let since = cx.memories.since(source);
            let graph = Graph::of_source(source, since, Mode::Follow, scopes, cx.graph_now());
            if let Some(subject) = Subject::new(source, Cause::Unannounced, None, cx) {
                self.insert(graph, Some(subject), cx);
            }
        }
    }

    pub fn read_all_soon(&mut self, now: Instant) {
        for id in self.open.keys() {
            self.agenda.set(id, Some(now));
        }
    }

    /// Reads the rollouts whose time has come, and returns what the pushes are to hear.
    pub fn poll(&mut self, cx: &mut Context) -> Vec<(Id, Delivery)> {
        while let Some(id) = self.agenda.pop(cx.now) {
            let Some(open) = self.open.get_mut(&id) else {
                continue;
            };
            let ends = open.rollout.started + limits::FOLLOW;
            let mut deliveries = Vec::new();
            let next = open.rollout.read(ends, &mut deliveries, cx);
            open.index(id, &mut self.by_node);
            let deadlines = next.into_iter().chain([ends]).filter(|time| *time > cx.now);
            let next = deadlines
                .min()
                .map(|time| time.max(open.rollout.next_reading(cx.now)));
            self.agenda.set(&id, next);
            self.hand_out(id, deliveries, cx);
        }
        std::mem::take(&mut self.deliveries)
    }

    fn hand_out(&mut self, id: Id, deliveries: Vec<Delivery>, cx: &mut Context) {
        for delivery in deliveries {
            let Reader::Audience(audience) = delivery.reader else {
                self.deliveries.push((id, delivery));
                continue;
            };
            let Some(open) = self.open.get(&id) else {
                continue;
            };
            let Some(subject) = &open.subject else {
                continue;
            };
            subject.conclude(audience, &delivery.verdict, open.rollout.started, cx);
            if audience == Audience::Operator && subject.is_present(cx.view) {
                self.await_mending(&subject.source.clone(), &delivery.verdict.targets);
            }
        }
        if self
            .open
            .get(&id)
            .is_some_and(|open| open.rollout.readers().next().is_none())
        {
            self.remove(id);
        }
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        if self.deliveries.is_empty() {
            self.agenda.next()
        } else {
            Some(now)
        }
    }
}

impl Open {
    fn index(&mut self, id: Id, by_node: &mut Index) {
        for node in &self.rollout.graph.nodes[self.indexed..] {
            by_node.add(&node.key, id);
        }
        self.indexed = self.rollout.graph.nodes.len();
    }
}
