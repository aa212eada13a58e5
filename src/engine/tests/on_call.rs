//! What a verdict tells someone who has nothing else to go by.

use super::*;
use crate::{api::OldFailures, model::Phase, report::Target};

fn target<'r>(report: &'r Report, name: &str) -> &'r Target {
    let mut targets = report.targets.iter();
    targets.rfind(|it| it.key.name() == name).unwrap()
}

/// Until its proof is in, the Kustomization fails to build this commit.
fn break_build(rig: &mut Rig, name: &str, commit: &str) {
    rig.begin(name, commit);
    rig.fail(name, "BuildFailed");
    rig.keep_answering(rig.ms + 10_000, Rig::echo);
}

fn with_history(name: &str) -> Value {
    let status = built(name, "a", SUCCEEDED);
    with(kustomization(name, "app"), json!({"status": status}))
}

fn block(rig: &mut Rig, name: &str) {
    rig.fail(name, "DependencyNotReady");
}

#[test]
fn the_object_whose_build_a_commit_breaks_is_the_one_that_changed() {
    let (mut rig, id) = Rig::fetched("", &[with_history("api"), with_history("web")]);
    rig.apply("web", "b");
    break_build(&mut rig, "api", "b");
    let report = &rig.answers[&id].1;
    assert_eq!(target(report, "api").changed, Some(true));
    assert_eq!(target(report, "web").changed, Some(false));

    let next = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.apply("web", "c");
    break_build(&mut rig, "api", "c");
    assert_eq!(target(&rig.answers[&next].1, "api").changed, None);
}

#[test]
fn an_old_failure_names_its_commit_in_the_target_the_reason_and_the_warning_after_a_restart_too() {
    let (mut rig, _) = Rig::fetched("", &[with_history("api"), with_history("web")]);
    rig.apply("web", "b");
    break_build(&mut rig, "api", "b");
    for (before, commit) in [("b", "c"), ("c", "d")] {
        rig.wait(main(before, commit));
        rig.fetch("app", commit);
        rig.apply("web", commit);
        break_build(&mut rig, "api", commit);
    }
    for _ in 0..2 {
        let report = rig.live_for(main("", "d"));
        let wire = target(&report, "api").to_wire();
        assert_eq!(wire.failing_since.unwrap().as_str(), revision("b"));
        assert_eq!(
            report.why.unwrap().message,
            "Kustomization default/api at main@ddddddd (failing since main@bbbbbbb): Flux's words"
        );
        let lenient = rig.live_for(Push {
            old_failures: Some(OldFailures::Warn),
            ..main("", "d")
        });
        assert_eq!(
            lenient.warnings[0].message,
            "Kustomization default/api was already failing since main@bbbbbbb: Flux's words"
        );
        rig.restart();
    }
}

#[test]
fn trouble_that_no_commit_brought_is_dated_and_blames_none() {
    let child = owned_by("web", kustomization("child", "other"));
    let mut rig = Rig::settled(
        "",
        &[source("app"), source("other"), with_history("web"), child],
    );
    rig.fail("child", "BuildFailed");
    rig.pause(10_000);
    let id = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    rig.apply("web", "b");
    assert_eq!(
        rig.answers[&id].1.warnings[0].message,
        "Kustomization default/child was already failing since some time after main@aaaaaaa: \
         Flux's words"
    );
}

#[test]
fn one_failure_that_blocks_three_is_one_failed_and_three_blocked() {
    let mut objects = Vec::from(["x", "y", "z"].map(|name| depending(name, "db")));
    objects.push(kustomization("db", "app"));
    let (mut rig, id) = Rig::fetched("", &objects);
    for name in ["x", "y", "z"] {
        block(&mut rig, name);
    }
    break_build(&mut rig, "db", "b");
    let report = &rig.answers[&id].1;
    assert_eq!((report.counts[&State::Failed], report.blocked), (4, 3));
    let blocked = ["db", "x"].map(|name| target(report, name).to_wire().blocked);
    assert_eq!(blocked, [false, true]);
}

#[test]
fn a_cycle_of_dependencies_is_named_ahead_of_what_it_blocks() {
    let objects = [("a", "x"), ("x", "y"), ("y", "z"), ("z", "x")];
    let (mut rig, id) = Rig::fetched("", &objects.map(|(name, on)| depending(name, on)));
    for (name, _) in objects {
        block(&mut rig, name);
    }
    rig.keep_answering(30_000, Rig::echo);
    assert_eq!(rig.answer(id), "failed DependencyNotReady");
    assert!(rig.message(id).ends_with(
        "x at main@bbbbbbb: Flux's words; its dependsOn has a cycle: Kustomization default/y leads \
         back to it"
    ));
    assert_eq!(rig.answers[&id].1.blocked, 1);
}

#[test]
fn the_wait_for_a_dependency_is_told_apart_from_the_work() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("db", "app"), depending("web", "db")]);
    let began = rig.now();
    rig.begin("db", "b");
    rig.begin("web", "a");
    block(&mut rig, "web");
    rig.pause(4000);
    rig.apply("db", "b");
    rig.begin("web", "b");
    rig.pause(300);
    rig.apply("web", "b");
    let span = target(&rig.answers[&id].1, "web").span;
    let millis = |time: Option<std::time::Instant>| (time.unwrap() - began).as_millis();
    assert_eq!(
        [span.waited, span.began, span.ended].map(millis),
        [0, 4000, 4300]
    );
}

#[test]
fn a_controller_that_does_not_react_is_named_after_ten_seconds() {
    let mut rig = Rig::settled("", &[source("app"), kustomization("web", "app")]);
    let id = rig.wait(main("a", "b"));
    let why = |rig: &Rig, name: &str| {
        let report = rig.engine.report(id, rig.now()).unwrap();
        let why = target(&report, name).why.as_ref();
        why.map_or(String::new(), |why| why.message.clone())
    };
    rig.pause(9000);
    assert_eq!((why(&rig, "app"), rig.progress.len()), (String::new(), 0));
    rig.pause(2000);
    assert!(why(&rig, "app").starts_with("source-controller has not reacted"));
    assert_eq!(rig.progress, ["app pending"]);

    rig.fetch("app", "b");
    rig.pause(9000);
    assert_eq!(why(&rig, "web"), "");
    rig.pause(2000);
    assert!(why(&rig, "web").starts_with("kustomize-controller has not reacted"));
    rig.apply("web", "b");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn an_object_that_is_queued_behind_work_that_we_see_blames_no_controller() {
    let objects = ["slow", "queued"].map(|name| kustomization(name, "app"));
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.check_health("slow", "b");
    rig.pause(60_000);
    let slow = rig.engine.view().get(&key(KUSTOMIZATION, "slow")).unwrap();
    assert_eq!(slow.phase, Phase::CheckingHealth);
    let report = rig.engine.report(id, rig.now()).unwrap();
    assert!(target(&report, "queued").is_untold());
}

#[test]
fn an_entry_of_only_that_names_nothing_gets_the_near_names_in_the_keys_scope() {
    let names = ["web", "shop-web", "db", "tenant/web", "tenant/wbe2"];
    let objects = names.map(|name| kustomization(name, "app"));
    let (mut rig, _) = Rig::fetched("senders: {s: {namespaces: [default]}}", &objects);
    for name in names {
        rig.apply(name, "b");
    }
    for (only, hint) in [
        ("default/wbe", ": did you mean default/web?"),
        ("apps/web", ": did you mean default/web?"),
        ("defualt/d*", ": did you mean default/db?"),
        ("shop", ": did you mean default/shop-web?"),
        (
            "HelmRelease/default/db",
            ": did you mean Kustomization/default/db?",
        ),
        ("cache", "leads to no such object"),
    ] {
        let report = rig.live_for(Push {
            only: vec![only.parse().unwrap()],
            ..main("", "b")
        });
        let message = report.why.unwrap().message;
        assert!(message.ends_with(hint), "{message}");
    }
}

#[test]
fn a_strict_question_fails_for_a_warning_however_it_is_asked_and_for_nobody_else() {
    let objects = [
        source("app"),
        kustomization("web", "app"),
        suspended(kustomization("paused", "app")),
    ];
    let mut rig = Rig::settled("", &objects);
    let strict = || Push {
        strict: true,
        ..main("a", "b")
    };
    let (lenient, wait) = (rig.wait(main("a", "b")), rig.wait(strict()));
    rig.keep_fetching("b", 5000);
    rig.apply("web", "b");
    assert_eq!(rig.answer(lenient), "applied");
    assert_eq!(rig.answer(wait), "failed Suspended");
    assert_eq!(rig::describe(&rig.live_for(strict())), "failed Suspended");
    assert_eq!(rig.announced(), ["app applied"]);

    let only_web = Push {
        only: vec!["web".parse().unwrap()],
        ..strict()
    };
    assert_eq!(rig.live_for(only_web).outcome, Outcome::Applied);
}
