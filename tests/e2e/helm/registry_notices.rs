//! Notices of a push to a registry.

use crate::lab::*;
use serde_json::{Value, json};

fn notice(url: &str, tag: &str, digest: &str) -> Value {
    json!({"repository": url, "ref": tag, "digest": digest, "wait": "80s"})
}

fn push_value(registry: &Registry, repository: &str, value: &str) -> String {
    registry.push_files(
        repository,
        "latest",
        &[("map.yaml", &config_map("web", value))],
    )
}

/// An OCIRepository and a Kustomization, both named `web`, that have applied the value `1`.
fn deploy(scene: &Scene, registry: &Registry, repository: &str) {
    push_value(registry, repository, "1");
    scene.deploy_artifact("web", &registry.url(repository));
}

#[test]
fn an_artifact_is_followed_to_its_kustomization_and_a_dry_run_says_what_is_live() {
    let scene = Scene::with_helm("oci-files");
    let registry = Registry::start();
    deploy(&scene, &registry, "team/app");
    let bridge = scene.bridge();
    let url = registry.url("team/app");

    let digest = push_value(&registry, "team/app", "2");
    let reply = bridge
        .post(notice(&url, "latest", &digest))
        .expect_outcome("applied");
    assert_eq!(scene.value("web"), "2");
    assert_eq!(reply.json["revision"], format!("latest@{digest}"));

    let dry_run = json!({"repository": url, "ref": "latest", "dryRun": true});
    let asked = scene.requested(OCI, "web");
    let reply = bridge.post(dry_run.clone()).expect_outcome("dry-run");
    assert_eq!(reply.json["live"]["outcome"], "applied");
    assert_eq!(reply.json["live"]["revision"], format!("latest@{digest}"));
    assert_eq!(scene.requested(OCI, "web"), asked);

    let digest = registry.push_files("team/app", "latest", &[("map.yaml", "data: [unclosed")]);
    let reply = bridge.post(notice(&url, "latest", &digest));
    reply.expect_failure_of(KUSTOMIZATION, "web", "map.yaml");
    assert_eq!(bridge.post(dry_run).json["live"]["outcome"], "failed");
}

#[test]
fn a_chart_is_followed_to_the_release_whose_range_takes_it() {
    let scene = Scene::with_helm("oci-chart");
    let registry = Registry::start();
    let url = registry.url("charts/app");
    registry.push_chart("charts/app", "1.0.0", &Chart::new("app", "1.0.0"));
    scene.apply(&Manifest::oci_chart("fixed", &url, "1.0.0"));
    scene.apply(&Manifest::oci_chart("web", &url, "").with(json!({"ref": {"semver": "1.x"}})));
    scene.until_ready(OCI, "web");
    scene.apply(&Manifest::release_from_oci("web", "web"));
    scene.until_ready(RELEASE, "web");
    let bridge = scene.bridge();

    let chart = Chart::new("app", "1.1.0").with_file("values.yaml", "value: newer");
    let digest = registry.push_chart("charts/app", "1.1.0", &chart);
    let reply = bridge
        .post(notice(&url, "1.1.0", &digest))
        .expect_outcome("applied");
    assert_eq!(scene.value("web"), "newer");
    assert_eq!(reply.target(OCI, "fixed")["state"], "skipped");

    let chart = Chart::new("app", "1.2.0").with_file("values.yaml", "broken: true");
    let digest = registry.push_chart("charts/app", "1.2.0", &chart);
    let reply = bridge.post(notice(&url, "1.2.0", &digest));
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
}

#[test]
fn in_a_scope_the_registry_is_the_host_and_the_path_the_repository() {
    let scene = Scene::with_helm("oci-scope");
    let registry = Registry::start();
    deploy(&scene, &registry, "team-a/app");
    let digest = push_value(&registry, "team-a/app", "2");
    let notice = notice(&registry.url("team-a/app"), "latest", &digest);
    let bridge_for = |scope: &str| scene.bridge_with(&format!("senders: {{default: {scope}}}"));

    for scope in [
        "{repositories: ['team-b/*']}",
        "{hosts: [registry.example.test]}",
    ] {
        bridge_for(scope).post(notice.clone()).expect(403, &[]);
    }
    let bridge = bridge_for("{hosts: [127.0.0.1], repositories: ['team-a/*']}");
    let git_notice = json!({"repository": "team-a/app"});
    bridge.post(git_notice).expect_outcome("ignored");
    assert_eq!(scene.requested(OCI, "web"), None);

    bridge.post(notice).expect_outcome("applied");
    assert_eq!(scene.value("web"), "2");
}
