//! A notice with `retry`.

use super::*;
use crate::testing::manifest;

const CONFIG: &str = "senders: {s: {namespaces: [default]}}";

fn retry(commit: &str) -> Push {
    Push {
        retry: true,
        ..main("", commit)
    }
}

/// Commit `b` has stalled release `web`, and the same in another team's namespace.
fn stalled() -> Rig {
    let names = ["web", "tenant/web"];
    let releases =
        names.map(|name| owned_by("apps", manifest(release(), name, json!({}), json!({}))));
    let objects = [
        &[source("app"), kustomization("apps", "app")],
        &releases[..],
    ]
    .concat();
    let mut rig = Rig::settled("", &objects);
    let id = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    rig.begin("apps", "b");
    let failed = json!({"type": "Ready", "status": "False", "reason": "UpgradeFailed"});
    let conditions = json!([failed, {"type": "Stalled", "status": "True"}]);
    let status = json!({"status": {"observedGeneration": 2, "conditions": conditions}});
    for name in names {
        rig.edit(release(), name, with(generation(2), status.clone()));
    }
    rig.apply("apps", "b");
    rig.keep_answering(10_000, Rig::echo);
    assert_eq!(rig.answer(id), "failed UpgradeFailed");
    assert!(rig.patches.iter().all(|patch| !patch.resets));
    rig.config = crate::testing::config(CONFIG).into();
    rig.patches.clear();
    rig
}

fn resets(rig: &Rig) -> Vec<String> {
    let resets = rig.patches.iter().filter(|patch| patch.resets);
    resets.map(|patch| patch.key.to_string()).collect()
}

#[test]
fn a_release_on_which_flux_has_given_up_starts_over_within_the_keys_scope() {
    for restarts in [false, true] {
        let mut rig = stalled();
        if restarts {
            rig.restart();
        }
        let id = rig.wait(retry("b"));
        rig.fetch("app", "b");
        rig.pause(60_000);
        assert_eq!(resets(&rig), ["HelmRelease default/web"]);
        assert_eq!(rig.answer(id), "open");
        assert_eq!(rig.status("b"), "failed UpgradeFailed");

        rig.end_pass(release(), "web", "", json!({}));
        assert_eq!(rig.answer(id), "applied");
        assert_eq!(rig.status("b"), "applied");
    }
}

#[test]
fn a_retry_that_fails_again_is_one_attempt() {
    let mut rig = stalled();
    let id = rig.wait(retry("b"));
    rig.keep_answering(120_000, Rig::echo);
    assert_eq!(rig.answer(id), "failed UpgradeFailed");
    assert_eq!(resets(&rig).len(), 1);
}

#[test]
fn a_burst_of_retries_is_debounced() {
    let mut rig = stalled();
    let start = rig.ms;
    for _ in 0..20 {
        rig.notice(retry("b"));
        rig.keep_answering(rig.ms + 40, Rig::echo);
    }
    rig.keep_answering(start + 60_000, Rig::echo);
    assert_eq!(resets(&rig).len(), 2);
}

#[test]
fn a_retry_of_a_later_commit_leaves_an_older_failure_alone_unless_it_names_that() {
    let mut rig = stalled();
    let id = rig.wait(retry("c"));
    rig.fetch("app", "c");
    rig.apply("apps", "c");
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(resets(&rig), [""; 0]);

    let id = rig.wait(Push {
        only: vec!["web".parse().unwrap()],
        ..retry("c")
    });
    rig.keep_fetching("c", rig.ms + 10_000);
    assert_eq!(rig.answer(id), "open");
    assert_eq!(resets(&rig), ["HelmRelease default/web"]);
    rig.end_pass(release(), "web", "", json!({}));
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_health_check_that_has_timed_out_runs_again_only_for_a_retry() {
    let (mut rig, first) = Rig::fetched("", &[kustomization("web", "app")]);
    rig.check_health("web", "b");
    rig.fail("web", "HealthCheckFailed");
    rig.pause(10_000);
    assert_eq!(rig.answer(first), "failed HealthCheckFailed");

    let again = rig.wait(main("", "b"));
    rig.keep_fetching("b", 20_000);
    assert_eq!(rig.answer(again), "failed HealthCheckFailed");
    assert_eq!(rig.asked("web"), [0; 0]);

    let id = rig.wait(retry("b"));
    rig.keep_fetching("b", 30_000);
    rig.check_health("web", "b");
    rig.pause(60_000);
    assert_eq!(rig.answer(id), "open");
    assert_eq!((rig.asked("web").len(), resets(&rig).len()), (1, 0));
    rig.apply("web", "b");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_second_retry_waits_for_the_attempt_that_the_first_has_begun() {
    let mut rig = stalled();
    rig.notice(retry("b"));
    rig.keep_fetching("b", rig.ms + 5000);
    let running = json!([{"type": "Ready", "status": "Unknown"}]);
    rig.edit(release(), "web", json!({"status": {"conditions": running}}));
    let id = rig.wait(retry("b"));
    rig.keep_fetching("b", rig.ms + 5000);
    assert_eq!((rig.answer(id), resets(&rig).len()), ("open".into(), 1));
    rig.end_pass(release(), "web", "", json!({}));
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_retry_that_we_may_not_send_ends_the_wait_with_the_refusal() {
    let (mut rig, _) = Rig::fetched("", &[kustomization("web", "app")]);
    rig.check_health("web", "b");
    rig.fail("web", "HealthCheckFailed");
    rig.pause(10_000);
    let id = rig.wait(retry("b"));
    rig.landing = false;
    rig.fetch("app", "b");
    rig.patched(&key(KUSTOMIZATION, "web"), Err(forbidden()));
    assert_eq!(rig.answer(id), "failed Forbidden");
}
