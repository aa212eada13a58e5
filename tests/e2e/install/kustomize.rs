//! The manifests under `deploy/`. [`Pod::start`] checks admission, ports and the account in each
//! test.

use super::{
    CLUSTER, app, checkout,
    installers::kustomize,
    json::{find, items, text},
    pod::Pod,
    push_goes_through,
};
use crate::lab::{KEY, Scene, Scratch, fluxhook, request, run};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::path::PathBuf;

/// The base and its overlays all name their ClusterRoleBinding `fluxhook`, so only one of them can
/// be installed at a time.
static BINDING: Mutex<()> = Mutex::new(());

fn apply(folder: &str) -> Vec<Value> {
    kustomize(&CLUSTER, checkout(), folder)
}

/// For an overlay that moves into a namespace which is not ours.
fn apply_into(namespace: &str, folder: &str) -> Vec<Value> {
    CLUSTER.apply("Namespace", "", namespace, json!({}));
    let objects = apply(folder);
    assert!(
        objects.iter().all(|object| object["kind"] != "Namespace"),
        "removing us would delete {namespace}"
    );
    objects
}

fn with_key(objects: Vec<Value>, namespace: &str) -> Pod<'static> {
    let keys = json!({"stringData": {"default": KEY}});
    CLUSTER.apply("Secret", namespace, "fluxhook-keys", keys);
    Pod::of(&CLUSTER, objects)
}

#[test]
fn with_the_base_a_push_is_applied() {
    let scene = Scene::inside(&CLUSTER, "base");
    let repo = app(&scene);
    let _alone = BINDING.lock();
    let pod = with_key(apply("base"), "fluxhook");

    push_goes_through(&scene, &repo, &pod.start(), KEY);
}

#[test]
fn in_flux_system_a_push_is_applied_and_other_namespaces_reach_the_hook_port_only() {
    let scene = Scene::inside(&CLUSTER, "beside-flux");
    let repo = app(&scene);
    let _alone = BINDING.lock();
    let objects = apply_into("flux-system", "overlays/flux-system");
    let pod = with_key(objects, "flux-system");

    push_goes_through(&scene, &repo, &pod.start(), KEY);
    let admitted = pod.admitted();
    assert_eq!(admitted.hook, [json!({"namespaceSelector": {}})]);
    assert_eq!(admitted.admin, Vec::<Value>::new());
}

#[test]
fn in_the_place_of_fluxcd_reconciler_a_legacy_get_works_without_any_key() {
    let scene = Scene::inside(&CLUSTER, "reconciler");
    let repo = app(&scene);
    let _alone = BINDING.lock();
    let namespace = "dodo-fluxcd-reconciler";
    let objects = apply_into(namespace, "overlays/fluxcd-reconciler");
    let pod = Pod::of(&CLUSTER, objects);

    let service = CLUSTER.get("Service", namespace, "fluxcd-reconciler");
    assert_eq!(service["spec"]["ports"][0]["port"], 80);
    let limits = &pod.container()["resources"]["limits"];
    assert_eq!(*limits, json!({"cpu": "100m", "memory": "24Mi"}));
    let tolerations = items(&pod.template["spec"]["tolerations"]);
    assert_eq!(find(tolerations, "key", "pcloud")["value"], "role");

    let bridge = pod.start();
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    let line = format!("GET /source/git/{}/app/reconcile", scene.namespace);
    bridge.send(&request(&line, &[], b"")).expect(200, &[]);
    scene.until_applied("web", &commit);
}

#[test]
fn the_soft_serve_examples_init_container_installs_a_working_hook() {
    let applied = apply("examples/soft-serve");
    let pod = &find(&applied, "kind", "Deployment")["spec"]["template"]["spec"];
    let init = &pod["initContainers"][0];
    let server = &pod["containers"][0];
    let mount = |path| find(items(&server["volumeMounts"]), "mountPath", path);
    let variable = |name| &find(items(&server["env"]), "name", name)["value"];

    assert_eq!(init["volumeMounts"], json!([mount("/soft-serve")]));
    let key_volume = text(&mount("/etc/fluxhook")["name"]);
    let key_volume = find(items(&pod["volumes"]), "name", key_volume);
    assert_eq!(key_volume["secret"]["secretName"], "fluxhook-key");
    let url = variable("FLUXHOOK_URL");
    assert_eq!(url, "http://fluxhook.fluxhook.svc/hook");

    // Stands for the root of both containers.
    let root = Scratch::new();
    root.write("etc/fluxhook/key", KEY);
    let inside = |word: &Value| match text(word).strip_prefix('/') {
        Some(path) => root.join(path),
        None => PathBuf::from(text(word)),
    };
    for _start in 0..2 {
        run(fluxhook().args(items(&init["args"]).iter().map(inside))).ok();
    }

    let scene = Scene::inside(&CLUSTER, "soft-serve");
    let repo = app(&scene);
    let bridge = scene.bridge();
    let hooks = root.join("soft-serve/hooks");
    let hooks = hooks.to_str().unwrap();
    scene.git.configure(&repo.name, "core.hooksPath", hooks);
    scene.change(&repo, &["web"], "2");
    let key_file = inside(variable("FLUXHOOK_SECRET_FILE"));
    let mut push = repo.push_command(&["-o", "wait=80s"]);
    push.env("FLUXHOOK_URL", bridge.url());
    push.env("FLUXHOOK_SECRET_FILE", key_file);
    run(&mut push).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}
