//! What the kinds that run pods share.

use super::manifest::Parts;
use crate::{
    api::PodCause,
    model::{
        Counts, Digest, Findings, KindInfo, Labels, Object, Phase, PodSelector, Role, Rollout,
        Workload,
    },
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::time::Duration;

/// How long a rollout may go without progress. It is the default of a Deployment's own.
pub const DEADLINE: Duration = Duration::from_secs(10 * 60);

pub const fn info(name: &'static str, group: &'static str, plural: &'static str) -> KindInfo {
    KindInfo {
        name,
        group,
        plural,
        versions: &["v1"],
        role: Role::Workload,
        controller: "kube-controller-manager",
        required: false,
        takes_requests: false,
        ends: false,
        owner_labels: None,
        managed_by: None,
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec<'a> {
    replicas: Option<u32>,
    selector: LabelSelector,
    /// Only its digest is kept, as it may hold the values of variables.
    #[serde(borrow)]
    template: Option<&'a RawValue>,
}

/// `spec.updateStrategy`
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateStrategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: u32,
}

/// What each kind reads for itself.
pub struct Standing {
    pub rollout: Rollout,
    pub counts: Counts,
    pub deadline: Duration,
    pub selector: PodSelector,
    pub refusal: Option<PodCause>,
}

/// `spec.selector`, as a list takes it.
pub fn labels(parts: &Parts) -> Result<String, String> {
    let selector = Selector::try_from(parts.spec::<Spec>()?.selector);
    selector
        .map(|selector| selector.to_string())
        .map_err(|_| "spec.selector has an unknown operator".to_owned())
}

/// The rule of `kubectl rollout status`. `manual`: why the controller leaves outdated pods alone.
pub fn rollout(object: &Object, counts: Counts, manual: Option<&'static str>) -> Rollout {
    let is_whole = counts.outdated == 0
        && counts.updated >= counts.wanted
        && counts.available >= counts.updated;
    match manual {
        _ if !object.observed => Rollout::Unseen,
        _ if is_whole => Rollout::Whole,
        Some(why) => Rollout::Manual(why),
        None => Rollout::Rolling,
    }
}

impl UpdateStrategy {
    /// Why outdated pods stay until someone acts, if there are any.
    pub fn manual(&self, counts: Counts) -> Option<&'static str> {
        if counts.outdated == 0 {
            None
        } else if self.r#type == "OnDelete" {
            Some("its strategy is OnDelete")
        } else if self.rolling_update.partition > 0 {
            Some("it has a partition")
        } else {
            None
        }
    }
}

/// A workload has no Ready condition. The engine says when it is live, and when it has failed.
pub fn store(standing: Standing, parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    // The API server writes a Job's uid into its template.
    let template = spec.template.map(|it| it.get().replace(parts.uid(), ""));
    object.phase = Phase::CheckingHealth;
    object.suspended = matches!(standing.rollout, Rollout::Manual(_));
    // Nothing selects it by them.
    object.labels = Labels::default();
    object.workload = Some(Box::new(Workload {
        template: Digest::of(template),
        replicas: spec
            .replicas
            .and_then(|count| parts.managers().replicas_given(count)),
        rollout: standing.rollout,
        counts: standing.counts,
        deadline: standing.deadline,
        selector: standing.selector,
        refusal: standing.refusal.map(Box::new),
        findings: Findings::default(),
    }));
    Ok(())
}
