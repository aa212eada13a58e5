//! Starting the builds of fluxhook that are measured.

use crate::{lab::Bridge, table::Who};
use std::{env, path::Path, process::Command};

/// A build with its defaults, but for the catch-up, whose patches would be mistaken for a push's.
/// With no `namespaces`, it watches all.
pub fn bridge(build: Who, kubeconfig: &Path, namespaces: &[&str]) -> Bridge {
    let mut command = serve(build, kubeconfig);
    command.arg("--no-catch-up");
    for namespace in namespaces {
        command.args(["--namespace", namespace]);
    }
    Bridge::start(&mut command)
}

/// `fluxhook serve`. Our own build is this one, unless `BRIDGE` names another.
pub fn serve(build: Who, kubeconfig: &Path) -> Command {
    let variable = match build {
        Who::Baseline => "BASELINE",
        _ => "BRIDGE",
    };
    match env::var_os(variable) {
        Some(other) => Bridge::command_of(Path::new(&other), kubeconfig),
        None => Bridge::command(kubeconfig),
    }
}
