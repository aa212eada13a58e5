//! The commits of one repository, as its sources move from one to the next.

use super::{
    About, Event, Question,
    page::{Page, Part, Stage},
};
use crate::{
    git::{Commit, Location, Revision},
    model::Key,
    report::news::Place,
    sinks::statuses::{
        job::{Job, Task},
        status::{Occasion, State, Status},
    },
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// How long a success waits for another source of the same ref. With no webhook, each source
/// fetches at its own interval, which is seldom longer than this.
pub const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// Earlier commits that are kept because they have failed: one source may yet mend its part.
const FAILED: usize = 32;

pub struct Repository {
    location: Location,
    /// Oldest first.
    pages: Vec<Page>,
}

impl Repository {
    pub fn new(location: Location) -> Self {
        Self {
            location,
            pages: Vec::with_capacity(1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    pub fn take(
        &mut self,
        about: About,
        event: Event,
        questions: &mut Vec<Question>,
        now: Instant,
    ) -> Vec<Job> {
        let About {
            source,
            revision,
            place,
        } = about;
        let commit = match place {
            Place::Skipped(commit) => Some(commit.clone()),
            Place::Present | Place::Earlier => revision.commit(),
        };
        let Some(commit) = commit else {
            return Vec::new();
        };
        let is_present = *place == Place::Present;
        let at = self.present(source).and_then(|(_, part)| part.at.as_ref());
        let needs_sweep = is_present && at.is_none() && self.find(&commit).is_none();
        if is_present && at != Some(revision) {
            self.move_to(source, revision, &commit, questions, now);
        }

        let was_found = matches!(event, Event::Found(_));
        let page = self.page(&commit, source);
        let old = page.part(source);
        let stage = match (event, old.map(|part| &part.stage)) {
            (Event::Open(pending), _) => Stage::Rolling(Arc::new(pending)),
            (Event::Ended(verdict), Some(Stage::Ended(earlier))) if verdict.repeats(earlier) => {
                return Vec::new();
            }
            (Event::Ended(verdict) | Event::Found(verdict), _) => Stage::Ended(Arc::new(verdict)),
        };
        page.put(Part {
            source: source.clone(),
            at: old.and_then(|part| part.at.clone()),
            stage,
        });

        let mut jobs = self.jobs();
        if was_found {
            for job in &mut jobs {
                if let Task::Write(_, occasion) = &mut job.task {
                    *occasion = Occasion::Found;
                }
            }
        }
        if needs_sweep && let Some(page) = self.find(&commit) {
            jobs.push(job(&self.location, page, Task::Sweep));
        }
        jobs
    }

    /// The leftover gets the verdict of every source that is where this one is.
    pub fn close_leftover(
        &mut self,
        source: &Key,
        leftover: &Commit,
        questions: &mut Vec<Question>,
    ) -> Vec<Job> {
        let Some((page, _)) = self.present(source) else {
            return Vec::new();
        };
        for part in page.parts().to_vec() {
            let page = self.page(leftover, source);
            if let (Some(revision), None) = (&part.at, page.part(&part.source)) {
                questions.push(ask(page, &part.source, revision));
            }
        }
        self.jobs()
    }

    pub fn forget(&mut self, source: &Key) -> Vec<Job> {
        for page in &mut self.pages {
            let Some(part) = page.part(source) else {
                continue;
            };
            let verdict = match &part.stage {
                Stage::Expected { .. } | Stage::Overdue => {
                    page.remove(source);
                    continue;
                }
                Stage::Rolling(_) | Stage::Asked => {
                    let mut gone = Status::new(State::NotDeployed, "not deployed");
                    gone.add_detail(&format!("{source} was deleted, or has another URL"));
                    Arc::new(gone)
                }
                Stage::Ended(verdict) => verdict.clone(),
            };
            page.put(Part {
                source: source.clone(),
                at: None,
                stage: Stage::Ended(verdict),
            });
        }
        let jobs = self.jobs();
        if !self
            .pages
            .iter()
            .any(|page| page.is_present() || page.is_open())
        {
            self.pages.clear();
        }
        jobs
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Job> {
        for page in &mut self.pages {
            page.advance(|part| match part.stage {
                Stage::Expected { until } if until <= now => Some(Stage::Overdue),
                _ => None,
            });
        }
        self.jobs()
    }

    /// The source has come to this revision, perhaps past commits that it was expected at.
    fn move_to(
        &mut self,
        source: &Key,
        revision: &Revision,
        commit: &Commit,
        questions: &mut Vec<Question>,
        now: Instant,
    ) {
        let followers = match self.find(commit) {
            Some(_) => Vec::new(),
            None => self.followers(source, now),
        };
        let mut is_earlier = true;
        for page in &mut self.pages {
            is_earlier &= page.commit != *commit;
            match page.part(source).cloned() {
                Some(Part {
                    stage: Stage::Expected { .. } | Stage::Overdue,
                    ..
                }) if is_earlier => {
                    questions.push(ask(page, source, revision));
                }
                Some(part) => page.put(Part { at: None, ..part }),
                None => {}
            }
        }

        let page = self.page(commit, source);
        page.put(Part {
            source: source.clone(),
            at: Some(revision.clone()),
            stage: Stage::Rolling(Arc::new(Status::pending(None))),
        });
        for follower in followers {
            page.put(follower);
        }
    }

    /// The parts of the sources that should come to wherever this one goes next: those that are at
    /// its present revision, and those that have yet to reach even that.
    fn followers(&self, source: &Key, now: Instant) -> Vec<Part> {
        let Some((page, ours)) = self.present(source) else {
            return Vec::new();
        };
        let mut followers = Vec::new();
        for part in page.parts() {
            let stage = match part.stage {
                _ if part.source == *source => continue,
                // Its time goes on running, so a suspended source is waited for only once.
                Stage::Expected { .. } | Stage::Overdue => part.stage.clone(),
                _ if part.at == ours.at => Stage::Expected {
                    until: now + PATIENCE,
                },
                _ => continue,
            };
            followers.push(Part {
                source: part.source.clone(),
                at: None,
                stage,
            });
        }
        followers
    }

    /// Gives a job for each status that has changed, and drops the pages that are done with.
    fn jobs(&mut self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for page in &mut self.pages {
            if let Some((status, occasion)) = page.news() {
                jobs.push(job(&self.location, page, Task::Write(status, occasion)));
            }
        }
        let mut failed = self.pages.iter().filter(|page| page.has_failed()).count();
        self.pages.retain(|page| {
            let is_recent_failure = page.has_failed() && failed <= FAILED;
            failed -= usize::from(page.has_failed());
            page.is_present() || page.is_open() || is_recent_failure
        });
        jobs
    }

    /// The commit that the source is at, and its part in it.
    fn present(&self, source: &Key) -> Option<(&Page, &Part)> {
        self.pages.iter().find_map(|page| {
            let part = page.part(source)?;
            part.at.as_ref()?;
            Some((page, part))
        })
    }

    fn find(&self, commit: &Commit) -> Option<&Page> {
        self.pages.iter().find(|page| page.commit == *commit)
    }

    /// Finds the commit's page, or begins it.
    fn page(&mut self, commit: &Commit, source: &Key) -> &mut Page {
        let is_it = |page: &Page| page.commit == *commit;
        let index = self.pages.iter().position(is_it).unwrap_or_else(|| {
            self.pages.push(Page::new(commit.clone(), source.clone()));
            self.pages.len() - 1
        });
        &mut self.pages[index]
    }
}

fn job(location: &Location, page: &Page, task: Task) -> Job {
    Job {
        location: location.clone(),
        source: page.first_source.clone(),
        commit: page.commit.clone(),
        task,
    }
}

fn ask(page: &mut Page, source: &Key, before: &Revision) -> Question {
    page.put(Part {
        source: source.clone(),
        at: None,
        stage: Stage::Asked,
    });
    Question {
        source: source.clone(),
        commit: page.commit.clone(),
        before: before.clone(),
    }
}
