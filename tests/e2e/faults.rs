//! No accepted push is lost, whatever happens to the API server or to the bridge.

mod api;
mod load;
mod restarts;
mod setup;
mod tenants;

use crate::lab::{Bridge, Cluster, GIT, Proxy, Reply, Repo, Scene, requested};
use serde_json::{Value, json};
use std::sync::LazyLock;

/// A scene with no controllers: no request is ever handled, so none is repeated and no wait ends.
pub fn without_flux(name: &str) -> Scene<'static> {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::with_crds);
    Scene::inside(&CLUSTER, name)
}

/// Adds a source named after its repository.
pub fn source(scene: &Scene, repository: &str) {
    scene.source(repository, &url(scene, repository), json!({}));
}

/// Adds the sources `REPOSITORY-0000` and so on.
fn sources(scene: &Scene, repository: &str, count: usize) {
    let fields = Scene::source_fields(&url(scene, repository), json!({}));
    scene.cluster.apply_all(
        GIT,
        &scene.namespace,
        (0..count).map(|n| (format!("{repository}-{n:04}"), fields.clone())),
    );
}

fn url(scene: &Scene, repository: &str) -> String {
    format!("http://127.0.0.1:{}/{repository}.git", scene.git.port)
}

/// How many of the scene's sources have been asked.
fn asked(scene: &Scene) -> usize {
    scene
        .cluster
        .list(GIT, &scene.namespace)
        .iter()
        .filter_map(requested)
        .count()
}

/// A bridge behind a proxy, which does not catch up.
fn proxied(scene: &Scene) -> (Proxy, Bridge) {
    let proxy = Proxy::start(scene.cluster);
    let bridge = Bridge::start(scene.serve(&proxy.kubeconfig).arg("--no-catch-up"));
    (proxy, bridge)
}

/// Announces a push that names no commit.
#[track_caller]
pub fn announce(bridge: &Bridge, repository: &str) -> Reply {
    bridge
        .post(json!({"repository": repository}))
        .expect(202, &[])
}

/// The targets that a push would have now.
fn reach(bridge: &Bridge, repository: &str) -> Vec<String> {
    bridge
        .post(json!({"repository": repository, "dryRun": true}))
        .targets()
}

/// Commits this value for folder `web`, and returns the commit and its notice.
fn commit(scene: &Scene, repo: &Repo, value: &str) -> (String, Value) {
    let before = repo.head();
    let commit = scene.change(repo, &["web"], value);
    let notice =
        json!({"repository": repo.name, "ref": "main", "before": before, "commit": commit});
    (commit, notice)
}

/// The same, and pushes it.
fn push(scene: &Scene, repo: &Repo, value: &str) -> (String, Value) {
    let made = commit(scene, repo, value);
    repo.push(&[]);
    made
}

fn waiting(mut notice: Value) -> Value {
    notice["wait"] = "80s".into();
    notice
}

pub fn all_watches_work(bridge: &Bridge) -> bool {
    let page = bridge.admin("/metrics").body;
    let watches = page
        .lines()
        .filter(|line| line.starts_with("fluxhook_watch_healthy{"));
    let values: Vec<bool> = watches.map(|line| line.ends_with(" 1")).collect();
    values.len() >= 2 && !values.contains(&false)
}
