//! What was written for the old bridge means the same to the new one.

use super::old;
use crate::lab::{Bridge, Scene, Scratch, fluxhook, fluxhook_at, run};
use serde_json::{Value, json};
use std::{collections::BTreeSet, fs, path::Path};

/// Every key that the old config has.
const CONFIG: &str = "
repositories:
  mirror:
    - {kind: gitrepository, namespace: $NS, name: app}
    - {kind: Kustomization, namespace: $NS, name: web}
    - {kind: Kustomization, namespace: $NS, matchLabels: {tier: none}}
  retired:
discovery: true
debounce: 2s
oldFailures: warn
cluster: production
pageUrl: https://fluxhook.example.test
statuses:
  - {host: git.example.test, type: gitea, url: 'http://127.0.0.1:1', token: forge, repositories: [none], namespaces: [none], details: false}
senders:
  ci: {}
  windows: {hosts: [127.0.0.1], repositories: ['a*'], namespaces: [$NS]}
  standard: {hosts: [another.test], others: ignore}
  default: {namespaces: []}
";

/// A file for each way to spell a key.
fn key_files() -> Scratch {
    let dir = Scratch::new();
    dir.write("ci", "00112233445566778899aabbccddeeff\n");
    dir.write("ci.2", "  a key with blanks around it \r\n");
    dir.write("default.marked", "\u{feff}a key with a byte order mark");
    let units = "\u{feff}a key saved as UTF-16\r\n".encode_utf16();
    dir.write("windows", Vec::from_iter(units.flat_map(u16::to_le_bytes)));
    dir.write("standard", "whsec_YSBrZXkgb2YgU3RhbmRhcmQgV2ViaG9va3M=\n");
    dir.write("unlisted", "the key of a sender that is not in the config");
    dir
}

/// The old client's dry run: its outcome and targets, or its refusal.
fn dry_run(bridge: &Bridge, key_file: &Path, repository: &str) -> Value {
    let ran = run(fluxhook_at(&old::BINARY)
        .args(["notify", "--url", &bridge.url(), "--dry-run", "--json"])
        .args(["--repository", repository, "--ref=main", "--secret-file"])
        .arg(key_file));
    let reply: Value = serde_json::from_str(&ran.stdout).unwrap();
    let targets = reply["targets"].as_array().into_iter().flatten();
    let targets = targets.map(|it| format!("{} {} {}", it["kind"], it["name"], it["state"]));
    json!({
        "refused": reply["error"].as_str().map(|error| error.split(':').next()),
        "outcome": reply["outcome"],
        "reason": reply["reason"],
        "targets": BTreeSet::from_iter(targets),
    })
}

fn metric_names(bridge: &Bridge) -> BTreeSet<String> {
    let page = bridge.admin("/metrics").body;
    let types = page.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    types.map(str::to_owned).collect()
}

#[test]
fn with_the_same_config_and_key_files_each_sender_reaches_the_same_targets() {
    let scene = Scene::new("old-settings");
    scene.app(&["web"]);
    let keys = key_files();
    let dir = Scratch::new();
    dir.write("forge", "a-token");
    let config = dir.write("config.yaml", CONFIG.replace("$NS", &scene.namespace));
    let mut bridge = Bridge::start(
        Bridge::command_of(&old::BINARY, &scene.cluster.kubeconfig)
            .args(["--namespace", &scene.namespace, "--no-catch-up"])
            .args(["--config".as_ref(), config.as_path()])
            .args(["--keys-dir".as_ref(), &*keys])
            .args(["--tokens-dir".as_ref(), &*dir]),
    );
    let mut before = Vec::new();
    for file in fs::read_dir(&*keys).unwrap() {
        let key = file.unwrap().path();
        for repository in ["app", "mirror", "retired"] {
            let answer = dry_run(&bridge, &key, repository);
            before.push((key.clone(), repository, answer));
        }
    }
    let listed = dry_run(&bridge, &keys.join("ci"), "mirror");
    assert_eq!(listed["targets"].as_array().unwrap().len(), 2, "{listed}");
    let old_metrics = metric_names(&bridge);

    bridge.restart_as(fluxhook().get_program().as_ref());

    for (key, repository, answer) in before {
        let now = dry_run(&bridge, &key, repository);
        assert_eq!(now, answer, "{key:?} for {repository}");
    }
    let new_metrics = metric_names(&bridge);
    let lost = Vec::from_iter(old_metrics.difference(&new_metrics));
    assert!(lost.is_empty(), "these metrics are gone: {lost:?}");
}
