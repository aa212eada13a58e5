//! What a waiting caller is told, on the real controllers.

use crate::lab::*;
use serde_json::{Value, json};

/// Pushes the working copy's commit, and waits for its outcome.
fn push_and_wait(repo: &Repo, bridge: &Bridge, wait: &str) -> Reply {
    repo.push(&[]);
    bridge.post(notice(repo, wait))
}

fn notice(repo: &Repo, wait: &str) -> Value {
    json!({"repository": repo.name, "ref": "main", "commit": repo.head(), "before": repo.git(&["rev-parse", "HEAD~"]), "wait": wait})
}

fn depends_on(name: &str) -> Value {
    json!({"dependsOn": [{"name": name}]})
}

#[test]
fn each_level_of_a_chain_is_woken_rather_than_left_to_fluxs_recheck() {
    let scene = Scene::new("chain");
    let levels = ["a-crds", "b-infra", "c-apps", "d-jobs"];
    let repo = scene.app(&levels);
    levels
        .windows(2)
        .for_each(|pair| scene.edit(pair[1], depends_on(pair[0])));
    let bridge = scene.bridge();
    let commit = scene.change(&repo, &levels, "2");
    // Flux alone takes 30 s a level.
    let reply = push_and_wait(&repo, &bridge, "55s").expect(200, &["\"outcome\":\"applied\""]);
    assert_eq!(
        reply.targets(),
        [
            "app fetched",
            "a-crds applied",
            "b-infra applied",
            "c-apps applied",
            "d-jobs applied"
        ]
    );
    assert_eq!(
        levels.map(|name| scene.value(name)),
        ["2"; 4].map(String::from)
    );
    assert_eq!(
        &reply.json["revision"],
        &json!(format!("main@sha1:{commit}"))
    );
    assert!(scene.requested(KUSTOMIZATION, "d-jobs").is_some());
}

#[test]
fn a_broken_commit_fails_with_fluxs_message_and_its_fix_is_not_blamed() {
    let scene = Scene::new("broken");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    repo.break_folder("web");
    let reply = push_and_wait(&repo, &bridge, "1m").expect(422, &["\"outcome\":\"failed\""]);
    assert_eq!(reply.targets(), ["web failed BuildFailed", "app fetched"]);
    assert!(
        reply.json["targets"][0]["message"]
            .as_str()
            .unwrap()
            .starts_with("failed to decode Kubernetes YAML")
    );

    repo.git(&["rm", "-r", "web"]);
    repo.commit(&[]);
    assert_eq!(
        push_and_wait(&repo, &bridge, "1m").targets()[0],
        "web failed ArtifactFailed"
    );

    let commit = scene.change(&repo, &["web"], "mended");
    repo.push(&[]);
    bridge
        .notify(&["--repository=app", "--commit", &commit[..7], "--wait"])
        .expect(0, &["web applied main@", "app applied main@"]);
    assert_eq!(scene.value("web"), "mended");

    let events = || {
        run(scene.cluster.kubectl().args([
            "-n",
            &scene.namespace,
            "describe",
            "gitrepository",
            "app",
        ]))
        .ok()
    };
    until("kubectl describe to show the outcomes", || {
        ["PushFailed", "MalformedYAMLError", "PushApplied"]
            .iter()
            .all(|text| events().contains(text))
    });
}

#[test]
fn a_commit_that_was_overtaken_is_superseded() {
    let scene = Scene::new("overtaken");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    scene.change(&repo, &["web"], "2");
    let first = notice(&repo, "1m");
    let second = scene.change(&repo, &["web"], "3");
    repo.push(&[]);
    let reply = bridge
        .post(first)
        .expect(200, &["\"outcome\":\"superseded\""]);
    assert_eq!(
        &reply.json["revision"],
        &json!(format!("main@sha1:{second}"))
    );
    assert_eq!(&*scene.value("web"), "3");
}

#[test]
fn a_stream_stays_alive_and_a_timeout_names_what_is_outstanding() {
    let scene = Scene::new("stream");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    scene.change(&repo, &["web"], "never pushed");
    let body = notice(&repo, "20s").to_string();
    let signature = format!("sha256={}", signature(KEY, body.as_bytes()));
    let reply = bridge.send(&request(
        "POST /hook",
        &[
            ("X-Signature", &signature),
            ("Accept", "application/x-ndjson"),
        ],
        body.as_bytes(),
    ));
    assert!(reply.status == 200);
    assert!(reply.headers.contains("x-accel-buffering: no"));
    let lines: Vec<Value> = reply
        .body
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        [&lines[0]["event"], &lines[lines.len() - 1]["outcome"]],
        ["accepted", "timeout"]
    );
    assert!(lines.iter().any(|line| line["event"] == "heartbeat"));
    assert!(lines.iter().any(|line| line["event"] == "progress"));
    let outstanding = format!(
        "still outstanding: GitRepository {}/app pending: the git server does not give",
        scene.namespace
    );
    bridge
        .post(notice(&repo, "15s"))
        .expect(422, &["\"outcome\":\"timeout\"", &outstanding]);
}

#[test]
fn an_include_is_followed_through_the_includer_to_its_kustomizations() {
    let scene = Scene::new("include");
    let values = scene.git.create("values");
    let base = scene.git.create("base");
    for (repo, commit) in [
        (&values, scene.change(&values, &["web"], "1")),
        (&base, base.commit(&[("README", "")])),
    ] {
        repo.push(&[]);
        scene.source(&repo.name, &repo.url, json!({}));
        scene.until_fetched(&repo.name, &commit);
    }
    let include = |name, from, to| json!({"include": [{"repository": {"name": name}, "fromPath": from, "toPath": to}]});
    scene.source("base", &base.url, include("values", "web", "web"));
    until("the include", || {
        scene.get(GIT, "base")["status"]["observedGeneration"] == 2
    });
    scene.kustomization("web", "base", json!({}));
    scene.until_applied("web", &base.head());
    // A cycle.
    scene.source("values", &values.url, include("base", "README", "base"));
    until("the cycle", || {
        scene.get(GIT, "values")["status"]["observedGeneration"] == 2
    });
    let bridge = scene.bridge();
    scene.change(&values, &["web"], "2");
    assert_eq!(
        push_and_wait(&values, &bridge, "1m")
            .expect(200, &[])
            .targets(),
        ["base fetched", "values fetched", "web applied"]
    );
    assert_eq!(scene.value("web"), "2");
    assert_eq!(bridge.metric("open_pushes"), 0.0);

    // A push that comes while the bridge is down gets the same.
    drop(bridge);
    scene.change(&values, &["web"], "3");
    values.push(&[]);
    let bridge = Bridge::start(&mut scene.serve(&scene.cluster.kubeconfig));
    until("catch-up's push to be applied", || {
        bridge
            .history()
            .iter()
            .any(|entry| entry["format"] == "catch-up" && entry["outcome"] == "applied")
    });
    assert_eq!(&*scene.value("web"), "3");
}

#[test]
fn what_is_blocked_for_ever_fails_and_the_others_are_applied() {
    let scene = Scene::new("blocked");
    let names = ["fine", "lost", "paused", "ping", "pong", "stuck"];
    let repo = scene.app(&names);
    scene.edit("paused", json!({"suspend": true}));
    for (name, dependency) in [
        ("lost", "missing"),
        ("stuck", "paused"),
        ("ping", "pong"),
        ("pong", "ping"),
    ] {
        scene.edit(name, depends_on(dependency));
    }
    let bridge = scene.bridge();
    repo.commit(&[]);
    push_and_wait(&repo, &bridge, "1m").expect_outcome("failed");
    scene.change(&repo, &names, "2");
    let reply = push_and_wait(&repo, &bridge, "1m")
        .expect(422, &["\"outcome\":\"failed\"", "/missing' not found"]);
    let blocked =
        ["lost", "ping", "pong", "stuck"].map(|name| format!("{name} failed DependencyNotReady"));
    assert_eq!(
        reply.targets(),
        [
            &blocked[..],
            &["app fetched", "fine applied", "paused skipped Suspended"].map(String::from)
        ]
        .concat()
    );
    assert_eq!(reply.target(KUSTOMIZATION, "lost")["failedBefore"], true);
    assert_eq!(scene.value("fine"), "2");
}

#[test]
fn a_child_that_the_root_mends_in_the_same_commit_has_not_failed() {
    let scene = Scene::new("child");
    let repo = scene.app(&["root"]);
    let place_child = |path: &str| {
        let mut child = scene.kustomization_fields("child", "app", json!({"path": path}));
        child["apiVersion"] = "kustomize.toolkit.fluxcd.io/v1".into();
        child["kind"] = KUSTOMIZATION.into();
        child["metadata"] = json!({"name": "child"});
        repo.commit(&[
            ("root/child.yaml", &child.to_string()),
            (&format!("{path}/map.yaml"), &config_map("child", path)),
        ]);
    };
    let bridge = scene.bridge();
    for path in ["old", "new"] {
        repo.git(&["rm", "-r", "--ignore-unmatch", "old"]);
        place_child(path);
        assert_eq!(
            push_and_wait(&repo, &bridge, "1m")
                .expect(200, &[])
                .targets(),
            ["app fetched", "child applied", "root applied"]
        );
        assert_eq!(scene.value("child"), path);
    }
}

#[test]
fn health_checks_decide_the_outcome() {
    let scene = Scene::new("health");
    let repo = scene.app(&["web"]);
    scene.edit("web", json!({"wait": true, "timeout": "20s"}));
    let bridge = scene.bridge();
    let deploy = |image: &str| {
        let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": image}]}});
        let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
        repo.commit(&[("web/deployment.yaml", &deployment.to_string())]);
        repo.push(&[]);
        let reply = bridge.post(notice(&repo, ""));
        until("the health check", || {
            bridge.history()[0]["targets"][0]["state"] == "checking"
        });
        reply
    };
    let report = |generation: u8, progress: Value| {
        let conditions = json!([{"type": "Available", "status": "True"}, progress]);
        let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": conditions});
        scene.cluster.patch(
            "Deployment",
            &scene.namespace,
            "web/status",
            json!({"status": status}),
        );
    };
    let reply = deploy("good");
    report(
        1,
        json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}),
    );
    assert_eq!(bridge.outcome(&reply)["outcome"], "applied");
    let reply = deploy("bad");
    report(
        2,
        json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}),
    );
    assert_eq!(bridge.outcome(&reply)["reason"], "HealthCheckFailed");
}
