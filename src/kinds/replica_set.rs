//! ReplicaSet: only as much of its metadata as tells a Deployment's newest pods from the others.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReplicaSet {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    labels: Labels,
    annotations: Annotations,
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    #[serde(rename = "pod-template-hash")]
    hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "deployment.kubernetes.io/revision")]
    revision: String,
}

#[derive(Deserialize)]
struct Owner {
    name: String,
}

/// The label on the pods of a Deployment's newest set. A rollback makes an old set the newest.
pub fn newest_label(sets: &[ReplicaSet], deployment: &str) -> Option<String> {
    let sets = sets.iter().map(|set| &set.metadata);
    let own = sets.filter(|set| set.owner_references.iter().any(|it| it.name == deployment));
    let newest = own.max_by_key(|set| set.annotations.revision.parse::<u64>().ok())?;
    Some(format!("pod-template-hash={}", newest.labels.hash))
}
