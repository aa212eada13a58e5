//! A cluster that lacks a CRD or a permission, or holds an object that we cannot read.

use super::{all_watches_work, announce, reach, source, url, waiting, without_flux};
use crate::lab::{Bridge, Cluster, Fault, GIT, Proxy, Scene, run, until};
use serde_json::json;

/// Allows everything but this verb on sources, and waits until that is in force.
fn allow(scene: &Scene, but: &str) {
    let all = ["list", "watch", "patch"];
    let verbs: Vec<&str> = all.into_iter().filter(|verb| *verb != but).collect();
    let rules = json!([
        {"apiGroups": ["source.toolkit.fluxcd.io"], "resources": ["gitrepositories"], "verbs": verbs},
        {"apiGroups": ["kustomize.toolkit.fluxcd.io"], "resources": ["kustomizations"], "verbs": all},
    ]);
    scene
        .cluster
        .apply("Role", &scene.namespace, "bridge", json!({"rules": rules}));
    let user = format!("--as=system:serviceaccount:{}:bridge", scene.namespace);
    let may = |verb| {
        let question = [
            "auth",
            "can-i",
            verb,
            "gitrepositories",
            "-n",
            &scene.namespace,
            &user,
        ];
        run(scene.cluster.kubectl().args(question)).code == 0
    };
    until("the Role to be in force", || {
        all.into_iter().all(|verb| may(verb) == (verb != but))
    });
}

fn times_logged(bridge: &Bridge, text: &str) -> usize {
    bridge.process.log().matches(text).count()
}

#[test]
fn a_starting_bridge_is_alive_but_unready_and_answers_503() {
    let scene = without_flux("starting");
    source(&scene, "app");
    let proxy = Proxy::start(scene.cluster);
    proxy.script(|call| {
        if call.name() == "kustomizations" {
            Fault::Hold
        } else {
            Fault::None
        }
    });
    let bridge = Bridge::launch(&mut scene.serve(&proxy.kubeconfig));
    until("the sources to be listed", || {
        proxy.calls().iter().any(|call| call.is_watch())
    });

    bridge.admin("/healthz").expect(200, &[]);
    bridge.admin("/readyz").expect(503, &["starting"]);
    assert!(
        bridge
            .post(json!({"repository": "app"}))
            .expect(503, &["starting"])
            .headers
            .contains("retry-after: 1")
    );
    proxy.mend();
    until("it to be ready", || bridge.admin("/readyz").status == 200);
    announce(&bridge, "app");
}

#[test]
fn a_missing_permission_is_named_once_and_the_start_goes_on_when_it_is_given() {
    let scene = without_flux("no-list");
    source(&scene, "app");
    let kubeconfig = scene.account();
    allow(&scene, "list");
    let bridge = Bridge::launch(&mut scene.serve(&kubeconfig));
    let missing = |verb| {
        format!(
            "missing permission: {verb} gitrepositories.source.toolkit.fluxcd.io in namespace {}",
            scene.namespace
        )
    };
    bridge.until_logged(&missing("list"));
    bridge.admin("/readyz").expect(503, &[&missing("list")]);

    allow(&scene, "watch");
    bridge.until_logged(&missing("watch"));
    allow(&scene, "nothing");
    until("the watches to be healthy", || all_watches_work(&bridge));
    scene.until_asked(GIT, "app");
    assert_eq!(
        [missing("list"), missing("watch")].map(|line| times_logged(&bridge, &line)),
        [1, 1]
    );
}

#[test]
fn a_permission_taken_away_fails_the_wait_and_the_request_lands_when_it_is_back() {
    let scene = without_flux("no-patch");
    source(&scene, "app");
    let kubeconfig = scene.account();
    allow(&scene, "nothing");
    let bridge = Bridge::start(scene.serve(&kubeconfig).arg("--no-catch-up"));

    allow(&scene, "patch");
    let reply = bridge
        .post(waiting(json!({"repository": "app"})))
        .expect(422, &["missing permission: patch"]);
    assert_eq!(reply.json["outcome"], "failed");
    assert_eq!(reply.targets(), ["app failed Forbidden"]);
    assert_eq!(scene.requested(GIT, "app"), None);

    allow(&scene, "nothing");
    scene.until_asked(GIT, "app");
}

/// Both need a cluster with CRDs of their own, which is slow to start.
#[test]
fn a_missing_crd_is_named_once_and_an_unreadable_object_hides_no_other() {
    let cluster = Cluster::bare();
    let scene = Scene::inside(&cluster, "crds");
    let bridge = Bridge::launch(&mut scene.serve(&cluster.kubeconfig));
    let missing =
        "missing CRD: gitrepositories.source.toolkit.fluxcd.io v1; install Flux 2.0 or later";
    bridge.until_logged(missing);
    bridge.admin("/readyz").expect(503, &["missing CRD"]);
    cluster.install_crds(&Cluster::flux_crds());
    until("it to be ready", || bridge.admin("/readyz").status == 200);
    assert_eq!(times_logged(&bridge, missing), 1);

    // Flux's own schema lets no such object in.
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let loosen = json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": anything}]);
    let crd = "crd/gitrepositories.source.toolkit.fluxcd.io";
    run(cluster
        .kubectl()
        .args(["patch", crd, "--type=json", "--patch", &loosen.to_string()]))
    .ok();
    let odd = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": GIT,
        "metadata": {"name": "odd", "namespace": scene.namespace},
        "spec": {"url": url(&scene, "app"), "ref": 7},
    });
    until("the loose schema to be in force", || {
        cluster.apply_yaml(&odd.to_string()).code == 0
    });
    source(&scene, "app");

    // One meets it in a watch, the other in a list.
    for bridge in [bridge, scene.bridge()] {
        bridge.until_logged(
            "an object cannot be read, and counts as failing: spec.ref has an unexpected type",
        );
        until("the good source to be seen", || {
            reach(&bridge, "app") == ["app pending"]
        });
    }
}
