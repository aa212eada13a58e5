//! What a pusher reads.

use super::line_with;
use crate::lab::*;
use serde_json::json;

#[test]
fn a_one_line_change_among_thirty_takes_a_few_lines_and_one_names_it() {
    let scene = Scene::new("thirty");
    let folders: Vec<String> = (0..30).map(|n| format!("app-{n}")).collect();
    let repo = scene.app(&Vec::from_iter(folders.iter().map(String::as_str)));
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);

    scene.change(&repo, &["app-17"], "2");
    let lines = repo.push_unhurried(&["-o", "wait"]);
    println!("{}", lines.join("\n"));

    assert_eq!(lines.len(), 4);
    assert_eq!(line_with(&lines, "/app-17 applied"), 2);
    assert_eq!(line_with(&lines, "(30 applied, 1 of them changed)"), 3);

    scene.change(&repo, &["app-17"], "3");
    let lines = repo.push(&["-o", "wait", "-o", "verbose"]);
    for folder in folders {
        line_with(&lines, &format!("/{folder} applied"));
    }
}

#[test]
fn my_failure_comes_before_an_old_one_and_those_it_blocks_are_a_count() {
    let scene = Scene::new("blame");
    let repo = scene.app(&["another-team", "mine", "needs-1", "needs-2", "bystander"]);
    for name in ["needs-1", "needs-2"] {
        scene.edit(name, json!({"dependsOn": [{"name": "mine"}]}));
    }
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);
    let theirs = repo.break_folder("another-team");
    repo.push(&["-o", "wait"]);

    repo.break_folder("mine");
    let lines = repo.push(&["-o", "wait"]);
    println!("{}", lines.join("\n"));
    let last = &lines[lines.len() - 4..];
    assert_eq!(line_with(last, "/mine failed at main@"), 0);
    assert_eq!(
        line_with(last, "YAML from mine/map.yaml: MalformedYAMLError"),
        0
    );
    let old = format!(
        "/another-team was already failing since main@{}",
        &theirs[..7]
    );
    assert_eq!(line_with(last, &old), 1);
    assert_eq!(line_with(last, "next: push a fix"), 2);
    assert_eq!(line_with(last, "/mine (2 failed, 2 blocked, 1 applied"), 3);
}

#[test]
fn the_last_lines_say_that_my_app_is_suspended() {
    let scene = Scene::new("suspended");
    let repo = scene.app(&["mine", "other"]);
    let suspend = json!({"spec": {"suspend": true}});
    scene
        .cluster
        .patch(KUSTOMIZATION, &scene.namespace, "mine", suspend);
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);

    scene.change(&repo, &["mine"], "2");
    let lines = repo.push(&["-o", "wait"]);
    println!("{}", lines.join("\n"));
    let last = &lines[lines.len() - 2..];
    assert_eq!(line_with(last, "/mine failed: it is suspended"), 0);
    assert_eq!(line_with(last, "fluxhook: app failed"), 1);
}

#[test]
fn a_release_is_named_when_it_changes_and_each_failed_attempt_is_shown() {
    let scene = Scene::with_helm("attempts");
    let repo = scene.app(&["apps"]);
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);
    let chart = Chart::new("web", "1.0.0");
    let release = Manifest::release_from_git("shop", "app", "chart");
    chart.write(&repo.dir, "chart");
    repo.commit(&[(&release.path_in("apps"), &release.text())]);
    let lines = repo.push(&["-o", "wait"]);
    println!("{}", lines.join("\n"));
    line_with(&lines, "/shop applied");

    let broken = Chart::new("web", "1.0.1").with_file("templates/a.yaml", "{{ fail \"no way\" }}");
    broken.write(&repo.dir, "chart");
    repo.commit(&[]);
    let lines = repo.push(&["-o", "wait"]);
    println!("{}", lines.join("\n"));
    assert_eq!(
        line_with(&lines, "/shop applying: attempt 1 failed"),
        line_with(&lines, "no way")
    );
    assert_eq!(
        line_with(&lines, "fluxhook: app failed after"),
        lines.len() - 1
    );
}

#[test]
fn with_the_bridge_down_a_pusher_hears_first_that_the_push_has_landed() {
    let scene = Scene::new("down");
    let repo = scene.app(&[]);
    scene.install_hook(&repo, &scene.bridge());
    let key = scene.git.dir.write("key", KEY);
    scene
        .git
        .configure("app", "fluxhook.secretFile", key.to_str().unwrap());

    repo.commit(&[]);
    let lines = repo.push(&["-o", "wait"]);
    println!("{}", lines.join("\n"));
    assert_eq!(line_with(&lines, "the push has landed"), 0);
    assert_eq!(line_with(&lines, "retrying for up to 15 s"), 1);
    assert_eq!(line_with(&lines, "the push itself went through"), 2);
}
