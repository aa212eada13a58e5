//! `fluxhook check` with a cluster.

use crate::lab::{Cluster, GIT, KEY, Ran, Scene, fluxhook, run, until};
use serde_json::json;
use std::{path::Path, process::Command};

fn command(kubeconfig: &Path) -> Command {
    let mut command = fluxhook();
    command
        .arg("check")
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .env("FLUXHOOK_SECRET", KEY);
    command
}

fn check_as(scene: &Scene, kubeconfig: &Path) -> Ran {
    run(command(kubeconfig).args([
        "--namespace",
        &scene.namespace,
        "--config-map",
        &format!("{}/config", scene.namespace),
    ]))
}

/// Puts a config into a ConfigMap, and checks it as an administrator. `$NS` is the namespace.
fn check(scene: &Scene, config: &str) -> Ran {
    let data = json!({"config.yaml": config.replace("$NS", &scene.namespace)});
    scene.cluster.apply(
        "ConfigMap",
        &scene.namespace,
        "config",
        json!({"data": data}),
    );
    check_as(scene, &scene.cluster.kubeconfig)
}

fn lines<'a>(ran: &'a Ran, level: &str) -> Vec<&'a str> {
    ran.stdout
        .lines()
        .filter_map(|line| line.strip_prefix(level))
        .map(str::trim)
        .collect()
}

#[track_caller]
fn expect_no_warning(ran: &Ran) {
    ran.expect(0, &[]);
    assert!(lines(ran, "warning").is_empty(), "{ran:?}");
}

#[test]
fn when_all_is_fine_it_shows_which_repository_reaches_which_objects() {
    let scene = Scene::new("check");
    scene.app(&["web"]);
    let ran = check(
        &scene,
        "repositories: {site: [{kind: Kustomization, namespace: $NS, name: web}], none: []}",
    );
    ran.expect(0, &["sender default", "repositories listed: 2"]);
    assert!(lines(&ran, "warning").is_empty(), "{}", ran.stdout);
    let table = ran
        .stdout
        .split_once("\n\n")
        .unwrap()
        .1
        .replace(&scene.namespace, "ns");
    assert_eq!(
        table,
        "REPOSITORY  FOUND       OBJECTS\n\
         app         discovered  GitRepository ns/app (branch main on 127.0.0.1, 1 Kustomization)\n\
         none        listed      nothing\n\
         site        listed      Kustomization ns/web\n\
         \n\
         SENDER   REACHES\n\
         default  all of the above\n"
    );
}

#[test]
fn each_missing_permission_is_named_once_and_alone() {
    let scene = Scene::new("check");
    let (cluster, namespace) = (scene.cluster, &*scene.namespace);
    check(&scene, "{}").ok();
    let needed = [
        (
            "gitrepositories.source.toolkit.fluxcd.io",
            "list watch patch",
        ),
        (
            "kustomizations.kustomize.toolkit.fluxcd.io",
            "list watch patch",
        ),
        ("events", "create"),
        ("configmaps/config", "list watch"),
    ];
    let needed: Vec<_> = needed
        .iter()
        .flat_map(|(what, verbs)| verbs.split(' ').map(move |verb| (verb, *what)))
        .collect();
    let rule = |(verb, what): &(&str, &str)| {
        let mut parts = what.split('/');
        let resource = parts.next().unwrap();
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        json!({
            "verbs": [verb],
            "apiGroups": [group],
            "resources": [plural],
            "resourceNames": Vec::from_iter(parts),
        })
    };
    let kubeconfig = scene.account();

    for missing in needed.iter().map(Some).chain([None]) {
        let rules: Vec<_> = needed
            .iter()
            .filter(|other| Some(*other) != missing)
            .map(rule)
            .collect();
        cluster.apply("Role", namespace, "bridge", json!({"rules": rules}));
        let error = missing.map(|(verb, what)| {
            format!("missing permission: {verb} {what} in namespace {namespace}")
        });
        // The API server takes a moment to act on a changed Role.
        until(&format!("check to report just {error:?}"), || {
            let ran = check_as(&scene, &kubeconfig);
            ran.code == i32::from(error.is_some()) && lines(&ran, "error") == error.as_slice()
        });
    }

    // That role has none of the optional kinds.
    let ran = check_as(&scene, &kubeconfig);
    assert_eq!(lines(&ran, "warning").len(), 2, "{}", ran.stdout);
    ran.expect(0, &["warning  may not list ConfigMap in "]);
    ran.expect(0, &["warning  may not list ", "Bucket", "OCIRepository"]);
}

#[test]
fn a_missing_crd_and_an_api_server_that_is_down_are_each_named_once() {
    let mut cluster = Cluster::bare();
    let ran = run(command(&cluster.kubeconfig).arg("--namespace=default,kube-system"));
    ran.expect(
        1,
        &[
            "missing CRD: gitrepositories.source.",
            "missing CRD: kustomizations.kustomize.",
        ],
    );
    assert_eq!(lines(&ran, "error").len(), 2, "{}", ran.stdout);
    assert_eq!(lines(&ran, "skipped").len(), 1, "{}", ran.stdout);
    ran.expect(1, &["no CRD for ", "HelmRelease in default, kube-system"]);

    cluster.kill_apiserver();
    let ran = run(command(&cluster.kubeconfig).arg("--config-map=default/config"));
    ran.expect(1, &["cannot reach the API server"]);
    assert_eq!(lines(&ran, "error").len(), 1, "{}", ran.stdout);
}

#[test]
fn a_missing_target_is_an_error_and_labels_that_match_nothing_a_warning() {
    let scene = Scene::new("check");
    let ran = check(
        &scene,
        "repositories: {app: [{kind: GitRepository, namespace: $NS, name: typo}]}",
    );
    ran.expect(1, &["error    app: GitRepository", "typo does not exist"]);
    let ran = check(
        &scene,
        "repositories: {app: [{kind: Kustomization, namespace: $NS, matchLabels: {a: b}}]}",
    );
    ran.expect(0, &["warning  app: Kustomization", "matches nothing"]);
}

#[test]
fn one_name_on_two_git_hosts_is_a_warning() {
    let scene = Scene::new("check");
    let url = scene.git.create("config").url;
    scene.source("first", &url, json!({}));
    scene.source("same-host", &url.replace("//", "//someone@"), json!({}));
    expect_no_warning(&check(&scene, "{}"));
    scene.source(
        "other-host",
        &url.replace("127.0.0.1", "localhost"),
        json!({}),
    );
    check(&scene, "{}").expect(
        0,
        &["warning  config is on several git hosts (127.0.0.1, localhost)"],
    );
}

#[test]
fn a_missing_or_bad_config_map_is_a_wrong_config() {
    let scene = Scene::new("check");
    let name = format!("ConfigMap {}/config", scene.namespace);
    check_as(&scene, &scene.cluster.kubeconfig).expect(2, &[&name, "does not exist"]);
    scene.cluster.apply(
        "ConfigMap",
        &scene.namespace,
        "config",
        json!({"data": {"config.yml": "{}"}}),
    );
    check_as(&scene, &scene.cluster.kubeconfig).expect(2, &[&name, "no key config.yaml"]);
    check(&scene, "debounse: 1s").expect(2, &[&name, "debounse"]);
}

#[test]
fn a_scope_that_reaches_nothing_is_a_warning() {
    let scene = Scene::new("check");
    scene.source("app", &scene.git.create("app").url, json!({}));
    expect_no_warning(&check(&scene, "senders: {default: {hosts: [127.0.0.1]}}"));
    check(&scene, "senders: {default: {hosts: [typo.test]}}")
        .expect(0, &["sender default reaches no source"]);
}

#[test]
fn it_shows_each_senders_reach_and_warns_where_a_scope_hides_what_applies_a_source() {
    let home = Scene::new("check");
    let away = Scene::new("check");
    for name in ["hidden", "shared"] {
        home.source(name, &home.git.create(name).url, json!({}));
        let source = json!({"kind": GIT, "name": name, "namespace": home.namespace});
        away.kustomization(name, name, json!({"sourceRef": source, "suspend": true}));
    }
    home.kustomization("shared", "shared", json!({"suspend": true}));
    let config = format!(
        "senders: {{default: {{namespaces: [{}]}}, narrow: {{repositories: [shared]}}}}",
        home.namespace
    );

    let ran = run(command(&home.cluster.kubeconfig)
        .arg(format!("--namespace={},{}", home.namespace, away.namespace))
        .arg("--config")
        .arg(home.git.dir.write("config.yaml", config)));

    let printed = ran.ok().replace(&home.namespace, "home");
    let printed = printed.replace(&away.namespace, "away");
    let warnings = printed.lines().filter(|line| line.starts_with("warning"));
    assert_eq!(
        warnings.collect::<Vec<_>>(),
        [
            "warning  sender narrow has no key",
            "warning  sender default sees nothing that applies GitRepository home/hidden, \
             so it is not told of failures in away: add that to its `namespaces`",
            "warning  sender default sees only 1 of the 2 objects that apply GitRepository \
             home/shared, so it is not told of failures in away: add that to its `namespaces`",
        ]
    );
    assert_eq!(
        printed.rsplit("\n\n").next().unwrap(),
        "SENDER   REACHES\n\
         default  all of the above\n\
         narrow   shared: GitRepository home/shared"
    );
}

#[test]
fn it_says_which_keys_have_limits_and_gives_none_a_suspended_source_outside_them() {
    let scene = Scene::new("check");
    scene.source("app", &scene.git.create("app").url, json!({}));
    let secret = scene.git.create("secret");
    scene.source("secret", &secret.url, json!({"suspend": true}));
    check(&scene, "{}").expect(0, &["sender default, with no limits", "all of the above"]);
    let limited = check(&scene, "senders: {default: {repositories: [app]}}");
    limited.expect(
        0,
        &["sender default, with limits", "default  app: GitRepository"],
    );
}
