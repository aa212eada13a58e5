//! Deployments that do not run, where Flux sees nothing wrong.

use super::*;

/// The cause is told while the wait goes on, and again as the failure.
#[track_caller]
fn expect_failure(shop: &Shop, cause: &str) -> Ran {
    let ran = shop.deploy();
    let web = shop.title("Deployment", "web");
    ran.expect(1, &[]);
    for start in [format!("{web} is not running: "), format!("{web} failed: ")] {
        let mut lines = ran.stdout.lines().chain(ran.stderr.lines());
        let is_told = lines.any(|line| line.contains(&start) && line.contains(cause));
        assert!(is_told, "no {start:?} with {cause:?} in {ran:?}");
    }
    ran
}

#[test]
fn a_mistyped_tag_is_named_and_the_old_version_serves() {
    let shop = Shop::open("typo");
    shop.put(&deployment("web", "v2"));
    let cause = format!(
        "container app: ErrImagePull: {}: not found (the old version still serves)",
        image("v2")
    );
    expect_failure(&shop, &cause);
    assert_eq!(shop.serving("web"), [image("1")]);

    shop.put(&deployment("web", "1"));
    shop.deploy().expect(0, &["applied"]);
}

#[test]
fn a_missing_secret_is_named_and_a_wait_after_its_repair_succeeds() {
    let shop = Shop::open("secret");
    let from = json!({"envFrom": [{"secretRef": {"name": "key"}}]});
    shop.put(&deployment("web", "1").with_container(from));
    expect_failure(
        &shop,
        "CreateContainerConfigError: secret \"key\" not found",
    );

    let scene = &shop.site.scene;
    scene
        .cluster
        .apply("Secret", &scene.namespace, "key", json!({}));
    shop.wait(&[]).expect(0, &["applied"]);
}

#[test]
fn a_crash_at_the_start_fails_with_its_exit_code() {
    let shop = Shop::open("crash");
    shop.put(&deployment("web", "2-crash"));
    expect_failure(&shop, "exit code 3");
}

#[test]
fn a_crash_soon_after_ready_fails_with_its_exit_code() {
    let shop = Shop::open("crash-later");
    shop.put(&deployment("web", "2-crash-when-ready"));
    expect_failure(&shop, "exit code 3");
}

#[test]
fn a_pod_with_no_room_is_a_timeout_with_the_schedulers_words() {
    let shop = Shop::open("room");
    let resources = json!({"resources": {"requests": {"memory": "512Gi"}}});
    shop.put(&deployment("web", "1").with_container(resources));
    shop.push();
    let wait = format!("--wait={}s", Site::PATIENCE_SECONDS + 10);
    let ran = run(shop.notify(&wait).arg("--quiet"));
    ran.expect(1, &["timeout", "Unschedulable", "Insufficient memory"]);
}
