//! Choosing what counts: `only`, `old-failures` and `--exact`.

use super::{hang, in_checkout, line_with};
use crate::lab::*;

#[test]
fn only_what_is_named_decides_and_the_answer_does_not_wait_for_the_rest() {
    let scene = Scene::new("only");
    let repo = scene.app(&["mine", "broken", "hanging"]);
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);
    let wait = |only| {
        run(&mut in_checkout(
            &repo,
            &bridge,
            &["notify", "--wait=80s", only],
        ))
    };
    wait("--only=nobody").expect(1, &["app ignored", "nobody"]);
    wait("--only=Widget/a/b").expect(1, &["Widget"]);

    hang(&scene, "hanging");
    repo.break_folder("broken");
    scene.change(&repo, &["mine"], "2");
    let lines = repo.push(&["-o", "wait=80s", "-o", "only=mine"]);
    assert_eq!(line_with(&lines, "fluxhook: app applied"), lines.len() - 1);
    assert_eq!(scene.value("mine"), "2");
    wait("--only=kustomization/*/bro*").expect(1, &["/broken", "MalformedYAMLError"]);

    // Frees the controller's worker for the other tests.
    scene.apply(&Manifest::config_map("never", serde_json::json!({})));
}

#[test]
fn an_old_failure_fails_a_push_unless_it_is_to_be_a_warning() {
    let scene = Scene::new("old-failures");
    let repo = scene.app(&["mine", "theirs"]);
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);
    repo.break_folder("theirs");
    repo.push(&["-o", "wait"]);

    scene.change(&repo, &["mine"], "2");
    let lines = repo.push(&["-o", "wait", "-o", "old-failures=warn"]);
    println!("{}", lines.join("\n"));
    assert_eq!(
        line_with(&lines, "warning (FailingBefore)"),
        lines.len() - 2
    );
    assert_eq!(line_with(&lines, "fluxhook: app applied"), lines.len() - 1);

    let notify = |args: &[&str]| run(in_checkout(&repo, &bridge, &["notify", "--wait"]).args(args));
    notify(&[]).expect(1, &["/theirs was already failing"]);
    notify(&["--old-failures=warn"]).expect(0, &["FailingBefore"]);

    repo.break_folder("mine");
    repo.push(&[]);
    notify(&["--old-failures=warn"]).expect(1, &["/mine failed"]);
}

#[test]
fn a_commit_that_never_landed_fails_though_the_ref_moves_and_exact_takes_no_later_one() {
    let scene = Scene::new("exact");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    let args = ["notify", "--commit=deadbeefdeadbeef", "--wait"];
    let mut usual = Process::start(&mut in_checkout(&repo, &bridge, &args));
    let skipped = scene.change(&repo, &["web"], "2");
    let args = ["notify", "--commit", &skipped, "--wait", "--exact"];
    let mut exact = Process::start(&mut in_checkout(&repo, &bridge, &args));
    until("both to wait", || bridge.metric("waiters") == 2.0);
    scene.until_asked(GIT, "app");

    scene.change(&repo, &["web"], "3");
    repo.push(&[]);
    assert_eq!(usual.wait(), 1, "{}", usual.log());
    assert!(usual.log().contains("cannot tell"), "{}", usual.log());
    assert_eq!(exact.wait(), 1, "{}", exact.log());
    assert!(exact.log().contains("--exact"), "{}", exact.log());
    run(&mut in_checkout(
        &repo,
        &bridge,
        &["notify", "--wait", "--exact"],
    ))
    .expect(0, &["applied"]);
}
