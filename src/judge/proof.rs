//! The evidence that an object has failed for good.
//!
//! What Flux shows may be of an attempt that began before the object had its present spec, or
//! before the rest of the commit had brought what it needs. So a failure is final only by the answer
//! to a request that we sent when the others were at rest.

use super::{Event, dependencies, state::unready_inputs};
use crate::{
    api::Why,
    model::{Failed, Failure, Phase, Retry, Suspects, Tick, View},
    support::limits,
};
use std::{
    cell::OnceCell,
    sync::Arc,
    time::{Duration, Instant},
};

/// Where the next attempt is only moments away, this many must fail: one may be a hiccup.
const ENOUGH: u32 = 3;
/// The pause after our first request. It doubles with each further one, up to about a minute.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

pub struct Proof {
    stage: Stage,
    /// When something last happened that could mend a failure.
    progress: Tick,
    /// The latest failed attempt with the present fingerprint.
    attempt: Option<Arc<Failure>>,
    /// That attempt in words, which the reports of all steps share.
    words: OnceCell<Arc<Why>>,
    /// How many of those we have seen run, and how many of our requests were answered. Not every
    /// pass shows that it is running, and not every one is our doing.
    seen: u32,
    answers: u32,
    /// When it got its fingerprint.
    began: Instant,
    /// When it last had a reason to be asked. Half an hour later we stop.
    stirred: Instant,
    last_asked: Option<Instant>,
    requests: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    None,
    /// Progress has overtaken a proof that it had.
    Void,
    /// The answer to the request of this time will be the proof.
    Asked(Tick),
    /// By an attempt that began after this time.
    Final(Tick),
    /// Final, but someone wants to know whether it still is.
    Doubted(Tick),
}

impl Proof {
    pub fn new(now: Instant) -> Self {
        Self {
            stage: Stage::None,
            progress: 0,
            attempt: None,
            words: OnceCell::new(),
            seen: 0,
            answers: 0,
            began: now,
            stirred: now,
            last_asked: None,
            requests: 0,
        }
    }

    /// An entry says that it has failed. The record has no messages, so those are Flux's of now.
    pub fn take_recorded(&mut self, failed: &Failed, failure: Option<&Arc<Failure>>) {
        if failed.is_final {
            self.set_attempt(Some(failure.cloned().unwrap_or_else(|| unworded(failed))));
            self.seen = ENOUGH;
            self.stage = Stage::Final(self.progress);
        }
    }

    pub fn is_final(&self) -> bool {
        matches!(self.stage, Stage::Final(_) | Stage::Doubted(_))
    }

    pub fn is_doubted(&self) -> bool {
        matches!(self.stage, Stage::Doubted(_))
    }

    pub fn is_void(&self) -> bool {
        self.stage == Stage::Void
    }

    pub fn is_wanted(&self) -> bool {
        !matches!(self.stage, Stage::Final(_))
    }

    pub fn attempt(&self) -> Option<&Arc<Failure>> {
        self.attempt.as_ref()
    }

    fn set_attempt(&mut self, attempt: Option<Arc<Failure>>) {
        self.attempt = attempt;
        self.words.take();
    }

    /// `attempt 2 failed: why`
    pub fn attempt_in_words(&self) -> Option<&Arc<Why>> {
        let why = &self.attempt()?.why;
        Some(self.words.get_or_init(|| {
            let message = format!("attempt {} failed: {}", self.attempts().max(1), why.message);
            Arc::new(Why::new(why.reason.clone(), message))
        }))
    }

    pub fn attempts(&self) -> u32 {
        self.seen.max(self.answers)
    }

    /// When it last had a reason to be asked, such as a doubt.
    pub fn stirred(&self) -> Instant {
        self.stirred
    }

    pub fn answers(&self) -> u32 {
        self.answers
    }

    /// Something has happened, at this time, that could mend the failure.
    pub fn note_progress(&mut self, progress: Tick, now: Instant) {
        self.progress = self.progress.max(progress);
        self.stirred = now;
        // The pauses begin anew, but the first is kept, as progress may come in a stream.
        self.requests = self.requests.min(1);
        match self.stage {
            Stage::Asked(time) if time < progress => self.stage = Stage::None,
            Stage::Final(time) | Stage::Doubted(time) if time < progress => {
                self.stage = Stage::Void
            }
            _ => {}
        }
    }

    pub fn doubt(&mut self, now: Instant) {
        self.stirred = now;
        let is_costly = self.attempt().is_some_and(|it| it.retry == Retry::Costly);
        if let Stage::Final(time) = self.stage
            && !is_costly
        {
            self.stage = Stage::Doubted(time);
            self.requests = 0;
        }
    }

    /// A doubt whatever an attempt costs. The request for it is sent at this time.
    pub fn reopen(&mut self, time: Tick, now: Instant) {
        self.stirred = now;
        self.stage = Stage::Doubted(time);
        self.requests = 0;
    }

    pub fn drop_doubt(&mut self) {
        if let Stage::Doubted(time) = self.stage {
            self.stage = Stage::Final(time);
        }
    }

    /// Takes Flux's word, which it gave at this time, unless there has been progress since.
    pub fn believe(&mut self, failure: &Arc<Failure>, time: Tick) -> bool {
        let is_recent = time >= self.progress;
        if is_recent {
            self.set_attempt(Some(failure.clone()));
            self.stage = Stage::Final(time);
        }
        is_recent
    }

    /// When we may ask next, if we still may. `quiet`: how long Flux takes to begin by itself.
    pub fn next_request(&self, quiet: Duration, now: Instant) -> Option<Instant> {
        let pause = FIRST_PAUSE * 2_u32.pow(self.requests.saturating_sub(1).min(6));
        let paused = self
            .last_asked
            .filter(|_| self.requests > 0)
            .map(|last| last + pause);
        let next = paused.unwrap_or(self.began).max(self.began + quiet);
        (next.max(now) <= self.stirred + limits::FOLLOW).then_some(next)
    }

    pub fn is_given_up(&self, now: Instant) -> bool {
        now > self.stirred + limits::FOLLOW
    }

    pub fn note_request(&mut self, now: Instant) {
        self.last_asked = Some(now);
        self.requests = self.requests.saturating_add(1);
    }

    /// The request that we send now is for the proof.
    pub fn await_answer(&mut self, time: Tick) {
        if !self.is_doubted() {
            self.stage = Stage::Asked(time);
        }
    }

    /// What it waited for is there, or it is Ready.
    pub fn dismiss(&mut self) {
        self.stage = Stage::None;
        self.set_attempt(None);
    }

    pub fn observe(&mut self, event: &Event, view: &View) {
        let object = event.object;
        let has_ended = event.old.is_some_and(|old| old.in_pass && !object.in_pass);
        if event.is_answer {
            self.answers += 1;
            self.words.take();
        }
        match &object.phase {
            Phase::Ready => self.dismiss(),
            Phase::Failed(failure) if has_ended || event.is_answer => {
                self.seen += u32::from(has_ended);
                self.set_attempt(Some(failure.clone()));
            }
            // Flux says what it will do next some moments after the failure itself.
            Phase::Failed(failure) if self.attempt.is_some() => {
                self.set_attempt(Some(failure.clone()));
            }
            _ => {}
        }
        if event.is_answer
            && let Stage::Asked(time) | Stage::Doubted(time) = self.stage
        {
            let is_final = match &object.phase {
                Phase::Failed(failure) => match failure.retry {
                    Retry::Never | Retry::Late | Retry::Costly => true,
                    Retry::Soon => self.attempts() >= ENOUGH,
                    // Flux will say when it has given up.
                    Retry::Limited => false,
                },
                Phase::Blocked(_) => !dependencies::may_be_met(object, view),
                // An input that is in a pass may be about to have its artifact back.
                Phase::Starved(_) => unready_inputs(object, view)
                    .filter_map(|key| view.get(key))
                    .any(|input| !input.phase.is_running()),
                _ => false,
            };
            if is_final {
                self.set_attempt(object.phase.failure().cloned());
                self.stage = Stage::Final(time);
            } else {
                self.stage = Stage::None;
            }
        }
    }
}

/// A failure that only the record tells of. We do not know what a request would cost, so we send
/// none.
pub fn unworded(failed: &Failed) -> Arc<Failure> {
    Arc::new(Failure {
        why: Arc::new(Why::new(
            failed.reason.clone(),
            "has failed, and has not recovered",
        )),
        retry: Retry::Costly,
        built: failed.built,
        suspects: Suspects::None,
    })
}
