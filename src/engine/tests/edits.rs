//! What a push's `paths` add to its verdict.

use super::*;
use crate::testing::manifest;

fn at(name: &str, path: &str) -> Value {
    with(kustomization(name, "app"), json!({"spec": {"path": path}}))
}

fn chart_kind() -> Kind {
    kinds::named("HelmChart").unwrap()
}

fn packaged(version: &str, commit: &str) -> Value {
    json!({"artifact": {"revision": version}, "observedSourceArtifactRevision": revision(commit)})
}

/// A chart in `charts/web` of source `app`.
fn chart(strategy: &str) -> Value {
    let spec = json!({
        "chart": "./charts/web",
        "valuesFiles": ["sites/prod.yaml"],
        "reconcileStrategy": strategy,
        "sourceRef": {"kind": "GitRepository", "name": "app"},
    });
    manifest(chart_kind(), "chart", spec, packaged("1.0.0", "a"))
}

/// As `outcome Reason, Warning`.
fn summary(rig: &Rig, id: Id) -> String {
    [&[&*rig.answer(id)], &rig.warnings(id)[..]]
        .concat()
        .join(", ")
}

#[test]
fn an_edit_in_a_suspended_folder_fails_and_one_that_may_be_its_base_warns() {
    let objects = [
        source("app"),
        suspended(at("paused", "./apps/")),
        at("inner", "apps/inner"),
        at("other", "other"),
    ];
    for (path, expected) in [
        ("apps/map.yaml", "failed Suspended"),
        ("apps/new\nline\u{fffd}", "failed Suspended"),
        ("apps/inner/map.yaml", "applied, Suspended"),
        ("base/map.yaml", "applied, Suspended"),
        ("base/app.env", "applied, Suspended"),
        ("apps/page.md", "applied, Suspended"),
        ("README.md", "applied"),
        ("apps-old/script.sh", "applied"),
        ("other/map.yaml", "applied"),
        (".github/workflows/ci.yaml", "applied"),
    ] {
        let mut rig = Rig::settled("", &objects);
        let id = rig.wait(touching("a", "b", &[path]));
        rig.fetch("app", "b");
        rig.apply("inner", "b");
        rig.apply("other", "b");
        assert_eq!(summary(&rig, id), expected, "{path}");
        let status = rig.live_for(touching("a", "b", &[path]));
        assert_eq!(rig::describe(&status), rig.answer(id), "{path}");
        // They belong to the question.
        assert_eq!(rig.announced(), ["app applied"], "{path}");
    }
}

#[test]
fn what_was_applied_before_it_was_suspended_stays_applied() {
    let mut rig = Rig::settled("", &[source("app"), at("web", "web"), at("k", "k")]);
    rig.fetch("app", "b");
    rig.apply("web", "b");
    rig.apply("k", "b");
    rig.edit(KUSTOMIZATION, "web", suspended(generation(2)));
    rig.fetch("app", "c");
    rig.apply("k", "c");
    let status = |commit| rig::describe(&rig.live_for(touching("", commit, &["web/map.yaml"])));
    assert_eq!([status("b"), status("c")], ["applied", "failed Suspended"]);
}

#[test]
fn an_edit_to_a_chart_fails_unless_its_version_is_new() {
    let template = "charts/web/templates/map.yaml";
    let metadata = "charts/web/Chart.yaml";
    let unchanged = "failed ChartVersionUnchanged";
    for (paths, version, expected) in [
        (&[template][..], "1.0.0", unchanged),
        (&["sites/prod.yaml"], "1.0.0", unchanged),
        (&[template, metadata], "1.0.0", unchanged),
        (&[template, metadata], "1.1.0", "applied"),
        // Flux has skipped the commit that raised it.
        (&[template], "1.1.0", "applied"),
        (
            &["charts/common/templates/_names.tpl"],
            "1.0.0",
            "applied, ChartVersionUnchanged",
        ),
        (&["charts/web/README.md"], "1.0.0", "applied"),
        (&["README.md", "apps/web.yaml"], "1.0.0", "applied"),
        (&[], "1.0.0", "applied"),
    ] {
        let mut rig = Rig::settled("", &[source("app"), chart("ChartVersion")]);
        let id = rig.wait(touching("a", "b", paths));
        rig.fetch("app", "b");
        assert_eq!(rig.answer(id), "open");
        rig.edit(
            chart_kind(),
            "chart",
            json!({"status": packaged(version, "b")}),
        );
        assert_eq!(summary(&rig, id), expected, "{paths:?}");
    }
}

#[test]
fn at_the_root_of_a_repository_code_is_no_edit() {
    let chart = with(chart("ChartVersion"), json!({"spec": {"chart": "./"}}));
    for (object, path, expected) in [
        (
            chart.clone(),
            "templates/map.yaml",
            "failed ChartVersionUnchanged",
        ),
        (
            chart.clone(),
            "files/app.json",
            "applied, ChartVersionUnchanged",
        ),
        (chart, "src/main.go", "applied"),
        (suspended(at("root", "")), "map.yaml", "failed Suspended"),
        (suspended(at("root", "")), "Makefile", "applied"),
        (suspended(at("root", "")), ".github/ci.yaml", "applied"),
    ] {
        let mut rig = Rig::settled("", &[source("app"), at("k", "k"), object]);
        let id = rig.wait(touching("a", "b", &[path]));
        rig.fetch("app", "b");
        rig.apply("k", "b");
        if rig.objects.contains_key(&key(chart_kind(), "chart")) {
            rig.edit(
                chart_kind(),
                "chart",
                json!({"status": packaged("1.0.0", "b")}),
            );
        }
        assert_eq!(summary(&rig, id), expected, "{path}");
    }
}

#[test]
fn a_new_process_tells_a_new_version_by_the_paths_and_a_later_version_mends_the_edit() {
    let mut rig = Rig::settled("", &[source("app"), chart("ChartVersion")]);
    rig.fetch("app", "b");
    rig.edit(
        chart_kind(),
        "chart",
        json!({"status": packaged("1.0.0", "b")}),
    );
    rig.pause(5000);
    rig.restart();
    rig.settle();
    let status = |rig: &Rig, file: &str| {
        let push = touching("a", "b", &[&format!("charts/web/{file}")]);
        rig::describe(&rig.live_for(push))
    };
    assert_eq!(status(&rig, "values.yaml"), "failed ChartVersionUnchanged");
    assert_eq!(status(&rig, "Chart.yaml"), "applied");

    rig.fetch("app", "c");
    rig.edit(
        chart_kind(),
        "chart",
        json!({"status": packaged("1.1.0", "c")}),
    );
    assert_eq!(status(&rig, "values.yaml"), "applied");
}

#[test]
fn a_suspended_release_that_gets_a_chart_from_every_commit_fails_only_for_an_edit_to_that() {
    let from = json!({"chartRef": {"kind": "HelmChart", "name": "chart"}});
    let status = json!({"lastAttemptedRevision": "1.0.0"});
    let web = suspended(manifest(release(), "web", from, status));
    for (push, expected) in [
        (main("a", "b"), "applied, Suspended"),
        (touching("a", "b", &["README.md"]), "applied"),
        (
            touching("a", "b", &["charts/web/values.yaml"]),
            "failed Suspended",
        ),
    ] {
        let mut rig = Rig::settled("", &[source("app"), chart("Revision"), web.clone()]);
        let id = rig.wait(push);
        rig.fetch("app", "b");
        rig.edit(
            chart_kind(),
            "chart",
            json!({"status": packaged("1.0.0+b", "b")}),
        );
        assert_eq!(summary(&rig, id), expected);
    }
}

#[test]
fn a_chart_that_comes_by_an_include_and_is_not_packaged_again_is_a_warning() {
    for strategy in ["ChartVersion", "Revision"] {
        for (path, expected) in [
            ("web/values.yaml", "applied, ChartVersionUnchanged"),
            ("README.md", "applied"),
        ] {
            let objects = [source("lib"), including("app", "lib"), chart(strategy)];
            let mut rig = Rig::settled("", &objects);
            let id = rig.wait(Push {
                repository: "lib".into(),
                ..touching("a", "b", &[path])
            });
            rig.fetch("lib", "b");
            rig.assemble("app", "a", "new");
            rig.keep_answering(10_000, Rig::echo);
            assert_eq!(summary(&rig, id), expected, "{strategy}");
        }
    }
}
