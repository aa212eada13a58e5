//! `helm install`. `Pod::start` checks admission, ports and the account in each test.

use super::{CLUSTER, app, checkout, installers::Release, json::find, push_goes_through};
use crate::lab::{KEY, Scene, until};
use serde_json::{Value, json};

fn release(namespace: &str) -> Release<'_> {
    Release {
        cluster: &CLUSTER,
        checkout: checkout(),
        namespace,
    }
}

#[test]
fn with_no_values_a_push_to_any_namespace_is_applied_and_leaves_an_event() {
    let scene = Scene::inside(&CLUSTER, "chart");
    let repo = app(&scene);
    let home = CLUSTER.namespace("defaults");
    let release = release(&home);
    let pod = release.install(&[]);
    let bridge = pod.start();

    let check = release.check_as_the_notes_say(&pod);
    check.expect(0, &["key default", &repo.name]);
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
    for team in ["team-a", "team-b"] {
        CLUSTER.apply("Namespace", "", team, json!({}));
    }
    let scene = Scene::at(&CLUSTER, "team-b");
    let repo = app(&scene);
    let home = CLUSTER.namespace("namespaced");
    let config = json!({"data": {"config.yaml": "senders: {git: {}}"}});
    CLUSTER.apply("ConfigMap", &home, "own-config", config);
    let keys = json!({"stringData": {"git": KEY}});
    CLUSTER.apply("Secret", &home, "own-keys", keys);
    let release = release(&home);
    let pod = release.install(&["--values=ci/namespaced-values.yaml"]);
    let bridge = pod.start();

    let check = release.check_as_the_notes_say(&pod);
    check.expect(0, &["in namespace team-a", "key git"]);
    push_goes_through(&scene, &repo, &bridge, KEY);
    assert!(!pod.may("list,patch", "gitrepositories", "default"));
    assert!(!pod.may("get,list,watch", "secrets", "team-b"));
}

#[test]
fn with_every_option_a_push_is_applied_and_only_monitoring_reaches_the_admin_port() {
    let scene = Scene::inside(&CLUSTER, "chart");
    let repo = app(&scene);
    let home = CLUSTER.namespace("full");
    let pod = release(&home).install(&["--values=ci/full-values.yaml"]);

    push_goes_through(&scene, &repo, &pod.start(), &pod.key("default"));
    let monitoring = json!({"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}});
    let admitted = pod.admitted();
    assert_eq!(admitted.hook, [json!({"namespaceSelector": {}})]);
    assert_eq!(admitted.admin, [json!({"namespaceSelector": monitoring})]);
}

#[test]
fn keys_survive_an_upgrade_a_rotation_and_a_reinstall() {
    let home = CLUSTER.namespace("upgrade");
    let release = release(&home);
    let generated = release.install(&[]).key("default");
    assert!(generated.len() >= 32);
    let upgraded = release.install(&["--set=logLevel=debug"]);
    assert_eq!(upgraded.key("default"), generated);

    let rotation = json!({"data": {"default": null}, "stringData": {"default.new": KEY}});
    let rotated = CLUSTER.patch("Secret", &home, "fluxhook-keys", rotation);
    release.install(&[]);
    release.helm(&["uninstall", "fluxhook"]).ok();
    release.install(&[]);
    let kept = CLUSTER.get("Secret", &home, "fluxhook-keys");
    assert_eq!(kept["data"], rotated["data"]);
}

#[test]
fn scraping_gets_an_internal_service_of_its_own_which_no_route_leads_to() {
    let objects = release("default").template(&[
        "--values=ci/crds-values.yaml",
        "--set=service.type=LoadBalancer",
    ]);
    let service = |name: &str| {
        let mut services = objects.iter().filter(|object| object["kind"] == "Service");
        let service = services.find(|service| service["metadata"]["name"] == name);
        &service.unwrap()["spec"]
    };

    let ports = json!([{"name": "http", "port": 80, "targetPort": "http"}]);
    assert_eq!(service("fluxhook")["ports"], ports);
    assert_eq!(service("fluxhook-admin")["clusterIP"], "None");
    assert_eq!(service("fluxhook-admin")["type"], Value::Null);
    let rules = json!([{
        "matches": [{"path": {"type": "Exact", "value": "/hook"}}],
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
        (r#"--set-json=config={"senders":{"ci":null}}"#, "senders"),
        ("--set=ingress.enabled=true", "ingress.hosts"),
        (
            "--set=config.statuses[0].host=a,config.statuses[0].type=gitea,\
             config.statuses[0].token=a",
            "tokens.existingSecret",
        ),
    ] {
        let rendering = release("default").helm(&["template", ".", values]);
        rendering.expect(1, &[message]);
    }
}
