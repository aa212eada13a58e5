//! Releases that Flux retries, and those that someone has to.

use super::in_checkout;
use crate::lab::*;
use serde_json::json;

#[test]
fn after_a_repair_outside_git_a_retry_revives_a_release_on_which_flux_has_given_up() {
    let platform = Platform::new("revived");
    let (scene, repo) = (&platform.scene, &platform.repo);
    let web = platform.put_app("web");
    platform.deploy();
    let mut bridge = scene.bridge();
    let immutable = json!({"immutable": true});
    scene
        .cluster
        .patch("ConfigMap", &scene.namespace, "web", immutable);
    platform.put(&web.values(json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "immutable");

    let notify = |bridge: &Bridge, options: &[&str]| {
        run(in_checkout(repo, bridge, &["notify", "--wait=80s"]).args(options))
    };
    notify(&bridge, &["--retry"]).expect(1, &["immutable"]);
    scene.cluster.delete("ConfigMap", &scene.namespace, "web");
    notify(&bridge, &[]).expect(1, &["immutable"]);

    // After a later commit, the output leads back to the one that has failed.
    let failed = repo.head();
    platform.push_and_wait(&bridge).expect_outcome("applied");
    bridge.restart();
    notify(&bridge, &["--retry"]).expect(0, &["--retry has left that alone"]);
    let printed = format!("--only=HelmRelease {}/web", scene.namespace);
    let advice = format!("--retry --commit {}`", &failed[..7]);
    run(&mut in_checkout(repo, &bridge, &["status", &printed])).expect(1, &[&advice]);
    let commit = format!("--commit=main@{}", &failed[..7]);
    notify(&bridge, &["--retry", &commit]).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
    let page = bridge.admin(&format!("/api/commits/{failed}"));
    page.expect_outcome("applied");
}

#[test]
fn a_rollback_and_endless_retries_are_said_and_the_commit_stays_failed_through_them() {
    let platform = Platform::new("endless");
    let scene = &platform.scene;
    let web = platform.put_app("web");
    platform.deploy();
    let bridge = scene.bridge();
    let upgrade = json!({"upgrade": {"timeout": "2s", "remediation": {"retries": -1}}});
    platform.put(&web.values(json!({"hang": true})).with(upgrade));
    let reply = platform.push_and_wait(&bridge);
    let sequel = "(Helm has rolled it back, and Flux retries without end)";
    reply.expect_failure_of(RELEASE, "web", sequel);

    until("Flux to try again", || {
        ready(&scene.get(RELEASE, "web"))["status"] == "Unknown"
    });
    let page = bridge.admin(&format!("/api/commits/{}", platform.repo.head()));
    page.expect_failure_of(RELEASE, "web", sequel);
    let overview = bridge.admin("/?repository=config").body;
    assert!(!overview.contains("on its way"), "{overview}");
    // Each attempt holds a worker that the other tests need.
    let suspend = json!({"spec": {"suspend": true}});
    scene
        .cluster
        .patch(RELEASE, &scene.namespace, "web", suspend);
}
