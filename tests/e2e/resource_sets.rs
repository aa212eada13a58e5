//! A commit is followed through a ResourceSet, on the real Flux Operator.

use crate::lab::*;
use serde_json::{Value, json};
use std::time::Duration;

const DISABLED: &str = "fluxcd.controlplane.io/reconcile";

fn platform(name: &str) -> Platform<'static> {
    let platform = Platform::on(Scene::inside(Cluster::shared_with_operator(), name));
    platform.deploy();
    platform
}

/// ResourceSet `set`, with a release `web` of these values, and its chart's source.
fn set(platform: &Platform, values: Value) -> Manifest {
    let chart = Manifest::oci_chart("web", &platform.registry.url("charts/app"), "1.0.0");
    let release = Manifest::release_from_oci("web", "web").values(values);
    Manifest::resource_set("set", &platform.scene.namespace, &[chart, release])
}

#[test]
fn a_resource_set_is_followed_to_its_children_from_its_creation_to_its_removal() {
    let platform = platform("set");
    let scene = &platform.scene;
    let bridge = scene.bridge();
    platform.registry.set_delay(Duration::from_millis(400));

    for value in ["1", "2"] {
        platform.put(&set(&platform, json!({"value": value})));
        let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
        assert_eq!(scene.value("web"), value);
        assert_eq!(reply.target(RESOURCE_SET, "set")["changed"], true);
        assert_eq!(reply.target(RELEASE, "web")["changed"], true);
        assert!(reply.warnings().is_empty(), "{}", reply.body);
    }

    let broken = set(&platform, json!({"broken": true}));
    platform.put(&broken);
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["FailingBefore"]);

    platform.repo.remove(&broken.path_in("apps"));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(scene.get(RELEASE, "web")["code"], 404);
    assert_eq!(scene.requested(RESOURCE_SET, "set"), None);
}

#[test]
fn a_set_that_cannot_be_built_or_applied_fails_in_the_operators_words() {
    let platform = platform("bad-set");
    let bridge = platform.scene.bridge();
    let with_value = |value: Value| {
        let map = Manifest::config_map("map", json!({"value": value}));
        Manifest::resource_set("set", &platform.scene.namespace, &[map])
    };

    for (value, words) in [
        (json!("<< nonsense >>"), "nonsense"),
        (json!([1]), "ConfigMap"),
    ] {
        platform.put(&with_value(value));
        let reply = platform.push_and_wait(&bridge);
        reply.expect_failure_of(RESOURCE_SET, "set", words);
        platform.push_and_wait(&bridge).expect_outcome("applied");
    }

    platform.put(&with_value(json!("mended")));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("map"), "mended");
}

#[test]
fn a_set_in_its_health_check_is_not_annotated_and_its_childs_failure_is_told() {
    let platform = platform("waiting-set");
    let scene = &platform.scene;
    let bridge = scene.bridge();
    let waiting = |values| set(&platform, values).with(json!({"wait": true}));

    platform.put(&waiting(json!({"broken": true})));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    assert_eq!(reply.target(RESOURCE_SET, "set")["state"], "checking");
    assert_eq!(scene.requested(RESOURCE_SET, "set"), None);

    platform.put(&waiting(json!({"value": "2"})));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(ready(&scene.get(RESOURCE_SET, "set"))["status"], "True");
    assert_eq!(scene.requested(RESOURCE_SET, "set"), None);
}

#[test]
fn a_set_fails_with_the_release_that_it_depends_on() {
    let platform = platform("blocked-set");
    let scene = &platform.scene;
    let bridge = scene.bridge();
    let on = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": RELEASE,
        "namespace": scene.namespace, "name": "db", "ready": true,
    });
    platform.put(&set(&platform, json!({"value": "1"})).with(json!({"dependsOn": [on]})));

    let db = platform.put_app("db");
    platform.put(&db.clone().values(json!({"broken": true})));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "db", TEMPLATE_ERROR);
    assert_eq!(
        reply.target(RESOURCE_SET, "set")["reason"],
        "DependencyNotReady"
    );

    platform.put(&db);
    let first = platform.notice();
    platform.push();
    bridge.post(platform.notice()).expect_outcome("applied");
    bridge.post(first).expect_outcome("superseded");
    assert_eq!(scene.value("web"), "1");
}

#[test]
fn an_edit_to_a_disabled_set_fails_and_is_live_once_that_is_enabled() {
    let platform = platform("disabled-set");
    let scene = &platform.scene;
    let bridge = scene.bridge();
    platform.put(&set(&platform, json!({"value": "1"})));
    platform.push_and_wait(&bridge).expect_outcome("applied");

    let disabled = |value| set(&platform, json!({"value": value})).annotated(DISABLED, "disabled");
    platform.put(&disabled("1"));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    platform.put(&disabled("2"));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RESOURCE_SET, "set", "suspended");
    assert_eq!(
        ready(&scene.get(RESOURCE_SET, "set"))["observedGeneration"],
        1
    );

    platform.put(&set(&platform, json!({"value": "2"})));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn a_provider_of_inputs_is_named_as_not_followed() {
    let platform = platform("provider");
    let bridge = platform.scene.bridge();
    let spec = json!({"type": "Static", "defaultValues": {"value": "1"}});
    platform.put(&Manifest::new("ResourceSetInputProvider", "inputs", spec));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["NotFollowed"]);
    assert!(
        reply.body.contains("ResourceSetInputProvider"),
        "{}",
        reply.body
    );
}
