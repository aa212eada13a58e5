//! Releases that are changed, added and removed.

use crate::lab::*;
use serde_json::json;

/// Long enough for a verdict that comes too early to show itself.
const GRACE_MILLIS: u64 = 2_000;

#[test]
fn changed_values_are_applied_only_when_the_upgrade_is_over() {
    let platform = Platform::new("values");
    let scene = &platform.scene;
    let web = platform.put_app("web");
    platform.deploy();
    let bridge = scene.bridge();

    platform.put(&web.values(json!({"value": "2", "hang": true})));
    let mut wait = platform.push_and_hold(&bridge);
    until("Helm to wait for the Deployment", || {
        scene.get("Deployment", "web")["kind"] == "Deployment"
    });
    pause(GRACE_MILLIS);
    assert!(!is_answered(&wait), "answered during the upgrade");
    assert_eq!(scene.requested(RELEASE, "web"), None);

    let status = json!({
        "observedGeneration": 1,
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    let patch = json!({"status": status});
    scene
        .cluster
        .patch("Deployment", &scene.namespace, "web/status", patch);
    let reply = Reply::read(&mut wait).unwrap().expect_outcome("applied");
    assert_eq!(reply.target(RELEASE, "web")["state"], "applied");
    assert_eq!(reply.target(RELEASE, "web")["changed"], true);
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn a_new_release_is_woken_when_the_new_one_that_it_depends_on_is_ready() {
    let platform = Platform::new("chain");
    platform.put_chart_source("cached", "1.0.0");
    platform.deploy();
    platform.scene.until_ready(OCI, "cached");
    let bridge = platform.scene.bridge();

    // The first is slow to get its chart, so the second is sure to find it unready.
    platform
        .registry
        .set_delay(std::time::Duration::from_millis(200));
    platform.put_app("database");
    platform.put(&Manifest::release_from_oci("web", "cached").depends_on("database"));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("database"), "1");
    assert_eq!(platform.scene.value("web"), "default");
    assert_ne!(platform.scene.requested(RELEASE, "web"), None);
}

fn put_values(platform: &Platform, value: &str) {
    let data = json!({"values.yaml": format!("value: {value}")});
    platform.put(&Manifest::config_map("settings", data));
}

#[test]
fn a_release_is_asked_when_only_its_values_from_changes() {
    let platform = Platform::new("values-from");
    put_values(&platform, "old");
    platform.put_chart_source("web", "1.0.0");
    let values_from = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "settings"}]});
    platform.put(&Manifest::release_from_oci("web", "web").with(values_from));
    platform.deploy();
    let bridge = platform.scene.bridge();

    put_values(&platform, "new");
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "new");
}

#[test]
fn a_consumer_that_an_old_failure_holds_back_fails_only_the_commit_that_edits_its_values() {
    let platform = Platform::new("held-back");
    put_values(&platform, "old");
    let db = platform.put_app("db");
    platform.put_chart_source("web", "1.0.0");
    platform.put(&Manifest::release_from_oci("web", "web").with(json!({
        "valuesFrom": [{"kind": "ConfigMap", "name": "settings"}],
        "dependsOn": [{"name": "db"}],
    })));
    let bridge = platform.scene.bridge();
    platform.deploy();
    platform.put(&db.values(json!({"broken": true})));
    platform.push_and_wait(&bridge).expect_outcome("failed");

    platform.put(&Manifest::config_map("other", json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["FailingBefore"]);

    put_values(&platform, "new");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "db", TEMPLATE_ERROR);
    assert_eq!(platform.scene.value("web"), "old");
}

#[test]
fn a_kustomization_is_asked_when_only_its_substitute_from_changes() {
    let platform = Platform::new("substitute-from");
    // On a source of its own, so that the commit does not wake it.
    let files = [("map.yaml", &*config_map("web", "${colour}"))];
    platform.registry.push_files("web", "latest", &files);
    platform.put(&Manifest::oci_source(
        "web",
        &platform.registry.url("web"),
        "latest",
    ));
    let post_build = json!({"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]});
    let web = platform.kustomization("web", (OCI, "web"), ".");
    platform.put(&web.with(json!({"postBuild": post_build})));
    platform.put(&Manifest::config_map("settings", json!({"colour": "red"})));
    platform.deploy();
    platform.scene.until_ready(KUSTOMIZATION, "web");
    let bridge = platform.scene.bridge();

    platform.put(&Manifest::config_map("settings", json!({"colour": "blue"})));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "blue");
}

#[test]
fn a_removed_release_is_applied_only_when_it_is_gone() {
    let platform = Platform::new("removed");
    let scene = &platform.scene;
    let web = platform.put_app("web");
    platform.deploy();
    let bridge = scene.bridge();
    let set_finalizers = |finalizers: &[&str]| {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        scene
            .cluster
            .patch("ConfigMap", &scene.namespace, "web", patch);
    };

    set_finalizers(&["example.test/hold"]);
    platform.repo.remove(&web.path_in("apps"));
    let mut wait = platform.push_and_hold(&bridge);
    until("Helm to wait for the ConfigMap to go", || {
        scene.get("ConfigMap", "web")["metadata"]["deletionTimestamp"].is_string()
    });
    pause(GRACE_MILLIS);
    assert!(!is_answered(&wait), "answered during the uninstall");

    set_finalizers(&[]);
    Reply::read(&mut wait).unwrap().expect_outcome("applied");
    assert_eq!(scene.get(RELEASE, "web")["reason"], "NotFound");
}

#[test]
fn changing_one_app_of_several_costs_few_api_calls() {
    let platform = Platform::new("calls");
    let web = platform.put_app("web");
    for number in 1..=7 {
        platform.put(&Manifest::release_from_oci(&format!("app-{number}"), "web"));
    }
    platform.deploy();
    let proxy = Proxy::start(platform.scene.cluster);
    let bridge = Bridge::start(platform.scene.serve(&proxy.kubeconfig).arg("--no-catch-up"));
    let at_start = proxy.calls().len();

    platform.put(&web.values(json!({"value": "2"})));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "2");
    until("the Event", || {
        proxy.calls().iter().any(|call| call.name() == "events")
    });
    let mut calls = proxy.calls().split_off(at_start);
    let looks_for_generators = |call: &Call| call.path.contains("source.extensions.fluxcd.io");
    calls.retain(|call| !call.is_watch() && !looks_for_generators(call));
    assert!(calls.len() <= 8, "{calls:#?}");
}
