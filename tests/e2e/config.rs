//! The mapping, scopes and keys, changed while the bridge runs.

use crate::lab::*;
use serde_json::json;

fn dry_run(repository: &str) -> serde_json::Value {
    json!({"repository": repository, "dryRun": true})
}

fn mapping(scene: &Scene, name: &str) -> String {
    format!(
        "repositories:\n  {name}:\n    - {{kind: gitrepository, namespace: {}, name: app}}\n",
        scene.namespace
    )
}

#[test]
fn a_config_map_is_followed_and_a_bad_or_deleted_one_changes_nothing() {
    let scene = Scene::new("map");
    scene.source("app", "http://127.0.0.1:1/app", json!({}));
    let command = || {
        let mut command = scene.bridge_command();
        command.arg(format!("--config-map={}/settings", scene.namespace));
        command
    };
    let set = |text: &str| {
        scene.cluster.apply(
            "ConfigMap",
            &scene.namespace,
            "settings",
            json!({"data": {"config.yaml": text}}),
        )
    };
    run(&mut command()).expect(2, &["/settings does not exist"]);
    set("discovery: true\nrepos: {}");
    run(&mut command()).expect(2, &["/settings: line 2: repos: unknown field"]);
    set("# Scopes\n");
    run(&mut command()).expect(2, &["/settings: it is empty"]);

    set(&mapping(&scene, "one"));
    let bridge = Bridge::start(&mut command());
    let reaches = |name| bridge.post(dry_run(name)).targets() == ["app pending"];
    assert!(reaches("one"));
    assert!(!reaches("two"));
    set(&mapping(&scene, "two"));
    until("the new mapping", || reaches("two") && !reaches("one"));
    set("debounce: soon");
    bridge.until_logged("line 1: debounce: expected a time");
    set("");
    bridge.until_logged("it is empty, or has only comments: restore it");
    scene
        .cluster
        .delete("ConfigMap", &scene.namespace, "settings");
    bridge.until_logged("does not exist; keeping the last good config");
    assert!(reaches("two"));
    assert!(bridge.metric("config_healthy{part=\"config\"") == 0.0);
    bridge.admin("/readyz").expect(200, &[]);
    let page_warns = || {
        bridge
            .admin("/")
            .body
            .split("</header>")
            .next()
            .unwrap()
            .contains("need a look")
    };
    assert!(page_warns());
    set(&mapping(&scene, "three"));
    until("the mended mapping", || {
        reaches("three") && bridge.metric("config_healthy{part=\"config\"") == 1.0
    });
    assert!(!page_warns());
}

#[test]
fn a_config_file_is_followed_too() {
    let scene = Scene::new("file");
    scene.source("app", "http://127.0.0.1:1/app", json!({}));
    let bridge = scene.bridge_with("{}");
    let file = scene.git.dir.write(
        "config.yaml",
        format!("\u{feff}{}", mapping(&scene, "one").replace('\n', "\r\n")),
    );
    until("the new mapping", || {
        bridge.post(dry_run("one")).targets() == ["app pending"]
    });
    std::fs::write(&file, "").unwrap();
    bridge.until_logged("it is empty");
    std::fs::remove_file(file).unwrap();
    bridge.until_logged("No such file or directory (os error 2); keeping the last good config");
    assert_eq!(bridge.post(dry_run("one")).targets(), ["app pending"]);
}

/// Cuts the config of a bridge whose key is limited to repository `ours`.
fn a_cut_frees_no_key(bridge: &Bridge, set: impl Fn(&str)) {
    let status = || bridge.post(dry_run("theirs")).status;
    for (end, logged) in [
        ("# Scopes\n", "it is empty"),
        ("2s\n", "`senders` is gone"),
        ("default:\n", "senders.default: has no value"),
    ] {
        set(&SCOPED[..SCOPED.find(end).unwrap() + end.len()]);
        bridge.until_logged(logged);
        assert_eq!(status(), 403, "cut after {end:?}");
    }
    set("{}");
    until("the limits to be lifted", || status() == 200);
}

const SCOPED: &str = "# Scopes\ndebounce: 2s\nsenders:\n  default:\n    repositories: [ours]\n";

#[test]
fn a_config_file_that_is_cut_short_frees_no_key() {
    let scene = Scene::new("cut-file");
    let bridge = scene.bridge_with(SCOPED);
    a_cut_frees_no_key(&bridge, |text| _ = scene.git.dir.write("config.yaml", text));
}

#[test]
fn a_config_map_that_is_cut_short_frees_no_key() {
    let scene = Scene::new("cut-map");
    let set = |text: &str| {
        let map = json!({"data": {"config.yaml": text}});
        scene
            .cluster
            .apply("ConfigMap", &scene.namespace, "settings", map);
    };
    set(SCOPED);
    let flag = format!("--config-map={}/settings", scene.namespace);
    a_cut_frees_no_key(&Bridge::start(scene.bridge_command().arg(flag)), set);
}

#[test]
fn keys_rotate_without_a_restart() {
    let scene = Scene::new("rotate");
    let keys = Scratch::new();
    let first = keys.write("ci", "key one\n");
    let bridge = Bridge::start(
        scene
            .bridge_command()
            .env_remove("FLUXHOOK_SECRET")
            .arg("--keys-dir")
            .arg(&*keys),
    );
    let statuses = || ["key one", "key two"].map(|key| bridge.post_as(key, dry_run("app")).status);
    assert_eq!(statuses(), [200, 401]);
    keys.write("ci.2", "key two\r\n");
    until("both keys to work", || statuses() == [200, 200]);
    std::fs::remove_file(first).unwrap();
    until("only the new key to work", || statuses() == [401, 200]);
    assert_eq!(bridge.history()[0]["sender"], "ci");
}

#[test]
fn a_weak_key_is_logged_once_and_shown_until_it_is_replaced() {
    let scene = Scene::new("weak");
    let keys = Scratch::new();
    keys.write("old", "hunter2");
    keys.write("ci", "a key that is long enough");
    let bridge = Bridge::start(scene.bridge_command().arg("--keys-dir").arg(&*keys));
    let page = || bridge.admin("/").body;
    bridge.until_logged("key old is shorter than 16 bytes");
    assert!(!page().contains("key ci is shorter"));

    keys.write("ci", "a");
    bridge.until_logged("key ci is shorter than 16 bytes");
    assert!(page().contains("key ci is shorter"));
    keys.write("ci", "another key that is long enough");
    until("the warning to go", || {
        !page().contains("key ci is shorter")
    });

    let log = bridge.process.log();
    assert_eq!(log.matches("is shorter").count(), 2, "{log}");
    assert!(page().contains("key old is shorter"));
    assert!(!log.contains("hunter2") && !page().contains("hunter2"));
}

#[test]
fn each_key_reaches_only_its_own_server_and_repositories() {
    let scene = Scene::new("scopes");
    let keys = Scratch::new();
    for (name, url) in [
        ("one", "127.0.0.1:1/config"),
        ("two", "127.0.0.2:1/config"),
        ("theirs", "127.0.0.1:1/team-b/app"),
    ] {
        scene.source(name, &format!("http://{url}"), json!({}));
    }
    ["one", "two", "tenant"]
        .iter()
        .for_each(|sender| _ = keys.write(sender, sender));
    let config = "senders: {one: {hosts: [127.0.0.1]}, two: {hosts: ['127.0.0.2:22']}, tenant: {repositories: ['team-a/*']}}";
    let bridge = Bridge::start(
        scene
            .bridge_command()
            .arg("--keys-dir")
            .arg(&*keys)
            .arg("--config")
            .arg(keys.write(".config", config)),
    );

    let refused = bridge
        .post_as("tenant", json!({"repository": "team-b/app"}))
        .expect(403, &["may not"]);
    assert!(!refused.body.contains("theirs"));
    bridge
        .post(json!({"repository": "config"}))
        .expect(401, &["not in the config's `senders`"]);
    assert_eq!(
        bridge.post_as("one", dry_run("config")).targets(),
        ["one pending"]
    );
    assert_eq!(
        bridge
            .post_as("two", json!({"repository": "config"}))
            .targets(),
        ["two pending"]
    );
    scene.until_asked(GIT, "two");
    assert_eq!(
        [scene.requested(GIT, "one"), scene.requested(GIT, "theirs")],
        [None, None]
    );
}

#[test]
fn listed_kustomizations_are_asked_after_their_source_has_the_commit() {
    let scene = Scene::new("listed");
    let repo = scene.app(&["web", "other"]);
    scene.cluster.patch(
        KUSTOMIZATION,
        &scene.namespace,
        "web",
        json!({"metadata": {"labels": {"tier": "web"}}}),
    );
    let bridge = scene.bridge_with(
        "repositories: {app: [{kind: Kustomization, namespace: $NS, matchLabels: {tier: web}}]}",
    );
    let commit = scene.change(&repo, &["web"], "2");
    let reply = bridge.post(json!({"repository": "app", "commit": commit}));
    assert_eq!(reply.targets(), ["app pending", "web pending"]);
    until("the source to be asked again", || {
        bridge.metric("patches_total") >= 3.0
    });
    assert_eq!(scene.requested(KUSTOMIZATION, "web"), None);
    repo.push(&[]);
    scene.until_asked(KUSTOMIZATION, "web");
    assert_eq!(&bridge.outcome(&reply)["outcome"], &json!("applied"));
    assert_eq!(&*scene.value("web"), "2");
}
