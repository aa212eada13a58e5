//! Where one source stands with one push.

use crate::{
    api::{State, Why},
    engine::{
        fetch::{Arrival, Fetch},
        requests::Requests,
    },
    git::Revision,
    model::{Key, View},
    report::{SILENCE, Span, Target, no_answer},
};
use std::{sync::Arc, time::Instant};

pub enum Source {
    Fetching(Box<Fetch>),
    Fetched(Box<Fetched>),
    /// Failed or skipped.
    Closed(Box<Target>),
}

pub struct Fetched {
    pub revision: Option<Revision>,
    pub arrival: Arrival,
    pub at: Instant,
}

impl Source {
    pub fn target(
        &self,
        key: &Key,
        started: Instant,
        view: &View,
        requests: &Requests,
        now: Instant,
    ) -> Target {
        let (mut target, ended) = match self {
            Self::Fetched(fetched) => (
                Target::new(key, State::Fetched).at(fetched.revision.as_ref()),
                Some(fetched.at),
            ),
            Self::Closed(target) => (Target::clone(target), None),
            Self::Fetching(fetch) => {
                let mut pending = Target::new(key, State::Pending);
                pending.why = why_unfetched(key, fetch, view, requests, now);
                (pending, None)
            }
        };
        target.span = Span {
            waited: None,
            began: Some(started),
            ended,
        };
        target
    }
}

fn why_unfetched(
    key: &Key,
    fetch: &Fetch,
    view: &View,
    requests: &Requests,
    now: Instant,
) -> Option<Arc<Why>> {
    if let Some(error) = requests.error(key) {
        return Some(Arc::new(error.into()));
    }
    let unanswered = requests.unanswered_since(key);
    let is_idle = view.get(key).is_some_and(|source| !source.in_pass);
    if is_idle && unanswered.is_some_and(|since| since + SILENCE <= now) {
        return Some(Arc::new(no_answer(key.kind)));
    }
    // Until the source has answered us, a failure is an old one.
    if !fetch.has_missed() {
        return None;
    }
    if let Some(failure) = view.failure(key) {
        return Some(failure.why.clone());
    }
    let server = view.get(key)?.origin.as_ref()?.medium.server();
    let message = format!("the {server} does not give this commit yet");
    Some(Arc::new(Why::new("CommitNotSeen", message)))
}
