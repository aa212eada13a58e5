//! Workloads that come to run, and those that are no business of the commit.

use super::*;

#[test]
fn a_new_image_is_applied_once_it_serves() {
    let shop = Shop::open("bump");
    shop.put(&deployment("web", "2"));
    let line = format!("{} applied (changed)", shop.title("Deployment", "web"));
    shop.deploy().expect(0, &[&line]);
    assert_eq!(shop.serving("web"), [image("2")]);
}

#[test]
fn an_app_may_crash_while_its_database_starts() {
    let shop = Shop::open("database");
    shop.put(&deployment("db", "1").with(json!({"minReadySeconds": 12})));
    shop.put(&deployment("web", "2-crash-twice"));
    shop.deploy().expect(0, &["is not running", "exit code 3"]);
    assert_eq!(shop.serving("web"), [image("2-crash-twice")]);
}

#[test]
fn an_image_may_come_late() {
    let shop = Shop::open("late");
    shop.put(&deployment("web", "2-late"));
    shop.push();
    let mut waiter = Process::start(&mut shop.notify("--wait=150s"));
    until("the cause", || waiter.log().contains("ErrImagePull"));
    shop.site.publish_late_image();
    assert_eq!(waiter.wait(), 0, "{}", waiter.log());
    assert_eq!(shop.serving("web"), [image("2-late")]);
}

#[test]
fn an_app_that_has_long_been_crashing_or_is_being_scaled_delays_no_commit() {
    let shop = Shop::open("others");
    let scene = &shop.site.scene;
    shop.put(&deployment("old", "1-crash"));
    shop.deploy().expect(1, &["failed"]);

    // The new pods lack their Secret, so this scaling never ends.
    scene
        .cluster
        .apply("Secret", &scene.namespace, "key", json!({}));
    shop.put(
        &deployment("web", "1")
            .with_container(json!({"envFrom": [{"secretRef": {"name": "key"}}]})),
    );
    shop.deploy().ok();
    scene.cluster.delete("Secret", &scene.namespace, "key");
    let scale = json!({"spec": {"replicas": 2}});
    scene
        .cluster
        .patch("Deployment", &scene.namespace, "web/scale", scale);

    scene.change(&shop.repo, &["apps"], "2");
    shop.push();
    let reply: Value = serde_json::from_str(&shop.wait(&["--json"]).ok()).unwrap();
    assert_eq!(
        reply["counts"],
        json!({"fetched": 1, "applied": 1}),
        "{reply}"
    );
    assert_eq!(reply["warnings"][0]["reason"], "FailingBefore", "{reply}");
    assert_eq!(scene.get("Deployment", "web")["spec"]["replicas"], 2);
}
