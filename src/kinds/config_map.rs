//! ConfigMap: only those that a Kustomization manages, and never their data.

use super::{Definition, KUSTOMIZATION, manifest::Parts};
use crate::model::{KindInfo, Labels, Object, Phase, Role};

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        name: "ConfigMap",
        group: "",
        plural: "configmaps",
        versions: &["v1"],
        role: Role::Values,
        controller: "",
        required: false,
        takes_requests: false,
        ends: false,
        owner_labels: None,
        managed_by: Some(KUSTOMIZATION),
    },
    read,
};

fn read(_: &Parts, object: &mut Object) -> Result<(), String> {
    object.phase = Phase::Ready;
    object.observed = true;
    // Nothing selects it by them.
    object.labels = Labels::default();
    Ok(())
}
