//! The settings in force, which keep their last good value when a new one is bad.

use super::{Config, KeySource, Keys};
use chrono::{DateTime, Utc};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tracing::{error, info};

/// How often files are read again. Polling follows the swapped links of a mounted Secret, which file watches miss.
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
            Ok(value) if self.loaded.is_none() || self.error.is_some() || value != *self.value => {
                *self = Self {
                    value: Arc::new(value),
                    loaded: Some(Utc::now()),
                    error: None,
                };
                info!("{what} loaded");
            }
            Err(why) if self.error.as_ref() != Some(&why) => {
                error!(
                    "{why}; {}",
                    if self.loaded.is_some() {
                        format!("keeping the last good {what}")
                    } else {
                        "retrying".into()
                    }
                );
                self.error = Some(why);
            }
            _ => {}
        }
    }
}

impl Settings {
    pub fn reload_keys(&mut self, source: &KeySource) {
        let keys = source.load();
        if keys.is_err() {
            self.keys.value = Arc::new(source.still_present(&self.keys.value));
        }
        self.keys.update("keys", keys);
        self.last_used
            .retain(|name, _| self.keys.value.iter().any(|key| key.name == *name));
    }
}
