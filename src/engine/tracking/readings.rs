//! The pushes that read a tracker's verdicts.

use crate::{
    api::State,
    config::Scope,
    engine::progress::Progress,
    judge::{Forgotten, Question, Selection, Verdict},
    model::{Revisions, Role},
    report::{Id, Target},
};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Reader {
    pub push: Id,
    pub waits: bool,
    /// It wants what has failed tried again.
    pub retries: bool,
}

/// A push that has come to read a tracker.
pub struct Attached {
    pub tracker: Id,
    /// What the other waiters with its question have been told so far.
    pub told: Option<Arc<[Arc<Target>]>>,
}

/// A verdict for one push, and what is new in it.
pub struct Delivery {
    pub push: Id,
    pub verdict: Arc<Verdict>,
    pub news: Arc<[Arc<Target>]>,
}

#[derive(Default)]
pub struct Readings(Vec<Reading>);

/// The readers who have one question and one selection share one verdict.
struct Reading {
    question: Question,
    selection: Selection,
    readers: Vec<Reader>,
    progress: Progress,
    latest: Option<Arc<Verdict>>,
}

impl Readings {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, revision: Revisions) -> bool {
        self.0
            .iter()
            .any(|reading| reading.question.revision == revision)
    }

    pub fn scopes(&self) -> impl Iterator<Item = &Arc<Scope>> {
        self.0.iter().map(|reading| &reading.selection.scope)
    }

    /// Returns what the other waiters have been told so far.
    pub fn add(
        &mut self,
        reader: Reader,
        question: Question,
        selection: &Selection,
    ) -> Option<Arc<[Arc<Target>]>> {
        let is_shared = |it: &&mut Reading| it.question == question && it.selection == *selection;
        let Some(reading) = self.0.iter_mut().find(is_shared) else {
            self.0.push(Reading {
                question,
                selection: selection.clone(),
                readers: vec![reader],
                progress: Progress::default(),
                latest: None,
            });
            return None;
        };
        reading.readers.push(reader);
        let latest = reading
            .latest
            .as_ref()
            .filter(|_| !reading.progress.is_empty())?;
        Some(latest.targets.as_slice().into())
    }

    pub fn remove(&mut self, push: Id) {
        self.0.retain_mut(|reading| {
            reading.readers.retain(|reader| reader.push != push);
            !reading.readers.is_empty()
        });
    }

    pub fn move_on(&mut self, forgotten: &Forgotten) {
        for reading in &mut self.0 {
            if reading.question.revision == forgotten.revision {
                reading.question = Question::skipped(forgotten.next);
            }
        }
    }

    /// Lets go of the readers who have their outcome.
    pub fn deliver(
        &mut self,
        verdict: &mut impl FnMut(Question, &Selection) -> Verdict,
    ) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        self.0.retain_mut(|reading| {
            let mut verdict = verdict(reading.question, &reading.selection);
            if verdict.is_doubted {
                verdict.outcome = None;
            }
            let mut news = Vec::new();
            if reading.readers.iter().any(|reader| reader.waits) {
                let targets = verdict.targets.iter().map(|it| as_progress(it, &verdict));
                news.extend(targets.filter_map(|it| reading.progress.news(&it)));
            }
            let (verdict, news) = (Arc::new(verdict), Arc::from(news));
            deliveries.extend(reading.readers.iter().map(|reader| Delivery {
                push: reader.push,
                verdict: verdict.clone(),
                news: Arc::clone(&news),
            }));
            reading.latest.insert(verdict).outcome.is_none()
        });
        self.0.shrink_to_fit();
        deliveries
    }
}

/// A workload that is given time to show a repair has not failed again yet.
fn as_progress(target: &Arc<Target>, verdict: &Verdict) -> Arc<Target> {
    let mut target = target.clone();
    if verdict.is_doubted && target.key.kind.role == Role::Workload && target.state == State::Failed
    {
        Arc::make_mut(&mut target).state = State::Checking;
    }
    target
}
