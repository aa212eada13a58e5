//! The counts of a run.

use crate::judge::Fault;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

const PROGRESS_EVERY: usize = 50;

pub struct Verdict {
    pub outcome: String,
    pub fault: Option<Fault>,
    pub time: Duration,
    /// What made it hard, such as a restart.
    pub circumstances: Vec<&'static str>,
}

pub struct Tally {
    started: Instant,
    verdicts: Mutex<Vec<Verdict>>,
    /// What was checked beside the verdicts, and what was wrong with it.
    checks: Mutex<Vec<(&'static str, Option<Fault>)>>,
}

impl Tally {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            verdicts: Mutex::default(),
            checks: Mutex::default(),
        }
    }

    pub fn add(&self, verdict: Verdict) {
        let mut verdicts = self.verdicts.lock();
        verdicts.push(verdict);
        if verdicts.len().is_multiple_of(PROGRESS_EVERY) {
            let seconds = self.started.elapsed().as_secs();
            println!("{} verdicts after {seconds} s", verdicts.len());
        }
    }

    pub fn add_check(&self, what: &'static str, fault: Option<Fault>) {
        self.checks.lock().push((what, fault));
    }

    fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::from_iter(self.verdicts.lock().iter().filter_map(|it| it.fault));
        faults.extend(self.checks.lock().iter().filter_map(|(_, fault)| *fault));
        faults
    }

    pub fn is_clean(&self) -> bool {
        self.faults().is_empty()
    }

    pub fn summary(&self) -> String {
        let found = self.faults();
        let faults = |fault| found.iter().filter(|found| **found == fault).count();
        let checks = counted(self.checks.lock().iter().map(|(what, _)| *what));
        let verdicts = self.verdicts.lock();
        let outcomes = verdicts.iter().map(|verdict| verdict.outcome.as_str());
        let circumstances = verdicts.iter().flat_map(|v| v.circumstances.clone());
        let mut times: Vec<Duration> = verdicts.iter().map(|verdict| verdict.time).collect();
        times.sort();
        let median = times.get(times.len() / 2).copied().unwrap_or_default();
        let longest = times.last().copied().unwrap_or_default();
        [
            format!(
                "verdicts:        {} in {:.0?}",
                verdicts.len(),
                self.started.elapsed()
            ),
            format!("outcomes:        {}", counted(outcomes)),
            format!("circumstances:   {}", counted(circumstances)),
            format!("waits:           median {median:.1?}, longest {longest:.1?}"),
            format!("also checked:    {checks}"),
            format!("false successes: {}", faults(Fault::FalseSuccess)),
            format!("false failures:  {}", faults(Fault::FalseFailure)),
            format!("hangs:           {}", faults(Fault::Hang)),
            format!("disagreements:   {}", faults(Fault::Disagreement)),
        ]
        .join("\n")
    }
}

/// `2 applied, 1 failed`.
fn counted<'w>(words: impl Iterator<Item = &'w str>) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    let counts = counts.iter().map(|(word, count)| format!("{count} {word}"));
    counts.collect::<Vec<_>>().join(", ")
}
