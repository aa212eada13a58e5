//! `metadata.managedFields`: only as much as tells who has set a workload's replicas.

use serde::{Deserialize, de::IgnoredAny};

#[derive(Default, Deserialize)]
pub struct Managers(Vec<Manager>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager {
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
