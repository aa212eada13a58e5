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
