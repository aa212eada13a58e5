//! The real Soft Serve, which must be on PATH as `soft`. Run with `make test-soft-serve`.

mod lab;

use lab::*;
use serde_json::json;
use std::{
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

#[test]
fn the_global_hook_deploys_each_push_and_shows_the_rollout_as_it_happens() {
    let scene = Scene::new("soft-hook");
    let bridge = scene.bridge();
    let soft = SoftServe::start(&bridge);
    let repo = scene.deploy(soft.create("Team/App"), &["web"]);
    soft.install_hook();

    let commit = scene.change(&repo, &["web"], "2");
    assert_eq!(
        repo.push(&[]),
        [format!(
            "fluxhook: Team/App accepted: asking GitRepository {}/app",
            scene.namespace
        )]
    );
    scene.until_applied("web", &commit);
    scene.change(&repo, &["web"], "3");
    assert!(
        repo.push(&["-o", "wait"])
            .pop()
            .unwrap()
            .starts_with("fluxhook: Team/App applied main@")
    );
    assert_eq!(scene.value("web"), "3");
    repo.commit(&[("web/map.yaml", "data: [unclosed")]);
    let lines = repo.push(&["-o", "wait"]);
    println!("{}", lines.join("\n"));
    for text in ["failed after", "MalformedYAMLError"] {
        assert!(lines.iter().any(|line| line.contains(text)), "{text}");
    }

    // A health check that never passes keeps the wait open, so a line that we can read has been
    // streamed.
    let namespace = &scene.namespace;
    let check =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "never", "namespace": namespace});
    scene.edit("web", json!({"healthChecks": [check]}));
    scene.change(&repo, &["web"], "4");
    let mut push = repo
        .push_command(&["-o", "wait"])
        .process_group(0)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(push.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("web (checking)"))
    );
    assert_eq!(bridge.metric("waiters"), 1.0);
    // Ends git and its ssh, as Ctrl-C would. Not with SIGINT, which a suite run in the
    // background inherits as ignored.
    run(Command::new("sh").args(["-c", &format!("kill -TERM -{}", push.id())])).ok();
    assert_eq!(
        push.wait().unwrap().code(),
        None,
        "git should end by the signal, not by the wait running out"
    );
    until("the hook to notice that the pusher has left", || {
        bridge.metric("waiters") == 0.0
    });
}

/// From 0.11.1 on, Soft Serve refuses such a webhook; then that refusal is what this checks.
#[test]
fn its_own_webhooks_lose_none_of_forty_pushes() {
    let scene = Scene::new("soft-webhook");
    let bridge = scene.bridge_with("debounce: 0s");
    let soft = SoftServe::start(&bridge);
    let repo = scene.deploy(soft.create("config"), &["web"]);
    // With the slow reply Flux always fetches before the ref has moved.
    for (id, encoding, url) in [
        ("1", "json", bridge.url()),
        ("2", "form", slow_replies(bridge.port)),
    ] {
        let created = soft.admin(&[
            "repo", "webhook", "create", "config", &url, "-e", "push", "-s", KEY, "-c", encoding,
        ]);
        if created.code != 0 {
            println!("This Soft Serve refuses private addresses: put 0.11.0 on PATH for those.");
            return created.expect(1, &["private"]);
        }
        let asked = bridge.metric("patches_total");
        for n in 0..20 {
            let commit = scene.change(&repo, &["web"], &format!("{encoding} {n}"));
            repo.push(&[]);
            scene.until_applied("web", &commit);
        }
        println!(
            "{encoding}: 20 of 20 pushes applied, with {} patches",
            bridge.metric("patches_total") - asked
        );
        soft.admin(&["repo", "webhook", "delete", "config", id])
            .ok();
    }
}

/// The address of a relay that holds each of the bridge's replies for 50 ms.
fn slow_replies(port: u16) -> String {
    use axum::{body::to_bytes, extract::Request, http::StatusCode};
    let relay = async move |incoming: Request| {
        let (parts, body) = incoming.into_parts();
        let signed = parts
            .headers
            .iter()
            .filter(|(name, _)| name.as_str().starts_with("x-softserve"));
        let headers: Vec<_> = signed
            .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
            .collect();
        let reply = send(
            port,
            &request(
                "POST /hook",
                &headers,
                &to_bytes(body, usize::MAX).await.unwrap(),
            ),
        )
        .unwrap();
        pause(50);
        StatusCode::from_u16(reply.status).unwrap()
    };
    format!(
        "http://127.0.0.1:{}/hook",
        host(axum::Router::new().fallback(relay))
    )
}
