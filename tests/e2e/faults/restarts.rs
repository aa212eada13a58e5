//! A bridge that is stopped, killed or replaced.

use super::{announce, asked, commit, proxied, push, source, waiting, without_flux};
use crate::lab::{Bridge, GIT, KEY, Process, Proxy, Scene, pause, send, until};
use serde_json::json;
use std::thread;

#[test]
fn sigterm_sends_a_debounced_request_before_the_exit() {
    let scene = Scene::new("debounced");
    let repo = scene.app(&["web"]);
    let mut bridge = scene.bridge_with("debounce: 10m");
    bridge
        .post(waiting(push(&scene, &repo, "2").1))
        .expect(200, &["applied"]);
    let (commit, notice) = push(&scene, &repo, "3");
    bridge.post(notice).expect(202, &[]);
    assert_eq!(bridge.metric("queue_depth"), 1.0);

    bridge.process.signal("TERM");
    assert_eq!(bridge.process.wait(), 0);
    assert!(scene.revision("app").ends_with(&commit));
}

#[test]
fn sigterm_goes_on_asking_for_a_commit_that_was_announced_early() {
    let scene = Scene::new("early");
    let repo = scene.app(&["web"]);
    let mut bridge = scene.bridge();
    let (commit, notice) = commit(&scene, &repo, "2");
    bridge.post(notice).expect(202, &[]);

    bridge.process.signal("TERM");
    until("new requests to be refused", || {
        bridge
            .post(json!({"repository": "app", "dryRun": true}))
            .status
            == 503
    });
    bridge.admin("/readyz").expect(503, &["stopping"]);
    repo.push(&[]);
    assert_eq!(bridge.process.wait(), 0);
    assert!(scene.revision("app").ends_with(&commit));
}

#[test]
fn sigterm_answers_waits_with_503_and_notify_takes_its_wait_to_the_next_bridge() {
    let scene = Scene::new("handover");
    let repo = scene.app(&["web"]);
    let mut bridge = scene.bridge();

    // The waits stay open because the commit is not pushed yet.
    let (commit, notice) = commit(&scene, &repo, "2");
    let mut notify = Process::start(&mut bridge.notify_command(&[
        "--repository=app",
        "--commit",
        &commit,
        "--wait",
    ]));
    let reply = thread::scope(|scope| {
        let wait = scope.spawn(|| bridge.post(waiting(notice)));
        until("both to wait", || bridge.metric("waiters") == 2.0);
        bridge.process.signal("TERM");
        wait.join().unwrap()
    });
    assert!(
        reply
            .expect(503, &["stopping"])
            .headers
            .contains("retry-after: 1")
    );
    repo.push(&[]);
    assert_eq!(bridge.process.wait(), 0);

    bridge.restart();
    assert_eq!(notify.wait(), 0, "{}", notify.log());
    assert_eq!(bridge.history()[0]["outcome"], "applied");
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn after_sigkill_the_next_start_asks_each_source_once_and_the_lost_push_is_applied() {
    let scene = Scene::new("killed");
    let repo = scene.app(&["web"]);
    scene.source("other", &repo.url, json!({}));
    scene.source("suspended", &repo.url, json!({"suspend": true}));
    scene.until_fetched("other", &repo.head());
    let mut bridge = scene.bridge_with("debounce: 10m");
    bridge
        .post(waiting(push(&scene, &repo, "2").1))
        .expect(200, &["applied"]);
    let (commit, notice) = push(&scene, &repo, "3");
    bridge.post(notice).expect(202, &[]);
    bridge.process.signal("KILL");
    bridge.process.wait();

    let proxy = Proxy::start(scene.cluster);
    let bridge = Bridge::start(&mut scene.serve(&proxy.kubeconfig));
    scene.until_applied("web", &commit);
    scene.until_fetched("other", &commit);
    until("catch-up to end", || bridge.metric("queue_depth") == 0.0);
    assert_eq!(
        proxy
            .patches()
            .iter()
            .map(|call| call.name())
            .collect::<Vec<_>>(),
        ["app", "other"]
    );
}

#[test]
fn with_no_catch_up_a_start_asks_nothing() {
    let scene = without_flux("no-catch-up");
    source(&scene, "idle");
    source(&scene, "pushed");
    let (proxy, bridge) = proxied(&scene);
    assert_eq!(bridge.metric("queue_depth"), 0.0);
    announce(&bridge, "pushed");
    scene.until_asked(GIT, "pushed");
    assert_eq!(asked(&scene), 1);
    assert_eq!(proxy.patches().len(), 1);
}

#[test]
fn a_rolling_restart_of_two_replicas_under_pushes_fails_none() {
    let scene = Scene::new("rolling");
    let repo = scene.app(&["web"]);
    let mut replicas = vec![scene.bridge(), scene.bridge()];
    let mut values = (2..).map(|value: u32| value.to_string());
    for _ in 0..2 {
        let mut old = replicas.remove(0);
        let other = &replicas[0];
        let (_, late) = push(&scene, &repo, &values.next().unwrap());
        old.process.signal("TERM");
        old.post(late).expect(202, &[]);
        // A Service that is slow to notice: pushes go to both in turn, until the old one takes no
        // more.
        let (value, refused) = loop {
            other
                .post(push(&scene, &repo, &values.next().unwrap()).1)
                .expect(202, &[]);
            let value = values.next().unwrap();
            let (_, notice) = push(&scene, &repo, &value);
            match send(
                old.port,
                &Bridge::signed(KEY, notice.to_string().as_bytes()),
            ) {
                Ok(reply) if reply.status != 503 => _ = reply.expect(202, &[]),
                _ => break (value, notice),
            }
            pause(300);
        };
        other.post(waiting(refused)).expect(200, &["applied"]);
        assert_eq!(scene.value("web"), value);
        assert_eq!(old.process.wait(), 0);
        until("the other's pushes to end", || {
            other.metric("open_pushes") == 0.0
        });
        for log in [old.process.log(), other.process.log()] {
            assert!(!log.contains(r#"outcome="failed""#), "{log}");
            assert!(!log.contains("work left"), "{log}");
        }
        replicas.push(scene.bridge());
    }
}
