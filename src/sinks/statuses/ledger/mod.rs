//! Folds the verdicts of a commit's sources into one status. It decides none of them, and has no
//! I/O and no clock.

mod page;
mod repository;
#[cfg(test)]
mod tests;

use super::{job::Job, status::Status};
use crate::{
    git::{Commit, Location, Revision},
    model::{Key, Unsent},
    report::news::{Behind, LeftOver, Place, Unfetched},
};
use repository::Repository;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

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
    /// The same, or what it was built from.
    pub in_git: &'a Revision,
    pub place: &'a Place,
}

/// We want a source's verdict on a commit, which lies before this revision of it.
#[derive(Debug, PartialEq)]
pub struct Question {
    pub source: Key,
    pub commit: Commit,
    pub before: Revision,
}

/// What the sources of one repository have in common, however each spells its URL.
type Name = Box<str>;

#[derive(Default)]
pub struct Ledger {
    repositories: BTreeMap<Name, Repository>,
    /// The repository of each source.
    sources: BTreeMap<Key, Name>,
    /// Commits from the sources' records. They wait until every source has said where it is.
    left_over: Vec<(Key, Commit)>,
    outbox: Outbox,
}

/// What the engine has yet to hear.
#[derive(Default)]
struct Outbox {
    questions: Vec<Question>,
    /// The sources whose unsent commits may have changed.
    changed: BTreeSet<Key>,
}

impl Ledger {
    pub fn take(
        &mut self,
        name: &str,
        location: &Location,
        about: About,
        event: Event,
        now: Instant,
    ) -> Vec<Job> {
        let source = about.source;
        let has_left = self.sources.get(source).is_some_and(|it| **it != *name);
        if has_left && *about.place != Place::Present {
            return Vec::new();
        }
        self.enter(source, name, location, |repository, outbox| {
            repository.take(about, event, outbox, now)
        })
    }

    pub fn take_unfetched(&mut self, name: &str, news: &Unfetched, status: Status) -> Vec<Job> {
        self.enter(&news.source, name, &news.location, |repository, outbox| {
            repository.take_unfetched(news, status, outbox)
        })
    }

    pub fn take_behind(&mut self, name: &str, news: &Behind, now: Instant) -> Vec<Job> {
        self.enter(&news.source, name, &news.location, |repository, outbox| {
            repository.take_behind(news, outbox, now)
        })
    }

    /// A new process would know of this commit, so it may be shown as pending.
    pub fn take_recorded(&mut self, source: &Key, commit: &Commit) -> Vec<Job> {
        self.change(source, |repository, outbox| {
            repository.take_recorded(commit, outbox)
        })
    }

    pub fn take_left_over(&mut self, name: &str, news: &LeftOver) -> Vec<Job> {
        self.left_over
            .push((news.source.clone(), news.unsent.commit.clone()));
        self.enter(&news.source, name, &news.location, |repository, _| {
            repository.take_left_over(&news.source, &news.unsent);
            Vec::new()
        })
    }

    /// Asks for the verdicts on the commits that other processes have left.
    pub fn ask_about_left_over(&mut self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (source, commit) in std::mem::take(&mut self.left_over) {
            jobs.extend(self.change(&source, |repository, outbox| {
                repository.ask_about(&source, &commit, outbox)
            }));
            self.outbox.changed.insert(source);
        }
        jobs
    }

    /// A job has been tried, and may be done.
    pub fn note_attempt(&mut self, job: &Job) {
        self.outbox.changed.extend(job.keeper.clone());
    }

    pub fn has_wishes(&self) -> bool {
        let Outbox { questions, changed } = &self.outbox;
        !(questions.is_empty() && changed.is_empty() && self.left_over.is_empty())
    }

    pub fn take_questions(&mut self) -> Vec<Question> {
        std::mem::take(&mut self.outbox.questions)
    }

    /// Each source whose unsent commits may have changed, with those that have no verdict yet.
    pub fn take_open(&mut self) -> BTreeMap<Key, Vec<Unsent>> {
        let mut open = BTreeMap::new();
        for source in std::mem::take(&mut self.outbox.changed) {
            let repository = self
                .sources
                .get(&source)
                .and_then(|name| self.repositories.get(name));
            let commits = repository.map(|repository| repository.open(&source));
            open.insert(source, commits.unwrap_or_default());
        }
        open
    }

    /// Puts a source with this repository, and changes that. Its `spec.url` may have been another
    /// until now.
    fn enter(
        &mut self,
        source: &Key,
        name: &str,
        location: &Location,
        change: impl FnOnce(&mut Repository, &mut Outbox) -> Vec<Job>,
    ) -> Vec<Job> {
        let name = Name::from(name);
        let mut jobs = Vec::new();
        if self.sources.get(source) != Some(&name) {
            jobs = self.forget(source);
            self.sources.insert(source.clone(), name.clone());
        }
        let repository = self
            .repositories
            .entry(name)
            .or_insert_with(|| Repository::new(location.clone()));
        jobs.extend(change(repository, &mut self.outbox));
        jobs
    }

    /// Changes the source's repository, if it has one.
    fn change(
        &mut self,
        source: &Key,
        change: impl FnOnce(&mut Repository, &mut Outbox) -> Vec<Job>,
    ) -> Vec<Job> {
        let name = self.sources.get(source);
        match name.and_then(|name| self.repositories.get_mut(name)) {
            Some(repository) => change(repository, &mut self.outbox),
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
        let jobs = repository.forget(source, &mut self.outbox);
        if repository.is_empty() {
            self.repositories.remove(&name);
        }
        jobs
    }

    /// Stops waiting for the sources that are overdue.
    pub fn tick(&mut self, now: Instant) -> Vec<Job> {
        self.repositories
            .values_mut()
            .flat_map(|repository| repository.tick(&mut self.outbox, now))
            .collect()
    }
}
