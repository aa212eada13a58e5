//! The upgrade from 0.2.0, with that version's own binary, chart and manifests.

mod clients;
mod installations;
mod old;
mod settings;

use crate::lab::{Chart, Manifest, RELEASE, Repo, Scene};
use serde_json::{Value, json};

/// A deployed repository `app`, whose Kustomization `apps` holds the release `shop`.
fn shop(scene: &Scene) -> Repo {
    let repo = scene.git.create("app");
    Chart::new("shop", "1.0.0").write(&repo.dir, "chart");
    commit_values(&repo, json!({"value": "1"}));
    let repo = scene.deploy(repo, &["apps"]);
    scene.until_ready(RELEASE, "shop");
    repo
}

/// Commits these values for the release `shop`.
fn commit_values(repo: &Repo, values: Value) -> String {
    let release = Manifest::release_from_git("shop", "app", "chart").values(values);
    repo.put("apps", &release);
    repo.commit(&[])
}
