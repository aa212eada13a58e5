//! Watches that survive anything, and say what is wrong meanwhile.

use super::{CallError, Cluster, Permission, Seen, call};
use crate::{limits, model::Feed};
use futures_util::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;
use std::{convert::Infallible, fmt::Debug, ops::ControlFlow, pin::pin, time::Duration};
use tokio::time::{Instant, sleep, sleep_until, timeout};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// A watch that has raised no error for this long after its list works.
const PROBATION: Duration = Duration::from_secs(1);
/// The server ends each watch after this many seconds, so a longer silence shows a connection that died unannounced.
const RENEWAL: u32 = 60;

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

    async fn watch_until<B>(
        &self,
        feed: &Feed,
        take: impl FnMut(Change<Seen>) -> ControlFlow<B>,
    ) -> B {
        let permission = Permission::on(feed.kind, "list", feed.namespace.as_deref());
        run(
            self.api(feed),
            None,
            permission,
            |wire| wire.read(feed.kind),
            take,
        )
        .await
    }
}

/// After any error this lists again rather than resuming, so that there is one way to learn what was missed.
///
/// kube's own watcher cannot tell a quiet watch from one that was never answered, and hides that for five minutes.
pub(super) async fn run<K, T, B>(
    api: Api<K>,
    fields: Option<String>,
    list: Permission,
    read: impl Fn(K) -> T,
    take: impl FnMut(Change<T>) -> ControlFlow<B>,
) -> B
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let mut watch = Watch {
        api,
        fields,
        read,
        take,
        retry: FIRST_RETRY,
    };
    loop {
        let (verb, Err(end)) = match watch.list().await {
            Ok(version) => ("watch", watch.follow(version).await),
            Err(end) => ("list", Err(end)),
        };
        let end = match end {
            // 410 only says that we have been away too long, which the list mends.
            End::Failed(error) if error.code == 410 => Ok(()),
            End::Failed(error) => watch.tell(Change::Broken(error.explain(&Permission {
                verb,
                ..list.clone()
            }))),
            enough => Err(enough),
        };
        if let Err(End::Enough(result)) = end {
            return result;
        }
        sleep(watch.retry.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        watch.retry = (watch.retry * 2).min(LAST_RETRY);
    }
}

struct Watch<K, R, F> {
    api: Api<K>,
    fields: Option<String>,
    read: R,
    take: F,
    retry: Duration,
}

enum End<B> {
    /// The caller wants no more changes.
    Enough(B),
    Failed(CallError),
}

impl<B> From<CallError> for End<B> {
    fn from(error: CallError) -> Self {
        Self::Failed(error)
    }
}

impl<K, T, B, R, F> Watch<K, R, F>
where
    K: Resource + Clone + DeserializeOwned + Debug,
    R: Fn(K) -> T,
    F: FnMut(Change<T>) -> ControlFlow<B>,
{
    fn tell(&mut self, change: Change<T>) -> Result<(), End<B>> {
        (self.take)(change)
            .break_value()
            .map_or(Ok(()), |result| Err(End::Enough(result)))
    }

    /// Shows every object, and returns the resource version to watch from.
    async fn list(&mut self) -> Result<String, End<B>> {
        self.tell(Change::Listing)?;
        let mut params = ListParams {
            field_selector: self.fields.clone(),
            ..Default::default()
        }
        .limit(limits::LIST_PAGE);
        loop {
            let page = call(self.api.list(&params)).await?;
            page.items
                .into_iter()
                .try_for_each(|object| self.tell(Change::Put((self.read)(object))))?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = required(page.metadata.resource_version)?;
                return self.tell(Change::Listed).map(|()| version);
            }
        }
    }

    /// Shows every change after `version`, renewing the watch each time that the server ends it.
    async fn follow(&mut self, mut version: String) -> Result<Infallible, End<B>> {
        let params = WatchParams {
            field_selector: self.fields.clone(),
            ..Default::default()
        }
        .timeout(RENEWAL);
        let silence = Duration::from_secs(RENEWAL.into()) + limits::API_CALL;
        let mut proven = false;
        loop {
            let started = Instant::now();
            let mut events = pin!(call(self.api.watch(&params, &version)).await?);
            loop {
                let event =
                    match timeout(if proven { silence } else { PROBATION }, events.next()).await {
                        Ok(Some(event)) => Some(event.map_err(CallError::from)?),
                        Ok(None) => break,
                        Err(_) if proven => {
                            return Err(CallError::silent("a watch has fallen silent").into());
                        }
                        Err(_) => None,
                    };
                let change = match event {
                    Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                        version = required(object.resource_version())?;
                        Some(Change::Put((self.read)(object)))
                    }
                    Some(WatchEvent::Deleted(object)) => {
                        version = required(object.resource_version())?;
                        Some(Change::Delete((self.read)(object)))
                    }
                    Some(WatchEvent::Bookmark(bookmark)) => {
                        version = bookmark.metadata.resource_version;
                        None
                    }
                    Some(WatchEvent::Error(status)) => {
                        return Err(CallError::from(kube::Error::Api(status)).into());
                    }
                    None => None,
                };
                if !proven {
                    (proven, self.retry) = (true, FIRST_RETRY);
                    self.tell(Change::Working)?;
                }
                change.map_or(Ok(()), |change| self.tell(change))?;
            }
            // A server or proxy that ends each watch at once must not be called in a tight loop.
            sleep_until(started + FIRST_RETRY).await;
        }
    }
}

fn required(version: Option<String>) -> Result<String, CallError> {
    version
        .filter(|version| !version.is_empty())
        .ok_or_else(|| CallError::silent("its answer has no resourceVersion"))
}
