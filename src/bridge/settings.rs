//! Keeping the config and the keys in step with where they come from.

use super::{Bridge, Lifecycle, State};
use crate::{
    config::{self, Config, KeySource, Keys, reload},
    k8s::{Cluster, ConfigMapName, ConfigProblem},
    model::Digest,
    route::Reach,
};
use std::{ops::ControlFlow, path::PathBuf, sync::Arc, time::Instant};

/// Follows a ConfigMap. Returns only if its first version is missing, invalid or not `usable`.
pub async fn follow_config(
    bridge: &Bridge,
    cluster: &Cluster,
    name: &ConfigMapName,
    usable: impl Fn(&Config) -> Result<(), String>,
) -> String {
    let take = |read: Result<Config, ConfigProblem>| {
        bridge.change(|state, now| {
            let is_first = state.settings.config.loaded.is_none();
            let config = match read {
                Ok(config) if is_first && let Err(why) = usable(&config) => {
                    return ControlFlow::Break(why);
                }
                Ok(config) => Ok(config),
                Err(ConfigProblem::Bad(why)) if is_first => return ControlFlow::Break(why),
                Err(ConfigProblem::Bad(why) | ConfigProblem::Unreachable(why)) => Err(why),
            };
            state.set_config(config, now);
            ControlFlow::Continue(())
        })
    };
    cluster.watch_config(name, take).await
}

/// Follows the keys, and the config if it is a file.
pub async fn follow_files(bridge: Arc<Bridge>, keys: KeySource, config: Option<PathBuf>) {
    let (mut last, mut parsed) = (None, None);
    loop {
        tokio::time::sleep(reload::POLL).await;
        bridge.lock().reload_keys(&keys);
        let Some(path) = &config else { continue };
        let read = config::read_file(path);
        let version = Some(Digest::of(&read));
        // A file that is being written reads as cut short, and may be valid that way. So we
        // believe only what reads the same twice.
        if version == last && version != parsed {
            parsed = version;
            let current = bridge.lock().settings.config.value.clone();
            let config = Config::of_file(path, read, &current);
            bridge.change(|state, now| state.set_config(config, now));
        }
        last = version;
    }
}

impl State {
    pub fn set_keys(&mut self, keys: Keys) {
        self.settings.set_keys(Ok(keys));
    }

    fn reload_keys(&mut self, source: &KeySource) {
        let before = self.settings.keys.value.clone();
        self.settings.reload_keys(source);
        if before != self.settings.keys.value {
            self.update_reach(Instant::now());
        }
    }

    pub fn set_config(&mut self, config: Result<Config, String>, now: Instant) {
        let before = self.settings.config.value.clone();
        self.settings.config.update("config", config);
        let config = self.settings.config.value.clone();
        if !Arc::ptr_eq(&before, &config) {
            self.sinks.statuses.configure(&config);
            self.update_reach(now);
            if before.statuses != config.statuses && self.lifecycle == Lifecycle::Ready {
                // A forge that is new to us has yet to hear of the present revisions.
                self.engine.start(now);
            }
        }
        if self.settings.config.loaded.is_some() {
            self.follows_workloads
                .send_replace(Some(config.workloads.is_some()));
        }
        self.become_ready(now);
    }

    fn update_reach(&mut self, now: Instant) {
        let config = self.settings.config.value.clone();
        let scopes = config.scopes(&self.settings.keys.value);
        self.engine
            .set_reach(Reach::new(config, scopes, self.options.legacy_routes), now);
    }
}
