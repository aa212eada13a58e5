//! Workloads, with the default `settle` of 10 s and `patience` of 60 s.

use super::*;
use crate::{
    model::Unwatched,
    report::news::{Audience, Step},
    testing::{feeds, manifest, workloads::*},
};

const NOT_FOUND: &str = "container app: ErrImagePull: shop:2 not found";

fn kind(name: &str) -> Kind {
    kinds::named(name).unwrap()
}

fn unpullable() -> Value {
    waiting("ErrImagePull", "shop:2 not found")
}

/// A Deployment of one pod that runs.
fn deployment(name: &str) -> Value {
    let whole = workload("Deployment", name, json!({"replicas": 1}), counts(1, 1, 1));
    owned_by("apps", whole)
}

/// Kustomization `apps`, with the Deployments `web` and `db`, and room for the Job `task`.
fn cluster() -> Vec<Value> {
    let ids = [
        "web_apps_Deployment",
        "db_apps_Deployment",
        "task_batch_Job",
    ];
    let apps = with(
        managing("apps", &ids),
        json!({"status": built("a", "a", SUCCEEDED)}),
    );
    vec![source("app"), apps, deployment("web"), deployment("db")]
}

fn rig() -> Rig {
    Rig::settled("", &cluster())
}

impl Rig {
    /// Pushes a commit and waits for it, while `apps` applies it and so does `edits`.
    fn deploy(&mut self, commit: &str, edits: impl FnOnce(&mut Self)) -> Id {
        let id = self.wait(main("", commit));
        self.pause(1000);
        self.fetch("app", commit);
        self.begin("apps", commit);
        edits(self);
        self.end_apply(commit, "");
        id
    }

    fn end_apply(&mut self, commit: &str, reason: &str) {
        let result = if reason.is_empty() { SUCCEEDED } else { reason };
        let applied = json!({"lastAppliedRevision": revision(commit)});
        self.end_pass(
            KUSTOMIZATION,
            "apps",
            reason,
            with(built(commit, commit, result), applied),
        );
    }

    /// Edits a Deployment's spec, and has its controller see that.
    fn respec(&mut self, name: &str, spec: Value, status: Value) {
        let old = &self.objects[&key(kind("Deployment"), name)];
        let generation = old["metadata"]["generation"].as_u64().unwrap() + 1;
        let edit = json!({"metadata": {"generation": generation}, "spec": spec});
        self.edit(kind("Deployment"), name, edit);
        self.count(
            name,
            with(status, json!({"observedGeneration": generation})),
        );
    }

    /// Gives a Deployment a new image, and so a second pod.
    fn bump(&mut self, name: &str, image: &str, pod: Value) {
        self.show(name, pod);
        self.respec(name, json!({"template": {"image": image}}), counts(2, 1, 1));
    }

    fn count(&mut self, name: &str, status: Value) {
        self.edit(kind("Deployment"), name, json!({"status": status}));
    }

    fn show(&mut self, name: &str, pod: Value) {
        self.pods.insert(name.into(), Some(json!([pod])));
    }

    fn become_whole(&mut self, name: &str, restarts: u32) {
        self.show(name, running(restarts));
        self.count(name, counts(1, 1, 1));
    }

    /// Ready for 2 s, and then in back-off for 10.
    fn crash_after_ready(&mut self, name: &str, restarts: u32) {
        self.become_whole(name, restarts);
        self.pause(2000);
        self.show(name, crashing(restarts));
        self.count(name, counts(1, 1, 0));
        self.pause(10_000);
    }

    /// The causes that the operator has been told of.
    fn causes(&self) -> Vec<String> {
        let ours = self
            .rollouts
            .iter()
            .filter(|news| news.audience == Audience::Operator);
        let causes = ours.filter_map(|news| match &news.step {
            Step::NotRunning(workload) => Some(workload.to_string()),
            _ => None,
        });
        causes.collect()
    }

    /// The answer is open until this much time has passed, and then it is this.
    #[track_caller]
    fn expect_after(&mut self, ms: u64, id: Id, answer: &str) {
        self.pause(ms - 1);
        assert_eq!(self.answer(id), "open");
        self.pause(2100);
        assert_eq!(self.answer(id), answer);
    }
}

/// Commit `b` has failed, as `web` cannot pull its image.
fn failed() -> Rig {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", unpullable()));
    rig.expect_after(60_000, id, "failed ErrImagePull");
    rig
}

#[test]
fn a_new_image_is_applied_the_moment_that_it_has_settled() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.bump("web", "2", waiting("ContainerCreating", ""))
    });
    rig.pause(3500);
    rig.become_whole("web", 0);
    let whole = rig.ms;
    rig.expect_after(10_000, id, "applied");
    assert_eq!(rig.answers[&id].0, whole + 10_000);
    assert_eq!(
        rig.targets(id),
        ["app fetched", "apps applied", "web applied"]
    );
    assert_eq!(rig.causes(), [""; 0]);
    assert_eq!(rig.asked("web"), [0; 0]);

    let lists = rig.pod_lists.len();
    rig.pause(600_000);
    assert_eq!(rig.pod_lists.len(), lists);
}

#[test]
fn a_commit_that_changes_no_workload_lists_no_pods_and_waits_for_none() {
    let mut rig = rig();
    let id = rig.deploy("b", |_| {});
    assert_eq!(rig.answer(id), "applied");
    assert_eq!(rig.targets(id), ["app fetched", "apps applied"]);
    assert!(rig.pod_lists.is_empty() && rig.asked("apps").is_empty());
}

#[test]
fn a_cause_is_told_once_and_at_once_and_is_the_failure_when_patience_ends() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", unpullable()));
    let words = format!("{NOT_FOUND} (the old version still serves)");
    let told = [format!("Deployment default/web is not running: {words}")];
    assert_eq!(rig.causes(), told);
    rig.show("web", waiting("ImagePullBackOff", "Back-off pulling image"));
    rig.expect_after(60_000, id, "failed ErrImagePull");
    assert_eq!(rig.causes(), told);
    assert_eq!(rig.message(id), format!("Deployment default/web: {words}"));
    let cause = rig.answers[&id]
        .1
        .to_wire()
        .targets
        .remove(0)
        .cause
        .unwrap();
    assert_eq!(
        (cause.pod.unwrap(), cause.container.unwrap()),
        ("web-0".into(), "app".into())
    );

    let lists = rig.pod_lists.len();
    rig.pause(600_000);
    assert_eq!(rig.pod_lists.len(), lists);
}

#[test]
fn a_failed_workload_fails_no_later_commit_and_a_new_process_says_the_same() {
    let mut rig = failed();
    let readme = rig.deploy("c", |_| {});
    assert_eq!(rig.answer(readme), "applied");
    assert_eq!(rig.warnings(readme), ["FailingBefore"]);
    rig.pause(1000);
    rig.restart();
    assert_eq!(
        [rig.status("b"), rig.status("c")],
        ["failed ErrImagePull", "applied"]
    );
    let why = rig.live_for(main("", "b")).why.unwrap();
    assert!(why.message.contains(NOT_FOUND), "{why:?}");

    let fix = rig.deploy("d", |rig| rig.bump("web", "3", running(0)));
    rig.become_whole("web", 0);
    rig.expect_after(10_000, fix, "applied");
    assert_eq!(rig.status("b"), "superseded");
}

#[test]
fn a_commit_that_brings_a_broken_template_back_is_not_excused_by_its_old_entry() {
    let mut rig = failed();
    rig.written = None;
    rig.deploy("c", |rig| rig.bump("web", "3", running(0)));
    let back = rig.deploy("d", |rig| rig.bump("web", "2", unpullable()));
    rig.expect_after(60_000, back, "failed ErrImagePull");
}

#[test]
fn a_second_wait_gives_a_repair_time_to_show() {
    let mut rig = failed();
    let again = rig.wait(main("", "b"));
    rig.fetch("app", "b");
    rig.expect_after(15_000, again, "failed ErrImagePull");

    rig.progress.clear();
    let repaired = rig.wait(main("", "b"));
    rig.fetch("app", "b");
    rig.pause(14_000);
    rig.become_whole("web", 0);
    rig.expect_after(10_000, repaired, "applied");
    assert!(
        !rig.progress.contains(&"web failed".into()),
        "{:?}",
        rig.progress
    );
    assert_eq!(rig.announced(), ["app failed ErrImagePull", "app applied"]);
}

#[test]
fn a_crash_soon_after_ready_fails_and_stays_failed_between_crashes() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    for restarts in 0..6 {
        rig.crash_after_ready("web", restarts);
    }
    assert_eq!(rig.answer(id), "failed CrashLoopBackOff");
    assert!(rig.message(id).contains("exit code 1"));
    assert_eq!(rig.causes().len(), 1);

    for restart in [false, true] {
        rig.become_whole("web", 6);
        if restart {
            rig.restart();
        }
        rig.pause(9000);
        assert!(rig.status("b").starts_with("failed"));
        rig.crash_after_ready("web", 7);
        assert_eq!(rig.status("b"), "failed CrashLoopBackOff");
    }
}

#[test]
fn a_restart_that_only_the_pods_show_begins_the_settling_anew() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    rig.become_whole("web", 0);
    rig.pause(9500);
    rig.show("web", running(1));
    rig.expect_after(10_500, id, "applied");
}

/// As when a watch lags, or the workload's controller does.
#[test]
fn a_crash_that_only_the_pods_show_fails_though_the_workload_says_that_it_is_whole() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    rig.become_whole("web", 0);
    rig.pause(2000);
    rig.show("web", crashing(0));
    rig.expect_after(60_000, id, "failed CrashLoopBackOff");
}

#[test]
fn a_workload_settles_only_while_its_pods_too_say_that_they_are_ready() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    rig.become_whole("web", 0);
    rig.show("web", pod(json!({"state": {"running": {}}})));
    rig.pause(20_000);
    rig.show("web", running(0));
    rig.expect_after(8000, id, "applied");
}

#[test]
fn a_pod_that_a_whole_workload_does_not_need_keeps_it_from_nothing() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    rig.become_whole("web", 0);
    let pods = json!([running(0), unschedulable()]);
    rig.pods.insert("web".into(), Some(pods));
    rig.expect_after(10_000, id, "applied");
}

#[test]
fn a_workload_with_more_pods_than_a_page_settles() {
    let mut rig = rig();
    let spec = json!({"replicas": 80, "template": {"image": "2"}});
    let id = rig.deploy("b", |rig| {
        rig.pods
            .insert("web".into(), Some(json!(vec![running(1); 50])));
        rig.respec("web", spec, counts(80, 80, 80));
    });
    rig.expect_after(10_000, id, "applied");
}

#[test]
fn patience_runs_from_when_the_other_holders_have_come_to_rest() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.bump("db", "2", waiting("ContainerCreating", ""));
        rig.bump("web", "2", crashing(1));
    });
    rig.pause(120_000);
    rig.become_whole("db", 0);
    rig.expect_after(70_000, id, "failed CrashLoopBackOff");
}

#[test]
fn two_workloads_that_crash_by_turns_do_not_keep_each_other_from_failing() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.bump("db", "2", running(0));
        rig.bump("web", "2", running(0));
    });
    for restarts in 0..5 {
        rig.crash_after_ready("db", restarts);
        rig.crash_after_ready("web", restarts);
    }
    assert_eq!(rig.answer(id), "failed CrashLoopBackOff");
}

#[test]
fn a_rollout_that_gets_further_has_its_patience_anew() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.show("web", unpullable());
        rig.respec(
            "web",
            json!({"replicas": 9, "template": {"image": "2"}}),
            counts(2, 1, 1),
        );
    });
    for updated in 2..9 {
        rig.pause(50_000);
        rig.count("web", counts(updated + 1, updated, updated));
    }
    assert_eq!(rig.answer(id), "open");
}

#[test]
fn a_pod_with_no_room_fails_only_after_ten_minutes_and_a_timeout_has_the_schedulers_words() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", unschedulable()));
    rig.until(600_000);
    assert_eq!(rig.answer(id), "timeout Timeout");
    assert!(
        rig.message(id)
            .contains("web is not running: Unschedulable: 1 Insufficient memory.")
    );
    rig.pause(4000);
    assert_eq!(rig.status("b"), "failed ProgressDeadlineExceeded");
}

#[test]
fn a_container_that_is_slow_to_get_ready_is_named_after_half_a_minute() {
    let mut rig = rig();
    rig.deploy("b", |rig| {
        rig.bump("web", "2", pod(json!({"state": {"running": {}}})))
    });
    rig.pause(29_000);
    assert_eq!(rig.causes(), [""; 0]);
    rig.pause(100_000);
    assert!(rig.causes()[0].contains("NotReady"));
    assert_eq!(rig.status("b"), "accepted");
}

#[test]
fn the_deadline_that_a_reverted_rollout_still_shows_for_a_moment_fails_nothing() {
    let mut rig = failed();
    let exceeded = condition(
        "Progressing",
        "False",
        "ProgressDeadlineExceeded",
        "timed out",
    );
    rig.count("web", exceeded);
    let revert = rig.deploy("c", |rig| rig.bump("web", "1", running(0)));
    rig.pause(500);
    rig.become_whole("web", 0);
    rig.expect_after(10_000, revert, "applied");
}

#[test]
fn later_trouble_and_an_autoscaler_hold_no_commit() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.show("db", crashing(9));
        rig.count("db", counts(1, 1, 0));
        let scaler = json!({"subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
        let scaled = json!({"metadata": {"managedFields": [scaler]}});
        rig.edit(kind("Deployment"), "web", scaled);
        rig.respec("web", json!({"replicas": 5}), counts(5, 5, 1));
    });
    assert_eq!(
        (rig.answer(id), rig.warnings(id)),
        ("applied".into(), vec![])
    );

    // The record tells the next process, which has never seen them live.
    rig.pause(7000);
    rig.stop();
    rig.fetch("app", "c");
    rig.apply("apps", "c");
    rig.restart();
    rig.pause(1000);
    assert_eq!(rig.status("c"), "applied");
    assert_eq!(rig.pod_lists, []);
}

#[test]
fn more_replicas_are_waited_for_and_settle_only_if_there_were_none() {
    let mut rig = rig();
    let more = rig.deploy("b", |rig| {
        rig.respec("web", json!({"replicas": 2}), counts(2, 2, 1))
    });
    rig.pause(5000);
    assert_eq!(rig.answer(more), "open");
    rig.count("web", counts(2, 2, 2));
    assert_eq!(rig.answer(more), "applied");

    let none = rig.deploy("c", |rig| {
        rig.respec("web", json!({"replicas": 0}), counts(0, 0, 0))
    });
    assert_eq!(rig.answer(none), "applied");
    let one = rig.deploy("d", |rig| {
        rig.respec("web", json!({"replicas": 1}), counts(1, 1, 1))
    });
    rig.expect_after(10_000, one, "applied");
}

#[test]
fn a_new_process_has_a_workload_settle_only_if_a_revision_is_open() {
    let mut rig = rig();
    rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    rig.become_whole("web", 0);
    rig.pause(5000);
    rig.restart();
    rig.pause(9000);
    assert_eq!(rig.status("b"), "accepted");
    rig.pause(3000);
    assert_eq!(rig.status("b"), "applied");

    rig.restart();
    let id = rig.deploy("c", |_| {});
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn what_rolls_out_only_by_hand_is_a_warning() {
    let mut rig = rig();
    let paused = json!({"paused": true, "template": {"image": "2"}});
    let id = rig.deploy("b", |rig| rig.respec("web", paused, counts(1, 0, 1)));
    assert_eq!(rig.answer(id), "applied");
    let warning = &rig.answers[&id].1.warnings[0];
    assert_eq!(
        warning.message,
        "Deployment default/web rolls out only by hand: it is paused"
    );

    let resumed = rig.deploy("c", |rig| {
        rig.respec("web", json!({"paused": false}), counts(1, 1, 1))
    });
    rig.expect_after(10_000, resumed, "applied");
}

#[test]
fn the_time_that_a_rollout_was_paused_does_not_count_against_its_deadline() {
    let mut rig = rig();
    rig.deploy("b", |rig| {
        rig.bump("web", "2", waiting("ContainerCreating", ""))
    });
    rig.respec("web", json!({"paused": true}), counts(2, 1, 1));
    rig.pause(3_600_000);
    let id = rig.deploy("c", |rig| {
        rig.respec("web", json!({"paused": false}), counts(2, 1, 1))
    });
    rig.pause(10_000);
    assert_eq!(rig.answer(id), "open");
}

#[test]
fn while_a_health_check_waits_flux_decides_and_its_failure_has_the_cause() {
    let mut rig = rig();
    let id = rig.wait(main("", "b"));
    rig.fetch("app", "b");
    rig.bump("web", "2", unpullable());
    rig.check_health("apps", "b");
    assert_eq!(rig.causes().len(), 1);
    rig.pause(300_000);
    assert_eq!(rig.answer(id), "open");
    rig.end_apply("b", "HealthCheckFailed");
    rig.pause(1000);
    assert_eq!(rig.answer(id), "failed HealthCheckFailed");
    let expected = format!("Flux's words; Deployment default/web is not running: {NOT_FOUND}");
    assert!(rig.message(id).contains(&expected), "{}", rig.message(id));
}

/// Release `shop` is upgraded by commit `b`, and gives its Deployment `web` an image that is not there.
fn upgrading() -> (Rig, Id) {
    let inventory = json!({"inventory": {"entries": [{"id": "default_web_apps_Deployment"}]}});
    let release = owned_by(
        "apps",
        manifest(kind("HelmRelease"), "shop", json!({}), inventory),
    );
    let labels = json!({"helm.toolkit.fluxcd.io/namespace": "default", "helm.toolkit.fluxcd.io/name": "shop"});
    let web = workload("Deployment", "web", json!({"replicas": 1}), counts(1, 1, 1));
    let objects = [
        source("app"),
        managing("apps", &["shop_helm.toolkit.fluxcd.io_HelmRelease"]),
        release,
        with(web, json!({"metadata": {"labels": labels}})),
    ];
    let mut rig = Rig::settled("", &objects);
    let id = rig.deploy("b", |rig| rig.upgrade(2));
    rig.bump("web", "2", unpullable());
    rig.pause(300_000);
    assert_eq!(rig.answer(id), "open");
    (rig, id)
}

impl Rig {
    fn upgrade(&mut self, to_generation: u8) {
        let working = json!({"status": condition("Ready", "Unknown", "Progressing", "")});
        self.edit(
            kind("HelmRelease"),
            "shop",
            with(generation(to_generation), working),
        );
    }

    fn fail_upgrade(&mut self) {
        self.end_pass(kind("HelmRelease"), "shop", "UpgradeFailed", json!({}));
        self.keep_answering(self.ms + 5000, Self::echo);
    }
}

#[test]
fn a_release_keeps_the_cause_that_its_rollback_removes() {
    let (mut rig, id) = upgrading();
    rig.bump("web", "1", running(0));
    rig.become_whole("web", 0);
    rig.fail_upgrade();
    assert_eq!(rig.answer(id), "failed UpgradeFailed");
    assert!(rig.message(id).contains(NOT_FOUND), "{}", rig.message(id));
    assert_eq!(
        rig.answers[&id].1.targets[0].cause.as_ref().unwrap().reason,
        "ErrImagePull"
    );

    rig.keep_answering(rig.ms + 30_000, Rig::echo);
    let why = rig.live("app").why.unwrap();
    assert!(why.message.contains(NOT_FOUND), "{why:?}");
}

#[test]
fn what_a_release_does_to_its_own_workloads_is_no_reason_to_ask_it_again() {
    let (mut rig, _) = upgrading();
    rig.bump("web", "1", running(0));
    rig.become_whole("web", 0);
    rig.fail_upgrade();
    let asked = rig.asked("shop");
    rig.keep_answering(rig.ms + 30_000, Rig::echo);
    assert_eq!(rig.asked("shop"), asked);
}

#[test]
fn a_health_check_that_has_timed_out_is_repeated_when_its_workload_comes_to_run() {
    let mut rig = rig();
    rig.wait(main("", "b"));
    rig.fetch("app", "b");
    rig.bump("web", "2", unpullable());
    rig.check_health("apps", "b");
    rig.end_apply("b", "HealthCheckFailed");
    rig.keep_answering(rig.ms + 120_000, Rig::echo);
    rig.patches.clear();
    rig.become_whole("web", 0);
    rig.pause(11_000);
    assert_eq!(rig.asked("apps").len(), 1);
}

#[test]
fn what_a_failed_upgrade_has_left_behind_holds_nothing_back() {
    let (mut rig, _) = upgrading();
    rig.fail_upgrade();
    rig.pause(120_000);
    let fix = rig.deploy("c", |rig| rig.upgrade(3));
    rig.end_pass(kind("HelmRelease"), "shop", "", json!({"inventory": null}));
    assert_eq!(
        (rig.answer(fix), rig.warnings(fix)),
        ("applied".into(), vec![])
    );
    assert_eq!(rig.status("b"), "superseded");
}

#[test]
fn a_key_is_told_no_cause_from_outside_its_namespaces() {
    let mut objects = cluster();
    let inventory = json!({"inventory": {"entries": [{"id": "other_web_apps_Deployment"}]}});
    objects[1] = with(objects[1].clone(), json!({"status": inventory}));
    objects[2] = with(
        deployment("web"),
        json!({"metadata": {"namespace": "other"}}),
    );
    let mut rig = Rig::settled("senders: {s: {namespaces: [default]}}", &objects);
    let id = rig.wait(main("", "b"));
    rig.fetch("app", "b");
    rig.bump("other/web", "2", running(0));
    rig.show("web", unpullable());
    rig.check_health("apps", "b");
    rig.pause(5000);
    rig.end_apply("b", "HealthCheckFailed");
    rig.pause(1000);
    assert_eq!(rig.causes().len(), 1);
    assert_eq!(rig.answer(id), "failed HealthCheckFailed");
    assert!(!format!("{:?}", rig.answers[&id].1).contains("ErrImagePull"));
}

fn task(status: Value) -> Value {
    owned_by("apps", workload("Job", "task", json!({}), status))
}

#[test]
fn a_job_is_live_when_it_is_complete_however_long_it_runs() {
    let mut rig = rig();
    rig.deploy("b", |rig| rig.put(task(json!({"ready": 1}))));
    rig.pause(1_200_000);
    rig.put(task(json!({})));
    rig.pause(5000);
    assert_eq!(rig.status("b"), "accepted");
    rig.put(task(condition("Complete", "True", "", "")));
    assert_eq!(rig.status("b"), "applied");

    // Nothing asks for it again once it is deleted.
    rig.delete(&key(kind("Job"), "task"));
    let id = rig.deploy("c", |_| {});
    assert_eq!(
        (rig.answer(id), rig.asked("apps")),
        ("applied".into(), vec![])
    );
}

#[test]
fn a_job_that_has_failed_fails_its_commit_even_if_it_is_deleted_at_once() {
    for is_deleted in [false, true] {
        let mut rig = rig();
        rig.show(
            "task",
            pod(json!({"state": {"terminated": {"reason": "Error", "exitCode": 3}}})),
        );
        let id = rig.deploy("b", |rig| rig.put(task(json!({}))));
        rig.put(task(condition(
            "Failed",
            "True",
            "BackoffLimitExceeded",
            "no tries are left",
        )));
        if is_deleted {
            rig.delete(&key(kind("Job"), "task"));
        }
        rig.pause(2000);
        assert_eq!(rig.answer(id), "failed BackoffLimitExceeded");
        assert_eq!(
            rig.message(id),
            "Job default/task: no tries are left: container app: Error: exit code 3"
        );
        rig.pause(60_000);
        rig.restart();
        rig.pause(3000);
        assert_eq!(rig.status("b"), "failed BackoffLimitExceeded");
    }
}

/// As the API server makes a Job: with its uid in its template.
fn task_with_uid(uid: &str, status: Value) -> Value {
    let template = json!({"metadata": {"labels": {"controller-uid": uid}}});
    with(
        task(status),
        json!({"metadata": {"uid": uid}, "spec": {"template": template}}),
    )
}

fn given_up() -> Value {
    condition(
        "Failed",
        "True",
        "BackoffLimitExceeded",
        "no tries are left",
    )
}

#[test]
fn a_job_that_flux_makes_again_is_waited_for_and_excused_if_it_fails_as_before() {
    let mut rig = rig();
    let mut run = |commit: &str| {
        let uid = format!("uid-of-{commit}");
        let id = rig.deploy(commit, |rig| rig.put(task_with_uid(&uid, json!({}))));
        rig.pause(3000);
        assert_eq!(rig.answer(id), "open");
        rig.put(task_with_uid(&uid, given_up()));
        rig.pause(10_000);
        rig.delete(&key(kind("Job"), "task"));
        rig.pause(2000);
        rig.answer(id)
    };
    assert_eq!(
        [run("b"), run("c"), run("d")],
        ["failed BackoffLimitExceeded", "applied", "applied"]
    );
    assert_eq!(rig.status("b"), "failed BackoffLimitExceeded");
}

#[test]
fn a_job_may_be_long_in_an_init_container_and_fails_however_late_it_gives_up() {
    let mut rig = rig();
    let init = json!({"initContainerStatuses": [{"name": "restore", "state": {"running": {}}}]});
    rig.show(
        "task",
        with(waiting("PodInitializing", ""), json!({"status": init})),
    );
    rig.deploy("b", |rig| rig.put(task(json!({}))));
    rig.pause(2_400_000);
    assert_eq!(rig.status("b"), "accepted");
    rig.put(task(given_up()));
    rig.pause(3000);
    assert_eq!(rig.status("b"), "failed BackoffLimitExceeded");
}

#[test]
fn a_job_that_fails_and_goes_during_a_health_check_of_something_else_has_failed() {
    let mut rig = rig();
    let id = rig.wait(main("", "b"));
    rig.fetch("app", "b");
    rig.check_health("apps", "b");
    rig.put(task(given_up()));
    rig.delete(&key(kind("Job"), "task"));
    rig.pause(20_000);
    rig.end_apply("b", "");
    rig.pause(2000);
    assert_eq!(rig.answer(id), "failed BackoffLimitExceeded");
}

#[test]
fn a_deployment_that_is_deleted_while_its_owner_wants_it_is_asked_for_again() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| rig.bump("web", "2", running(0)));
    rig.pause(2000);
    rig.delete(&key(kind("Deployment"), "web"));
    rig.pause(3000);
    assert_eq!(
        (rig.answer(id), rig.asked("apps").len()),
        ("open".into(), 1)
    );
    rig.put(deployment("web"));
    rig.end_apply("b", "");
    rig.expect_after(10_000, id, "applied");
}

#[test]
fn a_failed_commit_is_not_applied_by_one_that_disowns_its_workload() {
    let mut rig = failed();
    let inventory =
        json!({"status": {"inventory": {"entries": [{"id": "default_db_apps_Deployment"}]}}});
    let id = rig.deploy("c", |rig| rig.edit(KUSTOMIZATION, "apps", inventory));
    assert_eq!(
        (rig.answer(id), rig.status("b")),
        ("applied".into(), "superseded".into())
    );
}

#[test]
fn a_database_that_is_past_its_fault_is_at_work_again() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.bump("db", "2", unpullable());
        rig.bump("web", "2", crashing(1));
    });
    rig.pause(5000);
    rig.show("db", waiting("ContainerCreating", ""));
    rig.pause(200_000);
    assert_eq!(rig.answer(id), "open");
}

#[test]
fn replicas_that_flux_takes_back_from_an_autoscaler_are_nothing_new() {
    let mut rig = failed();
    let scale = |rig: &mut Rig, manager: Value, replicas: u32| {
        let owner = with(manager, json!({"fieldsV1": {"f:spec": {"f:replicas": {}}}}));
        let edit = json!({"metadata": {"managedFields": [owner]}, "spec": {"replicas": replicas}});
        rig.edit(kind("Deployment"), "web", edit);
    };
    scale(&mut rig, json!({"subresource": "scale"}), 3);
    rig.pause(10_000);
    let id = rig.deploy("c", |rig| scale(rig, json!({}), 1));
    assert_eq!(rig.answer(id), "applied");

    let more = rig.deploy("d", |rig| {
        rig.respec("web", json!({"replicas": 2}), counts(3, 2, 1))
    });
    rig.pause(65_000);
    assert_eq!(rig.answer(more), "failed ErrImagePull");
}

#[test]
fn lists_of_pods_keep_to_their_rate_and_each_workload_gets_its_turn() {
    let names = Vec::from_iter((0..200).map(|number| format!("web-{number}")));
    let ids = Vec::from_iter(names.iter().map(|name| format!("{name}_apps_Deployment")));
    let mut objects = vec![
        source("app"),
        managing("apps", &Vec::from_iter(ids.iter().map(String::as_str))),
    ];
    objects.extend(names.iter().map(|name| deployment(name)));
    let mut rig = Rig::settled("", &objects);
    rig.deploy("b", |rig| {
        names
            .iter()
            .for_each(|name| rig.bump(name, "2", unpullable()))
    });
    rig.pause(30_000);
    let rate = limits::POD_LISTS_PER_SECOND as usize;
    assert!(rig.pod_lists.len() <= 31 * rate, "{}", rig.pod_lists.len());
    for name in &names {
        assert!(
            rig.pod_lists
                .iter()
                .filter(|(_, listed)| listed == name)
                .count()
                >= 2,
            "{name}"
        );
    }
}

#[test]
fn without_the_pods_a_rollout_is_followed_with_a_warning() {
    let mut rig = rig();
    let id = rig.deploy("b", |rig| {
        rig.bump("web", "2", running(0));
        rig.pods.insert("web".into(), None);
    });
    rig.become_whole("web", 0);
    rig.pods.insert("web".into(), None);
    rig.expect_after(10_000, id, "applied");
    assert_eq!(rig.warnings(id), ["NotFollowed"]);
}

#[test]
fn workloads_that_we_may_not_watch_are_a_warning_and_those_that_are_turned_off_are_none() {
    for (why, warnings) in [
        (Unwatched::Forbidden, &["NotFollowed"; 2][..]),
        (Unwatched::TurnedOff, &[]),
    ] {
        let mut rig = failed();
        for feed in feeds().iter().filter(|feed| !feed.kind.role.is_flux()) {
            rig.engine.unwatched(feed, why, rig.now());
        }
        let id = rig.deploy("c", |_| {});
        assert_eq!(
            (rig.answer(id), rig.warnings(id)),
            ("applied".into(), warnings.to_vec())
        );
    }
}
