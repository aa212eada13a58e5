//! The engine on a simulated clock.

mod blame;
mod choices;
mod commits;
mod edits;
mod fairness;
mod forge;
mod gaps;
mod graphs;
mod kustomizations;
mod on_call;
mod record;
mod recovery;
mod releases;
mod requests;
mod resource_sets;
mod retries;
mod rig;
mod scenarios;
mod simulation;
mod sources;
mod suspension;
mod traces;
mod verdicts;
mod workloads;

use crate::{
    api::{Outcome, State},
    kinds::{self, GIT_REPOSITORY as GIT, KUSTOMIZATION},
    model::{Feed, Key, Kind, PatchError},
    report::{Id, Report},
    support::limits,
    testing::{key, kustomization, push, revision, sha, source, with},
    webhook::Push,
};
use rig::Rig;
use serde_json::{Value, json};
use std::time::Duration;

/// A push to `app`'s branch `main`.
fn main(before: &str, commit: &str) -> Push {
    push("app", "refs/heads/main", before, commit)
}

/// The same from a sender who knows which files it has changed.
fn touching(before: &str, commit: &str, paths: &[&str]) -> Push {
    let mut push = main(before, commit);
    push.updates[0].paths = Some(paths.iter().collect());
    push
}

fn release() -> Kind {
    kinds::named("HelmRelease").unwrap()
}

fn patch_error() -> PatchError {
    PatchError {
        forbidden: false,
        message: "the API server's words".into(),
        retry_after: None,
    }
}

fn forbidden() -> PatchError {
    PatchError {
        forbidden: true,
        ..patch_error()
    }
}

fn depending(name: &str, on: &str) -> Value {
    let on = key(KUSTOMIZATION, on);
    let spec = json!({"dependsOn": [{"namespace": on.namespace(), "name": on.name()}]});
    with(kustomization(name, "app"), json!({"spec": spec}))
}

fn including(name: &str, other: &str) -> Value {
    with(
        source(name),
        json!({"spec": {"include": [{"repository": {"name": other}}]}}),
    )
}

/// As a Kustomization labels what it applies.
fn owned_by(owner: &str, manifest: Value) -> Value {
    let labels = json!({
        "kustomize.toolkit.fluxcd.io/namespace": "default",
        "kustomize.toolkit.fluxcd.io/name": owner,
    });
    with(manifest, json!({"metadata": {"labels": labels}}))
}

/// As its watch shows it. Each `put` gives it a new version.
fn config_map(name: &str, owner: &str) -> Value {
    let metadata = json!({"namespace": "default", "name": name});
    owned_by(
        owner,
        json!({"kind": "PartialObjectMetadata", "metadata": metadata}),
    )
}

/// A Kustomization on `app` that manages these objects.
fn managing(name: &str, ids: &[&str]) -> Value {
    let entries = Vec::from_iter(ids.iter().map(|id| json!({"id": format!("default_{id}")})));
    with(
        kustomization(name, "app"),
        json!({"status": {"inventory": {"entries": entries}}}),
    )
}

fn suspended(manifest: Value) -> Value {
    with(manifest, json!({"spec": {"suspend": true}}))
}

fn generation(number: u8) -> Value {
    json!({"metadata": {"generation": number}})
}

/// The part of a Kustomization's status that says what its last pass built, and how that ended.
fn built(digest: &str, commit: &str, reason: &str) -> Value {
    let metadata = json!({"revision": revision(commit)});
    json!({"history": [{"digest": digest, "lastReconciledStatus": reason, "metadata": metadata}]})
}

const SUCCEEDED: &str = "ReconciliationSucceeded";
