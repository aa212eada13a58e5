//! Helm and Kustomize, on the files of a checkout.

use super::{json::items, pod::Pod};
use crate::lab::{Cluster, Ran, Scratch, run, tool};
use serde_json::Value;
use std::path::Path;

/// The chart's release `fluxhook` in one namespace.
pub struct Release<'a> {
    pub cluster: &'a Cluster,
    pub checkout: &'a Path,
    pub namespace: &'a str,
}

impl<'a> Release<'a> {
    /// Runs in the chart's folder.
    pub fn helm(&self, args: &[&str]) -> Ran {
        let home = Scratch::new();
        run(tool("helm")
            .env_clear()
            .env("HOME", &*home)
            .env("KUBECONFIG", &self.cluster.kubeconfig)
            .current_dir(self.checkout.join("charts/fluxhook"))
            .args(["--namespace", self.namespace])
            .args(args))
    }

    /// Installs or upgrades it.
    pub fn install(&self, options: &[&str]) -> Pod<'a> {
        self.helm(&[&["upgrade", "--install", "fluxhook", "."], options].concat())
            .ok();
        let manifests = self.helm(&["get", "manifest", "fluxhook"]).ok();
        Pod::of(self.cluster, kubectl(self.cluster, "get", &manifests))
    }

    /// The objects that it would install.
    pub fn template(&self, options: &[&str]) -> Vec<Value> {
        let manifests = self.helm(&[&["template", "fluxhook", "."], options].concat());
        serde_saphyr::from_multiple(&manifests.ok()).unwrap()
    }

    /// Runs the `fluxhook check` that the chart's notes give to copy.
    pub fn check_as_the_notes_say(&self, pod: &Pod) -> Ran {
        let notes = self.helm(&["get", "notes", "fluxhook"]).ok();
        let (_, rest) = notes.split_once(" -- /fluxhook ").unwrap();
        let command = rest.lines().next().unwrap();
        run(&mut pod.exec(command.split_whitespace()))
    }
}

/// Applies a folder under `deploy/`, and returns its objects.
pub fn kustomize(cluster: &Cluster, checkout: &Path, folder: &str) -> Vec<Value> {
    let folder = checkout.join("deploy").join(folder);
    let manifests = run(tool("kustomize").arg("build").arg(folder)).ok();
    kubectl(cluster, "apply", &manifests)
}

/// The objects of these manifests, as the API server has them after this verb.
fn kubectl(cluster: &Cluster, verb: &str, manifests: &str) -> Vec<Value> {
    let mut kubectl = cluster.kubectl();
    kubectl.args([verb, "--filename=-", "--output=json"]);
    let output = Ran::with_input(&mut kubectl, manifests).ok();
    let list: Value = serde_json::from_str(&output).unwrap();
    items(&list["items"]).to_vec()
}
