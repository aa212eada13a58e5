//! What operators see of the bridge: log lines, history entries and metrics.

use super::Bridge;
use crate::{
    config::reload::Settings,
    history::Call,
    metrics,
    refusal::Refusal,
    report::{Outcome, Report, Why},
};
use tracing::{info, warn};

impl Bridge {
    /// Gives an answered request its log line, its count and its place in the history.
    pub fn record(&self, call: Call, report: &Report) {
        self.note(call, report.outcome.as_str(), report.clone());
    }

    /// The same for a refused one.
    pub fn record_refusal(&self, call: Call, refusal: &Refusal) {
        let (_, word) = refusal.cause.describe();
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
        let (id, outcome, why) = (&*report.id, report.outcome.as_str(), report.why.as_ref());
        let repository = Some(&*call.repository).filter(|name| !name.is_empty());
        let (reason, detail) = (why.map(|why| &*why.reason), why.map(|why| &*why.message));
        if report.outcome == Outcome::Refused {
            warn!(
                id,
                sender,
                outcome,
                reason,
                detail,
                repository,
                peer = call.peer.map(tracing::field::display),
                "request"
            );
        } else {
            let (reference, commit) = (call.reference.as_deref(), call.commit.as_deref());
            let targets = report.targets.len() + report.omitted;
            info!(
                id,
                sender,
                outcome,
                reason,
                detail,
                repository,
                "ref" = reference,
                commit,
                targets,
                "request"
            );
        }
        self.lock().history.add(call, report);
    }

    pub fn render_metrics(&self) -> String {
        let (state, metrics) = (self.lock(), &self.metrics);
        let count = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        metrics.queue_depth.set(count(state.engine.queue_depth()));
        metrics.open_pushes.set(count(state.engine.open_pushes()));
        metrics.waiters.set(count(state.waiters.len()));
        for feed in state.feeds.keys() {
            let healthy = state
                .feeds
                .iter()
                .all(|(other, state)| other.kind != feed.kind || state.is_healthy());
            metrics
                .watch_healthy
                .with_label_values(&[feed.kind.as_str()])
                .set(healthy.into());
        }
        let Settings {
            config,
            keys,
            last_used,
        } = &state.settings;
        metrics
            .config_healthy
            .with_label_values(&["config"])
            .set((config.loaded.is_some() && config.error.is_none()).into());
        metrics
            .config_healthy
            .with_label_values(&["keys"])
            .set(keys.error.is_none().into());
        metrics.key_last_used.reset();
        for key in keys.value.iter() {
            let time = last_used
                .get(&key.name)
                .map_or(0, chrono::DateTime::timestamp);
            metrics
                .key_last_used
                .with_label_values(&[&*key.sender, &*key.name])
                .set(time);
            metrics.introduce(&key.sender);
        }
        metrics.render()
    }
}
