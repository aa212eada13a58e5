//! The one task that drives the engine: it hands it the time and carries out its actions.

use super::{Bridge, State};
use crate::{
    engine::{Action, ChildrenQuery, Listing, PodsQuery},
    k8s::{Cluster, ListError},
    kinds::record,
    model::{Key, Written},
};
use std::{panic::resume_unwind, sync::Arc, time::Instant};
use tokio::{task::JoinSet, time::timeout_at};
use tracing::{debug, info, warn};

struct Driver {
    bridge: Arc<Bridge>,
    cluster: Cluster,
    /// Calls to the API server.
    calls: JoinSet<()>,
}

/// Runs until the engine has drained.
pub async fn drive(bridge: Arc<Bridge>, cluster: Cluster) {
    let mut driver = Driver {
        bridge: bridge.clone(),
        cluster,
        calls: JoinSet::new(),
    };
    let statuses = bridge.lock().sinks.statuses.clone();
    loop {
        let deadline = {
            let mut state = bridge.lock();
            let now = Instant::now();
            for action in state.engine.poll(now) {
                driver.carry_out(action, &mut state, now);
            }
            if state.engine.is_drained() {
                return;
            }
            state.engine.deadline(now)
        };
        let woken = async {
            match deadline {
                Some(deadline) => _ = timeout_at(deadline.into(), bridge.wake.notified()).await,
                None => bridge.wake.notified().await,
            }
        };
        tokio::select! {
            () = woken => {}
            () = statuses.has_wishes() => bridge.change(hear_statuses),
            // The engine would wait for ever for a call that has panicked.
            Some(ended) = driver.calls.join_next() => {
                if let Err(error) = ended {
                    resume_unwind(error.into_panic());
                }
            }
        }
    }
}

/// Hands the engine what the commit statuses want of it, once they have all its news.
fn hear_statuses(state: &mut State, now: Instant) {
    state.hand_over_news(now);
    let wishes = state.sinks.statuses.take_wishes();
    for question in wishes.questions {
        state
            .engine
            .tell_forge_of(&question.source, &question.commit, &question.before, now);
    }
    for (source, commits) in wishes.unsent {
        state.engine.set_unsent(&source, commits, now);
    }
}

impl Driver {
    fn carry_out(&mut self, action: Action, state: &mut State, now: Instant) {
        match action {
            Action::Patch { key, value, resets } => {
                let (bridge, cluster) = (self.bridge.clone(), self.cluster.clone());
                self.calls.spawn(patch(bridge, cluster, key, value, resets));
            }
            Action::WriteRecord {
                source,
                version,
                record,
            } => {
                let origin = state
                    .engine
                    .view()
                    .get(&source)
                    .and_then(|it| it.origin.as_ref());
                let text = origin.map(|origin| record::encode(&record, origin));
                let (bridge, cluster) = (self.bridge.clone(), self.cluster.clone());
                self.calls.spawn(async move {
                    let result = match text {
                        Some(text) => cluster.write_record(&source, version, &text).await,
                        None => Written::Conflict,
                    };
                    take_written(&bridge, &source, &result);
                });
            }
            Action::ListChildren(query) => {
                self.calls.spawn(list_children(
                    self.bridge.clone(),
                    self.cluster.clone(),
                    query,
                ));
            }
            Action::ListPods(query) => {
                self.calls
                    .spawn(list_pods(self.bridge.clone(), self.cluster.clone(), query));
            }
            Action::Progress {
                id,
                elapsed,
                targets,
            } => {
                if let Some(waiter) = state.waiters.get(&id) {
                    waiter.progress(elapsed, targets);
                }
            }
            Action::Answer { id, report } => {
                state.sinks.history.note_answer(&report);
                if let Some(waiter) = state.waiters.remove(&id) {
                    waiter.answer(report);
                }
            }
            Action::News(news) => state.tell_sinks(news, now),
        }
    }
}

async fn patch(bridge: Arc<Bridge>, cluster: Cluster, key: Key, value: String, resets: bool) {
    let result = cluster.annotate(&key, &value, resets).await;
    let word = match &result {
        Ok(()) => "ok",
        Err(error) if error.forbidden => "forbidden",
        Err(_) => "error",
    };
    bridge
        .metrics
        .patches
        .with_label_values(&[key.kind.name, word])
        .inc();
    bridge.change(|state, now| {
        let earlier = state.engine.patch_error(&key).cloned();
        state.engine.patched(&key, result.clone(), now);
        let is_retried = state.engine.patch_error(&key).is_some();
        match (result, earlier) {
            (Err(error), _) if !is_retried => {
                warn!(object = %key, "cannot annotate, doing without: {}", error.message);
            }
            (Err(error), earlier) if Some(&error) != earlier.as_ref() => {
                warn!(object = %key, "cannot annotate, retrying: {}", error.message);
            }
            (Ok(()), Some(_)) => info!(object = %key, "annotated, after earlier failures"),
            _ => debug!(object = %key, result = word, "patch"),
        }
    });
}

fn take_written(bridge: &Bridge, source: &Key, result: &Written) {
    let word = match result {
        Written::Done => "ok",
        Written::Conflict => "conflict",
        Written::Failed(error) => {
            warn!(object = %source, "cannot write its record, retrying: {}", error.message);
            "error"
        }
    };
    bridge
        .metrics
        .record_writes
        .with_label_values(&[word])
        .inc();
    bridge.change(|state, now| state.engine.record_written(source, result, now));
}

async fn list_pods(bridge: Arc<Bridge>, cluster: Cluster, query: PodsQuery) {
    match cluster.pods(&query.workload, &query.selector).await {
        Ok(pods) => bridge.change(|state, now| state.engine.pods_listed(&query, pods, now)),
        Err(error) => {
            if query.failures == 0 {
                warn!(object = %query.workload, "cannot list its pods, retrying: {}", error.message);
            }
            let pause = error.retry_after.unwrap_or_default();
            bridge.change(|state, now| state.engine.pods_not_listed(&query, pause, now));
        }
    }
}

async fn list_children(bridge: Arc<Bridge>, cluster: Cluster, query: ChildrenQuery) {
    match list(&cluster, &query).await {
        Ok(listing) => {
            bridge.change(|state, now| state.engine.children_listed(&query, listing, now));
        }
        Err(error) => {
            if query.failures == 0 {
                let why = &error.message;
                warn!(object = %query.owner, "cannot list what it manages, retrying: {why}");
            }
            let pause = error.retry_after.unwrap_or_default();
            bridge.change(|state, now| state.engine.children_not_listed(&query, pause, now));
        }
    }
}

async fn list(cluster: &Cluster, query: &ChildrenQuery) -> Result<Listing, ListError> {
    let mut listing = Listing::default();
    for feed in &query.feeds {
        let children = cluster.children(&query.owner, feed).await?;
        listing.children.extend(children.objects);
        listing.versions.push((feed.clone(), children.version));
    }
    Ok(listing)
}
