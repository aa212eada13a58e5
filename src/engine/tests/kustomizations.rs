//! What becomes of a fetched commit.

use super::*;

const LISTED: &str = "repositories: {app: [{kind: GitRepository, namespace: default, name: app}, {kind: Kustomization, namespace: default, name: k}]}";

#[test]
fn an_old_success_or_failure_decides_nothing() {
    let failed = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "HealthCheckFailed"}]}});
    let (mut rig, id) = Rig::fetched(
        "",
        &[
            kustomization("good", "app"),
            with(kustomization("bad", "app"), failed),
        ],
    );
    rig.until(900);
    rig.apply("bad", "b");
    assert_eq!(rig.answer(id), "open");
    rig.apply("good", "b");
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.patches.len(), 1);
}

#[test]
fn applying_a_later_revision_supersedes_the_push() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("k", "app")]);
    rig.fetch("app", "c");
    rig.apply("k", "c");
    assert_eq!(
        rig.answers[&id].1.summary(),
        "superseded by main@ccccccc, applied in 0.0 s"
    );
}

#[test]
fn the_set_is_live_and_scoped() {
    let objects = [
        kustomization("root", "app"),
        kustomization("pruned", "app"),
        kustomization("tenant/k", "app"),
    ];
    let (mut rig, id) = Rig::fetched("senders: {s: {namespaces: [default]}}", &objects);
    rig.put(with(kustomization("child", "app"), json!({"status": null})));
    rig.delete(&key(KUSTOMIZATION, "pruned"));
    rig.apply("root", "b");
    assert_eq!(rig.answer(id), "open");
    rig.apply("child", "b");
    assert_eq!(
        Vec::from_iter(
            rig.answers[&id]
                .1
                .targets
                .iter()
                .map(|target| target.key.name())
        ),
        ["app", "child", "root"]
    );
}

#[test]
fn suspended_ones_are_skipped_and_if_all_are_the_push_is_ignored() {
    let paused = with(
        kustomization("paused", "app"),
        json!({"spec": {"suspend": true}}),
    );
    let (rig, id) = Rig::fetched("", std::slice::from_ref(&paused));
    assert_eq!(rig.answer(id), "ignored Suspended");
    let (mut rig, id) = Rig::fetched("", &[paused, kustomization("k", "app")]);
    rig.apply("k", "b");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_listed_one_is_asked_once_after_fluxs_own_pass() {
    let (mut rig, id) = Rig::fetched(LISTED, &[kustomization("k", "app")]);
    rig.check_health("k", "b");
    rig.until(8000);
    rig.apply("k", "b");
    rig.until(60_000);
    assert_eq!(rig.asked("k"), vec![8000]);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_listed_one_is_asked_after_1_s_without_a_pass_or_30_s_without_the_commit() {
    for (commit, asked, answer) in [
        ("a", 1000, "applied"),
        ("b", 30_000, "failed CommitNotSeen"),
    ] {
        let mut rig = Rig::new(LISTED, &[source("app"), kustomization("k", "app")]);
        let id = rig.wait(main("", commit));
        rig.keep_fetching("a", 60_000);
        assert_eq!(rig.asked("k"), vec![asked]);
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn a_listed_one_on_another_source_is_believed_once_handled() {
    let mut rig = Rig::new(
        LISTED,
        &[source("app"), source("lib"), kustomization("k", "lib")],
    );
    let id = rig.wait(main("a", "b"));
    rig.until(500);
    rig.fetch("app", "b");
    rig.until(9000);
    assert_eq!(rig.asked("k"), vec![500]);
    assert_eq!(rig.answer(id), "open");
    rig.apply("k", "a");
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.asked("lib").len(), 0);
}

#[test]
fn a_listed_one_on_an_unwatched_source_is_asked_but_proves_nothing() {
    let mut rig = Rig::new(LISTED, &[kustomization("k", "elsewhere/app")]);
    let id = rig.wait(main("a", "b"));
    assert_eq!(rig.asked("k"), vec![0]);
    assert_eq!(rig.answer(id), "ignored SourceUnseen");
}

#[test]
fn a_dependency_that_is_not_ours_to_wake_is_waited_for() {
    let on = |name, namespace, dependency| {
        with(
            kustomization(name, "app"),
            json!({"spec": {"dependsOn": [{"namespace": namespace, "name": dependency}]}}),
        )
    };
    let objects = [
        kustomization("infra/crds", "app"),
        on("infra/base", "infra", "crds"),
        on("web", "infra", "base"),
    ];
    let (mut rig, id) = Rig::fetched("senders: {s: {namespaces: [default]}}", &objects);
    ["infra/base", "web"]
        .iter()
        .for_each(|name| rig.fail(name, "DependencyNotReady"));
    for (ms, name) in [
        (2000, "infra/crds"),
        (30_000, "infra/base"),
        (30_100, "web"),
    ] {
        rig.until(ms);
        rig.apply(name, "b");
    }
    assert!(rig.asked("base").is_empty());
    assert_eq!(rig.asked("web"), vec![30_000]);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_failed_health_check_is_final_without_asking_and_a_cancelled_one_is_not() {
    let (mut rig, id) = Rig::fetched(LISTED, &[kustomization("k", "app")]);
    rig.check_health("k", "b");
    rig.fail("k", "HealthCheckCanceled");
    rig.until(5000);
    assert_eq!(rig.answer(id), "open");
    rig.check_health("k", "b");
    rig.fail("k", "HealthCheckFailed");
    rig.until(60_000);
    assert_eq!(rig.answer(id), "failed HealthCheckFailed");
    assert_eq!(rig.asked("k").len(), 0);
}

#[test]
fn a_dependent_waits_out_its_dependencys_health_check() {
    let (mut rig, id) = Rig::fetched(
        "",
        &[
            kustomization("a", "app"),
            depending("b", "a"),
            depending("c", "b"),
        ],
    );
    rig.check_health("a", "b");
    ["b", "c"]
        .iter()
        .for_each(|name| rig.fail(name, "DependencyNotReady"));
    for (ms, name) in [(50_000, "a"), (50_100, "b"), (50_200, "c")] {
        rig.until(ms);
        rig.apply(name, "b");
    }
    assert_eq!(rig.asked("b"), vec![50_000]);
    assert_eq!(rig.asked("c"), vec![50_100]);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_dependent_is_woken_each_time_its_dependencies_turn_ready_and_only_then() {
    let (mut rig, _) = Rig::fetched("", &[kustomization("a", "app"), depending("b", "a")]);
    for ms in [100, 200] {
        rig.until(ms);
        rig.apply("a", "b");
        rig.fail("b", "DependencyNotReady");
        rig.fail("b", "DependencyNotReady");
    }
    assert_eq!(rig.asked("b"), [100, 200]);
}

#[test]
fn being_blocked_is_no_failure_while_the_dependency_moves_on_to_the_next_revision() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("a", "app"), depending("b", "a")]);
    rig.apply("a", "b");
    rig.fetch("app", "c");
    rig.fail("b", "DependencyNotReady");
    rig.until(5000);
    rig.fail("b", "DependencyNotReady");
    ["a", "b"].iter().for_each(|name| rig.apply(name, "c"));
    assert_eq!(rig.asked("b"), vec![5000]);
    assert_eq!(rig.answer(id), "superseded");
}

#[test]
fn a_failure_is_reported_while_the_root_still_waits_for_its_health() {
    let (mut rig, id) = Rig::fetched(
        "",
        &[kustomization("root", "app"), kustomization("child", "app")],
    );
    rig.check_health("root", "b");
    rig.fail("child", "BuildFailed");
    rig.until(1000);
    rig.fail("child", "BuildFailed");
    assert_eq!(rig.answer(id), "failed BuildFailed");
    assert_eq!(rig.asked("root").len(), 0);
}

#[test]
fn a_failure_is_asked_about_again_if_something_changed_meanwhile() {
    let (mut rig, id) = Rig::fetched(
        "",
        &[kustomization("crds", "app"), kustomization("user", "app")],
    );
    ["crds", "user"]
        .iter()
        .for_each(|name| rig.fail(name, "ReconciliationFailed"));
    rig.until(1000);
    rig.fail("user", "ReconciliationFailed");
    rig.apply("crds", "b");
    rig.until(5000);
    assert_eq!(rig.asked("user"), vec![1000, 2000]);
    assert_eq!(rig.answer(id), "open");
    rig.apply("user", "b");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn one_that_stays_ready_at_the_old_revision_is_asked_ever_more_rarely() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("k", "app")]);
    while rig.answer(id) == "open" {
        rig.until(rig.deadline().unwrap());
        rig.end_pass(KUSTOMIZATION, "k", "", json!({}));
    }
    assert_eq!(rig.answer(id), "timeout Timeout");
    assert!(rig.asked("k").len() < 20, "{:?}", rig.asked("k"));
}
