//! Input and surroundings that differ from the usual.

use crate::lab::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use std::fs;

#[test]
fn a_config_with_cr_line_ends_keeps_its_scopes() {
    let scene = Scene::new("cr");
    let config = "# Scopes\rsenders:\r  default:\r    repositories: [other]\r";
    let bridge = scene.bridge_with(config);
    assert_eq!(bridge.post(json!({"repository": "app"})).status, 403);
}

#[test]
fn a_push_from_azure_devops_reaches_a_source_with_its_ssh_path() {
    let scene = Scene::new("azure");
    let repo = scene.deploy(scene.git.create("v3/org/shop/app"), &["web"]);
    let bridge = scene.bridge();
    let before = repo.head();
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);

    let body = json!({
        "eventType": "git.push",
        "resource": {
            "refUpdates": [
                {"name": "refs/heads/main", "oldObjectId": before, "newObjectId": commit},
            ],
            "repository": {
                "name": "app",
                "project": {"name": "shop"},
                "remoteUrl": "https://dev.azure.com/org/shop/_git/app",
            },
        },
    });
    let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("azure:{KEY}")));
    let headers = [("Authorization", authorization.as_str())];
    let delivery = request("POST /hook", &headers, body.to_string().as_bytes());
    assert_eq!(bridge.send(&delivery).status, 202);
    scene.until_applied("web", &commit);
}

#[test]
fn a_sender_that_ignores_others_is_not_refused_for_them() {
    let scene = Scene::new("others");
    let bridge = scene.bridge_with("senders: {default: {repositories: [ours], others: ignore}}");
    let reply = bridge.post(json!({"repository": "theirs"}));
    assert_eq!(reply.status, 200);
    assert_eq!(reply.json["reason"], "OutOfScope");
}

#[test]
fn a_pipeline_that_pushes_an_artifact_can_wait_for_it() {
    let scene = Scene::new("oci");
    let registry = Registry::start();
    let url = registry.url("team/app");
    let publish = |text: &str| registry.push_files("team/app", "latest", &[("map.yaml", text)]);
    publish(&config_map("web", "1"));
    scene.deploy_artifact("app", &url);
    let bridge = scene.bridge();
    let notify = |tag: &str, digest: &str| {
        bridge.notify(&[
            "--repository",
            &url,
            "--ref",
            tag,
            "--digest",
            digest,
            "--wait",
        ])
    };
    let status = |digest: &str| {
        run(fluxhook()
            .args(["status", "--url", &bridge.url()])
            .args(["--repository", &url, "--digest", digest])
            .env("FLUXHOOK_SECRET", KEY))
    };

    let second = publish(&config_map("web", "2"));
    notify("nightly", &second).expect(1, &["ignored"]);
    let from_git = bridge.post(json!({"repository": "team/app"}));
    assert_eq!(from_git.json["outcome"], "ignored");
    status(&second).expect(1, &["is not live"]);
    assert_eq!(scene.requested(OCI, "app"), None);

    notify("latest", &second).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
    status(&second).expect(0, &["is live"]);

    let broken = publish("data: [unclosed");
    notify("latest", &broken).expect(1, &["failed", "Kustomization"]);
}

#[test]
fn install_hook_warns_if_git_takes_its_hooks_from_elsewhere() {
    let git = GitServer::start();
    git.create("app");
    let hooks = git.bare("app").join("hooks");
    let install = || run(fluxhook().arg("install-hook").arg(&hooks));

    git.configure("app", "core.hooksPath", "hooks");
    assert_eq!(install().stderr, "");

    git.configure("app", "core.hooksPath", "shared");
    install().expect(0, &["core.hooksPath is", "app.git/shared"]);
}

#[test]
fn install_hook_keeps_its_binary_out_of_a_chain_of_hooks() {
    let dir = Scratch::new();
    let chain = dir.join("hooks/post-receive.d");
    fs::create_dir_all(&chain).unwrap();
    for _ in 0..2 {
        run(fluxhook().args(["install-hook", "."]).current_dir(&chain)).ok();
        assert_eq!(fs::read_dir(&chain).unwrap().count(), 1);
        assert_eq!(
            chain.join("post-receive").canonicalize().unwrap(),
            dir.join("hooks/fluxhook").canonicalize().unwrap()
        );
    }
}
