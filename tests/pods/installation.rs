//! A Deployment `fluxhook` in real pods, from the chart or from the manifests.

use crate::{
    lab::{Cluster, KEY, Ran, Scratch, fluxhook, request, run, send_to, tool, until},
    services,
};
use serde_json::{Value, json};
use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
};

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Applies the kustomization in this folder.
pub fn kustomize(cluster: &Cluster, folder: &Path) {
    let manifests = run(tool("kustomize").arg("build").arg(folder)).ok();
    cluster.apply_yaml(&manifests).ok();
}

pub struct Installation {
    cluster: &'static Cluster,
    namespace: &'static str,
    service: SocketAddr,
}

impl Installation {
    /// The chart with its default values, but for a Secret with [`KEY`].
    pub fn chart(cluster: &'static Cluster) -> Self {
        let namespace = "fluxhook";
        prepare(cluster, namespace);
        install_chart(cluster, namespace, json!({}));
        Self::once_ready(cluster, namespace)
    }

    /// The overlay that replaces `fluxcd-reconciler`, with [`KEY`].
    pub fn overlay(cluster: &'static Cluster) -> Self {
        let namespace = "dodo-fluxcd-reconciler";
        prepare(cluster, namespace);
        kustomize(cluster, &checkout("deploy/overlays/fluxcd-reconciler"));
        Self::once_ready(cluster, namespace)
    }

    fn once_ready(cluster: &'static Cluster, namespace: &'static str) -> Self {
        let installation = Self {
            cluster,
            namespace,
            service: services::serve(cluster, namespace, "fluxhook"),
        };
        installation.until_rolled_out();
        installation
    }

    fn until_rolled_out(&self) {
        let status = self.kubectl(&["rollout", "status", "deploy/fluxhook", "--timeout=90s"]);
        assert_eq!(status.code, 0, "{}", self.describe());
        until("any old pod to end", || {
            self.cluster.list("Pod", self.namespace).len() == 1
        });
        until("the Service to lead to the pod", || {
            send_to(self.service, &request("GET /", &[], b"")).is_ok()
        });
    }

    pub fn restart(&self) {
        self.kubectl(&["rollout", "restart", "deploy/fluxhook"])
            .ok();
        self.until_rolled_out();
    }

    /// `helm upgrade` with these values.
    pub fn upgrade(&self, values: Value) {
        install_chart(self.cluster, self.namespace, values);
        self.until_rolled_out();
    }

    /// With these entries changed, or removed by `null`.
    pub fn edit_keys(&self, patch: Value) {
        self.cluster
            .patch("Secret", self.namespace, "fluxhook-keys", patch);
    }

    pub fn kubectl(&self, args: &[&str]) -> Ran {
        run(self
            .cluster
            .kubectl()
            .args(["--namespace", self.namespace])
            .args(args))
    }

    /// What to read when a test fails.
    pub fn describe(&self) -> String {
        let pods = self.kubectl(&["describe", "pods"]);
        let log = self.kubectl(&["logs", "deploy/fluxhook", "--tail=30"]);
        format!("{}\n{}{}", pods.stdout, log.stdout, log.stderr)
    }

    pub fn pod(&self) -> Value {
        self.cluster.list("Pod", self.namespace).remove(0)
    }

    /// The pod's own address, past the Service.
    pub fn port(&self, port: u16) -> SocketAddr {
        let pod = self.pod();
        let ip = pod["status"]["podIP"].as_str().unwrap();
        SocketAddr::new(ip.parse().unwrap(), port)
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook", self.service)
    }

    /// `fluxhook notify` through the Service.
    pub fn notify(&self, key: &str, repository: &str) -> Command {
        let mut command = fluxhook();
        command
            .env("FLUXHOOK_SECRET", key)
            .args(["notify", "--url", &self.url()])
            .args(["--repository", repository, "--ref=main"]);
        command
    }
}

fn install_chart(cluster: &Cluster, namespace: &str, values: Value) {
    let home = Scratch::new();
    run(tool("helm")
        .env("KUBECONFIG", &cluster.kubeconfig)
        .env("HOME", &*home)
        .args(["upgrade", "--install", "fluxhook", "--namespace", namespace])
        .arg(checkout("charts/fluxhook"))
        .arg("--set=existingSecret=fluxhook-keys")
        .arg("--values")
        .arg(home.write("values.yaml", values.to_string())))
    .ok();
}

/// A namespace that admits only restricted pods, with a Secret of keys.
fn prepare(cluster: &Cluster, namespace: &str) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let fields = json!({"metadata": {"labels": labels}});
    cluster.apply("Namespace", "", namespace, fields);
    let keys = json!({"stringData": {"default": KEY}});
    cluster.apply("Secret", namespace, "fluxhook-keys", keys);
}
