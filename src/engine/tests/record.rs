//! The record on a source: what is stored, what a new process makes of it, and when it is written.

use super::*;
use crate::{kinds::record::ANNOTATION, model::Written};

/// What `broken` leaves, in format 1. Clusters hold records like it, so every later version must
/// read this text in the same way, digests included.
const FORMAT_1: &str = r#"{
  "format": 1,
  "uid": "00000000-0000-0000-0000-000000000000",
  "follows": "git.test/app branch main",
  "revisions": [
    {"revision": "main@sha1:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"},
    {"revision": "main@sha1:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"},
    {"revision": "main@sha1:cccccccccccccccccccccccccccccccccccccccc"}
  ],
  "entries": {
    "Kustomization/default/leaf": {
      "resourceVersion": "18",
      "fingerprint": "9fbc2ed78c794065",
      "holds": [1],
      "failed": {"reason": "BuildFailed", "spec": "bab4e418c21a35a3", "since": 1, "final": true}
    }
  }
}"#;

/// Commit `b` has been applied by `apps`, and has edited its child `leaf`.
fn edited() -> (Rig, Id) {
    let leaf = owned_by("apps", kustomization("leaf", "lib"));
    let (mut rig, id) = Rig::fetched("", &[source("lib"), kustomization("apps", "app"), leaf]);
    rig.edit(KUSTOMIZATION, "leaf", generation(2));
    rig.apply("apps", "b");
    (rig, id)
}

fn keep_failing(rig: &mut Rig, ms: u64) {
    rig.fail("leaf", "BuildFailed");
    rig.keep_answering(rig.ms + ms, |rig, _| rig.fail("leaf", "BuildFailed"));
}

/// Commit `b` has broken `leaf`, and `c` has changed nothing.
fn broken() -> Rig {
    let (mut rig, _) = edited();
    keep_failing(&mut rig, 10_000);
    rig.fetch("app", "c");
    rig.apply("apps", "c");
    rig.pause(10_000);
    rig
}

/// A new process finds this text as the record of `broken`.
fn restarted_with(text: &str) -> Rig {
    let mut rig = broken();
    rig.stop();
    let annotations = json!({"metadata": {"annotations": {ANNOTATION: text}}});
    rig.store(with(rig.objects[&key(GIT, "app")].clone(), annotations));
    rig.restart();
    keep_failing(&mut rig, 10_000);
    rig
}

fn parsed(rig: &Rig) -> Value {
    serde_json::from_str(rig.record("app").as_str().unwrap()).unwrap()
}

fn sample() -> Value {
    serde_json::from_str(FORMAT_1).unwrap()
}

#[test]
fn what_is_written_is_format_1() {
    assert_eq!(parsed(&broken()), sample());
}

#[test]
fn a_record_of_format_1_gives_a_new_process_each_commits_verdict() {
    let rig = restarted_with(FORMAT_1);
    let verdicts = ["a", "b", "c"].map(|commit| rig.status(commit));
    assert_eq!(verdicts, ["applied", "failed BuildFailed", "applied"]);
    assert_eq!(rig.record("app"), FORMAT_1);
    assert!(rig.asked("leaf").iter().all(|ms| *ms < 10_000));
}

#[test]
fn a_record_that_cannot_be_trusted_excuses_nothing_and_is_replaced() {
    let edited = |patch: Value| with(sample(), patch).to_string();
    let entry = |patch: Value| edited(json!({"entries": {"Kustomization/default/leaf": patch}}));
    for text in [
        String::new(),
        "null".into(),
        FORMAT_1[..FORMAT_1.len() / 2].into(),
        "[".repeat(1000),
        FORMAT_1.to_owned() + &" ".repeat(limits::RECORD),
        edited(json!({"format": 0})),
        edited(json!({"uid": "11111111-1111-1111-1111-111111111111"})),
        edited(json!({"follows": "git.test/app branch next"})),
        edited(json!({"revisions": []})),
        edited(json!({"revisions": vec![&sample()["revisions"][0]; 33]})),
        edited(json!({"entries": {"leaf": sample()["entries"]["Kustomization/default/leaf"]}})),
        entry(json!({"holds": [3]})),
        entry(json!({"fingerprint": "not hex"})),
        entry(json!({"failed": {"since": 3}})),
    ] {
        let rig = restarted_with(&text);
        let case = &text[..text.len().min(700)];
        assert_eq!(rig.status("c"), "failed BuildFailed", "{case}");
        assert_eq!(rig.live("app").warnings[0].reason, "FoundFailing", "{case}");
        let present = json!([{"revision": revision("c"), "found": true}]);
        assert_eq!(parsed(&rig)["revisions"], present, "{case}");
    }
}

#[test]
fn a_record_of_a_later_format_excuses_nothing_and_is_left_alone() {
    let later = with(sample(), json!({"format": 2})).to_string();
    let rig = restarted_with(&later);
    assert_eq!(rig.status("c"), "failed BuildFailed");
    assert_eq!(rig.record("app"), later);
}

#[test]
fn a_failure_is_told_once_it_is_recorded() {
    let (mut rig, id) = edited();
    rig.pause(2000);
    rig.written = None;
    keep_failing(&mut rig, 3000);
    assert_eq!([rig.answer(id), rig.status("b")], ["open", "accepted"]);
    rig.written = Some(Written::Done);
    rig.poll();
    rig.pause(1000);
    assert_eq!(rig.answer(id), "failed BuildFailed");
    assert_eq!(parsed(&rig)["entries"].as_object().unwrap().len(), 1);
}

#[test]
fn a_failure_that_cannot_be_recorded_is_told_all_the_same() {
    for written in [None, Some(Written::Failed(forbidden()))] {
        let (mut rig, id) = edited();
        rig.written = written;
        keep_failing(&mut rig, 10_000);
        assert_eq!(rig.answer(id), "failed BuildFailed");
    }
}

#[test]
fn an_entry_that_a_new_revision_has_overtaken_excuses_nothing() {
    let (mut rig, _) = edited();
    rig.pause(2000);
    rig.written = None;
    keep_failing(&mut rig, 3000);
    rig.fetch("app", "c");
    rig.written = Some(Written::Done);
    rig.apply("apps", "c");
    keep_failing(&mut rig, 10_000);
    assert_eq!(rig.status("c"), "failed BuildFailed");
    let entry = &parsed(&rig)["entries"]["Kustomization/default/leaf"];
    assert_eq!(entry["holds"], json!([1, 2]));
}

#[test]
fn it_is_written_at_most_once_a_second_and_not_at_rest() {
    let mut rig = Rig::settled("", &[source("app"), kustomization("k", "app")]);
    for number in 0..100 {
        let commit = format!("{number:04}");
        rig.fetch("app", &commit);
        rig.pause(50);
        rig.apply("k", &commit);
        rig.pause(50);
    }
    rig.pause(2000);
    let times = rig.write_times.clone();
    assert!(times.windows(2).all(|pair| pair[1] >= pair[0] + 1000));
    let revisions = parsed(&rig)["revisions"].as_array().unwrap().clone();
    assert_eq!(revisions.len(), 32);
    assert_eq!(revisions[31], json!({"revision": revision("0099")}));

    for _ in 0..10 {
        rig.apply("k", "0099");
        rig.pause(60_000);
    }
    assert_eq!(rig.write_times, times);
}

#[test]
fn the_entries_are_capped_and_what_has_none_still_counts_in_a_new_process() {
    let name = |number: usize| format!("{number:03}-{}", "n".repeat(249));
    let names = Vec::from_iter((0..limits::ENTRIES + 10).map(name));
    let objects = Vec::from_iter(names.iter().map(|name| kustomization(name, "app")));
    let (mut rig, id) = Rig::fetched("", &objects);
    for name in &names {
        rig.begin(name, "b");
        rig.fail(name, "BuildFailed");
    }
    let fail = |rig: &mut Rig, asked: &Key| rig.fail(asked.name(), "BuildFailed");
    rig.keep_answering(20_000, fail);
    assert_eq!(rig.answer(id), "failed BuildFailed");
    let entries = parsed(&rig)["entries"].as_object().unwrap().len();
    assert_eq!(entries, limits::ENTRIES);
    assert!(rig.record("app").as_str().unwrap().len() <= limits::RECORD);

    rig.restart();
    rig.keep_answering(40_000, fail);
    assert_eq!(rig.live("app").counts[&State::Failed], names.len());
}

#[test]
fn another_replicas_entry_excuses_no_revision_that_it_has_missed_or_abandoned() {
    let [b, c] = ["b", "c"].map(|commit| json!({"revision": revision(commit)}));
    let abandoned = with(b, json!({"abandoned": true}));
    for (revisions, verdict) in [
        (vec![&c], "failed BuildFailed"),
        (vec![&abandoned, &c], "ignored SourceChanged"),
    ] {
        let (mut rig, _) = edited();
        rig.fetch("app", "c");
        rig.apply("apps", "c");
        keep_failing(&mut rig, 10_000);
        let last = revisions.len() - 1;
        let entry = json!({"holds": [last], "failed": {"since": last}});
        let theirs =
            json!({"revisions": revisions, "entries": {"Kustomization/default/leaf": entry}});
        let annotations = json!({ANNOTATION: with(parsed(&rig), theirs).to_string()});
        rig.edit(
            GIT,
            "app",
            json!({"metadata": {"annotations": annotations}}),
        );
        rig.pause(10_000);
        assert_eq!(rig.status("b"), verdict);
    }
}

#[test]
fn an_entry_that_has_outlived_its_failure_does_not_excuse_the_same_one_again() {
    let from = json!([{"kind": "ConfigMap", "name": "settings"}]);
    let reads = json!({"spec": {"postBuild": {"substituteFrom": from}}});
    let objects = [
        source("lib"),
        managing("apps", &["settings__ConfigMap"]),
        config_map("settings", "apps"),
        owned_by("apps", with(kustomization("web", "lib"), reads)),
    ];
    let (mut rig, _) = Rig::fetched("", &objects);
    let give_values = |rig: &mut Rig, commit: &str, digest: &str, reason: &str| {
        rig.fetch("app", commit);
        rig.put(config_map("settings", "apps"));
        rig.apply("apps", commit);
        rig.begin("web", "a");
        rig.end_pass(KUSTOMIZATION, "web", reason, built(digest, "a", reason));
    };
    give_values(&mut rig, "b", "bad", "HealthCheckFailed");
    rig.pause(10_000);
    assert_eq!(rig.status("b"), "failed HealthCheckFailed");

    rig.written = None;
    give_values(&mut rig, "c", "good", "");
    assert_eq!(rig.status("c"), "applied");
    let web = rig
        .live("app")
        .targets
        .into_iter()
        .find(|it| it.key.name() == "web");
    assert_eq!(web.unwrap().changed, Some(true));
    give_values(&mut rig, "d", "bad", "HealthCheckFailed");
    rig.written = Some(Written::Done);
    rig.poll();
    rig.pause(10_000);
    assert_eq!(rig.status("d"), "failed HealthCheckFailed");
}

#[test]
fn a_broken_commit_is_superseded_by_its_fix_and_not_by_one_in_between() {
    let mut rig = broken();
    rig.fetch("app", "d");
    rig.edit(KUSTOMIZATION, "leaf", generation(3));
    rig.apply("apps", "d");
    rig.apply("leaf", "a");
    rig.pause(10_000);
    for _ in 0..2 {
        let live = rig.live_for(main("", "b"));
        assert_eq!(live.outcome, Outcome::Superseded);
        assert_eq!(live.revision.unwrap().as_str(), revision("d"));
        rig.restart();
    }
}

/// `leaf`'s source is failing and has lost its artifact, which a new process has never seen. Commit
/// `d` comes before that process has written anything.
fn restarted_without_an_artifact() -> Rig {
    let mut rig = broken();
    rig.end_pass(GIT, "lib", "GitOperationFailed", json!({"artifact": null}));
    starve(&mut rig);
    rig.pause(10_000);
    rig.written = None;
    rig.restart();
    rig.fetch("app", "d");
    rig.written = Some(Written::Done);
    rig
}

fn starve(rig: &mut Rig) {
    let why = ("ArtifactFailed", "Source artifact not found");
    rig.end_pass_saying(KUSTOMIZATION, "leaf", why, json!({}));
}

fn keep_starving(rig: &mut Rig) {
    rig.keep_answering(rig.ms + 20_000, |rig, asked| match asked.name() {
        "lib" => rig.end_pass(GIT, "lib", "GitOperationFailed", json!({})),
        _ => starve(rig),
    });
}

#[test]
fn an_artifact_that_was_lost_before_a_restart_changes_no_fingerprint() {
    let mut rig = restarted_without_an_artifact();
    rig.apply("apps", "d");
    keep_starving(&mut rig);
    assert_eq!(rig.status("d"), "applied");
    assert!(rig.status("b").starts_with("failed"));
}

#[test]
fn an_edit_counts_though_the_artifact_is_lost() {
    let mut rig = restarted_without_an_artifact();
    rig.edit(KUSTOMIZATION, "leaf", generation(3));
    rig.apply("apps", "d");
    starve(&mut rig);
    keep_starving(&mut rig);
    assert!(rig.status("d").starts_with("failed"));
}

#[test]
fn only_another_artifact_in_place_of_a_lost_one_counts() {
    for (found, verdict) in [("a", "applied"), ("z", "failed BuildFailed")] {
        let mut rig = restarted_without_an_artifact();
        rig.fetch("lib", found);
        rig.apply("apps", "d");
        rig.begin("leaf", found);
        keep_failing(&mut rig, 20_000);
        assert_eq!(rig.status("d"), verdict);
    }
}
