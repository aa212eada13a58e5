//! A repository as an installer keeps it: one Kustomization, `apps`, applies a folder of Flux
//! objects, and no health check looks at them.

use super::{
    Bridge, Chart, GIT, KEY, KUSTOMIZATION, Manifest, RELEASE, Registry, Reply, Repo, Scene,
};
use serde_json::{Value, json};
use std::{io::Write, net::TcpStream};

pub struct Platform<'c> {
    pub scene: Scene<'c>,
    /// Its source is named `config`.
    pub repo: Repo,
    /// It has the versions 1.0.0 and 2.0.0 of `charts/app`.
    pub registry: Registry,
}

impl Platform<'static> {
    /// In the shared cluster that has helm-controller.
    pub fn new(name: &str) -> Self {
        Self::on(Scene::with_helm(name))
    }
}

impl<'c> Platform<'c> {
    pub fn on(scene: Scene<'c>) -> Self {
        Self::at(scene, "config")
    }

    /// With another path for the repository.
    pub fn at(scene: Scene<'c>, path: &str) -> Self {
        let registry = Registry::start();
        for version in ["1.0.0", "2.0.0"] {
            registry.push_chart("charts/app", version, &Chart::new("app", version));
        }
        let platform = Self {
            repo: scene.git.create(path),
            scene,
            registry,
        };
        platform.put(&Manifest::config_map("platform", json!({})));
        platform
    }

    /// Writes a manifest into the folder `apps`.
    pub fn put(&self, manifest: &Manifest) {
        self.repo.put("apps", manifest);
    }

    /// Writes an OCIRepository that takes this tag of `charts/app`.
    pub fn put_chart_source(&self, name: &str, tag: &str) {
        let url = self.registry.url("charts/app");
        self.put(&Manifest::oci_chart(name, &url, tag));
    }

    /// Writes a release with the value `1` and its OCIRepository, both of this name.
    pub fn put_app(&self, name: &str) -> Manifest {
        self.put_chart_source(name, "1.0.0");
        let release = Manifest::release_from_oci(name, name).values(json!({"value": "1"}));
        self.put(&release);
        release
    }

    /// A Kustomization that applies to this namespace.
    pub fn kustomization(&self, name: &str, source: (&str, &str), path: &str) -> Manifest {
        Manifest::kustomization(name, source, path, &self.scene.namespace)
    }

    /// Pushes the first commit, hands it to Flux, and waits until all of its releases are Ready.
    pub fn deploy(&self) {
        let commit = self.push();
        let source = Manifest::git_source("config", &self.repo.url);
        self.scene.apply(&source);
        self.scene.until_fetched("config", &commit);
        self.scene
            .apply(&self.kustomization("apps", (GIT, "config"), "apps"));
        self.scene.until_ready(KUSTOMIZATION, "apps");
        for release in self.scene.cluster.list(RELEASE, &self.scene.namespace) {
            let name = release["metadata"]["name"].as_str().unwrap();
            self.scene.until_ready(RELEASE, name);
        }
    }

    /// Commits whatever was written, pushes, and returns the commit.
    pub fn push(&self) -> String {
        let commit = self.repo.commit(&[]);
        self.repo.push(&[]);
        commit
    }

    /// A notice that waits for the last commit.
    pub fn notice(&self) -> Value {
        json!({"repository": self.repo.name, "ref": "main", "commit": self.repo.head(), "wait": "80s"})
    }

    /// Pushes, and waits for the verdict.
    pub fn push_and_wait(&self, bridge: &Bridge) -> Reply {
        self.push();
        bridge.post(self.notice())
    }

    /// Pushes, and returns the connection on which the verdict will come.
    pub fn push_and_hold(&self, bridge: &Bridge) -> TcpStream {
        self.push();
        let mut stream = TcpStream::connect(("127.0.0.1", bridge.port)).unwrap();
        let notice = Bridge::signed(KEY, self.notice().to_string().as_bytes());
        stream.write_all(&notice).unwrap();
        stream
    }

    /// The version of the chart that a release has rendered.
    pub fn chart_version(&self, release: &str) -> Value {
        self.scene.get("ConfigMap", release)["data"]["chart"].clone()
    }
}
