//! Jobs, StatefulSets and DaemonSets.

use super::*;

fn workload(kind: &str, name: &str, tag: &str) -> Manifest {
    Manifest::workload(kind, name, &image(tag))
}

#[test]
fn a_job_is_applied_when_it_completes_and_fails_with_its_exit_code() {
    let shop = Shop::empty("job");
    shop.put(&workload("Job", "prepare", "1").with_container(json!({"args": ["once"]})));
    shop.deploy().expect(0, &[&shop.title("Job", "prepare")]);
    assert_eq!(
        shop.site.scene.get("Job", "prepare")["status"]["succeeded"],
        1
    );

    shop.put(&workload("Job", "migrate", "1-crash"));
    shop.push();
    let ran = shop.wait(&["--json"]);
    ran.expect(1, &["BackoffLimitExceeded", "exit code 3"]);
    let reply: Value = serde_json::from_str(&ran.stdout).unwrap();
    let cause = &reply["targets"][0]["cause"];
    assert_eq!(
        (&cause["exitCode"], &cause["container"]),
        (&json!(3), &json!("app"))
    );
    assert!(
        cause["pod"].as_str().unwrap().starts_with("migrate-"),
        "{reply}"
    );
}

#[test]
fn a_job_that_is_deleted_as_it_fails_fails_its_own_commit_alone() {
    let shop = Shop::empty("job-ttl");
    shop.put(&workload("Job", "migrate", "1-crash").with(json!({"ttlSecondsAfterFinished": 0})));
    shop.deploy()
        .expect(1, &[&format!("{} failed", shop.title("Job", "migrate"))]);

    // Flux makes it again at each pass.
    let scene = &shop.site.scene;
    until("the Job to go", || {
        scene.cluster.list("Job", &scene.namespace).is_empty()
    });
    scene.change(&shop.repo, &["apps"], "2");
    shop.deploy().expect(0, &["warning (FailingBefore)"]);
}

#[test]
fn the_fix_of_a_stateful_set_says_which_pod_to_delete() {
    let shop = Shop::empty("stateful");
    let deploy = |tag| {
        shop.put(&workload("StatefulSet", "db", tag));
        shop.deploy()
    };
    deploy("1").expect(0, &[&shop.title("StatefulSet", "db")]);
    deploy("v2").expect(1, &["ErrImagePull"]);
    deploy("2").expect(1, &["failed: OutdatedPod: delete pod db-0"]);

    let scene = &shop.site.scene;
    scene.cluster.delete("Pod", &scene.namespace, "db-0");
    shop.wait(&[]).expect(0, &["applied"]);
    assert_eq!(shop.serving("db"), [image("2")]);
}

#[test]
fn a_daemon_set_is_followed_unless_it_rolls_out_only_by_hand() {
    let shop = Shop::empty("daemon");
    let agent = |tag| workload("DaemonSet", "agent", tag);
    shop.put(&agent("1"));
    shop.deploy().ok();
    assert_eq!(shop.serving("agent"), [image("1")]);

    shop.put(&agent("2").with(json!({"updateStrategy": {"type": "OnDelete"}})));
    shop.deploy()
        .expect(0, &["warning (NotFollowed)", "only by hand"]);
    assert_eq!(shop.serving("agent"), [image("1")]);

    shop.put(&agent("v3").with(json!({"updateStrategy": {"type": "RollingUpdate"}})));
    shop.deploy()
        .expect(1, &[&shop.title("DaemonSet", "agent"), "ErrImagePull"]);
}
