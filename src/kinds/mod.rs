//! Flux's kinds: a file for each, which says what it is and reads it into the model's one shape.
//!
//! Only here are the fields of Flux's objects read. To add a kind, write its
//! file and name it in [`ALL`].

mod artifact_generator;
mod bucket;
mod conditions;
mod config_map;
mod external_artifact;
mod git_repository;
mod helm_chart;
mod helm_release;
mod helm_repository;
mod inventory;
mod kustomization;
mod manifest;
mod oci_repository;
pub mod record;
mod source;
#[cfg(test)]
mod tests;

pub use manifest::{ANNOTATION, Manifest};

use crate::model::{Kind, KindInfo, Object};

static ALL: [&Definition; 10] = [
    &git_repository::DEFINITION,
    &oci_repository::DEFINITION,
    &helm_repository::DEFINITION,
    &bucket::DEFINITION,
    &helm_chart::DEFINITION,
    &artifact_generator::DEFINITION,
    &external_artifact::DEFINITION,
    &kustomization::DEFINITION,
    &helm_release::DEFINITION,
    &config_map::DEFINITION,
];

pub const GIT_REPOSITORY: Kind = Kind(&git_repository::DEFINITION.info);
pub const KUSTOMIZATION: Kind = Kind(&kustomization::DEFINITION.info);

struct Definition {
    info: KindInfo,
    /// Fills in what is particular to the kind. An error names a field that cannot be read.
    read: fn(&manifest::Parts, &mut Object) -> Result<(), String>,
}

pub fn all() -> impl Iterator<Item = Kind> {
    ALL.iter().map(|definition| Kind(&definition.info))
}

/// Flux's own, which a reply can name.
pub fn of_flux() -> impl Iterator<Item = Kind> {
    all().filter(|kind| kind.managed_by.is_none())
}

/// One of Flux's own.
pub fn named(name: &str) -> Option<Kind> {
    of_flux().find(|kind| kind.name == name)
}

/// The kind of this name, in any letter case, if the config may list it under a repository.
pub fn listable(name: &str) -> Option<Kind> {
    [GIT_REPOSITORY, KUSTOMIZATION]
        .into_iter()
        .find(|kind| kind.name.eq_ignore_ascii_case(name))
}
