//! OCIRepository.

use super::{Definition, manifest::Parts, source};
use crate::{
    git::{Location, Medium, Ref, Revision},
    model::{BuiltFrom, Follows, Object},
    support::limits,
};
use serde::Deserialize;
use std::sync::Arc;

pub static DEFINITION: Definition = Definition {
    info: source::info("OCIRepository", "ocirepositories", &["v1", "v1beta2"]),
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    url: String,
    r#ref: Option<OciRef>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OciRef {
    digest: String,
    semver: String,
    tag: String,
}

#[derive(Default, Deserialize)]
struct Status {
    artifact: Option<Artifact>,
}

#[derive(Deserialize)]
struct Artifact {
    metadata: Option<Annotations>,
}

/// Those of the artifact's manifest. `flux push artifact` sets these two.
#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "org.opencontainers.image.source", default)]
    source: String,
    #[serde(rename = "org.opencontainers.image.revision", default)]
    revision: String,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    source::read(parts, object)?;
    let spec: Spec = parts.spec()?;
    // source-controller's order of precedence, and its default.
    let follows = match spec.r#ref.unwrap_or_default() {
        OciRef { digest, .. } if !digest.is_empty() => Follows::Pinned,
        OciRef { semver, .. } if !semver.is_empty() => Follows::Semver,
        OciRef { tag, .. } if !tag.is_empty() => Follows::Ref(Ref::Tag(tag.into())),
        _ => Follows::Ref(Ref::Tag("latest".into())),
    };
    let mut origin = source::origin(parts, Medium::Registry, &spec.url, follows);
    origin.built_from = built_from(parts.status()?).map(Arc::new);
    object.origin = Some(origin);
    Ok(())
}

fn built_from(status: Status) -> Option<BuiltFrom> {
    let annotations = status.artifact?.metadata?;
    if annotations.source.len() + annotations.revision.len() > limits::FIELD {
        return None;
    }
    let revision = Revision::from(annotations.revision.trim());
    let location = Location::parse(&annotations.source)?;
    let is_commit = revision.commit()?.is_whole();
    is_commit.then_some(BuiltFrom {
        location,
        revision: Some(revision),
    })
}
