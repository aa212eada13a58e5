//! The sink's Prometheus metrics. The only label from outside is a host in the config.

use prometheus::{IntCounterVec, IntGaugeVec, Opts, core::Collector};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

/// How one attempt at a status ended.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Attempt {
    Written,
    /// The forge showed it already.
    Unchanged,
    /// It will be tried again.
    Error,
    Dropped,
}

pub struct Metrics {
    attempts: IntCounterVec,
    healthy: IntGaugeVec,
    queued: IntGaugeVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let attempts = Opts::new("commit_statuses_total", "Attempts to set a commit status.");
        let healthy = Opts::new("forge_healthy", "Whether this forge takes our statuses.");
        let queued = Opts::new("forge_queue_depth", "Jobs that wait for this forge.");
        Ok(Self {
            attempts: IntCounterVec::new(attempts, &["host", "result"])?,
            healthy: IntGaugeVec::new(healthy, &["host"])?,
            queued: IntGaugeVec::new(queued, &["host"])?,
        })
    }

    pub fn collectors(&self) -> Vec<Box<dyn Collector>> {
        vec![
            Box::new(self.attempts.clone()),
            Box::new(self.healthy.clone()),
            Box::new(self.queued.clone()),
        ]
    }

    /// Has series for these hosts and no others, so that no alert outlives its entry.
    pub fn introduce<'a>(&self, hosts: impl Iterator<Item = &'a str>) {
        self.healthy.reset();
        self.queued.reset();
        for host in hosts {
            self.set(host, true, 0);
            for attempt in Attempt::iter() {
                self.attempts.with_label_values(&[host, attempt.into()]);
            }
        }
    }

    pub fn count(&self, host: &str, attempt: Attempt) {
        self.attempts
            .with_label_values(&[host, attempt.into()])
            .inc();
    }

    pub fn set(&self, host: &str, is_healthy: bool, queued: usize) {
        let queued = i64::try_from(queued).unwrap_or(i64::MAX);
        self.healthy
            .with_label_values(&[host])
            .set(is_healthy.into());
        self.queued.with_label_values(&[host]).set(queued);
    }
}
