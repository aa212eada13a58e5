//! Each way to install fluxhook, from what we ship to an applied push.

mod cargo;
mod chart;
mod docs;
mod kustomize;
mod pod;

use crate::lab::{Bridge, Cluster, Ran, Repo, Scene, run};
use serde_json::Value;
use std::{path::Path, process::Command, sync::LazyLock};

/// A cluster-wide bridge catches up on every source, which would disturb the tests in the shared cluster.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::with_crds().with_flux());

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A deployed repository with a Kustomization `web`. Its name is unique, as other tests' bridges see it too.
fn app(scene: &Scene) -> Repo {
    scene.deploy(scene.git.create(&scene.namespace), &["web"])
}

/// Pushes a change, announces it with this key, and asserts that the bridge saw it applied.
#[track_caller]
fn push_goes_through(scene: &Scene, repo: &Repo, bridge: &Bridge, key: &str) {
    let commit = scene.change(repo, &["web"], "2");
    repo.push(&[]);
    let mut notify = bridge.notify_command(&[
        "--repository",
        &repo.name,
        "--commit",
        &commit,
        "--wait=80s",
    ]);
    run(notify.env("FLUXHOOK_SECRET", key)).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}

/// The objects that a kubectl command names.
fn objects(kubectl: &mut Command, input: &str) -> Vec<Value> {
    let list = Ran::with_input(kubectl.arg("--output=json"), input).ok();
    items(&serde_json::from_str::<Value>(&list).unwrap()["items"]).to_vec()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn find<'a>(list: &'a [Value], field: &str, wanted: &str) -> &'a Value {
    list.iter()
        .find(|item| item[field] == wanted)
        .unwrap_or_else(|| panic!("no {field} {wanted} in {list:?}"))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}
