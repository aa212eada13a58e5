//! Kustomization.

use super::{
    Definition,
    conditions::{Condition, Conditions, Ready},
    inventory::{Entries, values_read},
    manifest::{Parts, Reference},
};
use crate::{
    git::{Paths, Revision},
    model::{
        Digest, Failure, Input, Key, KindInfo, Object, Phase, Retry, Role, Suspects, Taken, is_name,
    },
};
use serde::{Deserialize, de::IgnoredAny};
use std::sync::Arc;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        name: "Kustomization",
        group: "kustomize.toolkit.fluxcd.io",
        plural: "kustomizations",
        versions: &["v1"],
        role: Role::Applier,
        controller: "kustomize-controller",
        required: true,
        takes_requests: true,
        ends: false,
        owner_labels: Some((
            "kustomize.toolkit.fluxcd.io/namespace",
            "kustomize.toolkit.fluxcd.io/name",
        )),
        managed_by: None,
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    source_ref: Reference,
    path: String,
    depends_on: Vec<Reference>,
    post_build: PostBuild,
    kube_config: Option<IgnoredAny>,
    /// The health check is of the whole inventory, and not of `healthChecks`.
    wait: bool,
    health_checks: Vec<HealthCheck>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HealthCheck {
    api_version: String,
    kind: String,
}

impl HealthCheck {
    fn group_and_kind(&self) -> (&str, &str) {
        let (group, _) = self.api_version.split_once('/').unwrap_or_default();
        (group, &self.kind)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PostBuild {
    substitute_from: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    /// Set once the artifact is downloaded and has the path.
    last_attempted_revision: Option<Revision>,
    /// Set once apply, prune and health checks have passed.
    last_applied_revision: Option<Revision>,
    observed_generation: i64,
    #[serde(borrow)]
    inventory: Entries<'a>,
    /// Newest first. Older controllers keep none.
    history: Vec<Build>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Build {
    digest: String,
    last_reconciled_status: String,
    metadata: BuildMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BuildMetadata {
    revision: Option<Revision>,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    let key = &object.key;
    object.dependencies = spec
        .depends_on
        .iter()
        .map(|on| on.key_of(key.kind, key))
        .collect();
    object.reads = values_read(&spec.post_build.substitute_from, key);
    object.inventory = status.inventory.read(spec.kube_config.is_some());
    // The same manifests may reach the cluster only at the second try.
    let content = |build: &Build| {
        Digest::of((
            &build.digest,
            build.last_reconciled_status == "ReconciliationFailed",
        ))
    };
    object.content = status.history.first().map(content);
    // With no history, every revision that it applies may have changed something.
    let applied = status.last_applied_revision.as_ref().map(Revision::as_str);
    let fallback = Digest::of((applied, status.observed_generation));
    object.build = Some(object.content.unwrap_or(fallback));

    object.phase = phase(&parts.conditions, &spec, &status, object.observed);
    if let Some(source) = spec.source_ref.key(key) {
        let taken = status
            .last_attempted_revision
            .map_or(Taken::Nothing, Taken::Revision);
        object.inputs = Box::new([Input {
            key: source,
            taken,
            folders: Paths::from_iter([&spec.path]),
        }]);
    }
    Ok(())
}

fn phase(conditions: &Conditions, spec: &Spec, status: &Status, observed: bool) -> Phase {
    let applied = observed && status.last_applied_revision == status.last_attempted_revision;
    let ready = match conditions.ready() {
        Ready::Absent => return Phase::Unseen,
        Ready::Unknown if conditions.with_status("Healthy", "Unknown").is_some() => {
            return Phase::CheckingHealth;
        }
        Ready::True if applied => return Phase::Ready,
        // Conditions are written first; the revision and the generation follow.
        Ready::True | Ready::Unknown => return Phase::Working,
        Ready::False(ready) => ready,
    };
    ready
        .waiting()
        .unwrap_or_else(|| failed(ready, conditions, spec, status))
}

fn failed(ready: &Condition, conditions: &Conditions, spec: &Spec, status: &Status) -> Phase {
    let is_health_check = ready.reason == "HealthCheckFailed";
    let latest = status.history.first();
    let latest = latest.filter(|build| build.metadata.revision.is_some());
    let attempt = latest.filter(|build| {
        build.metadata.revision == status.last_attempted_revision
            && build.last_reconciled_status == ready.reason
    });
    if is_health_check && latest.is_some() && attempt.is_none() {
        // Conditions are written first; the history follows.
        return Phase::Working;
    }
    let retry = if conditions.is_stalled() {
        Retry::Never
    } else if is_health_check && !ready.message.contains("failed early") {
        // Another pass would sit out the whole health check again, ahead of the fix.
        Retry::Costly
    } else {
        Retry::Late
    };
    let was_healthy = attempt
        .zip(status.history.get(1))
        .is_some_and(|(now, before)| {
            now.digest == before.digest
                && before.last_reconciled_status == "ReconciliationSucceeded"
        });
    let suspects = if !is_health_check {
        Suspects::None
    } else if let Some(keys) = unhealthy(&ready.message, spec, status) {
        Suspects::Only(keys)
    } else if was_healthy {
        Suspects::AnyChild
    } else {
        Suspects::None
    };
    Phase::Failed(Arc::new(Failure {
        built: attempt.map(|build| Digest::of(&build.digest)),
        suspects,
        ..ready.failure(retry)
    }))
}

/// What a health check has failed for, if the message leaves out nothing that only Flux could see.
///
/// One that times out names all that was not healthy. One that fails early names only what has
/// stalled, and is silent on the rest.
fn unhealthy(message: &str, spec: &Spec, status: &Status) -> Option<Box<[Key]>> {
    if let Some((_, list)) = message.split_once("timeout waiting for: [") {
        return flux_objects(list.strip_suffix(']')?.split(", "));
    }
    let (_, list) = message.split_once("failed early due to stalled resources: [")?;
    let needs_no_check = |(group, kind): (&str, &str)| match group {
        "" => matches!(kind, "ConfigMap" | "Secret" | "Namespace"),
        _ => super::of_flux(kind).is_some_and(|kind| kind.group == group),
    };
    let is_rest_known = if spec.wait {
        status.inventory.kinds().all(needs_no_check)
    } else {
        let checks = spec.health_checks.iter();
        checks.map(HealthCheck::group_and_kind).all(needs_no_check)
    };
    // Older controllers also name what they had yet to look at.
    let items = list.strip_suffix(']')?.split(", ");
    let stalled = flux_objects(items.filter(|item| !item.ends_with("status: 'Unknown'")))?;
    (is_rest_known && spec.kube_config.is_none() && !stalled.is_empty()).then_some(stalled)
}

/// Reads each `HelmRelease/apps/web status: 'InProgress'`. `None` unless those are all Flux's own.
fn flux_objects<'a>(items: impl Iterator<Item = &'a str>) -> Option<Box<[Key]>> {
    let key = |item: &str| {
        let (path, _) = item.split_once(" status: '")?;
        match path.split('/').collect::<Vec<_>>()[..] {
            [kind, namespace, name] if is_name(namespace) && is_name(name) => {
                Some(Key::new(super::of_flux(kind)?, namespace, name))
            }
            _ => None,
        }
    };
    items.map(key).collect()
}
