//! Flux's kinds.

use crate::model::Kind;

pub const GIT_REPOSITORY: Kind = Kind::GitRepository;
pub const KUSTOMIZATION: Kind = Kind::Kustomization;

/// The kind of this name, in any letter case, if the config may list it under a repository.
pub fn listable(name: &str) -> Option<Kind> {
    [GIT_REPOSITORY, KUSTOMIZATION]
        .into_iter()
        .find(|kind| kind.as_str().eq_ignore_ascii_case(name))
}
