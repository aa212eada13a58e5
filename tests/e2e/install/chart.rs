//! `helm install`. [`Pod::start`] checks admission, ports and the account in each test.

use super::{CLUSTER, app, checkout, find, objects, pod::Pod, push_goes_through};
use crate::lab::{KEY, Ran, Scene, Scratch, run, tool, until};
use serde_json::{Value, json};

fn helm(namespace: &str, args: &[&str]) -> Ran {
    let (mut helm, home) = (tool("helm"), Scratch::new());
    helm.env_clear()
        .env("HOME", &*home)
        .env("KUBECONFIG", &CLUSTER.kubeconfig);
    run(helm
        .current_dir(checkout().join("charts/fluxhook"))
        .args(["--namespace", namespace])
        .args(args))
}

/// Installs or upgrades the release `fluxhook`, and returns its pod and notes.
fn install(namespace: &str, args: &[&str]) -> (Pod, String) {
    let notes = helm(
        namespace,
        &[&["upgrade", "--install", "fluxhook", "."], args].concat(),
    )
    .ok();
    let manifest = helm(namespace, &["get", "manifest", "fluxhook"]).ok();
    (
        Pod::of(objects(
            CLUSTER.kubectl().args(["get", "-f", "-"]),
            &manifest,
        )),
        notes,
    )
}

fn check_as_the_notes_say(pod: &Pod, notes: &str) -> Ran {
    let command = notes
        .lines()
        .find_map(|line| line.split_once(" -- /fluxhook "))
        .unwrap()
        .1;
    run(&mut pod.exec(command.split_whitespace()))
}

#[test]
fn with_no_values_a_push_to_any_namespace_is_applied_and_leaves_an_event() {
    let scene = Scene::inside(&CLUSTER, "chart");
    let repo = app(&scene);
    let (pod, notes) = install(&CLUSTER.namespace("defaults"), &[]);
    let bridge = pod.start();
    check_as_the_notes_say(&pod, &notes).expect(0, &["key default", &repo.name]);
    push_goes_through(&scene, &repo, &bridge, &pod.key("default"));
    until("an Event", || {
        CLUSTER
            .list("Event", &scene.namespace)
            .iter()
            .any(|event| event["source"]["component"] == "fluxhook")
    });
}

#[test]
fn per_namespace_it_works_with_roles_alone_and_the_users_own_config_and_keys() {
    let home = CLUSTER.namespace("namespaced");
    for team in ["team-a", "team-b"] {
        CLUSTER.apply("Namespace", "", team, json!({}));
    }
    CLUSTER.apply(
        "ConfigMap",
        &home,
        "own-config",
        json!({"data": {"config.yaml": "senders: {git: {}}"}}),
    );
    CLUSTER.apply(
        "Secret",
        &home,
        "own-keys",
        json!({"stringData": {"git": KEY}}),
    );
    let scene = Scene::at(&CLUSTER, "team-b");
    let repo = app(&scene);
    let (pod, notes) = install(&home, &["--values=ci/namespaced-values.yaml"]);
    let bridge = pod.start();
    check_as_the_notes_say(&pod, &notes).expect(0, &["in namespace team-a", "key git"]);
    push_goes_through(&scene, &repo, &bridge, KEY);
    assert!(!pod.may("list,patch", "gitrepositories", "default"));
    assert!(!pod.may("get,list,watch", "secrets", "team-b"));
}

#[test]
fn with_every_option_a_push_is_applied_and_only_monitoring_reaches_the_admin_port() {
    let scene = Scene::inside(&CLUSTER, "chart");
    let repo = app(&scene);
    let (pod, _) = install(
        &CLUSTER.namespace("full"),
        &["--values=ci/full-values.yaml"],
    );
    push_goes_through(&scene, &repo, &pod.start(), &pod.key("default"));
    let monitoring = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}});
    assert_eq!(
        pod.admitted(),
        [json!([{"namespaceSelector": {}}]), json!([monitoring])]
    );
}

#[test]
fn keys_survive_an_upgrade_a_rotation_and_a_reinstall() {
    let home = CLUSTER.namespace("upgrade");
    let generated = install(&home, &[]).0.key("default");
    assert!(generated.len() >= 32);
    assert_eq!(
        install(&home, &["--set=logLevel=debug"]).0.key("default"),
        generated
    );

    let rotation = json!({"data": {"default": null}, "stringData": {"default.new": KEY}});
    let rotated = CLUSTER.patch("Secret", &home, "fluxhook-keys", rotation);
    install(&home, &[]);
    helm(&home, &["uninstall", "fluxhook"]).ok();
    install(&home, &[]);
    assert_eq!(
        find(&CLUSTER.list("Secret", &home), "type", "Opaque")["data"],
        rotated["data"]
    );
}

#[test]
fn scraping_gets_an_internal_service_of_its_own_which_no_route_leads_to() {
    let args = [
        "template",
        "fluxhook",
        ".",
        "--values=ci/crds-values.yaml",
        "--set=service.type=LoadBalancer",
    ];
    let objects: Vec<Value> = serde_saphyr::from_multiple(&helm("default", &args).ok()).unwrap();
    let service = |name: &str| {
        &objects
            .iter()
            .find(|object| object["kind"] == "Service" && object["metadata"]["name"] == name)
            .unwrap()["spec"]
    };
    assert_eq!(
        service("fluxhook")["ports"],
        json!([{"name": "http", "port": 80, "targetPort": "http"}])
    );
    assert!(
        service("fluxhook-admin")["clusterIP"] == "None"
            && service("fluxhook-admin")["type"].is_null()
    );
    let matches = json!([{"path": {"type": "Exact", "value": "/hook"}}]);
    let rules = json!([{
        "matches": matches,
        "timeouts": {"request": "31m"},
        "backendRefs": [{"name": "fluxhook", "port": 80}],
    }]);
    assert_eq!(find(&objects, "kind", "HTTPRoute")["spec"]["rules"], rules);
}

#[test]
fn values_that_would_be_ignored_fail_the_install() {
    for (values, message) in [
        ("--set=replicas=2", "replicas"),
        (
            "--set=config.debounce=2s,existingConfigMap=own",
            "either config or existingConfigMap",
        ),
        ("--set=ingress.enabled=true", "ingress.hosts"),
    ] {
        helm("default", &["template", ".", values]).expect(1, &[message]);
    }
}
