//! What counts for one reader: its scope, `only` and `oldFailures`.

use super::*;
use crate::api::OldFailures;

fn only(selectors: &[&str]) -> Push {
    Push {
        only: selectors.iter().map(|text| text.parse().unwrap()).collect(),
        ..main("a", "b")
    }
}

#[test]
fn only_is_answered_as_soon_as_its_objects_and_their_dependencies_are_applied() {
    let objects = [
        source("app"),
        kustomization("infra", "app"),
        depending("web", "infra"),
        kustomization("slow", "app"),
    ];
    let mut rig = Rig::new("", &objects);
    let chosen = rig.wait(only(&["web"]));
    let everything = rig.wait(main("a", "b"));
    rig.keep_fetching("b", 1000);
    rig.check_health("slow", "b");
    rig.apply("infra", "b");
    assert_eq!(rig.answer(chosen), "open");
    rig.apply("web", "b");
    assert_eq!(rig.targets(chosen), ["app fetched", "web applied"]);
    assert_eq!(rig.answer(everything), "open");
}

#[test]
fn only_waits_for_the_object_that_the_commit_creates() {
    let mut rig = Rig::new(
        "",
        &[source("app"), source("lib"), kustomization("root", "app")],
    );
    let id = rig.wait(only(&["Kustomization/default/new"]));
    rig.fetch("app", "b");
    rig.begin("root", "b");
    rig.put(owned_by(
        "root",
        with(kustomization("new", "lib"), json!({"status": null})),
    ));
    rig.apply("root", "b");
    assert_eq!(rig.answer(id), "open");
    rig.apply("new", "a");
    assert_eq!(
        rig.targets(id),
        ["app fetched", "new applied", "root applied"]
    );
}

#[test]
fn a_selector_that_matches_nothing_by_the_end_is_named() {
    let mut rig = Rig::new(
        "",
        &[
            source("app"),
            kustomization("web", "app"),
            kustomization("db", "app"),
        ],
    );
    let id = rig.wait(only(&["web", "wbe"]));
    rig.fetch("app", "b");
    rig.apply("web", "b");
    assert_eq!(rig.answer(id), "open");
    rig.apply("db", "b");
    assert_eq!(rig.answer(id), "ignored NotFound");
    assert!(rig.message(id).contains("\"wbe\""));
}

#[test]
fn an_old_failure_fails_the_push_unless_a_warning_is_asked_for() {
    let objects = [
        source("app"),
        kustomization("mine", "app"),
        kustomization("broken", "app"),
        depending("behind", "broken"),
    ];
    let mut rig = Rig::new("", &objects);
    rig.fail("broken", "BuildFailed");
    rig.fail("behind", "DependencyNotReady");
    rig.until(10_000);
    let lenient = rig.wait(Push {
        old_failures: Some(OldFailures::Warn),
        ..main("a", "b")
    });
    let strict = rig.wait(main("a", "b"));
    rig.keep_fetching("b", 11_000);
    rig.apply("mine", "b");
    rig.pause(10);
    assert_eq!(rig.answer(lenient), "applied");
    assert_eq!(rig.warnings(lenient), ["FailingBefore"]);

    rig.keep_answering(20_000, |rig, asked| {
        let reason = if asked.name() == "broken" {
            "BuildFailed"
        } else {
            "DependencyNotReady"
        };
        rig.fail(asked.name(), reason);
    });
    assert_eq!(rig.answer(strict), "failed BuildFailed");
    assert!(rig.answers[&strict].1.targets[0].failed_before);
}

#[test]
fn a_new_failure_comes_before_an_old_one() {
    let mut rig = Rig::new(
        "",
        &[
            source("app"),
            kustomization("aged", "app"),
            kustomization("mine", "app"),
        ],
    );
    rig.fail("aged", "BuildFailed");
    rig.until(10_000);
    let id = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    rig.fail("mine", "BuildFailed");
    rig.keep_answering(20_000, |rig, asked| rig.fail(asked.name(), "BuildFailed"));
    assert_eq!(
        rig.targets(id),
        ["mine failed", "aged failed", "app fetched"]
    );
}

#[test]
fn being_blocked_by_the_commit_before_is_no_old_failure() {
    let (mut rig, _) = Rig::fetched(
        "oldFailures: warn",
        &[kustomization("a", "app"), depending("b", "a")],
    );
    rig.check_health("a", "b");
    rig.fail("b", "DependencyNotReady");
    rig.until(10_000);
    let id = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.apply("a", "c");
    assert_eq!(rig.answer(id), "open");
}

#[test]
fn a_commit_that_only_objects_outside_the_scope_use_is_ignored() {
    let config = "senders: {s: {namespaces: [default]}}";
    let (rig, id) = Rig::fetched(config, &[kustomization("tenant/k", "app")]);
    assert_eq!(rig.answer(id), "ignored OutOfScope");
    assert!(!format!("{:?}", rig.answers[&id]).contains("tenant"));
}

#[test]
fn a_scope_holds_along_the_whole_path() {
    let config = "senders: {s: {namespaces: [default]}}";
    let objects = [
        source("lib"),
        kustomization("root", "app"),
        kustomization("tenant/mid", "lib"),
    ];
    let (mut rig, id) = Rig::fetched(config, &objects);
    rig.begin("root", "b");
    let edited = json!({"metadata": {"generation": 2}});
    rig.put(owned_by(
        "root",
        with(kustomization("tenant/mid", "lib"), edited),
    ));
    let label =
        json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/namespace": "tenant"}}});
    rig.put(with(
        owned_by(
            "mid",
            with(kustomization("leaf", "lib"), json!({"status": null})),
        ),
        label,
    ));
    rig.apply("root", "b");
    assert_eq!(rig.targets(id), ["app fetched", "root applied"]);
    assert_eq!(rig.warnings(id), ["NotFollowed"]);
}

#[test]
fn a_success_says_what_it_does_not_cover() {
    let (rig, id) = Rig::fetched("", &[]);
    assert_eq!(rig.warnings(id), ["NothingApplies"]);

    let paused = with(
        kustomization("paused", "app"),
        json!({"spec": {"suspend": true}}),
    );
    let (mut rig, id) = Rig::fetched("", &[paused, kustomization("k", "app")]);
    rig.apply("k", "b");
    assert_eq!(rig.warnings(id), ["Suspended"]);

    let mut rig = Rig::new("", &[source("app"), kustomization("k", "app")]);
    let id = rig.wait(main("", "deadbeef"));
    rig.fetch("app", "c");
    rig.apply("k", "c");
    assert_eq!(rig.answer(id), "superseded");
    assert_eq!(rig.warnings(id), ["Unproven"]);
}

#[test]
fn an_old_failure_is_not_excused_if_nothing_else_applies_the_commit() {
    for (is_mended, answer) in [(true, "applied"), (false, "failed BuildFailed")] {
        let mut rig = Rig::new("", &[source("app"), kustomization("apps", "app")]);
        rig.fail("apps", "BuildFailed");
        rig.until(10_000);
        let id = rig.wait(Push {
            old_failures: Some(OldFailures::Warn),
            ..main("a", "b")
        });
        rig.keep_fetching("b", 10_100);
        assert_eq!(rig.answer(id), "open");
        if is_mended {
            rig.apply("apps", "b");
        }
        rig.keep_answering(20_000, |rig, asked| rig.fail(asked.name(), "BuildFailed"));
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn only_still_warns_of_a_failing_child_of_what_it_names() {
    let objects = [
        source("app"),
        source("lib"),
        kustomization("apps", "app"),
        owned_by("apps", kustomization("child", "lib")),
    ];
    let mut rig = Rig::new("", &objects);
    rig.fail("child", "BuildFailed");
    rig.until(10_000);
    let id = rig.wait(Push {
        only: vec!["apps".parse().unwrap()],
        ..main("a", "b")
    });
    rig.keep_fetching("b", 10_100);
    rig.apply("apps", "b");
    rig.keep_answering(20_000, |rig, asked| rig.fail(asked.name(), "BuildFailed"));
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.warnings(id), ["FailingBefore"]);
}
