use super::*;
use crate::{
    model::{Phase, Retry},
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
    let template = include_str!("../../charts/fluxhook/templates/rbac-flux.yaml");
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
        let group = groups.collect::<String>();
        for plural in plurals {
            allowed.extend(verbs.clone().map(|verb| format!("{verb} {plural}.{group}")));
        }
    }
    let mut needed =
        BTreeSet::from([r#"create events."""#, r#"list configmaps."""#].map(String::from));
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
fn the_engine_the_router_and_the_model_name_no_kind() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut paths = Vec::from(["engine", "route", "model"].map(|name| source.join(name)));
    while let Some(path) = paths.pop() {
        if path.file_stem().is_some_and(|name| name == "tests") {
            continue;
        }
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        for name in all()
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
fn a_release_that_retries_on_failure_does_so_late() {
    let conditions = json!([
        {"type": "Reconciling", "status": "True", "message": "retrying after 5m0s"},
        {"type": "Ready", "status": "False", "reason": "UpgradeFailed", "observedGeneration": 1},
    ]);
    let phase = release(json!({"conditions": conditions, "failures": 1, "upgradeFailures": 1}));
    assert_eq!(phase.failure().unwrap().retry, Retry::Late);
}

#[test]
fn an_odd_field_is_named_and_fails_only_its_own_object() {
    let odd = manifest(GIT_REPOSITORY, "odd", json!({"ref": 7}), json!({}));
    let read: Manifest = serde_json::from_str(&odd.to_string()).unwrap();
    let Seen::Unreadable(_, why) = read.seen else {
        panic!("it was read")
    };
    assert_eq!(why, "spec.ref has an unexpected type");
}
