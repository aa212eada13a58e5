//! Objects on their way from the watches into the engine.

use super::{Bridge, State};
use crate::{
    k8s::{Broken, Change, Cluster},
    kinds::Manifest,
    model::{Feed, Key, Object, Role, Unwatched},
};
use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

/// The least time between two early looks for a kind that we do not watch.
const LOOK_AGAIN_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq)]
pub enum FeedState {
    /// It has not finished its first list.
    Listing,
    Watching,
    /// The same as `Listing`, after this error.
    Unlisted(String),
    /// It has been listed, and the view of it is growing stale.
    Broken(String),
    /// The cluster lacks this optional kind, or keeps it from us.
    Unwatched(Unwatched, String),
}

impl FeedState {
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Unlisted(why) | Self::Broken(why) => Some(why),
            Self::Listing | Self::Watching | Self::Unwatched(..) => None,
        }
    }

    /// For an optional kind, any first answer will do.
    pub(super) fn holds_up_the_start(&self, feed: &Feed) -> bool {
        match self {
            Self::Listing => true,
            Self::Unlisted(_) => feed.kind.required,
            Self::Watching | Self::Broken(_) | Self::Unwatched(..) => false,
        }
    }
}

/// A feed of workloads is watched only while the config wants that.
pub async fn follow_feed(bridge: Arc<Bridge>, cluster: Cluster, feed: Feed) {
    if feed.kind.role != Role::Workload {
        return watch(&bridge, &cluster, &feed).await;
    }
    let mut is_wanted = bridge.lock().follows_workloads.subscribe();
    _ = is_wanted.wait_for(Option::is_some).await;
    loop {
        tokio::select! {
            biased;
            _ = is_wanted.wait_for(|it| *it == Some(false)) => {}
            () = watch(&bridge, &cluster, &feed) => {}
        }
        bridge.change(|state, now| state.turn_off(&feed, now));
        _ = is_wanted.wait_for(|it| *it == Some(true)).await;
    }
}

async fn watch(bridge: &Bridge, cluster: &Cluster, feed: &Feed) {
    let mut unreadable = BTreeSet::new();
    let mut next_look = Instant::now();
    let take = |change: Change<Manifest>| {
        if let Change::Put(Manifest {
            object,
            unreadable: Some(why),
            ..
        }) = &change
            && unreadable.insert(object.key.clone())
        {
            warn!(object = %object.key, "an object cannot be read, and counts as failing: {why}");
        }
        if let Change::Put(Manifest { object, .. }) = &change
            && Instant::now() >= next_look
            && bridge.lock().manages_an_absent_kind(object)
        {
            next_look = Instant::now() + LOOK_AGAIN_PAUSE;
            cluster.look_again();
        }
        bridge.change(|state, now| state.take(feed, change, now));
    };
    cluster.watch(feed, take).await;
}

impl State {
    /// Then the kind's CRD, or our permission for it, may have come since we last looked.
    fn manages_an_absent_kind(&self, object: &Object) -> bool {
        let coverage = &self.engine.view().coverage;
        object.managed().iter().any(|child| {
            let feed = coverage.of(child);
            matches!(feed, Err(Unwatched::NoCrd | Unwatched::Forbidden))
        })
    }

    fn take(&mut self, feed: &Feed, change: Change<Manifest>, now: Instant) {
        match change {
            Change::Listing => self.engine.listing(feed),
            Change::Put(manifest) => self.engine.put(*manifest.object, now),
            Change::Delete(gone) => self.delete(&gone.object.key, now),
            Change::Listed => {
                for key in self.engine.listed(feed, now) {
                    self.sinks.statuses.forget(&key);
                }
                self.note_list(feed);
                self.become_ready(now);
            }
            Change::Working => {
                let before = self.feeds.insert(feed.clone(), FeedState::Watching);
                if before != Some(FeedState::Watching) {
                    info!("watching {feed} again");
                }
            }
            Change::Broken(broken) => {
                self.note_error(feed, broken, now);
                self.become_ready(now);
            }
        }
    }

    fn turn_off(&mut self, feed: &Feed, now: Instant) {
        let why = Unwatched::TurnedOff;
        self.engine.unwatched(feed, why, now);
        self.feeds
            .insert(feed.clone(), FeedState::Unwatched(why, why.to_string()));
        self.become_ready(now);
    }

    fn delete(&mut self, key: &Key, now: Instant) {
        self.engine.delete(key, now);
        self.sinks.statuses.forget(key);
    }

    /// An earlier error stands until the watch works too, or it would be logged after each list.
    fn note_list(&mut self, feed: &Feed) {
        let Some(state) = self.feeds.get_mut(feed) else {
            return;
        };
        match state {
            FeedState::Listing => *state = FeedState::Watching,
            FeedState::Unlisted(why) => *state = FeedState::Broken(std::mem::take(why)),
            FeedState::Watching | FeedState::Broken(_) | FeedState::Unwatched(..) => {}
        }
    }

    fn note_error(&mut self, feed: &Feed, broken: Broken, now: Instant) {
        let Some(state) = self.feeds.get_mut(feed) else {
            return;
        };
        let new = match (broken.unwatched, &state) {
            (Some(why), _) if !feed.kind.required => {
                self.engine.unwatched(feed, why, now);
                FeedState::Unwatched(why, broken.message)
            }
            (_, FeedState::Watching | FeedState::Broken(_)) => FeedState::Broken(broken.message),
            (_, FeedState::Listing | FeedState::Unlisted(_)) => FeedState::Unlisted(broken.message),
            (_, FeedState::Unwatched(..)) => return,
        };
        if new == *state {
            return;
        }
        match &new {
            FeedState::Unwatched(Unwatched::NoCrd, _) => {
                info!("not following {feed}: it has no CRD")
            }
            FeedState::Unwatched(_, why) => warn!("not following {feed}: {why}"),
            other => error!("{}; retrying", other.error().unwrap_or_default()),
        }
        *state = new;
    }
}
