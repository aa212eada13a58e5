//! What is said while a wait goes on.

use super::{Detail, Row, Tone, describe, has_reason, headline, is_blocked, is_change, is_removed};
use crate::{
    api::{PodCause, Reply, State, Target, Word, millis, seconds},
    client::Step,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// A target that stays in one state for this long is slow.
const SLOW: Duration = Duration::from_secs(5);
/// From here on a wait shows that it is alive, even if no single target is slow.
const LONG: Duration = Duration::from_secs(30);
/// A failure is held back this long, as the result usually follows at once and says the same.
const HOLD: Duration = Duration::from_secs(2);
/// A pusher who has had no answer by now is told that the push itself is safe.
const UNANSWERED: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// Sees the hook's output in the middle of `git push`.
    Pusher,
    /// Ran one of our commands.
    Caller,
}

/// Turns the steps of one wait into rows. Each call is given the time since the wait began.
pub struct Progress {
    detail: Detail,
    /// The reader is a pusher who has seen no sign yet that the push has landed.
    owes_reassurance: bool,
    /// By title, with when each came into its state.
    outstanding: BTreeMap<String, (Duration, Target)>,
    /// New failures that are not told yet, by title, with when each came.
    held: BTreeMap<String, (Duration, Target)>,
    /// How many targets are no longer outstanding.
    done: usize,
    fetches: Told,
    changes: Told,
    troubles: Told,
    /// The titles of the targets that have a row as fetched or changed.
    named: BTreeSet<String>,
    /// Each controller that was said not to react has one of these.
    silences: Told,
    /// The workloads that were said not to run, by title, and why.
    causes: Vec<(String, PodCause)>,
    /// Each row about slowness doubles this, so a long wait adds few lines.
    next_slow: Duration,
    last_slow: String,
}

/// The rows of one sort that have been printed.
#[derive(Default)]
struct Told(BTreeSet<String>);

impl Told {
    /// Gives a text back if it is new and there is room for it.
    fn admit(&mut self, text: String, detail: Detail) -> Option<String> {
        if self.0.len() >= detail.most() || self.0.contains(&text) {
            return None;
        }
        self.0.insert(text.clone());
        Some(text)
    }
}

impl Progress {
    pub fn new(detail: Detail, reader: Reader) -> Self {
        Self {
            detail,
            owes_reassurance: reader == Reader::Pusher,
            outstanding: BTreeMap::new(),
            held: BTreeMap::new(),
            done: 0,
            fetches: Told::default(),
            changes: Told::default(),
            troubles: Told::default(),
            named: BTreeSet::new(),
            silences: Told::default(),
            causes: Vec::new(),
            next_slow: SLOW,
            last_slow: String::new(),
        }
    }

    pub fn step(&mut self, step: &Step, now: Duration) -> Vec<Row> {
        if self.detail == Detail::Quiet {
            return Vec::new();
        }
        match step {
            Step::Accepted(reply) => {
                self.owes_reassurance = false;
                for target in &reply.targets {
                    self.track(target, now);
                }
                vec![headline(reply)]
            }
            Step::Progress(target) => {
                self.track(target, now);
                Vec::from_iter(self.target_row(target, now))
            }
            Step::Retrying { after, left } => {
                // What that connection said goes stale, and the next one starts over.
                self.outstanding.clear();
                self.held.clear();
                self.done = 0;
                let left = left.as_secs_f64().ceil();
                let text = format!("fluxhook: {after}; retrying for up to {left:.0} s");
                let mut rows = Vec::from_iter(self.reassurance());
                rows.push(Row::new(Tone::Doubtful, text));
                rows
            }
        }
    }

    /// What is worth saying because time has passed.
    pub fn tick(&mut self, now: Duration) -> Vec<Row> {
        let mut rows = Vec::new();
        if self.detail == Detail::Quiet {
            return rows;
        }
        if now >= UNANSWERED {
            rows.extend(self.reassurance());
        }
        let due = self
            .held
            .extract_if(.., |_, (since, _)| *since + HOLD <= now);
        for (_, (since, target)) in due {
            let text = self.troubles.admit(describe(&target), self.detail);
            rows.extend(text.map(|text| timed(since, tone(&target), &text)));
        }
        if now >= self.next_slow
            && let Some(text) = self.slow(now)
            && text != self.last_slow
        {
            rows.push(timed(now, Tone::Plain, &text));
            self.last_slow = text;
            self.next_slow = now * 2;
        }
        rows
    }

    /// The changes that only the result names, as a slow reader or a late one misses steps. Then the
    /// removals, and how many changes have had no room.
    pub fn finish(&mut self, reply: &Reply, now: Duration) -> Vec<Row> {
        if self.detail != Detail::Normal {
            return Vec::new();
        }
        let is_new = |it: &&Target| it.state == State::Fetched && it.changed == Some(true);
        let changes = reply.targets.iter();
        let mut changes = Vec::from_iter(changes.filter(|it| is_change(it) || is_new(it)));
        changes.sort_by_key(|target| is_removed(target));
        let mut rows = Vec::new();
        for target in &changes {
            if !self.named.contains(&target.title()) {
                rows.extend(self.change_row(target, now));
            }
        }

        let unnamed = changes
            .iter()
            .filter(|it| !self.named.contains(&it.title()));
        // The bridge cuts unchanged targets first.
        let lists_all = reply.omitted == 0 || reply.targets.iter().any(is_unchanged);
        match (unnamed.count(), lists_all) {
            (0, _) => {}
            (more, true) => rows.push(timed(now, Tone::Good, &format!("and {more} more changed"))),
            (more, false) => {
                let text = format!("and at least {more} more changed");
                rows.push(timed(now, Tone::Good, &text));
            }
        }
        rows
    }

    fn track(&mut self, target: &Target, now: Duration) {
        let title = target.title();
        self.held.remove(&title);
        let since = match self.outstanding.remove(&title) {
            Some((since, before)) if before.state == target.state => since,
            _ => now,
        };
        if matches!(target.state, Word::Known(state) if state.is_outstanding()) {
            self.outstanding.insert(title, (since, target.clone()));
        } else {
            self.done += 1;
        }
    }

    fn target_row(&mut self, target: &Target, now: Duration) -> Option<Row> {
        if self.detail == Detail::Verbose {
            return Some(timed(now, tone(target), &describe(target)));
        }
        let text = match target.state {
            Word::Known(State::Fetched) if target.changed != Some(false) => {
                return self.change_row(target, now);
            }
            // What is removed may come back under another owner, so that waits for the result.
            Word::Known(State::Applied) if is_change(target) && !is_removed(target) => {
                return self.change_row(target, now);
            }
            _ if has_reason(target, &["NoAnswer"]) => {
                let words = target.why.as_ref()?.message.clone();
                self.silences.admit(words, self.detail)?;
                describe(target)
            }
            _ if target.is_not_running() && self.admit_cause(target) => describe(target),
            // Helm's next attempt may be minutes away, so a release's failed one is told at once.
            _ if is_failed_attempt(target) && target.kind == "HelmRelease" => {
                self.troubles.admit(describe(target), self.detail)?
            }
            _ if is_new_failure(target) => {
                self.held.insert(target.title(), (now, target.clone()));
                return None;
            }
            _ => return None,
        };
        Some(timed(now, tone(target), &text))
    }

    /// The row for a target that is fetched or changed, if there is room for it.
    fn change_row(&mut self, target: &Target, now: Duration) -> Option<Row> {
        let told = if target.state == State::Fetched {
            &mut self.fetches
        } else {
            &mut self.changes
        };
        let text = told.admit(describe(target), self.detail)?;
        self.named.insert(target.title());
        Some(timed(now, tone(target), &text))
    }

    /// Notes a workload's cause if it is new and there is room for it, and returns whether it did.
    fn admit_cause(&mut self, target: &Target) -> bool {
        let is_new = self.causes.len() < self.detail.most() && !self.has_told_cause(target);
        if is_new {
            self.causes
                .extend(target.cause.clone().map(|cause| (target.title(), cause)));
        }
        is_new
    }

    fn has_told_cause(&self, target: &Target) -> bool {
        let is_like = |told: &PodCause| target.cause.as_ref().is_some_and(|it| it.is_like(told));
        let mut told = self.causes.iter();
        told.any(|(title, cause)| *title == target.title() && is_like(cause))
    }

    /// `waiting for Kustomization apps/web (checking) and others`.
    fn slow(&self, now: Duration) -> Option<String> {
        // What works comes before what waits for it, however short a time it has been at work.
        let rank = |(since, target): &&(Duration, Target)| {
            (is_blocked(target), target.state == State::Pending, *since)
        };
        let first = match self.outstanding.values().min_by_key(rank) {
            Some((since, first)) if *since + SLOW <= now => first,
            _ if now >= LONG && self.done > 0 => {
                return Some(format!("waiting for Flux: {} done so far", self.done));
            }
            _ => return None,
        };
        let mut text = if first.is_not_running() {
            format!("waiting for {} (not running)", first.title())
        } else {
            format!("waiting for {} ({})", first.title(), first.state)
        };
        // No count: the bridge does not name a target until it moves.
        if self.outstanding.len() > 1 {
            text += " and others";
        }
        if let Some(why) = &first.why
            && !self.troubles.0.contains(&describe(first))
            && !self.silences.0.contains(&why.message)
            && !self.has_told_cause(first)
        {
            text += &format!(": {}", why.message);
        }
        Some(text)
    }

    fn reassurance(&mut self) -> Option<Row> {
        if !self.owes_reassurance {
            return None;
        }
        self.owes_reassurance = false;
        let text = "fluxhook: the push has landed; the bridge has not taken the notice yet";
        Some(Row::new(Tone::Doubtful, text))
    }
}

fn is_unchanged(target: &Target) -> bool {
    target.changed == Some(false)
}

/// It has failed, and Flux or the bridge will try it again.
fn is_failed_attempt(target: &Target) -> bool {
    target.state == State::Applying && target.why.is_some() && !is_blocked(target)
}

fn is_new_failure(target: &Target) -> bool {
    let has_failed = target.state == State::Failed && !is_blocked(target);
    (has_failed || is_failed_attempt(target)) && !target.failed_before
}

fn tone(target: &Target) -> Tone {
    match target.state {
        Word::Known(State::Failed) => Tone::Bad,
        _ if is_failed_attempt(target) || target.is_not_running() => Tone::Doubtful,
        _ if is_change(target) => Tone::Good,
        _ => Tone::Plain,
    }
}

fn timed(time: Duration, tone: Tone, text: &str) -> Row {
    Row::new(tone, format!("{:>8}  {text}", seconds(millis(time))))
}
