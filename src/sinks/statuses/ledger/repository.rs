//! The commits of one repository, as its sources move from one to the next.

use super::{
    Event,
    record::{Part, Record, Stage},
};
use crate::{
    git::{Commit, Location, Revision},
    model::Key,
    report::Id,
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
/// Commits that wait for the verdict on a later one. One more closes the oldest without it.
pub const OVERTAKEN: usize = 32;

pub struct Repository {
    location: Location,
    /// Oldest first.
    records: Vec<Record>,
}

impl Repository {
    pub fn new(location: Location) -> Self {
        Self {
            location,
            records: Vec::with_capacity(1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn take(
        &mut self,
        source: &Key,
        revision: &Revision,
        event: Event,
        now: Instant,
    ) -> Vec<Job> {
        let Some(commit) = revision.commit() else {
            return Vec::new();
        };
        let is_new_source = self.present(source).is_none();
        let needs_sweep = is_new_source && self.find(&commit).is_none();
        let was_found = matches!(event, Event::Found(_));

        match event {
            Event::Started(id) => self.start(source, revision, &commit, Some(id), now),
            Event::Ended(verdict) | Event::Found(verdict) => {
                if is_new_source || was_found {
                    self.start(source, revision, &commit, None, now);
                }
                self.end(source, revision, &commit, verdict);
            }
            Event::Overtook(skipped) => self.skip(source, revision, &skipped),
        }

        let mut jobs = self.jobs();
        if was_found {
            for job in &mut jobs {
                if let Task::Write(_, occasion) = &mut job.task {
                    *occasion = Occasion::Found;
                }
            }
        }
        if needs_sweep && let Some(record) = self.find(&commit) {
            jobs.push(job(&self.location, record, Task::Sweep));
        }
        jobs
    }

    /// The leftover shares the verdict of every source that is where this one is.
    pub fn close_leftover(&mut self, source: &Key, leftover: &Commit) -> Vec<Job> {
        let Some((record, _)) = self.present(source) else {
            return Vec::new();
        };
        for part in record.parts().to_vec() {
            if let Some(revision) = &part.at {
                self.skip(&part.source, revision, leftover);
            }
        }
        self.jobs()
    }

    pub fn forget(&mut self, source: &Key) -> Vec<Job> {
        for record in &mut self.records {
            let Some(part) = record.part(source) else {
                continue;
            };
            let verdict = match &part.stage {
                Stage::Expected { .. } | Stage::Overdue => {
                    record.remove(source);
                    continue;
                }
                Stage::Rolling(_) => {
                    let mut gone = Status::new(State::NotDeployed, "not deployed");
                    gone.add_detail(&format!("{source} was deleted, or has another URL"));
                    Arc::new(gone)
                }
                Stage::Overtaken { by, verdict } => last_word(by, verdict.as_ref()),
                Stage::Ended(verdict) => verdict.clone(),
            };
            record.put(Part {
                source: source.clone(),
                at: None,
                stage: Stage::Ended(verdict),
            });
        }
        self.jobs()
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Job> {
        for record in &mut self.records {
            record.advance(|part| match part.stage {
                Stage::Expected { until } if until <= now => Some(Stage::Overdue),
                _ => None,
            });
        }
        self.jobs()
    }

    /// The source has moved to this revision, which takes over whatever it had left open.
    fn start(
        &mut self,
        source: &Key,
        revision: &Revision,
        commit: &Commit,
        id: Option<Id>,
        now: Instant,
    ) {
        let followers = match self.find(commit) {
            Some(_) => Vec::new(),
            None => self.followers(source, now),
        };
        for record in &mut self.records {
            let Some(part) = record.part(source) else {
                continue;
            };
            let stage = match &part.stage {
                Stage::Ended(verdict)
                | Stage::Overtaken {
                    verdict: Some(verdict),
                    ..
                } => Stage::Ended(verdict.clone()),
                _ => Stage::Overtaken {
                    by: revision.clone(),
                    verdict: None,
                },
            };
            record.put(Part {
                source: source.clone(),
                at: None,
                stage,
            });
        }

        let record = self.record(commit, source);
        record.put(Part {
            source: source.clone(),
            at: Some(revision.clone()),
            stage: Stage::Rolling(id),
        });
        for follower in followers {
            record.put(follower);
        }
    }

    /// The parts of the sources that should come to wherever this one goes next: those that are at
    /// its present revision, and those that have yet to reach even that.
    fn followers(&self, source: &Key, now: Instant) -> Vec<Part> {
        let Some((record, ours)) = self.present(source) else {
            return Vec::new();
        };
        let mut followers = Vec::new();
        for part in record.parts() {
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

    fn end(&mut self, source: &Key, revision: &Revision, commit: &Commit, verdict: Status) {
        if let Some(part) = self.find(commit).and_then(|record| record.part(source))
            && let Stage::Ended(earlier) = &part.stage
            && verdict.repeats(earlier)
        {
            return;
        }

        let inherited = Arc::new(verdict.inherited_from(revision));
        for record in &mut self.records {
            record.advance(|part| match &part.stage {
                Stage::Overtaken { by, .. } if part.source == *source && by == revision => {
                    Some(Stage::Overtaken {
                        by: by.clone(),
                        verdict: Some(inherited.clone()),
                    })
                }
                _ => None,
            });
        }

        let record = self.record(commit, source);
        let at = record.part(source).and_then(|part| part.at.clone());
        record.put(Part {
            source: source.clone(),
            at,
            stage: Stage::Ended(Arc::new(verdict)),
        });
    }

    /// The source came to `revision` without showing us `skipped`.
    fn skip(&mut self, source: &Key, revision: &Revision, skipped: &Commit) {
        let known = self.find(skipped).and_then(|record| record.part(source));
        if known.is_some() {
            return;
        }
        let verdict = match self.present(source) {
            Some((_, part)) if part.at.as_ref() == Some(revision) => match &part.stage {
                Stage::Ended(verdict) => Some(Arc::new(verdict.inherited_from(revision))),
                _ => None,
            },
            _ => None,
        };
        self.record(skipped, source).put(Part {
            source: source.clone(),
            at: None,
            stage: Stage::Overtaken {
                by: revision.clone(),
                verdict,
            },
        });
    }

    /// Gives a job for each status that has changed, and drops the records that are done with.
    fn jobs(&mut self) -> Vec<Job> {
        let waiting = self.records.iter_mut().rev();
        let waiting = waiting.filter(|record| !record.is_present() && record.is_open());
        for record in waiting.skip(OVERTAKEN) {
            record.advance(|part| match &part.stage {
                Stage::Expected { .. } => Some(Stage::Overdue),
                Stage::Overtaken { by, verdict } => {
                    Some(Stage::Ended(last_word(by, verdict.as_ref())))
                }
                _ => None,
            });
        }

        let mut jobs = Vec::new();
        for record in &mut self.records {
            if let Some((status, occasion)) = record.news() {
                jobs.push(job(&self.location, record, Task::Write(status, occasion)));
            }
        }
        self.records
            .retain(|record| record.is_present() || record.is_open());
        jobs
    }

    /// The commit that the source is at, and its part in it.
    fn present(&self, source: &Key) -> Option<(&Record, &Part)> {
        self.records.iter().find_map(|record| {
            let part = record.part(source)?;
            part.at.as_ref()?;
            Some((record, part))
        })
    }

    fn find(&self, commit: &Commit) -> Option<&Record> {
        self.records.iter().find(|record| record.commit == *commit)
    }

    /// Finds the commit's record, or begins it.
    fn record(&mut self, commit: &Commit, source: &Key) -> &mut Record {
        let is_it = |record: &Record| record.commit == *commit;
        let index = self.records.iter().position(is_it).unwrap_or_else(|| {
            self.records
                .push(Record::new(commit.clone(), source.clone()));
            self.records.len() - 1
        });
        &mut self.records[index]
    }
}

/// The verdict on an overtaken commit that can wait no longer.
fn last_word(by: &Revision, verdict: Option<&Arc<Status>>) -> Arc<Status> {
    match verdict {
        Some(verdict) => verdict.clone(),
        None => Arc::new(Status::superseded(by)),
    }
}

fn job(location: &Location, record: &Record, task: Task) -> Job {
    Job {
        location: location.clone(),
        source: record.first_source.clone(),
        commit: record.commit.clone(),
        task,
    }
}
