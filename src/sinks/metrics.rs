//! The Prometheus metrics. No label comes from a request: senders are named by their key files.

use crate::{
    api::{Cause, Outcome},
    kinds,
    report::Report,
};
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder, core::Collector,
};
use std::time::Duration;
use strum::VariantArray;

/// The `sender` of a request that no key verified.
pub const NOBODY: &str = "none";

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub patches: IntCounterVec,
    pub record_writes: IntCounterVec,
    pub merged: IntCounter,
    outcomes: IntCounterVec,
    to_fetched: Histogram,
    to_applied: Histogram,
    pub queue_depth: IntGauge,
    pub open_pushes: IntGauge,
    pub open_rollouts: IntGauge,
    pub waiters: IntGauge,
    pub kind_followed: IntGaugeVec,
    pub watch_healthy: IntGaugeVec,
    pub config_healthy: IntGaugeVec,
    pub key_last_used: IntGaugeVec,
}

impl Metrics {
    /// `others` are the collectors of the sinks that have their own.
    pub fn new(others: Vec<Box<dyn Collector>>) -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("fluxhook".into()), None)?;
        for collector in others {
            registry.register(collector)?;
        }
        let counters = |name, help, labels| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let gauges = |name, help, labels| {
            register(&registry, IntGaugeVec::new(Opts::new(name, help), labels))
        };
        let gauge = |name, help| register(&registry, IntGauge::new(name, help));
        let buckets = vec![
            0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0,
        ];
        let seconds = |name, help| {
            register(
                &registry,
                Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets.clone())),
            )
        };
        let metrics = Self {
            requests: counters(
                "requests_total",
                "Requests to the public port.",
                &["sender", "result"],
            )?,
            patches: counters(
                "patches_total",
                "Attempts to annotate an object.",
                &["kind", "result"],
            )?,
            record_writes: counters(
                "record_writes_total",
                "Attempts to write a source's record.",
                &["result"],
            )?,
            merged: register(
                &registry,
                IntCounter::new(
                    "merged_pushes_total",
                    "Pushes that shared a pending request.",
                ),
            )?,
            outcomes: counters(
                "outcomes_total",
                "How pushes and unannounced revisions ended.",
                &["outcome"],
            )?,
            to_fetched: seconds(
                "push_to_fetched_seconds",
                "From a notice until its sources had the commit.",
            )?,
            to_applied: seconds(
                "push_to_applied_seconds",
                "From a notice until its commit, or a later one, was applied.",
            )?,
            queue_depth: gauge(
                "queue_depth",
                "Objects with a request that has not landed yet, catch-up included.",
            )?,
            open_pushes: gauge("open_pushes", "Pushes being followed.")?,
            open_rollouts: gauge("open_rollouts", "Revisions being followed.")?,
            kind_followed: gauges(
                "kind_followed",
                "Whether the cluster has this kind, and lets us watch it.",
                &["kind"],
            )?,
            waiters: gauge("waiters", "Requests waiting for a result.")?,
            watch_healthy: gauges(
                "watch_healthy",
                "Whether every watch on this kind works.",
                &["kind"],
            )?,
            config_healthy: gauges(
                "config_healthy",
                "Whether the newest config or keys are in force.",
                &["part"],
            )?,
            key_last_used: gauges(
                "key_last_used_timestamp_seconds",
                "When a key last verified a request; 0 if not since the start.",
                &["sender", "key"],
            )?,
            registry: registry.clone(),
        };
        // `increase()` misses the first event of a series that did not exist before it.
        for outcome in [
            Outcome::Applied,
            Outcome::Superseded,
            Outcome::Failed,
            Outcome::Timeout,
            Outcome::Ignored,
            Outcome::Merged,
        ] {
            metrics.outcomes.with_label_values(&[outcome.as_str()]);
        }
        for kind in kinds::all().filter(|kind| kind.takes_requests) {
            for result in ["ok", "forbidden", "error"] {
                metrics.patches.with_label_values(&[kind.name, result]);
            }
        }
        for result in ["ok", "conflict", "error"] {
            metrics.record_writes.with_label_values(&[result]);
        }
        metrics.introduce(NOBODY);
        Ok(metrics)
    }

    /// Starts a sender's series at zero.
    pub fn introduce(&self, sender: &str) {
        let answers = [Outcome::Accepted, Outcome::Ignored, Outcome::DryRun].map(Outcome::as_str);
        for result in answers
            .into_iter()
            .chain(Cause::VARIANTS.iter().map(|cause| cause.as_str()))
        {
            self.requests.with_label_values(&[sender, result]);
        }
    }

    pub fn count_outcome(&self, outcome: Outcome) {
        self.outcomes.with_label_values(&[outcome.as_str()]).inc();
    }

    pub fn count_push(&self, report: &Report) {
        let seconds = |millis| Duration::from_millis(millis).as_secs_f64();
        self.count_outcome(report.outcome);
        if let Some(fetched) = report.fetched_ms {
            self.to_fetched.observe(seconds(fetched));
        }
        if let Some(elapsed) = report.elapsed_ms
            && report.outcome.is_success()
        {
            self.to_applied.observe(seconds(elapsed));
        }
    }

    pub fn render(&self) -> String {
        TextEncoder::new()
            .encode_to_string(&self.registry.gather())
            .unwrap_or_default()
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
