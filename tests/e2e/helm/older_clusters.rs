//! Clusters whose releases we cannot see, or see only in an older version.

use crate::lab::*;
use serde_json::{Value, json};

/// The verdict on the last commit, from when the bridge has found the releases.
fn once_followed(platform: &Platform, bridge: &Bridge) -> Reply {
    eventually("releases to be followed", || {
        let reply = bridge.post(platform.notice());
        if reply.warnings().contains(&"NotFollowed") {
            pause(1_000);
            return None;
        }
        Some(reply)
    })
}

#[test]
fn without_the_release_crd_pushes_work_and_releases_are_followed_when_it_comes() {
    let cluster = Cluster::with_crds().with_flux();
    let platform = Platform::on(Scene::inside(&cluster, "late"));
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.put(&Manifest::config_map("platform", json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("platform"), "2");
    assert!(reply.warnings().is_empty(), "{}", reply.body);

    let _helm = cluster.start_helm();
    let web = platform.put_app("web");
    platform.put(&web.values(json!({"broken": true})));
    platform.push();
    once_followed(&platform, &bridge).expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
}

#[test]
fn a_role_without_releases_gets_a_warning_and_releases_are_followed_when_it_grows() {
    let platform = Platform::new("old-role");
    let scene = &platform.scene;
    let web = platform.put_app("web");
    platform.deploy();
    let allow = |groups: &[&str], resources: &[&str]| {
        let rules = json!([
            {"apiGroups": groups, "resources": resources, "verbs": ["list", "watch", "patch"]},
            {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
        ]);
        scene
            .cluster
            .apply("Role", &scene.namespace, "bridge", json!({"rules": rules}));
    };
    let source = "source.toolkit.fluxcd.io";
    let kustomize = "kustomize.toolkit.fluxcd.io";
    allow(&[source, kustomize], &["gitrepositories", "kustomizations"]);
    let bridge = Bridge::start(&mut scene.serve(&scene.account()));

    platform.put(&web.clone().values(json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert!(reply.warnings().contains(&"NotFollowed"), "{}", reply.body);

    allow(&[source, kustomize, "helm.toolkit.fluxcd.io"], &["*"]);
    platform.put(&web.values(json!({"broken": true})));
    platform.push();
    once_followed(&platform, &bridge).expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
}

/// Today's CRD, served as `v2beta1` only and with any status.
fn install_v2beta1_crd(cluster: &Cluster) {
    let to_json = ["create", "--dry-run=client", "--output=json", "--filename"];
    let text = run(cluster.kubectl().args(to_json).arg(Cluster::helm_crd())).ok();
    let mut crd: Value = serde_json::from_str(&text).unwrap();
    let mut version = crd["spec"]["versions"][0].take();
    version["name"] = json!("v2beta1");
    version["schema"]["openAPIV3Schema"]["properties"]["status"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd["spec"]["versions"] = json!([version]);
    let dir = Scratch::new();
    cluster.install_crds(&dir.write("crd.json", crd.to_string()));
}

/// Stands in for the helm-controller of Flux 2.1, whose own statuses are in `tests/traces`.
struct OldController<'s>(&'s Scene<'s>);

impl OldController<'_> {
    fn call(&self, method: &str, subresource: &str, body: Value) -> Value {
        let Scene {
            cluster, namespace, ..
        } = self.0;
        let path = Cluster::path(RELEASE, namespace, "web").replace("/v2/", "/v2beta1/");
        let path = format!("{path}{subresource}");
        let call = cluster.call(method, &path, "application/merge-patch+json", &body);
        RUNTIME.block_on(call).1
    }

    fn until_generation(&self, generation: u64) {
        until("the release to be applied", || {
            self.call("GET", "", Value::Null)["metadata"]["generation"] == generation
        });
    }

    fn answer_a_request(&self) {
        let request = eventually("a request", || {
            requested(&self.call("GET", "", Value::Null))
        });
        let status = json!({"status": {"lastHandledReconcileAt": request}});
        self.call("PATCH", "/status", status);
    }

    /// Its conditions have no generation of their own. It has no Stalled: when it gives up, Ready
    /// says so, and only Released keeps Helm's error.
    fn report(&self, generation: u64, status: &str, reason: &str, message: &str) {
        let summary = if status == "False" {
            "upgrade retries exhausted"
        } else {
            message
        };
        let condition = |kind, message| {
            json!({
                "type": kind, "status": status, "reason": reason, "message": message,
                "lastTransitionTime": chrono::Utc::now().format("%FT%TZ").to_string(),
            })
        };
        let failures = u8::from(status == "False");
        let status = json!({
            "observedGeneration": generation,
            "conditions": [condition("Ready", summary), condition("Released", message)],
            "helmChart": format!("{0}/{0}-web", self.0.namespace),
            "lastAppliedRevision": "1.0.0",
            "lastAttemptedRevision": "1.0.0",
            "failures": failures,
            "upgradeFailures": failures,
        });
        let release = self.call("PATCH", "/status", json!({"status": status}));
        assert_eq!(release["kind"], RELEASE, "{release}");
    }
}

#[test]
fn a_release_that_is_served_only_as_v2beta1_is_followed() {
    let cluster = Cluster::with_crds().with_flux();
    install_v2beta1_crd(&cluster);
    let platform = Platform::on(Scene::inside(&cluster, "v2beta1"));
    let scene = &platform.scene;
    let controller = OldController(scene);
    let mut web = Manifest::release_from_git("web", "config", "charts/web");
    web.0["apiVersion"] = json!("helm.toolkit.fluxcd.io/v2beta1");
    Chart::new("web", "1.0.0").write(&platform.repo.dir, "charts/web");
    platform.put(&web);
    platform.deploy();
    let chart = format!("{}-web", scene.namespace);
    let template = web.0["spec"]["chart"]["spec"].clone();
    scene.apply(&Manifest::new(CHART, &chart, template).with(json!({"interval": "24h"})));
    scene.until_ready(CHART, &chart);
    controller.report(1, "True", "InstallSucceeded", "Helm install succeeded");
    let bridge = scene.bridge();

    platform.put(&web.clone().values(json!({"value": "2"})));
    let mut wait = platform.push_and_hold(&bridge);
    controller.until_generation(2);
    pause(2_000);
    assert!(!is_answered(&wait), "answered before the upgrade");
    controller.report(2, "True", "UpgradeSucceeded", "Helm upgrade succeeded");
    let reply = Reply::read(&mut wait).unwrap().expect_outcome("applied");
    assert_eq!(reply.target(RELEASE, "web")["state"], "applied");

    platform.put(&web.values(json!({"value": "3"})));
    let mut wait = platform.push_and_hold(&bridge);
    controller.until_generation(3);
    controller.report(
        3,
        "False",
        "UpgradeFailed",
        "Helm upgrade failed: timed out",
    );
    controller.answer_a_request();
    let reply = Reply::read(&mut wait).unwrap();
    reply.expect_failure_of(RELEASE, "web", "timed out");
}
