//! `metadata.managedFields`: only as much as tells who has set a workload's replicas, and who has
//! applied it last.

use serde::{Deserialize, de::IgnoredAny};

#[derive(Default, Deserialize)]
pub struct Managers(Vec<Manager>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager {
    manager: String,
    /// In UTC and whole seconds, so that it sorts as text.
    time: String,
    subresource: Option<IgnoredAny>,
    #[serde(rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: SpecFields,
}

#[derive(Default, Deserialize)]
struct SpecFields {
    #[serde(rename = "f:replicas")]
    replicas: Option<IgnoredAny>,
}

impl Managers {
    pub fn was_last_applied_by_helm(&self) -> bool {
        let last = |name: &str| {
            let own = self.0.iter().filter(|it| it.manager == name);
            own.map(|it| &it.time).max()
        };
        last("helm-controller") > last("kustomize-controller")
    }

    /// How many replicas the manifest asks for, of a workload that has these. `None` if an
    /// autoscaler, or `kubectl scale`, has taken the field over.
    pub fn replicas_given(&self, replicas: u32) -> Option<u32> {
        let mut owners = self.0.iter().filter(|it| it.fields.spec.replicas.is_some());
        if self.0.is_empty() || owners.clone().any(|owner| owner.subresource.is_none()) {
            Some(replicas)
        } else if owners.next().is_some() {
            None
        } else {
            // The manifest leaves it at the default. Scaling such a field leaves no trace here.
            Some(1)
        }
    }
}
