//! OCIRepository.

use super::{Definition, manifest::Parts, source};
use crate::{
    git::{Medium, Ref},
    model::{Follows, Object},
};
use serde::Deserialize;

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
    object.origin = Some(source::origin(parts, Medium::Registry, &spec.url, follows));
    Ok(())
}
