//! The manifests under `deploy/`. [`Pod::start`] checks admission, ports and the account in each test.

use super::{CLUSTER, app, checkout, find, items, objects, pod::Pod, push_goes_through, text};
use crate::lab::{KEY, Scene, Scratch, fluxhook, request, run, tool};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// The base and its overlays all name their ClusterRoleBinding `fluxhook`, so only one can be installed at a time.
static BINDING: Mutex<()> = Mutex::new(());

fn apply(folder: &str) -> Vec<Value> {
    let manifests = run(tool("kustomize")
        .arg("build")
        .arg(checkout().join("deploy").join(folder)))
    .ok();
    objects(CLUSTER.kubectl().args(["apply", "-f", "-"]), &manifests)
}

fn with_key(objects: Vec<Value>, namespace: &str) -> Pod {
    CLUSTER.apply(
        "Secret",
        namespace,
        "fluxhook-keys",
        json!({"stringData": {"default": KEY}}),
    );
    Pod::of(objects)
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

#[test]
fn with_the_base_a_push_is_applied() {
    let scene = Scene::inside(&CLUSTER, "base");
    let (repo, _alone) = (app(&scene), BINDING.lock());
    push_goes_through(
        &scene,
        &repo,
        &with_key(apply("base"), "fluxhook").start(),
        KEY,
    );
}

#[test]
fn in_flux_system_a_push_is_applied_and_other_namespaces_reach_the_hook_port_only() {
    let scene = Scene::inside(&CLUSTER, "beside-flux");
    let (repo, _alone) = (app(&scene), BINDING.lock());
    let pod = with_key(
        apply_into("flux-system", "overlays/flux-system"),
        "flux-system",
    );
    push_goes_through(&scene, &repo, &pod.start(), KEY);
    assert_eq!(
        pod.admitted(),
        [json!([{"namespaceSelector": {}}]), json!([])]
    );
}

#[test]
fn in_the_place_of_fluxcd_reconciler_a_legacy_get_works_without_any_key() {
    let scene = Scene::inside(&CLUSTER, "reconciler");
    let (repo, _alone) = (app(&scene), BINDING.lock());
    let pod = Pod::of(apply_into(
        "dodo-fluxcd-reconciler",
        "overlays/fluxcd-reconciler",
    ));
    let service = CLUSTER.get("Service", "dodo-fluxcd-reconciler", "fluxcd-reconciler");
    assert_eq!(service["spec"]["ports"][0]["port"], 80);
    assert_eq!(
        pod.container()["resources"]["limits"],
        json!({"cpu": "100m", "memory": "20Mi"})
    );
    assert_eq!(
        find(items(&pod.template["spec"]["tolerations"]), "key", "pcloud")["value"],
        "role"
    );

    let bridge = pod.start();
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    bridge
        .send(&request(
            &format!("GET /source/git/{}/app/reconcile", scene.namespace),
            &[],
            b"",
        ))
        .expect(200, &[]);
    scene.until_applied("web", &commit);
}

#[test]
fn the_soft_serve_examples_init_container_installs_a_working_hook() {
    let applied = apply("examples/soft-serve");
    let pod = &find(&applied, "kind", "Deployment")["spec"]["template"]["spec"];
    let (init, server) = (&pod["initContainers"][0], &pod["containers"][0]);
    let mount = |path| find(items(&server["volumeMounts"]), "mountPath", path);
    assert_eq!(init["volumeMounts"], json!([mount("/soft-serve")]));

    // Stands for the root of both containers.
    let root = Scratch::new();
    let inside = |word: &Value| {
        text(word)
            .strip_prefix('/')
            .map_or(text(word).into(), |path| root.join(path))
    };
    for _start in 0..2 {
        run(fluxhook().args(items(&init["args"]).iter().map(inside))).ok();
    }
    let volume = find(
        items(&pod["volumes"]),
        "name",
        text(&mount("/etc/fluxhook")["name"]),
    );
    assert_eq!(volume["secret"]["secretName"], "fluxhook-key");
    root.write("etc/fluxhook/key", KEY);

    let scene = Scene::inside(&CLUSTER, "soft-serve");
    let (repo, bridge) = (app(&scene), scene.bridge());
    scene.git.configure(
        &repo.name,
        "core.hooksPath",
        root.join("soft-serve/hooks").to_str().unwrap(),
    );
    scene.change(&repo, &["web"], "2");
    let variable = |name| &find(items(&server["env"]), "name", name)["value"];
    assert_eq!(
        variable("FLUXHOOK_URL"),
        "http://fluxhook.fluxhook.svc/hook"
    );
    let mut push = repo.push_command(&["-o", "wait=80s"]);
    push.env("FLUXHOOK_URL", bridge.url()).env(
        "FLUXHOOK_SECRET_FILE",
        inside(variable("FLUXHOOK_SECRET_FILE")),
    );
    run(&mut push).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}
