//! What operators see of the requests, and the metrics that are read off the state.

use super::{Bridge, FeedState};
use crate::{
    api::{Outcome, Refusal, Why},
    config::reload::Settings,
    model::Kind,
    report::Report,
    sinks::{history::Call, log, metrics},
};
use chrono::DateTime;
use std::collections::BTreeMap;

impl Bridge {
    /// Gives an answered request its log line, its count and its place in the history.
    pub fn record(&self, call: Call, report: Report) {
        self.note(call, report.outcome.as_str(), report);
    }

    /// The same for a refused one.
    pub fn record_refusal(&self, call: Call, refusal: &Refusal) {
        let word = refusal.cause.as_str();
        let report = Report::new(call.id, Outcome::Refused, &call.repository, Vec::new());
        self.note(
            call,
            word,
            report.because(Some(Why::new(word, &refusal.message))),
        );
    }

    fn note(&self, call: Call, result: &str, report: Report) {
        let sender = call.sender.as_deref().unwrap_or(metrics::NOBODY);
        self.metrics
            .requests
            .with_label_values(&[sender, result])
            .inc();
        log::request(&call, &report);
        self.lock().sinks.history.add(call, report);
    }

    pub fn render_metrics(&self) -> String {
        let state = self.lock();
        let metrics = &self.metrics;
        let count = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        metrics.queue_depth.set(count(state.engine.queue_depth()));
        metrics.open_pushes.set(count(state.engine.open_pushes()));
        metrics
            .open_rollouts
            .set(count(state.engine.open_rollouts()));
        metrics.waiters.set(count(state.waiters.len()));

        // A kind that is not followed has no watch, healthy or not.
        let mut healthy: BTreeMap<Kind, bool> = BTreeMap::new();
        for (feed, watch) in &state.feeds {
            if !matches!(watch, FeedState::Unwatched(..)) {
                *healthy.entry(feed.kind).or_insert(true) &= *watch == FeedState::Watching;
            }
        }
        metrics.watch_healthy.reset();
        for feed in state.feeds.keys() {
            let kind = [feed.kind.name];
            let healthy = healthy.get(&feed.kind);
            metrics
                .kind_followed
                .with_label_values(&kind)
                .set(healthy.is_some().into());
            if let Some(&healthy) = healthy {
                metrics
                    .watch_healthy
                    .with_label_values(&kind)
                    .set(healthy.into());
            }
        }

        let Settings {
            config,
            keys,
            last_used,
        } = &state.settings;
        let has_config = config.loaded.is_some() && config.error.is_none();
        metrics
            .config_healthy
            .with_label_values(&["config"])
            .set(has_config.into());
        metrics
            .config_healthy
            .with_label_values(&["keys"])
            .set(keys.error.is_none().into());
        metrics.key_last_used.reset();
        for key in keys.value.iter() {
            let time = last_used.get(&key.name).map_or(0, DateTime::timestamp);
            metrics
                .key_last_used
                .with_label_values(&[&*key.sender, &*key.name])
                .set(time);
            metrics.introduce(&key.sender);
        }
        metrics.render()
    }
}
