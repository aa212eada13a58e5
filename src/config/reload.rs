//! The settings in force, which keep their last good value when a new one is bad.

use super::{Config, KeySource, Keys};
use chrono::{DateTime, Utc};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tracing::{error, info, warn};

/// How often files are read again. Polling follows the swapped links of a mounted Secret, which
/// file watches miss.
pub const POLL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Settings {
    pub config: Live<Config>,
    pub keys: Live<Keys>,
    /// When each key, by name, last verified a request.
    pub last_used: BTreeMap<Arc<str>, DateTime<Utc>>,
}

#[derive(Default)]
pub struct Live<T> {
    pub value: Arc<T>,
    /// `None` until a value has been read.
    pub loaded: Option<DateTime<Utc>>,
    /// Why the newest value is not in force.
    pub error: Option<String>,
}

impl<T: PartialEq> Live<T> {
    /// Takes a new value or notes its error, and logs each change once.
    pub fn update(&mut self, what: &str, new: Result<T, String>) {
        match new {
            Ok(value) => self.accept(what, value),
            Err(why) => self.reject(what, why),
        }
    }

    fn accept(&mut self, what: &str, value: T) {
        let in_force = self.loaded.is_some() && self.error.is_none() && value == *self.value;
        if in_force {
            return;
        }
        *self = Self {
            value: Arc::new(value),
            loaded: Some(Utc::now()),
            error: None,
        };
        info!("{what} loaded");
    }

    fn reject(&mut self, what: &str, why: String) {
        if self.error.as_ref() == Some(&why) {
            return;
        }
        match self.loaded {
            Some(_) => error!("{why}; keeping the last good {what}"),
            None => error!("{why}; retrying"),
        }
        self.error = Some(why);
    }
}

impl Settings {
    /// Warns of each weak key when it appears or changes.
    pub fn set_keys(&mut self, keys: Result<Keys, String>) {
        for key in keys.iter().flatten() {
            if let Some(weakness) = key.weakness()
                && !self.keys.value.contains(key)
            {
                warn!("{weakness}");
            }
        }
        self.keys.update("keys", keys);
    }

    pub fn reload_keys(&mut self, source: &KeySource) {
        let keys = source.load();
        if keys.is_err() {
            self.keys.value = Arc::new(source.still_present(&self.keys.value));
        }
        self.set_keys(keys);
        self.last_used
            .retain(|name, _| self.keys.value.iter().any(|key| key.name == *name));
    }
}
