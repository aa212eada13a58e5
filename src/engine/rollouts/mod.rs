//! All open rollouts: which an event concerns, when each is read, and who hears of it.

mod events;
mod mending;
mod readers;

pub use readers::Attached;

use super::{
    Context,
    agenda::Agenda,
    announce::Subject,
    index::Index,
    requests::{Group, Requests},
    rollout::{Delivery, Graph, Mode, Now, Reader, Rollout},
};
use crate::{
    api::{Outcome, Why},
    model::{Digest, Key, Object, View},
    report::{
        Id, Report,
        news::{Audience, Trigger},
    },
    support::limits,
};
use std::{
    collections::{BTreeMap, BTreeSet},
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

impl Rollouts {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// Follows a source's present revision, for the audiences and whoever comes to read it.
    /// `push`: the one that has brought the revision, if that is the `trigger`.
    pub fn begin(
        &mut self,
        source: &Object,
        trigger: Trigger,
        push: Option<Id>,
        cx: &mut Context,
    ) -> Option<Id> {
        let scopes = cx.reach.followers(source, cx.view);
        if scopes.is_empty() {
            return None;
        }
        let mut subject = Subject::new(source, trigger, push, cx)?;
        subject.start(cx);
        let since = cx.memories.since(source);
        let graph = Graph::of_source(source, since, Mode::Follow, scopes, cx.graph_now());
        let id = self.insert(graph, Some(subject), cx);
        self.make_room(&source.key, cx);
        Some(id)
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
                self.await_mending(&subject.source.clone(), &delivery.verdict);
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
