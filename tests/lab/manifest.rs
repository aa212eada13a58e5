//! Flux objects and workloads, to commit or to apply. Their intervals are so long that only a change or a
//! request makes Flux act.

use super::{
    BUCKET, GENERATOR, GIT, HELM_REPOSITORY, KUSTOMIZATION, OCI, RELEASE, RESOURCE_SET,
    kinds::api_version,
};
use serde_json::{Value, json};

/// It has no namespace: the Kustomization or the scene that applies it has.
#[derive(Clone, Debug)]
pub struct Manifest(pub Value);

impl Manifest {
    pub fn new(kind: &str, name: &str, spec: Value) -> Self {
        Self(json!({
            "apiVersion": api_version(kind),
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }))
    }

    pub fn config_map(name: &str, data: Value) -> Self {
        Self(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": data,
        }))
    }

    /// Its pods have the label `app` with its name, and one container `app`. A Job has one try.
    pub fn workload(kind: &str, name: &str, image: &str) -> Self {
        let labels = json!({"app": name});
        let pod = json!({"containers": [{"name": "app", "image": image}]});
        let mut spec = json!({"template": {"metadata": {"labels": labels}, "spec": pod}});
        if kind == "Job" {
            spec["backoffLimit"] = 0.into();
            spec["template"]["spec"]["restartPolicy"] = "Never".into();
        } else {
            spec["selector"] = json!({"matchLabels": labels});
        }
        Self::new(kind, name, spec)
    }

    pub fn git_source(name: &str, url: &str) -> Self {
        let spec = json!({"interval": "24h", "url": url, "ref": {"branch": "main"}});
        Self::new(GIT, name, spec)
    }

    /// An OCIRepository of files for a Kustomization.
    pub fn oci_source(name: &str, url: &str, tag: &str) -> Self {
        let spec = json!({"interval": "24h", "url": url, "ref": {"tag": tag}, "insecure": true});
        Self::new(OCI, name, spec)
    }

    /// An OCIRepository of a chart.
    pub fn oci_chart(name: &str, url: &str, tag: &str) -> Self {
        Self::oci_source(name, url, tag).with(json!({"layerSelector": {"operation": "copy"}}))
    }

    pub fn helm_repository(name: &str, url: &str) -> Self {
        Self::new(
            HELM_REPOSITORY,
            name,
            json!({"interval": "24h", "url": url}),
        )
    }

    pub fn bucket(name: &str, endpoint: &str) -> Self {
        let spec = json!({
            "interval": "24h",
            "provider": "generic",
            "endpoint": endpoint,
            "bucketName": "files",
            "region": "lab",
            "insecure": true,
        });
        Self::new(BUCKET, name, spec)
    }

    /// Makes an ExternalArtifact of each of these folders of a GitRepository, named like it.
    pub fn generator(name: &str, source: &str, folders: &[&str]) -> Self {
        let artifact = |folder| {
            let copy = json!({"from": format!("@repo/{folder}/**"), "to": "@artifact/"});
            json!({"name": folder, "copy": [copy]})
        };
        let spec = json!({
            "sources": [{"alias": "repo", "kind": GIT, "name": source}],
            "artifacts": folders.iter().map(artifact).collect::<Vec<_>>(),
        });
        Self::new(GENERATOR, name, spec)
    }

    /// Applies a source's folder to a namespace, and prunes. It has no health check.
    pub fn kustomization(name: &str, source: (&str, &str), path: &str, namespace: &str) -> Self {
        let (source_kind, source_name) = source;
        let spec = json!({
            "interval": "24h",
            "sourceRef": {"kind": source_kind, "name": source_name},
            "path": path,
            "prune": true,
            "targetNamespace": namespace,
        });
        Self::new(KUSTOMIZATION, name, spec)
    }

    /// A release of the chart in this OCIRepository.
    pub fn release_from_oci(name: &str, source: &str) -> Self {
        Self::release(name).with(json!({"chartRef": {"kind": OCI, "name": source}}))
    }

    /// A release that has helm-controller generate its OCIRepository.
    pub fn release_from_url(name: &str, url: &str, tag: &str) -> Self {
        let spec = Self::oci_chart(name, url, tag).0["spec"].take();
        Self::release(name).with(json!({"chart": {"kind": OCI, "spec": spec}}))
    }

    /// A ResourceSet that applies these objects to a namespace.
    pub fn resource_set(name: &str, namespace: &str, resources: &[Self]) -> Self {
        let place = |Self(resource): &Self| {
            let mut resource = resource.clone();
            resource["metadata"]["namespace"] = namespace.into();
            resource
        };
        let resources = Vec::from_iter(resources.iter().map(place));
        Self::new(RESOURCE_SET, name, json!({"resources": resources}))
    }

    /// A release of the chart in a folder of this GitRepository.
    pub fn release_from_git(name: &str, source: &str, folder: &str) -> Self {
        let chart = json!({"chart": folder, "sourceRef": {"kind": GIT, "name": source}});
        Self::release(name).with(json!({"chart": {"spec": chart}}))
    }

    /// A release of a chart in this HelmRepository.
    pub fn release_from_index(name: &str, source: &str, chart: &str, version: &str) -> Self {
        let source = json!({"kind": HELM_REPOSITORY, "name": source});
        let chart = json!({"chart": chart, "version": version, "sourceRef": source});
        Self::release(name).with(json!({"chart": {"spec": chart}}))
    }

    fn release(name: &str) -> Self {
        Self::new(RELEASE, name, json!({"interval": "24h"}))
    }

    /// Sets these fields of its spec.
    pub fn with(mut self, spec: Value) -> Self {
        for (field, value) in spec.as_object().unwrap() {
            self.0["spec"][field] = value.clone();
        }
        self
    }

    /// Sets these fields of a workload's container.
    pub fn with_container(mut self, fields: Value) -> Self {
        for (field, value) in fields.as_object().unwrap() {
            self.0["spec"]["template"]["spec"]["containers"][0][field] = value.clone();
        }
        self
    }

    pub fn annotated(mut self, name: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][name] = value.into();
        self
    }

    /// Sets a release's values.
    pub fn values(self, values: Value) -> Self {
        self.with(json!({"values": values}))
    }

    pub fn depends_on(self, name: &str) -> Self {
        self.with(json!({"dependsOn": [{"name": name}]}))
    }

    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap()
    }

    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap()
    }

    /// Its path in a folder. kustomize-controller reads JSON, but only from files named `.yaml`.
    pub fn path_in(&self, folder: &str) -> String {
        format!(
            "{folder}/{}-{}.yaml",
            self.kind().to_lowercase(),
            self.name()
        )
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", self.0)
    }
}
