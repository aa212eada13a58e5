//! DaemonSet.

use super::{
    Definition,
    manifest::Parts,
    workload::{self, Standing, UpdateStrategy},
};
use crate::model::{Counts, Object, PodSelector};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: workload::info("DaemonSet", "apps", "daemonsets"),
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    update_strategy: UpdateStrategy,
}

/// Each is a count of nodes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: u32,
    current_number_scheduled: u32,
    updated_number_scheduled: u32,
    number_available: u32,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    let updated = status.updated_number_scheduled;
    let counts = Counts {
        wanted: status.desired_number_scheduled,
        updated,
        outdated: status.current_number_scheduled.saturating_sub(updated),
        available: status.number_available,
    };
    let mut labels = workload::labels(parts)?;
    if let Some(generation) = parts.template_generation() {
        labels += &format!(",pod-template-generation={generation}");
    }
    let standing = Standing {
        rollout: workload::rollout(object, counts, spec.update_strategy.manual(counts)),
        counts,
        deadline: workload::DEADLINE,
        selector: PodSelector::Labels(labels.into()),
        refusal: None,
    };
    workload::store(standing, parts, object)
}
