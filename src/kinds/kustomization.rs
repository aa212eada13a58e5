//! Kustomization.

use super::{
    Definition,
    conditions::{Conditions, Ready},
    inventory::{Entries, values_read},
    manifest::{Parts, Reference},
};
use crate::{
    git::Revision,
    model::{Digest, Input, KindInfo, Object, Phase, Retry, Role, Taken, Time},
};
use serde::{Deserialize, de::IgnoredAny};

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        name: "Kustomization",
        group: "kustomize.toolkit.fluxcd.io",
        plural: "kustomizations",
        versions: &["v1"],
        role: Role::Applier,
        required: true,
        takes_requests: true,
        owner_labels: Some((
            "kustomize.toolkit.fluxcd.io/namespace",
            "kustomize.toolkit.fluxcd.io/name",
        )),
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    source_ref: Reference,
    depends_on: Vec<Reference>,
    post_build: PostBuild,
    kube_config: Option<IgnoredAny>,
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
    #[serde(borrow)]
    inventory: Entries<'a>,
    /// Newest first. Older controllers keep none.
    history: Vec<Build>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Build {
    digest: String,
    first_reconciled: String,
    last_reconciled: String,
    last_reconciled_status: String,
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
    if let Some(build) = status.history.first() {
        // The same manifests may reach the cluster only at the second try.
        object.content = Some(Digest::of((&build.digest, &build.last_reconciled_status)));
        object.times.rebuilt = first_built(build, status.history.get(1));
    }

    let applied = object.observed && status.last_applied_revision == status.last_attempted_revision;
    object.phase = phase(&parts.conditions, applied);
    object.repeating =
        applied && (object.phase.is_running() || matches!(object.phase, Phase::Blocked(_)));
    if let Some(source) = spec.source_ref.key(key) {
        let taken = status
            .last_attempted_revision
            .map_or(Taken::Nothing, Taken::Revision);
        object.inputs = Box::new([Input { key: source, taken }]);
    }
    Ok(())
}

/// `applied`: the status says that the latest attempt succeeded, at this generation.
fn phase(conditions: &Conditions, applied: bool) -> Phase {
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
    if let Some(waiting) = ready.waiting() {
        return waiting;
    }
    // Another pass would only sit out the whole health check again, ahead of the fix.
    if conditions.is_stalled() || ready.reason == "HealthCheckFailed" {
        return ready.failed(Retry::Never);
    }
    ready.failed(Retry::Late)
}

/// When the manifests became what they are. An entry is used again when its digest returns, as
/// after a revert, and then its first time is that of an earlier stay.
fn first_built(build: &Build, previous: Option<&Build>) -> Option<Time> {
    let first = Time::parse(&build.first_reconciled)?;
    let previous_ended = previous.and_then(|previous| {
        Time::parse(&previous.last_reconciled).or(Time::parse(&previous.first_reconciled))
    });
    match previous_ended {
        Some(ended) if ended >= first => None,
        _ => Some(first),
    }
}
