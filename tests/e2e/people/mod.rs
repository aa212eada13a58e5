//! What people see and can ask, on the real Flux.

mod choices;
mod ci;
mod clones;
mod mistakes;
mod on_call;
mod output;
mod retries;
mod status;

use crate::lab::*;
use serde_json::json;
use std::process::Command;

/// Gives a Kustomization a health check that never passes.
fn hang(scene: &Scene, name: &str) {
    let namespace = &scene.namespace;
    let check =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "never", "namespace": namespace});
    let spec = json!({"healthChecks": [check], "timeout": "10m"});
    scene
        .cluster
        .patch(KUSTOMIZATION, namespace, name, json!({"spec": spec}));
}

/// A command as somebody runs it in a working copy, with the address and the key in variables.
fn in_checkout(repo: &Repo, bridge: &Bridge, args: &[&str]) -> Command {
    let mut command = fluxhook();
    command
        .current_dir(&*repo.dir)
        .env("FLUXHOOK_URL", bridge.url())
        .env("FLUXHOOK_SECRET", KEY)
        .args(args);
    command
}

/// The number of the first line that has this text.
#[track_caller]
fn line_with(lines: &[String], text: &str) -> usize {
    let found = lines.iter().position(|line| line.contains(text));
    found.unwrap_or_else(|| panic!("no line has {text:?}:\n{}", lines.join("\n")))
}
