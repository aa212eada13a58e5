//! Ten tenants whose calls hang or fail, beside one whose calls work.

use super::{rig::listing, *};
use crate::{engine::Action, model::Written, testing::workloads::*};

const TENANTS: usize = 10;

/// Source `TEAM/TEAM-app`, and as many Kustomizations on it, each with a Deployment.
fn tenant(team: &str, size: usize) -> Vec<Value> {
    let app = format!("{team}/{team}-app");
    let mut objects = vec![source(&app)];
    for number in 0..size {
        let name = format!("{team}/web{number}");
        let id = format!("{team}_web{number}_apps_Deployment");
        let inventory = json!({"inventory": {"entries": [{"id": id}]}});
        let status = with(built("a", "a", SUCCEEDED), inventory);
        objects.push(with(kustomization(&name, &app), json!({"status": status})));
        let labels = json!({
            "kustomize.toolkit.fluxcd.io/namespace": team,
            "kustomize.toolkit.fluxcd.io/name": format!("web{number}"),
        });
        let whole = workload("Deployment", "", json!({"replicas": 1}), counts(1, 1, 1));
        let metadata = json!({"namespace": team, "name": format!("web{number}"), "labels": labels});
        objects.push(with(whole, json!({"metadata": metadata})));
    }
    objects
}

fn troubled() -> impl Iterator<Item = String> {
    (0..TENANTS).map(|number| format!("team{number}"))
}

fn rig() -> Rig {
    let troubled = troubled().flat_map(|team| tenant(&team, 6));
    let objects = Vec::from_iter(troubled.chain(tenant("healthy", 1)));
    Rig::settled("workloads: {settle: 1s}", &objects)
}

/// Flux applies commit `b`, which gives each Deployment another image.
fn deploy(rig: &mut Rig, team: &str, size: usize) {
    let deployment = kinds::named("Deployment").unwrap();
    rig.fetch(&format!("{team}/{team}-app"), "b");
    for name in (0..size).map(|number| format!("{team}/web{number}")) {
        let short_name = key(deployment, &name).name().to_owned();
        rig.pods.insert(short_name, Some(json!([running(0)])));
        rig.begin(&name, "b");
        let spec = json!({"template": {"image": "2"}});
        let edit = json!({"spec": spec, "status": {"observedGeneration": 2}});
        rig.edit(deployment, &name, with(generation(2), edit));
        let applied = json!({"lastAppliedRevision": revision("b")});
        let status = with(built("b", "b", SUCCEEDED), applied);
        rig.end_pass(KUSTOMIZATION, &name, "", status);
    }
}

fn namespace_of(call: &Action) -> Option<&str> {
    match call {
        Action::Patch { key, .. } | Action::WriteRecord { source: key, .. } => {
            Some(key.namespace())
        }
        Action::ListChildren(query) => Some(query.owner.namespace()),
        Action::ListPods(query) => Some(query.workload.namespace()),
        _ => None,
    }
}

fn is_troubled(call: &Action) -> bool {
    namespace_of(call).is_some_and(|namespace| namespace != "healthy")
}

fn fail_calls(rig: &mut Rig) {
    let now = rig.now();
    for call in std::mem::take(&mut rig.hung) {
        let engine = &mut rig.engine;
        match call {
            Action::Patch { key, .. } => engine.patched(&key, Err(patch_error()), now),
            Action::WriteRecord { source, .. } => {
                engine.record_written(&source, &Written::Failed(patch_error()), now);
            }
            Action::ListChildren(query) => engine.children_not_listed(&query, Duration::ZERO, now),
            Action::ListPods(query) => engine.pods_not_listed(&query, Duration::ZERO, now),
            _ => unreachable!(),
        }
    }
    rig.poll();
}

/// Returns how long the healthy tenant's push takes.
fn push_healthy(rig: &mut Rig) -> u64 {
    let began = rig.ms;
    let id = rig.wait(push("healthy-app", "main", "a", "b"));
    deploy(rig, "healthy", 1);
    rig.pause(9000);
    assert_eq!(rig.answer(id), "applied");
    let record = rig.record("healthy/healthy-app");
    assert!(record.as_str().unwrap().contains(&revision("b")));
    rig.answers[&id].0 - began
}

#[test]
fn calls_that_hang_or_fail_for_ten_tenants_do_not_delay_another() {
    let alone = push_healthy(&mut rig());
    for failures in [0, 1, 5] {
        let mut rig = rig();
        rig.hangs = is_troubled;
        for team in troubled() {
            rig.notice(push(&format!("{team}-app"), "main", "a", "b"));
            deploy(&mut rig, &team, 6);
        }
        rig.pause(2000);
        for _ in 0..failures {
            fail_calls(&mut rig);
            rig.pause(9000);
        }
        let mut kinds = Vec::from_iter(rig.hung.iter().map(std::mem::discriminant));
        kinds.sort_by_key(|kind| format!("{kind:?}"));
        kinds.dedup();
        assert_eq!(kinds.len(), 4, "each kind of call hangs");
        assert_eq!(push_healthy(&mut rig), alone, "after {failures} failures");
    }
}

#[test]
fn patches_that_hang_for_ten_sources_do_not_delay_another_in_their_namespace() {
    let names = Vec::from_iter(troubled().chain(["app".into()]));
    let mut rig = Rig::new("", &Vec::from_iter(names.iter().map(|name| source(name))));
    rig.landing = false;
    for name in &names {
        rig.notice(push(name, "", "", ""));
    }
    assert_eq!(rig.asked("app"), [0]);
}

#[test]
fn neither_a_second_try_nor_a_new_push_waits_behind_the_retries_that_hang() {
    let names = Vec::from_iter(troubled().chain(["app".into()]));
    let mut rig = Rig::new("", &Vec::from_iter(names.iter().map(|name| source(name))));
    rig.hangs = |call| matches!(call, Action::Patch { key, .. } if key.name() != "app");
    rig.landing = false;
    troubled().for_each(|name| _ = rig.notice(push(&name, "", "", "")));
    for _ in 0..3 {
        fail_calls(&mut rig);
        rig.pause(1000);
    }
    rig.notice(main("a", "b"));
    for _ in 0..2 {
        rig.patched(&key(GIT, "app"), Err(patch_error()));
        rig.pause(1000);
    }
    rig.notice(main("b", "c"));
    assert_eq!(rig.asked("app"), [3000, 3100, 5000]);
}

#[test]
fn a_list_of_children_that_fails_is_tried_again_with_growing_pauses_and_is_no_success() {
    let mut rig = Rig::settled("workloads: {settle: 1s}", &tenant("team", 1));
    rig.hangs = |call| matches!(call, Action::ListChildren(_));
    let id = rig.wait(push("team-app", "main", "a", "b"));
    deploy(&mut rig, "team", 1);
    for pause in [100, 200, 400, 800] {
        fail_calls(&mut rig);
        rig.pause(pause - 1);
        assert!(rig.hung.is_empty());
        rig.pause(1);
        assert_eq!(rig.hung.len(), 1);
    }
    assert_eq!(rig.answer(id), "open");

    let Some(Action::ListChildren(query)) = rig.hung.pop() else {
        unreachable!();
    };
    let listing = listing(&query, rig.objects.values(), rig.version);
    rig.engine.children_listed(&query, listing, rig.now());
    rig.pause(5000);
    assert_eq!(rig.answer(id), "applied");
}

#[test]
fn a_push_takes_its_source_out_of_the_line_of_catch_up() {
    let mut rig = Rig::new("", &[source("first"), source("second")]);
    rig.landing = false;
    rig.engine.catch_up();
    rig.until(5000);
    assert_eq!([rig.asked("first"), rig.asked("second")], [vec![0], vec![]]);
    rig.notice(push("second", "", "", ""));
    assert_eq!(rig.asked("second"), [5000]);
}
