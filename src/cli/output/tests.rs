use super::*;
use crate::{
    api::{Outcome, Reply, Why, Word},
    client::{Error, Step},
};
use serde_json::{Value, json};
use std::time::Duration;

const REVISION: &str = "main@sha1:5b0fbcd5b0fbcd5b0fbcd5b0fbcd5b0fbcd5b0fb";
const NEXT: &str =
    "  next: push a fix, or repair it outside git and run `fluxhook notify --wait --retry`";

fn target(name: &str, state: &str, more: Value) -> Target {
    let mut target =
        json!({"kind": "Kustomization", "namespace": "apps", "name": name, "state": state});
    for (field, value) in more.as_object().unwrap() {
        target[field] = value.clone();
    }
    serde_json::from_value(target).unwrap()
}

fn source(state: &str) -> Target {
    target(
        "app",
        state,
        json!({"kind": "GitRepository", "revision": REVISION}),
    )
}

fn applied(name: &str, changed: bool) -> Target {
    target(
        name,
        "applied",
        json!({"revision": REVISION, "changed": changed}),
    )
}

fn broken(name: &str) -> Target {
    let message = "/tmp/kustomization-123456/a.yaml:\nbad\u{1b}[2J";
    target(
        name,
        "failed",
        json!({"reason": "BuildFailed", "message": message}),
    )
}

fn blocked(name: &str, state: &str) -> Target {
    target(
        name,
        state,
        json!({"reason": "DependencyNotReady", "message": "db is not ready", "blocked": state == "failed"}),
    )
}

fn many(count: usize, make: impl Fn(&str) -> Target) -> Vec<Target> {
    (0..count).map(|n| make(&format!("app-{n}"))).collect()
}

/// As the bridge does it: all are counted, 100 are listed, and a failure is the first target's.
fn reply(outcome: &str, mut targets: Vec<Target>) -> Reply {
    let mut reply: Reply = serde_json::from_value(json!({
        "id": "1", "outcome": outcome, "repository": "app", "revision": REVISION,
        "elapsedMs": 1200, "targets": [], "counts": {},
    }))
    .unwrap();
    if outcome == "failed" {
        let Why { reason, message } = targets[0].why.clone().unwrap();
        reply.why = Some(Why::new(
            reason,
            format!("{}: {message}", targets[0].title()),
        ));
    }
    for target in &targets {
        *reply.counts.entry(target.state.clone()).or_default() += 1;
    }
    reply.omitted = targets.len().saturating_sub(100);
    targets.truncate(100);
    reply.targets = targets;
    reply
}

fn texts(rows: Vec<Row>) -> Vec<String> {
    rows.into_iter().map(|row| row.text).collect()
}

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// All that a wait prints which is told of these targets and then ends.
fn whole_wait(detail: Detail, outcome: &str, targets: Vec<Target>) -> Vec<String> {
    let mut progress = Progress::new(detail, Reader::Pusher);
    let accepted = reply("accepted", vec![source("pending")]);
    let mut rows = progress.step(&Step::Accepted(&accepted), at(0));
    for target in [source("fetched")].iter().chain(&targets) {
        rows.extend(progress.step(&Step::Progress(target), at(1)));
    }
    let result = reply(outcome, targets);
    rows.extend(progress.finish(&result, at(1)));
    rows.extend(conclusion(&result, detail));
    texts(rows)
}

fn one_change_among(others: usize) -> Vec<Target> {
    [
        vec![applied("web", true)],
        many(others, |name| applied(name, false)),
    ]
    .concat()
}

#[test]
fn one_change_among_a_thousand_takes_four_lines() {
    assert_eq!(
        whole_wait(Detail::Normal, "applied", one_change_among(999)),
        [
            "fluxhook: app accepted: asking GitRepository apps/app",
            "   1.0 s  GitRepository apps/app fetched main@5b0fbcd",
            "   1.0 s  Kustomization apps/web applied main@5b0fbcd (changed)",
            "fluxhook: app applied main@5b0fbcd in 1.2 s (1000 applied, 1 of them changed)",
        ]
    );
}

#[test]
fn verbose_has_every_step_and_quiet_the_last_line() {
    assert_eq!(
        whole_wait(Detail::Verbose, "applied", one_change_among(29)).len(),
        33
    );
    assert_eq!(
        whole_wait(Detail::Quiet, "applied", one_change_among(29)).len(),
        1
    );
}

#[test]
fn a_thousand_changes_are_a_few_lines_and_a_count_that_claims_no_more_than_is_known() {
    let lines = whole_wait(
        Detail::Normal,
        "applied",
        many(1000, |name| applied(name, true)),
    );
    assert_eq!(lines.len(), 9);
    assert_eq!(lines[7], "   1.0 s  and at least 95 more changed");
    assert!(
        lines[8].ends_with("(1000 applied, at least 100 of them changed)"),
        "{lines:?}"
    );
}

#[test]
fn a_thousand_failures_are_a_few_lines() {
    let lines = whole_wait(Detail::Normal, "failed", many(1000, broken));
    assert_eq!(
        lines[7..],
        [
            "  and 995 more failed",
            NEXT,
            "fluxhook: app failed after 1.2 s: Kustomization apps/app-0 (1000 failed)",
        ]
    );
}

#[test]
fn a_new_failure_comes_before_an_old_one_and_those_blocked_are_a_count() {
    let old = Target {
        failed_before: true,
        failing_since: Some("main@sha1:0123456789".into()),
        ..broken("theirs")
    };
    let targets = [
        vec![old, broken("mine")],
        many(200, |name| blocked(name, "failed")),
    ];
    assert_eq!(
        texts(conclusion(
            &reply("failed", targets.concat()),
            Detail::Normal
        )),
        [
            "  Kustomization apps/mine failed: a.yaml: bad [2J",
            "  Kustomization apps/theirs was already failing since main@0123456, and now says: a.yaml: bad [2J",
            NEXT,
            "fluxhook: app failed after 1.2 s: Kustomization apps/mine (2 failed, 200 blocked)",
        ]
    );
}

#[test]
fn blocked_targets_that_were_cut_from_the_list_are_not_taken_for_causes() {
    let changed = many(150, |name| applied(name, true));
    let targets = [
        vec![broken("mine")],
        changed,
        many(50, |name| blocked(name, "failed")),
    ];
    let lines = texts(conclusion(
        &reply("failed", targets.concat()),
        Detail::Normal,
    ));
    assert!(lines[2].contains("(1 failed, 50 blocked, 150"), "{lines:?}");
}

#[test]
fn what_is_blocked_by_no_other_target_is_named() {
    let result = reply("failed", vec![blocked("web", "failed")]);
    assert_eq!(
        texts(conclusion(&result, Detail::Normal))[0],
        "  Kustomization apps/web failed: db is not ready"
    );
}

#[test]
fn many_warnings_of_one_sort_do_not_hide_another() {
    let mut result = reply("applied", vec![applied("web", false)]);
    result.warnings = vec![Why::new("FailingBefore", "x fails"); 50];
    result
        .warnings
        .push(Why::new("Suspended", "y is suspended"));
    assert_eq!(
        texts(conclusion(&result, Detail::Quiet))[3..],
        [
            "  warning (Suspended): y is suspended",
            "  and 47 more like these",
            "fluxhook: app applied main@5b0fbcd in 1.2 s (1 applied, none of them changed)",
        ]
    );
}

#[test]
fn a_reply_that_does_not_know_what_changed_claims_nothing() {
    let result = reply("applied", vec![target("web", "applied", json!({}))]);
    assert_eq!(
        texts(conclusion(&result, Detail::Normal)),
        ["fluxhook: app applied main@5b0fbcd in 1.2 s (1 applied)"]
    );
}

#[test]
fn a_removal_that_only_the_result_names_is_told() {
    let more = json!({"changed": true, "reason": "Removed", "message": "is gone"});
    let result = reply("applied", vec![target("web", "applied", more)]);
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    assert_eq!(
        texts(progress.finish(&result, at(1))),
        ["   1.0 s  Kustomization apps/web removed"]
    );
}

#[test]
fn a_failed_attempt_of_a_release_is_told_at_once_and_once() {
    let more = json!({"kind": "HelmRelease", "reason": "UpgradeFailed", "message": "it failed"});
    let attempt = target("web", "applying", more);
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    assert_eq!(
        texts(progress.step(&Step::Progress(&attempt), at(1))),
        ["   1.0 s  HelmRelease apps/web applying: it failed"]
    );
    assert_eq!(progress.step(&Step::Progress(&attempt), at(2)), []);
}

#[test]
fn a_cause_is_told_at_once_and_again_only_if_it_is_another() {
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    let mut tell = |cause: Value| {
        let more = json!({"kind": "Deployment", "reason": "X", "message": "why", "cause": cause});
        texts(progress.step(&Step::Progress(&target("web", "checking", more)), at(1)))
    };
    let line = ["   1.0 s  Deployment apps/web is not running: why"];
    assert_eq!(tell(json!({"reason": "ErrImagePull"})), line);
    assert_eq!(tell(json!({"reason": "Error", "exitCode": 1})), line);
    assert!(tell(json!({"reason": "CrashLoopBackOff", "exitCode": 1, "restarts": 2})).is_empty());
}

#[test]
fn a_long_row_of_quick_targets_shows_only_a_few_signs_of_life() {
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    let mut rows = Vec::new();
    for second in 1..100 {
        let name = format!("app-{second}");
        progress.step(
            &Step::Progress(&target(&name, "applying", json!({}))),
            at(second),
        );
        rows.extend(progress.tick(at(second)));
        progress.step(&Step::Progress(&applied(&name, false)), at(second));
    }
    assert_eq!(
        texts(rows),
        [
            "  30.0 s  waiting for Flux: 29 done so far",
            "  60.0 s  waiting for Flux: 59 done so far"
        ]
    );
}

#[test]
fn a_new_failure_is_told_early_only_if_the_wait_goes_on() {
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    assert_eq!(progress.step(&Step::Progress(&broken("web")), at(1)), []);
    assert_eq!(progress.tick(at(2)), []);
    assert_eq!(
        texts(progress.tick(at(3))),
        ["   1.0 s  Kustomization apps/web failed: a.yaml: bad [2J"]
    );
}

#[test]
fn what_is_slow_is_named_before_what_waits_for_it_and_not_repeated() {
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    for target in [blocked("a", "waiting"), target("db", "checking", json!({}))] {
        progress.step(&Step::Progress(&target), at(0));
    }
    assert_eq!(
        texts(
            (0..1800)
                .flat_map(|second| progress.tick(at(second)))
                .collect()
        ),
        ["   5.0 s  waiting for Kustomization apps/db (checking) and others"]
    );
}

#[test]
fn a_pusher_hears_once_that_the_push_has_landed_whether_the_bridge_refuses_or_is_silent() {
    let after = &Error::Stopping {
        message: "stopping".to_owned(),
    };
    let mut refused = Progress::new(Detail::Normal, Reader::Pusher);
    let rows = refused.step(
        &Step::Retrying {
            after,
            left: at(15),
        },
        at(0),
    );
    assert!(rows[0].text.contains("the push has landed"), "{rows:?}");
    assert_eq!(refused.tick(at(1)), []);

    let mut unanswered = Progress::new(Detail::Normal, Reader::Pusher);
    assert_eq!(unanswered.tick(at(1)), rows[..1]);
}

#[test]
fn the_only_escapes_in_a_coloured_row_are_ours() {
    assert_eq!(
        Row::new(Tone::Bad, "a\u{1b}[2J").coloured(),
        "\u{1b}[31ma [2J\u{1b}[0m"
    );
}

#[test]
fn a_failure_that_the_commit_changed_is_not_counted_among_the_unchanged() {
    let closing = |changed| {
        let api = Target {
            changed,
            ..broken("api")
        };
        let result = reply("failed", vec![api, applied("web", false)]);
        texts(conclusion(&result, Detail::Normal)).pop().unwrap()
    };
    assert!(closing(Some(true)).ends_with("(1 failed, 1 applied; only what failed has changed)"));
    assert!(closing(None).ends_with("(1 failed, 1 applied)"));
}

#[test]
fn a_failure_names_an_earlier_commit_that_it_holds_and_not_its_own() {
    let first_row = |since: &str| {
        let web = Target {
            failing_since: Some(since.into()),
            ..broken("web")
        };
        texts(conclusion(&reply("failed", vec![web]), Detail::Quiet)).remove(0)
    };
    assert!(first_row(REVISION).ends_with("bad [2J"));
    assert!(first_row("main@sha1:0123456789").ends_with("(failing since main@0123456)"));
}

#[test]
fn changes_that_have_no_room_are_counted_and_removals_come_last() {
    let more = json!({"changed": true, "reason": "Removed", "message": "is removed"});
    let removed = target("old", "applied", more);
    let wait = |changes| {
        let targets = [vec![removed.clone()], many(changes, |it| applied(it, true))];
        whole_wait(Detail::Normal, "applied", targets.concat())
    };
    assert_eq!(
        wait(1)[2..4],
        [
            "   1.0 s  Kustomization apps/app-0 applied main@5b0fbcd (changed)",
            "   1.0 s  Kustomization apps/old removed",
        ]
    );
    assert_eq!(wait(6)[7], "   1.0 s  and 2 more changed");
}

#[test]
fn what_is_removed_and_comes_back_is_told_as_applied_alone() {
    let more = json!({"changed": true, "reason": "Removed", "message": "is removed"});
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    let mut rows = progress.step(&Step::Progress(&target("web", "applied", more)), at(1));
    rows.extend(progress.finish(&reply("applied", vec![applied("web", true)]), at(2)));
    assert_eq!(
        texts(rows),
        ["   2.0 s  Kustomization apps/web applied main@5b0fbcd (changed)"]
    );
}

#[test]
fn a_controller_that_does_not_react_is_named_at_once_and_once() {
    let silent = |name: &str| {
        let more = json!({"reason": "NoAnswer", "message": "it has not reacted"});
        target(name, "pending", more)
    };
    let mut progress = Progress::new(Detail::Normal, Reader::Caller);
    let mut rows = Vec::new();
    for target in many(3, silent) {
        rows.extend(progress.step(&Step::Progress(&target), at(10)));
    }
    assert_eq!(
        texts(rows),
        ["  10.0 s  Kustomization apps/app-0 pending: it has not reacted"]
    );
}

#[test]
fn a_strict_failure_has_its_warning_once() {
    let mut result = reply("applied", vec![applied("web", true)]);
    result.warnings = vec![Why::new("Suspended", "y is suspended")];
    result.why = result.warnings.first().cloned();
    result.outcome = Word::Known(Outcome::Failed);
    assert_eq!(
        texts(conclusion(&result, Detail::Normal)),
        [
            "  warning (Suspended): y is suspended",
            "fluxhook: app failed after 1.2 s: strict allows no warning (1 applied, 1 of them changed)",
        ]
    );
}

#[test]
fn the_next_step_names_the_commit_or_the_object_that_a_retry_would_reach() {
    let advice = |since: Option<&str>| {
        let old = Target {
            failed_before: true,
            failing_since: since.map(Into::into),
            ..broken("web")
        };
        texts(conclusion(&reply("failed", vec![old]), Detail::Normal)).remove(1)
    };
    let since = format!("main@sha1:{}", "0123456789".repeat(4));
    assert!(advice(Some(&since)).ends_with("--retry --commit 0123456`"));
    assert!(advice(None).ends_with("--retry --only Kustomization/apps/web`"));
}
