//! Whose change it was, and that every way of asking says the same. `tests/e2e/helm/blame.rs` has
//! the cases that need the real helm-controller.

use super::*;
use crate::{
    api::Only,
    git::Commit,
    report::news::{Audience, Place, Step},
};

const FORGE: &str = "statuses: [{host: git.test, type: gitea, token: t}]";

/// What a forge has been told of a commit.
fn told(rig: &Rig, commit: &str) -> Vec<String> {
    let skipped = Place::Skipped(Commit::parse(&sha(commit)).unwrap());
    let news = rig.rollouts.iter().filter(|news| match news.place {
        Place::Skipped(_) => news.place == skipped,
        _ => news.revision.as_str() == revision(commit),
    });
    let news = news.filter(|news| news.audience == Audience::Forge);
    news.map(|news| match &news.step {
        Step::Started => "pending".into(),
        Step::NotRunning(workload) => workload.to_string(),
        Step::Ended(report) | Step::Found(report) => report.outcome.to_string(),
    })
    .collect()
}

/// `apps` takes each commit. Its child `leaf` takes another source.
fn nested() -> [Value; 4] {
    [
        kustomization("apps", "app"),
        owned_by("apps", source("lib")),
        owned_by("apps", kustomization("leaf", "lib")),
        kustomization("other", "app"),
    ]
}

fn apply_both(rig: &mut Rig, commit: &str) {
    rig.apply("apps", commit);
    rig.apply("other", commit);
}

fn only(selector: &str, push: Push) -> Push {
    let only: Only = selector.parse().unwrap();
    Push {
        only: [only].into(),
        ..push
    }
}

#[test]
fn a_fix_that_is_pushed_during_a_childs_health_check_is_not_blamed_for_its_end() {
    let (mut rig, _) = Rig::fetched("", &nested());
    rig.edit(KUSTOMIZATION, "leaf", generation(2));
    apply_both(&mut rig, "b");
    rig.check_health("leaf", "a");
    rig.pause(20_000);

    let fix = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.edit(KUSTOMIZATION, "leaf", generation(3));
    apply_both(&mut rig, "c");
    rig.pause(20_000);
    let timed_out = json!({"type": "Ready", "status": "False", "reason": "HealthCheckFailed"});
    let conditions = [with(timed_out, json!({"observedGeneration": 2}))];
    let status = json!({"status": {"conditions": conditions}});
    rig.edit(KUSTOMIZATION, "leaf", status);
    rig.pause(500);
    assert_eq!(rig.answer(fix), "open");
    rig.apply("leaf", "a");
    assert_eq!(rig.answer(fix), "applied");
}

#[test]
fn a_commit_is_pending_and_then_red_though_a_harmless_one_has_followed_it() {
    let (mut rig, id) = Rig::fetched(FORGE, &nested());
    rig.edit(KUSTOMIZATION, "leaf", generation(2));
    apply_both(&mut rig, "b");
    rig.check_health("leaf", "a");
    rig.pause(20_000);
    rig.fetch("app", "c");
    apply_both(&mut rig, "c");
    rig.pause(20_000);
    assert_eq!(told(&rig, "b"), ["pending"]);

    rig.fail("leaf", "HealthCheckFailed");
    rig.pause(10_000);
    assert_eq!(rig.answer(id), "failed HealthCheckFailed");
    assert_eq!(told(&rig, "b"), ["pending", "failed"]);
    assert_eq!(told(&rig, "c"), ["pending", "applied"]);
}

#[test]
fn of_commits_that_come_faster_than_flux_takes_them_a_forge_hears_what_each_wait_did() {
    let mut rig = Rig::settled(FORGE, &[source("app"), kustomization("k", "app")]);
    let commits = Vec::from_iter((1..=90).map(|number| format!("{number:04}")));
    let mut waits = Vec::new();
    let mut before = "a";
    for (number, commit) in commits.iter().enumerate() {
        waits.push(rig.wait(main(before, commit)));
        before = commit;
        rig.pause(300);
        if number % 3 == 2 {
            rig.fetch("app", commit);
        }
        if number % 15 == 14 {
            rig.apply("k", commit);
        }
    }
    rig.keep_fetching(before, rig.ms + 60_000);
    for (commit, wait) in commits.iter().zip(waits) {
        let answer = rig.answer(wait);
        assert!(["applied", "superseded"].contains(&&*answer), "{answer}");
        assert_eq!(told(&rig, commit).last(), Some(&answer), "{commit}");
    }
}

#[test]
fn a_health_check_that_fails_on_the_same_manifests_is_not_the_next_commits_failure() {
    let paused = with(
        kustomization("other", "app"),
        json!({"spec": {"suspend": true}}),
    );
    let (mut rig, id) = Rig::fetched("", &[kustomization("web", "app"), paused]);
    let time_out = |rig: &mut Rig, digest: &str, commit: &str| {
        rig.check_health("web", commit);
        rig.pause(20_000);
        let status = built(digest, commit, "HealthCheckFailed");
        rig.end_pass(KUSTOMIZATION, "web", "HealthCheckFailed", status);
        rig.pause(10_000);
    };
    time_out(&mut rig, "1", "b");
    assert_eq!(rig.answer(id), "failed HealthCheckFailed");

    let readme = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    time_out(&mut rig, "1", "c");
    assert_eq!(rig.answer(readme), "applied");
    assert_eq!(rig.warnings(readme), ["FailingBefore", "Suspended"]);
    assert_eq!(rig.status("b"), "failed HealthCheckFailed");

    let edit = rig.wait(main("c", "d"));
    rig.fetch("app", "d");
    time_out(&mut rig, "2", "d");
    assert_eq!(rig.answer(edit), "failed HealthCheckFailed");
}

#[test]
fn a_health_check_of_an_earlier_revision_does_not_end_the_wait_for_a_later_one() {
    let objects = [kustomization("slow", "app"), kustomization("bad", "app")];
    let (mut rig, _) = Rig::fetched("", &objects);
    rig.apply("bad", "b");
    rig.check_health("slow", "b");
    let id = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.begin("bad", "c");
    rig.fail("bad", "BuildFailed");
    rig.keep_answering(20_000, |rig, asked| match asked.name() {
        "app" => rig.fetch("app", "c"),
        _ => rig.fail("bad", "BuildFailed"),
    });
    assert_eq!(
        rig.answer(id),
        "open",
        "`slow` may yet bring what `bad` needs"
    );
}

#[test]
fn what_one_waiter_selects_changes_nothing_for_another() {
    let mut objects = nested().to_vec();
    objects.push(source("app"));
    let mut rig = Rig::settled("", &objects);
    rig.end_pass(GIT, "lib", "GitOperationFailed", json!({}));
    rig.pause(10_000);

    let choosy = rig.wait(only("*", main("a", "b")));
    let plain = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    apply_both(&mut rig, "b");
    rig.keep_fetching("b", 30_000);
    assert_eq!(rig.answer(choosy), "failed GitOperationFailed");
    assert_eq!(rig.answer(plain), "applied");
    assert_eq!(rig.announced(), ["app applied"]);
}

/// A wait for `leaf` alone, whose commit has had `apps` delete it.
fn leaf_is_deleted(others: &[Value]) -> (Rig, Id) {
    let mut rig = Rig::settled("", &[&nested()[..], &[source("app")], others].concat());
    let id = rig.wait(only("leaf", main("a", "b")));
    rig.fetch("app", "b");
    let leaving = json!({"metadata": {"deletionTimestamp": rig.stamp()}});
    rig.edit(KUSTOMIZATION, "leaf", leaving);
    rig.apply("apps", "b");
    rig.delete(&key(KUSTOMIZATION, "leaf"));
    (rig, id)
}

fn other_creates_leaf(rig: &mut Rig) {
    let unseen = with(kustomization("leaf", "lib"), json!({"status": null}));
    rig.put(owned_by("other", unseen));
    rig.apply("other", "b");
}

#[test]
fn only_waits_for_an_object_that_moves_to_another_owner() {
    let (mut rig, id) = leaf_is_deleted(&[]);
    assert_eq!(rig.answer(id), "open");

    other_creates_leaf(&mut rig);
    assert_eq!(rig.answer(id), "open");
    rig.apply("leaf", "a");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn only_waits_for_an_object_that_moves_and_leaves_a_workload_of_its_name_behind() {
    use crate::testing::workloads::{counts, workload};
    for available in [0, 1] {
        let spec = json!({"replicas": 1});
        let behind = workload("Deployment", "leaf", spec, counts(1, 1, available));
        let (mut rig, id) = leaf_is_deleted(&[owned_by("leaf", behind)]);
        rig.pause(1000);
        assert_eq!(rig.answer(id), "open", "{available} available");

        other_creates_leaf(&mut rig);
        rig.apply("leaf", "a");
        assert_eq!(rig.answer(id), "applied", "{available} available");
    }
}

#[test]
fn only_waits_for_the_slower_owner_of_its_objects_values() {
    let from = json!([{"kind": "ConfigMap", "name": "settings"}]);
    let reads = json!({"spec": {"postBuild": {"substituteFrom": from}}});
    let objects = [
        source("app"),
        source("lib"),
        kustomization("apps", "app"),
        owned_by("apps", with(kustomization("web", "lib"), reads)),
        managing("slow", &["settings__ConfigMap"]),
        config_map("settings", "slow"),
    ];
    let mut rig = Rig::settled("", &objects);
    let id = rig.wait(only("web", main("a", "b")));
    rig.fetch("app", "b");
    rig.apply("apps", "b");
    rig.begin("slow", "b");
    rig.pause(10_000);
    rig.put(config_map("settings", "slow"));
    rig.apply("slow", "b");
    assert_eq!(rig.answer(id), "open");
    assert_eq!(rig.asked("web").len(), 1);
    rig.apply("web", "a");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn another_teams_failing_dependency_is_neither_asked_nor_quoted() {
    let objects = [
        source("app"),
        source("theirs"),
        kustomization("infra", "theirs"),
        depending("web", "infra"),
    ];
    let mut rig = Rig::settled("senders: {s: {repositories: [app]}}", &objects);
    let why = ("BuildFailed", "their secret");
    rig.end_pass_saying(KUSTOMIZATION, "infra", why, json!({}));
    let id = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    rig.fail("web", "DependencyNotReady");
    rig.keep_answering(30_000, |rig, _| rig.fail("web", "DependencyNotReady"));
    assert_eq!(rig.answer(id), "failed DependencyNotReady");
    assert!(!format!("{:?}", rig.answers[&id]).contains("their secret"));
    assert!(rig.asked("infra").is_empty());
}

#[test]
fn a_user_that_is_resumed_answers_for_the_present_revision() {
    let paused = json!({"spec": {"suspend": true}});
    let objects = [
        with(kustomization("paused", "app"), paused),
        kustomization("k", "app"),
    ];
    let (mut rig, id) = Rig::fetched(FORGE, &objects);
    rig.apply("k", "b");
    assert_eq!(rig.answer(id), "applied");
    rig.pause(60_000);

    let resumed = with(generation(2), json!({"spec": {"suspend": false}}));
    rig.edit(KUSTOMIZATION, "paused", resumed);
    rig.begin("paused", "b");
    rig.fail("paused", "BuildFailed");
    rig.keep_answering(90_000, |rig, _| rig.fail("paused", "BuildFailed"));
    assert_eq!(rig.status("b"), "failed BuildFailed");
    assert_eq!(told(&rig, "b").last().unwrap(), "failed");
}

#[test]
fn a_failed_owner_that_is_deleted_and_made_again_is_judged_again() {
    let team = owned_by(
        "apps",
        managing("team", &["leaf_kustomize.toolkit.fluxcd.io_Kustomization"]),
    );
    let objects = [
        source("lib"),
        managing("apps", &["team_kustomize.toolkit.fluxcd.io_Kustomization"]),
        team.clone(),
        owned_by("team", kustomization("leaf", "lib")),
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.apply("apps", "b");
    rig.begin("team", "b");
    rig.fail("team", "BuildFailed");
    rig.keep_answering(10_000, |rig, _| rig.fail("team", "BuildFailed"));
    assert_eq!(rig.answer(id), "failed BuildFailed");

    rig.delete(&key(KUSTOMIZATION, "team"));
    rig.pause(10_000);
    assert_eq!(rig.status("b"), "failed BuildFailed");
    rig.put(team);
    rig.apply("team", "b");
    rig.pause(10_000);
    assert_eq!(rig.status("b"), "applied");
}

#[test]
fn what_only_names_is_not_excused_as_an_old_failure() {
    let web = owned_by("root", kustomization("web", "app"));
    let (mut rig, _) = Rig::fetched("oldFailures: warn", &[kustomization("root", "app"), web]);
    let fail = |rig: &mut Rig, commit: &str| {
        rig.apply("root", commit);
        rig.begin("web", commit);
        rig.fail("web", "BuildFailed");
        rig.keep_answering(rig.ms + 10_000, |rig, _| rig.fail("web", "BuildFailed"));
    };
    fail(&mut rig, "b");
    let named = rig.wait(only("web", main("b", "c")));
    let plain = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.pause(2000);
    rig.fetch("app", "c");
    fail(&mut rig, "c");
    assert_eq!(
        [rig.answer(named), rig.answer(plain)],
        ["failed BuildFailed", "applied"]
    );
}

#[test]
fn a_dependency_that_we_do_not_watch_keeps_no_other_failure_from_its_proof() {
    let mut rig = Rig::app();
    let objects = [
        source("app"),
        depending("blocked", "elsewhere/infra"),
        kustomization("bad", "app"),
    ];
    rig.start(&Feed::all(kinds::all(), &["default".into()]), &objects);
    let id = rig.wait(only("bad", main("a", "b")));
    rig.fetch("app", "b");
    rig.fail("blocked", "DependencyNotReady");
    rig.begin("bad", "b");
    rig.fail("bad", "BuildFailed");
    rig.keep_answering(10_000, |rig, asked| match asked.name() {
        "bad" => rig.fail("bad", "BuildFailed"),
        _ => rig.fail("blocked", "DependencyNotReady"),
    });
    assert_eq!(rig.answer(id), "failed BuildFailed");
}

#[test]
fn an_includer_that_comes_back_to_its_revision_has_other_content_for_its_users() {
    let objects = [
        source("lib"),
        including("app", "lib"),
        kustomization("k", "app"),
    ];
    let mut rig = Rig::settled("", &objects);
    let id = rig.wait(push("lib", "main", "a", "b"));
    rig.fetch("lib", "b");
    rig.assemble("app", "c", "2");
    rig.assemble("app", "a", "3");
    assert_eq!(rig.answer(id), "open");
    rig.apply("k", "a");
    assert_eq!(rig.answer(id), "applied");
}
