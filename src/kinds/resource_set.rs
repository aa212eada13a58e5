//! The Flux Operator's ResourceSet: renders manifests from its own spec, and applies them.

use super::{
    Definition,
    conditions::{Condition, Conditions, Ready},
    inventory::Entries,
    manifest::{Parts, Reference},
};
use crate::model::{Digest, Failure, KindInfo, Object, Phase, Retry, Role};
use serde::{Deserialize, de::IgnoredAny};
use std::sync::Arc;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        name: "ResourceSet",
        group: "fluxcd.controlplane.io",
        plural: "resourcesets",
        versions: &["v1"],
        role: Role::Applier,
        controller: "flux-operator",
        required: false,
        takes_requests: true,
        ends: false,
        owner_labels: Some((
            "resourceset.fluxcd.controlplane.io/namespace",
            "resourceset.fluxcd.controlplane.io/name",
        )),
        managed_by: None,
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    depends_on: Vec<Dependency>,
    wait: bool,
    /// Each but the last ends in a health check.
    steps: Vec<IgnoredAny>,
}

/// Of any kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Dependency {
    api_version: String,
    #[serde(flatten)]
    object: Reference,
    /// Without it, the object need only exist.
    ready: bool,
    ready_expr: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status<'a> {
    #[serde(borrow)]
    inventory: Entries<'a>,
    /// Newest first. Older operators keep none.
    history: Vec<Build>,
    #[serde(rename = "lastAppliedRevision")]
    last_applied: Option<String>,
}

#[derive(Default, Deserialize, Hash)]
#[serde(default, rename_all = "camelCase")]
struct Build {
    digest: String,
    last_reconciled_status: String,
    /// In nanoseconds, so each pass changes it.
    last_reconciled_duration: String,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    object.suspended = parts.is_disabled_for_the_operator();
    // We cannot tell when any other is met, so those are waited for like what we do not watch.
    let by_ready = spec.depends_on.iter();
    let by_ready = by_ready.filter(|on| on.ready && on.ready_expr.is_empty());
    object.dependencies = by_ready
        .filter_map(|on| {
            let key = on.object.key(&object.key)?;
            on.api_version.starts_with(key.kind.group).then_some(key)
        })
        .collect();
    object.inventory = status.inventory.read(false);

    let latest = status.history.first();
    let build = latest.map(|build| (&build.digest, &build.last_reconciled_status));
    object.content = Some(Digest::of((build, &status.last_applied)));
    object.build = object.content;
    let is_before_its_first_result = latest.is_none() && status.last_applied.is_none();
    object.phase = match parts.conditions.ready() {
        Ready::Absent => Phase::Unseen,
        // It does not say when a health check begins, and that is nearly all of such a pass.
        Ready::Unknown if spec.wait || spec.steps.len() > 1 => Phase::CheckingHealth,
        Ready::Unknown => Phase::Working,
        // Conditions are written first; the inventory and the history follow.
        Ready::True if is_before_its_first_result => Phase::Working,
        Ready::True => Phase::Ready,
        Ready::False(ready) => ready
            .waiting()
            .unwrap_or_else(|| failed(ready, &parts.conditions, latest)),
    };
    // A bad expression stalls it with no trace in the history.
    let reason = object.phase.failure().map(|failure| &*failure.why.reason);
    if reason != Some("InvalidCELExpression") {
        object.last_pass = latest.map(Digest::of);
    }
    // It has no `observedGeneration` but that of its conditions.
    object.observed = object.is_ready();
    Ok(())
}

fn failed(ready: &Condition, conditions: &Conditions, latest: Option<&Build>) -> Phase {
    let has_sat_out_a_health_check =
        ready.message.contains("health check failed") && !ready.message.contains("failed early");
    let retry = if conditions.is_stalled() {
        Retry::Never
    } else if has_sat_out_a_health_check {
        Retry::Costly
    } else {
        Retry::Soon
    };
    let attempt = latest.filter(|build| build.last_reconciled_status == ready.reason);
    Phase::Failed(Arc::new(Failure {
        built: attempt.map(|build| Digest::of(&build.digest)),
        ..ready.failure(retry)
    }))
}
