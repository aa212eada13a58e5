//! A cluster with source-controller, kustomize-controller and helm-controller.

use crate::lab::{Cluster, Process, Scratch, free_port, tool};

pub struct Flux {
    // Before the cluster, so that they end first.
    _controllers: [Process; 3],
    _storage: Scratch,
    pub cluster: Cluster,
}

impl Flux {
    /// kustomize-controller and helm-controller get these flags.
    pub fn start(flags: &[&str]) -> Self {
        let cluster = Cluster::with_crds();
        cluster.install_crds(&Cluster::helm_crd());

        let storage = Scratch::new();
        let address = format!("127.0.0.1:{}", free_port());
        let mut source = tool("source-controller");
        source.args(["--storage-addr", &address, "--storage-adv-addr", &address]);
        source.arg("--storage-path").arg(&*storage);
        let mut kustomize = tool("kustomize-controller");
        kustomize.args(flags);
        let mut helm = tool("helm-controller");
        helm.args(flags);
        Self {
            _controllers: [source, kustomize, helm].map(|command| cluster.controller(command)),
            _storage: storage,
            cluster,
        }
    }
}
