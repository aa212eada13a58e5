//! ExternalArtifact: an artifact that another controller writes, such as a generator.

use super::{
    Definition,
    manifest::{Parts, Reference},
    source,
};
use crate::model::{KindInfo, Object};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        takes_requests: false,
        ..source::info("ExternalArtifact", "externalartifacts", &["v1"])
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    source_ref: Reference,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    // It has no `observedGeneration` but that of its conditions.
    object.observed = true;
    source::read(parts, object)?;
    if let Some(writer) = parts.spec::<Spec>()?.source_ref.key(&object.key) {
        object.owner = Some(writer);
    }
    Ok(())
}
