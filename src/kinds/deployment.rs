//! Deployment.

use super::{
    Definition,
    conditions::Condition,
    manifest::Parts,
    workload::{self, Standing},
};
use crate::{
    api::PodCause,
    model::{Counts, Object, PodSelector, Rollout},
};
use serde::Deserialize;
use std::time::Duration;

pub static DEFINITION: Definition = Definition {
    info: workload::info("Deployment", "apps", "deployments"),
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: u32,
    paused: bool,
    progress_deadline_seconds: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    replicas: u32,
    updated_replicas: u32,
    available_replicas: u32,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    let counts = Counts {
        wanted: spec.replicas,
        updated: status.updated_replicas,
        outdated: status.replicas.saturating_sub(status.updated_replicas),
        available: status.available_replicas,
    };
    let mut rollout = workload::rollout(object, counts, spec.paused.then_some("it is paused"));
    if rollout == Rollout::Rolling
        && let Some(progressing) = parts.conditions.get("Progressing")
        && progressing.reason == "ProgressDeadlineExceeded"
    {
        rollout = Rollout::Failed(Box::new(progressing.why()));
    }
    // Until it has a new pod, its newest ReplicaSet may still be the last template's.
    let selector = match counts.updated {
        0 => PodSelector::Nothing,
        _ => PodSelector::NewestSet(workload::labels(parts)?.into()),
    };
    let seconds = spec.progress_deadline_seconds.map(u64::from);
    let standing = Standing {
        rollout,
        counts,
        // Its controller keeps this deadline only until the rollout has been whole once.
        deadline: seconds.map_or(workload::DEADLINE, Duration::from_secs),
        selector,
        refusal: parts
            .conditions
            .with_status("ReplicaFailure", "True")
            .map(refusal),
    };
    workload::store(standing, parts, object)
}

/// As by a quota, or a policy.
fn refusal(condition: &Condition) -> PodCause {
    let why = condition.why();
    PodCause {
        reason: why.reason.into_owned(),
        message: Some(why.message),
        ..PodCause::default()
    }
}
