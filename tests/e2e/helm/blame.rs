//! Which commit a release's trouble is laid to, however and whenever one asks.

use crate::lab::*;
use serde_json::{Value, json};

fn put_values(platform: &Platform, values: &str) {
    platform.put(&settings(values));
}

fn settings(values: &str) -> Manifest {
    Manifest::config_map("settings", json!({"values.yaml": values}))
}

fn values_from(kind: &str, name: &str) -> Value {
    json!({"valuesFrom": [{"kind": kind, "name": name}]})
}

/// Release `web`, whose values are in the ConfigMap `settings`. Helm gives it two seconds.
fn put_consumer(platform: &Platform) -> Manifest {
    put_values(platform, "value: old");
    platform.put_chart_source("web", "1.0.0");
    let web = Manifest::release_from_oci("web", "web")
        .with(values_from("ConfigMap", "settings"))
        .with(json!({"timeout": "2s"}));
    platform.put(&web);
    web
}

fn push_readme(platform: &Platform, bridge: &Bridge) -> Reply {
    platform.repo.dir.write("README.md", platform.repo.head());
    platform.push_and_wait(bridge)
}

fn status(platform: &Platform, bridge: &Bridge, commit: &str) -> Ran {
    run(fluxhook()
        .args(["status", "--url", &bridge.url(), "--commit", commit])
        .args(["--repository", &platform.repo.name, "--ref=main"])
        .env("FLUXHOOK_SECRET", KEY))
}

#[test]
fn a_fix_that_is_pushed_during_a_broken_upgrade_is_applied() {
    let platform = Platform::new("mid-upgrade");
    let web = platform.put_app("web").with(json!({"timeout": "8s"}));
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.put(&web.clone().values(json!({"hang": true})));
    let _broken = platform.push_and_hold(&bridge);
    until("Helm to wait for the Deployment", || {
        platform.scene.get("Deployment", "web")["kind"] == "Deployment"
    });
    platform.put(&web.values(json!({"value": "mended"})));
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "mended");
}

#[test]
fn a_stalled_release_below_a_health_check_is_mended_by_its_values_or_its_chart() {
    let platform = Platform::new("stalled");
    let scene = &platform.scene;
    put_consumer(&platform);
    let plain = Chart::new("app", "3.0.0").with_file("templates/map.yaml", &config_map("web", "3"));
    platform.registry.push_chart("charts/app", "3.0.0", &plain);
    platform.deploy();
    scene.edit("apps", json!({"wait": true, "timeout": "30s"}));
    let bridge = scene.bridge();
    let stall = || {
        put_values(&platform, "hang: true");
        let reply = platform.push_and_wait(&bridge);
        reply.expect_failure_of(RELEASE, "web", "Helm upgrade failed");
    };
    let expect_mended = |value: &str| {
        platform.push_and_wait(&bridge).expect_outcome("applied");
        assert_eq!(scene.value("web"), value);
        assert_eq!(ready(&scene.get(KUSTOMIZATION, "apps"))["status"], "True");
    };

    stall();
    put_values(&platform, "value: mended");
    expect_mended("mended");
    stall();
    platform.put_chart_source("web", "3.0.0");
    expect_mended("3");
}

#[test]
fn values_that_do_not_exist_fail_a_release_whatever_it_has_counted_before() {
    let platform = Platform::new("typo");
    let test = "apiVersion: v1
kind: ConfigMap
metadata:
  name: Not_A_Name
  annotations: {helm.sh/hook: test}
";
    let chart = Chart::new("tested", "1.0.0").with_file("templates/test.yaml", test);
    chart.write(&platform.repo.dir, "charts/tested");
    let tested = Manifest::release_from_git("tested", "config", "charts/tested")
        .with(json!({"test": {"enable": true, "ignoreFailures": true}}));
    platform.put(&tested);
    let web = put_consumer(&platform);
    platform.deploy();
    let bridge = platform.scene.bridge();
    put_values(&platform, "hang: true");
    platform.push_and_wait(&bridge).expect_outcome("failed");

    let before = bridge.metric("patches_total");
    platform.put(&web.with(values_from("ConfigMap", "setings")));
    platform.put(&tested.with(values_from("ConfigMap", "setings")));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "setings");
    reply.expect_failure_of(RELEASE, "tested", "setings");
    assert!(bridge.metric("patches_total") - before <= 12.0);
}

#[test]
fn a_commit_that_deletes_what_a_release_still_names_has_failed() {
    let platform = Platform::new("deleted");
    put_consumer(&platform);
    platform.put_app("api");
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.repo.remove(&settings("").path_in("apps"));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "settings");

    platform.repo.remove("apps/ocirepository-api.yaml");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "api", "not found");
    assert_eq!(reply.json["counts"]["failed"], 1, "{}", reply.body);
}

#[test]
fn values_that_break_a_failing_release_anew_have_failed_however_one_asks() {
    let platform = Platform::new("anew");
    put_consumer(&platform);
    platform.deploy();
    let bridge = platform.scene.bridge();
    put_values(&platform, "hang: true");
    platform.push_and_wait(&bridge).expect_outcome("failed");

    put_values(&platform, "broken: true");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    status(&platform, &bridge, &platform.repo.head()).expect(1, &[TEMPLATE_ERROR]);
    let again = bridge.post(platform.notice());
    again.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
}

#[test]
fn a_red_commit_and_the_green_one_after_it_stay_so_through_any_restart() {
    let cluster = Cluster::with_crds().with_flux().with_helm();
    let platform = Platform::on(Scene::inside(&cluster, "restarts"));
    let web = platform.put_app("web");
    platform.deploy();
    let mut bridge = platform.scene.bridge();
    platform.put(&web.values(json!({"broken": true})));
    platform.push_and_wait(&bridge).expect_outcome("failed");
    let (red, red_notice) = (platform.repo.head(), platform.notice());

    cluster.replace_source_controller();
    let reply = bridge.post(platform.notice());
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);

    push_readme(&platform, &bridge).expect_outcome("applied");
    bridge.restart();
    status(&platform, &bridge, &red).expect(1, &["HelmRelease", "has failed"]);
    status(&platform, &bridge, &platform.repo.head()).expect(0, &["is live"]);
    let reply = bridge.post(red_notice);
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
    bridge.post(platform.notice()).expect_outcome("applied");
}

#[test]
fn a_release_that_moves_to_a_new_kustomization_is_applied_once_it_is_back() {
    let platform = Platform::new("moved");
    let scene = &platform.scene;
    let web = platform.put_app("web");
    platform.deploy();
    let bridge = scene.bridge();
    let set_finalizers = |finalizers: &[&str]| {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        let namespace = &scene.namespace;
        scene.cluster.patch("ConfigMap", namespace, "web", patch);
    };

    set_finalizers(&["example.test/hold"]);
    platform.repo.remove(&web.path_in("apps"));
    platform.repo.put("team", &web);
    platform.put(
        &platform
            .kustomization("team", (GIT, "config"), "team")
            .depends_on("apps"),
    );
    let mut wait = platform.push_and_hold(&bridge);
    until("the uninstall to begin", || {
        scene.get("ConfigMap", "web")["metadata"]["deletionTimestamp"].is_string()
    });
    scene.until_ready(KUSTOMIZATION, "team");
    set_finalizers(&[]);
    Reply::read(&mut wait).unwrap().expect_outcome("applied");
    let map = scene.get("ConfigMap", "web");
    assert_eq!(map["data"]["value"], "1");
    assert_eq!(map["metadata"]["deletionTimestamp"], Value::Null);
}

#[test]
fn a_rerun_is_applied_once_someone_has_created_the_missing_secret() {
    let platform = Platform::new("secret");
    let scene = &platform.scene;
    let web = put_consumer(&platform);
    platform.deploy();
    scene.edit("apps", json!({"wait": true, "timeout": "30s"}));
    let bridge = scene.bridge();
    platform.put(&web.with(values_from("Secret", "passwords")));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "passwords");
    let first = platform.notice();

    let readme = push_readme(&platform, &bridge).expect_outcome("applied");
    assert_eq!(readme.warnings(), ["FailingBefore"]);

    let secret = json!({"stringData": {"values.yaml": "value: secret"}});
    let namespace = &scene.namespace;
    scene
        .cluster
        .apply("Secret", namespace, "passwords", secret);
    bridge.post(first).expect_outcome("applied");
    assert_eq!(scene.value("web"), "secret");
}

#[test]
fn a_release_that_retries_on_failure_is_left_alone_when_another_config_map_changes() {
    let platform = Platform::new("retry");
    let scene = &platform.scene;
    let strategy = json!({"name": "RetryOnFailure", "retryInterval": "1h"});
    let web = put_consumer(&platform);
    platform.put(&web.with(json!({"upgrade": {"strategy": strategy}})));
    platform.deploy();
    let bridge = scene.bridge();
    put_values(&platform, "hang: true");
    platform.push_and_wait(&bridge).expect_outcome("failed");
    let request = scene.requested(RELEASE, "web");

    platform.put(&Manifest::config_map("platform", json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["FailingBefore"]);
    assert_eq!(scene.requested(RELEASE, "web"), request);
}

#[test]
fn an_edit_by_hand_is_not_the_next_commits_change() {
    let platform = Platform::new("by-hand");
    let scene = &platform.scene;
    platform.put_app("web");
    platform.deploy();
    let bridge = scene.bridge();
    push_readme(&platform, &bridge).expect_outcome("applied");

    let patch = json!({"spec": {"values": {"extra": 1}}});
    scene.cluster.patch(RELEASE, &scene.namespace, "web", patch);
    scene.until_ready(RELEASE, "web");
    platform.put(&Manifest::config_map("platform", json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.targets(), ["config fetched", "apps applied"]);
}

#[test]
fn the_users_of_a_source_are_asked_when_its_content_changes_at_the_same_revision() {
    let platform = Platform::new("ignore");
    let scene = &platform.scene;
    let library = scene.git.create("library");
    library.commit(&[
        ("shown.yaml", &config_map("shown", "1")),
        ("hidden.yaml", &config_map("hidden", "1")),
    ]);
    library.push(&[]);
    let source = Manifest::git_source("library", &library.url);
    platform.put(&source.clone().with(json!({"ignore": "hidden.yaml"})));
    let user = platform.kustomization("library", (GIT, "library"), ".");
    platform.put(&user.with(json!({"retryInterval": "1s"})));
    platform.deploy();
    scene.until_ready(KUSTOMIZATION, "library");
    let bridge = scene.bridge();

    platform.put(&source);
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(scene.value("hidden"), "1");
}
