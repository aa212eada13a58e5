//! Folds the verdicts of a commit's sources into one status. It decides none of them, and has no
//! I/O and no clock.

mod page;
mod repository;
#[cfg(test)]
mod tests;

use super::{job::Job, status::Status};
use crate::{
    git::{Commit, Location, Revision},
    model::Key,
    report::news::Place,
};
use repository::Repository;
use std::{collections::BTreeMap, time::Instant};

/// What has happened to one revision of one source.
#[derive(Debug)]
pub enum Event {
    /// It is on its way, and this pending status says how.
    Open(Status),
    Ended(Status),
    /// It had ended before this process began.
    Found(Status),
}

/// Whose news it is.
#[derive(Clone, Copy)]
pub struct About<'a> {
    pub source: &'a Key,
    pub revision: &'a Revision,
    pub place: &'a Place,
}

/// We want a source's verdict on a commit, which lies before this revision of it.
#[derive(Debug, PartialEq)]
pub struct Question {
    pub source: Key,
    pub commit: Commit,
    pub before: Revision,
}

/// A repository's host and path. Forges ignore case, so sources may differ in it.
type Name = Box<str>;

#[derive(Default)]
pub struct Ledger {
    repositories: BTreeMap<Name, Repository>,
    /// The repository of each source.
    sources: BTreeMap<Key, Name>,
    questions: Vec<Question>,
}

impl Ledger {
    pub fn take(
        &mut self,
        location: &Location,
        about: About,
        event: Event,
        now: Instant,
    ) -> Vec<Job> {
        let source = about.source;
        let name = Name::from(format!("{}/{}", location.host, location.path).to_lowercase());
        let mut jobs = Vec::new();
        if self.sources.get(source) != Some(&name) {
            if *about.place != Place::Present && self.sources.contains_key(source) {
                // It is of the repository that the source has left.
                return jobs;
            }
            // Its `spec.url` may have been another until now.
            jobs = self.forget(source);
            self.sources.insert(source.clone(), name.clone());
        }
        let repository = self
            .repositories
            .entry(name)
            .or_insert_with(|| Repository::new(location.clone()));
        jobs.extend(repository.take(about, event, &mut self.questions, now));
        jobs
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    pub fn take_questions(&mut self) -> Vec<Question> {
        std::mem::take(&mut self.questions)
    }

    /// Asks for the verdict on a commit that a sweep behind this source has found pending.
    pub fn close_leftover(&mut self, source: &Key, commit: &Commit) -> Vec<Job> {
        let name = self.sources.get(source);
        match name.and_then(|name| self.repositories.get_mut(name)) {
            Some(repository) => repository.close_leftover(source, commit, &mut self.questions),
            None => Vec::new(),
        }
    }

    /// The source is gone: nothing waits for it any more.
    pub fn forget(&mut self, source: &Key) -> Vec<Job> {
        let Some(name) = self.sources.remove(source) else {
            return Vec::new();
        };
        let Some(repository) = self.repositories.get_mut(&name) else {
            return Vec::new();
        };
        let jobs = repository.forget(source);
        if repository.is_empty() {
            self.repositories.remove(&name);
        }
        jobs
    }

    /// Stops waiting for the sources that are overdue.
    pub fn tick(&mut self, now: Instant) -> Vec<Job> {
        self.repositories
            .values_mut()
            .flat_map(|repository| repository.tick(now))
            .collect()
    }
}
