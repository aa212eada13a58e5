//! What becomes of a commit's workloads. `make test` runs these with the lab's stand-in for a
//! kubelet, and `make test-pods` on a real node. Each has a [`Site`] of its own.

mod causes;
mod kinds;
mod releases;
mod rollouts;

use crate::{lab::*, site::Site};
use serde_json::{Value, json};

/// A repository whose Kustomization `apps` has no health check.
struct Shop {
    site: Site,
    repo: Repo,
}

impl Shop {
    /// With the Deployment `web`, which runs.
    fn open(name: &str) -> Self {
        let shop = Self::empty(name);
        shop.put(&deployment("web", "1"));
        shop.deploy().expect(0, &["applied"]);
        shop
    }

    fn empty(name: &str) -> Self {
        let site = Site::new(name);
        let scene = &site.scene;
        let repo = scene.deploy(scene.git.create(&scene.namespace), &["apps"]);
        Self { site, repo }
    }

    fn put(&self, manifest: &Manifest) {
        self.repo.put("apps", manifest);
    }

    /// Pushes what was written, and waits for the verdict.
    fn deploy(&self) -> Ran {
        self.push();
        self.wait(&[])
    }

    fn push(&self) {
        self.repo.commit(&[]);
        self.repo.push(&[]);
    }

    fn wait(&self, options: &[&str]) -> Ran {
        let ran = run(self.notify("--wait=150s").args(options));
        assert!(!format!("{ran:?}").contains(LAST_WORDS), "{ran:?}");
        ran
    }

    fn notify(&self, wait: &str) -> std::process::Command {
        let mut notify = self.site.notify(&self.repo.name);
        notify.args(["--commit", &self.repo.head(), wait]);
        notify
    }

    /// `KIND NAMESPACE/NAME`
    fn title(&self, kind: &str, name: &str) -> String {
        format!("{kind} {}/{name}", self.site.scene.namespace)
    }

    /// The images of an app's pods that are ready, and not on their way out.
    fn serving(&self, app: &str) -> Vec<Value> {
        let scene = &self.site.scene;
        let mut pods = scene.cluster.list("Pod", &scene.namespace);
        pods.retain(|pod| {
            pod["metadata"]["labels"]["app"] == app
                && pod["metadata"]["deletionTimestamp"].is_null()
                && ready(pod)["status"] == "True"
        });
        let image = |pod: &Value| pod["spec"]["containers"][0]["image"].clone();
        pods.iter().map(image).collect()
    }
}

/// tests/lab/kubelet.rs says what each tag does.
fn image(tag: &str) -> String {
    format!("{}/shop:{tag}", Site::REGISTRY)
}

fn deployment(name: &str, tag: &str) -> Manifest {
    Manifest::workload("Deployment", name, &image(tag))
}
