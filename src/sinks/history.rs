//! This replica's latest requests and rollouts, for "why did nothing happen?".

use crate::{
    api::{Outcome, State},
    report::{
        Id, Report, Target,
        news::{RolloutNews, Trigger},
    },
    support::limits,
    webhook::Push,
};
use chrono::{DateTime, Utc};
use serde::Serialize;
use std::{
    collections::{BTreeMap, VecDeque},
    net::IpAddr,
    sync::Arc,
};

/// Who called, and about what, as far as we got in reading the request.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    #[serde(skip)]
    pub id: Id,
    pub time: DateTime<Utc>,
    /// `None` for a revision that nobody announced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<IpAddr>,
    /// The kind of sender that the headers or the route point to.
    pub format: &'static str,
    /// The sender's own id for the request, by which its delivery log can be searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<String>,
    /// Known once a key has verified the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Arc<str>>,
    #[serde(skip)]
    pub repository: String,
    /// The first of the pushed refs.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Call {
    pub const LEGACY: &str = "legacy";
    const CATCH_UP: &str = "catch-up";
    const UNANNOUNCED: &str = "unannounced";

    pub fn new(id: Id, peer: Option<IpAddr>, format: &'static str) -> Self {
        Self {
            id,
            time: Utc::now(),
            peer,
            format,
            delivery: None,
            sender: None,
            repository: String::new(),
            reference: None,
            commit: None,
        }
    }

    pub fn describe(&mut self, push: &Push) {
        self.repository.clone_from(&push.repository);
        if let Some(first) = push.updates.first() {
            self.reference = first.reference.as_ref().map(ToString::to_string);
            self.commit = first
                .commit
                .as_ref()
                .map(|commit| commit.as_str().to_owned());
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub call: Call,
    pub report: Report,
}

/// Each kind of entry has room of its own, so that none pushes out another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shelf {
    Pushes,
    Unannounced,
    Legacy,
    Refused,
    DryRuns,
    Other,
}

#[derive(Default)]
pub struct History {
    /// What is still followed, however much has come since. The engine bounds that.
    running: BTreeMap<Id, Box<Entry>>,
    shelves: BTreeMap<Shelf, VecDeque<Entry>>,
}

impl History {
    pub fn add(&mut self, call: Call, report: Report) {
        let mut entry = Entry { call, report };
        match entry.report.outcome {
            Outcome::Refused => self.shelve(Shelf::Refused, entry),
            Outcome::DryRun => self.shelve(Shelf::DryRuns, entry),
            _ if entry.call.format == Call::LEGACY => self.shelve(Shelf::Legacy, entry),
            Outcome::Accepted => {
                // The engine has them, as they stand.
                entry.report.omit_targets();
                self.running.insert(entry.call.id, Box::new(entry));
            }
            _ => self.shelve(Shelf::Other, entry),
        }
    }

    /// Gives a rollout that no push has brought an entry of its own, unless it has one.
    pub fn begin_rollout(&mut self, news: &RolloutNews) {
        self.running.entry(news.id).or_insert_with(|| {
            let format = if news.trigger == Trigger::CatchUp {
                Call::CATCH_UP
            } else {
                Call::UNANNOUNCED
            };
            let mut call = Call::new(news.id, None, format);
            call.repository = news.location.name().to_owned();
            call.reference = news.revision.reference().map(str::to_owned);
            call.commit = news
                .revision
                .commit()
                .map(|commit| commit.as_str().to_owned());
            let source = Target::new(&news.source, State::Fetched).at(Some(&news.revision));
            let report = Report::new(news.id, Outcome::Accepted, &call.repository, vec![source]);
            Box::new(Entry { call, report })
        });
    }

    /// A push or a rollout has ended.
    pub fn conclude(&mut self, report: Report) {
        if let Some(running) = self.running.remove(&report.id) {
            let call = running.call;
            let shelf = if call.peer.is_some() {
                Shelf::Pushes
            } else {
                Shelf::Unannounced
            };
            self.shelve(shelf, Entry { call, report });
        }
    }

    /// A waiter has its answer, which for a legacy call is the end.
    pub fn note_answer(&mut self, report: &Report) {
        let mut calls = self.shelves.get_mut(&Shelf::Legacy).into_iter().flatten();
        if let Some(entry) = calls.find(|entry| entry.call.id == report.id) {
            entry.report = report.clone();
        }
    }

    fn shelve(&mut self, shelf: Shelf, entry: Entry) {
        let entries = self.shelves.entry(shelf).or_default();
        if entries.len() == limits::HISTORY {
            entries.pop_front();
        }
        let has_targets = !entry.report.targets.is_empty();
        entries.push_back(entry);
        if !has_targets {
            return;
        }
        let mut size = 0;
        for entry in entries.iter_mut().rev() {
            size += entry.report.size_of_targets();
            if size > limits::HISTORY_SIZE {
                entry.report.omit_targets();
            }
        }
    }

    pub fn get(&self, id: Id) -> Option<&Entry> {
        let running = self.running.get(&id).map(|entry| &**entry);
        running.or_else(|| self.shelved().find(|entry| entry.call.id == id))
    }

    fn shelved(&self) -> impl Iterator<Item = &Entry> {
        self.shelves.values().flatten()
    }

    /// Newest first.
    pub fn entries(&self) -> Vec<&Entry> {
        let mut entries: Vec<&Entry> = self
            .running
            .values()
            .map(|entry| &**entry)
            .chain(self.shelved())
            .collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.call.id));
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::Why, kinds::KUSTOMIZATION, testing::key};

    fn add(history: &mut History, id: u64, format: &'static str, outcome: Outcome) {
        let call = Call::new(Id(id), Some([127, 0, 0, 1].into()), format);
        history.add(call, report(id, outcome));
    }

    fn report(id: u64, outcome: Outcome) -> Report {
        Report::new(Id(id), outcome, "app", Vec::new())
    }

    #[test]
    fn a_flood_of_other_requests_does_not_push_out_a_push() {
        let mut history = History::default();
        add(&mut history, 0, "plain", Outcome::Accepted);
        history.conclude(report(0, Outcome::Applied));
        for n in 1..1000 {
            add(&mut history, 4 * n, "plain", Outcome::Refused);
            add(&mut history, 4 * n + 1, "plain", Outcome::Ignored);
            add(&mut history, 4 * n + 2, Call::LEGACY, Outcome::Accepted);
            add(&mut history, 4 * n + 3, "plain", Outcome::DryRun);
        }
        let entries = history.entries();
        assert_eq!(entries.len(), 4 * limits::HISTORY + 1);
        assert_eq!(entries[0].call.id, Id(3999));
        assert_eq!(entries[entries.len() - 1].report.outcome, Outcome::Applied);
    }

    #[test]
    fn a_push_is_kept_until_it_ends_however_many_come_after_it() {
        let mut history = History::default();
        for id in 0..200 {
            add(&mut history, id, "plain", Outcome::Accepted);
        }
        for id in 1..200 {
            history.conclude(report(id, Outcome::Applied));
        }
        history.conclude(report(0, Outcome::Failed));
        assert_eq!(
            history.entries().pop().unwrap().report,
            report(0, Outcome::Failed)
        );
    }

    #[test]
    fn older_entries_give_up_their_targets_to_newer_ones_and_keep_the_rest() {
        let why = Why::new("BuildFailed", "x".repeat(limits::MESSAGE));
        let failed = Target::new(&key(KUSTOMIZATION, "web"), State::Failed).because(why);
        let mut history = History::default();
        for id in 0..50 {
            add(&mut history, id, "plain", Outcome::Accepted);
            let targets = vec![failed.clone(); limits::TARGETS];
            history.conclude(Report::new(Id(id), Outcome::Failed, "app", targets));
        }
        let reports = Vec::from_iter(history.entries().into_iter().map(|it| &it.report));
        let size: usize = reports.iter().map(|it| it.size_of_targets()).sum();
        assert!(size <= limits::HISTORY_SIZE, "{size}");
        assert_eq!((reports[0].targets.len(), reports[0].omitted), (100, 0));
        assert_eq!((reports[49].targets.len(), reports[49].omitted), (0, 100));
        assert_eq!(reports[49].counts[&State::Failed], 100);
    }
}
