//! Releases that fail, for good or for a moment.

use crate::lab::*;
use serde_json::{Value, json};
use std::time::Duration;

#[test]
fn a_broken_template_fails_its_own_commit_every_time_and_no_later_one() {
    let platform = Platform::new("template");
    let web = platform.put_app("web");
    platform.deploy();
    let mut bridge = platform.scene.bridge();

    platform.put(&web.clone().values(json!({"broken": true})));
    let first = platform.push_and_wait(&bridge);
    first.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    let rerun = bridge.post(platform.notice());
    rerun.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    bridge.restart();
    let after_restart = bridge.post(platform.notice());
    after_restart.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);

    platform.repo.dir.write("README.md", "Our apps.");
    let readme = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(readme.warnings(), ["FailingBefore"]);
    bridge.restart();
    let readme = bridge.post(platform.notice()).expect_outcome("applied");
    assert_eq!(readme.warnings(), ["FailingBefore"]);

    platform.put(&web.values(json!({"value": "mended"})));
    let mended = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert!(mended.warnings().is_empty(), "{}", mended.body);
    assert_eq!(platform.scene.value("web"), "mended");
}

#[test]
fn a_broken_template_fails_while_the_health_check_above_it_still_runs() {
    let platform = Platform::new("health-check");
    let web = platform.put_app("web");
    platform.deploy();
    platform
        .scene
        .edit("apps", json!({"wait": true, "timeout": "10m"}));
    let bridge = platform.scene.bridge();

    platform.put(&web.values(json!({"broken": true})));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    let apps = platform.scene.get(KUSTOMIZATION, "apps");
    assert_eq!(ready(&apps)["status"], "Unknown");

    // The check holds a worker that the other tests need.
    let Scene {
        cluster, namespace, ..
    } = &platform.scene;
    cluster.patch(
        RELEASE,
        namespace,
        "web",
        json!({"spec": {"values": {"broken": null}}}),
    );
}

/// Pushes an upgrade that never gets ready.
fn push_hanging_upgrade(platform: &Platform, remediation: Value) -> Reply {
    let web = platform.put_app("web");
    platform.deploy();
    let bridge = platform.scene.bridge();
    let upgrade = json!({"upgrade": {"timeout": "2s", "remediation": remediation}});
    platform.put(
        &web.values(json!({"value": "2", "hang": true}))
            .with(upgrade),
    );
    platform.push_and_wait(&bridge)
}

#[test]
fn a_rollback_is_a_failure_with_the_upgrades_error() {
    let platform = Platform::new("rollback");
    let reply = push_hanging_upgrade(&platform, json!({"remediateLastFailure": true}));
    reply.expect_failure_of(RELEASE, "web", "Helm upgrade failed");
    until("the rollback", || platform.scene.value("web") == "1");
}

#[test]
fn endless_retries_are_a_failure_with_the_upgrades_error() {
    let platform = Platform::new("retries");
    let reply = push_hanging_upgrade(&platform, json!({"retries": -1}));
    reply.expect_failure_of(RELEASE, "web", "Helm upgrade failed");
}

#[test]
fn a_stalled_release_still_fails_after_its_source_has_been_away() {
    let platform = Platform::new("stalled");
    push_hanging_upgrade(&platform, json!({})).expect_outcome("failed");
    let bridge = platform.scene.bridge();
    platform.repo.remove("apps/ocirepository-web.yaml");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "not found");

    platform.put_chart_source("web", "1.0.0");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "Helm upgrade failed");
    until("helm-controller to leave Ready unknown", || {
        ready(&platform.scene.get(RELEASE, "web"))["status"] == "Unknown"
    });

    platform.put(&Manifest::release_from_oci("shop", "web").depends_on("web"));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "Helm upgrade failed");
}

#[test]
fn an_attempt_that_fails_for_a_crd_of_the_same_commit_is_no_failure() {
    let platform = Platform::new("crd");
    let scene = &platform.scene;
    let group = format!("{}.example.test", scene.namespace);
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let definition = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let crd = Manifest::new(
        "CustomResourceDefinition",
        &format!("widgets.{group}"),
        definition,
    );
    let operator = Chart::new("app", "3.0.0").with_file("templates/crd.yaml", &crd.text());
    platform
        .registry
        .push_chart("charts/app", "3.0.0", &operator);
    let widget = format!("apiVersion: {group}/v1\nkind: Widget\nmetadata:\n  name: one\n");
    let user = Chart::new("web", "1.0.0").with_file("templates/widget.yaml", &widget);
    user.write(&platform.repo.dir, "charts/web");
    platform.deploy();
    let bridge = scene.bridge();

    platform.registry.set_delay(Duration::from_secs(5));
    platform.put_chart_source("operator", "3.0.0");
    platform.put(&Manifest::release_from_oci("operator", "operator"));
    platform.put(&Manifest::release_from_git("web", "config", "charts/web"));
    let mut wait = platform.push_and_hold(&bridge);
    until("an attempt to fail", || {
        let events = scene.cluster.list("Event", &scene.namespace);
        events
            .iter()
            .any(|event| event["reason"] == "InstallFailed")
    });
    platform.registry.set_delay(Duration::ZERO);
    Reply::read(&mut wait).unwrap().expect_outcome("applied");
    assert_eq!(scene.value("web"), "default");
}

#[test]
fn a_removed_release_fails_if_its_uninstall_does() {
    let platform = Platform::new("uninstall");
    let hook = "apiVersion: v1
kind: ConfigMap
metadata:
  name: Not_A_Name
  annotations: {helm.sh/hook: pre-delete}
";
    let chart = Chart::new("web", "1.0.0").with_file("templates/hook.yaml", hook);
    chart.write(&platform.repo.dir, "charts/web");
    let web = Manifest::release_from_git("web", "config", "charts/web");
    platform.put(&web);
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.repo.remove(&web.path_in("apps"));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "Helm uninstall failed");
}
