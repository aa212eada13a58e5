//! The key `workloads`: `false`, `true`, or its times.

use super::document::at;
use crate::config::Patience;
use serde::{
    Deserialize, Deserializer,
    de::{self, value::MapAccessDeserializer},
};
use serde_saphyr::Spanned;
use std::{fmt, time::Duration};

/// Longer, and a rollout would outlive the time for which it is followed.
const LONGEST: Duration = Duration::from_secs(20 * 60);

pub enum Setting {
    Switch(bool),
    Times(Times),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Times {
    settle: Option<Spanned<String>>,
    patience: Option<Spanned<String>>,
}

/// `None` if workloads are not followed.
pub fn parse(setting: Setting) -> Result<Option<Patience>, String> {
    let mut patience = Patience::default();
    match setting {
        Setting::Switch(is_on) => return Ok(is_on.then_some(patience)),
        Setting::Times(times) => {
            if let Some(written) = times.settle {
                patience.settle = time(&written, "workloads.settle")?;
            }
            if let Some(written) = times.patience {
                patience.fault = time(&written, "workloads.patience")?;
            }
        }
    }
    Ok(Some(patience))
}

fn time(written: &Spanned<String>, key: &str) -> Result<Duration, String> {
    match humantime::parse_duration(written.value.trim()) {
        Ok(time) if time <= LONGEST => Ok(time),
        _ => Err(at(
            written,
            key,
            "expected a time from 0s to 20m, such as 30s",
        )),
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Setting;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("true, false, or times such as {settle: 10s, patience: 1m}")
    }

    fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Setting, E> {
        Ok(Setting::Switch(is_on))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Setting, A::Error> {
        Times::deserialize(MapAccessDeserializer::new(entries)).map(Setting::Times)
    }
}
