//! From the sources of a push and their verdicts to one report.

use crate::{
    api::{Only, Outcome, State, Why},
    judge::Verdict,
    report::{Id, Report, Target},
};
use std::collections::BTreeMap;

/// How many objects a reason names.
const NAMED: usize = 3;

#[derive(Default)]
pub struct Findings<'a> {
    /// The sources, and whatever else is in no verdict.
    pub targets: Vec<Target>,
    pub verdicts: Vec<&'a Verdict>,
    pub only: &'a [Only],
}

impl Findings<'_> {
    /// What it has come to. `open` is the outcome if something is still outstanding.
    pub fn report(self, id: Id, repository: &str, open: Outcome) -> Report {
        let targets = self.all_targets();
        let (outcome, why) = self.outcome(&targets, open);
        let mut report = Report::new(id, outcome, repository, targets);
        report.why = match outcome {
            // The report's order puts a new failure first, and a cause before what it blocks.
            Outcome::Failed => report.targets.first().and_then(Target::blame),
            Outcome::Ignored => why.or_else(|| report.targets.iter().find_map(blame_if_skipped)),
            Outcome::Timeout => Some(outstanding(&report.targets)),
            _ => None,
        };
        for warning in self.verdicts.iter().flat_map(|verdict| &verdict.warnings) {
            report.warn(warning.clone());
        }
        let superseded = self
            .verdicts
            .iter()
            .filter(|one| one.outcome == Some(Outcome::Superseded));
        report.revision = superseded
            .chain(&self.verdicts)
            .find_map(|one| one.revision.clone());
        report
    }

    /// An object that two sources lead to is named once, as the one has it that needs attention.
    fn all_targets(&self) -> Vec<Target> {
        let mut all: Vec<Target> = Vec::with_capacity(self.targets.len());
        let mut places = BTreeMap::new();
        let judged = self
            .verdicts
            .iter()
            .flat_map(|verdict| verdict.targets.iter().map(|target| &**target));
        for target in self.targets.iter().chain(judged) {
            let place = *places.entry(&target.key).or_insert(all.len());
            match all.get_mut(place) {
                None => all.push(target.clone()),
                Some(twin) if target.state < twin.state => *twin = target.clone(),
                Some(_) => {}
            }
        }
        all
    }

    fn outcome(&self, targets: &[Target], open: Outcome) -> (Outcome, Option<Why>) {
        let has = |outcome| {
            self.verdicts
                .iter()
                .any(|verdict| verdict.outcome == outcome)
        };
        let reason = |wanted: &str| {
            let mut reasons = self
                .verdicts
                .iter()
                .filter_map(|verdict| verdict.why.as_ref());
            reasons.find(|why| why.reason == wanted).cloned()
        };
        let is_open = has(None)
            || self
                .targets
                .iter()
                .any(|target| target.state.is_outstanding());
        let has_failed = targets.iter().any(|target| target.state == State::Failed);
        // At the end of a wait a failure is the better answer. Until then it is not the last word.
        if has_failed && !(is_open && open == Outcome::Accepted) {
            return (Outcome::Failed, None);
        }
        if is_open {
            return (open, None);
        }
        if let Some(why) = ["SourceChanged", "NotFound", "CommitNotSeen"]
            .into_iter()
            .find_map(reason)
        {
            return (Outcome::Ignored, Some(why));
        }
        if !has(Some(Outcome::Applied)) && !has(Some(Outcome::Superseded)) {
            return (Outcome::Ignored, reason("OutOfScope"));
        }
        if let Some(entry) = self.unmatched() {
            return (Outcome::Ignored, Some(self.not_found(entry)));
        }
        if has(Some(Outcome::Superseded)) {
            (Outcome::Superseded, None)
        } else {
            (Outcome::Applied, None)
        }
    }

    /// The place of the first entry of `only` that names nothing.
    pub fn unmatched(&self) -> Option<usize> {
        let is_matched = |entry: usize| {
            self.verdicts
                .iter()
                .any(|verdict| verdict.matched.get(entry) == Some(&true))
        };
        (0..self.only.len()).find(|entry| !is_matched(*entry))
    }

    fn not_found(&self, entry: usize) -> Why {
        let only = self.only[entry].as_str();
        let mut message = format!("`only` has {only:?}, and this revision leads to no such object");
        let mut names = Vec::new();
        for near in self.verdicts.iter().flat_map(|it| &it.near_names) {
            let name = near.spelling.as_str();
            if near.entry == entry && names.len() < NAMED && !names.contains(&name) {
                names.push(name);
            }
        }
        if !names.is_empty() {
            message += &format!(": did you mean {}?", names.join(" or "));
        }
        Why::new("NotFound", message)
    }
}

fn blame_if_skipped(target: &Target) -> Option<Why> {
    if target.state == State::Skipped {
        target.blame()
    } else {
        None
    }
}

fn outstanding(targets: &[Target]) -> Why {
    let mut open = Vec::from_iter(targets.iter().filter(|it| it.state.is_outstanding()));
    open.sort_by_key(|target| (target.cause.is_none(), !target.has_own_trouble()));
    let mut open = open.into_iter();
    let mut named: Vec<String> = open.by_ref().take(NAMED).map(Target::to_string).collect();
    if open.next().is_some() {
        named.push("and more".into());
    }
    if named.is_empty() {
        named.push("objects that the targets wait for, or that may yet create one".into());
    }
    Why::new(
        "Timeout",
        format!("still outstanding: {}", named.join("; ")),
    )
}
