//! Owners, children and the consumers of values, where the order of events is unkind.

use super::*;
use crate::{
    model::Unwatched,
    testing::{feeds, manifest},
};

fn reading_settings(name: &str, source: &str) -> Value {
    let from = json!([{"kind": "ConfigMap", "name": "settings"}]);
    with(
        kustomization(name, source),
        json!({"spec": {"postBuild": {"substituteFrom": from}}}),
    )
}

#[test]
fn a_failure_that_only_does_not_name_cuts_no_health_check_short() {
    let objects = [
        source("app"),
        kustomization("web", "app"),
        kustomization("other", "app"),
    ];
    let mut rig = Rig::new("", &objects);
    let id = rig.wait(Push {
        only: vec!["w*".parse().unwrap()],
        ..main("a", "b")
    });
    rig.fetch("app", "b");
    rig.check_health("web", "b");
    rig.fail("other", "BuildFailed");
    rig.keep_answering(10_000, |rig, asked| rig.fail(asked.name(), "BuildFailed"));
    assert_eq!(rig.answer(id), "open");
    rig.apply("web", "b");
    rig.keep_answering(5_000, |rig, asked| rig.fail(asked.name(), "BuildFailed"));
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn an_edit_that_is_seen_before_its_owners_second_pass_counts() {
    for is_edited_twice in [false, true] {
        let leaf = owned_by("apps", kustomization("leaf", "lib"));
        let apps = owned_by("root", kustomization("apps", "app"));
        let (mut rig, id) = Rig::fetched(
            "",
            &[source("lib"), kustomization("root", "app"), apps, leaf],
        );
        if is_edited_twice {
            rig.edit(KUSTOMIZATION, "leaf", generation(2));
            rig.apply("leaf", "a");
        }
        rig.apply("apps", "b");
        rig.edit(KUSTOMIZATION, "leaf", generation(3));
        rig.begin("leaf", "a");
        rig.edit(KUSTOMIZATION, "apps", generation(2));
        rig.apply("apps", "b");
        rig.apply("root", "b");
        assert_eq!(rig.answer(id), "open");
        rig.apply("leaf", "a");
        assert_eq!(rig.answer(id), "applied");
    }
}

#[test]
fn a_later_commits_edit_is_not_laid_at_this_ones_door() {
    let leaf = owned_by("apps", kustomization("leaf", "lib"));
    let objects = [
        source("lib"),
        kustomization("apps", "app"),
        kustomization("slow", "app"),
        leaf,
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.check_health("slow", "b");
    rig.apply("apps", "b");
    rig.fetch("app", "c");
    rig.edit(KUSTOMIZATION, "leaf", generation(2));
    rig.fail("leaf", "BuildFailed");
    rig.apply("slow", "b");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_commit_that_breaks_its_own_source_has_failed() {
    for (reason, answer) in [
        ("", "applied"),
        ("AuthenticationFailed", "failed AuthenticationFailed"),
    ] {
        let root = managing("root", &["app_source.toolkit.fluxcd.io_GitRepository"]);
        let mut rig = Rig::new("", &[owned_by("root", source("app")), root]);
        let id = rig.wait(main("a", "b"));
        rig.fetch("app", "b");
        rig.begin("root", "b");
        rig.edit(GIT, "app", generation(2));
        rig.apply("root", "b");
        assert_eq!(rig.answer(id), "open");
        rig.end_pass(GIT, "app", reason, json!({}));
        rig.keep_answering(60_000, |rig, _| rig.end_pass(GIT, "app", reason, json!({})));
        assert_eq!(rig.answer(id), answer);
        rig.restart();
        assert_eq!(rig::describe(&rig.live("app")), answer);
    }
}

#[test]
fn a_consumer_of_values_is_excused_only_for_the_failure_that_it_had() {
    for (reason, answer) in [
        ("PruneFailed", "applied"),
        ("ReconciliationFailed", "failed ReconciliationFailed"),
        ("BuildFailed", "failed BuildFailed"),
    ] {
        let config = managing("config", &["settings__ConfigMap"]);
        let web = reading_settings("web", "lib");
        let mut rig = Rig::settled("", &[source("app"), source("lib"), config, web]);
        let fail = |rig: &mut Rig, reason| {
            rig.end_pass(KUSTOMIZATION, "web", reason, built("same", "a", reason));
        };
        fail(&mut rig, "PruneFailed");
        rig.until(10_000);
        let id = rig.wait(main("a", "b"));
        rig.fetch("app", "b");
        rig.apply("config", "b");
        rig.keep_answering(20_000, |rig, _| fail(rig, reason));
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn a_consumer_that_an_old_failure_holds_back_decides_unless_its_values_are_known_to_be_old() {
    for (kind, is_edited, answer) in [
        ("ConfigMap", false, "applied"),
        ("ConfigMap", true, "failed BuildFailed"),
        ("Secret", false, "failed BuildFailed"),
    ] {
        let from = json!([{"kind": kind, "name": "settings"}]);
        let spec = json!({"dependsOn": [{"name": "db"}], "postBuild": {"substituteFrom": from}});
        let objects = [
            source("app"),
            source("lib"),
            managing("config", &[&format!("settings__{kind}")]),
            config_map("settings", "config"),
            kustomization("db", "lib"),
            with(kustomization("web", "lib"), json!({"spec": spec})),
        ];
        let mut rig = Rig::settled("", &objects);
        let refuse = |rig: &mut Rig, asked: &Key| match asked.name() {
            "db" => rig.fail("db", "BuildFailed"),
            _ => rig.fail("web", "DependencyNotReady"),
        };
        rig.fail("db", "BuildFailed");
        rig.until(10_500);
        let id = rig.wait(main("a", "b"));
        rig.fetch("app", "b");
        if is_edited {
            rig.put(config_map("settings", "config"));
        }
        rig.apply("config", "b");
        rig.keep_answering(30_000, refuse);
        assert_eq!(rig.answer(id), answer, "{kind} {is_edited}");
        assert_eq!(rig.status("b"), answer);

        rig.restart();
        rig.keep_answering(60_000, refuse);
        assert_eq!(rig.status("b"), answer);
    }
}

#[test]
fn a_commits_own_removal_may_end_after_the_next_commit_is_fetched() {
    let leaf = owned_by("apps", kustomization("leaf", "lib"));
    let (mut rig, id) = Rig::fetched("", &[source("lib"), kustomization("apps", "app"), leaf]);
    let leaving = json!({"metadata": {"generation": 2, "deletionTimestamp": rig.stamp()}});
    rig.edit(KUSTOMIZATION, "leaf", leaving);
    rig.apply("apps", "b");
    rig.fetch("app", "c");
    rig.fail("apps", "BuildFailed");
    rig.delete(&key(KUSTOMIZATION, "leaf"));
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn only_the_consumers_of_a_config_map_that_has_changed_are_asked() {
    let from = json!([{"kind": "ConfigMap", "name": "other"}]);
    let spared = json!({"spec": {"postBuild": {"substituteFrom": from}}});
    let objects = [
        source("app"),
        source("lib"),
        managing("config", &["settings__ConfigMap", "other__ConfigMap"]),
        config_map("settings", "config"),
        config_map("other", "config"),
        with(kustomization("spared", "lib"), spared),
        reading_settings("web", "lib"),
    ];
    let mut rig = Rig::settled("", &objects);
    // A source that fails to refresh its artifact holds no Kustomization back.
    rig.end_pass(GIT, "lib", "GitOperationFailed", json!({}));
    rig.until(10_000);
    let id = rig.wait(main("a", "b"));
    rig.fetch("app", "b");
    rig.put(config_map("settings", "config"));
    rig.apply("config", "b");
    assert_eq!(rig.answer(id), "open");
    assert_eq!(
        [rig.asked("web"), rig.asked("spared")],
        [vec![10_000], vec![]]
    );
    rig.apply("web", "a");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_consumer_of_a_kind_that_is_watched_late_is_asked() {
    let kind = kinds::named("HelmRelease").unwrap();
    let feed = feeds().into_iter().find(|feed| feed.kind == kind).unwrap();
    let config = managing("config", &["settings__ConfigMap"]);
    let (mut rig, _) = Rig::fetched("", &[config, kustomization("slow", "app")]);
    rig.engine.unwatched(&feed, Unwatched::Forbidden, rig.now());
    rig.check_health("slow", "b");
    rig.apply("config", "b");
    let spec = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "settings"}]});
    rig.engine.listing(&feed);
    rig.put(manifest(kind, "web", spec, json!({})));
    rig.engine.listed(&feed, rig.now());
    rig.poll();
    assert_eq!(rig.asked("web").len(), 1);
}

#[test]
fn a_consumer_that_turns_ready_beside_a_failure_is_not_asked_for_ever() {
    let config = managing("config", &["settings__ConfigMap"]);
    let objects = [
        source("lib"),
        config,
        kustomization("bad", "app"),
        reading_settings("web", "lib"),
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.begin("bad", "b");
    rig.apply("config", "b");
    rig.check_health("web", "a");
    rig.fail("bad", "HealthCheckFailed");
    rig.pause(1000);
    assert_eq!(rig.answer(id), "failed HealthCheckFailed");
    rig.apply("web", "a");
    rig.pause(60_000);
    assert_eq!(rig.asked("web").len(), 1);
}

#[test]
fn a_user_of_a_new_source_that_is_suspended_has_failed() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("root", "app")]);
    let idle = json!({"spec": {"suspend": true}, "status": null});
    rig.put(owned_by("root", with(source("db"), idle)));
    rig.put(owned_by(
        "root",
        with(kustomization("db", "db"), json!({"status": null})),
    ));
    rig.apply("root", "b");
    let starve = |rig: &mut Rig, _: &Key| {
        let why = (
            "ArtifactFailed",
            "Source artifact not found, retrying in 30s",
        );
        rig.end_pass_saying(KUSTOMIZATION, "db", why, json!({}));
    };
    starve(&mut rig, &key(KUSTOMIZATION, "db"));
    rig.keep_answering(5000, starve);
    assert_eq!(rig.answer(id), "failed ArtifactFailed");
}

#[test]
fn a_relist_does_not_repeat_the_request_that_an_object_is_working_on() {
    let config = managing("config", &["settings__ConfigMap"]);
    let (mut rig, _) = Rig::fetched("", &[source("lib"), config, reading_settings("web", "lib")]);
    rig.apply("config", "b");
    rig.check_health("web", "a");
    let feed = feeds()
        .into_iter()
        .find(|feed| feed.kind == KUSTOMIZATION)
        .unwrap();
    rig.engine.listing(&feed);
    for name in ["config", "web"] {
        rig.edit(KUSTOMIZATION, name, json!({}));
    }
    rig.engine.listed(&feed, rig.now());
    rig.poll();
    assert_eq!(rig.asked("web").len(), 1);
}

/// The role grows after the commit.
#[test]
fn a_kind_that_is_watched_late_still_shows_what_the_commit_broke() {
    let kind = kinds::named("HelmRelease").unwrap();
    let feed = feeds().into_iter().find(|feed| feed.kind == kind).unwrap();
    for is_over_by_then in [true, false] {
        let others = [kustomization("apps", "app"), kustomization("slow", "app")];
        let mut rig = Rig::new("", &[&[source("app")], &others[..]].concat());
        rig.engine.unwatched(&feed, Unwatched::Forbidden, rig.now());
        rig.until(10_200);
        let mut id = rig.wait(main("a", "b"));
        rig.until(10_300);
        rig.fetch("app", "b");
        rig.apply("apps", "b");
        let conditions = json!([
            {"type": "Stalled", "status": "True"},
            {"type": "Ready", "status": "False", "reason": "UpgradeFailed"},
        ]);
        let broken = with(
            manifest(kind, "web", json!({}), json!({})),
            json!({"status": {"conditions": conditions}}),
        );
        if is_over_by_then {
            rig.apply("slow", "b");
        } else {
            rig.check_health("slow", "b");
        }

        rig.until(15_000);
        rig.engine.listing(&feed);
        rig.put(owned_by("apps", broken));
        rig.engine.listed(&feed, rig.now());
        if is_over_by_then {
            id = rig.wait(main("a", "b"));
            rig.fetch("app", "b");
        }
        rig.apply("slow", "b");
        rig.keep_answering(20_000, Rig::echo);
        assert_eq!(rig.answer(id), "failed UpgradeFailed");
        assert!(!rig.answers[&id].1.targets[0].failed_before);
    }
}

/// Commits `b` and `c` are fetched while no bridge runs.
#[test]
fn an_overtaken_commit_answers_for_each_failure_that_the_record_lacks() {
    for (fails_before, answer) in [(true, "superseded"), (false, "failed HealthCheckFailed")] {
        let leaf = owned_by("apps", kustomization("leaf", "lib"));
        let mut rig = Rig::new(
            "",
            &[
                source("app"),
                source("lib"),
                kustomization("apps", "app"),
                leaf,
            ],
        );
        if fails_before {
            rig.fail("leaf", "HealthCheckFailed");
        }
        rig.until(30_000);
        rig.stop();
        rig.fail("leaf", "HealthCheckFailed");
        rig.fetch("app", "c");
        rig.apply("apps", "c");
        rig.restart();

        let id = rig.wait(main("a", "b"));
        rig.notice(main("b", "c"));
        rig.keep_fetching("c", 40_000);
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn a_request_to_an_object_that_is_gone_is_not_retried() {
    let mut rig = Rig::app();
    rig.landing = false;
    let gone = key(KUSTOMIZATION, "gone");
    rig.engine.reconcile(Id(1), &gone, rig.now());
    rig.poll();
    rig.patched(&gone, Err(patch_error()));
    assert_eq!(rig.engine.queue_depth(), 0);
}

#[test]
fn a_nested_source_that_is_edited_twice_must_be_taken_at_its_second_revision() {
    let objects = [
        source("app"),
        kustomization("apps", "app"),
        owned_by("apps", source("lib")),
        owned_by("apps", kustomization("leaf", "lib")),
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.edit(GIT, "lib", generation(2));
    rig.fetch("lib", "c");
    rig.apply("leaf", "c");
    rig.edit(GIT, "lib", generation(3));
    rig.apply("apps", "b");
    rig.fetch("lib", "d");
    rig.pause(100);
    assert_eq!(rig.answer(id), "open");
    rig.apply("leaf", "d");
    rig.pause(100);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_child_that_fails_on_the_later_commit_that_removes_it_fails_no_earlier_one() {
    let objects = [
        source("app"),
        kustomization("apps", "app"),
        owned_by("apps", kustomization("leaf", "app")),
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    rig.apply("apps", "b");
    rig.fetch("app", "c");
    rig.fail("leaf", "ArtifactFailed");
    rig.keep_answering(10_000, |rig, asked| {
        if asked.name() == "leaf" {
            rig.fail("leaf", "ArtifactFailed");
        }
    });
    assert_eq!(rig.answer(id), "open");
    rig.delete(&key(KUSTOMIZATION, "leaf"));
    rig.apply("apps", "c");
    rig.pause(100);
    assert_eq!(rig.answer(id), "superseded");
}

#[test]
fn a_commit_whose_edit_is_undone_before_it_is_live_is_superseded_once_that_is_over() {
    for is_removed in [false, true] {
        let leaf = owned_by("apps", kustomization("leaf", "lib"));
        let (mut rig, id) = Rig::fetched("", &[source("lib"), kustomization("apps", "app"), leaf]);
        rig.edit(KUSTOMIZATION, "leaf", generation(2));
        rig.apply("apps", "b");
        rig.check_health("leaf", "a");
        rig.fetch("app", "c");
        let deleted = is_removed.then(|| rig.stamp());
        let edit = json!({"metadata": {"generation": 3, "deletionTimestamp": deleted}});
        rig.edit(KUSTOMIZATION, "leaf", edit);
        rig.apply("apps", "c");
        assert_eq!(rig.answer(id), "open");
        if is_removed {
            rig.delete(&key(KUSTOMIZATION, "leaf"));
        } else {
            rig.apply("leaf", "a");
        }
        assert_eq!(rig.answer(id), "superseded");
    }
}

#[test]
fn the_chart_of_a_removed_release_may_lose_its_files() {
    let release_kind = kinds::named("HelmRelease").unwrap();
    let chart_kind = kinds::named("HelmChart").unwrap();
    let release = manifest(release_kind, "web", json!({}), json!({}));
    let chart = manifest(
        chart_kind,
        "default-web",
        json!({"sourceRef": {"kind": "GitRepository", "name": "app"}}),
        json!({"observedSourceArtifactRevision": revision("a")}),
    );
    let labels = json!({
        "helm.toolkit.fluxcd.io/namespace": "default",
        "helm.toolkit.fluxcd.io/name": "web",
    });
    let objects = [
        source("app"),
        kustomization("apps", "app"),
        owned_by("apps", release),
        with(chart, json!({"metadata": {"labels": labels}})),
    ];
    let (mut rig, id) = Rig::fetched("", &objects);
    let stalled = ["Stalled", "Ready"].map(|name| {
        json!({
            "type": name,
            "status": if name == "Stalled" { "True" } else { "False" },
            "reason": "InvalidChartReference",
            "observedGeneration": 1,
        })
    });
    let status = json!({"conditions": stalled, "observedSourceArtifactRevision": revision("b")});
    rig.edit(chart_kind, "default-web", json!({"status": status}));
    let leaving = json!({"metadata": {"generation": 2, "deletionTimestamp": rig.stamp()}});
    rig.edit(release_kind, "web", leaving);
    rig.apply("apps", "b");
    rig.pause(100);
    assert_eq!(rig.answer(id), "open");
    rig.delete(&key(release_kind, "web"));
    rig.pause(100);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_commit_that_deleted_a_source_is_open_until_the_user_has_taken_the_new_one() {
    // The new one may be edited before its first fetch.
    for generation in [1, 2] {
        let lib = owned_by("root", source("lib"));
        let leaf = owned_by("root", kustomization("leaf", "lib"));
        let (mut rig, id) = Rig::fetched("", &[kustomization("root", "app"), lib.clone(), leaf]);
        rig.delete(&key(GIT, "lib"));
        rig.apply("root", "b");
        rig.fetch("app", "c");
        let anew = json!({"metadata": {"generation": generation}, "status": null});
        rig.put(with(lib, anew));
        rig.apply("root", "c");
        rig.pause(500);
        assert_eq!(rig.answer(id), "open", "generation {generation}");

        rig.fetch("lib", "z");
        rig.apply("leaf", "z");
        rig.pause(500);
        assert_eq!(rig.answer(id), "superseded");
    }
}
