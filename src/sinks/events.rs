//! Outcomes as Kubernetes Events on their sources, for `kubectl describe`.

use crate::{
    api::Outcome,
    k8s::{Cluster, MANAGER},
    model::{Key, View},
    report::{Report, Target, news::RolloutNews},
    support::{limits, text, throttle::Throttle},
};
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::api::ObjectMeta;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tracing::warn;

/// Each reason is rationed apart, so that a run of good pushes cannot hide a bad one.
pub struct Events {
    queue: mpsc::Sender<Draft>,
    of_each_source: Throttle<(Key, &'static str)>,
    of_all: Throttle<&'static str>,
}

/// The other end of the queue.
pub struct Writer(mpsc::Receiver<Draft>);

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
enum Severity {
    Normal,
    Warning,
}

struct Draft {
    source: Key,
    uid: String,
    severity: Severity,
    reason: &'static str,
    message: String,
}

impl Events {
    pub fn new(now: Instant) -> (Self, Writer) {
        let (queue, drafts) = mpsc::channel(limits::EVENTS);
        let events = Self {
            queue,
            of_each_source: Throttle::new(Duration::from_secs(10), 5, now),
            of_all: Throttle::new(Duration::from_secs(1), 20, now),
        };
        (events, Writer(drafts))
    }

    pub fn record(&mut self, source: &Key, report: &Report, view: &View, now: Instant) {
        let (severity, reason) = match report.outcome {
            Outcome::Applied => (Severity::Normal, "PushApplied"),
            Outcome::Superseded => (Severity::Normal, "PushSuperseded"),
            Outcome::Failed => (Severity::Warning, "PushFailed"),
            Outcome::Timeout => (Severity::Warning, "PushTimedOut"),
            _ => return,
        };
        let summary = report.summary();
        // A workload's failure is at no revision.
        let message = match report.revision.as_ref().map(|it| it.short()) {
            Some(revision) if !summary.contains(&revision) => {
                format!("push {} of {revision} {summary}", report.id)
            }
            _ => format!("push {} {summary}", report.id),
        };
        self.add(source, (severity, reason), &message, view, now);
    }

    /// A revision is still open, and this workload's pods say why they do not run.
    pub fn record_cause(
        &mut self,
        news: &RolloutNews,
        workload: &Target,
        view: &View,
        now: Instant,
    ) {
        let message = format!("push {} of {}: {workload}", news.id, news.revision.short());
        self.add(
            &news.source,
            (Severity::Warning, "PodsNotRunning"),
            &message,
            view,
            now,
        );
    }

    fn add(
        &mut self,
        source: &Key,
        (severity, reason): (Severity, &'static str),
        message: &str,
        view: &View,
        now: Instant,
    ) {
        let Some(origin) = view.get(source).and_then(|source| source.origin.as_ref()) else {
            return;
        };
        if self
            .of_each_source
            .pass(&(source.clone(), reason), now)
            .is_err()
            || self.of_all.pass(&reason, now).is_err()
        {
            return;
        }
        let message = text::printable(&text::shorten(message, limits::MESSAGE)).into_owned();
        let uid = origin.uid.to_string();
        _ = self.queue.try_send(Draft {
            source: source.clone(),
            uid,
            severity,
            reason,
            message,
        });
    }
}

impl Writer {
    /// One at a time and never retried: an Event is a courtesy.
    pub async fn run(mut self, cluster: Cluster) {
        let mut last_error = None;
        while let Some(draft) = self.0.recv().await {
            let version = cluster.version(draft.source.kind);
            let error = cluster.create_event(&draft.into_event(version)).await.err();
            if let Some(why) = &error
                && error != last_error
            {
                warn!("cannot record an Event: {why}");
            }
            last_error = error;
        }
    }
}

impl Draft {
    fn into_event(self, version: &str) -> Event {
        let source = &self.source;
        let namespace = Some(source.namespace().to_owned());
        let time = Some(Time(Timestamp::now()));
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}.", source.name())),
                namespace: namespace.clone(),
                ..Default::default()
            },
            involved_object: ObjectReference {
                api_version: Some(format!("{}/{version}", source.kind.group)),
                kind: Some(source.kind.name.into()),
                namespace,
                name: Some(source.name().into()),
                uid: Some(self.uid),
                ..Default::default()
            },
            type_: Some(self.severity.to_string()),
            reason: Some(self.reason.into()),
            message: Some(self.message),
            source: Some(EventSource {
                component: Some(MANAGER.into()),
                host: None,
            }),
            first_timestamp: time.clone(),
            last_timestamp: time,
            count: Some(1),
            ..Default::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        report::Id,
        testing::{object, source, view},
    };

    #[test]
    fn a_run_of_successes_is_rationed_and_hides_no_failure() {
        let view = view(&[source("app")]);
        let app = object(&source("app")).key;
        let start = Instant::now();
        let (mut events, mut writer) = Events::new(start);
        for second in 0..=25 {
            let outcome = if second < 25 {
                Outcome::Applied
            } else {
                Outcome::Failed
            };
            let report = Report::new(Id(second), outcome, "app", Vec::new());
            events.record(&app, &report, &view, start + Duration::from_secs(second));
        }
        let drafts = std::iter::from_fn(|| writer.0.try_recv().ok());
        let reasons: Vec<&str> = drafts.map(|draft| draft.reason).collect();
        assert_eq!(
            reasons,
            [vec!["PushApplied"; 5 + 2], vec!["PushFailed"]].concat()
        );
    }
}
