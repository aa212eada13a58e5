//! `fluxhook status`.

use super::in_checkout;
use crate::lab::*;
use serde_json::Value;

#[test]
fn after_a_restart_it_says_whether_yesterdays_commit_is_live_and_changes_nothing() {
    let scene = Scene::new("yesterday");
    let repo = scene.app(&["web"]);
    let mut bridge = scene.bridge();
    scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    run(&mut in_checkout(&repo, &bridge, &["notify", "--wait"])).ok();
    bridge.restart();

    let status = |args: &[&str]| run(in_checkout(&repo, &bridge, &["status"]).args(args));
    let live = format!(
        "fluxhook: app main@{} is live (1 applied",
        &repo.head()[..7]
    );
    status(&[]).expect(0, &[&live]);
    let before = repo.git(&["rev-parse", "--short=7", "HEAD~"]);
    status(&["--commit=HEAD~"]).expect(0, &[&format!("main@{before} is live")]);
    let json: Value = serde_json::from_str(&status(&["--json"]).ok()).unwrap();
    assert_eq!(json["outcome"], "applied");
    repo.commit(&[]);
    status(&[]).expect(1, &["is not live"]);
    status(&["--ref=other"]).expect(1, &["ignored", "follows branch main"]);
    status(&["--repository=unknown"]).expect(1, &["ignored"]);

    assert_eq!(bridge.metric("patches_total"), 0.0);
    for entry in bridge.history() {
        assert_eq!(entry["outcome"], "dry-run");
    }
}

#[test]
fn it_names_what_is_failing_though_the_bridge_never_saw_the_push() {
    let scene = Scene::new("failing-now");
    let repo = scene.app(&["web", "other"]);
    let mut bridge = scene.bridge();
    repo.break_folder("web");
    repo.push(&[]);
    run(&mut in_checkout(&repo, &bridge, &["notify", "--wait"])).expect(1, &[]);
    bridge.restart();

    let ran = run(&mut in_checkout(&repo, &bridge, &["status"]));
    println!("{}", ran.stdout);
    ran.expect(
        1,
        &[
            "MalformedYAMLError",
            "has failed: Kustomization",
            "(1 failed, 1 applied",
        ],
    );
}

#[test]
fn it_says_which_artifact_is_live() {
    let scene = Scene::new("artifact");
    let registry = Registry::start();
    let url = registry.url("team/app");
    let push = |value| {
        registry.push_files(
            "team/app",
            "latest",
            &[("a.yaml", &config_map("web", value))],
        )
    };
    let old = push("1");
    scene.deploy_artifact("app", &url);
    let bridge = scene.bridge();

    let new = push("2");
    let status = |digest| {
        run(fluxhook()
            .args([
                "status",
                "--url",
                &bridge.url(),
                "--repository",
                &url,
                "--digest",
                digest,
            ])
            .env("FLUXHOOK_SECRET", KEY))
    };
    status(&new).expect(1, &["is not live"]);
    bridge
        .notify(&["--repository", &url, "--digest", &new, "--wait"])
        .ok();
    status(&new).expect(0, &["is live"]);
    status(&old).expect(1, &["is not live"]);
}
