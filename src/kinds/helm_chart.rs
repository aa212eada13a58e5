//! HelmChart, whether a release has generated it or not.

use super::{
    Definition,
    manifest::{Parts, Reference},
    source,
};
use crate::{
    git::{Paths, Revision},
    model::{Input, Object, Packaging, Phase, Role, Taken},
};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: source::info("HelmChart", "helmcharts", &["v1", "v1beta2"]),
    read,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    source_ref: Reference,
    /// A folder, unless the source is an index.
    chart: String,
    values_files: Vec<String>,
    reconcile_strategy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_source_artifact_revision: Option<Revision>,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    source::read(parts, object)?;
    let spec: Spec = parts.spec()?;
    let status: Status = parts.status()?;
    let taken = status
        .observed_source_artifact_revision
        .map_or(Taken::Nothing, Taken::Revision);
    if let Some(key) = spec.source_ref.key(&object.key) {
        let mut folders = Paths::default();
        if key.kind.role != Role::Index {
            folders = std::iter::once(&spec.chart)
                .chain(&spec.values_files)
                .collect();
            object.packaging = Some(match &*spec.reconcile_strategy {
                "Revision" => Packaging::ByRevision,
                _ => Packaging::ByVersion,
            });
        }
        object.inputs = Box::new([Input {
            key,
            taken,
            folders,
        }]);
    }

    let Some(ready) = parts.conditions.get("Ready") else {
        return Ok(());
    };
    match object.phase {
        Phase::Ready if !is_stored(&ready.message, object.output.as_ref()) => {
            object.phase = Phase::Working;
        }
        Phase::Failed(_) if ready.reason == "NoSourceArtifact" => object.phase = ready.starved(),
        _ => {}
    }
    Ok(())
}

/// Whether the artifact is the chart that Ready speaks of.
///
/// For some milliseconds after a new version is built, Ready=True and the source's new revision
/// stand beside the old artifact, just as if nothing had changed. Only the message differs.
fn is_stored(message: &str, artifact: Option<&Revision>) -> bool {
    let built = message
        .split_once("with version '")
        .and_then(|(_, rest)| rest.split_once('\''));
    match (built, artifact) {
        (_, None) => false,
        (Some((version, _)), Some(artifact)) => artifact.as_str() == version,
        (None, Some(_)) => true,
    }
}
