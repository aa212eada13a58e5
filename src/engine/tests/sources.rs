//! When a source counts as fetched.

use super::*;

fn following(reference: Value, revision: &str) -> Rig {
    let mut source = with(
        source("app"),
        json!({"status": {"artifact": {"revision": revision}}}),
    );
    source["spec"]["ref"] = reference;
    Rig::new("", &[source])
}

fn tag(name: &str, commit: &str) -> String {
    format!("{name}@sha1:{}", sha(commit))
}

#[test]
fn a_commit_that_never_comes_is_asked_for_with_backoff_and_then_fails() {
    let mut rig = Rig::app();
    let id = rig.wait(main("a", "b"));
    rig.keep_fetching("a", 600_000);
    assert_eq!(
        rig.asked("app"),
        [
            0, 100, 300, 700, 1500, 3100, 6300, 11_300, 16_300, 21_300, 26_300, 31_300
        ]
    );
    assert_eq!(rig.answer(id), "failed CommitNotSeen");
    assert_eq!(rig.deadline(), None);
    assert!(rig.message(id).contains("commit not seen"));
}

#[test]
fn an_unproven_commit_is_never_a_success_at_the_old_revision() {
    for (push, found) in [
        (main("", "b"), "a"),
        (main("c", "b"), "a"),
        (main("0", "b"), "a"),
        (main("a", "b"), ""),
        (main("", ""), ""),
    ] {
        let mut rig = Rig::app();
        let id = rig.wait(push);
        rig.keep_fetching(found, 40_000);
        assert_eq!(
            rig.answer(id),
            if found.is_empty() {
                "failed GitOperationFailed"
            } else {
                "failed CommitNotSeen"
            }
        );
    }
}

#[test]
fn a_source_left_with_an_error_is_asked_every_30_s_until_it_recovers_or_30_min_are_up() {
    let mut rig = Rig::app();
    rig.notice(main("a", "b"));
    rig.keep_fetching("", 100_000);
    rig.keep_fetching("b", 600_000);
    assert_eq!(rig.asked("app")[11..], [31_300, 61_300, 91_300, 121_300]);
    rig.notice(main("b", "c"));
    rig.keep_fetching("", 9_000_000);
    assert_eq!(rig.asked("app").last(), Some(&2_401_300));
    assert_eq!(rig.deadline(), None);
}

#[test]
fn superseded_needs_evidence() {
    // What the source showed and what was announced before the push, the push, what is fetched
    // then, and the answer.
    for (shown, announced, push, found, answer) in [
        (&[][..], None, main("a", "b"), "c", "superseded"),
        (&["b", "c"], None, main("", "b"), "c", "applied"),
        (&["c"], None, main("a", "b"), "c", "superseded"),
        (
            &["c"],
            Some(main("b", "c")),
            main("", "b"),
            "c",
            "superseded",
        ),
        (&["c"], None, main("", "b"), "c", "failed CommitNotSeen"),
        (&[], None, main("b", "c"), "b", "failed CommitNotSeen"),
        (
            &["b"],
            Some(main("a", "b")),
            main("b", "a"),
            "b",
            "failed CommitNotSeen",
        ),
    ] {
        let mut rig = Rig::app();
        shown.iter().for_each(|commit| rig.fetch("app", commit));
        announced.map(|push| rig.notice(push));
        let id = rig.wait(push.clone());
        rig.keep_fetching(found, 60_000);
        assert_eq!(rig.answer(id), answer, "{shown:?} {push:?}");
    }
}

#[test]
fn a_repeated_old_notice_does_not_end_an_early_push() {
    for (after_3_s, answer) in [("b", "applied"), ("a", "superseded")] {
        let mut rig = Rig::app();
        let id = rig.wait(main("a", "b"));
        rig.notice(main("b", "a"));
        rig.keep_fetching("a", 3000);
        rig.keep_fetching(after_3_s, 20_000);
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn a_rollback_that_never_lands_is_not_superseded_by_a_late_notice() {
    let mut rig = Rig::app();
    rig.fetch("app", "b");
    let id = rig.wait(main("b", "a"));
    rig.notice(main("a", "b"));
    rig.keep_fetching("b", 40_000);
    assert_eq!(rig.answer(id), "failed CommitNotSeen");
}

#[test]
fn a_commit_that_is_already_there_counts_only_after_a_request() {
    let mut rig = Rig::app();
    let id = rig.wait(main("b", "a"));
    rig.until(5000);
    assert_eq!(rig.answer(id), "open");
    rig.fetch("app", "a");
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn of_many_refs_the_sources_own_is_followed() {
    let mut rig = Rig::app();
    let updates = [
        push("", "dev", "b", "a"),
        main("a", "b"),
        push("", "x", "b", "a"),
    ]
    .map(|mut push| push.updates.remove(0));
    let id = rig.wait(Push {
        updates: updates.iter().cycle().take(99).cloned().collect(),
        ..main("", "")
    });
    rig.keep_fetching("a", 1000);
    assert_eq!(rig.answer(id), "open");
    rig.keep_fetching("b", 2000);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_deletion_is_asked_for_once() {
    let mut rig = Rig::app();
    let id = rig.wait(main("a", "0"));
    rig.keep_fetching("", 600_000);
    assert_eq!(rig.asked("app"), vec![0]);
    assert_eq!(rig.answer(id), "ignored RefDeleted");
}

#[test]
fn a_semver_source_must_name_the_tag_even_at_the_same_commit() {
    for (after_1_s, answer) in [
        (tag("v2", "a"), "applied"),
        (tag("v1", "a"), "ignored NotSelected"),
    ] {
        let mut rig = following(json!({"semver": "*"}), &tag("v1", "a"));
        let id = rig.wait(push("app", "refs/tags/v2", "0", "a"));
        rig.keep_fetching(&tag("v1", "a"), 1000);
        assert_eq!(rig.answer(id), "open");
        rig.keep_fetching(&after_1_s, 7000);
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn a_tag_known_only_by_its_own_id_is_fetched_when_new_or_moved() {
    for (before, found, answer) in [
        ("0", "a", "applied"),
        ("e", "b", "applied"),
        ("e", "a", "open"),
    ] {
        let mut rig = following(json!({"tag": "v1"}), &tag("v1", "a"));
        let mut push = push("app", "refs/tags/v1", before, "f");
        push.updates[0].unpeeled = true;
        let id = rig.wait(push);
        rig.fetch("app", &tag("v1", found));
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn a_tag_that_moves_back_is_not_superseded_by_where_it_was() {
    let mut rig = following(json!({"tag": "prod"}), &tag("prod", "b"));
    rig.fetch("app", &tag("prod", "a"));
    let id = rig.wait(push("app", "refs/tags/prod", "e", "b"));
    rig.keep_fetching(&tag("prod", "a"), 1000);
    rig.keep_fetching(&tag("prod", "b"), 2000);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_failing_includer_gets_the_same_backoff_and_is_asked_until_it_recovers() {
    let mut rig = Rig::settled(
        "",
        &[
            source("lib"),
            with(
                source("app"),
                json!({"spec": {"include": [{"repository": {"name": "lib"}}]}}),
            ),
        ],
    );
    let id = rig.wait(push("lib", "main", "a", "b"));
    rig.fetch("lib", "b");
    rig.keep_fetching("", 100_000);
    // Two of them are for the proof.
    let last = [31_300, 31_300, 33_300, 63_300, 93_300];
    assert_eq!(rig.asked("app")[11..], last);
    assert_eq!(&*rig.answer(id), "failed GitOperationFailed");
}

#[test]
fn a_source_that_is_suspended_or_pointed_elsewhere_proves_nothing() {
    for (spec, answer) in [
        (json!({"suspend": true}), "ignored Suspended"),
        (json!({"ref": {"branch": "dev"}}), "ignored SourceChanged"),
    ] {
        let mut rig = Rig::app();
        let id = rig.wait(main("", ""));
        rig.edit(GIT, "app", json!({"spec": spec}));
        rig.fetch("app", "c");
        assert_eq!(rig.answer(id), answer);
    }
}

#[test]
fn includes_are_asked_in_turn_and_cycles_end() {
    let objects = [
        including("app", "top"),
        including("mid", "app"),
        including("top", "mid"),
        including("foreign", "app"),
    ];
    let mut rig = Rig::settled("senders: {s: {repositories: [app, mid, top]}}", &objects);
    let id = rig.wait(main("a", "b"));
    for (ms, name, found) in [(10, "app", "b"), (20, "mid", "a"), (30, "top", "a")] {
        rig.until(ms);
        assert_eq!(rig.answer(id), "open");
        rig.assemble(name, found, "with b");
    }
    assert_eq!(
        ["app", "mid", "top", "foreign"].map(|name| rig.asked(name)),
        [vec![0], vec![10], vec![20], vec![]]
    );
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(
        rig.answers[&id].1.revision.clone(),
        Some((&*revision("b")).into())
    );
}

#[test]
fn a_timeout_names_what_is_outstanding_and_nothing_is_followed_for_ever() {
    let mut rig = Rig::app();
    let id = rig.notice(Push {
        wait: Some(Duration::from_secs(2)),
        ..main("a", "b")
    });
    rig.keep_fetching("", 2000);
    assert_eq!(
        rig.message(id),
        "still outstanding: GitRepository default/app pending: Flux's words"
    );
    rig.until(3_600_000);
    assert_eq!(rig.finished[&id].outcome, Outcome::Timeout);
    assert_eq!(rig.deadline(), None);
}

/// The mirror may not have had either push yet.
#[test]
fn a_ref_that_goes_back_before_the_source_has_moved_is_not_proven_to() {
    let mut rig = Rig::new("", &[source("app"), kustomization("web", "app")]);
    let id = rig.wait(main("a", "b"));
    rig.notice(main("b", "a"));
    rig.keep_fetching("a", 20_000);
    assert_eq!(rig.answer(id), "superseded");
    assert_eq!(rig.warnings(id), ["Unproven"]);
}

#[test]
fn a_force_push_back_that_the_source_skips_waits_for_the_revision_after_it() {
    let mut rig = Rig::settled("", &[source("app"), kustomization("k", "app")]);
    for commit in ["b", "c"] {
        rig.fetch("app", commit);
        rig.apply("k", commit);
        rig.pause(2000);
    }
    let id = rig.wait(main("c", "b"));
    rig.keep_fetching("d", rig.ms + 500);
    assert_eq!(rig.answer(id), "open");
    rig.apply("k", "d");
    assert_eq!(rig.answer(id), "superseded");
}
