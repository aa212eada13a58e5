//! One revision of one source on its way through the cluster.
//!
//! The [`Graph`] only reads the view. A [`Rollout`] carries out its wishes, and has a verdict read
//! from it for everyone who cares.

mod attempts;
mod dependencies;
mod events;
mod graph;
mod inputs;
mod machine;
mod node;
mod selection;
mod standing;
mod targets;
mod verdict;
mod warnings;

pub use events::Event;
pub use graph::{Graph, Mode, Now};
pub use selection::Selection;
pub use verdict::Verdict;

use super::{Action, ChildrenQuery, Context, progress::Progress, requests::Group};
use crate::{
    api::{Outcome, Why},
    model::{Key, Phase, Retry},
    news::Audience,
    report::{Id, Target},
};
use graph::Wish;
use node::{Children, Goal, NodeId, Request, Stage};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// Reading a verdict costs a look at every node, so in a large rollout we pause between readings:
/// this long for each node and selection. That keeps them to about a hundredth of the time.
const PAUSE_PER_NODE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// If the view has not shown a listed child after this time, it may have come and gone.
const LIST_AGAIN: Duration = Duration::from_secs(5);

pub struct Rollout {
    id: Id,
    pub graph: Graph,
    group: Group,
    pub started: Instant,
    readings: Vec<Reading>,
    last_read: Option<Instant>,
    /// Why the revision cannot become live any more.
    halted: Option<Why>,
    /// Counts the times that children were listed.
    lists: u64,
}

/// The readers who have one selection share one verdict.
struct Reading {
    selection: Selection,
    readers: Vec<Reader>,
    progress: Progress,
    latest: Option<Arc<Verdict>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Push {
        id: Id,
        waits: bool,
    },
    /// These stay until nothing is left to follow.
    Audience(Audience),
}

/// A verdict for one reader, and what is new in it.
pub struct Delivery {
    pub reader: Reader,
    pub verdict: Arc<Verdict>,
    pub news: Arc<[Target]>,
}

impl Rollout {
    pub fn new(id: Id, graph: Graph, group: Group, now: Instant) -> Self {
        Self {
            id,
            graph,
            group,
            started: now,
            readings: Vec::new(),
            last_read: None,
            halted: None,
            lists: 0,
        }
    }

    /// Returns what the other waiters with this selection have been told so far.
    pub fn add_reader(&mut self, reader: Reader, selection: &Selection) -> Option<Arc<[Target]>> {
        let Some(reading) = self
            .readings
            .iter_mut()
            .find(|other| other.selection == *selection)
        else {
            self.readings.push(Reading {
                selection: selection.clone(),
                readers: vec![reader],
                progress: Progress::default(),
                latest: None,
            });
            return None;
        };
        reading.readers.push(reader);
        if reading.progress.is_empty() {
            return None;
        }
        Some(reading.latest.as_ref()?.targets.clone())
    }

    pub fn remove_push(&mut self, push: Id) {
        for reading in &mut self.readings {
            reading
                .readers
                .retain(|reader| !matches!(reader, Reader::Push { id, .. } if *id == push));
        }
        self.readings.retain(|reading| !reading.readers.is_empty());
    }

    pub fn readers(&self) -> impl Iterator<Item = Reader> {
        self.readings
            .iter()
            .flat_map(|reading| &reading.readers)
            .copied()
    }

    /// Owes a user of the source one request of its own. Returns whether it is one.
    pub fn list(&mut self, key: &Key, now: Instant) -> bool {
        let Some(id) = self.graph.find(key) else {
            return false;
        };
        let source = self.graph.source;
        let node = &mut self.graph.nodes[id];
        let is_user = source.is_some_and(|source| node.causes.contains(&source));
        if is_user {
            node.listed = true;
            node.stirred = node.stirred.max(now);
        }
        is_user
    }

    pub fn halt(&mut self, why: Why) {
        self.halted.get_or_insert(why);
    }

    pub fn is_halted(&self) -> bool {
        self.halted.is_some()
    }

    /// The earliest time at which to read the verdicts again.
    pub fn next_reading(&self, now: Instant) -> Instant {
        let work = u32::try_from(self.graph.nodes.len() * self.readings.len()).unwrap_or(u32::MAX);
        let pause = PAUSE_PER_NODE.saturating_mul(work).min(LONGEST_PAUSE);
        match self.last_read {
            Some(last) if pause >= Duration::from_millis(2) => now.max(last + pause),
            _ => now,
        }
    }

    /// Carries out what the graph wishes.
    pub fn act(&mut self, cx: &mut Context) {
        for (id, wish) in std::mem::take(&mut self.graph.wishes) {
            let key = self.graph.nodes[id].key.clone();
            match wish {
                Wish::Pass => self.ask_for_pass(id, cx),
                Wish::Wake => self.wake(id, cx),
                Wish::AskAgain => {
                    cx.memories
                        .of(&key)
                        .ask_again(&key, self.group, cx.requests, cx.now)
                }
                Wish::Recover => cx
                    .memories
                    .of(&key)
                    .begin_recovery(self.group, self.started),
                Wish::ListChildren => self.list_children(id, cx),
            }
        }
    }

    fn ask_for_pass(&mut self, id: NodeId, cx: &mut Context) {
        let is_for_a_push = self.graph.roots.contains(&id);
        let node = &mut self.graph.nodes[id];
        if node.request != Request::Owed {
            return;
        }
        let ticket = if is_for_a_push {
            cx.requests.ask_debounced(&node.key, self.group, cx.now)
        } else {
            cx.requests.ask_now(&node.key, self.group, cx.now)
        };
        node.request = Request::ForPass {
            ticket,
            sent: self.graph.tick,
        };
        node.listed = false;
    }

    fn wake(&mut self, id: NodeId, cx: &mut Context) {
        let node = &mut self.graph.nodes[id];
        cx.requests.ask_now(&node.key, self.group, cx.now);
        if matches!(node.request, Request::ForProof { .. }) {
            node.request = Request::None;
        }
        node.attempts.forget_failure();
        node.stirred = cx.now;
        node.listed = false;
    }

    fn ask_for_proof(&mut self, id: NodeId, cx: &mut Context) {
        let node = &mut self.graph.nodes[id];
        let ticket = cx.requests.ask_now(&node.key, self.group, cx.now);
        node.request = Request::ForProof {
            ticket,
            sent: self.graph.tick,
        };
        node.listed = false;
    }

    fn list_children(&mut self, id: NodeId, cx: &mut Context) {
        let feeds = self
            .graph
            .feeds_of_children(id, cx.view)
            .into_iter()
            .collect();
        let node = &mut self.graph.nodes[id];
        if let Stage::Syncing(_, children) = &mut node.stage {
            self.lists += 1;
            *children = Children::Listing(self.lists);
            let owner = node.key.clone();
            let query = ChildrenQuery {
                owner,
                feeds,
                rollout: self.id,
                number: self.lists,
            };
            cx.actions.push(Action::ListChildren(query));
        }
    }

    /// Does what only the passing of time calls for, and returns when that is next.
    fn keep_time(&mut self, cx: &mut Context) -> Option<Instant> {
        let mut deadlines = Vec::new();
        for id in 0..self.graph.nodes.len() {
            let node = &self.graph.nodes[id];
            if let Stage::Syncing(
                _,
                Children::Expected {
                    generations,
                    listed,
                },
            ) = &node.stage
                && !generations.is_empty()
            {
                deadlines.push(*listed + LIST_AGAIN);
                if *listed + LIST_AGAIN <= cx.now {
                    self.list_children(id, cx);
                }
            } else if node.listed {
                deadlines.push(node.quiet_at());
                self.ask_listed(id, cx);
            }
        }
        deadlines
            .into_iter()
            .filter(|deadline| *deadline > cx.now)
            .min()
    }

    /// Asks a listed object once Flux's own pass is over. Not after Flux has given up: another pass
    /// would repeat a failed health check in full, ahead of the fix.
    fn ask_listed(&mut self, id: NodeId, cx: &mut Context) {
        let node = &mut self.graph.nodes[id];
        let object = cx.view.get(&node.key).filter(|object| !object.suspended);
        let Some(object) = object.filter(|_| node.goal != Goal::Remove) else {
            node.listed = false;
            return;
        };
        let has_had_pass = node.done().is_some() && node.began.is_some();
        let is_due = match &object.phase {
            Phase::Failed(failure) if failure.retry == Retry::Never => {
                node.listed = node.done().is_none();
                false
            }
            Phase::Working | Phase::CheckingHealth | Phase::Blocked(_) => cx.draining,
            _ => cx.draining || has_had_pass || node.quiet_at() <= cx.now,
        };
        if is_due {
            node.listed = false;
            cx.requests.ask_debounced(&node.key, self.group, cx.now);
        }
    }

    /// Reads each verdict, and lets go of the readers who have their last. Returns when to read
    /// again if no event comes. `ends`: when the audiences stop waiting.
    pub fn read(
        &mut self,
        ends: Instant,
        deliveries: &mut Vec<Delivery>,
        cx: &mut Context,
    ) -> Option<Instant> {
        self.last_read = Some(cx.now);
        let mut next = self.keep_time(cx);
        let mut readings = std::mem::take(&mut self.readings);
        for reading in &mut readings {
            self.graph.attend_to(&reading.selection, cx.graph_now());
            self.act(cx);
            let judgement = self
                .graph
                .judge(&reading.selection, cx.requests, cx.graph_now());
            let mut verdict = judgement.verdict;
            // What the source has had since the halt does not stand in for this revision.
            if let (None | Some(Outcome::Superseded), Some(why)) = (verdict.outcome, &self.halted) {
                verdict.outcome = Some(Outcome::Ignored);
                verdict.why = Some(why.clone());
            } else {
                for id in judgement.stopped {
                    self.ask_for_proof(id, cx);
                }
            }
            verdict.is_over |= self.halted.is_some() || cx.now >= ends;
            next = next.into_iter().chain(judgement.next).min();
            reading.deliver(Arc::new(verdict), deliveries);
        }
        readings.retain(|reading| !reading.readers.is_empty());
        self.readings = readings;
        next
    }

    /// Ends it for all its readers, as a later rollout of the source does its work.
    pub fn merge(&mut self, deliveries: &mut Vec<Delivery>, cx: &Context) {
        for mut reading in std::mem::take(&mut self.readings) {
            let mut verdict = self
                .graph
                .judge(&reading.selection, cx.requests, cx.graph_now())
                .verdict;
            verdict.outcome.get_or_insert(Outcome::Merged);
            verdict.is_over = true;
            reading.deliver(Arc::new(verdict), deliveries);
        }
    }
}

impl Reading {
    fn deliver(&mut self, verdict: Arc<Verdict>, deliveries: &mut Vec<Delivery>) {
        let has_waiter = self
            .readers
            .iter()
            .any(|reader| matches!(reader, Reader::Push { waits: true, .. }));
        let mut news = Vec::new();
        if has_waiter {
            news.extend(
                verdict
                    .targets
                    .iter()
                    .filter_map(|target| self.progress.news(target)),
            );
        }
        let news: Arc<[Target]> = news.into();
        self.readers.retain(|&reader| {
            let is_push = matches!(reader, Reader::Push { .. });
            let is_last = if is_push {
                verdict.outcome.is_some()
            } else {
                verdict.is_over
            };
            if is_push || is_last {
                deliveries.push(Delivery {
                    reader,
                    verdict: verdict.clone(),
                    news: news.clone(),
                });
            }
            !is_last
        });
        self.latest = Some(verdict);
    }
}
