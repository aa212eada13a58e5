//! Where the tests of `tests/workloads` run, with the lab's stand-in for a kubelet.

use crate::lab::*;
use std::process::Command;

pub struct Site {
    pub scene: Scene<'static>,
    bridge: Bridge,
}

impl Site {
    pub const REGISTRY: &str = "registry.test";
    pub const PATIENCE_SECONDS: u64 = 8;

    pub fn new(name: &str) -> Self {
        let scene = Scene::with_workloads(name);
        let config = format!(
            "workloads: {{settle: 3s, patience: {}s}}",
            Self::PATIENCE_SECONDS
        );
        let bridge = scene.bridge_with(&config);
        Self { scene, bridge }
    }

    pub fn notify(&self, repository: &str) -> Command {
        self.bridge
            .notify_command(&["--repository", repository, "--ref=main"])
    }

    /// The stand-in finds it by itself.
    pub fn publish_late_image(&self) {}
}
