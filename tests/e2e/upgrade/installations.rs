//! The old chart and manifests, upgraded in place. These own cluster-wide objects of fixed names,
//! so each test that installs has a cluster of its own.

use super::{commit_values, old, shop};
use crate::{
    install::{
        checkout,
        installers::{Release, kustomize},
        pod::Pod,
    },
    lab::{Cluster, Scene, run},
};
use serde_json::{Value, json};
use std::path::Path;

const OVERLAY: &str = "overlays/fluxcd-reconciler";

/// Where the docs install it.
fn release<'a>(cluster: &'a Cluster, checkout: &'a Path) -> Release<'a> {
    Release {
        cluster,
        checkout,
        namespace: "fluxhook",
    }
}

#[test]
fn helm_upgrade_keeps_the_key_and_grants_the_watch_on_config_maps() {
    let cluster = Cluster::with_crds().with_flux().with_helm();
    let scene = Scene::inside(&cluster, "shop");
    let repo = shop(&scene);
    let old_pod = release(&cluster, &old::CHECKOUT).install(&["--create-namespace"]);
    let key = old_pod.key("default");
    let deploy = |pod: &Pod, value: &str| {
        let bridge = pod.start();
        let commit = commit_values(&repo, json!({"value": value}));
        repo.push(&[]);
        let mut notify = bridge.notify_command(&["--repository=app", "--commit", &commit]);
        notify
            .args(["--wait=80s", "--json"])
            .current_dir(&*repo.dir);
        let reply = run(notify.env("FLUXHOOK_SECRET", &key)).ok();
        serde_json::from_str::<Value>(&reply).unwrap()
    };

    // The new binary with the old permissions, as after a change of the image alone.
    let reply = deploy(&old_pod, "2");
    assert_eq!(reply["outcome"], "applied", "{reply}");
    assert_eq!(scene.value("shop"), "2");
    assert!(!old_pod.may("watch", "configmaps", &scene.namespace));

    // This way of upgrading leaves out the defaults of new values.
    let upgrade = release(&cluster, checkout());
    let pod = upgrade.install(&["--reuse-values"]);
    let image = format!("fluxhook:{}", env!("CARGO_PKG_VERSION"));
    assert_eq!(pod.container()["image"], image);
    assert!(pod.may("watch", "configmaps", &scene.namespace));
    upgrade.check_as_the_notes_say(&pod).ok();
    let reply = deploy(&pod, "3");
    assert_eq!(reply["warnings"], Value::Null, "{reply}");
    assert_eq!(scene.value("shop"), "3");
}

#[test]
fn the_chart_joins_the_old_overlay_which_then_upgrades_in_place_and_outlives_it() {
    let cluster = Cluster::with_crds();
    cluster.install_crds(&Cluster::helm_crd());
    cluster.apply("Namespace", "", "dodo-fluxcd-reconciler", json!({}));
    let old_objects = kustomize(&cluster, &old::CHECKOUT, OVERLAY);
    let chart = release(&cluster, checkout());
    let chart_pod = chart.install(&["--create-namespace"]);

    let objects = kustomize(&cluster, checkout(), OVERLAY);
    // `kubectl apply` removes nothing, so an object with a new name would leave the old behind.
    assert_eq!(names(&objects), names(&old_objects));
    let overlay_pod = Pod::of(&cluster, objects);
    assert!(overlay_pod.may("patch", "helmreleases", "default"));
    assert!(chart_pod.may("patch", "helmreleases", "default"));

    chart.helm(&["uninstall", "fluxhook"]).ok();
    assert!(overlay_pod.may("patch", "helmreleases", "default"));
}

#[test]
fn the_old_charts_values_give_the_same_objects() {
    let render = |checkout: &Path, values: &str| {
        let release = Release {
            cluster: Cluster::shared(),
            checkout,
            namespace: "tools",
        };
        let file = old::CHECKOUT.join("charts/fluxhook").join(values);
        let mut objects = release.template(&["--values", file.to_str().unwrap()]);
        objects.iter_mut().for_each(forget_what_changes);
        objects
    };
    for values in [
        "values.yaml",
        "ci/crds-values.yaml",
        "ci/full-values.yaml",
        "ci/namespaced-values.yaml",
        "ci/statuses-values.yaml",
    ] {
        let before = render(&old::CHECKOUT, values);
        let after = render(checkout(), values);
        assert_eq!(names(&after), names(&before), "{values}");
        for (after, before) in after.iter().zip(&before) {
            assert_eq!(after, before, "{values}");
        }
    }
}

/// Blanks the versions, the permissions, the alerts and the generated key.
fn forget_what_changes(object: &mut Value) {
    let labels = &mut object["metadata"]["labels"];
    labels["app.kubernetes.io/version"].take();
    labels["helm.sh/chart"].take();
    match object["kind"].as_str().unwrap() {
        "Deployment" => object["spec"]["template"]["spec"]["containers"][0]["image"].take(),
        "ClusterRole" | "Role" => object["rules"].take(),
        "PrometheusRule" => object["spec"].take(),
        "Secret" => object["data"].take(),
        _ => return,
    };
}

fn names(objects: &[Value]) -> Vec<String> {
    let name = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]);
    objects.iter().map(name).collect()
}
