//! One revision of one source on its way through the cluster.
//!
//! The [`Graph`] only reads the view. A [`Rollout`] carries out its wishes, and has a verdict read
//! from it for everyone who cares.

mod asking;
mod attempts;
mod dependencies;
mod events;
mod graph;
mod inputs;
mod machine;
mod node;
mod reading;
mod selection;
mod spread;
mod standing;
mod targets;
mod values;
mod verdict;
mod warnings;

pub use events::Event;
pub use graph::{Graph, Mode, Now};
pub use reading::{Delivery, Reader};
pub use selection::Selection;
pub use verdict::Verdict;

use super::{Context, requests::Group};
use crate::{
    api::{Outcome, Why},
    report::{Id, Target},
};
use reading::Reading;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// Reading a verdict costs a look at every node, so in a large rollout we pause between readings:
/// this long for each node and selection. That keeps them to about a hundredth of the time.
const PAUSE_PER_NODE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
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
    queries: u64,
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
            queries: 0,
        }
    }

    /// Returns what the other waiters with this selection have been told so far.
    pub fn add_reader(&mut self, reader: Reader, selection: &Selection) -> Option<Arc<[Target]>> {
        let shared = self
            .readings
            .iter()
            .position(|reading| reading.selection == *selection);
        let place = shared.unwrap_or_else(|| {
            self.readings.push(Reading::new(selection.clone()));
            self.readings.len() - 1
        });
        self.readings[place].add(reader)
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
