//! What comes after a failure: a fix, a rerun, or Flux's own retry.

use super::*;
use crate::testing::manifest;

#[test]
fn a_chart_that_turns_ready_before_it_names_the_fix_has_not_applied_the_broken_commit() {
    let kind = kinds::named("HelmChart").unwrap();
    let taken = |commit: &str| json!({"observedSourceArtifactRevision": revision(commit)});
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": "app"}});
    let status = with(taken("a"), json!({"artifact": {"revision": "1.0.0"}}));
    let (mut rig, id) = Rig::fetched("", &[manifest(kind, "web", spec, status)]);
    let fail = |rig: &mut Rig| rig.end_pass(kind, "web", "InvalidChartReference", taken("b"));
    fail(&mut rig);
    rig.keep_answering(20_000, |rig, _| fail(rig));
    assert_eq!(rig.answer(id), "failed InvalidChartReference");

    rig.fetch("app", "c");
    rig.end_pass(kind, "web", "", taken("c"));
    assert_eq!(
        [rig.status("b"), rig.status("c")],
        ["superseded", "applied"]
    );
}

/// Generator `cut` has failed on `b`, and Kustomization `leaf` still has what it made of `a`.
fn failed_generator() -> (Rig, Kind) {
    let kind = kinds::named("ArtifactGenerator").unwrap();
    let spec = json!({"sources": [{"kind": "GitRepository", "name": "app"}]});
    let generator = manifest(kind, "cut", spec, generated("a"));
    let artifact = manifest(
        kinds::named("ExternalArtifact").unwrap(),
        "part",
        json!({"sourceRef": {"kind": "ArtifactGenerator", "name": "cut"}}),
        json!({"artifact": {"revision": revision("a"), "digest": "a"}}),
    );
    let on_artifact = json!({"spec": {"sourceRef": {"kind": "ExternalArtifact"}}});
    let leaf = with(kustomization("leaf", "part"), on_artifact);
    let (mut rig, id) = Rig::fetched("", &[generator, artifact, leaf]);
    rig.keep_answering(20_000, |rig, _| {
        rig.end_pass(kind, "cut", "BuildFailed", json!({}));
    });
    assert_eq!(rig.answer(id), "failed BuildFailed");
    (rig, kind)
}

fn generated(digest: &str) -> Value {
    let part = key(GIT, "part");
    json!({"inventory": [{"namespace": part.namespace(), "name": "part", "digest": digest}]})
}

/// The first of the two writes that end a good pass.
fn turn_ready(rig: &mut Rig, kind: Kind, name: &str) {
    let conditions = json!([{"type": "Ready", "status": "True"}]);
    rig.edit(kind, name, json!({"status": {"conditions": conditions}}));
}

#[test]
fn a_generator_that_is_ready_on_a_fix_which_we_have_not_seen_is_followed_to_its_artifact() {
    let (mut rig, kind) = failed_generator();
    turn_ready(&mut rig, kind, "cut");
    rig.pause(500);
    assert_eq!(rig.announced(), ["app failed BuildFailed"]);

    rig.edit(kind, "cut", json!({"status": generated("c")}));
    let artifact = json!({"artifact": {"revision": revision("c"), "digest": "c"}});
    let artifact_kind = kinds::named("ExternalArtifact").unwrap();
    rig.edit(artifact_kind, "part", json!({"status": artifact}));
    rig.pause(500);
    assert_eq!(rig.announced(), ["app failed BuildFailed"]);

    rig.apply("leaf", "c");
    rig.pause(500);
    assert_eq!(rig.announced(), ["app failed BuildFailed", "app applied"]);
}

#[test]
fn a_generator_that_recovers_with_nothing_new_is_asked_once_however_long_it_has_failed() {
    for failing_for in [0, 7_200_000] {
        let (mut rig, kind) = failed_generator();
        rig.pause(failing_for);
        rig.patches.clear();
        turn_ready(&mut rig, kind, "cut");
        rig.keep_answering(rig.ms + 20_000, Rig::echo);
        assert_eq!(rig.asked("cut").len(), 1);
        assert_eq!(rig.announced(), ["app failed BuildFailed", "app applied"]);
    }
}

#[test]
fn a_rerun_does_not_wait_for_a_failed_object_that_was_suspended_or_deleted() {
    for is_deleted in [false, true] {
        let (mut rig, id) = Rig::fetched("", &[kustomization("web", "app")]);
        rig.begin("web", "b");
        rig.fail("web", "BuildFailed");
        rig.keep_answering(20_000, |rig, _| rig.fail("web", "BuildFailed"));
        assert_eq!(rig.answer(id), "failed BuildFailed");

        if is_deleted {
            rig.delete(&key(KUSTOMIZATION, "web"));
        } else {
            rig.edit(KUSTOMIZATION, "web", json!({"spec": {"suspend": true}}));
        }
        let rerun = rig.wait(main("a", "b"));
        rig.keep_fetching("b", 25_000);
        assert_eq!(rig.answer(rerun), "failed BuildFailed", "{is_deleted}");
    }
}

/// Kustomization `apps`, with release `web` and the Secret that has its values.
fn values_in_a_secret() -> [Value; 2] {
    let spec = json!({"valuesFrom": [{"kind": "Secret", "name": "values"}]});
    let web = manifest(release(), "web", spec, json!({}));
    let ids = ["web_helm.toolkit.fluxcd.io_HelmRelease", "values__Secret"];
    [managing("apps", &ids), owned_by("apps", web)]
}

fn stall(rig: &mut Rig, values: &str) {
    let ready = json!({"type": "Ready", "status": "False", "reason": "UpgradeFailed"});
    let conditions = json!([ready, {"type": "Stalled", "status": "True"}]);
    let status = json!({"conditions": conditions, "lastAttemptedConfigDigest": values});
    rig.edit(release(), "web", json!({"status": status}));
    rig.echo(&key(release(), "web"));
}

#[test]
fn other_broken_values_are_a_new_failure_though_we_see_it_before_their_owners_pass() {
    let (mut rig, id) = Rig::fetched("", &values_in_a_secret());
    rig.apply("apps", "b");
    rig.keep_answering(20_000, |rig, _| stall(rig, "bad"));
    assert_eq!(rig.answer(id), "failed UpgradeFailed");

    let next = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.begin("apps", "c");
    stall(&mut rig, "worse");
    rig.pause(2000);
    rig.apply("apps", "c");
    rig.keep_answering(40_000, |rig, _| stall(rig, "worse"));
    assert_eq!(rig.answer(next), "failed UpgradeFailed");
}

#[test]
fn a_fix_in_a_secret_does_not_fail_what_waits_for_its_owners_health_check() {
    let [apps, web] = values_in_a_secret();
    let (mut rig, id) = Rig::fetched("", &[apps, web, depending("next", "apps")]);
    rig.fail("next", "DependencyNotReady");
    rig.check_health("apps", "b");
    stall(&mut rig, "bad");
    rig.keep_answering(20_000, |rig, asked| match asked.name() {
        "web" => stall(rig, "bad"),
        _ => rig.echo(asked),
    });
    assert_eq!(rig.answer(id), "failed UpgradeFailed");

    let fix = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.begin("apps", "c");
    rig.check_health("apps", "c");
    rig.pause(2000);
    assert_eq!(rig.answer(fix), "open");

    rig.end_pass(release(), "web", "", json!({}));
    rig.apply("apps", "c");
    rig.keep_answering(40_000, |rig, asked| match asked.name() {
        "next" => rig.apply("next", "c"),
        _ => rig.echo(asked),
    });
    assert_eq!(rig.answer(fix), "applied");
}

#[test]
fn a_pass_that_found_its_source_fetching_again_proves_no_failure() {
    let (mut rig, id) = Rig::fetched("", &[kustomization("web", "app")]);
    rig.begin("web", "b");
    rig.fail("web", "ReconciliationFailed");
    rig.pause(1500);
    assert!(rig.is_asked(&key(KUSTOMIZATION, "web")));

    let conditions = json!([{"type": "Ready", "status": "Unknown"}]);
    let lost = json!({"status": {"artifact": null, "conditions": conditions}});
    rig.edit(GIT, "app", lost);
    let starved = ("ArtifactFailed", "Source artifact not found");
    rig.end_pass_saying(KUSTOMIZATION, "web", starved, json!({}));
    rig.pause(2000);
    assert_eq!(rig.answer(id), "open");

    rig.fetch("app", "b");
    rig.keep_answering(20_000, |rig, _| rig.apply("web", "b"));
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_fix_to_a_failed_and_suspended_release_fails_for_that_and_supersedes_once_it_is_resumed() {
    let spec =
        |number: u8, suspend: bool| with(generation(number), json!({"spec": {"suspend": suspend}}));
    let (mut rig, id) = Rig::fetched("", &values_in_a_secret());
    rig.apply("apps", "b");
    rig.keep_answering(20_000, |rig, _| stall(rig, "bad"));
    assert_eq!(rig.answer(id), "failed UpgradeFailed");
    rig.edit(release(), "web", spec(2, true));

    let fix = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.begin("apps", "c");
    rig.edit(release(), "web", spec(3, true));
    rig.apply("apps", "c");
    rig.pause(2000);
    assert_eq!(rig.answer(fix), "failed Suspended");
    assert_eq!(rig.status("b"), "failed UpgradeFailed");

    rig.edit(release(), "web", spec(4, false));
    rig.end_pass(release(), "web", "", json!({}));
    rig.keep_answering(40_000, Rig::echo);
    assert_eq!(
        [rig.status("b"), rig.status("c")],
        ["superseded", "applied"]
    );
}
