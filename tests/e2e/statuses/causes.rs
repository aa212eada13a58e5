//! The cause of a pod that does not run, in each place that a verdict goes.

use super::{stand_in::*, *};

/// Deploys a crash, with these keys in the forge's entry. Returns the statuses, and the bridge.
fn deploy_crash(scene: &Scene, keys: &str, failure: &str) -> (Vec<Status>, Bridge) {
    let (forge, repo) = StandIn::start(scene);
    let setup = Setup::new("github", &forge.url(), TOKEN);
    setup.configure(&format!("url: '{}', {keys}", forge.url()));
    let config = std::fs::read_to_string(setup.0.join("config.yaml")).unwrap();
    setup
        .0
        .write("config.yaml", config + "workloads: {patience: 6s}\n");
    let bridge = setup.serve(scene);

    let variable = json!({"env": [{"name": "PASSWORD", "value": "hunter2"}]});
    repo.put(
        "web",
        &Manifest::workload("Deployment", "web", "shop:1-crash").with_container(variable),
    );
    let commit = repo.commit(&[]);
    announce(&repo, &bridge);
    forge.until_state(&commit, failure);
    (forge.statuses(&commit), bridge)
}

#[test]
fn the_cause_reaches_the_forge_the_log_the_events_and_the_page_while_it_is_open_and_after() {
    let scene = Scene::with_workloads("cause");
    let (statuses, bridge) = deploy_crash(&scene, "type: github", "failure");
    let [.., pending, failure] = &statuses[..] else {
        panic!("{statuses:?}");
    };
    assert_eq!(pending.state, "pending");
    pending.assert_says("is not running");
    pending.assert_says("exit code 3");
    failure.assert_says("exit code 3");

    let events = eventually("the Event of the failure", || {
        let mut events = scene.cluster.list("Event", &scene.namespace);
        events.retain(|event| event["source"]["component"] == "fluxhook");
        (events.len() == 2).then_some(events)
    });
    let event = |reason: &str| {
        let event = events.iter().find(|event| event["reason"] == reason);
        text(&event.unwrap()["message"])
    };
    assert!(event("PushFailed").contains(" of main@"));
    let id = text(&bridge.history()[0]["id"]);
    let commit = text(&bridge.history()[0]["commit"]);
    let log = bridge.process.log();
    let line = |word: &str| {
        log.lines()
            .rfind(|line| line.contains(word))
            .unwrap()
            .to_owned()
    };
    for words in [
        event("PodsNotRunning"),
        event("PushFailed"),
        line("WARN pods"),
        line("WARN push"),
        bridge.admin("/").body,
        bridge.admin(&format!("/commits/{commit}")).body,
        bridge.admin(&format!("/api/commits/{commit}")).body,
        bridge.admin(&format!("/pushes/{id}")).body,
        bridge.admin(&format!("/api/pushes/{id}")).body,
    ] {
        assert!(words.contains("CrashLoopBackOff: exit code 3"), "{words}");
        assert!(!words.contains("hunter2"), "{words}");
    }
    assert!(!log.contains("hunter2"));
    assert!(!scene.get(GIT, "app").to_string().contains("exit code"));
}

#[test]
fn gitlab_is_told_the_cause_as_running() {
    let scene = Scene::with_workloads("cause-gitlab");
    let (statuses, _) = deploy_crash(&scene, "type: gitlab", "failed");
    let states = Vec::from_iter(statuses.iter().map(|status| &*status.state));
    assert_eq!(states, ["pending", "running", "failed"]);
    statuses[1].assert_says("exit code 3");
}

#[test]
fn without_details_a_forge_is_told_no_cause() {
    let scene = Scene::with_workloads("cause-hidden");
    let (statuses, _) = deploy_crash(&scene, "type: github, details: false", "failure");
    assert_eq!(statuses.len(), 2, "{statuses:?}");
    assert!(
        !format!("{statuses:?}").contains("Deployment"),
        "{statuses:?}"
    );
}
