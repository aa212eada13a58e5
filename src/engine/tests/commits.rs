//! The verdict on a commit, for one who names nothing else.

use super::*;
use crate::{git::Commit, report::CommitReport, testing::manifest};

fn commit(short: &str) -> Commit {
    Commit::parse(&sha(short)).unwrap()
}

fn report(rig: &Rig, short: &str) -> Option<CommitReport> {
    rig.engine.commit(&commit(short), rig.now())
}

/// `failed, replaced by c applied, latest d failed`
fn story(rig: &Rig, short: &str) -> String {
    let Some(report) = report(rig, short) else {
        return "unknown".into();
    };
    let mut story = report.verdict.outcome.to_string();
    let source = &report.sources[0];
    for (word, later) in [
        ("replaced by", &source.replaced_by),
        ("latest", &source.latest),
    ] {
        if let Some(later) = later {
            let name = later.revision.short();
            story += &format!(", {word} {} {}", &name[5..6], later.outcome);
        }
    }
    story
}

fn recent(rig: &Rig, most: usize) -> Vec<String> {
    let sources = Vec::from_iter(rig.engine.view().origins());
    let reports = rig.engine.recent_commits(&sources, most, rig.now());
    let chip = |it: &CommitReport| format!("{} {}", &it.commit.short()[..1], it.verdict.outcome);
    reports.iter().map(chip).collect()
}

/// A second source of repository `app`.
fn twin(spec: Value) -> Value {
    let patch =
        json!({"metadata": {"name": "twin", "uid": "00000000-0000-4000-8000-000000000001"}});
    with(with(source("app"), patch), json!({"spec": spec}))
}

#[test]
fn each_recent_commit_has_its_verdict_and_what_replaced_it_in_a_new_process_too() {
    let (mut rig, _) = Rig::fetched("", &[kustomization("web", "app")]);
    assert_eq!(story(&rig, "b"), "accepted");
    rig.fetch("app", "c");
    rig.apply("web", "c");
    rig.fetch("app", "d");
    rig.begin("web", "d");
    rig.fail("web", "BuildFailed");
    rig.keep_answering(10_000, Rig::echo);
    for _ in 0..2 {
        assert_eq!(
            ["a", "b", "c", "d", "e"].map(|short| story(&rig, short)),
            [
                "applied, replaced by b superseded, latest d failed",
                "superseded, replaced by c applied, latest d failed",
                "applied, replaced by d failed",
                "failed",
                "unknown",
            ]
        );
        assert_eq!(recent(&rig, 3), ["d failed", "c applied", "b superseded"]);
        rig.restart();
    }
}

#[test]
fn a_commit_is_not_applied_until_every_source_of_its_ref_has_it_or_a_later_one() {
    let other_ref = with(
        twin(json!({"ref": {"branch": "dev"}})),
        json!({"metadata": {"name": "dev"}}),
    );
    let objects = [
        source("app"),
        twin(json!({})),
        other_ref,
        kustomization("web", "app"),
        kustomization("api", "twin"),
    ];
    let mut rig = Rig::settled("", &objects);
    rig.fetch("app", "b");
    rig.apply("web", "b");
    assert_eq!(story(&rig, "b"), "accepted");
    rig.end_pass(GIT, "twin", "GitOperationFailed", json!({}));
    assert_eq!(story(&rig, "b"), "failed");

    for (source, user) in [("app", "web"), ("twin", "api")] {
        rig.fetch(source, "c");
        rig.apply(user, "c");
    }
    rig.pause(10_000);
    rig.restart();
    let report = report(&rig, "b").unwrap();
    assert_eq!(report.verdict.outcome, Outcome::Superseded);
    assert_eq!(report.sources.len(), 2);
}

#[test]
fn a_commit_that_the_source_went_back_behind_is_not_applied() {
    let (mut rig, _) = Rig::fetched("", &[kustomization("web", "app")]);
    rig.apply("web", "b");
    rig.fetch("app", "a");
    rig.apply("web", "a");
    assert_eq!(story(&rig, "b"), "ignored, replaced by a applied");
    assert_eq!(recent(&rig, 5), ["a applied"]);
}

#[test]
fn a_commit_that_flux_skipped_is_known_where_its_notice_came() {
    let mut rig = Rig::settled("", &[source("app"), kustomization("web", "app")]);
    rig.notice(main("a", "b"));
    rig.notice(main("b", "c"));
    assert_eq!(story(&rig, "b"), "unknown");
    rig.keep_fetching("c", 5000);
    rig.apply("web", "c");
    assert_eq!(rig.engine.find_commits(&commit("b")), [commit("b")]);
    assert_eq!(story(&rig, "b"), "superseded, replaced by c applied");
}

#[test]
fn digits_that_begin_two_commits_find_both() {
    let mut rig = Rig::settled("", &[source("app")]);
    let ids = ["1", "2"].map(|end| format!("{}{end}", &sha("b")[..39]));
    for id in &ids {
        rig.fetch("app", &format!("main@sha1:{id}"));
    }
    let find = |digits: &str| rig.engine.find_commits(&Commit::parse(digits).unwrap());
    assert_eq!((find("bbbbbbb").len(), find(&ids[0]).len()), (2, 1));
}

#[test]
fn sources_with_ranges_of_versions_do_not_wait_for_each_others_commits() {
    let range = |range: &str| json!({"ref": {"branch": null, "semver": range}});
    let staging = with(source("app"), json!({"spec": range(">=2.0.0")}));
    let mut rig = Rig::settled("", &[staging, twin(range("1.x"))]);
    rig.fetch("app", &format!("2.0.0@sha1:{}", sha("b")));
    assert_eq!(story(&rig, "b"), "applied");
}

#[test]
fn a_source_that_has_gone_back_counts_while_another_of_its_ref_is_still_at_the_commit() {
    let mut rig = Rig::settled("", &[source("app"), twin(json!({}))]);
    rig.fetch("app", "b");
    rig.fetch("twin", "b");
    rig.fetch("app", "a");
    assert_eq!(report(&rig, "b").unwrap().verdict.outcome, Outcome::Ignored);
}

#[test]
fn a_commit_is_not_applied_while_one_source_of_its_tag_cannot_pull_its_artifact() {
    let kind = kinds::named("OCIRepository").unwrap();
    let artifact = |short: &str| {
        let metadata = json!({
            "org.opencontainers.image.source": "https://git.test/app.git",
            "org.opencontainers.image.revision": revision(short),
        });
        let revision = format!("latest@sha256:{}", "1".repeat(63) + short);
        json!({"artifact": {"revision": revision, "metadata": metadata}})
    };
    let spec = json!({"url": "oci://registry.test/app", "ref": {"tag": "latest"}});
    let sources = ["one", "two"].map(|name| manifest(kind, name, spec.clone(), artifact("a")));
    let mut rig = Rig::settled("", &sources);
    rig.end_pass(kind, "one", "", artifact("b"));
    assert_eq!(story(&rig, "b"), "accepted");
    rig.end_pass(kind, "two", "OCIArtifactPullFailed", json!({}));
    assert_eq!(story(&rig, "b"), "failed");
    rig.end_pass(kind, "two", "", artifact("b"));
    rig.pause(1000);
    assert_eq!(story(&rig, "b"), "applied");
}
