//! Job. It is live when it is complete.

use super::{
    Definition,
    manifest::Parts,
    workload::{self, Standing},
};
use crate::model::{Counts, KindInfo, Object, PodSelector, Rollout};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        ends: true,
        ..workload::info("Job", "batch", "jobs")
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    completions: Option<u32>,
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    /// Of its pods that have not ended.
    ready: u32,
    succeeded: u32,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    let has = |name| parts.conditions.with_status(name, "True");
    let rollout = if let Some(failed) = has("Failed") {
        Rollout::Failed(Box::new(failed.why()))
    } else if has("Complete").is_some() {
        Rollout::Complete
    } else if spec.suspend {
        Rollout::Manual("it is suspended")
    } else {
        Rollout::Running
    };
    // `ttlSecondsAfterFinished` deletes it, which does not change how it has ended.
    object.leaving &= !matches!(rollout, Rollout::Complete | Rollout::Failed(_));
    let standing = Standing {
        rollout,
        counts: Counts {
            wanted: spec.completions.unwrap_or(1),
            updated: status.succeeded,
            outdated: 0,
            available: status.ready,
        },
        deadline: workload::DEADLINE,
        selector: PodSelector::Labels(workload::labels(parts)?.into()),
        refusal: None,
    };
    workload::store(standing, parts, object)
}
