//! Each version's client against the other's bridge.

use super::{commit_values, old, shop};
use crate::lab::{Bridge, GIT, KEY, Ran, Repo, Scene, TEMPLATE_ERROR, fluxhook_at, run};
use serde_json::json;

/// Has `deploy` push and await a good release and then a broken one. The old client sends its
/// notice again if it cannot read the result, so each must take one request.
fn tells_a_good_release_from_a_failed_one(deploy: fn(&Scene, &Repo, &Bridge) -> Ran, failure: i32) {
    let scene = Scene::with_helm("old-client");
    let repo = shop(&scene);
    let bridge = scene.bridge();

    commit_values(&repo, json!({"value": "2"}));
    deploy(&scene, &repo, &bridge).expect(0, &["app applied"]);
    assert_eq!(scene.value("shop"), "2");
    assert_eq!(bridge.metric("requests_total"), 1.0);

    commit_values(&repo, json!({"broken": true}));
    deploy(&scene, &repo, &bridge).expect(failure, &["app failed", "shop", TEMPLATE_ERROR]);
    assert_eq!(bridge.metric("requests_total"), 2.0);
}

#[test]
fn the_old_notify_reads_a_releases_outcome_at_the_first_try() {
    let deploy = |_: &Scene, repo: &Repo, bridge: &Bridge| {
        repo.push(&[]);
        run(fluxhook_at(&old::BINARY)
            .env("FLUXHOOK_SECRET", KEY)
            .args(["notify", "--url", &bridge.url(), "--wait=80s"])
            .args(["--repository=app", "--ref=main", "--commit", &repo.head()]))
    };
    tells_a_good_release_from_a_failed_one(deploy, 1);
}

#[test]
fn the_old_hook_reads_a_releases_outcome_at_the_first_try() {
    let deploy = |scene: &Scene, repo: &Repo, bridge: &Bridge| {
        let hooks = scene.git.bare(&repo.name).join("hooks");
        run(fluxhook_at(&old::BINARY).arg("install-hook").arg(hooks)).ok();
        run(repo
            .push_command(&["-o", "wait=80s"])
            .env("FLUXHOOK_URL", bridge.url())
            .env("FLUXHOOK_SECRET", KEY))
    };
    // No hook can fail a push.
    tells_a_good_release_from_a_failed_one(deploy, 0);
}

fn old_bridge(scene: &Scene) -> Bridge {
    let mut serve = Bridge::command_of(&old::BINARY, &scene.cluster.kubeconfig);
    Bridge::start(serve.args(["--namespace", &scene.namespace, "--no-catch-up"]))
}

#[test]
fn the_new_client_reads_the_old_bridges_outcomes() {
    let scene = Scene::new("old-bridge");
    let repo = scene.app(&["web"]);
    let bridge = old_bridge(&scene);

    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    let notified = bridge.notify(&["--repository=app", "--commit", &commit, "--wait=80s"]);
    notified.expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");

    scene.install_hook(&repo, &bridge);
    repo.break_folder("web");
    run(&mut repo.push_command(&["-o", "wait=80s"])).expect(0, &["failed", "map.yaml"]);
}

#[test]
fn the_new_client_says_what_the_old_bridge_does_not_understand() {
    let scene = Scene::new("old-bridge");
    let repo = scene.app(&["web"]);
    let bridge = old_bridge(&scene);

    for (option, name) in [
        ("--only=web", "`only`"),
        ("--old-failures=warn", "`old-failures`"),
    ] {
        let notified = bridge.notify(&["--repository=app", "--wait=80s", option]);
        notified.expect(1, &["0.1.0", name]);
    }

    // The pusher is told too, and the push is deployed all the same.
    scene.install_hook(&repo, &bridge);
    let commit = scene.change(&repo, &["web"], "2");
    let mut push = repo.push_command(&["-o", "wait=80s", "-o", "only=web"]);
    run(&mut push).expect(0, &["0.1.0", "`only`"]);
    scene.until_asked(GIT, "app");
    scene.until_applied("web", &commit);
}
