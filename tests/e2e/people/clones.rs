//! Where the verdict is on another commit than the pushed one, the asker's clone decides.

use super::*;

/// A colleague's commit on top of what the server has, pushed with no notice.
fn colleague_pushes(scene: &Scene, repo: &Repo, change: impl Fn(&Repo)) {
    let bare = scene.git.bare(&repo.name);
    let theirs = Repo::new(&repo.name, bare.to_str().unwrap(), &repo.url);
    theirs.git(&["pull", "origin", "main"]);
    change(&theirs);
    theirs.push(&["--force"]);
}

fn wait_in(repo: &Repo, bridge: &Bridge, args: &[&str]) -> Ran {
    let wait = ["notify", "--wait=80s", "--ref=main"];
    run(in_checkout(repo, bridge, &wait).args(args))
}

#[test]
fn a_commit_whose_push_was_rejected_fails() {
    let scene = Scene::new("rejected");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    colleague_pushes(&scene, &repo, |it| _ = scene.change(it, &["web"], "theirs"));
    scene.change(&repo, &["web"], "mine");
    run(&mut repo.push_command(&[])).expect(1, &["rejected"]);
    let refs = repo.git(&["for-each-ref"]);

    let ran = wait_in(&repo, &bridge, &["--json"]);
    ran.expect(1, &["does not contain it"]);
    let reply: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        [&reply["outcome"], &reply["reason"]],
        ["failed", "CommitNotSeen"]
    );
    assert_eq!(scene.value("web"), "theirs");
    assert_eq!(repo.git(&["for-each-ref"]), refs);
}

#[test]
fn a_shallow_clone_proves_that_a_commit_which_flux_skipped_is_live() {
    let scene = Scene::new("skipped");
    let repo = scene.app(&["web", "api"]);
    let bridge = scene.bridge();
    scene.change(&repo, &["web"], "mine");
    repo.push(&[]);
    let runner = Repo::shallow_clone("app", &repo.url);
    colleague_pushes(&scene, &repo, |it| _ = scene.change(it, &["api"], "theirs"));

    let ran = wait_in(&runner, &bridge, &[]);
    ran.expect(0, &["so its verdict counts", "superseded by main@"]);
    assert!(!ran.stdout.contains("Unproven"), "{}", ran.stdout);
    assert_eq!(scene.value("web"), "mine");

    // Now the source shows nothing new, so the bridge alone would never have an answer.
    run(&mut in_checkout(
        &runner,
        &bridge,
        &["notify", "--wait=5s", "--ref=main"],
    ))
    .expect(0, &["superseded by main@"]);
}

#[test]
fn a_commit_that_a_force_push_has_dropped_fails_though_notices_lead_on_from_it() {
    let scene = Scene::new("dropped");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    let mine = scene.change(&repo, &["web"], "mine");
    repo.push(&[]);
    colleague_pushes(&scene, &repo, |theirs| {
        theirs.git(&["reset", "--hard", "HEAD~"]);
        let commit = scene.change(theirs, &["web"], "theirs");
        theirs.push(&["--force"]);
        let notice = json!({"repository": "app", "before": mine, "commit": commit, "wait": "80s"});
        bridge.post(notice).expect_outcome("applied");
    });
    wait_in(&repo, &bridge, &[]).expect(1, &["does not contain it"]);
}

#[test]
fn a_rerun_for_a_commit_that_was_applied_fails_once_a_force_push_has_dropped_it() {
    let scene = Scene::new("rerun-dropped");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    scene.change(&repo, &["web"], "mine");
    repo.push(&[]);
    wait_in(&repo, &bridge, &[]).expect(0, &["applied"]);
    colleague_pushes(&scene, &repo, |theirs| _ = theirs.commit(&[]));
    wait_in(&repo, &bridge, &[]).expect(0, &["applied"]);

    colleague_pushes(&scene, &repo, |theirs| {
        theirs.git(&["reset", "--hard", "HEAD~2"]);
        scene.change(theirs, &["web"], "theirs");
    });
    wait_in(&repo, &bridge, &[]).expect(1, &["does not contain it"]);
    let status = run(&mut in_checkout(&repo, &bridge, &["status"]));
    status.expect(1, &["does not contain it"]);
    assert_eq!(status.stdout, "");
}

#[test]
fn with_no_clone_to_prove_it_a_later_commit_is_no_success() {
    let scene = Scene::new("no-proof");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    let mine = scene.change(&repo, &["web"], "mine");
    repo.commit(&[]);
    repo.push(&[]);
    let args = [
        "notify",
        "--wait=80s",
        "--repository=app",
        "--commit",
        &mine,
    ];
    let ran = run(in_checkout(&repo, &bridge, &args).env("PATH", "/none"));
    ran.expect(1, &["cannot tell whether main@"]);
}

#[test]
fn a_commit_in_a_suspended_folder_fails_through_the_hook_and_one_beside_it_does_not() {
    let scene = Scene::new("paused-folder");
    let repo = scene.app(&["web", "paused"]);
    scene.edit("paused", json!({"suspend": true}));
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);

    scene.change(&repo, &["web"], "2");
    let lines = repo.push(&["-o", "wait"]);
    line_with(&lines, "app applied");
    assert!(!lines.concat().contains("warning"), "{lines:?}");

    scene.change(&repo, &["paused"], "2");
    let lines = repo.push(&["-o", "wait"]);
    line_with(&lines, "/paused failed: it is suspended");
    run(&mut in_checkout(&repo, &bridge, &["status"])).expect(1, &["is suspended"]);

    let runner = Repo::shallow_clone("app", &repo.url);
    runner.git(&["remote", "set-url", "origin", "/nonexistent/app.git"]);
    let unknown = ["warning (Suspended)", "the changed files are not known"];
    wait_in(&runner, &bridge, &[]).expect(0, &unknown);

    scene.edit("paused", json!({"suspend": false}));
    wait_in(&repo, &bridge, &[]).expect(0, &["applied"]);
    assert_eq!(scene.value("paused"), "2");
}
