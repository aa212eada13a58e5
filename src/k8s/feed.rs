//! Watching one kind, in whichever version the cluster serves, whatever happens.

use super::{
    Broken, Change, Cluster, Permission,
    call::CallError,
    collection,
    watch::{self, End, Watch, Watched},
};
use crate::{
    kinds::{Item, Manifest},
    model::{Feed, Role},
};
use std::{convert::Infallible, ops::ControlFlow, time::Duration};
use tokio::time::{sleep, timeout};

/// Most clusters lack a kind or two for good, so we come to look for those rarely.
const LONGEST_PAUSE_IF_ABSENT: Duration = Duration::from_secs(300);
/// A dozen further watches that were renewed each minute would be most of what an idle bridge does.
/// This is the most that kube allows.
const SLOW_RENEWAL: Duration = Duration::from_secs(290);

impl Watched for Item {
    fn resource_version(&self) -> Option<String> {
        self.resource_version().cloned()
    }
}

/// A workload has the labels of a Kustomization or of a release, and no selector can ask for one or
/// the other. So the API server sends all, and one with neither does not exist for us.
fn read(change: Change<Item>, feed: &Feed) -> Change<Manifest> {
    match change {
        Change::Put(item) => {
            let manifest = item.into_manifest(feed.kind);
            if feed.kind.role == Role::Workload && manifest.object.owner.is_none() {
                Change::Delete(manifest)
            } else {
                Change::Put(manifest)
            }
        }
        Change::Delete(item) => Change::Delete(item.into_manifest(feed.kind)),
        Change::Listing => Change::Listing,
        Change::Listed => Change::Listed,
        Change::Working => Change::Working,
        Change::Broken(broken) => Change::Broken(broken),
    }
}

impl Cluster {
    /// Reports a feed's changes for ever.
    pub async fn watch(&self, feed: &Feed, mut take: impl FnMut(Change<Manifest>)) -> Infallible {
        let take = |change| {
            take(change);
            ControlFlow::Continue(())
        };
        self.watch_until(feed, take).await
    }

    /// Everything in a feed, once.
    pub async fn list(&self, feed: &Feed) -> Result<Vec<Manifest>, Broken> {
        let mut all = Vec::new();
        let take = |change: Change<Manifest>| match change {
            Change::Put(manifest) => {
                all.push(manifest);
                ControlFlow::Continue(())
            }
            Change::Listed => ControlFlow::Break(Ok(())),
            Change::Broken(broken) => ControlFlow::Break(Err(broken)),
            Change::Listing | Change::Delete(_) | Change::Working => ControlFlow::Continue(()),
        };
        self.watch_until(feed, take).await?;
        Ok(all)
    }

    /// Has the watches whose kind is absent or forbidden try again now.
    pub fn look_again(&self) {
        self.look_again.notify_waiters();
    }

    async fn watch_until<B, F>(&self, feed: &Feed, mut take: F) -> B
    where
        F: FnMut(Change<Manifest>) -> ControlFlow<B>,
    {
        let mut watch = Watch {
            cluster: self,
            fields: None,
            label: feed
                .kind
                .managed_by
                .and_then(|owner| Some(owner.owner_labels?.1)),
            renewal: if feed.kind.required {
                watch::RENEWAL
            } else {
                SLOW_RENEWAL
            },
            permission: Permission::on(feed.kind, "list", feed.namespace.as_deref()),
            take: |change| take(read(change, feed)),
            failures: 0,
        };
        loop {
            let (verb, error) = match self.round(feed, &mut watch).await {
                End::Enough(result) => return result,
                End::Failed { verb, error } => (verb, error),
            };
            if let ControlFlow::Break(result) = watch.report(verb, &error) {
                return result;
            }
            if !feed.kind.required && matches!(error.code, Some(403 | 404)) {
                let pause = watch
                    .pause(&error, LONGEST_PAUSE_IF_ABSENT)
                    .max(watch::LONGEST_PAUSE);
                _ = timeout(pause, self.look_again.notified()).await;
            } else {
                sleep(watch.pause(&error, watch::LONGEST_PAUSE)).await;
            }
        }
    }

    /// Lists the newest version that is served, and watches it until that fails.
    async fn round<B, F>(&self, feed: &Feed, watch: &mut Watch<'_, F>) -> End<B>
    where
        F: FnMut(Change<Item>) -> ControlFlow<B>,
    {
        let mut end = End::Failed {
            verb: "list",
            error: CallError::unanswered("no version"),
        };
        for version in feed.kind.versions {
            let collection = collection(feed.kind, version, feed.namespace.as_deref());
            end = match watch.list(&collection).await {
                Ok(listed) => {
                    self.versions.lock().insert(feed.kind, version);
                    let Err(end) = watch.follow(&collection, listed).await;
                    return end;
                }
                Err(end) => end,
            };
            if !matches!(&end, End::Failed { error, .. } if error.code == Some(404)) {
                break;
            }
        }
        end
    }
}
