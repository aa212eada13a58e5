//! Each way to install fluxhook, from what we ship to an applied push.

mod cargo;
mod chart;
mod docs;
pub mod installers;
mod json;
mod kustomize;
pub mod pod;

use crate::lab::{Bridge, Cluster, Repo, Scene, run};
use std::{path::Path, sync::LazyLock};

/// Not the shared one: a cluster-wide bridge would annotate the other tests' objects.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::with_crds().with_flux());

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A deployed repository with a Kustomization `web`. Its name is unique, as other tests' bridges
/// see it too.
fn app(scene: &Scene) -> Repo {
    scene.deploy(scene.git.create(&scene.namespace), &["web"])
}

/// Pushes a change, announces it with this key, and asserts that the bridge saw it applied.
#[track_caller]
fn push_goes_through(scene: &Scene, repo: &Repo, bridge: &Bridge, key: &str) {
    let commit = scene.change(repo, &["web"], "2");
    repo.push(&[]);
    let mut notify = bridge.notify_command(&["--repository", &repo.name, "--commit", &commit]);
    notify.arg("--wait=80s").env("FLUXHOOK_SECRET", key);
    run(&mut notify).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}
