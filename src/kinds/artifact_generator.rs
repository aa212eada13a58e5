//! ArtifactGenerator: cuts its sources into ExternalArtifacts.

use super::{
    Definition,
    conditions::Ready,
    external_artifact,
    manifest::{Parts, Reference},
    source,
};
use crate::model::{Digest, Input, Inventory, Key, Kind, KindInfo, Object, Phase, Retry, Taken};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        group: "source.extensions.fluxcd.io",
        ..source::info("ArtifactGenerator", "artifactgenerators", &["v1beta1"])
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    sources: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    inventory: Vec<Generated>,
}

#[derive(Default, Deserialize, Hash)]
#[serde(default)]
struct Generated {
    namespace: String,
    name: String,
    digest: String,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    // No field names the revisions that it used.
    let sources = spec
        .sources
        .iter()
        .filter_map(|source| source.key(&object.key));
    object.inputs = sources
        .map(|key| Input {
            key,
            taken: Taken::Untold,
        })
        .collect();

    let artifact = Kind(&external_artifact::DEFINITION.info);
    let written = status.inventory.iter().map(|generated| {
        let key = Key::new(artifact, &generated.namespace, &generated.name);
        (key, Digest::of(&generated.digest))
    });
    let inventory = Inventory {
        written: written.collect(),
        ..Inventory::default()
    };
    object.inventory = Some(Box::new(inventory));
    object.content = Some(Digest::of(&status.inventory));

    let conditions = &parts.conditions;
    object.phase = match conditions.ready() {
        Ready::Absent => Phase::Unseen,
        Ready::Unknown => Phase::Working,
        Ready::True => Phase::Ready,
        Ready::False(ready) if conditions.is_stalled() => ready.failed(Retry::Never),
        Ready::False(ready) => ready.failed(Retry::Soon),
    };
    // It has no `observedGeneration` but that of its conditions.
    object.observed = object.is_ready();
    Ok(())
}
