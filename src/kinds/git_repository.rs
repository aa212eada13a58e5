//! GitRepository.

use super::{
    Definition,
    manifest::{Parts, Reference},
    source,
};
use crate::{
    git::{Medium, Paths, Ref},
    model::{Follows, Input, KindInfo, Object, Taken},
};
use serde::Deserialize;

pub static DEFINITION: Definition = Definition {
    info: KindInfo {
        required: true,
        ..source::info("GitRepository", "gitrepositories", &["v1"])
    },
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    url: String,
    r#ref: Option<GitRef>,
    include: Vec<Include>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GitRef {
    commit: String,
    name: String,
    tag: String,
    semver: String,
    branch: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Include {
    repository: Reference,
    #[serde(default)]
    from_path: String,
}

fn read(parts: &Parts, object: &mut Object) -> Result<(), String> {
    source::read(parts, object)?;
    let spec: Spec = parts.spec()?;
    // source-controller's order of precedence, and its default.
    let follows = match spec.r#ref.unwrap_or_default() {
        GitRef { commit, .. } if !commit.is_empty() => Follows::Pinned,
        GitRef { name, .. } if !name.is_empty() => Follows::Ref(Ref::parse(&name)),
        GitRef { tag, .. } if !tag.is_empty() => Follows::Ref(Ref::Tag(tag.into())),
        GitRef { semver, .. } if !semver.is_empty() => Follows::Semver,
        GitRef { branch, .. } if !branch.is_empty() => Follows::Ref(Ref::Branch(branch.into())),
        _ => Follows::Ref(Ref::Branch("master".into())),
    };
    object.origin = Some(source::origin(parts, Medium::Git, &spec.url, follows));
    // source-controller has no watch on an included repository.
    let include = |include: &Include| Input {
        key: include.repository.key_of(object.key.kind, &object.key),
        taken: Taken::OnRequest,
        folders: Paths::from_iter([&include.from_path]),
    };
    object.inputs = spec.include.iter().map(include).collect();
    Ok(())
}
