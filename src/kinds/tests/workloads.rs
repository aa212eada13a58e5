use super::*;
use crate::{
    model::{PodSelector, Rollout, Trouble, Workload},
    testing::{object, with, workloads::*},
};
use serde_json::{Value, json};

fn read(kind: &str, spec: Value, status: Value) -> Workload {
    *object(&workload(kind, "web", spec, status))
        .workload
        .unwrap()
}

/// The worst that a page of pods says.
fn trouble_by(selector: &PodSelector, page: Value) -> Option<(Trouble, String)> {
    let pods = pod::read(serde_json::from_str(&page.to_string()).unwrap(), selector);
    pods.trouble
        .map(|(trouble, cause)| (trouble, cause.to_string()))
}

fn trouble(page: Value) -> Option<(Trouble, String)> {
    trouble_by(&PodSelector::Nothing, page)
}

#[test]
fn a_rollout_is_whole_when_only_new_pods_are_left_and_all_are_available() {
    for kind in ["Deployment", "StatefulSet"] {
        let rollout = |status| read(kind, json!({"replicas": 2}), status).rollout;
        assert_eq!(rollout(counts(2, 2, 2)), Rollout::Whole);
        for unfinished in [
            counts(2, 1, 2),
            counts(3, 2, 3),
            counts(2, 2, 1),
            counts(1, 1, 1),
        ] {
            assert_eq!(rollout(unfinished), Rollout::Rolling, "{kind}");
        }
        let stale = with(counts(2, 2, 2), json!({"observedGeneration": 0}));
        assert_eq!(rollout(stale), Rollout::Unseen);
    }
    let nodes = |updated: u8, available: u8| {
        let status = json!({
            "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
            "updatedNumberScheduled": updated, "numberAvailable": available,
        });
        read("DaemonSet", json!({}), status).rollout
    };
    assert_eq!(
        [nodes(2, 2), nodes(1, 2), nodes(2, 1)],
        [Rollout::Whole, Rollout::Rolling, Rollout::Rolling]
    );
}

#[test]
fn only_outdated_pods_make_a_rollout_one_by_hand() {
    let partition = json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}});
    for (kind, spec) in [
        ("Deployment", json!({"paused": true})),
        (
            "StatefulSet",
            json!({"updateStrategy": {"type": "OnDelete"}}),
        ),
        ("StatefulSet", partition),
    ] {
        let spec = with(spec, json!({"replicas": 2}));
        let rollout = |status| read(kind, spec.clone(), status).rollout;
        assert!(
            matches!(rollout(counts(2, 1, 2)), Rollout::Manual(_)),
            "{spec}"
        );
        assert_eq!(rollout(counts(2, 2, 2)), Rollout::Whole);
    }
    // Its first pods are made whatever its strategy.
    let spec = json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
    assert_eq!(
        read("StatefulSet", spec, counts(1, 1, 0)).rollout,
        Rollout::Rolling
    );
}

#[test]
fn only_the_replicas_that_a_manifest_asks_for_are_part_of_what_a_workload_is_given() {
    let given = |managers: Value| {
        let web = workload("Deployment", "web", json!({"replicas": 7}), json!({}));
        let web = with(web, json!({"metadata": {"managedFields": managers}}));
        object(&web).workload.unwrap().replicas
    };
    let owner = json!({"fieldsV1": {"f:spec": {"f:replicas": {}}}});
    let scaler = with(owner.clone(), json!({"subresource": "scale"}));
    let other = json!({"fieldsV1": {"f:spec": {"f:template": {}}}});
    assert_eq!(given(json!([owner, scaler])), Some(7));
    assert_eq!(given(json!([other, scaler])), None);
    assert_eq!(given(json!([other])), Some(1));
}

#[test]
fn a_workload_that_has_moved_between_a_kustomization_and_a_release_belongs_to_the_last() {
    let owner = |by_kustomize: &str, by_helm: &str| {
        let labels = json!({
            "kustomize.toolkit.fluxcd.io/namespace": "a", "kustomize.toolkit.fluxcd.io/name": "b",
            "helm.toolkit.fluxcd.io/namespace": "a", "helm.toolkit.fluxcd.io/name": "b",
        });
        let managers = json!([
            {"manager": "kustomize-controller", "time": by_kustomize},
            {"manager": "helm-controller", "time": by_helm},
        ]);
        let metadata = json!({"metadata": {"labels": labels, "managedFields": managers}});
        let web = with(
            workload("Deployment", "web", json!({}), json!({})),
            metadata,
        );
        object(&web).owner.unwrap().kind.as_str()
    };
    let [early, late] = ["2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"];
    assert_eq!(
        [owner(early, late), owner(late, early)],
        ["HelmRelease", "Kustomization"]
    );
}

#[test]
fn a_job_is_over_only_by_a_condition_that_is_true() {
    let rollout = |status| read("Job", json!({}), status).rollout;
    assert_eq!(rollout(json!({"succeeded": 1})), Rollout::Running);
    assert_eq!(
        rollout(condition("Suspended", "False", "JobResumed", "")),
        Rollout::Running
    );
    assert_eq!(
        rollout(condition("Complete", "True", "", "")),
        Rollout::Complete
    );
    assert!(matches!(
        rollout(condition("Failed", "True", "BackoffLimitExceeded", "")),
        Rollout::Failed(_)
    ));
    assert!(matches!(
        read("Job", json!({"suspend": true}), json!({})).rollout,
        Rollout::Manual(_)
    ));
}

#[test]
fn a_selector_keeps_its_expressions_and_a_large_set_is_listed_by_its_newest_revision() {
    let expression = json!({"key": "tier", "operator": "In", "values": ["a", "b"]});
    let spec = json!({"replicas": 1000, "selector": {"matchExpressions": [expression]}});
    let status = with(counts(1000, 1, 999), json!({"updateRevision": "web-2"}));
    assert_eq!(
        read("StatefulSet", spec, status).selector,
        PodSelector::Labels("app=web,tier in (a,b),controller-revision-hash=web-2".into())
    );
}

#[test]
fn the_newest_replica_set_is_the_deployments_own_with_the_highest_revision() {
    let set = |owner: &str, revision: &str, hash: &str| {
        json!({"metadata": {
            "labels": {"pod-template-hash": hash},
            "annotations": {"deployment.kubernetes.io/revision": revision},
            "ownerReferences": [{"name": owner}],
        }})
    };
    let sets = json!([
        set("web", "10", "new"),
        set("web", "9", "old"),
        set("web-canary", "11", "other")
    ]);
    let sets: Vec<_> = serde_json::from_value(sets).unwrap();
    assert_eq!(
        replica_set::newest_label(&sets, "web").unwrap(),
        "pod-template-hash=new"
    );
}

#[test]
fn an_image_a_config_and_a_crash_are_faults_and_a_lack_of_room_is_none() {
    let pull = "rpc error: code = NotFound desc = failed to pull and unpack image \"r.test/shop:2\": \
                failed to resolve reference \"r.test/shop:2\": r.test/shop:2: not found";
    let killed = json!({"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}});
    for (pod, expected, words) in [
        (
            waiting("ErrImagePull", pull),
            Trouble::Fault,
            "container app: ErrImagePull: r.test/shop:2: not found",
        ),
        (
            waiting("CreateContainerConfigError", "secret \"db\" not found"),
            Trouble::Fault,
            "container app: CreateContainerConfigError: secret \"db\" not found",
        ),
        (
            crashing(3),
            Trouble::Fault,
            "container app: CrashLoopBackOff: exit code 1, 3 restarts",
        ),
        (
            pod(killed),
            Trouble::Fault,
            "container app: OOMKilled: exit code 137",
        ),
        (
            running(1),
            Trouble::Restarted,
            "container app: Error: exit code 1, 1 restart",
        ),
        (
            unschedulable(),
            Trouble::Unplaced,
            "Unschedulable: 1 Insufficient memory.",
        ),
        (
            waiting("ContainerCreating", ""),
            Trouble::Starting,
            "container app: ContainerCreating",
        ),
    ] {
        assert_eq!(
            trouble(json!([running(0), pod])),
            Some((expected, words.into()))
        );
    }
    assert_eq!(trouble(json!([running(0)])), None);
}

#[test]
fn no_cause_quotes_a_programs_output_or_a_variable() {
    let secret = "hunter2";
    let ended = json!({"terminated": {"reason": "StartError", "exitCode": 128, "message": secret}});
    for pod in [
        pod(json!({"state": ended})),
        pod(
            json!({"state": {"waiting": {"reason": "RunContainerError", "message": secret}}, "lastState": ended}),
        ),
        waiting(
            "CreateContainerError",
            &format!("invalid environment variable \"KEY={secret}\""),
        ),
        waiting(
            "CreateContainerConfigError",
            &format!("error SubPath `/{secret}` must not be an absolute path"),
        ),
        waiting("PostStartHookError", secret),
    ] {
        let (trouble, words) = trouble(json!([pod])).unwrap();
        assert_eq!(trouble, Trouble::Fault);
        assert!(!words.contains(secret), "{words}");
    }
}

#[test]
fn a_pod_that_is_leaving_or_has_been_replaced_says_nothing() {
    let leaving = with(
        crashing(1),
        json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}),
    );
    assert_eq!(trouble(json!([leaving])), None);

    let made = |pod, second: u8| {
        with(
            pod,
            json!({"metadata": {"creationTimestamp": format!("2027-01-01T00:00:0{second}Z")}}),
        )
    };
    let failed = pod(json!({"state": {"terminated": {"reason": "Error", "exitCode": 3}}}));
    let failed = made(with(failed, json!({"status": {"phase": "Failed"}})), 1);
    assert_eq!(trouble(json!([made(running(0), 2), failed])), None);
    assert_eq!(
        trouble(json!([failed])).unwrap().1,
        "container app: Error: exit code 3"
    );
}

#[test]
fn an_init_container_that_has_done_its_work_is_no_trouble_however_many_tries_that_took() {
    let init = json!({
        "name": "migrate", "restartCount": 2, "ready": true,
        "state": {"terminated": {"reason": "Completed", "exitCode": 0}},
    });
    let pod = with(
        running(0),
        json!({"status": {"initContainerStatuses": [init]}}),
    );
    assert_eq!(trouble(json!([pod])), None);
}

#[test]
fn an_outdated_pod_of_a_stateful_set_matters_only_while_it_is_not_ready() {
    let selector = PodSelector::Ordered {
        labels: "app=web".into(),
        revision: "new".into(),
    };
    let outdated = |pod| {
        with(
            pod,
            json!({"metadata": {"labels": {pod::REVISION_LABEL: "old"}}}),
        )
    };
    assert_eq!(trouble_by(&selector, json!([outdated(running(5))])), None);
    let (trouble, words) = trouble_by(&selector, json!([outdated(crashing(5))])).unwrap();
    assert_eq!(trouble, Trouble::Fault);
    assert!(
        words.starts_with("OutdatedPod: delete pod web-0"),
        "{words}"
    );
}
