//! The commits of one repository, as its sources move from one to the next.

use super::{
    About, Event, Outbox, Question,
    page::{Page, Part, Stage},
};
use crate::{
    git::{Commit, Location, Ref, Revision},
    model::{Key, Unsent},
    report::news::{Behind, Place, Unfetched},
    sinks::statuses::{
        job::Job,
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
        outbox: &mut Outbox,
        now: Instant,
    ) -> Vec<Job> {
        let About {
            source,
            revision,
            in_git,
            place,
        } = about;
        let commit = match place {
            Place::Skipped(commit) => Some(commit.clone()),
            Place::Present | Place::Earlier => in_git.commit(),
        };
        let Some(commit) = commit else {
            return Vec::new();
        };
        let is_present = *place == Place::Present;
        let at = self.present(source).and_then(|(_, part)| part.at.as_ref());
        if is_present && at != Some(revision) {
            self.move_to(source, revision, &commit, outbox, now);
        }

        let was_found = matches!(event, Event::Found(_));
        let page = self.page(&commit, source);
        if let Some(reference) = in_git.reference() {
            page.add_reference(&Ref::parse(reference));
        }
        let old = page.part(source);
        let stage = match (event, old.map(|part| &part.stage)) {
            (Event::Open(pending), _) => Stage::Rolling(Arc::new(pending)),
            (Event::Ended(verdict), Some(Stage::Ended(earlier))) if verdict.repeats(earlier) => {
                Stage::Ended(earlier.clone())
            }
            // A force push that left it behind takes nothing from a verdict that it had by then.
            (Event::Ended(verdict), Some(Stage::Asked)) if verdict.state == State::NotDeployed => {
                Stage::Ended(Arc::new(Status {
                    is_presumed: true,
                    ..verdict
                }))
            }
            (Event::Ended(verdict) | Event::Found(verdict), _) => Stage::Ended(Arc::new(verdict)),
        };
        page.put(Part {
            source: source.clone(),
            at: old.and_then(|part| part.at.clone()),
            stage,
        });

        let mut jobs = self.jobs(outbox);
        if was_found {
            for job in &mut jobs {
                job.occasion = Occasion::Found;
            }
        }
        jobs
    }

    pub fn take_unfetched(
        &mut self,
        news: &Unfetched,
        status: Status,
        outbox: &mut Outbox,
    ) -> Vec<Job> {
        let page = self.page(&news.commit, &news.source);
        if let Some(reference) = &news.reference {
            page.add_reference(reference);
        }
        page.put_unfetched(&news.source, status);
        self.jobs(outbox)
    }

    pub fn take_behind(&mut self, news: &Behind, outbox: &mut Outbox, now: Instant) -> Vec<Job> {
        let page = self.page(&news.commit, &news.source);
        for other in &news.others {
            if page.part(other).is_none() {
                page.put(Part {
                    source: other.clone(),
                    at: None,
                    stage: Stage::Expected {
                        until: now + PATIENCE,
                    },
                });
            }
        }
        self.jobs(outbox)
    }

    pub fn take_recorded(&mut self, commit: &Commit, outbox: &mut Outbox) -> Vec<Job> {
        if let Some(page) = self.pages.iter_mut().find(|page| page.commit == *commit) {
            page.set_recorded();
        }
        self.jobs(outbox)
    }

    /// The commits that have no verdict yet, and that this source's record is to list.
    pub fn open(&self, source: &Key) -> Vec<Unsent> {
        let is_its = |page: &&Page| page.keeper.as_ref() == Some(source) && page.is_open();
        self.pages.iter().filter(is_its).map(Page::unsent).collect()
    }

    /// Keeps a commit from a source's record open, until [`Self::ask_about`] it.
    pub fn take_left_over(&mut self, source: &Key, unsent: &Unsent) {
        let page = self.page(&unsent.commit, source);
        page.set_left_over(unsent.has_failed);
        if page.part(source).is_none_or(|part| part.stage.is_awaited()) {
            page.put(Part {
                source: source.clone(),
                at: None,
                stage: Stage::Asked,
            });
        }
    }

    /// Such a commit gets the verdict of every source that is where this one is, and waits for
    /// those that are behind.
    pub fn ask_about(&mut self, source: &Key, commit: &Commit, outbox: &mut Outbox) -> Vec<Job> {
        let parts = self.present(source).map(|(page, _)| page.parts().to_vec());
        let page = self.page(commit, source);
        if page.part(source).is_some_and(|it| it.stage == Stage::Asked) {
            page.remove(source);
            for part in parts.into_iter().flatten() {
                match &part.at {
                    _ if page.part(&part.source).is_some() => {}
                    Some(revision) => outbox.questions.push(ask(page, &part.source, revision)),
                    None if part.stage.is_awaited() => page.put(part),
                    None => {}
                }
            }
        }
        self.jobs(outbox)
    }

    pub fn forget(&mut self, source: &Key, outbox: &mut Outbox) -> Vec<Job> {
        for page in &mut self.pages {
            let Some(part) = page.part(source) else {
                page.remove(source);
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
            page.replace_keeper(source);
        }
        let jobs = self.jobs(outbox);
        if !self
            .pages
            .iter()
            .any(|page| page.is_present() || page.is_open())
        {
            self.pages.clear();
        }
        jobs
    }

    pub fn tick(&mut self, outbox: &mut Outbox, now: Instant) -> Vec<Job> {
        for page in &mut self.pages {
            page.advance(|part| match part.stage {
                Stage::Expected { until } if until <= now => Some(Stage::Overdue),
                _ => None,
            });
        }
        self.jobs(outbox)
    }

    /// The source has come to this revision, perhaps past commits that it was expected at.
    fn move_to(
        &mut self,
        source: &Key,
        revision: &Revision,
        commit: &Commit,
        outbox: &mut Outbox,
        now: Instant,
    ) {
        let followers = self.followers(source, now);
        // A source's first news only says where it is.
        let mut is_earlier = self.present(source).is_some();
        for page in &mut self.pages {
            is_earlier &= page.commit != *commit;
            match page.part(source).cloned() {
                Some(part) if is_earlier && part.stage.is_awaited() => {
                    outbox.questions.push(ask(page, source, revision));
                }
                Some(part) => page.put(Part { at: None, ..part }),
                None => {}
            }
        }

        let page = self.page(commit, source);
        page.put(Part {
            source: source.clone(),
            at: Some(revision.clone()),
            stage: Stage::Rolling(Arc::new(Status::pending())),
        });
        for follower in followers {
            if page.part(&follower.source).is_none() {
                page.put(follower);
            }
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
    fn jobs(&mut self, outbox: &mut Outbox) -> Vec<Job> {
        let mut jobs = Vec::new();
        for page in &mut self.pages {
            if page.is_stale() {
                outbox.changed.extend(page.keeper.clone());
            }
            jobs.extend(page.news(&self.location));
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
