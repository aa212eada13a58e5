//! HelmRelease.

use super::{
    Definition,
    conditions::{Condition, Conditions, Ready},
    helm_chart,
    inventory::{Entries, values_read},
    manifest::{Parts, Reference},
};
use crate::{
    api::Why,
    git::{Paths, Revision},
    model::{Digest, Input, Key, Kind, KindInfo, Object, Phase, Retry, Role, Taken, Versions},
    support::{limits, text},
};
use serde::{Deserialize, de::IgnoredAny};
use std::sync::Arc;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        name: "HelmRelease",
        group: "helm.toolkit.fluxcd.io",
        plural: "helmreleases",
        versions: &["v2", "v2beta2", "v2beta1"],
        role: Role::Installer,
        controller: "helm-controller",
        required: false,
        takes_requests: true,
        ends: false,
        owner_labels: Some((
            "helm.toolkit.fluxcd.io/namespace",
            "helm.toolkit.fluxcd.io/name",
        )),
        managed_by: None,
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    chart: Option<ChartTemplate>,
    chart_ref: Option<Reference>,
    depends_on: Vec<Reference>,
    values_from: Vec<Reference>,
    kube_config: Option<IgnoredAny>,
    install: Action,
    upgrade: Action,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartTemplate {
    /// Of the source that the controller generates. A HelmChart if none is given.
    kind: String,
    spec: ChartSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChartSpec {
    source_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Action {
    remediation: Remediation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Remediation {
    /// Negative for no limit.
    retries: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    /// The chart's version.
    last_attempted_revision: Option<Revision>,
    /// For a chart from an OCI artifact, that artifact's digest.
    last_attempted_revision_digest: Option<Revision>,
    /// Of the values. `v2beta1` calls it a checksum.
    last_attempted_config_digest: String,
    last_attempted_values_checksum: String,
    failures: u32,
    /// These two count only the attempts that Helm stored, and only they use up the retries.
    install_failures: u32,
    upgrade_failures: u32,
    #[serde(borrow)]
    inventory: Entries<'a>,
    observed_generation: i64,
    /// Helm's releases, newest first. `v2beta1` has only the number of the last.
    history: Vec<Snapshot>,
    last_release_revision: i64,
}

#[derive(Default, Deserialize, Hash)]
#[serde(default)]
struct Snapshot {
    version: i64,
    status: String,
}

/// The reasons of a failure in one of Helm's own actions, as against one on the way there.
const ACTIONS: [&str; 3] = ["InstallFailed", "UpgradeFailed", "TestFailed"];
/// The reasons for which a release stalls after such a failure.
const STALLS: [&str; 2] = ["RetriesExceeded", "MissingRollbackTarget"];

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    let conditions = &parts.conditions;
    let key = &object.key;
    object.dependencies = spec
        .depends_on
        .iter()
        .map(|on| on.key_of(key.kind, key))
        .collect();
    object.reads = values_read(&spec.values_from, key);
    object.inventory = status.inventory.read(spec.kube_config.is_some());
    object.inputs = chart(&spec, &status, key).into_iter().collect();
    object.content = Some(Digest::of((
        status
            .last_attempted_revision
            .as_ref()
            .map(Revision::as_str),
        status
            .last_attempted_revision_digest
            .as_ref()
            .map(Revision::as_str),
        &status.last_attempted_config_digest,
        &status.last_attempted_values_checksum,
    )));
    object.build = Some(Digest::of((
        status.history.first(),
        status.last_release_revision,
        status.observed_generation,
    )));

    // `v2beta1` echoes a request as its pass begins, which proves nothing yet.
    if object.in_pass && conditions.get("Ready").is_some_and(Condition::is_undated) {
        object.handled = None;
        object.answered = Versions::default();
    }

    // Until a pass gets as far as Helm, the old Ready stays.
    let in_pass = conditions.reconciling().is_some();
    object.phase = match conditions.ready() {
        Ready::True if !in_pass && object.observed => Phase::Ready,
        Ready::Absent if !in_pass => Phase::Unseen,
        Ready::Absent | Ready::True | Ready::Unknown => Phase::Working,
        Ready::False(ready) if object.leaving => uninstalling(ready),
        // `v2beta1` does not say which generation a condition is about.
        Ready::False(ready) if ready.is_undated() && !object.observed => Phase::Unseen,
        Ready::False(ready) => not_ready(ready, conditions, &spec, &status, object.content),
    };
    Ok(())
}

fn chart(spec: &Spec, status: &Status, release: &Key) -> Option<Input> {
    let helm_chart = Kind(&helm_chart::DEFINITION.info);
    let key = match (&spec.chart_ref, &spec.chart) {
        (Some(reference), _) => reference.key(release)?,
        (None, Some(template)) => {
            let name = format!("{}-{}", release.namespace(), release.name());
            let kind = super::of_flux(&template.kind).unwrap_or(helm_chart);
            Key::new(kind, template.spec.source_ref.namespace(release), &name)
        }
        (None, None) => return None,
    };
    let taken = match (
        &status.last_attempted_revision_digest,
        &status.last_attempted_revision,
    ) {
        (Some(digest), _) => Taken::Revision(digest.clone()),
        (None, Some(version)) if key.kind == helm_chart => Taken::Revision(version.clone()),
        // An external artifact's revision need not be its chart's version.
        (None, Some(_)) => Taken::Untold,
        (None, None) => Taken::Nothing,
    };
    Some(Input {
        key,
        taken,
        folders: Paths::default(),
    })
}

fn uninstalling(ready: &Condition) -> Phase {
    if ready.reason == "UninstallFailed" {
        ready.failed(Retry::Soon)
    } else {
        Phase::Working
    }
}

fn not_ready(
    ready: &Condition,
    conditions: &Conditions,
    spec: &Spec,
    status: &Status,
    content: Option<Digest>,
) -> Phase {
    if let Some(waiting) = ready.waiting() {
        return waiting;
    }
    // `v2beta1` leaves Ready as it was through a retry, and writes Released first.
    let has_mended = conditions.with_status("Released", "True").is_some()
        && ["InstallFailed", "UpgradeFailed"].contains(&&*ready.reason);
    if has_mended && ready.is_undated() {
        return Phase::Working;
    }
    let remediated = ready.reason.starts_with("Rollback") || ready.reason.starts_with("Uninstall");
    let running = conditions
        .reconciling()
        .map_or("", |condition| &condition.message);
    let remediating = ["Running 'rollback'", "Running 'uninstall'"];
    if !remediated && remediating.iter().any(|start| running.starts_with(start)) {
        return Phase::Working;
    }

    // `v2beta1` has no Stalled.
    let exhausted = STALLS.contains(&&*ready.reason) || ready.message.contains("retries exhausted");
    // After a rollback Ready says that the rollback succeeded. The cause is in the others.
    let causes = ["Released", "TestSuccess"];
    let cause = match causes
        .iter()
        .find_map(|name| conditions.with_status(name, "False"))
    {
        Some(cause) if remediated || exhausted => cause,
        _ => ready,
    };
    let is_action = ACTIONS.contains(&&*cause.reason);
    let retry = if conditions.is_stalled() || exhausted {
        Retry::Never
    } else if ready.is_undated() && conditions.reconciling().is_none() {
        retry_of_v2beta1(is_action, conditions, spec, status)
    } else {
        retry(is_action, conditions, spec, status)
    };
    let mut failure = cause.failure(retry);
    if is_action {
        failure.built = content;
        if let Some(sequel) = sequel(cause, retry, conditions, spec) {
            let Why { message, .. } = Arc::make_mut(&mut failure.why);
            *message = text::clip_bytes(message, limits::MESSAGE - sequel.len()) + &sequel;
        }
    }
    Phase::Failed(Arc::new(failure))
}

/// What the error of a failed action leaves out: that it was undone, and that Flux will never give up.
fn sequel(cause: &Condition, retry: Retry, conditions: &Conditions, spec: &Spec) -> Option<String> {
    let remedy = conditions.with_status("Remediated", "True");
    let undone = match remedy.map(|remedy| &*remedy.reason) {
        Some("RollbackSucceeded") => Some("Helm has rolled it back"),
        Some("UninstallSucceeded") => Some("Helm has uninstalled it"),
        _ => None,
    };
    let action = match &*cause.reason {
        "InstallFailed" => &spec.install,
        _ => &spec.upgrade,
    };
    let is_endless = match retry {
        Retry::Costly => true,
        Retry::Never => false,
        _ => undone.is_some() && action.remediation.retries < 0,
    };
    match (undone, is_endless) {
        (Some(undone), true) => Some(format!(" ({undone}, and Flux retries without end)")),
        (Some(undone), false) => Some(format!(" ({undone})")),
        (None, true) => Some(" (Flux retries without end)".to_owned()),
        (None, false) => None,
    }
}

/// What helm-controller does next about a failure that has not stalled the release.
fn retry(is_action: bool, conditions: &Conditions, spec: &Spec, status: &Status) -> Retry {
    let Some(reconciling) = conditions.reconciling() else {
        return Retry::Late;
    };
    // The counts are of Helm's actions alone, and those of an earlier failure may still stand.
    if !is_action {
        return Retry::Soon;
    }
    // The strategy RetryOnFailure, which may also be the controller's default.
    if reconciling.message.starts_with("retrying after") {
        return Retry::Costly;
    }
    // Conditions are written first; the counts follow.
    if status.failures == 0 {
        return Retry::Limited;
    }
    let (stored, retries) = attempts_and_retries(spec, status);
    // An attempt that Helm did not store, such as a template error, never stalls the release.
    // Only `failures` counts those. A lead of one may be a hiccup, so it takes two to tell.
    let only_stored = stored > 0 && status.failures <= stored + 1;
    if only_stored && retries >= 0 {
        Retry::Limited
    } else {
        Retry::Soon
    }
}

/// The same in Flux 2.0 and 2.1. They retry whatever has failed, say nothing of that, and count
/// every attempt, whether Helm has stored it or not.
fn retry_of_v2beta1(
    is_action: bool,
    conditions: &Conditions,
    spec: &Spec,
    status: &Status,
) -> Retry {
    let (attempts, retries) = attempts_and_retries(spec, status);
    if conditions.with_status("Remediated", "False").is_some() {
        Retry::Never
    } else if !is_action || retries < 0 {
        Retry::Soon
    } else if i64::from(attempts) > retries {
        Retry::Never
    } else {
        Retry::Limited
    }
}

/// Of the action that has failed.
fn attempts_and_retries(spec: &Spec, status: &Status) -> (u32, i64) {
    if status.upgrade_failures > 0 {
        (status.upgrade_failures, spec.upgrade.remediation.retries)
    } else {
        (status.install_failures, spec.install.remediation.retries)
    }
}
