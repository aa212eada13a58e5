//! The hook, and installing it.

use crate::{
    lab::{GitServer, KEY, Ran, Repo, Scratch, fluxhook, run},
    stand_in::*,
};
use serde_json::{Value, json};
use std::{fs, net::TcpListener, process::Command};

/// A bare repository whose hook has a key and no address yet, and a working copy with a commit.
fn hooked() -> (GitServer, Repo) {
    let git = GitServer::start();
    let repo = git.create("app");
    run(fluxhook()
        .arg("install-hook")
        .arg(git.bare("app").join("hooks")))
    .ok();
    let key = git.dir.write("key", KEY);
    git.configure("app", "fluxhook.secretFile", key.to_str().unwrap());
    repo.commit(&[]);
    (git, repo)
}

/// What a pusher who gives these options reads, and the notices that the bridge gets.
fn push(options: &[&str], responses: &[String]) -> (String, Vec<Value>) {
    let (git, repo) = hooked();
    let bridge = StandIn::start(responses);
    git.configure("app", "fluxhook.url", &bridge.url);
    let args: Vec<&str> = options.iter().flat_map(|option| ["-o", option]).collect();
    (repo.push(&args).join("\n"), bridge.notices())
}

#[test]
fn it_announces_a_thousand_peeled_refs_in_one_notice_and_one_line() {
    let git = GitServer::start();
    let repo = git.create("team/app");
    let commit = repo.commit(&[]);
    repo.git(&["tag", "--annotate", "--message=.", "v1"]);
    let tag = repo.git(&["rev-parse", "v1"]);
    let zero = "0".repeat(40);
    let mut input: String = (0..999)
        .map(|n| format!("{zero} {tag} refs/tags/v{n}\n"))
        .collect();
    input += &format!("{commit} {zero} refs/heads/gone\n");
    let bridge = StandIn::start([accepted()]);
    let mut hook = bridge.command("hook");
    hook.current_dir(repo.dir.join(".git"))
        .env("SOFT_SERVE_REPO_NAME", "Team/App")
        .env("FLUXHOOK_GIT_HOST", "git.test");
    assert_eq!(
        Ran::with_input(&mut hook, &input).ok(),
        "fluxhook: app accepted: asking GitRepository infra/app"
    );
    let notice = &bridge.notices()[0];
    assert_eq!(notice["repository"], "Team/App");
    assert_eq!(notice["host"], "git.test");
    assert_eq!(
        notice["refs"][998],
        json!({"ref": "refs/tags/v998", "before": zero, "commit": commit})
    );
    assert_eq!(
        notice["refs"][999],
        json!({"ref": "refs/heads/gone", "before": commit, "commit": zero})
    );
}

#[test]
fn it_never_fails_or_holds_a_push() {
    let (git, repo) = hooked();
    let push = |expected: &str| {
        repo.commit(&[]);
        let lines = repo.push(&[]);
        assert_eq!(lines.len(), 1, "{lines:?}");
        assert!(lines[0].contains(expected), "{lines:?}");
    };
    push("git config fluxhook.url");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook", silent.local_addr().unwrap());
    git.configure("app", "fluxhook.url", &url);
    push("in time; the push itself went through");

    let bridge = StandIn::start([accepted()]);
    git.configure("app", "fluxhook.url", &bridge.url);
    push("accepted");
    assert_eq!(bridge.notices()[0]["repository"], "app");
}

#[test]
fn a_tilde_in_the_keys_path_is_the_home_folder() {
    let (git, repo) = hooked();
    let bridge = StandIn::start([accepted()]);
    git.configure("app", "fluxhook.url", &bridge.url);
    git.configure("app", "fluxhook.secretFile", "~/key");
    run(repo.push_command(&[]).env("HOME", &*git.dir)).expect(0, &["app accepted"]);
}

#[test]
fn push_options_reach_the_bridge() {
    let options = ["wait", "ci.skip", "only=web", "old-failures=warn"];
    let (_, notices) = push(&options, &[ends("applied")]);
    assert_eq!(notices[0]["only"], json!(["web"]));
    assert_eq!(notices[0]["oldFailures"], "warn");
}

#[test]
fn a_wrong_selector_is_named_and_the_push_announced_all_the_same() {
    let (said, notices) = push(&["wait", "only=a//b"], &[accepted()]);
    assert!(said.contains("not waiting: -o only: \"a//b\""), "{said}");
    assert_eq!(notices[0]["wait"], Value::Null);

    let refusal = whole(400, &json!({"error": "no kind Widget"}));
    let (said, notices) = push(&["wait", "only=Widget/a/b"], &[refusal, accepted()]);
    assert!(
        said.contains("not waiting: refused (400): no kind Widget"),
        "{said}"
    );
    assert_eq!(notices[1]["only"], Value::Null);
}

#[test]
fn only_a_wait_that_was_accepted_keeps_trying_for_its_whole_time() {
    let responses = [
        whole(503, &json!({"error": "starting"})),
        stream(&[line("accepted", reply("accepted"))]),
        ends("applied"),
    ];
    let (said, _) = push(&["wait=10m"], &responses);
    let seconds = |line: &str| {
        line.split("retrying for up to ")
            .nth(1)?
            .strip_suffix(" s")?
            .parse()
            .ok()
    };
    let times: Vec<u64> = said.lines().filter_map(seconds).collect();
    assert!(matches!(*times, [0..=15, 500..=600]), "{said}");
}

#[test]
fn install_hook_names_the_hooks_folder_of_a_repository() {
    let (git, _) = hooked();
    run(fluxhook().arg("install-hook").arg(git.bare("app")))
        .expect(2, &["its hooks folder is", "app.git/hooks"]);
}

#[test]
fn install_hook_can_be_rerun_and_leaves_other_hooks_alone() {
    let dir = Scratch::new();
    for said in ["is the path right?", "installed"] {
        run(fluxhook()
            .env("PATH", "")
            .arg("install-hook")
            .arg(dir.join("new/hooks")))
        .expect(0, &[said]);
    }
    run(Command::new(dir.join("new/hooks/fluxhook"))
        .arg("install-hook")
        .arg(dir.join("new/hooks")))
    .ok();
    run(Command::new(dir.join("new/hooks/post-receive")).arg("--help"))
        .expect(0, &["post-receive hook"]);
    let theirs = dir.write("old/post-receive", "#!/bin/sh\n");
    run(fluxhook().arg("install-hook").arg(dir.join("old"))).expect(1, &["someone else's hook"]);
    assert_eq!(fs::read(theirs).unwrap(), b"#!/bin/sh\n");
    assert_eq!(fs::read_dir(dir.join("old")).unwrap().count(), 1);
}
