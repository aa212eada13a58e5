//! One list, and the watch that follows it.
//!
//! kube's own watcher cannot tell a quiet watch from one that was never answered, and hides that
//! for five minutes.

use super::{Cluster, Permission, call::CallError, paging::Paging};
use crate::{model::Unwatched, support::limits};
use kube::{
    api::{ListParams, WatchEvent, WatchParams},
    core::{ListMeta, Request},
};
use serde::{Deserialize, de::DeserializeOwned};
use std::{convert::Infallible, mem, ops::ControlFlow, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::io::StreamReader;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest pause after an error that someone is waiting to see mended.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A watch that has raised no error for this long after its list works.
const PROBATION: Duration = Duration::from_secs(1);
/// The server ends each watch after this time, so a longer silence shows a dead connection.
pub const RENEWAL: Duration = Duration::from_secs(60);

pub enum Change<T> {
    /// Every object is about to be shown; those that are not by `Listed` are gone.
    Listing,
    Listed,
    Put(T),
    Delete(T),
    Working,
    Broken(Broken),
}

pub struct Broken {
    /// What to mend.
    pub message: String,
    /// Set if the cause is the way that the cluster is set up.
    pub unwatched: Option<Unwatched>,
}

pub trait Watched: DeserializeOwned + Send + 'static {
    fn resource_version(&self) -> Option<String>;
}

#[derive(Deserialize)]
pub struct Page<T> {
    pub metadata: ListMeta,
    pub items: Option<Vec<T>>,
}

pub struct Watch<'a, F> {
    pub cluster: &'a Cluster,
    pub fields: Option<String>,
    /// If this is set: only the objects that have this label, and only their metadata.
    pub label: Option<&'static str>,
    pub renewal: Duration,
    /// For messages.
    pub permission: Permission,
    /// Hears each change, until it has had enough.
    pub take: F,
    /// How many rounds in a row have failed.
    pub failures: u32,
}

/// How a round of list and watch has ended.
pub enum End<B> {
    /// The caller wants no more changes.
    Enough(B),
    Failed {
        verb: &'static str,
        error: CallError,
    },
}

impl<F> Watch<'_, F> {
    pub fn tell<T, B>(&mut self, change: Change<T>) -> Result<(), End<B>>
    where
        F: FnMut(Change<T>) -> ControlFlow<B>,
    {
        match (self.take)(change) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(result) => Err(End::Enough(result)),
        }
    }

    /// Shows every object, and returns the resource version to watch from.
    pub async fn list<T: Watched, B>(&mut self, collection: &Request) -> Result<String, End<B>>
    where
        F: FnMut(Change<T>) -> ControlFlow<B>,
    {
        let failed = |error| End::Failed {
            verb: "list",
            error,
        };
        self.tell(Change::Listing)?;
        let params = ListParams {
            field_selector: self.fields.clone(),
            label_selector: self.label.map(str::to_owned),
            ..Default::default()
        };
        let mut params = params.limit(limits::LIST_PAGE);
        let mut paging = Paging::begin();
        loop {
            let request = match self.label {
                Some(_) => collection.list_metadata(&params),
                None => collection.list(&params),
            };
            let request = request.map_err(|error| failed(error.into()))?;
            let page: Page<T> = self.cluster.page(request).await.map_err(failed)?;
            for object in page.items.into_iter().flatten() {
                self.tell(Change::Put(object))?;
            }
            params.continue_token = paging.next(page.metadata.continue_).map_err(failed)?;
            if params.continue_token.is_none() {
                return required(page.metadata.resource_version).map_err(failed);
            }
        }
    }

    /// Says that the list is whole, and shows every change after its `version`.
    pub async fn follow<T: Watched, B>(
        &mut self,
        collection: &Request,
        mut version: String,
    ) -> Result<Infallible, End<B>>
    where
        F: FnMut(Change<T>) -> ControlFlow<B>,
    {
        let failed = |error| End::Failed {
            verb: "watch",
            error,
        };
        self.tell(Change::Listed)?;
        let params = WatchParams {
            field_selector: self.fields.clone(),
            label_selector: self.label.map(str::to_owned),
            ..Default::default()
        };
        let params = params.timeout(u32::try_from(self.renewal.as_secs()).unwrap_or(u32::MAX));
        let mut is_working = false;
        loop {
            let started = Instant::now();
            let request = match self.label {
                Some(_) => collection.watch_metadata(&params, &version),
                None => collection.watch(&params, &version),
            };
            let request = request.map_err(|error| failed(error.into()))?;
            let body = self.cluster.open(request).await.map_err(failed)?;
            let mut events = StreamReader::new(Box::pin(body));
            let mut line = Vec::new();
            loop {
                let patience = if is_working {
                    self.renewal + limits::API_CALL
                } else {
                    PROBATION
                };
                let room = limits::WATCH_EVENT.saturating_sub(line.len());
                let mut rest = (&mut events).take(room as u64);
                let change = match timeout(patience, rest.read_until(b'\n', &mut line)).await {
                    Ok(Ok(_)) if line.ends_with(b"\n") => {
                        read_event(&mem::take(&mut line), &mut version).map_err(failed)?
                    }
                    Ok(Ok(_)) if line.len() >= limits::WATCH_EVENT => {
                        let most = limits::WATCH_EVENT >> 20;
                        let message = format!("a watch has sent an event of over {most} MiB");
                        return Err(failed(CallError::unanswered(message)));
                    }
                    // The server has ended it, or the connection has broken: go on from `version`.
                    Ok(_) => break,
                    Err(_) if is_working => {
                        return Err(failed(CallError::unanswered("a watch has fallen silent")));
                    }
                    Err(_) => None,
                };
                if !is_working {
                    is_working = true;
                    self.failures = 0;
                    self.tell(Change::Working)?;
                }
                if let Some(change) = change {
                    self.tell(change)?;
                }
            }
            // A server or proxy that ends each watch at once must not be called in a tight loop.
            sleep_until(started + FIRST_PAUSE).await;
        }
    }

    /// Tells of a round that has failed. After any error we list again rather than resume, so that
    /// there is one way to learn what was missed.
    pub fn report<T, B>(&mut self, verb: &'static str, error: &CallError) -> ControlFlow<B>
    where
        F: FnMut(Change<T>) -> ControlFlow<B>,
    {
        self.failures = self.failures.saturating_add(1);
        let unwatched = match error.code {
            // We have only been away too long, which one list mends. If it does not, that is a fault.
            Some(410) if self.failures == 1 => return ControlFlow::Continue(()),
            Some(403) => Some(Unwatched::Forbidden),
            Some(404) => Some(Unwatched::NoCrd),
            _ => None,
        };
        let message = error.explain(&Permission {
            verb,
            ..self.permission.clone()
        });
        (self.take)(Change::Broken(Broken { message, unwatched }))
    }

    /// How long to wait before the next round: doubling up to `longest`, or as the server has
    /// asked.
    pub fn pause(&self, error: &CallError, longest: Duration) -> Duration {
        let doubled = FIRST_PAUSE * 2_u32.pow(self.failures.saturating_sub(1).min(16));
        let jittered = doubled.min(longest).mul_f64(0.75 + fastrand::f64() / 2.0);
        jittered.max(error.retry_after.unwrap_or_default())
    }
}

fn read_event<T: Watched>(
    line: &[u8],
    version: &mut String,
) -> Result<Option<Change<T>>, CallError> {
    let event = serde_json::from_slice::<WatchEvent<T>>(line)
        .map_err(|_| CallError::unanswered("a watch has sent what is no event"))?;
    match event {
        WatchEvent::Added(object) | WatchEvent::Modified(object) => {
            *version = required(object.resource_version())?;
            Ok(Some(Change::Put(object)))
        }
        WatchEvent::Deleted(object) => {
            *version = required(object.resource_version())?;
            Ok(Some(Change::Delete(object)))
        }
        WatchEvent::Bookmark(bookmark) => {
            *version = bookmark.metadata.resource_version;
            Ok(None)
        }
        WatchEvent::Error(status) => Err((*status).into()),
    }
}

fn required(version: Option<String>) -> Result<String, CallError> {
    match version {
        Some(version) if !version.is_empty() => Ok(version),
        _ => Err(CallError::unanswered("its answer has no resourceVersion")),
    }
}
