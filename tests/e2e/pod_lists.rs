//! What following workloads asks of the API server, and what happens where we may not or shall not.

use crate::lab::*;
use serde_json::{Value, json};

const QUICK: &str = "workloads: {settle: 1s, patience: 3s}";

fn push(repo: &Repo, bridge: &Bridge, manifest: &Manifest) -> Reply {
    repo.put("web", manifest);
    let commit = repo.commit(&[]);
    repo.push(&[]);
    bridge.post(json!({"repository": "app", "ref": "main", "commit": commit, "wait": "80s"}))
}

fn web(image: &str) -> Manifest {
    Manifest::workload("Deployment", "web", image)
}

#[test]
fn pods_are_listed_by_the_page_only_while_a_commit_waits_for_them() {
    let scene = Scene::with_workloads("lists");
    let repo = scene.app(&["web"]);
    let proxy = Proxy::start(scene.cluster);
    let config = scene.git.dir.write("config.yaml", QUICK);
    let bridge = Bridge::start(scene.serve(&proxy.kubeconfig).arg("--config").arg(config));
    let lists = || {
        Vec::from_iter(
            proxy
                .calls()
                .into_iter()
                .filter(|call| call.name() == "pods"),
        )
    };

    // Nobody's labels are on this one.
    scene.apply(&Manifest::workload("Deployment", "by-hand", "shop:v1"));
    let many = web("shop:1").with(json!({"replicas": 60}));
    push(&repo, &bridge, &many).expect_outcome("applied");
    for call in lists() {
        assert!(
            call.path.contains("limit=50") && call.path.contains("app%3Dweb"),
            "{call:?}"
        );
        assert!(
            !call.is_watch() && !call.path.contains("continue"),
            "{call:?}"
        );
    }

    let before = lists().len();
    assert!(before > 0);
    push(&repo, &bridge, &Manifest::config_map("more", json!({}))).expect_outcome("applied");
    assert_eq!(lists().len(), before);
}

#[test]
fn a_list_of_pods_that_fails_is_tried_again_and_is_no_success() {
    let scene = Scene::with_workloads("lists-fail");
    let repo = scene.app(&["web"]);
    let proxy = Proxy::start(scene.cluster);
    let mut failures = 0;
    proxy.script(move |call| {
        failures += u32::from(call.name() == "pods");
        if call.name() == "pods" && failures <= 2 {
            Fault::Status(500)
        } else {
            Fault::None
        }
    });
    let config = scene.git.dir.write("config.yaml", QUICK);
    let bridge = Bridge::start(scene.serve(&proxy.kubeconfig).arg("--config").arg(config));
    push(&repo, &bridge, &web("shop:v1")).expect_failure_of("Deployment", "web", "ErrImagePull");
    bridge.until_logged("cannot list its pods");
}

#[test]
fn a_role_without_workloads_or_pods_gets_a_warning_that_check_explains() {
    let scene = Scene::with_workloads("role");
    let repo = scene.app(&["web"]);
    let kubeconfig = scene.account();
    let allow = |groups: &[&str]| {
        let rules = json!([
            {"apiGroups": groups, "resources": ["*"], "verbs": ["list", "watch", "patch"]},
            {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
        ]);
        scene
            .cluster
            .apply("Role", &scene.namespace, "bridge", json!({"rules": rules}));
    };
    let until_check_says = |text: &str| {
        let mut check = fluxhook();
        check.args(["check", "--namespace", &scene.namespace]);
        check
            .env("KUBECONFIG", &kubeconfig)
            .env("FLUXHOOK_SECRET", KEY);
        until(text, || {
            let ran = run(&mut check);
            ran.code == 0 && ran.stdout.contains(text)
        });
    };
    let config = scene.git.dir.write("config.yaml", QUICK);
    let start = || Bridge::start(scene.serve(&kubeconfig).arg("--config").arg(&config));
    let flux = ["source.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io"];

    allow(&flux);
    until_check_says("Deployment, Job, StatefulSet");
    let reply = push(&repo, &start(), &web("shop:v1")).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["NotFollowed"]);
    assert!(
        reply.body.contains("each Deployment that"),
        "{}",
        reply.body
    );

    allow(&[&flux[..], &["apps"]].concat());
    until_check_says("may not list pods");
    let reply = push(&repo, &start(), &web("shop:2")).expect_outcome("applied");
    assert!(
        reply.body.contains("the pods of Deployment"),
        "{}",
        reply.body
    );
}

#[test]
fn a_workload_in_a_namespace_that_is_not_watched_gets_a_warning() {
    let scene = Scene::with_workloads("elsewhere");
    let repo = scene.app(&["web"]);
    scene.edit(
        "web",
        json!({"targetNamespace": scene.cluster.namespace("other")}),
    );
    let reply = push(&repo, &scene.bridge(), &web("shop:v1")).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["NotFollowed"]);
}

#[test]
fn workloads_are_turned_off_and_on_without_a_restart() {
    let scene = Scene::with_workloads("off");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge_with("workloads: false");
    let configure = |config: &str, followed: f64| {
        scene.git.dir.write("config.yaml", config);
        until("the config to take effect", || {
            bridge.metric("kind_followed{kind=\"Deployment\"") == followed
        });
    };
    let expect_fluxs_word = |image| {
        let reply = push(&repo, &bridge, &web(image)).expect_outcome("applied");
        assert_eq!(reply.json["warnings"], Value::Null);
        assert_eq!(reply.targets(), ["app fetched", "web applied"]);
    };
    expect_fluxs_word("shop:v1");
    configure(QUICK, 1.0);
    push(&repo, &bridge, &web("shop:v2")).expect_failure_of("Deployment", "web", "shop:v2");
    configure("workloads: false", 0.0);
    expect_fluxs_word("shop:v3");
}

#[test]
fn a_broken_workload_that_a_commit_disowns_is_not_live_and_no_longer_listed_as_failing() {
    let scene = Scene::with_workloads("disowned");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge_with(QUICK);
    push(&repo, &bridge, &web("shop:v1")).expect_outcome("failed");
    let broken = repo.head();
    assert!(bridge.admin("/").body.contains("1 failing"));

    // The lab's Kustomization does not prune.
    repo.remove(&web("").path_in("web"));
    push(&repo, &bridge, &Manifest::config_map("more", json!({}))).expect_outcome("applied");
    let asked = json!({"repository": "app", "ref": "main", "commit": broken, "dryRun": true});
    assert_eq!(bridge.post(asked).json["live"]["outcome"], "superseded");
    assert!(!bridge.admin("/").body.contains("1 failing"));
}
