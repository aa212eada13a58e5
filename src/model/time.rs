//! Times on the wall clock, which unlike an `Instant` can be compared with the cluster's own.

use chrono::{DateTime, Utc};
use std::num::NonZeroU64;

/// Milliseconds since 1970. Every object holds several, so an absent one takes no extra space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(NonZeroU64);

impl Time {
    /// Before anything that has happened in the cluster.
    pub const EARLIEST: Self = Self(NonZeroU64::MIN);

    /// Reads RFC 3339.
    pub fn parse(text: &str) -> Option<Self> {
        let time = DateTime::parse_from_rfc3339(text).ok()?;
        Some(time.to_utc().into())
    }

    /// As the cluster would have written it.
    pub fn whole_seconds(self) -> Self {
        let millis = self.0.get();
        NonZeroU64::new(millis - millis % 1000).map_or(Self::EARLIEST, Self)
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        let millis = u64::try_from(time.timestamp_millis()).unwrap_or_default();
        NonZeroU64::new(millis).map_or(Self::EARLIEST, Self)
    }
}
