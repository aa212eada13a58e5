//! A commit is followed through generated artifacts, on the real source-watcher from PATH. Run with
//! `make test-generator`.

mod lab;

use lab::*;
use serde_json::json;
use std::sync::LazyLock;

static CLUSTER: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::with_crds().with_flux_and_generators());

/// A repository that a generator splits into `web` and `api`, each with its Kustomization.
fn split_repository(name: &str) -> Platform<'static> {
    let platform = Platform::on(Scene::inside(&CLUSTER, name));
    let folders = ["web", "api"];
    platform.put(&Manifest::generator("split", "config", &folders));
    for folder in folders {
        set_value(&platform, folder, "1");
        platform.put(&platform.kustomization(folder, (ARTIFACT, folder), "."));
    }
    platform.deploy();
    for folder in folders {
        platform.scene.until_ready(KUSTOMIZATION, folder);
    }
    platform
}

fn set_value(platform: &Platform, folder: &str, value: &str) {
    let path = format!("{folder}/map.yaml");
    platform.repo.dir.write(&path, config_map(folder, value));
}

/// The names of the Kustomizations that a reply calls changed.
fn changed(reply: &Reply) -> Vec<&str> {
    let targets = reply.json["targets"].as_array().unwrap().iter();
    targets
        .filter(|target| target["kind"] == KUSTOMIZATION && target["changed"] == json!(true))
        .map(|target| target["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_change_to_one_folder_is_applied_to_that_one_only() {
    let platform = split_repository("one-folder");
    let bridge = platform.scene.bridge();
    set_value(&platform, "web", "2");
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "2");
    assert_eq!(changed(&reply), ["web"]);
    assert_eq!(platform.scene.requested(KUSTOMIZATION, "api"), None);
}

#[test]
fn a_change_to_no_folder_is_applied() {
    let platform = split_repository("no-folder");
    let bridge = platform.scene.bridge();
    platform.repo.dir.write("README.md", "Our apps.");
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert!(changed(&reply).is_empty(), "{}", reply.body);
}

#[test]
fn a_broken_folder_fails_at_its_kustomization() {
    let platform = split_repository("broken-folder");
    let bridge = platform.scene.bridge();
    platform.repo.dir.write("web/map.yaml", "data: [unclosed");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(KUSTOMIZATION, "web", "map.yaml");
}

#[test]
fn a_removed_folder_fails_at_the_generator() {
    let platform = split_repository("removed-folder");
    let bridge = platform.scene.bridge();
    platform.repo.remove("web");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(GENERATOR, "split", "web");
}

#[test]
fn an_edit_behind_a_disabled_generator_fails_and_is_live_once_that_is_enabled() {
    let platform = split_repository("disabled");
    let scene = &platform.scene;
    let bridge = scene.bridge();
    let set_annotation = |value: Option<&str>| {
        let annotations = json!({"source.extensions.fluxcd.io/reconcile": value});
        let patch = json!({"metadata": {"annotations": annotations}});
        scene
            .cluster
            .patch(GENERATOR, &scene.namespace, "split", patch);
    };
    let wait = || {
        run(bridge
            .notify_command(&["--wait=80s"])
            .current_dir(&*platform.repo.dir))
    };
    wait().expect(0, &["applied"]);

    set_annotation(Some("Disabled"));
    set_value(&platform, "web", "2");
    platform.push();
    wait().expect(1, &["/split failed: it is suspended"]);
    assert_eq!(scene.value("web"), "1");

    // That alone starts no pass.
    set_annotation(None);
    wait().expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}
