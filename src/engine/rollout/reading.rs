//! Who reads a rollout's verdict.

use super::{Selection, Verdict};
use crate::{
    engine::progress::Progress,
    report::{Id, Target, news::Audience},
};
use std::sync::Arc;

/// The readers who have one selection share one verdict.
pub struct Reading {
    pub selection: Selection,
    pub readers: Vec<Reader>,
    progress: Progress,
    latest: Option<Arc<Verdict>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Push {
        id: Id,
        waits: bool,
    },
    /// These stay until nothing is left to follow.
    Audience(Audience),
}

/// A verdict for one reader, and what is new in it.
pub struct Delivery {
    pub reader: Reader,
    pub verdict: Arc<Verdict>,
    pub news: Arc<[Target]>,
}

impl Reading {
    pub fn new(selection: Selection) -> Self {
        Self {
            selection,
            readers: Vec::new(),
            progress: Progress::default(),
            latest: None,
        }
    }

    /// Returns what the other waiters have been told so far.
    pub fn add(&mut self, reader: Reader) -> Option<Arc<[Target]>> {
        self.readers.push(reader);
        if self.progress.is_empty() {
            return None;
        }
        Some(self.latest.as_ref()?.targets.clone())
    }

    /// Lets go of the readers for whom this verdict is the last.
    pub fn deliver(&mut self, verdict: Arc<Verdict>, deliveries: &mut Vec<Delivery>) {
        let has_waiter = self
            .readers
            .iter()
            .any(|reader| matches!(reader, Reader::Push { waits: true, .. }));
        let mut news = Vec::new();
        if has_waiter {
            news.extend(
                verdict
                    .targets
                    .iter()
                    .filter_map(|target| self.progress.news(target)),
            );
        }
        let news: Arc<[Target]> = news.into();
        self.readers.retain(|&reader| {
            let is_push = matches!(reader, Reader::Push { .. });
            let is_last = if is_push {
                verdict.outcome.is_some()
            } else {
                verdict.is_over
            };
            if is_push || is_last {
                deliveries.push(Delivery {
                    reader,
                    verdict: verdict.clone(),
                    news: news.clone(),
                });
            }
            !is_last
        });
        self.latest = Some(verdict);
    }
}
