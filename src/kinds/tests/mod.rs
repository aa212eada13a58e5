mod workloads;

use super::*;
use crate::{
    model::{Key, Phase, Retry, Suspects},
    testing::{manifest, object, with},
};
use serde_json::{Value, json};
use std::{collections::BTreeSet, path::Path};

fn release(status: Value) -> Phase {
    let kind = named("HelmRelease").unwrap();
    object(&with(
        manifest(kind, "web", json!({}), json!({})),
        json!({"status": status}),
    ))
    .phase
}

#[test]
fn the_charts_role_allows_just_what_the_kinds_need() {
    let template = include_str!("../../../charts/fluxhook/templates/rbac-flux.yaml");
    let lists = |field: &'static str| {
        let lines = template
            .lines()
            .filter_map(move |line| line.split_once(field));
        lines.map(|(_, list)| list.trim_matches([' ', '[', ']']).split(", "))
    };
    let mut allowed = BTreeSet::new();
    for ((groups, plurals), verbs) in lists("apiGroups:")
        .zip(lists("resources:"))
        .zip(lists("verbs:"))
    {
        let group = groups.collect::<String>().replace('"', "");
        for plural in plurals {
            allowed.extend(verbs.clone().map(|verb| format!("{verb} {plural}.{group}")));
        }
    }
    let mut needed =
        BTreeSet::from(["create events.", "list pods.", "list replicasets.apps"].map(String::from));
    for kind in all() {
        let verbs = if kind.takes_requests {
            &["list", "watch", "patch"][..]
        } else {
            &["list", "watch"]
        };
        needed.extend(
            verbs
                .iter()
                .map(|verb| format!("{verb} {}.{}", kind.plural, kind.group)),
        );
    }
    assert_eq!(allowed, needed);
}

#[test]
fn the_judge_the_engine_the_router_and_the_model_name_no_kind() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut paths = Vec::from(["judge", "engine", "route", "model"].map(|name| source.join(name)));
    while let Some(path) = paths.pop() {
        if path.file_stem().is_some_and(|name| name == "tests") {
            continue;
        }
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        for name in of_targets()
            .map(|kind| kind.as_str())
            .chain(["use crate::kinds", "kinds::"])
        {
            assert!(!text.contains(name), "{} has {name}", path.display());
        }
    }
}

#[test]
fn a_release_of_v2beta1_has_failed_when_its_retries_are_exhausted() {
    let conditions = json!([
        {"type": "Ready", "status": "False", "reason": "UpgradeFailed", "message": "upgrade retries exhausted"},
        {"type": "Released", "status": "False", "reason": "UpgradeFailed", "message": "Helm's words"},
    ]);
    let Phase::Failed(failure) = release(json!({"conditions": conditions})) else {
        panic!()
    };
    assert_eq!(failure.retry, Retry::Never);
    assert_eq!(failure.why.message, "Helm's words");
    assert_eq!(
        release(json!({"conditions": conditions, "observedGeneration": 0})),
        Phase::Unseen
    );
}

#[test]
fn a_release_of_v2beta1_is_retried_until_its_counts_or_a_failed_rollback_say_otherwise() {
    let retry = |retries: i8, reason: &str, other: Value| {
        let ready = json!({"type": "Ready", "status": "False", "reason": reason});
        let spec = json!({"upgrade": {"remediation": {"retries": retries}}});
        let status = json!({"conditions": [ready, other], "failures": 9, "upgradeFailures": 2});
        let web = manifest(named("HelmRelease").unwrap(), "web", spec, json!({}));
        let phase = object(&with(web, json!({"status": status}))).phase;
        phase.failure().map(|failure| failure.retry)
    };
    let is = |name: &str, status: &str| json!({"type": name, "status": status, "reason": "UpgradeFailed"});
    let failed = || is("Released", "False");
    assert_eq!(retry(2, "UpgradeFailed", failed()), Some(Retry::Limited));
    assert_eq!(retry(1, "UpgradeFailed", failed()), Some(Retry::Never));
    assert_eq!(retry(-1, "UpgradeFailed", failed()), Some(Retry::Soon));
    assert_eq!(retry(2, "InitFailed", failed()), Some(Retry::Soon));
    assert_eq!(
        retry(2, "RollbackFailed", is("Remediated", "False")),
        Some(Retry::Never)
    );
    assert_eq!(retry(-1, "UpgradeFailed", is("Released", "True")), None);
}

#[test]
fn a_release_is_working_while_it_rolls_back() {
    let conditions = json!([
        {"type": "Reconciling", "status": "True", "message": "Running 'rollback' action"},
        {"type": "Ready", "status": "False", "reason": "UpgradeFailed", "observedGeneration": 1},
    ]);
    assert_eq!(
        release(json!({"conditions": conditions, "failures": 1})),
        Phase::Working
    );
}

#[test]
fn a_release_that_has_stalled_has_failed_though_ready_is_left_unknown() {
    let failure = |reason: &str, released_at: u8| {
        let conditions = json!([
            {"type": "Stalled", "status": "True", "reason": reason, "observedGeneration": 1},
            {"type": "Ready", "status": "Unknown", "reason": "Progressing", "observedGeneration": 1},
            {"type": "Released", "status": "False", "reason": "UpgradeFailed", "observedGeneration": released_at},
        ]);
        let phase = release(json!({"conditions": conditions}));
        let failure = phase.failure().unwrap();
        assert_eq!(failure.retry, Retry::Never);
        failure.why.reason.to_string()
    };
    assert_eq!(failure("RetriesExceeded", 1), "UpgradeFailed");
    assert_eq!(failure("MissingRollbackTarget", 1), "UpgradeFailed");
    assert_eq!(failure("RetriesExceeded", 0), "RetriesExceeded");
}

#[test]
fn each_attempt_of_a_release_that_retries_on_failure_is_costly() {
    let conditions = json!([
        {"type": "Reconciling", "status": "True", "message": "retrying after 5m0s"},
        {"type": "Ready", "status": "False", "reason": "UpgradeFailed", "observedGeneration": 1},
    ]);
    let phase = release(json!({"conditions": conditions, "failures": 1, "upgradeFailures": 1}));
    assert_eq!(phase.failure().unwrap().retry, Retry::Costly);
}

#[test]
fn an_odd_field_is_named_and_fails_only_its_own_object() {
    let odd = manifest(GIT_REPOSITORY, "odd", json!({"ref": 7}), json!({}));
    let read = crate::testing::read(&odd);
    assert_eq!(read.unreadable.unwrap(), "spec.ref has an unexpected type");
    assert_eq!(
        read.object.phase.failure().unwrap().why.reason,
        "Unreadable"
    );
}

#[test]
fn the_counts_of_an_earlier_failure_say_nothing_of_a_values_error() {
    let conditions = json!([
        {"type": "Reconciling", "status": "True", "reason": "ProgressingWithRetry"},
        {"type": "Ready", "status": "False", "reason": "ValuesError", "observedGeneration": 1},
    ]);
    let phase = release(json!({"conditions": conditions, "failures": 1, "upgradeFailures": 1}));
    assert_eq!(phase.failure().unwrap().retry, Retry::Soon);
    assert_eq!(phase.failure().unwrap().built, None);
}

#[test]
fn a_failed_health_check_is_over_only_when_the_history_has_it() {
    let phase = |message: &str, built_at: &str| {
        let ready = json!({"type": "Ready", "status": "False", "reason": "HealthCheckFailed", "message": message});
        let build = json!({"digest": "1", "lastReconciledStatus": "HealthCheckFailed", "metadata": {"revision": built_at}});
        let status =
            json!({"conditions": [ready], "lastAttemptedRevision": "new", "history": [build]});
        object(&with(
            manifest(KUSTOMIZATION, "web", json!({}), json!({})),
            json!({"status": status}),
        ))
        .phase
    };
    let retry = |message| phase(message, "new").failure().unwrap().retry;
    assert_eq!(phase("timeout", "old"), Phase::Working);
    assert_eq!(retry("timeout"), Retry::Costly);
    assert_eq!(retry("failed early due to stalled resources"), Retry::Late);
}

#[test]
fn a_health_check_that_times_out_suspects_only_flux_objects_that_it_names_in_full() {
    let suspects = |list: &str| {
        let message = format!("health check failed after 30s: timeout waiting for: [{list}");
        let ready = json!({"type": "Ready", "status": "False", "reason": "HealthCheckFailed", "message": message});
        let status = json!({"status": {"conditions": [ready]}});
        let read = object(&with(
            manifest(KUSTOMIZATION, "k", json!({}), json!({})),
            status,
        ));
        match &read.phase.failure().unwrap().suspects {
            Suspects::Only(keys) => Vec::from_iter(keys.iter().map(ToString::to_string)),
            _ => Vec::new(),
        }
    };
    let web = "HelmRelease/apps/web status: 'InProgress'";
    assert_eq!(
        suspects(&format!("{web}, Kustomization/apps/db status: 'Failed']")),
        ["HelmRelease apps/web", "Kustomization apps/db"]
    );
    for rest in [
        "",
        ", Deployment/apps/api status: 'InProgress']",
        ", can't determine status for Service/apps/api]",
    ] {
        assert!(suspects(&format!("{web}{rest}")).is_empty(), "{rest}");
    }
}

#[test]
fn a_health_check_that_fails_early_suspects_what_has_stalled_if_the_rest_needs_no_check() {
    let with_history = |history: Value, spec: Value, other: &str| {
        let message = "health check failed after 25ms: failed early due to stalled resources: \
                       [HelmRelease/apps/web status: 'Failed', Secret/apps/web status: 'Unknown']";
        let ready = json!({"type": "Ready", "status": "False", "reason": "HealthCheckFailed", "message": message});
        let ids = ["apps_web_helm.toolkit.fluxcd.io_HelmRelease", other];
        let inventory = json!({"entries": ids.map(|id| json!({"id": id}))});
        let read = object(&with(
            manifest(KUSTOMIZATION, "k", spec, json!({})),
            json!({"status": {"conditions": [ready], "inventory": inventory, "history": history}}),
        ));
        let web = Key::new(named("HelmRelease").unwrap(), "apps", "web");
        read.phase.failure().unwrap().suspects == Suspects::Only([web].into())
    };
    let is_the_releases = |spec, other| with_history(json!([{"digest": "1"}]), spec, other);
    let chart = "apps_web_source.toolkit.fluxcd.io_OCIRepository";
    let certificate = "apps_web_cert-manager.io_Certificate";
    let checking = |version: &str, kind: &str| json!({"healthChecks": [{"apiVersion": version, "kind": kind, "name": "web"}]});
    assert!(is_the_releases(json!({"wait": true}), chart));
    assert!(is_the_releases(json!({"wait": true}), "apps_web__Secret"));
    let release = checking("helm.toolkit.fluxcd.io/v2", "HelmRelease");
    assert!(is_the_releases(release, certificate));
    assert!(!is_the_releases(json!({"wait": true}), certificate));
    assert!(!is_the_releases(
        checking("cert-manager.io/v1", "Certificate"),
        chart
    ));
    // Other groups have kinds of the same names.
    assert!(!is_the_releases(
        json!({"wait": true}),
        "apps_web_s3.example.test_Bucket"
    ));
    assert!(!is_the_releases(
        json!({"wait": true}),
        "apps_web_vault.example.test_Secret"
    ));
    assert!(!is_the_releases(
        checking("s3.example.test/v1", "Bucket"),
        chart
    ));
    let remote = json!({"wait": true, "kubeConfig": {}});
    assert!(!is_the_releases(remote, chart));
    assert!(with_history(json!([]), json!({"wait": true}), chart));
}

#[test]
fn a_failed_upgrade_may_have_retries_left_until_its_counts_are_written() {
    let conditions = json!([
        {"type": "Reconciling", "status": "True", "message": "Running 'upgrade' action"},
        {"type": "Ready", "status": "False", "reason": "UpgradeFailed", "observedGeneration": 1},
    ]);
    let retry = |failures: u8| {
        let phase = release(json!({"conditions": conditions, "failures": failures}));
        phase.failure().unwrap().retry
    };
    assert_eq!([retry(0), retry(1)], [Retry::Limited, Retry::Soon]);
}
