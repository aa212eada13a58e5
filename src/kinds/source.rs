//! What the kinds of source-controller share.

use super::{conditions::Ready, manifest::Parts, record};
use crate::{
    git::{Location, Medium, Revision},
    model::{Digest, Follows, KindInfo, Object, Origin, Phase, Retry, Role},
};
use serde::{Deserialize, de::IgnoredAny};
use std::sync::Arc;

/// Flux retries these for ever, but a signature in git does not change.
const REFUSED: [&str; 2] = ["InvalidCommitSignature", "InvalidTagSignature"];

pub const fn info(
    name: &'static str,
    plural: &'static str,
    versions: &'static [&'static str],
) -> KindInfo {
    KindInfo {
        name,
        group: "source.toolkit.fluxcd.io",
        plural,
        versions,
        role: Role::Source,
        controller: "source-controller",
        required: false,
        takes_requests: true,
        ends: false,
        owner_labels: None,
        managed_by: None,
    }
}

/// The fields that choose what goes into an artifact.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    ignore: Option<IgnoredAny>,
    include: Option<IgnoredAny>,
    sparse_checkout: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Status {
    artifact: Option<Artifact>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Artifact {
    revision: Option<Revision>,
    digest: Option<String>,
}

/// Reads the artifact and the phase.
pub fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    // The old artifact stays through a failure.
    if let Some(artifact) = parts.status::<Status>()?.artifact {
        object.output = artifact.revision;
        object.content = artifact.digest.map(Digest::of);
    }
    let conditions = &parts.conditions;
    // Ready keeps its old value through a pass, until that finds something new.
    let in_pass = conditions.is_progressing();
    object.in_pass |= in_pass;
    let spec: Spec = parts.spec()?;
    object.is_assembled = spec
        .ignore
        .or(spec.include)
        .or(spec.sparse_checkout)
        .is_some();
    object.phase = match conditions.ready() {
        _ if in_pass => Phase::Working,
        Ready::Absent => Phase::Unseen,
        Ready::Unknown => Phase::Working,
        // Conditions are written first; the artifact and the generation follow.
        Ready::True if !object.observed => Phase::Working,
        Ready::True => Phase::Ready,
        Ready::False(ready) if conditions.is_stalled() => ready.failed(Retry::Never),
        Ready::False(ready) if REFUSED.contains(&&*ready.reason) => ready.failed(Retry::Never),
        Ready::False(ready) => ready.failed(Retry::Soon),
    };
    Ok(())
}

pub fn origin(parts: &Parts, medium: Medium, url: &str, follows: Follows) -> Box<Origin> {
    let location = Location::parse(url).unwrap_or_default();
    let mut origin = Box::new(Origin {
        medium,
        location,
        follows,
        uid: parts.uid().parse().unwrap_or_default(),
        stored: None,
        built_from: None,
    });
    origin.stored = parts
        .record()
        .map(|text| Arc::new(record::decode(text, &origin)));
    origin
}
