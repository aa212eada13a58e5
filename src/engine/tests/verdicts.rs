//! Cases in which it is easy to give the wrong verdict, or none.

use super::*;
use crate::{
    model::Revisions,
    report::news::{Place, Step},
    testing::feeds,
};

fn semver(tag: &str, commit: &str) -> Rig {
    let status = json!({"artifact": {"revision": format!("{tag}@sha1:{}", sha(commit))}});
    let spec = json!({"ref": {"branch": null, "semver": "*"}});
    let app = with(source("app"), json!({"spec": spec, "status": status}));
    Rig::new("", &[app])
}

/// Until this time, each Kustomization that is asked fails as it did before.
fn keep_failing(rig: &mut Rig, until: u64) {
    rig.keep_answering(until, |rig, asked| {
        let ready = rig.objects[asked]["status"]["conditions"][0].clone();
        let why = (
            ready["reason"].as_str().unwrap(),
            ready["message"].as_str().unwrap(),
        );
        rig.end_pass_saying(
            asked.kind,
            &format!("{}/{}", asked.namespace(), asked.name()),
            why,
            json!({}),
        );
    });
}

#[test]
fn a_mirror_that_stops_at_an_earlier_commit_is_no_success() {
    let mut rig = Rig::app();
    rig.notice(main("a", "b"));
    rig.notice(main("b", "c"));
    let id = rig.wait(main("c", "d"));
    rig.keep_fetching("b", 60_000);
    assert_eq!(rig.answer(id), "failed CommitNotSeen");
}

#[test]
fn a_mirror_that_goes_back_is_no_success() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("k", "app")]);
    rig.fetch("app", "a");
    rig.apply("k", "a");
    assert_eq!(rig.answer(id), "ignored SourceChanged");
}

#[test]
fn a_source_that_is_pointed_elsewhere_during_a_health_check_is_no_success() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("k", "app")]);
    rig.check_health("k", "b");
    rig.edit(GIT, "app", json!({"spec": {"ref": {"branch": "stable"}}}));
    rig.fetch("app", "c");
    rig.apply("k", "c");
    assert_eq!(rig.answer(id), "ignored SourceChanged");
}

#[test]
fn a_kustomization_that_is_pointed_elsewhere_has_not_applied_the_commit() {
    let (mut rig, id) = Rig::fetched("", &[source("other"), kustomization("k", "app")]);
    rig.edit(
        KUSTOMIZATION,
        "k",
        with(
            generation(2),
            json!({"spec": {"sourceRef": {"name": "other"}}}),
        ),
    );
    rig.apply("k", "a");
    assert_eq!(rig.answer(id), "ignored SourceChanged");
}

#[test]
fn an_includers_own_commit_does_not_supersede_the_push() {
    let mut rig = Rig::new(
        "",
        &[
            source("lib"),
            including("app", "lib"),
            kustomization("k", "app"),
        ],
    );
    let id = rig.wait(push("lib", "main", "a", "b"));
    rig.fetch("lib", "b");
    rig.fetch("app", "a");
    rig.fetch("app", "c");
    rig.apply("k", "c");
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.answers[&id].1.revision, Some((&*revision("b")).into()));
}

#[test]
fn the_cause_comes_first_however_many_it_blocks() {
    let apps = Vec::from_iter((0..limits::TARGETS).map(|n| format!("app-{n}")));
    let mut objects = Vec::from_iter(apps.iter().map(|name| depending(name, "infra")));
    objects.push(kustomization("infra", "app"));
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.begin("infra", "b");
    rig.fail("infra", "BuildFailed");
    for name in &apps {
        rig.fail(name, "DependencyNotReady");
    }
    keep_failing(&mut rig, 5000);
    assert_eq!(rig.answer(id), "failed BuildFailed");
    assert_eq!(rig.targets(id)[0], "infra failed");
    assert_eq!(
        rig.answers[&id].1.counts[&State::Failed],
        limits::TARGETS + 1
    );
    assert_eq!(rig.announced(), ["app failed BuildFailed"]);
}

#[test]
fn a_dependency_in_an_unwatched_namespace_is_no_failure() {
    let mut rig = Rig::app();
    let feeds = Feed::all(kinds::all(), &["default".into()]);
    rig.start(
        &feeds,
        &[source("app"), depending("web", "elsewhere/infra")],
    );
    let id = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    rig.fail("web", "DependencyNotReady");
    keep_failing(&mut rig, 3000);
    assert_eq!(rig.answer(id), "open");
    rig.keep_answering(10_000, |rig, _| rig.apply("web", "b"));
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_dependency_on_a_new_source_that_is_slow_is_waited_for_and_its_dependent_woken() {
    let (mut rig, id) = Rig::fetched(
        "",
        &[kustomization("root", "app"), kustomization("web", "app")],
    );
    rig.begin("root", "b");
    rig.put(owned_by(
        "root",
        with(source("db"), json!({"status": null})),
    ));
    rig.put(owned_by(
        "root",
        with(kustomization("db", "db"), json!({"status": null})),
    ));
    rig.edit(
        KUSTOMIZATION,
        "web",
        json!({"spec": {"dependsOn": [{"name": "db"}]}}),
    );
    rig.apply("root", "b");
    rig.fail("web", "DependencyNotReady");
    let no_artifact = (
        "ArtifactFailed",
        "Source artifact not found, retrying in 30s",
    );
    rig.end_pass_saying(KUSTOMIZATION, "db", no_artifact, json!({}));
    keep_failing(&mut rig, 4000);
    rig.fetch("db", "e");
    rig.apply("db", "e");
    assert_eq!(rig.asked("web"), [4000]);
    rig.apply("web", "b");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_dependency_that_an_expression_holds_back_is_named_within_seconds() {
    let on_lib = |name| {
        with(
            kustomization(name, "lib"),
            json!({"spec": {"dependsOn": [{"name": "base"}]}}),
        )
    };
    let objects = [
        source("lib"),
        kustomization("base", "lib"),
        on_lib("mid"),
        depending("web", "mid"),
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    let held = (
        "DependencyNotReady",
        "dependency 'default/base' is not ready according to readyExpr",
    );
    rig.end_pass_saying(KUSTOMIZATION, "mid", held, json!({}));
    rig.fail("web", "DependencyNotReady");
    keep_failing(&mut rig, 5000);
    assert_eq!(rig.answer(id), "failed DependencyNotReady");
    assert!(rig.message(id).starts_with("Kustomization default/mid"));
    assert_eq!(rig.live("app").outcome, Outcome::Failed);
}

#[test]
fn deleting_the_tag_that_a_semver_source_has_is_followed_like_a_push() {
    let mut rig = semver("v2.0.0", "b");
    let id = rig.wait(push("app", "refs/tags/v2.0.0", "b", "0"));
    rig.keep_fetching(&format!("v2.0.0@sha1:{}", sha("b")), 500);
    assert_eq!(rig.answer(id), "open");
    rig.keep_fetching(&format!("v1.0.0@sha1:{}", sha("a")), 2000);
    assert_eq!(
        rig.answers[&id].1.revision.as_ref().unwrap().short(),
        "v1.0.0@aaaaaaa"
    );
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_tag_that_a_semver_source_cannot_take_costs_one_clone() {
    for (tag, landed) in [("nightly", false), ("v0.1.0", true)] {
        let mut rig = semver("v1.0.0", "a");
        let id = rig.wait(Push {
            landed,
            ..push("app", &format!("refs/tags/{tag}"), "0", "b")
        });
        rig.keep_fetching(&format!("v1.0.0@sha1:{}", sha("a")), 60_000);
        assert_eq!(rig.asked("app"), [0], "{tag}");
        assert_eq!(rig.answer(id), "ignored NotSelected", "{tag}");
    }
}

#[test]
fn a_refused_signature_or_a_stalled_source_fails_at_once_and_is_not_asked_again() {
    let refused = json!([{"type": "Ready", "status": "False", "reason": "InvalidCommitSignature"}]);
    let stalled = json!([
        {"type": "Stalled", "status": "True"},
        {"type": "Ready", "status": "False", "reason": "URLInvalid"},
    ]);
    for (conditions, answer) in [
        (refused, "failed InvalidCommitSignature"),
        (stalled, "failed URLInvalid"),
    ] {
        let mut rig = Rig::app();
        let id = rig.wait(main("a", "b"));
        let echo = rig.patches[0].value.clone();
        rig.edit(
            GIT,
            "app",
            json!({"status": {"conditions": conditions, "lastHandledReconcileAt": echo}}),
        );
        assert_eq!(rig.answer(id), answer);
        rig.pause(10_000);
        assert_eq!(rig.asked("app"), [0]);
        assert_eq!(rig.deadline(), None);
    }
}

#[test]
fn a_refusal_of_the_commit_that_an_early_push_replaces_is_not_its_failure() {
    let mut rig = Rig::app();
    let id = rig.wait(main("c", "b"));
    let message = format!("signature verification of commit '{}' failed", sha("c"));
    rig.end_pass_saying(GIT, "app", ("InvalidCommitSignature", &message), json!({}));
    rig.keep_fetching("b", 1000);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_repeated_notice_of_a_tag_that_its_sender_cannot_peel_is_applied() {
    for (landed, warnings) in [
        (true, vec!["NothingApplies"]),
        (false, vec!["NothingApplies", "Unproven"]),
    ] {
        let shown = format!("v1@sha1:{}", sha("a"));
        let spec = json!({"ref": {"tag": "v1"}});
        let app = with(
            source("app"),
            json!({"spec": spec, "status": {"artifact": {"revision": shown}}}),
        );
        let mut rig = Rig::new("", &[app]);
        let mut notice = Push {
            landed,
            ..push("app", "refs/tags/v1", "e", "f")
        };
        notice.updates[0].unpeeled = true;
        let id = rig.wait(notice);
        rig.keep_fetching(&shown, 10_000);
        assert_eq!(rig.answer(id), "applied");
        assert_eq!(rig.warnings(id), warnings);
    }
}

#[test]
fn progress_never_steps_back() {
    let (mut rig, _) = Rig::fetched("", &[kustomization("k", "app")]);
    rig.begin("k", "b");
    rig.check_health("k", "b");
    rig.apply("k", "b");
    assert_eq!(
        rig.progress,
        ["app fetched", "k applying", "k checking", "k applied"]
    );
}

#[test]
fn a_new_process_wakes_the_rest_of_a_chain_and_reports_it() {
    let chain = [
        kustomization("a", "app"),
        depending("b", "a"),
        depending("c", "b"),
    ];
    let (mut rig, _) = Rig::fetched("", &chain);
    rig.check_health("a", "b");
    rig.fail("b", "DependencyNotReady");
    rig.fail("c", "DependencyNotReady");
    rig.restart();
    for (ms, name) in [(4000, "a"), (4100, "b"), (4200, "c")] {
        rig.until(ms);
        rig.apply(name, "b");
    }
    assert_eq!(rig.asked("b"), [4000]);
    assert_eq!(rig.asked("c"), [4100]);
    assert_eq!(rig.announced(), ["app applied"]);
}

#[test]
fn a_revision_that_nobody_announced_is_followed_if_it_is_in_reach() {
    let objects = [
        source("app"),
        source("other"),
        kustomization("a", "app"),
        depending("b", "a"),
    ];
    let mut rig = Rig::new("senders: {s: {repositories: [app]}}", &objects);
    rig.fetch("other", "b");
    rig.fetch("app", "b");
    rig.fail("b", "DependencyNotReady");
    rig.apply("a", "b");
    assert_eq!(rig.asked("b"), [0]);
    rig.apply("b", "b");
    assert_eq!(rig.announced(), ["app applied"]);
}

#[test]
fn two_notices_of_one_commit_are_announced_once() {
    let (mut rig, first) = Rig::fetched("", &[kustomization("k", "app")]);
    rig.apply("k", "b");
    let second = rig.wait(main("a", "b"));
    rig.keep_fetching("b", 5000);
    assert_eq!(
        [rig.answer(first), rig.answer(second)],
        ["applied", "applied"]
    );
    assert_eq!(rig.announced(), ["app applied"]);
}

#[test]
fn a_failure_from_before_the_start_is_shown_but_announced_only_when_it_is_mended() {
    let (mut rig, _) = Rig::fetched("", &[kustomization("k", "app")]);
    rig.begin("k", "b");
    rig.fail("k", "BuildFailed");
    keep_failing(&mut rig, 5000);
    let patches = rig.patches.len();
    rig.start(&feeds(), &Vec::from_iter(rig.objects.values().cloned()));
    rig.rollouts.clear();
    rig.pause(60_000);
    assert_eq!(rig::describe(&rig.live("app")), "failed BuildFailed");
    assert_eq!(rig.patches.len(), patches);
    assert!(rig.rollouts.is_empty());

    // Flux wipes the failure from the status while it retries.
    rig.begin("k", "b");
    assert_eq!(rig.live("app").outcome, Outcome::Failed);
    rig.apply("k", "b");
    assert_eq!(rig.announced(), ["app applied"]);
}

#[test]
fn a_pass_at_the_interval_leaves_the_revision_live() {
    let mut rig = Rig::new("", &[source("app"), kustomization("k", "app")]);
    rig.check_health("k", "a");
    assert_eq!(rig.live("app").outcome, Outcome::Applied);
    rig.fetch("app", "b");
    assert_eq!(rig.live("app").outcome, Outcome::Accepted);
}

#[test]
fn revisions_that_come_faster_than_they_end_are_merged() {
    let mut rig = Rig::new("", &[source("app"), kustomization("k", "app")]);
    rig.check_health("k", "a");
    for n in 1..100 {
        rig.pause(2000);
        rig.fetch("app", &format!("{n:04}"));
        assert!(rig.engine.open_rollouts() <= Revisions::MOST);
    }
    rig.apply("k", "0099");
    rig.pause(250);
    let ended = rig
        .rollouts
        .iter()
        .filter(|news| matches!(news.step, Step::Ended(_)));
    assert_eq!(ended.count(), 99);
    assert_eq!(rig.announced().last().unwrap(), "app applied");
}

#[test]
fn a_pause_that_the_api_server_asks_for_holds_for_new_pushes_too() {
    let mut rig = Rig::new("debounce: 0s", &[source("app")]);
    rig.landing = false;
    rig.notice(main("a", "b"));
    let busy = PatchError {
        retry_after: Some(Duration::from_secs(8)),
        ..patch_error()
    };
    rig.patched(&key(GIT, "app"), Err(busy));
    rig.until(1000);
    rig.notice(main("b", "c"));
    rig.until(9000);
    assert_eq!(rig.asked("app"), [0, 8000]);
}

#[test]
fn a_commit_that_is_waited_for_is_checked_against_the_source_of_a_listed_kustomization() {
    let config = "repositories: {site: [{kind: Kustomization, namespace: default, name: k}]}";
    let mut rig = Rig::new(config, &[source("app"), kustomization("k", "app")]);
    let id = rig.wait(push("site", "main", "", "deadbeef"));
    rig.keep_fetching("a", 60_000);
    assert_eq!(rig.answer(id), "failed CommitNotSeen");
}

#[test]
fn a_forge_hears_of_a_skipped_commit_in_whichever_order_the_notices_come() {
    for later_comes_first in [false, true] {
        let mut rig = Rig::new(
            "statuses: [{host: git.test, type: gitea, token: t}]",
            &[source("app")],
        );
        if later_comes_first {
            rig.notice(main("b", "c"));
        }
        rig.notice(main("a", "b"));
        rig.keep_fetching("c", 5000);
        if !later_comes_first {
            rig.notice(main("b", "c"));
            rig.keep_fetching("c", 10_000);
        }
        let skipped = Place::Skipped(crate::git::Commit::parse(&sha("b")).unwrap());
        assert!(
            rig.rollouts.iter().any(|news| news.place == skipped),
            "{later_comes_first}"
        );
    }
}

#[test]
fn a_commit_that_a_force_push_drops_unfetched_is_not_superseded_by_its_parent() {
    let mut rig = Rig::new(
        "statuses: [{host: git.test, type: gitea, token: t}]",
        &[source("app")],
    );
    rig.notice(main("a", "b"));
    rig.keep_fetching("a", 2000);
    rig.notice(main("b", "a"));
    rig.keep_fetching("a", 60_000);
    let skipped = Place::Skipped(crate::git::Commit::parse(&sha("b")).unwrap());
    assert!(rig.rollouts.iter().all(|news| news.place != skipped));
}
