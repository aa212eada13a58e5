//! The memory for many apps that are each a Kustomization, a release and its chart's source, and
//! then also a Deployment and a ConfigMap.

use crate::{
    builds,
    fleet::{App, THEN, condition, digest, fill},
    lab::{Cluster, GIT, Manifest, OCI, RELEASE, until},
    script::{Changes, Repository, Script},
    size,
    table::{Row, Target, Who},
    usage::{self, mebibytes},
    waiter::Waiter,
};
use serde_json::{Value, json};
use std::{sync::Arc, thread};

const VERSION: &str = "1.4.2";

pub struct Releases {
    script: Arc<Script>,
    repository: Repository,
}

impl Releases {
    pub fn new() -> Self {
        let repository = Repository::new("apps", 0, size(1000, 50));
        let apps = &repository.apps;
        let mut kustomizations = repository.kustomizations();
        for (app, kustomization) in apps.iter().zip(&mut kustomizations) {
            kustomization["status"]["inventory"]["entries"] = json!([
                app.inventory_entry("source.toolkit.fluxcd.io_OCIRepository"),
                app.inventory_entry("helm.toolkit.fluxcd.io_HelmRelease"),
            ]);
        }
        let cluster = Cluster::with_crds();
        cluster.install_crds(&Cluster::helm_crd());
        fill(&cluster, &[repository.source.source()]);
        fill(&cluster, &kustomizations);
        fill(&cluster, &apps.iter().map(chart_source).collect::<Vec<_>>());
        fill(&cluster, &apps.iter().map(release).collect::<Vec<_>>());
        Self {
            script: Script::start(cluster),
            repository,
        }
    }

    pub fn measure(mut self) -> Vec<Row> {
        let mut rows = self.measure_memory("releases and chart sources", 17.0);
        self.add_workloads();
        rows.extend(
            self.measure_memory("releases, chart sources, Deployments and ConfigMaps", 24.0),
        );
        rows
    }

    /// Each release has rendered a Deployment, and each Kustomization applied a ConfigMap.
    fn add_workloads(&self) {
        let cluster = &self.script.cluster;
        let apps = &self.repository.apps;
        let namespace = &self.repository.source.namespace;
        let each =
            |fields: fn(&App) -> Value| apps.iter().map(move |app| (app.name.clone(), fields(app)));
        cluster.apply_all("ConfigMap", namespace, each(config_map));
        cluster.apply_all("Deployment", namespace, each(deployment));
        let status = json!({"status": {
            "observedGeneration": 1,
            "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            "conditions": [
                {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ],
        }});
        for app in apps {
            let entries = [
                &app.workload()[..],
                &[app.inventory_entry("apps_Deployment")],
            ]
            .concat();
            let inventory = json!({"status": {"inventory": {"entries": entries}}});
            cluster.patch(
                RELEASE,
                namespace,
                &format!("{}/status", app.name),
                inventory,
            );
            cluster.patch(
                "Deployment",
                namespace,
                &format!("{}/status", app.name),
                status.clone(),
            );
        }
    }

    fn measure_memory(&mut self, kinds: &str, most: f64) -> Vec<Row> {
        let count = self.repository.apps.len();
        let work =
            format!("{count} each of Kustomizations, {kinds}: peak resident memory at the start");
        let mut at_start = Row::new(work, "MiB", Target::AtMost(most));
        let work = "… after a push that every Kustomization applies";
        let mut after_push = Row::new(work, "MiB", Target::AtMost(most));
        for _ in 0..size(2, 1) {
            let bridge = builds::bridge(Who::Fluxhook, &self.script.cluster.kubeconfig, &[]);
            usage::until_settled(&bridge.process);
            at_start.add(mebibytes(&bridge.process, "VmHWM"));

            let push = self.script.push(&mut self.repository);
            let waiter = Waiter::start(&bridge, &push.notice);
            let reader = thread::spawn(|| waiter.verdict());
            self.script.apply(&push, Changes::None);
            reader.join().unwrap().expect_applied();
            after_push.add(mebibytes(&bridge.process, "VmHWM"));
            self.until_recorded();
        }
        vec![at_start, after_push]
    }

    /// A success is told before it is recorded, and the next process would take that push up again.
    fn until_recorded(&self) {
        let App {
            namespace, name, ..
        } = &self.repository.source;
        until("the record to have no open revision", || {
            let source = self.script.cluster.get(GIT, namespace, name);
            let record = source["metadata"]["annotations"]["fluxhook/record"].as_str();
            record.is_some_and(|record| !record.contains(r#""open":true"#))
        });
    }
}

/// With the labels that name the app's Kustomization as the owner.
fn owned_metadata(app: &App) -> Value {
    let mut metadata = app.metadata();
    metadata["labels"]["kustomize.toolkit.fluxcd.io/name"] = app.name.as_str().into();
    metadata["labels"]["kustomize.toolkit.fluxcd.io/namespace"] = app.namespace.as_str().into();
    metadata
}

fn config_map(app: &App) -> Value {
    let metadata = json!({"labels": owned_metadata(app)["labels"]});
    json!({"metadata": metadata, "data": {"values.yaml": "replicas: 1\n".repeat(100)}})
}

fn deployment(app: &App) -> Value {
    let labels = json!({
        "helm.toolkit.fluxcd.io/name": app.name,
        "helm.toolkit.fluxcd.io/namespace": app.namespace,
    });
    let variable =
        |number| json!({"name": format!("SETTING_{number}"), "value": digest(&app.name)});
    let variables = json!({"env": Vec::from_iter((0..20).map(variable))});
    let image = format!("registry.example.test/{}:{VERSION}", app.name);
    let manifest = Manifest::workload("Deployment", &app.name, &image).with_container(variables);
    json!({"metadata": {"labels": labels}, "spec": manifest.0["spec"]})
}

fn chart_digest(app: &App) -> String {
    digest(&format!("chart {}", app.name))
}

fn chart_source(app: &App) -> Value {
    let revision = format!("{VERSION}@{}", chart_digest(app));
    json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": OCI,
        "metadata": owned_metadata(app),
        "spec": {
            "url": format!("oci://registry.example.test/charts/{}", app.name),
            "ref": {"tag": VERSION},
            "layerSelector": {"operation": "copy"},
            "interval": "1h",
        },
        "status": app.source_status(&revision, THEN),
    })
}

fn release(app: &App) -> Value {
    let upgraded = format!(
        "Helm upgrade succeeded for release {}/{name}.v2 with chart {name}@{VERSION}",
        app.namespace,
        name = app.name
    );
    let history = [snapshot(app, 2, "deployed"), snapshot(app, 1, "superseded")];
    json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": RELEASE,
        "metadata": owned_metadata(app),
        "spec": {
            "interval": "1h",
            "chartRef": {"kind": OCI, "name": app.name},
            "upgrade": {"remediation": {"retries": 3}},
            "values": {
                "image": {"repository": format!("registry.example.test/{}", app.name)},
                "ingress": {"enabled": true, "hosts": [format!("{}.example.test", app.name)]},
                "resources": {"requests": {"cpu": "10m"}, "limits": {"memory": "256Mi"}},
            },
        },
        "status": {
            "observedGeneration": 1,
            "lastHandledReconcileAt": THEN,
            "conditions": [
                condition("Ready", "UpgradeSucceeded", &upgraded),
                condition("Released", "UpgradeSucceeded", &upgraded),
            ],
            "lastAttemptedGeneration": 1,
            "lastAttemptedReleaseAction": "upgrade",
            "lastAttemptedRevision": VERSION,
            "lastAttemptedRevisionDigest": chart_digest(app),
            "lastAttemptedConfigDigest": history[0]["configDigest"],
            "storageNamespace": app.namespace,
            "inventory": {"entries": app.workload()},
            "history": history,
        },
    })
}

/// An entry of a release's history.
fn snapshot(app: &App, version: u32, status: &str) -> Value {
    json!({
        "namespace": app.namespace,
        "name": app.name,
        "version": version,
        "status": status,
        "chartName": app.name,
        "chartVersion": VERSION,
        "ociDigest": chart_digest(app),
        "configDigest": digest(&format!("values {} {version}", app.name)),
        "digest": digest(&format!("release {} {version}", app.name)),
        "firstDeployed": THEN,
        "lastDeployed": THEN,
    })
}
