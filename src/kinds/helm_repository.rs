//! HelmRepository.

use super::{Definition, manifest::Parts, source};
use crate::model::{KindInfo, Object, Phase, Role};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        role: Role::Index,
        ..source::info("HelmRepository", "helmrepositories", &["v1", "v1beta2"])
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    r#type: String,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    if parts.spec::<Spec>()?.r#type != "oci" {
        return source::read(parts, object);
    }
    // This type is only an address: it has no index, no status and no controller.
    object.phase = Phase::Ready;
    object.observed = true;
    Ok(())
}
