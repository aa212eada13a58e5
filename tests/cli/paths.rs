//! The changed files that the hook, `notify` and `status` send.

use crate::{
    lab::{GitServer, KEY, Ran, Repo, Scratch, fluxhook, run, until},
    stand_in::{StandIn, accepted, ends, reply, whole},
};
use serde_json::{Value, json};
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

/// A working copy whose first commit is pushed.
fn pushed() -> (GitServer, Repo) {
    let git = GitServer::start();
    let repo = git.create("app");
    repo.commit(&[("first", "1")]);
    repo.push(&[]);
    (git, repo)
}

fn from_notify(repo: &Repo, args: &[&str], variables: &[(&str, &str)]) -> Value {
    from_notify_after(&[], repo, args, variables)
}

/// The same, where the bridge first gives these responses.
fn from_notify_after(
    responses: &[String],
    repo: &Repo,
    args: &[&str],
    variables: &[(&str, &str)],
) -> Value {
    let bridge = StandIn::start([responses, &[ends("applied")]].concat());
    let mut notify = bridge.command("notify");
    notify.current_dir(&*repo.dir).arg("--wait").args(args);
    run(notify.envs(variables.iter().copied())).ok();
    bridge.notices()[responses.len()]["paths"].clone()
}

/// The reply to a dry run, from a bridge whose source has had these commits.
fn has_had(commits: &[&str]) -> [String; 1] {
    let recent = |commit| json!({"source": "app", "revision": format!("main@sha1:{commit}"), "outcome": "applied"});
    let revisions = Vec::from_iter(commits.iter().map(recent));
    let mut reply = reply("dry-run");
    reply["live"] =
        json!({"outcome": "applied", "targets": [], "counts": {}, "revisions": revisions});
    [whole(200, &reply)]
}

/// Pushes through the hook, and returns the paths of each ref.
fn from_hook(git: &GitServer, repo: &Repo, args: &[&str]) -> Vec<Value> {
    let hooks = git.bare("app").join("hooks");
    run(fluxhook().arg("install-hook").arg(hooks)).ok();
    let key = git.dir.write("key", KEY);
    let bridge = StandIn::start([ends("applied")]);
    git.configure("app", "fluxhook.secretFile", key.to_str().unwrap());
    git.configure("app", "fluxhook.url", &bridge.url);
    repo.push(&[&["-o", "wait"], args].concat());
    let notice = bridge.notices().remove(0);
    let refs = notice["refs"].as_array().unwrap().iter();
    refs.map(|moved| moved["paths"].clone()).collect()
}

/// Both must send these for the push.
#[track_caller]
fn expect_of_push(git: &GitServer, repo: &Repo, args: &[&str], expected: &Value) {
    assert_eq!(from_hook(git, repo, args)[0], *expected);
    assert_eq!(from_notify(repo, &[], &[]), *expected);
}

#[test]
fn a_push_has_the_files_of_all_its_commits_and_both_names_of_one_that_moved() {
    let (git, repo) = pushed();
    repo.commit(&[("a/one", "1")]);
    repo.git(&["mv", "first", "moved"]);
    repo.commit(&[]);
    expect_of_push(&git, &repo, &[], &json!(["a/one", "first", "moved"]));
    assert_eq!(
        from_notify(&repo, &["--before=HEAD~"], &[]),
        json!(["first", "moved"])
    );

    let bridge = StandIn::start([accepted()]);
    run(bridge.command("notify").current_dir(repo.dir.join("a"))).ok();
    assert_eq!(
        bridge.notices()[0]["paths"],
        json!(["a/one", "first", "moved"])
    );
}

#[test]
fn a_new_branch_has_the_files_of_its_own_commits_and_a_new_tag_has_none() {
    let (git, repo) = pushed();
    repo.git(&["switch", "--create", "next"]);
    repo.commit(&[("one", "1")]);
    repo.commit(&[("two", "2")]);
    expect_of_push(&git, &repo, &[], &json!(["one", "two"]));

    repo.git(&["tag", "v1"]);
    assert_eq!(from_hook(&git, &repo, &["v1"]), [Value::Null]);
    assert_eq!(
        from_notify_after(&has_had(&[]), &repo, &["--ref=v1"], &[]),
        Value::Null
    );
}

#[test]
fn a_merge_has_what_the_branch_gains_whichever_side_is_its_first_parent() {
    let (git, repo) = pushed();
    repo.git(&["branch", "mine"]);
    repo.commit(&[("theirs", "1")]);
    repo.push(&[]);
    repo.git(&["reset", "--hard", "mine"]);
    repo.commit(&[("mine", "1")]);
    repo.git(&["merge", "--no-edit", "origin/main"]);
    expect_of_push(&git, &repo, &[], &json!(["mine"]));
}

#[test]
fn a_force_push_has_what_it_drops_too() {
    let (git, repo) = pushed();
    repo.commit(&[("dropped", "1")]);
    repo.push(&[]);
    repo.git(&["reset", "--hard", "HEAD~"]);
    repo.commit(&[("kept", "1")]);
    expect_of_push(&git, &repo, &["--force"], &json!(["dropped", "kept"]));
}

#[test]
fn each_ref_of_a_push_has_its_own() {
    let (git, repo) = pushed();
    repo.commit(&[("live", "1")]);
    repo.git(&["switch", "--create", "next"]);
    repo.commit(&[("draft", "1")]);
    let paths = from_hook(&git, &repo, &["main", "next"]);
    assert_eq!(paths, [json!(["live"]), json!(["draft"])]);
}

#[test]
fn odd_bytes_in_a_name_leave_its_folder_as_it_is() {
    let (git, repo) = pushed();
    repo.dir.write("café/a \"b\"\n\u{1b}c", "1");
    let not_utf8 = OsStr::from_bytes(b"caf\xc3\xa9/\xff");
    fs::write(repo.dir.join(not_utf8), "1").unwrap();
    repo.commit(&[]);
    let expected = json!(["café/a \"b\"\n\u{1b}c", "café/\u{fffd}"]);
    expect_of_push(&git, &repo, &[], &expected);
}

#[test]
fn with_too_many_files_or_no_git_the_notice_goes_without_them() {
    let (git, repo) = pushed();
    for number in 0..100 {
        repo.dir.write(&format!("{number:0200}"), "1");
    }
    let first = repo.head();
    let commit = repo.commit(&[]);
    assert_eq!(from_hook(&git, &repo, &[]), [Value::Null]);
    assert_eq!(
        from_notify_after(&has_had(&[&first]), &repo, &[], &[]),
        Value::Null
    );

    let before = repo.commit(&[("one", "1")]);
    let args = ["--repository=app", "--commit", &commit, "--before", &before];
    assert_eq!(from_notify(&repo, &args, &[]), json!(["one"]));
    assert_eq!(from_notify(&repo, &args, &[("PATH", "/none")]), Value::Null);
    let bridge = StandIn::start([accepted()]);
    let mut hook = bridge.command("hook");
    hook.current_dir(&*repo.dir).env("PATH", "/none");
    Ran::with_input(&mut hook, &format!("{before} {commit} refs/heads/main\n")).ok();
    assert_eq!(bridge.notices()[0]["refs"][0]["paths"], Value::Null);
}

#[test]
fn a_runners_shallow_clone_fetches_the_commit_before_its_push() {
    let (git, repo) = pushed();
    let before = repo.head();
    repo.commit(&[("one", "1")]);
    let head = repo.commit(&[("two", "2")]);
    repo.push(&[]);
    let dir = Scratch::new();
    let event = dir.write("event.json", json!({"before": before}).to_string());
    let github = [
        ("GITHUB_SHA", &*head),
        ("GITHUB_REF", "refs/heads/main"),
        ("GITHUB_EVENT_NAME", "push"),
        ("GITHUB_EVENT_PATH", event.to_str().unwrap()),
    ];
    let gitlab = [
        ("CI_COMMIT_SHA", &*head),
        ("CI_COMMIT_BRANCH", "main"),
        ("CI_PIPELINE_SOURCE", "push"),
        ("CI_COMMIT_BEFORE_SHA", &before),
    ];
    let bare = format!("file://{}", git.bare("app").display());
    // The server behind `repo.url` gives no commit by its id.
    for url in [&bare, &repo.url] {
        for variables in [&github, &gitlab] {
            let clone = Repo::shallow_clone("app", url);
            assert_eq!(
                from_notify(&clone, &[], variables),
                json!(["one", "two"]),
                "{url}"
            );
            assert_eq!(clone.git(&["for-each-ref"]), "");
        }
    }
}

#[test]
fn a_clone_that_did_not_push_counts_from_what_flux_had_and_else_sends_none() {
    let (_git, repo) = pushed();
    let first = repo.head();
    let parent = repo.commit(&[("one", "1")]);
    let head = repo.commit(&[("two", "2")]);
    repo.push(&[]);
    let later = "f".repeat(40);
    for (revisions, expected) in [
        (&[&*first, &parent][..], json!(["two"])),
        (&[&first], json!(["one", "two"])),
        (&[&first, &later], json!(["one", "two"])),
        (&[&first, &head, &later], json!(["one", "two"])),
        (&[&head], Value::Null),
        (&[&later], Value::Null),
    ] {
        let clone = Repo::shallow_clone("app", &repo.url);
        let paths = from_notify_after(&has_had(revisions), &clone, &["--ref=main"], &[]);
        assert_eq!(paths, expected, "{revisions:?}");
    }
}

#[test]
fn a_fetch_that_hangs_is_given_up_and_leaves_no_lock() {
    let (git, repo) = pushed();
    let before = repo.head();
    repo.commit(&[("one", "1")]);
    repo.push(&[]);
    let clone = Repo::shallow_clone("app", &format!("file://{}", git.bare("app").display()));
    // The server stops once the fetch has its lock, and until the fetch has ended.
    let hang = "#!/bin/sh\nwhile [ -e \"$LOCK\" ] || [ -z \"$seen\" ]; do\n\
                [ -e \"$LOCK\" ] && seen=1; [ -d \"${LOCK%/*}\" ] || break; sleep 0.1\ndone\n";
    let hook = git.dir.write("hang", hang);
    let config = git.dir.write(
        "config",
        format!("[uploadpack]\npackObjectsHook = {}", hook.display()),
    );
    let lock = clone.dir.join(".git/shallow.lock");
    let variables = [
        ("GIT_CONFIG_GLOBAL", config.to_str().unwrap()),
        ("LOCK", lock.to_str().unwrap()),
    ];
    assert_eq!(
        from_notify_after(
            &has_had(&[&repo.head()]),
            &clone,
            &["--before", &before],
            &variables
        ),
        Value::Null
    );
    until("the lock to go", || !lock.exists());
}
