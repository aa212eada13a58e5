//! A cluster full of objects as Flux would have left them. No controller runs, so no request is
//! ever handled.

use crate::{
    lab::{Cluster, GIT, KUSTOMIZATION, RUNTIME, run, until},
    notice, progress,
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;

pub const NAMESPACES: usize = 20;
/// When everything last happened.
pub const THEN: &str = "2026-01-01T00:00:00Z";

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
        let fleet = Self::sources(count);
        let kustomizations: Vec<Value> = fleet.apps.iter().map(App::kustomization).collect();
        fill(&fleet.cluster, &kustomizations);
        fleet
    }

    /// Sources that each have their own repository, spread over [`NAMESPACES`].
    pub fn sources(count: usize) -> Self {
        let app = |index| App::new(&format!("team-{:02}", index % NAMESPACES), index);
        Self::with_sources((0..count).map(app).collect())
    }

    /// Sources in one namespace that all follow one repository.
    pub fn monorepo(count: usize) -> Self {
        let app = |index| App {
            repository: "mono".into(),
            ..App::new("mono", index)
        };
        Self::with_sources((0..count).map(app).collect())
    }

    fn with_sources(apps: Vec<App>) -> Self {
        progress(&format!("filling a cluster with {} apps", apps.len()));
        let cluster = Cluster::with_crds();
        let sources: Vec<Value> = apps.iter().map(App::source).collect();
        fill(&cluster, &sources);
        Self { cluster, apps }
    }
}

/// Creates objects of one kind with their statuses, and their namespaces.
///
/// While the CRD has no status subresource, an object and its status take one write instead of two.
pub fn fill(cluster: &Cluster, objects: &[Value]) {
    let first = &objects[0];
    let kind = first["kind"].as_str().unwrap();
    let namespaces: BTreeSet<&str> = objects.iter().map(namespace_of).collect();
    for namespace in namespaces {
        cluster.apply("Namespace", "", namespace, json!({}));
    }
    let post = async |object: &Value, query: &str| {
        let collection = Cluster::path(kind, namespace_of(object), "");
        let path = format!("{collection}?fieldManager=kustomize-controller{query}");
        cluster
            .call("POST", &path, "application/json", object)
            .await
    };

    let subresources = "/spec/versions/0/subresources";
    edit_crd(cluster, kind, json!({"op": "remove", "path": subresources}));
    until("a new object to keep its status", || {
        let (status, created) = RUNTIME.block_on(post(first, "&dryRun=All"));
        assert_ne!(status, 422, "{created}");
        created["status"]["conditions"].is_array()
    });
    RUNTIME.block_on(
        stream::iter(objects).for_each_concurrent(8, async |object| {
            let (status, created) = post(object, "").await;
            assert_eq!(status, 201, "{created}");
            assert!(created["status"]["conditions"].is_array(), "{created}");
        }),
    );

    let restore = json!({"op": "add", "path": subresources, "value": {"status": {}}});
    edit_crd(cluster, kind, restore);
    // The API server may drop a call as it changes over, which would end the lab's client.
    let name = first["metadata"]["name"].as_str().unwrap();
    let status = format!(
        "--raw={}/status",
        Cluster::path(kind, namespace_of(first), name)
    );
    until("the status subresource", || {
        run(cluster.kubectl().args(["get", &status])).code == 0
    });
}

fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap()
}

/// `edit` is one step of a JSON patch.
fn edit_crd(cluster: &Cluster, kind: &str, edit: Value) {
    let path = Cluster::path(kind, "", "");
    let ["", "apis", group, _version, plural] = path.split('/').collect::<Vec<_>>()[..] else {
        panic!("{kind} has no CRD");
    };
    let crd = format!("{plural}.{group}");
    let patch = json!([edit]).to_string();
    let arguments = ["patch", "crd", &crd, "--type=json", "-p", &patch];
    run(cluster.kubectl().args(arguments)).ok();
}

impl App {
    /// With a repository of its own.
    pub fn new(namespace: &str, index: usize) -> Self {
        let name = format!("app-{index:05}");
        Self {
            namespace: namespace.into(),
            repository: format!("{namespace}/{name}"),
            name,
        }
    }

    pub fn source_path(&self) -> String {
        Cluster::path(GIT, &self.namespace, &self.name)
    }

    /// Those that every source and Kustomization has.
    pub fn common_labels() -> Value {
        json!({
            "kustomize.toolkit.fluxcd.io/name": "apps",
            "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
        })
    }

    pub fn metadata(&self) -> Value {
        let mut labels = Self::common_labels();
        labels["app.kubernetes.io/name"] = self.name.as_str().into();
        json!({
            "namespace": self.namespace,
            "name": self.name,
            "labels": labels,
            "annotations": {"reconcile.fluxcd.io/requestedAt": THEN},
            "finalizers": ["finalizers.fluxcd.io"],
        })
    }

    pub fn source(&self) -> Value {
        json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1",
            "kind": GIT,
            "metadata": self.metadata(),
            "spec": {
                "url": format!("ssh://git@git.example.test/{}.git", self.repository),
                "ref": {"branch": "main"},
                "interval": "10m",
                "secretRef": {"name": "git"},
            },
            "status": self.source_status(&self.revision(0), THEN),
        })
    }

    /// That of the repository's commit with this number.
    pub fn revision(&self, number: usize) -> String {
        format!("main@sha1:{}", notice::commit(&self.repository, number))
    }

    /// Of a source that fetched this revision at this time.
    pub fn source_status(&self, revision: &str, time: &str) -> Value {
        let (_, id) = revision.rsplit_once(':').unwrap();
        let path = format!("gitrepository/{}/{}/{id}.tar.gz", self.namespace, self.name);
        let stored = format!("stored artifact for revision '{revision}'");
        json!({
            "observedGeneration": 1,
            "lastHandledReconcileAt": THEN,
            "conditions": [
                condition("Ready", "Succeeded", &stored),
                condition("ArtifactInStorage", "Succeeded", &stored),
            ],
            "artifact": {
                "revision": revision,
                "digest": digest(revision),
                "url": format!("http://source-controller.flux-system.svc.cluster.local./{path}"),
                "path": path,
                "size": 18_432,
                "lastUpdateTime": time,
            },
        })
    }

    pub fn kustomization(&self) -> Value {
        let revision = self.revision(0);
        let applied = format!("Applied revision: {revision}");
        json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": KUSTOMIZATION,
            "metadata": self.metadata(),
            "spec": {
                "path": "./deploy",
                "interval": "10m",
                "prune": true,
                "sourceRef": {"kind": GIT, "name": self.name},
            },
            "status": {
                "observedGeneration": 1,
                "lastHandledReconcileAt": THEN,
                "inventory": {"entries": self.workload()},
                "conditions": [condition("Ready", "ReconciliationSucceeded", &applied)],
                "lastAppliedRevision": revision,
                "lastAttemptedRevision": revision,
            },
        })
    }

    /// The inventory entries of an app, but for its Deployment, which only `releases` makes.
    pub fn workload(&self) -> [Value; 5] {
        let kinds = [
            "_ConfigMap",
            "_Secret",
            "_Service",
            "_ServiceAccount",
            "networking.k8s.io_Ingress",
        ];
        kinds.map(|kind| self.inventory_entry(kind))
    }

    /// `kind` is `GROUP_KIND`.
    pub fn inventory_entry(&self, kind: &str) -> Value {
        json!({"id": format!("{}_{}_{kind}", self.namespace, self.name), "v": "v1"})
    }
}

/// One that is true.
pub fn condition(name: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": name,
        "status": "True",
        "reason": reason,
        "message": message,
        "observedGeneration": 1,
        "lastTransitionTime": THEN,
    })
}

pub fn digest(content: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}
