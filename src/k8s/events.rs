//! Outcomes as Kubernetes Events on their sources, for `kubectl describe`.

use super::{Cluster, MANAGER, Permission, call, objects::Wire};
use crate::{
    engine::Throttle,
    limits,
    model::{Key, View},
    report::{Outcome, Report, State},
    text,
};
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{
    Api, Resource,
    api::{ObjectMeta, PostParams},
};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tracing::warn;

/// Successes and failures are rationed apart, so that a run of good pushes cannot hide a bad one.
pub struct Events {
    queue: mpsc::Sender<Event>,
    each: Throttle<(Key, bool)>,
    all: Throttle<bool>,
}

impl Events {
    pub fn start(cluster: Cluster) -> Self {
        let (queue, events) = mpsc::channel(limits::EVENTS);
        tokio::spawn(write(cluster, events));
        Self::new(queue, Instant::now())
    }

    fn new(queue: mpsc::Sender<Event>, now: Instant) -> Self {
        Self {
            queue,
            each: Throttle::new(Duration::from_secs(10), 5, now),
            all: Throttle::new(Duration::from_secs(1), 20, now),
        }
    }

    pub fn record(&mut self, report: &Report, view: &View, now: Instant) {
        let reason = match report.outcome {
            Outcome::Applied => "PushApplied",
            Outcome::Superseded => "PushSuperseded",
            Outcome::Failed => "PushFailed",
            Outcome::Timeout => "PushTimedOut",
            _ => return,
        };
        let good = report.outcome.is_success();
        for target in report
            .targets
            .iter()
            .filter(|target| target.state != State::Skipped)
        {
            let key = &target.key;
            let Some(source) = view.get(key).and_then(|object| object.source()) else {
                continue;
            };
            if self.each.pass(&(key.clone(), good), now).is_ok()
                && self.all.pass(&good, now).is_ok()
            {
                _ = self.queue.try_send(event(key, &source.uid, reason, report));
            }
        }
    }
}

fn event(key: &Key, uid: &str, reason: &str, report: &Report) -> Event {
    let (namespace, time) = (
        Some(key.namespace().to_owned()),
        Some(Time(Timestamp::now())),
    );
    Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}.", key.name())),
            namespace: namespace.clone(),
            ..Default::default()
        },
        involved_object: ObjectReference {
            api_version: Some(Wire::api_version(&key.kind).into()),
            kind: Some(key.kind.as_str().into()),
            namespace,
            name: Some(key.name().into()),
            uid: Some(uid.into()),
            ..Default::default()
        },
        type_: Some(
            if report.outcome.is_success() {
                "Normal"
            } else {
                "Warning"
            }
            .into(),
        ),
        reason: Some(reason.into()),
        message: Some(
            text::printable(&text::clip(
                &format!("push {} {}", report.id, report.summary()),
                limits::MESSAGE,
            ))
            .into(),
        ),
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

/// One at a time and never retried: an Event is a courtesy.
async fn write(cluster: Cluster, mut events: mpsc::Receiver<Event>) {
    let mut last_error = None;
    while let Some(event) = events.recv().await {
        let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
        let result = call(
            Api::namespaced(cluster.0.clone(), namespace).create(&PostParams::default(), &event),
        )
        .await;
        let error = result
            .err()
            .map(|error| error.explain(&Permission::create_events(Some(namespace))));
        if let Some(why) = error.as_ref().filter(|_| error != last_error) {
            warn!("cannot record an Event: {why}");
        }
        last_error = error;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        report::{Id, Target},
        testing::{object, source},
    };

    #[test]
    fn a_run_of_successes_is_rationed_and_hides_no_failure() {
        let (mut view, app, start) = (View::default(), object(&source("app")), Instant::now());
        view.put(app.clone());
        let (queue, mut written) = mpsc::channel(limits::EVENTS);
        let mut events = Events::new(queue, start);
        for (second, outcome) in (0..25)
            .map(|second| (second, Outcome::Applied))
            .chain([(25, Outcome::Failed)])
        {
            let report = Report::new(
                Id(second),
                outcome,
                "app",
                vec![Target::new(&app.key, State::Fetched)],
            );
            events.record(&report, &view, start + Duration::from_secs(second));
        }
        let reasons: Vec<String> = std::iter::from_fn(|| written.try_recv().ok()?.reason).collect();
        assert_eq!(
            reasons,
            [vec!["PushApplied"; 5 + 2], vec!["PushFailed"]].concat()
        );
    }
}
