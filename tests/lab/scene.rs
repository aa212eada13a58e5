//! One test's corner of a cluster: a namespace, a git server, and shorthands.

use super::{
    Bridge, Cluster, GIT, GitServer, KUSTOMIZATION, Manifest, OCI, Repo, fluxhook, ready,
    requested, run, until,
};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub struct Scene<'c> {
    pub cluster: &'c Cluster,
    pub namespace: String,
    pub git: GitServer,
}

/// A manifest for Flux to apply.
pub fn config_map(name: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: \"{value}\"\n"
    )
}

impl Scene<'static> {
    /// In the shared cluster.
    pub fn new(name: &str) -> Self {
        Self::inside(Cluster::shared(), name)
    }

    /// In the shared cluster that has helm-controller.
    pub fn with_helm(name: &str) -> Self {
        Self::inside(Cluster::shared_with_helm(), name)
    }

    /// In the shared cluster that also has pods.
    pub fn with_workloads(name: &str) -> Self {
        Self::inside(Cluster::shared_with_workloads(), name)
    }
}

impl<'c> Scene<'c> {
    pub fn inside(cluster: &'c Cluster, name: &str) -> Self {
        Self::at(cluster, &cluster.namespace(name))
    }

    /// In a namespace that exists.
    pub fn at(cluster: &'c Cluster, namespace: &str) -> Self {
        Self {
            cluster,
            namespace: namespace.to_owned(),
            git: GitServer::start(),
        }
    }

    /// A repository `app` with a source of that name and, for each folder, a ConfigMap and a
    /// Kustomization of the folder's name, all applied with the value `1`.
    pub fn app(&self, folders: &[&str]) -> Repo {
        self.deploy(self.git.create("app"), folders)
    }

    /// The same for a repository that is hosted elsewhere.
    pub fn deploy(&self, repo: Repo, folders: &[&str]) -> Repo {
        let commit = self.change(&repo, folders, "1");
        repo.push(&[]);
        self.source("app", &repo.url, json!({}));
        self.until_fetched("app", &commit);
        for folder in folders {
            self.kustomization(folder, "app", json!({}));
        }
        for folder in folders {
            self.until_applied(folder, &commit);
        }
        repo
    }

    /// A source of the artifact `latest` at this URL, and a Kustomization `web` that has applied it.
    pub fn deploy_artifact(&self, source: &str, url: &str) {
        self.apply(&Manifest::oci_source(source, url, "latest"));
        self.until_ready(OCI, source);
        self.apply(&Manifest::kustomization(
            "web",
            (OCI, source),
            ".",
            &self.namespace,
        ));
        self.until_ready(KUSTOMIZATION, "web");
    }

    /// Commits this value for each folder's ConfigMap.
    pub fn change(&self, repo: &Repo, folders: &[&str], value: &str) -> String {
        for folder in folders {
            repo.dir
                .write(&format!("{folder}/map.yaml"), config_map(folder, value));
        }
        repo.commit(&[])
    }

    /// A GitRepository on branch `main`, which only a request makes fetch.
    pub fn source(&self, name: &str, url: &str, spec: Value) {
        self.cluster
            .apply(GIT, &self.namespace, name, Self::source_fields(url, spec));
    }

    pub fn source_fields(url: &str, spec: Value) -> Value {
        let base = json!({"url": url, "interval": "24h", "ref": {"branch": "main"}});
        json!({"spec": with(base, spec)})
    }

    /// A Kustomization of the folder with its name.
    pub fn kustomization(&self, name: &str, source: &str, spec: Value) {
        self.cluster.apply(
            KUSTOMIZATION,
            &self.namespace,
            name,
            self.kustomization_fields(name, source, spec),
        );
    }

    pub fn kustomization_fields(&self, name: &str, source: &str, spec: Value) -> Value {
        let base = json!({
            "path": name,
            "interval": "24h",
            "prune": false,
            "sourceRef": {"kind": GIT, "name": source},
            "targetNamespace": self.namespace,
        });
        json!({"spec": with(base, spec)})
    }

    /// Changes a Kustomization's spec, and waits until Flux has had a pass at that.
    pub fn edit(&self, name: &str, spec: Value) {
        let patch = json!({"spec": spec});
        let edited = self
            .cluster
            .patch(KUSTOMIZATION, &self.namespace, name, patch);
        let generation = &edited["metadata"]["generation"];
        until("Flux to see the edit", || {
            let object = self.get(KUSTOMIZATION, name);
            let ready = ready(&object);
            let failed = ready["observedGeneration"] == *generation && ready["status"] == "False";
            failed || object["status"]["observedGeneration"] == *generation
        });
    }

    /// The kubeconfig of the account `bridge`, which has whatever the Role of that name gives it.
    pub fn account(&self) -> PathBuf {
        let Self {
            cluster, namespace, ..
        } = self;
        cluster.apply("ServiceAccount", namespace, "bridge", json!({}));
        let subjects =
            json!([{"kind": "ServiceAccount", "name": "bridge", "namespace": namespace}]);
        let role =
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "bridge"});
        cluster.apply(
            "RoleBinding",
            namespace,
            "bridge",
            json!({"subjects": subjects, "roleRef": role}),
        );
        cluster.kubeconfig_of(namespace, "bridge")
    }

    /// A bridge that watches only this namespace, and catches up.
    pub fn serve(&self, kubeconfig: &Path) -> Command {
        let mut command = Bridge::command(kubeconfig);
        command.args(["--namespace", &self.namespace]);
        command
    }

    /// The same as an administrator, without catching up.
    pub fn bridge_command(&self) -> Command {
        let mut command = self.serve(&self.cluster.kubeconfig);
        command.arg("--no-catch-up");
        command
    }

    pub fn bridge(&self) -> Bridge {
        Bridge::start(&mut self.bridge_command())
    }

    /// With this config, in which `$NS` stands for the namespace.
    pub fn bridge_with(&self, config: &str) -> Bridge {
        let file = self
            .git
            .dir
            .write("config.yaml", config.replace("$NS", &self.namespace));
        Bridge::start(self.bridge_command().arg("--config").arg(file))
    }

    /// Has a bare repository announce its pushes through our own hook.
    pub fn install_hook(&self, repo: &Repo, bridge: &Bridge) {
        run(fluxhook()
            .arg("install-hook")
            .arg(self.git.bare(&repo.name).join("hooks")))
        .ok();
        self.git
            .configure(&repo.name, "fluxhook.url", &bridge.url());
        self.git.configure(
            &repo.name,
            "fluxhook.secretFile",
            bridge.key_file().to_str().unwrap(),
        );
    }

    /// Has a bare repository announce its pushes as Soft Serve does: from the `update` hook, before
    /// the ref moves. The hook then runs `afterwards`, such as `sleep 3` or `exit 1`.
    pub fn install_early_webhook(&self, repo: &Repo, bridge: &Bridge, afterwards: &str) {
        let script = format!(
            r#"#!/bin/sh
start='"event":"push","repository":{{"name":"{name}"}},"commits":[]'
body=$(printf '{{%s,"ref":"%s","before":"%s","after":"%s"}}' "$start" "$@")
signature=$(printf %s "$body" | openssl dgst -sha256 -hmac '{key}' | sed 's/.* //')
curl -sS --noproxy '*' -H 'X-SoftServe-Event: push' \
  -H "X-SoftServe-Signature: sha256=$signature" --data-binary "$body" {url}
{afterwards}
"#,
            name = repo.name,
            key = super::KEY,
            url = bridge.url(),
        );
        self.git
            .dir
            .write(&format!("{}.git/hooks/update", repo.name), script);
    }

    /// Creates or updates an object directly, not by way of git.
    #[track_caller]
    pub fn apply(&self, manifest: &Manifest) {
        let fields = manifest.0.clone();
        self.cluster
            .apply(manifest.kind(), &self.namespace, manifest.name(), fields);
    }

    /// Waits until an object is Ready at its present generation.
    #[track_caller]
    pub fn until_ready(&self, kind: &str, name: &str) {
        until(&format!("{kind} {name} to be Ready"), || {
            let object = self.get(kind, name);
            let ready = ready(&object);
            ready["status"] == "True"
                && ready["observedGeneration"] == object["metadata"]["generation"]
        });
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.cluster.get(kind, &self.namespace, name)
    }

    pub fn requested(&self, kind: &str, name: &str) -> Option<String> {
        requested(&self.get(kind, name))
    }

    /// The value in a ConfigMap that Flux has applied.
    pub fn value(&self, name: &str) -> String {
        self.get("ConfigMap", name)["data"]["value"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn revision(&self, source: &str) -> String {
        self.get(GIT, source)["status"]["artifact"]["revision"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    #[track_caller]
    pub fn until_asked(&self, kind: &str, name: &str) {
        until(&format!("{kind} {name} to be asked"), || {
            self.requested(kind, name).is_some()
        });
    }

    #[track_caller]
    pub fn until_fetched(&self, source: &str, commit: &str) {
        until(&format!("source {source} to fetch {commit}"), || {
            self.revision(source).ends_with(commit)
        });
    }

    #[track_caller]
    pub fn until_applied(&self, name: &str, commit: &str) {
        until(&format!("Kustomization {name} to apply {commit}"), || {
            self.get(KUSTOMIZATION, name)["status"]["lastAppliedRevision"]
                .as_str()
                .is_some_and(|at| at.ends_with(commit))
        });
    }
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}
