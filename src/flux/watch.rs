//! Watches that survive anything, and say what is wrong meanwhile.

use super::{CallError, Cluster, Permission, Seen};
use crate::{cluster::Feed, limits};
use futures_util::StreamExt;
use kube::{
    Api, Resource,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use std::{convert::Infallible, fmt::Debug, ops::ControlFlow, pin::pin, time::Duration};
use tokio::time::{sleep, timeout};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// A watch that has raised no error for this long after its list works.
const PROBATION: Duration = Duration::from_secs(1);

pub enum Change<T> {
    /// Every object is about to be shown; those that are not by `Listed` are gone.
    Listing,
    Listed,
    Put(T),
    Delete(T),
    Working,
    Broken(String),
}

impl Cluster {
    /// Reports a feed's changes for ever.
    pub async fn watch(&self, feed: &Feed, mut take: impl FnMut(Change<Seen>)) {
        self.watch_until::<Infallible>(feed, |change| {
            take(change);
            ControlFlow::Continue(())
        })
        .await;
    }

    /// Everything in a feed, once.
    pub async fn list(&self, feed: &Feed) -> Result<Vec<Seen>, String> {
        let mut all = Vec::new();
        let take = |change| match change {
            Change::Put(seen) => {
                all.push(seen);
                ControlFlow::Continue(())
            }
            Change::Listed => ControlFlow::Break(Ok(())),
            Change::Broken(why) => ControlFlow::Break(Err(why)),
            _ => ControlFlow::Continue(()),
        };
        self.watch_until(feed, take).await.map(|()| all)
    }

    async fn watch_until<B>(&self, feed: &Feed, take: impl FnMut(Change<Seen>) -> ControlFlow<B>) -> B {
        let permission = Permission::on(feed.kind, "list", feed.namespace.as_deref());
        run(self.api(feed), watcher::Config::default(), permission, |wire| wire.read(feed.kind), take).await
    }
}

/// After any error this lists again rather than resuming, so that there is one way to learn what was missed.
pub(super) async fn run<K, T, B>(
    api: Api<K>,
    config: watcher::Config,
    list: Permission,
    read: impl Fn(K) -> T,
    mut take: impl FnMut(Change<T>) -> ControlFlow<B>,
) -> B
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut retry = FIRST_RETRY;
    loop {
        let mut events = pin!(watcher::watcher(api.clone(), config.clone().page_size(limits::LIST_PAGE)));
        let (mut listing, mut proven) = (true, false);
        let error = loop {
            let patience = if listing {
                limits::API_CALL
            } else if proven {
                Duration::MAX
            } else {
                PROBATION
            };
            let change = match timeout(patience, events.next()).await {
                Ok(Some(Ok(Event::Init))) => Change::Listing,
                Ok(Some(Ok(Event::InitApply(object)))) => Change::Put(read(object)),
                Ok(Some(Ok(Event::InitDone))) => Change::Listed,
                Ok(Some(Ok(Event::Apply(object)))) => Change::Put(read(object)),
                Ok(Some(Ok(Event::Delete(object)))) => Change::Delete(read(object)),
                Err(_) if !listing => Change::Working,
                Ok(Some(Err(error))) => break describe(error),
                Err(_) | Ok(None) => break CallError::timeout(),
            };
            let was_listing = listing;
            listing = matches!(change, Change::Listing) || (listing && !matches!(change, Change::Listed));
            let proof = (!was_listing && !proven).then_some(Change::Working);
            if proof.is_some() {
                (proven, retry) = (true, FIRST_RETRY);
            }
            if let ControlFlow::Break(result) = proof.into_iter().chain([change]).try_for_each(&mut take) {
                return result;
            }
        };
        // 410 only says that we have been away too long, which the list mends.
        let attempt = Permission { verb: if listing { "list" } else { "watch" }, ..list.clone() };
        if error.code != 410
            && let ControlFlow::Break(result) = take(Change::Broken(error.explain(&attempt)))
        {
            return result;
        }
        sleep(retry.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        retry = (retry * 2).min(LAST_RETRY);
    }
}

fn describe(error: watcher::Error) -> CallError {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        other => CallError::silent(other.to_string()),
    }
}
