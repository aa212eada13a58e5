//! `fluxhook notify`: its retries, its errors and what it sends.

use crate::{
    lab::{Scratch, free_port, run},
    stand_in::*,
};
use serde_json::{Value, json};

#[test]
fn it_retries_503_and_a_broken_stream_with_the_time_that_is_left() {
    let bridge = StandIn::start([
        whole(503, &json!({"error": "starting"})),
        stream(&[line("accepted", reply("accepted"))]),
        stream(&[json!({"event": "error", "error": "stopping"})]),
        stream(&[
            json!({"event": "heartbeat"}),
            json!({"event": "of a later release"}),
            line("result", reply("applied")),
        ]),
    ]);
    let ran = run(bridge
        .command("notify")
        .args(["--repository=app", "--wait=1m", "--json"]));
    ran.expect(
        0,
        &[
            "starting; retrying for up to ",
            "ended early; retrying",
            "stopping; retrying",
        ],
    );
    let printed: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(printed, reply("applied"));

    let wait = |notice: &Value| humantime::parse_duration(notice["wait"].as_str().unwrap());
    let waits: Vec<_> = bridge
        .notices()
        .iter()
        .map(|notice| wait(notice).unwrap())
        .collect();
    assert!(
        waits.is_sorted_by(|earlier, later| earlier > later),
        "{waits:?}"
    );
}

#[test]
fn it_fails_on_anything_but_an_answer_that_it_wanted() {
    let elsewhere = StandIn::start([ends("applied")]);
    for (response, said) in [
        (
            whole(401, &json!({"error": "no\u{1b}[2J\nway"})),
            "refused (401): no [2J way (signed with FLUXHOOK_SECRET)",
        ),
        (
            response(200, "content-type: text/html", "<h1>Welcome</h1>"),
            "answered 200 OK, and not as fluxhook does",
        ),
        (
            response(307, &format!("location: {}", elsewhere.url), ""),
            "answered 307",
        ),
        (accepted(), "accepted"),
        (
            ends("an outcome of a later release"),
            "an outcome of a later release",
        ),
    ] {
        let mut notify = StandIn::start([response]).command("notify");
        run(notify.args(["--repository=app", "--wait"])).expect(1, &[said]);
    }
}

#[test]
fn an_address_is_shown_without_its_password_and_query() {
    let closed = format!(
        "http://me:password@127.0.0.1:{}/hook?token=password",
        free_port()
    );
    let ran = run(sender("notify", &closed).args(["--repository=app", "--timeout=300ms"]));
    ran.expect(1, &["cannot reach http://127.0.0.1:", "refused"]);
    assert!(!ran.stderr.contains("password"), "{}", ran.stderr);
}

#[test]
fn it_uses_no_proxy_and_needs_certificates_only_for_https() {
    let proxy = StandIn::start([whole(403, &json!({"error": "this is the proxy"}))]);
    let bridge = StandIn::start([accepted()]);
    let empty = Scratch::new();
    let notify = |url: &str| {
        run(sender("notify", url)
            .arg("--repository=app")
            .env("http_proxy", &proxy.url)
            .env("ALL_PROXY", &proxy.url)
            .env("SSL_CERT_DIR", &*empty))
    };
    notify(&bridge.url).expect(0, &["accepted"]);
    notify(&bridge.url.replace("http:", "https:")).expect(1, &["no CA certificates"]);
}

#[test]
fn it_sends_an_artifact_and_the_choice_of_what_counts() {
    let bridge = StandIn::start([accepted()]);
    let digest = format!("sha256:{}", "a".repeat(64));
    run(bridge
        .command("notify")
        .args([
            "--repository=oci://registry.test/app",
            "--ref=latest",
            "--digest",
            &digest,
        ])
        .args(["--only=web", "--only=apps/*", "--old-failures=warn"])
        .env("FLUXHOOK_GIT_HOST", "git.test"))
    .ok();
    let expected = json!({
        "repository": "oci://registry.test/app", "ref": "latest", "digest": digest,
        "only": ["web", "apps/*"], "oldFailures": "warn", "dryRun": false,
    });
    assert_eq!(bridge.notices(), [expected]);
}
