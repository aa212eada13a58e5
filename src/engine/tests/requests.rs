//! When objects are asked: debounce, retries, fairness, floods, catch-up and the drain.

use super::*;
use chrono::DateTime;
use std::collections::BTreeSet;

/// Sources `NAME0`, `NAME1`, … of one repository.
fn many(name: &str, count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| {
            with(
                source(name),
                json!({"metadata": {"name": format!("{name}{n}")}}),
            )
        })
        .collect()
}

#[test]
fn the_first_push_goes_at_once_and_a_burst_merges_at_the_intervals_end() {
    let mut rig = Rig::app();
    for ms in [0, 10, 500, 999, 1500, 9000, 9000] {
        rig.until(ms);
        rig.notice(main("", ""));
    }
    rig.until(60_000);
    assert_eq!(rig.asked("app"), [0, 1000, 2000, 9000, 10_000]);
    assert_eq!(
        rig.patches
            .iter()
            .map(|patch| &patch.value)
            .collect::<BTreeSet<_>>()
            .len(),
        5
    );
    assert!(
        rig.patches
            .iter()
            .all(|patch| patch.value.len() == 30
                && DateTime::parse_from_rfc3339(&patch.value).is_ok())
    );
}

#[test]
fn a_push_during_a_patch_gets_another_with_another_value() {
    let mut rig = Rig::new("debounce: 0s", &[source("app")]);
    rig.landing = false;
    rig.notice(main("a", "b"));
    rig.notice(main("b", "c"));
    assert_eq!(rig.patches.len(), 1);
    rig.patched(&key(GIT, "app"), Ok(()));
    assert!(rig.patches[1].value > rig.patches[0].value);
}

#[test]
fn a_failed_patch_is_retried_until_it_lands_or_the_object_is_gone() {
    let mut rig = Rig::app();
    rig.landing = false;
    let id = rig.wait(main("a", "b"));
    for sent in 1..=8 {
        rig.patched(&key(GIT, "app"), Err(patch_error()));
        while rig.patches.len() == sent {
            rig.until(rig.deadline().unwrap());
        }
    }
    assert_eq!(
        rig.asked("app"),
        [0, 100, 300, 700, 1500, 3100, 6300, 11_300, 16_300]
    );
    rig.patched(&key(GIT, "app"), Err(patch_error()));
    rig.delete(&key(GIT, "app"));
    rig.until(100_000);
    assert_eq!(rig.patches.len(), 9);
    assert_eq!(rig.answer(id), "ignored NotFound");
    assert_eq!(rig.deadline(), None);
}

#[test]
fn a_403_fails_the_wait_at_once_and_the_push_goes_on() {
    let mut rig = Rig::app();
    rig.landing = false;
    let id = rig.wait(main("a", "b"));
    rig.patched(&key(GIT, "app"), Err(forbidden()));
    assert_eq!(rig.answer(id), "failed Forbidden");
    assert_eq!(
        rig.message(id),
        "GitRepository default/app: the API server's words"
    );
    rig.landing = true;
    rig.keep_fetching("b", 1000);
    assert_eq!(rig.finished[&id].outcome, Outcome::Applied);
}

#[test]
fn being_overwritten_causes_no_patch_and_the_later_echo_counts() {
    let mut rig = Rig::app();
    let id = rig.wait(main("", ""));
    rig.annotate(&key(GIT, "app"), "another replica's".into());
    rig.until(20_000);
    rig.fetch("app", "b");
    assert_eq!(rig.asked("app"), vec![0]);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_request_that_the_slot_has_lost_is_repeated() {
    let annotated = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "running"}}, "status": {"lastHandledReconcileAt": "old"}});
    for value in [Value::Null, "old".into(), "running".into()] {
        let mut rig = Rig::new("", &[with(source("app"), annotated.clone())]);
        let id = rig.wait(main("", ""));
        rig.annotate(&key(GIT, "app"), value);
        rig.edit(
            GIT,
            "app",
            json!({"status": {"lastHandledReconcileAt": "running"}}),
        );
        assert_eq!(rig.asked("app"), vec![0, 0]);
        assert_eq!(rig.answer(id), "open");
    }
}

#[test]
fn a_manifest_that_resets_the_annotation_causes_no_loop() {
    let mut rig = Rig::app();
    rig.notice(main("", ""));
    let app = key(GIT, "app");
    let first = rig.patches[0].value.clone();
    rig.annotate(&app, Value::Null);
    rig.edit(
        GIT,
        "app",
        json!({"status": {"lastHandledReconcileAt": first}}),
    );
    rig.annotate(&app, Value::Null);
    assert_eq!(rig.patches.len(), 2);
    assert_eq!(rig.deadline(), None);
}

#[test]
fn a_relist_repeats_open_requests_and_forgets_what_has_vanished() {
    let mut rig = Rig::new(
        "",
        &[
            source("app"),
            source("gone"),
            source("other/app2"),
            kustomization("k", "app"),
        ],
    );
    rig.notice(main("a", "b"));
    let feed = Feed {
        kind: GIT,
        namespace: Some("default".into()),
    };
    rig.engine.listing(&feed);
    rig.edit(GIT, "app", json!({}));
    rig.engine.listed(&feed, rig.now());
    rig.poll();
    let left = kinds::all()
        .flat_map(|kind| rig.engine.view().list(kind, None))
        .map(|object| object.key.name());
    assert_eq!(Vec::from_iter(left), vec!["app", "app2", "k"]);
    assert_eq!(rig.asked("app"), vec![0, 0]);
}

#[test]
fn a_large_repository_leaves_a_place_for_a_small_one() {
    let mut rig = Rig::new("", &[many("big", 100), vec![source("app")]].concat());
    rig.landing = false;
    rig.notice(push("big", "", "", ""));
    assert_eq!(rig.patches.len(), limits::PATCHES);
    rig.notice(main("a", "b"));
    assert_eq!(rig.patches.len(), limits::PATCHES + 1);
    assert_eq!(rig.asked("app").len(), 1);
}

#[test]
fn a_flood_is_merged_without_starving_itself_or_another_push() {
    let mut rig = Rig::new("", &[source("app"), source("quiet")]);
    let quiet = rig.notice(push("quiet", "main", "a", "b"));
    let first = rig.notice(main("a", "0001"));
    for n in 2..3000 {
        rig.until(n);
        rig.notice(main(&format!("{:04}", n - 1), &format!("{n:04}")));
        assert!(rig.engine.open_pushes() <= limits::PUSHES_PER_LANE + 1);
    }
    rig.fetch("app", "2000");
    rig.keep_fetching("2999", 4000);
    rig.fetch("quiet", "b");
    assert_eq!(rig.asked("app"), [0, 1000, 2000, 3000]);
    let outcomes = [quiet, first, Id(1500), Id(rig.last_push)].map(|id| rig.finished[&id].outcome);
    assert_eq!(
        outcomes,
        [
            Outcome::Applied,
            Outcome::Superseded,
            Outcome::Merged,
            Outcome::Applied
        ]
    );
    assert_eq!(rig.finished.len(), 3000);
}

#[test]
fn a_push_that_a_flood_over_many_repositories_crowds_out_is_caught_up_on() {
    let others = Vec::from_iter((0..limits::PUSHES).map(|n| format!("other{n}")));
    let mut rig = Rig::new(
        "",
        &Vec::from_iter(
            others
                .iter()
                .map(|name| source(name))
                .chain([source("app")]),
        ),
    );
    let id = rig.notice(main("a", "b"));
    rig.until(500);
    others
        .iter()
        .for_each(|name| _ = rig.notice(push(name, "", "", "")));
    assert_eq!(rig.engine.open_pushes(), limits::PUSHES);
    assert_eq!(rig.finished[&id].outcome, Outcome::Merged);
    assert_eq!(rig.asked("app"), [0, 500]);
}

#[test]
fn catch_up_keeps_pace_with_flux_and_yields_to_pushes() {
    let mut rig = Rig::new("", &[many("old", 3), many("big", 20)].concat());
    rig.engine
        .base
        .catch_up
        .todo
        .extend((0..3).map(|n| key(GIT, &format!("old{n}"))));
    rig.until(10);
    rig.fetch("old0", "a");
    rig.until(1000);
    rig.landing = false;
    rig.notice(push("big", "", "", ""));
    rig.until(5000);
    assert_eq!(
        [rig.asked("old0"), rig.asked("old1"), rig.asked("old2")],
        [vec![0], vec![50], vec![]]
    );
    for n in 2..22 {
        rig.patched(&rig.patches[n].key.clone(), Ok(()));
    }
    assert_eq!(rig.patches.last().unwrap().key.name(), "old2");
}

#[test]
fn catch_up_reports_only_what_it_found_itself() {
    let mut rig = Rig::new("", &[source("app"), source("moved"), source("still")]);
    rig.engine
        .base
        .catch_up
        .todo
        .extend(["app", "moved", "still"].map(|name| key(GIT, name)));
    rig.until(5000);
    rig.notice(main("a", "b"));
    [("app", "b"), ("moved", "b"), ("still", "a"), ("still", "b")]
        .iter()
        .for_each(|(name, found)| rig.fetch(name, found));
    let found = rig
        .rollouts
        .iter()
        .filter(|news| news.trigger == crate::report::news::Trigger::CatchUp);
    assert_eq!(
        BTreeSet::from_iter(found.map(|news| news.source.name())),
        ["moved"].into()
    );
}

#[test]
fn a_missed_push_is_caught_up_though_it_is_fetched_before_its_sources_turn() {
    let mut rig = Rig::new("", &[source("first"), source("second")]);
    rig.engine.catch_up();
    rig.until(10);
    assert!(rig.asked("second").is_empty());
    rig.fetch("second", "b");
    let last = rig.rollouts.last().unwrap();
    assert_eq!(
        (last.source.name(), last.trigger),
        ("second", crate::report::news::Trigger::CatchUp)
    );
}

#[test]
fn hung_catch_up_leaves_connections_for_a_push() {
    let mut rig = Rig::new("", &[many("old", 20), vec![source("app")]].concat());
    rig.landing = false;
    rig.engine
        .base
        .catch_up
        .todo
        .extend((0..20).map(|n| key(GIT, &format!("old{n}"))));
    rig.until(9000);
    rig.notice(main("a", "b"));
    assert_eq!(rig.asked("app"), [9000]);
}

#[test]
fn the_drain_sends_what_is_debounced_and_follows_it_until_fetched() {
    let mut rig = Rig::new("debounce: 5m", &[source("app")]);
    rig.notice(main("", "a"));
    rig.keep_fetching("a", 100);
    rig.notice(main("a", "b"));
    rig.engine.drain(rig.now());
    rig.keep_fetching("a", 250);
    assert_eq!(rig.asked("app"), vec![0, 100, 200]);
    assert!(!rig.engine.is_drained());
    rig.keep_fetching("b", 1000);
    assert!(rig.engine.is_drained());
}

#[test]
fn a_legacy_call_is_answered_when_handled_or_after_a_minute() {
    let mut rig = Rig::new("", &[source("app"), kustomization("k", "app")]);
    rig.engine.reconcile(Id(1), &key(GIT, "app"), rig.now());
    rig.engine
        .reconcile(Id(2), &key(KUSTOMIZATION, "k"), rig.now());
    rig.keep_fetching("", 59_999);
    assert_eq!([rig.answer(Id(1)), rig.answer(Id(2))], ["handled", "open"]);
    rig.until(60_000);
    assert_eq!(rig.answer(Id(2)), "timeout Timeout");
    assert_eq!(rig.patches.len(), 2);
}
