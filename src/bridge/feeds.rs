//! What flows into the bridge by itself: Flux's objects, the config and the keys.

use super::{Bridge, State};
use crate::{
    config::{Config, KeySource, reload},
    k8s::{Change, Cluster, ConfigMapName, Seen},
    model::{Feed, Key},
};
use std::{collections::BTreeSet, ops::ControlFlow, path::PathBuf, sync::Arc, time::Instant};
use tracing::{error, info, warn};

#[derive(Default)]
pub struct FeedState {
    /// It has listed its objects at least once.
    pub listed: bool,
    pub error: Option<String>,
    /// During a relist: the sources that we could not have asked for a push while the watch was down.
    missed: Option<BTreeSet<Key>>,
}

impl FeedState {
    pub fn is_healthy(&self) -> bool {
        self.listed && self.error.is_none()
    }
}

pub async fn follow_feed(bridge: Arc<Bridge>, cluster: Cluster, feed: Feed) {
    let mut warned = BTreeSet::new();
    cluster
        .watch(&feed, |change| {
            if let Change::Put(Seen::Unreadable(key, why)) = &change
                && warned.insert(key.clone())
            {
                warn!(object = %key, "ignoring an object that cannot be read: {why}");
            }
            bridge.change(|state, now| state.take(&feed, change, now));
        })
        .await;
}

impl State {
    fn take(&mut self, feed: &Feed, change: Change<Seen>, now: Instant) {
        let Some(state) = self.feeds.get_mut(feed) else {
            return;
        };
        match change {
            Change::Listing => {
                self.engine.listing(feed);
                if state.listed {
                    state.missed.get_or_insert_default();
                }
            }
            Change::Put(Seen::Object(object)) => {
                let key = object.key.clone();
                if self.engine.put(*object, now)
                    && let Some(missed) = &mut state.missed
                {
                    missed.insert(key);
                }
            }
            Change::Put(gone) | Change::Delete(gone) => self.engine.delete(gone.key(), now),
            Change::Listed => {
                state.listed = true;
                self.engine.listed(feed, now);
                if let Some(missed) = state.missed.take().filter(|missed| !missed.is_empty()) {
                    self.catch_up_on(|key| missed.contains(key));
                }
                self.become_ready();
            }
            Change::Working => {
                if state.error.take().is_some() {
                    info!("watching {feed} again");
                }
            }
            Change::Broken(why) => {
                if state.error.as_ref() != Some(&why) {
                    error!("{why}; retrying");
                }
                state.error = Some(why);
            }
        }
    }
}

/// Keeps the config in step with a ConfigMap. Returns only if the first version is missing, invalid or not `usable`.
pub async fn follow_config(
    bridge: &Bridge,
    cluster: &Cluster,
    name: &ConfigMapName,
    usable: impl Fn(&Config) -> Result<(), String>,
) -> String {
    let take = |config: Result<Config, String>, unreachable: bool| {
        bridge.change(|state, now| {
            if state.settings.config.loaded.is_none()
                && !unreachable
                && let Err(why) = config.as_ref().map_err(String::clone).and_then(&usable)
            {
                return ControlFlow::Break(why);
            }
            state.set_config(config, now);
            ControlFlow::Continue(())
        })
    };
    cluster.watch_config(name, take).await
}

/// Keeps the keys, and the config if it is a file, in step with the disk.
pub async fn follow_files(bridge: Arc<Bridge>, keys: KeySource, config: Option<PathBuf>) {
    // A file that is being written reads as cut short, and may be valid that way: believe what reads twice.
    let mut last = None;
    loop {
        tokio::time::sleep(reload::POLL).await;
        bridge.lock().settings.reload_keys(&keys);
        let current = bridge.lock().settings.config.value.clone();
        let read = config.as_deref().map(|path| Config::reread(path, &current));
        if let Some(config) = read.clone().filter(|_| read == last) {
            bridge.change(|state, now| state.set_config(config, now));
        }
        last = read;
    }
}
