//! The one task that drives the engine: it hands it the time and carries out its actions.

use super::{Bridge, State};
use crate::{
    engine::Action,
    k8s::{Cluster, Events},
    model::Key,
    report::{Id, Line, Outcome, Report, millis},
};
use std::{sync::Arc, time::Instant};
use tracing::{debug, info, warn};

/// Runs until the engine has drained.
pub async fn drive(bridge: Arc<Bridge>, cluster: Cluster) {
    let mut events = Events::start(cluster.clone());
    loop {
        let deadline = {
            let (mut state, now) = (bridge.lock(), Instant::now());
            for action in state.engine.poll(now) {
                match action {
                    Action::Patch { key, value } => {
                        _ = tokio::spawn(patch(bridge.clone(), cluster.clone(), key, value))
                    }
                    Action::Progress {
                        id,
                        elapsed,
                        target,
                    } => {
                        if let Some(waiter) = state.waiters.get(&id) {
                            waiter.progress(Line::Progress {
                                elapsed_ms: millis(elapsed),
                                target,
                            });
                        }
                    }
                    Action::Answer { id, report } => {
                        state.history.conclude(id, report.clone());
                        if let Some(waiter) = state.waiters.remove(&id) {
                            waiter.answer(report);
                        }
                    }
                    Action::Missed { source } => {
                        state.follow_missed(bridge.next_id(), &source, now)
                    }
                    Action::Finished { id, report } => {
                        bridge.metrics.finished(&report);
                        events.record(&report, state.engine.view(), now);
                        conclude(&mut state, id, report);
                    }
                }
            }
            if state.engine.is_drained() {
                return;
            }
            state.engine.deadline(now)
        };
        match deadline {
            Some(deadline) => {
                _ = tokio::time::timeout_at(deadline.into(), bridge.wake.notified()).await
            }
            None => bridge.wake.notified().await,
        }
    }
}

fn conclude(state: &mut State, id: Id, report: Report) {
    if report.outcome != Outcome::Merged {
        let (id, outcome, repository, detail) = (
            &*report.id,
            report.outcome.as_str(),
            &*report.repository,
            &*report.summary(),
        );
        match report.outcome {
            Outcome::Failed | Outcome::Timeout => warn!(id, outcome, repository, detail, "push"),
            _ => info!(id, outcome, repository, detail, "push"),
        }
    }
    state.history.conclude(id, report);
}

async fn patch(bridge: Arc<Bridge>, cluster: Cluster, key: Key, value: String) {
    let result = cluster.annotate(&key, &value).await;
    let word = result.as_ref().map_or_else(
        |error| {
            if error.forbidden {
                "forbidden"
            } else {
                "error"
            }
        },
        |()| "ok",
    );
    bridge
        .metrics
        .patches
        .with_label_values(&[key.kind.as_str(), word])
        .inc();
    bridge.change(|state, now| {
        match (&result, state.engine.patch_error(&key)) {
            (Err(error), last) if Some(error) != last => {
                warn!(object = %key, "cannot annotate, retrying: {}", error.message)
            }
            (Ok(()), Some(_)) => info!(object = %key, "annotated, after earlier failures"),
            _ => debug!(object = %key, result = word, "patch"),
        }
        state.engine.patched(&key, result, now);
    });
}
