//! From a notice to a fetched commit.

use crate::lab::*;
use serde_json::{Value, json};
use std::process::Command;

fn delivery(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/tests/deliveries/{name}.http",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

#[test]
fn the_request_is_a_merge_patch_of_the_annotation_alone() {
    let scene = Scene::new("patch");
    let repo = scene.app(&["web"]);
    let proxy = Proxy::start(scene.cluster);
    let bridge = Bridge::start(
        scene
            .bridge_command()
            .env("KUBECONFIG", &proxy.kubeconfig)
            .arg("--log-format=json"),
    );
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    let reply = bridge
        .post(json!({"repository": "app", "ref": "main", "commit": commit, "note": "BODY"}))
        .expect(202, &[]);
    let target =
        json!({"kind": GIT, "namespace": scene.namespace, "name": "app", "state": "pending"});
    assert_eq!(
        reply.json,
        json!({"id": reply.json["id"], "outcome": "accepted", "repository": "app", "targets": [target], "counts": {"pending": 1}})
    );
    assert_eq!(&bridge.outcome(&reply)["outcome"], &json!("applied"));
    assert_eq!(&*scene.value("web"), "2");

    let patch = &proxy.patches()[0];
    let annotations = json!({"reconcile.fluxcd.io/requestedAt": scene.requested(GIT, "app")});
    assert_eq!(
        patch.body,
        json!({"metadata": {"annotations": annotations}}).to_string()
    );
    assert!(patch.content_type == "application/merge-patch+json");
    assert!(patch.path.ends_with("fieldManager=fluxhook"));

    let log = bridge.process.log();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["id"] == reply.json["id"]);
    let said: Vec<Value> = lines
        .map(|line| json!([line["message"], line["sender"], line["outcome"]]))
        .collect();
    assert_eq!(
        said,
        [
            json!(["request", "default", "accepted"]),
            json!(["push", null, "applied"])
        ]
    );
    assert!(!log.contains(KEY));
    assert!(!log.contains("BODY"));
}

#[test]
fn recorded_deliveries_reach_the_sources_that_follow_their_ref() {
    let scene = Scene::new("recorded");
    let refs = [
        ("main", json!({"branch": "main"})),
        ("topic", json!({"name": "refs/heads/feat/x"})),
        ("tags", json!({"semver": "*"})),
    ];
    for (name, reference) in refs {
        scene.source(
            name,
            "http://bot@127.0.0.1:1/config.git",
            json!({"ref": reference}),
        );
    }
    scene.source("nested", "http://127.0.0.1:1/Team/App", json!({}));
    let bridge = scene.bridge();
    for (names, asked) in [
        (
            &[
                "push",
                "push-form",
                "first-push",
                "force-push",
                "branch-create",
            ][..],
            "main pending",
        ),
        (&["branch-delete"], "topic pending"),
        (
            &[
                "tag-annotated",
                "tag-annotated-form",
                "tag-moved-back",
                "tag-delete",
            ],
            "tags pending",
        ),
        (&["nested-name"], "nested pending"),
    ] {
        let source = asked.trim_end_matches(" pending");
        assert_eq!(scene.requested(GIT, source), None);
        for name in names {
            let targets = bridge
                .send(&delivery(&format!("soft-serve/{name}")))
                .expect(202, &[])
                .targets();
            assert!(targets[0] == asked, "{targets:?}");
            assert!(
                targets[1..]
                    .iter()
                    .all(|other| other.ends_with("skipped OtherRef")),
                "{targets:?}"
            );
        }
        scene.until_asked(GIT, source);
    }
    assert_eq!(
        bridge
            .send(&delivery("gitea/push-form"))
            .expect(202, &[])
            .targets(),
        ["nested pending"]
    );
    bridge.send(&delivery("gitea/test")).expect(200, &["Ping"]);
    bridge
        .send(&request(
            "POST /hook",
            &[("X-Event-Key", "diagnostics:ping")],
            b"{}",
        ))
        .expect(200, &["UnsignedPing"]);
}

#[test]
fn no_push_is_lost_though_each_webhook_comes_before_its_ref_moves() {
    let scene = Scene::new("early");
    let repo = scene.app(&[]);
    let bridge = scene.bridge_with("debounce: 0s");
    for delay in ["0", "0.05", "0.2"].repeat(3).into_iter().chain(["3"]) {
        scene.install_early_webhook(&repo, &bridge, &format!("sleep {delay}"));
        let commit = repo.commit(&[]);
        repo.push(&[]);
        scene.until_fetched("app", &commit);
    }
    until("every push to be applied", || {
        bridge.metric("open_pushes") == 0.0
    });
    for entry in bridge.history() {
        assert_eq!(
            entry["revision"],
            format!("main@sha1:{}", entry["commit"].as_str().unwrap())
        );
    }
}

#[test]
fn a_commit_that_is_rejected_after_its_webhook_is_reported_as_not_seen() {
    let scene = Scene::new("rejected");
    let repo = scene.app(&[]);
    let bridge = scene.bridge();
    scene.install_early_webhook(&repo, &bridge, "exit 1");
    let commit = repo.commit(&[]);
    run(&mut repo.push_command(&[])).expect(1, &["hook declined"]);
    // With no `before` there is even less to go by.
    bridge
        .notify(&[
            "--repository=app",
            "--ref=main",
            "--commit",
            &commit,
            "--wait",
        ])
        .expect(1, &["commit not seen"]);
    until("both to have failed", || {
        bridge.metric("outcomes_total{outcome=\"failed\"") == 2.0
    });
    assert!(
        bridge
            .history()
            .iter()
            .all(|entry| entry["reason"] == "CommitNotSeen")
    );
    bridge.until_logged("commit not seen");
    assert_eq!(bridge.metric("queue_depth"), 0.0);
}

#[test]
fn a_checkout_and_a_source_may_spell_their_repository_differently() {
    let scene = Scene::new("spelling");
    let repo = scene.app(&["web"]);
    scene.source("http", "http://127.0.0.1:1/scm/OPS/My%20App.git", json!({}));
    scene.source("other", "http://127.0.0.1:1/scm/hr/My%20App.git", json!({}));
    let bridge = scene.bridge_with("senders: {default: {repositories: ['scm/*/My%20App']}}");
    repo.git(&[
        "remote",
        "set-url",
        "origin",
        "ssh://git@127.0.0.1:1/ops/My%20App.git",
    ]);
    let mut notify = bridge.notify_command(&[]);
    run(notify.current_dir(&*repo.dir)).expect(0, &["/http"]);
    scene.until_asked(GIT, "http");
    assert_eq!(scene.requested(GIT, "other"), None);
}

#[test]
fn an_annotated_tag_that_is_pushed_to_gogs_and_then_moved_is_fetched_each_time() {
    let scene = Scene::new("gogs");
    let repo = scene.app(&["web"]);
    let tag = || {
        repo.git(&["tag", "--force", "--annotate", "--message=.", "v1.0.0"]);
        repo.git(&["push", "--force", "origin", "v1.0.0"]);
    };
    let url = scene.get(GIT, "app")["spec"]["url"].clone();
    scene.source(
        "tags",
        url.as_str().unwrap(),
        json!({"ref": {"tag": "v1.0.0"}}),
    );
    let bridge = scene.bridge();
    for value in ["2", "3"] {
        let commit = scene.change(&repo, &["web"], value);
        tag();
        let body = json!({
            "ref": "v1.0.0",
            "ref_type": "tag",
            "sha": repo.git(&["rev-parse", "v1.0.0"]).trim(),
            "repository": {"full_name": repo.name},
        });
        let body = body.to_string().into_bytes();
        let proof = signature(KEY, &body);
        let headers = [("X-Gogs-Event", "create"), ("X-Gogs-Signature", &proof)];
        let reply = bridge
            .send(&request("POST /hook", &headers, &body))
            .expect(202, &[]);
        assert_eq!(bridge.outcome(&reply)["outcome"], "applied");
        assert_eq!(scene.revision("tags"), format!("v1.0.0@sha1:{commit}"));
    }
}

#[test]
fn a_push_during_a_long_git_outage_fails_and_is_fetched_on_its_return() {
    let scene = Scene::new("outage");
    let repo = scene.app(&[]);
    let bridge = scene.bridge();
    scene.git.set_down(true);
    let commit = repo.commit(&[]);
    repo.push(&[]);
    bridge
        .post(json!({"repository": "app", "commit": commit, "wait": "5m"}))
        .expect(422, &["GitOperationFailed", "503"]);
    scene.git.set_down(false);
    scene.until_fetched("app", &commit);
}

#[test]
fn a_source_created_later_is_found_and_every_no_op_is_explained() {
    let scene = Scene::new("noop");
    let bridge = scene.bridge();
    let reason = |notice| {
        let reply = bridge.post(notice);
        assert_eq!(bridge.history()[0]["reason"], reply.json["reason"]);
        format!(
            "{} {}",
            reply.status,
            reply.json["reason"].as_str().unwrap_or_default()
        )
    };
    assert_eq!(
        reason(json!({"repository": "app"})),
        "200 UnknownRepository"
    );
    assert_eq!(
        reason(json!({"repository": "app", "wait": "1m"})),
        "422 UnknownRepository"
    );
    let repo = scene.app(&[]);
    scene.source(
        "paused",
        "http://127.0.0.1:1/paused",
        json!({"suspend": true}),
    );
    until("the new source to be seen", || {
        reason(json!({"repository": "paused"})) == "200 Suspended"
    });
    assert_eq!(
        reason(json!({"repository": "app", "ref": "dev"})),
        "200 OtherRef"
    );
    bridge
        .notify(&["--repository=app", "--dry-run"])
        .expect(0, &["dry run: would ask GitRepository"]);
    assert_eq!(
        bridge.metric("patches_total") + bridge.metric("queue_depth"),
        0.0
    );

    let commit = repo.commit(&[]);
    repo.push(&[]);
    bridge
        .notify(&["--repository=app"])
        .expect(0, &["accepted"]);
    scene.until_fetched("app", &commit);
}

#[test]
fn bad_requests_ask_nothing_and_the_next_push_works() {
    let scene = Scene::new("bad");
    scene.app(&[]);
    let bridge = scene.bridge();
    let notice = br#"{"repository":"app"}"#;
    for (bytes, status, why) in [
        (request("POST /hook", &[], notice), 401, "no signature"),
        (
            request("POST /hook", &[("X-Signature", "sha256=zz")], notice),
            401,
            "64 hex digits",
        ),
        (
            Bridge::signed("the wrong key", notice),
            401,
            "matches no key",
        ),
        (
            Bridge::signed("the wrong key", b"{ not even JSON"),
            401,
            "matches no key",
        ),
        (
            Bridge::signed(KEY, br#"{"ref":"refs/heads/main","repository":{}}"#),
            400,
            "`repository`",
        ),
        (request("GET /hook", &[], b""), 405, "POST /hook"),
        (
            request("GET /metrics?token=SECRET", &[], b""),
            404,
            "no route for GET /metrics:",
        ),
        (
            request(
                &format!("GET /source/git/{}/app/reconcile", scene.namespace),
                &[],
                b"",
            ),
            404,
            "no route",
        ),
    ] {
        let reply = bridge.send(&bytes).expect(status, &[why]);
        assert_eq!(reply.json, json!({"error": bridge.history()[0]["message"]}));
    }
    assert_eq!(
        bridge.metric("patches_total") + bridge.metric("queue_depth"),
        0.0
    );
    bridge.send(&Bridge::signed(KEY, notice)).expect(202, &[]);
    scene.until_asked(GIT, "app");
    assert!(!bridge.process.log().contains("SECRET"));
}

#[test]
fn the_manuals_curl_recipe_works() {
    let scene = Scene::new("recipe");
    scene.source("config", "http://127.0.0.1:1/config", json!({}));
    let bridge = scene.bridge();
    let recipe = sample("http.md", "sh", "curl");
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &recipe])
        .env("FLUXHOOK_URL", bridge.url())
        .env("FLUXHOOK_SECRET", KEY)
        .env("no_proxy", "*");
    run(&mut shell).expect(0, &["\"outcome\":\"accepted\""]);
    scene.until_asked(GIT, "config");
}
