//! A health check that fails for a release which an earlier commit broke.

use super::*;
use crate::{model::Written, testing::manifest};

const STALLED: &str = "health check failed after 25ms: failed early due to stalled resources: \
                       [HelmRelease/default/web status: 'Failed']";

fn chart() -> Kind {
    kinds::named("OCIRepository").unwrap()
}

fn digest(short: &str) -> String {
    format!("sha256:{}", short.repeat(64))
}

/// Kustomization `apps` waits for release `web` and its chart. Commit `b` has stalled the release,
/// and `c` is fetched while the health check of `b` still runs.
fn stalled_under_a_health_check() -> (Rig, Id) {
    let ids = [
        "web_helm.toolkit.fluxcd.io_HelmRelease",
        "chart_source.toolkit.fluxcd.io_OCIRepository",
    ];
    let waits = json!({"spec": {"wait": true}, "status": built("first", "a", SUCCEEDED)});
    let apps = with(managing("apps", &ids), waits);
    let artifact = json!({"artifact": {"revision": format!("1@{}", digest("1"))}});
    let url = json!({"url": "oci://registry.test/chart"});
    let source = owned_by("apps", manifest(chart(), "chart", url, artifact));
    let spec = json!({"chartRef": {"kind": "OCIRepository", "name": "chart"}});
    let taken = json!({"lastAttemptedRevisionDigest": digest("1")});
    let web = owned_by("apps", manifest(release(), "web", spec, taken));
    let (mut rig, broken) = Rig::fetched("", &[apps, source, web]);

    rig.check_health("apps", "b");
    let failed = json!({"type": "Ready", "status": "False", "reason": "UpgradeFailed"});
    let conditions = json!([failed, {"type": "Stalled", "status": "True"}]);
    let status = json!({"status": {"observedGeneration": 2, "conditions": conditions}});
    rig.edit(release(), "web", with(generation(2), status));
    rig.keep_answering(10_000, Rig::echo);
    assert_eq!(rig.answer(broken), "failed UpgradeFailed");

    let next = rig.wait(main("b", "c"));
    rig.fetch("app", "c");
    rig.check_health("apps", "c");
    (rig, next)
}

fn fail_early(rig: &mut Rig) {
    let status = built("other", "c", "HealthCheckFailed");
    let why = ("HealthCheckFailed", STALLED);
    rig.end_pass_saying(KUSTOMIZATION, "apps", why, status);
}

/// The release turns ready, and the wait ends only when its owner has seen that.
fn expect_mended(mut rig: Rig, fix: Id, status: Value) {
    rig.pause(500);
    assert_eq!(rig.answer(fix), "open");
    rig.end_pass(release(), "web", "", status);
    rig.pause(500);
    assert_eq!(rig.answer(fix), "open");
    rig.keep_answering(30_000, |rig, asked| match asked.name() {
        "apps" => rig.apply("apps", "c"),
        _ => rig.echo(asked),
    });
    assert_eq!(rig.answer(fix), "applied");
}

#[test]
fn a_commit_that_edits_something_else_is_not_blamed_for_it() {
    let (mut rig, unrelated) = stalled_under_a_health_check();
    fail_early(&mut rig);
    rig.keep_answering(30_000, Rig::echo);
    assert_eq!(rig.answer(unrelated), "applied");
    assert!(rig.warnings(unrelated).contains(&"FailingBefore"));
    assert_eq!(rig.live_for(main("", "b")).outcome, Outcome::Failed);
}

#[test]
fn with_no_history_it_is_not_blamed_either_and_a_fix_is_waited_for_though_its_watch_lags() {
    for is_fix in [false, true] {
        let (mut rig, id) = stalled_under_a_health_check();
        rig.edit(KUSTOMIZATION, "apps", json!({"status": {"history": null}}));
        rig.engine
            .base
            .view
            .set_listed(&key(KUSTOMIZATION, "apps"), u64::MAX);
        let web = rig.objects[&key(release(), "web")].clone();
        let edited = is_fix.then(|| rig.store(with(web, generation(3))));
        let why = ("HealthCheckFailed", STALLED);
        rig.end_pass_saying(KUSTOMIZATION, "apps", why, json!({}));
        rig.pause(500);
        match edited {
            Some(edited) => {
                assert_eq!(rig.answer(id), "open");
                rig.engine.put(edited, rig.now());
                rig.poll();
                expect_mended(rig, id, json!({}));
            }
            None => assert_eq!(rig.answer(id), "applied"),
        }
    }
}

#[test]
fn a_fix_in_the_chart_is_waited_for_while_that_is_fetched() {
    let (mut rig, fix) = stalled_under_a_health_check();
    let fetching = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    rig.edit(chart(), "chart", with(generation(2), fetching));
    fail_early(&mut rig);
    rig.pause(6000);

    let artifact = json!({"artifact": {"revision": format!("2@{}", digest("2"))}});
    rig.end_pass(chart(), "chart", "", artifact);
    let taken = json!({"lastAttemptedRevisionDigest": digest("2")});
    expect_mended(rig, fix, taken);
}

#[test]
fn a_fix_in_the_release_is_waited_for_though_its_watch_lags() {
    let (mut rig, fix) = stalled_under_a_health_check();
    let web = rig.objects[&key(release(), "web")].clone();
    let edited = rig.store(with(web, generation(3)));
    fail_early(&mut rig);
    rig.pause(500);
    assert_eq!(rig.answer(fix), "open");

    rig.engine.put(edited, rig.now());
    rig.poll();
    expect_mended(rig, fix, json!({}));
}

#[test]
fn a_commit_is_told_applied_only_once_the_record_no_longer_holds_it() {
    let (mut rig, unrelated) = stalled_under_a_health_check();
    // The check of `b` ends when `c` has waited long enough for an entry.
    rig.check_health("apps", "b");
    rig.pause(6000);
    let timeout = "timeout waiting for: [HelmRelease/default/web status: 'Failed']";
    let end_check = |rig: &mut Rig, commit: &str| {
        let status = built("other", commit, "HealthCheckFailed");
        rig.end_pass_saying(
            KUSTOMIZATION,
            "apps",
            ("HealthCheckFailed", timeout),
            status,
        );
    };
    end_check(&mut rig, "b");
    rig.pause(100);
    rig.check_health("apps", "c");
    rig.pause(30_000);

    rig.written = None;
    end_check(&mut rig, "c");
    rig.pause(500);
    assert_eq!(rig.answer(unrelated), "open");
    rig.written = Some(Written::Done);
    rig.poll();
    assert_eq!(rig.answer(unrelated), "applied");

    // With an entry that still had `c`, this would count as skipping `b`.
    rig.end_pass(release(), "web", "", json!({}));
    rig.apply("apps", "c");
    rig.pause(500);
    assert_eq!(rig.status("b"), "applied");
}
