//! A slip in a name, a key, a scope or an address is told as what it is.

use crate::lab::*;
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::TcpListener,
    process::Command,
};

#[test]
fn a_scope_that_hides_the_only_kustomization_gives_no_success() {
    let scene = Scene::new("hidden");
    let elsewhere = Scene::new("hidden-apps");
    let repo = scene.app(&[]);
    let commit = scene.change(&repo, &["web"], "1");
    let source = json!({"kind": GIT, "name": "app", "namespace": scene.namespace});
    elsewhere.kustomization("web", "app", json!({"sourceRef": source}));
    let config = format!(
        "senders: {{default: {{namespaces: [{}]}}}}",
        scene.namespace
    );
    let config = scene.git.dir.write("config.yaml", config);
    let setup = [
        "--namespace",
        &elsewhere.namespace,
        "--config",
        config.to_str().unwrap(),
    ];
    let bridge = Bridge::start(scene.bridge_command().args(setup));
    repo.push(&[]);
    bridge.notify(&["--repository=app"]).ok();
    elsewhere.until_applied("web", &commit);

    let commit = repo.break_folder("web");
    repo.push(&[]);
    let ran = bridge.notify(&["--repository=app", "--commit", &commit, "--wait", "--json"]);
    assert_eq!(ran.code, 1, "{ran:?}");
    let reply: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(reply["outcome"], "ignored");
    assert_eq!(reply["reason"], "OutOfScope");
}

#[test]
fn a_name_that_lists_only_a_kustomization_is_checked_against_its_source() {
    let scene = Scene::new("listed");
    let repo = scene.app(&["web"]);
    let config = "repositories: {site: [{kind: Kustomization, namespace: $NS, name: web}]}";
    let bridge = scene.bridge_with(config);
    let wait = |commit| bridge.notify(&["--repository=site", "--wait=5s", "--commit", commit]);
    wait("deadbeefdeadbeef").expect(1, &["/app"]);
    let head = repo.head();
    bridge
        .notify(&["--repository=site", "--wait", "--commit", &head])
        .expect(0, &["site applied"]);
}

#[test]
fn a_mistyped_name_gets_a_near_one() {
    let scene = Scene::new("mistyped");
    scene.deploy(scene.git.create("config"), &[]);
    let ran = scene.bridge().notify(&["--repository=confg"]);
    ran.expect(0, &["ignored", "\"config\""]);
    assert!(!ran.stdout.contains("fluxhook check"), "{}", ran.stdout);
}

#[test]
fn two_webhooks_with_wrong_secrets_are_told_apart_by_their_deliveries() {
    let scene = Scene::new("secrets");
    let bridge = scene.bridge();
    let wrong = format!("sha256={}", signature("a wrong key", b"{}"));
    let deliveries = ["delivery-of-team-a", "delivery-of-team-b"];
    for id in deliveries {
        let headers = [
            ("X-GitHub-Event", "push"),
            ("X-GitHub-Delivery", id),
            ("X-Hub-Signature-256", &wrong),
        ];
        assert_eq!(
            bridge.send(&request("POST /hook", &headers, b"{}")).status,
            401
        );
    }
    let history = json!(bridge.history()).to_string();
    for id in deliveries {
        assert!(history.contains(id), "{history}");
    }
}

#[test]
fn an_unknown_certificate_is_not_retried_and_a_known_one_is_trusted() {
    let dir = Scratch::new();
    for name in ["server", "other"] {
        run(Command::new("openssl")
            .current_dir(&*dir)
            .args([
                "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=lab",
            ])
            .args(["-addext", "subjectAltName=IP:127.0.0.1"])
            .args(["-addext", "basicConstraints=CA:FALSE"])
            .args(["-keyout", &format!("{name}.key"), "-out", name]))
        .ok();
    }
    let url = format!("https://127.0.0.1:{}/hook", refuse_over_tls(&dir));
    let trusting = |name| {
        run(fluxhook()
            .args(["notify", "--repository=app", "--url", &url])
            .env("FLUXHOOK_SECRET", KEY)
            .env("SSL_CERT_FILE", dir.join(name)))
    };
    let untrusted = trusting("other");
    untrusted.expect(1, &["cannot trust https://127.0.0.1"]);
    assert!(!untrusted.stderr.contains("retrying"), "{untrusted:?}");
    trusting("server").expect(1, &["refused (403): heard you"]);
}

/// The port of a server that has the certificate `server`, and refuses each notice.
fn refuse_over_tls(dir: &Scratch) -> u16 {
    let config = tls_server(&dir.join("server"), &dir.join("server.key"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let body = json!({"error": "heard you"}).to_string();
    let response = format!(
        "HTTP/1.1 403 X\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            let mut stream = StreamOwned::new(connection, socket.unwrap());
            if stream.read(&mut [0; 1]).is_ok() {
                stream.write_all(response.as_bytes()).unwrap();
                _ = stream.read_to_end(&mut Vec::new());
            }
        }
    });
    port
}
