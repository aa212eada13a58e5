//! ArtifactGenerator: cuts its sources into ExternalArtifacts.

use super::{
    Definition,
    conditions::Ready,
    external_artifact,
    manifest::{Parts, Reference},
    source,
};
use crate::{
    git::Paths,
    model::{Digest, Input, Inventory, Key, Kind, KindInfo, Object, Phase, Retry, Taken},
};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        group: "source.extensions.fluxcd.io",
        controller: "source-watcher",
        ..source::info("ArtifactGenerator", "artifactgenerators", &["v1beta1"])
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    sources: Vec<Source>,
    artifacts: Vec<Artifact>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    alias: String,
    #[serde(flatten)]
    object: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Artifact {
    copy: Vec<Copied>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Copied {
    /// `@ALIAS/PATTERN`
    from: String,
}

impl Spec {
    /// What it copies from the source with this alias: each pattern, up to its first wildcard.
    fn folders(&self, alias: &str) -> Paths {
        let prefix = format!("@{alias}/");
        let copies = self.artifacts.iter().flat_map(|artifact| &artifact.copy);
        let patterns = copies.filter_map(|copy| copy.from.strip_prefix(&prefix));
        let folder = |pattern: &str| {
            let names = pattern.split('/');
            let plain = names.take_while(|name| !name.contains(['*', '?', '[', '{']));
            Vec::from_iter(plain).join("/")
        };
        patterns.map(folder).collect()
    }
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
    object.suspended = parts.is_disabled_for_generators();
    let input = |source: &Source| {
        Some(Input {
            key: source.object.key(&object.key)?,
            // No field names the revisions that it used.
            taken: Taken::Untold,
            folders: spec.folders(&source.alias),
        })
    };
    object.inputs = spec.sources.iter().filter_map(input).collect();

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
