//! The kinds that we follow: a file for each, which says what it is and reads it into the model's
//! one shape.
//!
//! Only here are the fields of objects read. To add a kind, write its file and name it in [`ALL`].

mod artifact_generator;
mod bucket;
mod conditions;
mod config_map;
mod daemon_set;
mod deployment;
mod external_artifact;
mod git_repository;
mod helm_chart;
mod helm_release;
mod helm_repository;
mod inventory;
mod job;
mod kustomization;
mod managers;
mod manifest;
mod oci_repository;
pub mod pod;
pub mod record;
pub mod replica_set;
mod resource_set;
mod source;
mod stateful_set;
#[cfg(test)]
mod tests;
mod workload;

pub use manifest::{ANNOTATION, Item, Manifest, RESET_ANNOTATION};

use crate::model::{Kind, KindInfo, Object, Role};

static ALL: [&Definition; 15] = [
    &git_repository::DEFINITION,
    &oci_repository::DEFINITION,
    &helm_repository::DEFINITION,
    &bucket::DEFINITION,
    &helm_chart::DEFINITION,
    &artifact_generator::DEFINITION,
    &external_artifact::DEFINITION,
    &kustomization::DEFINITION,
    &resource_set::DEFINITION,
    &helm_release::DEFINITION,
    &deployment::DEFINITION,
    &stateful_set::DEFINITION,
    &daemon_set::DEFINITION,
    &job::DEFINITION,
    &config_map::DEFINITION,
];

pub const GIT_REPOSITORY: Kind = Kind(&git_repository::DEFINITION.info);
pub const KUSTOMIZATION: Kind = Kind(&kustomization::DEFINITION.info);

struct Definition {
    info: KindInfo,
    /// Fills in what is particular to the kind. An error names a field that cannot be read.
    read: fn(&manifest::Parts, &mut Object) -> Result<(), String>,
}

/// Has the object's kind fill it in.
fn read(parts: &manifest::Parts, object: &mut Object) -> Result<(), String> {
    match ALL.iter().find(|it| Kind(&it.info) == object.key.kind) {
        Some(definition) => (definition.read)(parts, object),
        None => Err("its kind is unknown".into()),
    }
}

pub fn all() -> impl Iterator<Item = Kind> {
    ALL.iter().map(|definition| Kind(&definition.info))
}

/// Those that a reply can name.
pub fn of_targets() -> impl Iterator<Item = Kind> {
    all().filter(|kind| kind.role != Role::Values)
}

/// One of those.
pub fn named(name: &str) -> Option<Kind> {
    of_targets().find(|kind| kind.name == name)
}

/// One of Flux's own.
fn of_flux(name: &str) -> Option<Kind> {
    named(name).filter(|kind| kind.role.is_flux())
}

/// The kind of this name, in any letter case, if the config may list it under a repository.
pub fn listable(name: &str) -> Option<Kind> {
    [GIT_REPOSITORY, KUSTOMIZATION]
        .into_iter()
        .find(|kind| kind.name.eq_ignore_ascii_case(name))
}
