//! What the binary says to a wrong call, a wrong config and `--help`.

use crate::{
    lab::{KEY, Scratch, fluxhook, run},
    stand_in::sender,
};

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
        for (text, why) in [
            ("", "it is empty"),
            ("# Scopes\n", "which limit no key, write {}"),
            ("senders:\n  default:\n", "senders.default: has no value"),
        ] {
            with(dir.write("cut.yaml", text)).expect(2, &["cut.yaml: ", why]);
        }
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
    let digest = format!("--digest=sha256:{}", "a".repeat(64));
    let no_checkout = Scratch::new();
    for (args, why) in [
        (&["notify", "--repository=a"][..], "no address"),
        (
            &["notify", "--repository=a", "--url=localhost:8080"],
            "must be a URL",
        ),
        (&["notify", "--repository=a", url], "no key"),
        (
            &["notify", "--repository=a", url, "--commit=no-such-name"],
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
        (
            &["notify", "--repository=a", "--only=a//b"],
            "\"a//b\" is not NAME",
        ),
        (
            &["notify", "--repository=a", "--old-failures=skip"],
            "expected fail or warn",
        ),
        (
            &["notify", "--repository=a", "--exact", "--commit=abcdef1"],
            "--wait",
        ),
        (
            &["notify", "--repository=a", "--exact", "--wait"],
            "--exact needs --commit",
        ),
        (
            &["notify", "--repository=a", "--digest=abc"],
            "expected sha256:",
        ),
        (&["notify", "--repository=a", &digest], "--digest needs"),
        (&["notify", "--repository=oci://r/a:v1"], "a tag in --ref"),
        (
            &["notify", "--repository=oci://r/a", "--commit=abcdef1"],
            "takes --digest",
        ),
        (
            &["notify", "--repository=oci://r/a", "--digest=", "--wait"],
            "--digest is empty",
        ),
        (
            &["status", "--repository=a", "--commit="],
            "--commit is empty",
        ),
        (
            &["status"],
            "give --repository: git says: fatal: not a git repository",
        ),
        (&["--config-map=name"], "NAMESPACE/NAME"),
        (&["--max-body=5 GB"], "expected a size"),
        (&["--legacy-routes"], "no cluster found"),
        (&["--legacy-routes", "--kubeconfig="], "no cluster found"),
    ] {
        run(fluxhook()
            .args(args)
            .current_dir(&*no_checkout)
            .env("FLUXHOOK_PORT", "tcp://127.0.0.1:1"))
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
