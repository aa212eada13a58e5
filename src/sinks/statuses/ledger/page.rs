//! One commit: how far each source has come with it, and the one status that this makes.

use crate::{
    git::{Commit, Location, Ref, Revision},
    model::{Key, Unsent},
    sinks::statuses::{
        job::Job,
        status::{Basis, NOT_FETCHED, Occasion, State, Status},
    },
};
use std::{sync::Arc, time::Instant};

pub struct Page {
    pub commit: Commit,
    pub first_source: Key,
    /// The source whose record lists it: the first that has reached it.
    pub keeper: Option<Key>,
    /// The branches and tags from which it is deployed.
    pub references: Vec<Box<str>>,
    parts: Vec<Part>,
    /// The sources that have failed to fetch it. Each fails the commit until it gets further.
    unfetched: Vec<(Key, Status)>,
    /// Until a record has the commit, a `pending` on it would outlive a crash.
    is_recorded: bool,
    may_show_pending: bool,
    /// Another process had found it failed.
    has_failed_before: bool,
    /// `wanted` has yet to reach one of the references.
    has_new_reference: bool,
    /// Whether a part has changed since `wanted` was worked out.
    is_stale: bool,
    wanted: Option<Arc<Status>>,
    next_occasion: Occasion,
}

/// One source's share in a commit's status.
#[derive(Clone)]
pub struct Part {
    pub source: Key,
    /// The source's present revision, for as long as that is this commit.
    pub at: Option<Revision>,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// The source follows the same ref as one that has the commit, and should fetch it soon.
    Expected {
        until: Instant,
    },
    /// It was expected, and has not fetched the commit in time.
    Overdue,
    Rolling(Arc<Status>),
    /// The source has gone past the commit, and we have asked for its verdict.
    Asked,
    Ended(Arc<Status>),
}

impl Stage {
    /// Whether the source has yet to reach the commit.
    pub fn is_awaited(&self) -> bool {
        matches!(self, Self::Expected { .. } | Self::Overdue)
    }
}

impl Page {
    pub fn new(commit: Commit, first_source: Key) -> Self {
        Self {
            commit,
            first_source,
            keeper: None,
            references: Vec::new(),
            parts: Vec::with_capacity(1),
            unfetched: Vec::new(),
            is_recorded: false,
            may_show_pending: false,
            has_failed_before: false,
            has_new_reference: false,
            is_stale: false,
            wanted: None,
            next_occasion: Occasion::First,
        }
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn part(&self, source: &Key) -> Option<&Part> {
        self.parts.iter().find(|part| part.source == *source)
    }

    /// Adds a source's part, or replaces it.
    pub fn put(&mut self, new: Part) {
        self.is_stale = true;
        if !new.stage.is_awaited() {
            self.keeper.get_or_insert_with(|| new.source.clone());
            self.unfetched.retain(|(source, _)| *source != new.source);
        }
        match self.parts.iter_mut().find(|part| part.source == new.source) {
            Some(part) => *part = new,
            None => self.parts.push(new),
        }
    }

    pub fn put_unfetched(&mut self, source: &Key, status: Status) {
        if self.part(source).is_none_or(|part| part.stage.is_awaited()) {
            self.is_stale = true;
            self.unfetched.retain(|(other, _)| other != source);
            self.unfetched.push((source.clone(), status));
        }
    }

    pub fn add_reference(&mut self, reference: &Ref) {
        if self.references.iter().all(|it| **it != *reference.name()) {
            self.references.reserve_exact(1);
            self.references.push(reference.name().into());
            self.has_new_reference = true;
            self.is_stale = true;
        }
    }

    pub fn set_recorded(&mut self) {
        self.is_stale |= !std::mem::replace(&mut self.is_recorded, true);
    }

    /// It is from a record, so another process may have shown it as pending.
    pub fn set_left_over(&mut self, has_failed: bool) {
        self.set_recorded();
        self.may_show_pending = true;
        self.has_failed_before |= has_failed;
    }

    /// The source is gone, and its record with it.
    pub fn replace_keeper(&mut self, source: &Key) {
        if self.keeper.as_ref() == Some(source) {
            let mut others = self.parts.iter().filter(|part| part.source != *source);
            let next = others.find(|part| !part.stage.is_awaited());
            self.keeper = next.map(|part| part.source.clone());
        }
    }

    /// How its keeper's record lists it while it is open.
    pub fn unsent(&self) -> Unsent {
        let has_failed = match self.wanted.as_deref() {
            Some(wanted) if wanted.state != State::Pending => wanted.is_lasting_failure(),
            _ => self.has_failed_before,
        };
        let commit = self.commit.clone();
        Unsent { commit, has_failed }
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    pub fn remove(&mut self, source: &Key) {
        self.is_stale = true;
        self.unfetched.retain(|(other, _)| other != source);
        self.parts.retain(|part| part.source != *source);
    }

    /// Gives each part the stage that `next` has for it, if any.
    pub fn advance(&mut self, next: impl Fn(&Part) -> Option<Stage>) {
        for part in &mut self.parts {
            if let Some(stage) = next(part) {
                part.stage = stage;
                self.is_stale = true;
            }
        }
    }

    /// Whether some source is at this commit now.
    pub fn is_present(&self) -> bool {
        self.parts.iter().any(|part| part.at.is_some())
    }

    /// Whether a source has yet to give its verdict.
    pub fn is_open(&self) -> bool {
        let is_open = |part: &Part| {
            matches!(
                part.stage,
                Stage::Expected { .. } | Stage::Rolling(_) | Stage::Asked
            )
        };
        self.parts.iter().any(is_open)
    }

    pub fn has_failed(&self) -> bool {
        self.wanted
            .as_ref()
            .is_some_and(|status| status.state == State::Failure)
    }

    /// The commit's status, if it has changed since this was last asked.
    pub fn news(&mut self, location: &Location) -> Option<Job> {
        if !std::mem::take(&mut self.is_stale) {
            return None;
        }
        let status = self.status()?;
        if status.state == State::Pending && !self.is_recorded {
            return None;
        }
        let has_new_reference = std::mem::take(&mut self.has_new_reference);
        if let Some(wanted) = self.wanted.as_ref().filter(|_| !has_new_reference) {
            let is_still_pending = wanted.state == State::Pending
                && status.state == State::Pending
                && wanted.details == status.details;
            if is_still_pending || **wanted == status {
                return None;
            }
        }
        let job = Job {
            location: location.clone(),
            source: self.first_source.clone(),
            keeper: self.keeper.clone(),
            commit: self.commit.clone(),
            references: self.references.clone(),
            status: Arc::new(status),
            occasion: self.next_occasion,
            may_show_pending: self.may_show_pending,
            doubted_at: None,
        };
        if job.status.state == State::Pending {
            self.may_show_pending = true;
        } else {
            self.next_occasion = Occasion::Revised;
        }
        self.wanted = Some(job.status.clone());
        Some(job)
    }

    fn status(&self) -> Option<Status> {
        let mut verdicts = Vec::from_iter(self.unfetched.iter().map(|(_, status)| status));
        let mut overdue: Vec<&Key> = Vec::new();
        let mut is_waiting = false;
        for part in &self.parts {
            match &part.stage {
                Stage::Ended(status) | Stage::Rolling(status) => verdicts.push(status),
                Stage::Expected { .. } | Stage::Asked => is_waiting = true,
                Stage::Overdue => overdue.push(&part.source),
            }
        }
        // A commit that has failed stays red when another takes its place.
        let failure = Status {
            is_presumed: true,
            ..Status::new(State::Failure, "failed, and was replaced by a later commit")
        };
        let is_replaced = |it: &&Status| match it.state {
            State::Success => it.basis == Basis::Inherited,
            State::NotDeployed => true,
            State::Pending | State::Failure => false,
        };
        if self.has_failed_before && verdicts.iter().any(is_replaced) {
            verdicts.insert(0, &failure);
        }
        // A commit that every source skipped is not worth a `pending`.
        let pending = Status::pending();
        if is_waiting && !verdicts.is_empty() {
            // Of equal statuses the last decides, and this one has no link.
            verdicts.insert(0, &pending);
        }

        let mut status = Status::combine(&verdicts)?;
        if status.state == State::Success {
            for source in overdue {
                status.warnings.insert(NOT_FETCHED.to_owned());
                status.add_detail(&format!("{source} has not fetched it"));
            }
        }
        Some(status)
    }
}
