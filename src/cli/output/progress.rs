//! What is said while a wait goes on.

use super::{Detail, Row, Tone, describe, headline, is_blocked, is_change};
use crate::api::{Reply, State, Target, Word, client::Step, millis, seconds};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// When what is outstanding is first named. The time doubles, so a long wait adds few lines.
const SLOW: Duration = Duration::from_secs(5);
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
    /// The bridge is 0.1.0, which never says what changed.
    is_old_bridge: bool,
    /// By title.
    outstanding: BTreeMap<String, Target>,
    /// New failures that are not told yet, by title, with when each came.
    held: BTreeMap<String, (Duration, Target)>,
    fetches: Told,
    changes: Told,
    troubles: Told,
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
            is_old_bridge: false,
            outstanding: BTreeMap::new(),
            held: BTreeMap::new(),
            fetches: Told::default(),
            changes: Told::default(),
            troubles: Told::default(),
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
                self.is_old_bridge = reply.counts.is_none();
                for target in &reply.targets {
                    self.track(target);
                }
                vec![headline(reply)]
            }
            Step::Progress(target) => {
                self.track(target);
                Vec::from_iter(self.target_row(target, now))
            }
            Step::Retrying { after, left } => {
                // What that connection said goes stale, and the next one starts over.
                self.outstanding.clear();
                self.held.clear();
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
            rows.extend(text.map(|text| timed(since, Tone::Bad, &text)));
        }
        if now >= self.next_slow {
            self.next_slow = now * 2;
            if let Some(text) = self.slow()
                && text != self.last_slow
            {
                rows.push(timed(now, Tone::Plain, &text));
                self.last_slow = text;
            }
        }
        rows
    }

    /// The changes that only the result names: a slow reader or a late one misses steps.
    pub fn finish(&mut self, reply: &Reply, now: Duration) -> Vec<Row> {
        if self.detail != Detail::Normal {
            return Vec::new();
        }
        let changes = reply.targets.iter().filter(|target| is_change(target));
        changes
            .filter_map(|target| self.target_row(target, now))
            .collect()
    }

    fn track(&mut self, target: &Target) {
        let title = target.title();
        self.held.remove(&title);
        if matches!(target.state, Word::Known(state) if state.is_outstanding()) {
            self.outstanding.insert(title, target.clone());
        } else {
            self.outstanding.remove(&title);
        }
    }

    fn target_row(&mut self, target: &Target, now: Duration) -> Option<Row> {
        if self.detail == Detail::Verbose {
            return Some(timed(now, tone(target), &describe(target)));
        }
        let text = match target.state {
            Word::Known(State::Fetched) if target.changed != Some(false) => {
                self.fetches.admit(describe(target), self.detail)?
            }
            Word::Known(State::Applied) if is_change(target) || self.is_old_bridge => {
                self.changes.admit(describe(target), self.detail)?
            }
            Word::Known(State::Applying) if !is_blocked(target) => {
                let message = &target.why.as_ref()?.message;
                let text = format!("{} failed an attempt: {message}", target.title());
                self.troubles.admit(text, self.detail)?
            }
            Word::Known(State::Failed) if !is_blocked(target) && !target.failed_before => {
                self.held.insert(target.title(), (now, target.clone()));
                return None;
            }
            _ => return None,
        };
        Some(timed(now, tone(target), &text))
    }

    /// `waiting for Kustomization apps/web (checking) and 3 more`.
    fn slow(&self) -> Option<String> {
        // What works comes before what waits for it.
        let rank = |target: &&Target| (is_blocked(target), target.state.clone());
        let first = self.outstanding.values().min_by_key(rank)?;
        let mut text = format!("waiting for {} ({})", first.title(), first.state);
        if self.outstanding.len() > 1 {
            text += &format!(" and {} more", self.outstanding.len() - 1);
        }
        // A failed attempt has had a row of its own.
        if let Some(why) = &first.why
            && first.state != State::Applying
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

fn tone(target: &Target) -> Tone {
    match target.state {
        Word::Known(State::Failed) => Tone::Bad,
        Word::Known(State::Applying) if target.why.is_some() => Tone::Doubtful,
        _ if is_change(target) => Tone::Good,
        _ => Tone::Plain,
    }
}

fn timed(time: Duration, tone: Tone, text: &str) -> Row {
    Row::new(tone, format!("{:>8}  {text}", seconds(millis(time))))
}
