//! The released client, which sits on git servers as a hook, against today's bridge.

use super::{commit_values, old, shop};
use crate::lab::{Bridge, KEY, Ran, Repo, Scene, TEMPLATE_ERROR, fluxhook_at, run};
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
