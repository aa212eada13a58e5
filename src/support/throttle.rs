//! `governor`'s keyed rate limiter, on a clock that the caller hands in.

use governor::{
    Quota, RateLimiter,
    clock::{Clock, FakeRelativeClock},
    middleware::NoOpMiddleware,
    nanos::Nanos,
    state::keyed::HashMapStateStore,
};
use std::{
    hash::Hash,
    num::NonZeroU32,
    time::{Duration, Instant},
};

/// How often keys that have been quiet are forgotten.
const SWEEP: Duration = Duration::from_secs(60);

pub struct Throttle<K: Hash + Eq + Clone> {
    /// `None` lets everything through.
    limiter: Option<RateLimiter<K, HashMapStateStore<K>, FakeRelativeClock, NoOpMiddleware<Nanos>>>,
    now: Instant,
    swept: Instant,
}

impl<K: Hash + Eq + Clone> Throttle<K> {
    /// Lets each key through `burst` times at once, and then once an interval.
    pub fn new(interval: Duration, burst: u32, now: Instant) -> Self {
        let quota = Quota::with_period(interval)
            .zip(NonZeroU32::new(burst))
            .map(|(quota, n)| quota.allow_burst(n));
        let limiter =
            quota.map(|quota| RateLimiter::hashmap_with_clock(quota, FakeRelativeClock::default()));
        Self {
            limiter,
            now,
            swept: now,
        }
    }

    /// Takes the key's turn, or says when it comes.
    pub fn pass(&mut self, key: &K, now: Instant) -> Result<(), Instant> {
        let Some(limiter) = &self.limiter else {
            return Ok(());
        };
        limiter
            .clock()
            .advance(now.saturating_duration_since(self.now));
        self.now = self.now.max(now);
        if self.now >= self.swept + SWEEP {
            self.swept = self.now;
            limiter.retain_recent();
        }
        limiter
            .check_key(key)
            .map_err(|turn| self.now + turn.wait_time_from(limiter.clock().now()))
    }
}
