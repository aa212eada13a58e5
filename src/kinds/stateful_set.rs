//! StatefulSet. It has no conditions, so only its pods can tell that it has failed.

use super::{
    Definition,
    manifest::Parts,
    pod::REVISION_LABEL,
    workload::{self, Standing, UpdateStrategy},
};
use crate::{
    model::{Counts, Object, PodSelector},
    support::limits,
};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: workload::info("StatefulSet", "apps", "statefulsets"),
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: u32,
    pod_management_policy: String,
    update_strategy: UpdateStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    replicas: u32,
    updated_replicas: u32,
    available_replicas: u32,
    update_revision: String,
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
    let labels = workload::labels(parts)?;
    let revision = status.update_revision;
    // Where the pods do not fit on one page, the newest come first.
    let is_ordered = spec.pod_management_policy != "Parallel" && status.replicas <= limits::PODS;
    let selector = if is_ordered {
        PodSelector::Ordered {
            // Its own labels may fit another workload's pods too.
            labels: format!("{labels},statefulset.kubernetes.io/pod-name").into(),
            revision: revision.into(),
        }
    } else {
        PodSelector::Labels(format!("{labels},{REVISION_LABEL}={revision}").into())
    };
    let standing = Standing {
        rollout: workload::rollout(object, counts, spec.update_strategy.manual(counts)),
        counts,
        deadline: workload::DEADLINE,
        selector,
        refusal: None,
    };
    workload::store(standing, parts, object)
}
