//! The time, as the engine is handed it.

use chrono::{DateTime, Utc};
use std::time::Instant;

/// Turns the monotonic time into the wall clock's, which therefore never jumps.
#[derive(Clone, Copy)]
pub struct Clock {
    origin: Instant,
    wall: DateTime<Utc>,
}

impl Clock {
    pub fn new(origin: Instant, wall: DateTime<Utc>) -> Self {
        Self { origin, wall }
    }

    pub fn wall(&self, now: Instant) -> DateTime<Utc> {
        self.wall + now.saturating_duration_since(self.origin)
    }
}
