//! Edits to what someone has suspended.

use super::*;
use crate::testing::manifest;

const WEB: &str = "web_helm.toolkit.fluxcd.io_HelmRelease";

/// Kustomization `apps`, with release `web`, which is suspended and has this spec.
fn with_suspended_release(spec: Value, others: &[Value]) -> Rig {
    let web = owned_by("apps", manifest(release(), "web", spec, json!({})));
    let apps = managing("apps", &[WEB, "values__ConfigMap", "keys__Secret"]);
    let objects = [&[source("app"), apps, suspended(web)], others].concat();
    let mut rig = Rig::settled("", &objects);
    rig.pause(10_000);
    rig
}

/// Pushes a commit, during whose pass this happens.
fn push_with(rig: &mut Rig, (before, commit): (&str, &str), edit: impl Fn(&mut Rig)) -> Id {
    let id = rig.wait(main(before, commit));
    rig.fetch("app", commit);
    rig.begin("apps", commit);
    edit(rig);
    rig.apply("apps", commit);
    rig.pause(2000);
    id
}

fn edit_web(rig: &mut Rig) {
    rig.edit(release(), "web", generation(2));
}

#[test]
fn an_edit_fails_later_commits_warn_and_it_is_applied_once_the_release_is_resumed() {
    let mut rig = with_suspended_release(json!({}), &[]);
    let before = push_with(&mut rig, ("a", "b"), |_| {});
    assert_eq!(rig.answer(before), "applied");
    assert!(rig.warnings(before).is_empty());

    let edit = push_with(&mut rig, ("b", "c"), edit_web);
    assert_eq!(rig.answer(edit), "failed Suspended");
    assert!(rig.message(edit).starts_with("HelmRelease default/web"));
    let readme = push_with(&mut rig, ("c", "d"), |_| {});
    assert_eq!(rig.answer(readme), "applied");
    assert_eq!(rig.warnings(readme), ["Suspended"]);

    let statuses = |rig: &Rig| ["b", "c", "d"].map(|commit| rig.status(commit));
    assert_eq!(statuses(&rig), ["applied", "failed Suspended", "applied"]);
    rig.restart();
    rig.settle();
    assert_eq!(statuses(&rig), ["applied", "failed Suspended", "applied"]);

    let resumed = with(generation(3), json!({"spec": {"suspend": false}}));
    rig.edit(release(), "web", resumed);
    assert_eq!(rig.status("c"), "accepted");
    rig.end_pass(release(), "web", "", json!({}));
    rig.pause(2000);
    assert_eq!(statuses(&rig), ["applied"; 3]);
    assert!(rig.asked("web").is_empty());
}

#[test]
fn an_edit_that_fails_once_the_release_is_resumed_is_still_its_commits_failure() {
    let mut rig = with_suspended_release(json!({}), &[]);
    push_with(&mut rig, ("a", "b"), edit_web);
    push_with(&mut rig, ("b", "c"), |_| {});
    let resumed = with(generation(3), json!({"spec": {"suspend": false}}));
    rig.edit(release(), "web", resumed);
    let fail = |rig: &mut Rig, _: &Key| rig.end_pass(release(), "web", "UpgradeFailed", json!({}));
    fail(&mut rig, &key(release(), "web"));
    rig.keep_answering(rig.ms + 20_000, fail);
    assert_eq!(
        [rig.status("b"), rig.status("c")],
        ["failed UpgradeFailed", "applied"]
    );
}

#[test]
fn an_edit_is_found_though_no_process_saw_it_or_its_watch_was_ahead_of_the_sources() {
    let mut rig = with_suspended_release(json!({}), &[]);
    rig.stop();
    rig.fetch("app", "b");
    edit_web(&mut rig);
    rig.apply("apps", "b");
    rig.restart();
    rig.keep_answering(rig.ms + 5000, Rig::echo);
    assert_eq!(rig.status("b"), "failed Suspended");

    let mut rig = with_suspended_release(json!({}), &[]);
    let id = rig.wait(main("a", "b"));
    // The source has moved on, so each write of its record is refused.
    rig.written = Some(crate::model::Written::Conflict);
    edit_web(&mut rig);
    rig.pause(500);
    rig.written = Some(crate::model::Written::Done);
    rig.fetch("app", "b");
    rig.apply("apps", "b");
    rig.pause(5000);
    assert_eq!(rig.answer(id), "failed Suspended");
}

#[test]
fn neither_to_suspend_a_release_nor_an_edit_by_hand_fails_a_commit() {
    let web = owned_by("apps", manifest(release(), "web", json!({}), json!({})));
    let mut rig = Rig::settled("", &[source("app"), managing("apps", &[WEB]), web]);
    let suspend = |rig: &mut Rig| rig.edit(release(), "web", suspended(generation(2)));
    let id = push_with(&mut rig, ("a", "b"), suspend);
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.warnings(id), ["Suspended"]);

    rig.edit(release(), "web", generation(3));
    rig.pause(1500);
    let id = push_with(&mut rig, ("b", "c"), |_| {});
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn new_values_in_a_config_map_fail_and_a_secret_that_may_be_new_is_a_warning() {
    let from = json!([{"kind": "ConfigMap", "name": "values"}, {"kind": "Secret", "name": "keys"}]);
    let values = config_map("values", "apps");
    let mut rig =
        with_suspended_release(json!({"valuesFrom": from}), std::slice::from_ref(&values));
    let build = |rig: &mut Rig| {
        let status = built("new", "b", SUCCEEDED);
        rig.edit(KUSTOMIZATION, "apps", json!({"status": status}));
    };
    let id = push_with(&mut rig, ("a", "b"), build);
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.warnings(id), ["Suspended"]);

    let id = push_with(&mut rig, ("b", "c"), |rig| rig.put(values.clone()));
    assert_eq!(rig.answer(id), "failed Suspended");
}

#[test]
fn a_new_chart_or_a_new_ref_for_a_suspended_user_fails() {
    let oci = kinds::named("OCIRepository").unwrap();
    let spec = json!({"url": "oci://registry.test/web", "ref": {"tag": "1"}});
    let artifact = |tag: &str| json!({"artifact": {"revision": format!("{tag}@sha256:{tag}")}});
    let chart = owned_by("apps", manifest(oci, "chart", spec, artifact("1")));
    let from = json!({"kind": "OCIRepository", "name": "chart"});
    let folder = manifest(
        KUSTOMIZATION,
        "folder",
        json!({"sourceRef": from}),
        json!({}),
    );
    let others = [chart, suspended(folder)];
    let mut rig = with_suspended_release(json!({"chartRef": from}), &others);
    let id = push_with(&mut rig, ("a", "b"), |rig| {
        rig.edit(
            oci,
            "chart",
            with(generation(2), json!({"spec": {"ref": {"tag": "2"}}})),
        );
        rig.end_pass(oci, "chart", "", artifact("2"));
    });
    assert_eq!(rig.targets(id)[..2], ["folder failed", "web failed"]);
}

#[test]
fn a_generated_artifact_is_new_to_a_suspended_user_only_if_its_content_is() {
    let kind = |name| kinds::named(name).unwrap();
    let artifact = |commit: &str, digest: &str| json!({"artifact": {"revision": revision(commit), "digest": digest}});
    let from = |kind: &str| json!({"sourceRef": {"kind": kind, "name": "cut"}});
    let sources = json!({"sources": [{"kind": "GitRepository", "name": "app"}]});
    let objects = [
        source("app"),
        manifest(kind("ArtifactGenerator"), "cut", sources, json!({})),
        manifest(
            kind("ExternalArtifact"),
            "cut",
            from("ArtifactGenerator"),
            artifact("a", "1"),
        ),
        suspended(manifest(
            KUSTOMIZATION,
            "web",
            from("ExternalArtifact"),
            json!({}),
        )),
    ];
    for (digest, answer) in [("1", "applied"), ("2", "failed Suspended")] {
        let mut rig = Rig::settled("", &objects);
        let id = rig.wait(main("a", "b"));
        rig.fetch("app", "b");
        rig.edit(
            kind("ExternalArtifact"),
            "cut",
            json!({"status": artifact("b", digest)}),
        );
        rig.keep_answering(5000, Rig::echo);
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn only_that_names_a_suspended_object_is_no_success() {
    let paused = suspended(kustomization("paused", "app"));
    for name in ["web", "paused"] {
        let mut rig = with_suspended_release(json!({}), std::slice::from_ref(&paused));
        let only = vec![name.parse().unwrap()];
        let id = rig.wait(Push {
            only,
            ..main("a", "b")
        });
        let other = rig.wait(main("a", "b"));
        rig.keep_fetching("b", rig.ms + 2000);
        rig.apply("apps", "b");
        assert_eq!(rig.answer(id), "failed Suspended", "{name}");
        assert_eq!(rig.answer(other), "applied", "{name}");
    }
}

#[test]
fn a_generator_that_is_disabled_by_its_annotation_is_suspended() {
    let kind = kinds::named("ArtifactGenerator").unwrap();
    let spec = json!({
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": "app"}],
        "artifacts": [{"copy": [{"from": "@repo/web/**"}]}],
    });
    let annotations = json!({"source.extensions.fluxcd.io/reconcile": "Disabled"});
    let generator = with(
        manifest(kind, "cut", spec, json!({})),
        json!({"metadata": {"annotations": annotations}}),
    );
    for (push, answer, warnings) in [
        (main("a", "b"), "applied", 1),
        (touching("a", "b", &["README.md"]), "applied", 0),
        (touching("a", "b", &["web/a.yaml"]), "failed Suspended", 0),
    ] {
        let objects = [source("app"), generator.clone(), kustomization("k", "app")];
        let mut rig = Rig::settled("", &objects);
        let id = rig.wait(push);
        rig.fetch("app", "b");
        rig.apply("k", "b");
        assert_eq!(rig.answer(id), answer);
        assert_eq!(rig.warnings(id).len(), warnings);
        assert!(rig.asked("cut").is_empty());

        // To enable it starts no pass, and no field of its status says what it lacks.
        rig.edit(kind, "cut", json!({"metadata": {"annotations": null}}));
        rig.pause(5000);
        assert_eq!(rig.status("b"), "accepted");
        rig.keep_answering(rig.ms + 5000, Rig::echo);
        assert_eq!(rig.status("b"), "applied");
    }
}
