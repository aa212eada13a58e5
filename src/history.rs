//! This replica's latest requests, for "why did nothing happen?".

use crate::{
    limits,
    push::Push,
    report::{Id, Outcome, Report},
};
use chrono::{DateTime, Utc};
use serde::Serialize;
use std::{collections::VecDeque, net::IpAddr, sync::Arc};

/// Who called, and about what, as far as we got in reading the request.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    #[serde(skip)]
    pub id: Id,
    pub time: DateTime<Utc>,
    /// `None` for a push that catch-up found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<IpAddr>,
    /// The kind of sender that the headers or the route point to.
    pub format: &'static str,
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

    pub fn new(id: Id, peer: Option<IpAddr>, format: &'static str) -> Self {
        Self {
            id,
            time: Utc::now(),
            peer,
            format,
            sender: None,
            repository: String::new(),
            reference: None,
            commit: None,
        }
    }

    pub fn describe(&mut self, push: &Push) {
        let first = push.updates.first();
        self.repository.clone_from(&push.repository);
        self.reference = first.and_then(|update| Some(update.reference.as_ref()?.to_string()));
        self.commit = first.and_then(|update| Some(update.commit.as_ref()?.as_str().to_owned()));
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub call: Call,
    #[serde(flatten)]
    pub report: Report,
}

/// A shelf each for refused requests, legacy calls, pushes and the rest, so that no kind pushes out another.
#[derive(Default)]
pub struct History([VecDeque<Entry>; 4]);

impl History {
    pub fn add(&mut self, call: Call, report: Report) {
        let [refused, legacy, pushes, others] = &mut self.0;
        let shelf = match report.outcome {
            Outcome::Refused => refused,
            _ if call.format == Call::LEGACY => legacy,
            Outcome::Accepted => pushes,
            _ => others,
        };
        if shelf.len() == limits::HISTORY {
            shelf.pop_front();
        }
        shelf.push_back(Entry { call, report });
    }

    /// Replaces what was said of a request when it came.
    pub fn conclude(&mut self, id: Id, report: Report) {
        if let Some(entry) = self
            .0
            .iter_mut()
            .flatten()
            .find(|entry| entry.call.id == id)
        {
            entry.report = report;
        }
    }

    /// Newest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<Entry> = self.0.iter().flatten().cloned().collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.call.id));
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_other_requests_does_not_push_out_a_push() {
        let mut history = History::default();
        let mut add = |n, format, outcome| {
            history.add(
                Call::new(Id(n), None, format),
                Report::new(Id(n), outcome, "app", Vec::new()),
            );
        };
        add(0, "plain", Outcome::Accepted);
        for n in 1..1000 {
            add(3 * n, "plain", Outcome::Refused);
            add(3 * n + 1, "plain", Outcome::Ignored);
            add(3 * n + 2, Call::LEGACY, Outcome::Accepted);
        }
        history.conclude(
            Id(0),
            Report::new(Id(0), Outcome::Applied, "app", Vec::new()),
        );
        let entries = history.entries();
        assert_eq!(entries.len(), 3 * limits::HISTORY + 1);
        assert_eq!(
            (
                entries[0].call.id,
                entries[entries.len() - 1].report.outcome
            ),
            (Id(2999), Outcome::Applied)
        );
    }
}
