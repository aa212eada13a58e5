//! A cluster full of objects as Flux would have left them. No controller runs, so no request is ever handled.

use crate::{
    lab::{Bridge, Cluster, GIT, KUSTOMIZATION, RUNTIME, run, until},
    notice, progress,
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::path::Path;

const NAMESPACES: usize = 20;
const THEN: &str = "2026-01-01T00:00:00Z";

pub struct Fleet {
    pub cluster: Cluster,
    pub apps: Vec<App>,
}

/// A source, and perhaps a Kustomization of the same name.
pub struct App {
    pub namespace: String,
    pub name: String,
    pub repository: String,
}

impl Fleet {
    /// Sources that each have their own repository and one Kustomization.
    pub fn apps(count: usize) -> Self {
        let app = |index| {
            let (namespace, name) = (
                format!("team-{:02}", index % NAMESPACES),
                format!("app-{index:05}"),
            );
            App {
                repository: format!("{namespace}/{name}"),
                namespace,
                name,
            }
        };
        let fleet = Self::with_sources((0..count).map(app).collect());
        fleet.create(
            KUSTOMIZATION,
            "kustomizations.kustomize.toolkit.fluxcd.io",
            App::kustomization,
        );
        fleet
    }

    /// Sources in one namespace that all follow one repository.
    pub fn monorepo(count: usize) -> Self {
        let app = |index| App {
            namespace: "mono".into(),
            name: format!("app-{index:05}"),
            repository: "mono".into(),
        };
        Self::with_sources((0..count).map(app).collect())
    }

    fn with_sources(apps: Vec<App>) -> Self {
        progress(&format!("filling a cluster with {} apps", apps.len()));
        let fleet = Self {
            cluster: Cluster::with_crds(),
            apps,
        };
        for app in fleet.apps.iter().take(NAMESPACES) {
            fleet
                .cluster
                .apply("Namespace", "", &app.namespace, json!({}));
        }
        fleet.create(GIT, "gitrepositories.source.toolkit.fluxcd.io", App::source);
        fleet
    }

    /// With its defaults, but for the catch-up, whose patches would be mistaken for a push's.
    pub fn bridge(&self) -> Bridge {
        Self::bridge_with(&self.cluster.kubeconfig)
    }

    pub fn bridge_with(kubeconfig: &Path) -> Bridge {
        Bridge::start(Bridge::command(kubeconfig).arg("--no-catch-up"))
    }

    /// While the CRD has no status subresource, an object and its status take one write instead of two.
    fn create(&self, kind: &str, crd: &str, object: fn(&App) -> Value) {
        let post = async |app: &App, query: &str| {
            let path = format!(
                "{}?fieldManager=kustomize-controller{query}",
                Cluster::path(kind, &app.namespace, "")
            );
            self.cluster
                .call("POST", &path, "application/json", &object(app))
                .await
        };
        let edit_crd = |edit: Value| {
            run(self.cluster.kubectl().args([
                "patch",
                "crd",
                crd,
                "--type=json",
                "-p",
                &edit.to_string(),
            ]))
            .ok();
        };
        let (first, subresources) = (&self.apps[0], "/spec/versions/0/subresources");
        edit_crd(json!([{"op": "remove", "path": subresources}]));
        until("a new object to keep its status", || {
            let (status, created) = RUNTIME.block_on(post(first, "&dryRun=All"));
            assert_ne!(status, 422, "{created}");
            created["status"]["conditions"].is_array()
        });
        RUNTIME.block_on(
            stream::iter(&self.apps).for_each_concurrent(8, async |app| {
                let (status, created) = post(app, "").await;
                assert!(
                    status == 201 && created["status"]["conditions"].is_array(),
                    "{created}"
                );
            }),
        );
        edit_crd(json!([{"op": "add", "path": subresources, "value": {"status": {}}}]));
        // While it changes over, the API server may drop this call, which the lab's own client would not survive.
        let status = format!(
            "--raw={}/status",
            Cluster::path(kind, &first.namespace, &first.name)
        );
        until("the status subresource", || {
            run(self.cluster.kubectl().args(["get", &status])).code == 0
        });
    }
}

impl App {
    pub fn source_path(&self) -> String {
        Cluster::path(GIT, &self.namespace, &self.name)
    }

    /// Those that every object has.
    pub fn common_labels() -> Value {
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"})
    }

    fn metadata(&self) -> Value {
        let mut labels = Self::common_labels();
        labels["app.kubernetes.io/name"] = self.name.as_str().into();
        let annotations = json!({"reconcile.fluxcd.io/requestedAt": THEN});
        json!({"name": self.name, "labels": labels, "annotations": annotations, "finalizers": ["finalizers.fluxcd.io"]})
    }

    fn source(&self) -> Value {
        let commit = notice::commit(&self.repository, 0);
        let path = format!(
            "gitrepository/{}/{}/{commit}.tar.gz",
            self.namespace, self.name
        );
        let stored = format!("stored artifact for revision 'main@sha1:{commit}'");
        json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": GIT, "metadata": self.metadata(),
            "spec": {
                "url": format!("ssh://git@git.example.test/{}.git", self.repository),
                "ref": {"branch": "main"}, "interval": "10m", "secretRef": {"name": "git"},
            },
            "status": {
                "observedGeneration": 1, "lastHandledReconcileAt": THEN,
                "conditions": [condition("Ready", "Succeeded", &stored), condition("ArtifactInStorage", "Succeeded", &stored)],
                "artifact": {
                    "revision": format!("main@sha1:{commit}"), "digest": format!("sha256:{commit}{}", &commit[..24]),
                    "url": format!("http://source-controller.flux-system.svc.cluster.local./{path}"),
                    "path": path, "size": 18_432, "lastUpdateTime": THEN,
                },
            },
        })
    }

    fn kustomization(&self) -> Value {
        let revision = format!("main@sha1:{}", notice::commit(&self.repository, 0));
        let inventory = [
            "_ConfigMap",
            "_Secret",
            "_Service",
            "_ServiceAccount",
            "apps_Deployment",
        ]
        .map(|kind| json!({"id": format!("{}_{}_{kind}", self.namespace, self.name), "v": "v1"}));
        json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": KUSTOMIZATION, "metadata": self.metadata(),
            "spec": {"path": "./deploy", "interval": "10m", "prune": true, "sourceRef": {"kind": GIT, "name": self.name}},
            "status": {
                "observedGeneration": 1, "lastHandledReconcileAt": THEN, "inventory": {"entries": inventory},
                "conditions": [condition("Ready", "ReconciliationSucceeded", &format!("Applied revision: {revision}"))],
                "lastAppliedRevision": revision, "lastAttemptedRevision": revision,
            },
        })
    }
}

fn condition(name: &str, reason: &str, message: &str) -> Value {
    json!({"type": name, "status": "True", "reason": reason, "message": message, "observedGeneration": 1, "lastTransitionTime": THEN})
}
