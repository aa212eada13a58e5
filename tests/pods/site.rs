//! Where the tests of `tests/workloads` run: on the real node, through the chart's pod.

use crate::{
    installation::Installation,
    lab::{Cluster, KEY, RUNTIME, Scene, run},
    node::Node,
};
use serde_json::json;
use std::{process::Command, sync::LazyLock};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::with_crds().with_flux().with_helm());
static NODE: LazyLock<Node> = LazyLock::new(|| Node::join(&CLUSTER));
static FLUXHOOK: LazyLock<Installation> = LazyLock::new(|| {
    LazyLock::force(&NODE);
    serve_empty_registry();
    let fluxhook = Installation::chart(&CLUSTER);
    let times = json!({"settle": "6s", "patience": format!("{}s", Site::PATIENCE_SECONDS)});
    fluxhook.upgrade(json!({"config": {"workloads": times}}));
    // A chart's new config takes effect without a restart, but not at a moment that we know.
    fluxhook.restart();
    fluxhook
});

pub struct Site {
    pub scene: Scene<'static>,
}

impl Site {
    /// As in `images.sh`. The node has its images already, so the registry needs none.
    pub const REGISTRY: &str = "127.0.0.1:5000";
    /// Long enough for the kubelet to try a pull again.
    pub const PATIENCE_SECONDS: u64 = 30;

    pub fn new(name: &str) -> Self {
        LazyLock::force(&FLUXHOOK);
        Self {
            scene: Scene::inside(&CLUSTER, name),
        }
    }

    pub fn notify(&self, repository: &str) -> Command {
        FLUXHOOK.notify(KEY, repository)
    }

    pub fn publish_late_image(&self) {
        NODE.import("late/shop-2-late.tar");
    }
}

/// The node is gone once the suite has ended, so a test that fails says what happened on it.
impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (of_test, of_node) = (events(&self.scene.namespace), events("default"));
            eprintln!("{of_test}\n{of_node}\n{}", FLUXHOOK.describe());
        }
    }
}

/// With their times. The lab has no DNS, of which the kubelet warns every few seconds.
fn events(namespace: &str) -> String {
    let columns = "AT:.metadata.creationTimestamp,OF:.involvedObject.name,MESSAGE:.message";
    let ran = run(CLUSTER
        .kubectl()
        .args(["get", "events", "--namespace", namespace])
        .arg("--field-selector=reason!=MissingClusterDNS")
        .arg("--sort-by=.metadata.creationTimestamp")
        .arg(format!("--output=custom-columns={columns}")));
    format!("The events in {namespace}:\n{}{}", ran.stdout, ran.stderr)
}

/// Answers 404 to everything.
fn serve_empty_registry() {
    let listener = RUNTIME
        .block_on(tokio::net::TcpListener::bind(Site::REGISTRY))
        .unwrap();
    RUNTIME.spawn(async { axum::serve(listener, axum::Router::new()).await });
}
