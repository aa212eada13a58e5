//! Flux's notification-controller, if it is on PATH, with its default flags but for addresses.

use crate::{
    lab::{
        Cluster, GIT, KEY, Process, eventually, free_port, on_path, ready, request, run, send,
        until,
    },
    notice::Hook,
};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub const ABSENT: &str = "No `notification-controller` is on PATH, so the Receiver is not measured";
const GROUP: &str = "notification.toolkit.fluxcd.io";
const NAMESPACE: &str = "default";

pub fn program() -> Option<PathBuf> {
    on_path("notification-controller")
}

pub struct Receiver<'c> {
    pub process: Process,
    cluster: &'c Cluster,
    port: u16,
}

impl<'c> Receiver<'c> {
    pub fn start(cluster: &'c Cluster) -> Option<Self> {
        Self::start_with(cluster, &cluster.kubeconfig)
    }

    /// Reaching the cluster by way of this kubeconfig.
    pub fn start_with(cluster: &'c Cluster, kubeconfig: &Path) -> Option<Self> {
        let mut command = Command::new(program()?);
        install_crds(cluster);
        cluster.apply(
            "Secret",
            NAMESPACE,
            "hook",
            json!({"stringData": {"token": KEY}}),
        );
        let port = free_port();
        command
            .env("KUBECONFIG", kubeconfig)
            .env("RUNTIME_NAMESPACE", NAMESPACE);
        command.args([
            "--metrics-addr=0",
            "--health-addr=127.0.0.1:0",
            "--events-addr=127.0.0.1:0",
        ]);
        let mut process = Process::start(command.arg(format!("--receiverAddr=127.0.0.1:{port}")));
        // Until its cache of Receivers is filled, it answers an unknown path with 500.
        let probe = request("POST /hook/none", &[], b"");
        process.until_up("notification-controller", |_| {
            send(port, &probe).ok().filter(|reply| reply.status == 404)
        });
        Some(Self {
            process,
            cluster,
            port,
        })
    }

    /// A Receiver for one source. Flux's documentation advises against naming Kustomizations too.
    pub fn hook(&self, namespace: &str, source: &str) -> Hook {
        self.create(
            &format!("{namespace}.{source}"),
            json!({"kind": GIT, "namespace": namespace, "name": source}),
        )
    }

    /// A Receiver for the sources with these labels.
    pub fn hook_for_all(&self, namespace: &str, labels: Value) -> Hook {
        self.create(
            namespace,
            json!({"kind": GIT, "namespace": namespace, "name": "*", "matchLabels": labels}),
        )
    }

    fn create(&self, name: &str, resource: Value) -> Hook {
        let spec =
            json!({"type": "generic-hmac", "secretRef": {"name": "hook"}, "resources": [resource]});
        self.cluster
            .apply("Receiver", NAMESPACE, name, json!({"spec": spec}));
        let path = eventually("a Receiver to be ready", || {
            let object = self.cluster.get("Receiver", NAMESPACE, name);
            if ready(&object)["status"] != "True" {
                return None;
            }
            object["status"]["webhookPath"].as_str().map(str::to_owned)
        });
        let unsigned = request(&format!("POST {path}"), &[], b"");
        until("a Receiver to be served", || {
            send(self.port, &unsigned).is_ok_and(|reply| reply.status == 400)
        });
        Hook {
            port: self.port,
            path,
        }
    }
}

/// The kinds without which the controller does not start.
fn install_crds(cluster: &Cluster) {
    if cluster.get("Receiver", NAMESPACE, "")["items"].is_array() {
        return;
    }
    let crds = [
        crd("Receiver", "v1"),
        crd("Alert", "v1beta3"),
        crd("Provider", "v1beta3"),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
    cluster.apply_yaml(&list.to_string()).ok();
    let get = ["get", "receivers,alerts,providers"];
    until("the CRDs", || run(cluster.kubectl().args(get)).code == 0);
}

/// It needs no schema, as only we write its objects.
fn crd(kind: &str, version: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": anything},
                "subresources": {"status": {}},
            }],
        },
    })
}
