//! The binary with no cluster: what it says to a wrong call, and the hook against a stand-in for the bridge.

mod lab;

use lab::{GitServer, KEY, Ran, Scratch, fluxhook, free_port, run};
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
    thread::JoinHandle,
};

/// Answers one request after another with these replies, and returns their bodies.
fn stand_in(replies: &[(u16, &str, String)]) -> (String, JoinHandle<Vec<Value>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    let head = |(status, kind, body): &(u16, &str, String)| {
        format!("HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\n\r\n{body}")
    };
    let replies: Vec<String> = replies.iter().map(head).collect();
    let answer = move |reply: String| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let headers: Vec<String> = stream
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = headers
            .iter()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap()];
        stream.read_exact(&mut body).unwrap();
        stream.get_mut().write_all(reply.as_bytes()).unwrap();
        serde_json::from_slice(&body).unwrap()
    };
    (
        url,
        std::thread::spawn(|| replies.into_iter().map(answer).collect()),
    )
}

fn report(outcome: &str) -> Value {
    let target =
        json!({"kind": "GitRepository", "namespace": "infra", "name": "app", "state": "pending"});
    json!({"id": "1", "outcome": outcome, "repository": "app", "targets": [target], "fieldOfALaterRelease": 1})
}

fn accepted() -> (u16, &'static str, String) {
    (202, "application/json", report("accepted").to_string())
}

fn sender(command: &str, url: &str) -> Command {
    let mut sender = fluxhook();
    sender
        .arg(command)
        .env("FLUXHOOK_URL", url)
        .env("FLUXHOOK_SECRET", KEY);
    sender
}

#[test]
fn serve_does_not_start_without_a_usable_key() {
    let dir = Scratch::new();
    let senders = dir.write("senders.yaml", "senders: {ci: {}}");
    dir.write("keys/ci", "\n");
    run(&mut fluxhook()).expect(2, &["no key: set FLUXHOOK_SECRET"]);
    run(fluxhook().arg("serve").env("FLUXHOOK_SECRET", " ")).expect(2, &["no key"]);
    run(fluxhook().arg("--keys-dir").arg(dir.join("keys"))).expect(2, &["keys/ci: it is empty"]);
    run(fluxhook().arg("--keys-dir").arg(dir.join("none")))
        .expect(2, &["keys folder", "No such file"]);
    run(fluxhook()
        .arg("--config")
        .arg(senders)
        .env("FLUXHOOK_SECRET", KEY))
    .expect(2, &["no key counts", "(default)"]);
}

#[test]
fn a_bad_or_missing_config_stops_serve_and_check_with_its_line_and_key() {
    let dir = Scratch::new();
    let file = dir.write("config.yaml", "discovery: true\ndebounce: soon\n");
    for command in ["serve", "check"] {
        let with = |file| {
            run(fluxhook()
                .args([command, "--config"])
                .arg(file)
                .env("FLUXHOOK_SECRET", KEY))
        };
        with(file.clone()).expect(2, &["config.yaml: line 2: debounce: expected a time"]);
        with(dir.join("none.yaml")).expect(2, &["none.yaml: No such file"]);
    }
}

#[test]
fn check_needs_no_cluster_and_warns_of_doubtful_keys() {
    let dir = Scratch::new();
    dir.write("keys/ci.1", "short");
    dir.write("keys/stranger", KEY);
    dir.write("config.yaml", "senders: {ci: {}, git: {}}");
    let ran = run(fluxhook().current_dir(&*dir).args([
        "check",
        "--config=config.yaml",
        "--keys-dir=keys",
    ]));
    ran.expect(
        0,
        &[
            "skipped",
            "key ci.1 is shorter",
            "key stranger does not count",
            "sender git has no key",
        ],
    );
    assert!(!ran.stdout.contains(KEY));
}

#[test]
fn a_wrong_call_exits_with_2_and_says_what_is_wrong() {
    let url = "--url=http://127.0.0.1:1/hook";
    for (args, why) in [
        (&["notify", "--repository=a"][..], "no address"),
        (
            &["notify", "--repository=a", "--url=localhost:8080"],
            "must be a URL",
        ),
        (&["notify", "--repository=a", url], "no key"),
        (
            &["notify", "--repository=a", url, "--commit=HEAD"],
            "hex digits",
        ),
        (
            &["notify", "--repository=a", url, "--commit=", "--wait"],
            "--commit is empty",
        ),
        (
            &["--legacy-routes", "--kubeconfig=/none"],
            "kubeconfig /none: No such file",
        ),
        (
            &["notify", "--repository=a", url, "--wait=1h"],
            "at most 30m",
        ),
        (&["--config-map=name"], "NAMESPACE/NAME"),
        (&["--max-body=5 GB"], "expected a size"),
        (&["--legacy-routes"], "no cluster found"),
        (&["--legacy-routes", "--kubeconfig="], "no cluster found"),
    ] {
        run(fluxhook()
            .args(args)
            .env("FLUXHOOK_PORT", "tcp://10.0.0.1:80"))
        .expect(2, &[why]);
    }
}

#[test]
fn help_version_and_completions_are_there_and_show_no_secret() {
    run(fluxhook().arg("--version")).expect(0, &[concat!("fluxhook ", env!("CARGO_PKG_VERSION"))]);
    run(fluxhook().arg("--help")).expect(0, &["Examples:", "install-hook"]);
    for shell in ["bash", "zsh", "fish"] {
        run(fluxhook().args(["completions", shell])).expect(0, &["legacy-routes"]);
    }
    assert!(
        !run(sender("notify", &format!("http://me:{KEY}@127.0.0.1:1/")).arg("--help"))
            .ok()
            .contains(KEY)
    );
}

#[test]
fn notify_retries_503_and_a_broken_stream_with_the_time_that_is_left() {
    let stream = |lines: &[Value]| {
        (
            200,
            "application/x-ndjson",
            lines.iter().map(|line| format!("{line}\n")).collect(),
        )
    };
    let line = |event: &str, outcome| {
        let mut line = report(outcome);
        line["event"] = event.into();
        line
    };
    let (url, bodies) = stand_in(&[
        (
            503,
            "application/json",
            json!({"error": "starting"}).to_string(),
        ),
        stream(&[line("accepted", "accepted")]),
        stream(&[json!({"event": "error", "error": "stopping"})]),
        stream(&[
            json!({"event": "heartbeat"}),
            json!({"event": "of a later release"}),
            line("result", "applied"),
        ]),
    ]);
    let ran = run(sender("notify", &url).args(["--repository=app", "--wait=1m", "--json"]));
    ran.expect(
        0,
        &[
            "starting; retrying for up to ",
            "ended early; retrying",
            "stopping; retrying",
        ],
    );
    assert_eq!(
        serde_json::from_str::<Value>(&ran.stdout).unwrap()["outcome"],
        "applied"
    );
    let waits = bodies
        .join()
        .unwrap()
        .into_iter()
        .map(|body| humantime::parse_duration(body["wait"].as_str().unwrap()).unwrap());
    assert!(Vec::from_iter(waits).is_sorted_by(|earlier, later| earlier > later));
}

#[test]
fn notify_fails_on_anything_but_an_answer_that_it_wanted() {
    let hostile = json!({"error": "no\u{1b}[2J\nway"}).to_string();
    for (reply, wait, text) in [
        (
            (401, "application/json", hostile),
            None,
            "refused (401): no [2J way (signed with FLUXHOOK_SECRET)",
        ),
        (
            (200, "text/html", "<h1>Welcome</h1>".into()),
            None,
            "answered 200 OK, and not as fluxhook does",
        ),
        (accepted(), Some("--wait"), "accepted"),
    ] {
        run(sender("notify", &stand_in(&[reply]).0)
            .arg("--repository=app")
            .args(wait))
        .expect(1, &[text]);
    }
    let closed = format!(
        "http://me:password@127.0.0.1:{}/hook?token=password",
        free_port()
    );
    let ran = run(sender("notify", &closed).args(["--repository=app", "--timeout=300ms"]));
    ran.expect(1, &["cannot reach http://127.0.0.1:", "refused"]);
    assert!(!ran.stderr.contains("password"));
}

#[test]
fn the_hook_announces_a_thousand_peeled_refs_in_one_notice_and_one_line() {
    let git = GitServer::start();
    let repo = git.create("team/app");
    let commit = repo.commit(&[]);
    repo.git(&["tag", "--annotate", "--message=.", "v1"]);
    let (tag, zero) = (repo.git(&["rev-parse", "v1"]), "0".repeat(40));
    let tags = (0..999).map(|n| format!("{zero} {tag} refs/tags/v{n}\n"));
    let input: String = tags
        .chain([format!("{commit} {zero} refs/heads/gone\n")])
        .collect();
    let (url, bodies) = stand_in(&[accepted()]);
    let mut hook = sender("hook", &url);
    hook.current_dir(repo.dir.join(".git"))
        .env("SOFT_SERVE_REPO_NAME", "Team/App")
        .env("FLUXHOOK_GIT_HOST", "git.test");
    assert_eq!(
        Ran::with_input(&mut hook, &input).ok(),
        "fluxhook: app accepted: asking GitRepository infra/app"
    );
    let notice = &bodies.join().unwrap()[0];
    assert_eq!(
        (&notice["repository"], &notice["host"]),
        (&json!("Team/App"), &json!("git.test"))
    );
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
fn an_installed_hook_never_fails_or_holds_a_push() {
    let git = GitServer::start();
    let repo = git.create("app");
    run(fluxhook().arg("install-hook").arg(git.bare("app")))
        .expect(2, &["its hooks folder is", "app.git/hooks"]);
    run(fluxhook()
        .arg("install-hook")
        .arg(git.bare("app").join("hooks")))
    .ok();
    let push = |expected: &str| {
        repo.commit(&[]);
        let lines = repo.push(&[]);
        assert!(lines.len() == 1 && lines[0].contains(expected), "{lines:?}");
    };
    push("git config fluxhook.url");
    git.configure(
        "app",
        "fluxhook.secretFile",
        git.dir.write("key", KEY).to_str().unwrap(),
    );
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    git.configure(
        "app",
        "fluxhook.url",
        &format!("http://{}/hook", silent.local_addr().unwrap()),
    );
    push("in time; the push itself went through");
    let (url, bodies) = stand_in(&[accepted()]);
    git.configure("app", "fluxhook.url", &url);
    push("accepted");
    assert_eq!(bodies.join().unwrap()[0]["repository"], "app");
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
    assert_eq!(
        (
            fs::read(theirs).unwrap(),
            fs::read_dir(dir.join("old")).unwrap().count()
        ),
        (b"#!/bin/sh\n".into(), 1)
    );
}
