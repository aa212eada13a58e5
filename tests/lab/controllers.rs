//! Flux's controllers and their CRDs, and Kubernetes' own for workloads. Each runs with its default flags, but for addresses.

use super::{
    Cluster, Process, free_port, kubelet::Kubelet, on_path, process::cache, request, send, tool,
};
use serde_json::json;
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

const GENERATOR_CRD: &str = "source.extensions.fluxcd.io_artifactgenerators.yaml";

impl Cluster {
    /// The cluster with Flux that tests share, each in namespaces of its own. It has no Helm.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::with_crds().with_flux());
        &SHARED
    }

    /// The same for the tests that need helm-controller.
    pub fn shared_with_helm() -> &'static Self {
        static SHARED: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::with_crds().with_flux().with_helm());
        &SHARED
    }

    /// The same with the Flux Operator too.
    pub fn shared_with_operator() -> &'static Self {
        static SHARED: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::with_crds().with_flux().with_helm().with_operator());
        &SHARED
    }

    /// The same for the tests that need pods.
    pub fn shared_with_workloads() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
            Cluster::with_crds()
                .with_flux()
                .with_helm()
                .with_workloads()
        });
        &SHARED
    }

    /// With the CRDs of sources and Kustomizations, but nothing that acts on them.
    pub fn with_crds() -> Self {
        let cluster = Self::bare();
        cluster.install_crds(&Self::flux_crds());
        cluster
    }

    /// The folder with the CRDs of source-controller and kustomize-controller.
    pub fn flux_crds() -> PathBuf {
        cache().join("crds")
    }

    /// The file with helm-controller's CRD.
    pub fn helm_crd() -> PathBuf {
        let file = cache().join("helm-crds/helm.toolkit.fluxcd.io_helmreleases.yaml");
        assert!(file.exists(), "{file:?} is missing: run `make setup`");
        file
    }

    /// Starts source-controller and kustomize-controller.
    pub fn with_flux(mut self) -> Self {
        self.replace_source_controller();
        self.run(tool("kustomize-controller"));
        self
    }

    /// In place of [`Self::with_flux`]: those two, and the source-watcher that is on PATH.
    pub fn with_flux_and_generators(mut self) -> Self {
        let program = source_watcher();
        self.install_crds(&generator_crd(&program));
        self.replace_source_controller();
        self.run(self.with_storage(Command::new(program), free_port()));
        let mut kustomize = tool("kustomize-controller");
        kustomize.arg("--feature-gates=ExternalArtifact=true");
        self.run(kustomize);
        self
    }

    /// Starts the controllers that make pods, and the stand-in for a kubelet.
    pub fn with_workloads(mut self) -> Self {
        self.controllers
            .push(Process::start(&mut self.controller_manager(&[])));
        // A DaemonSet needs a node, which is tainted until a kubelet says that it is ready.
        self.apply("Node", "", "lab", json!({}));
        self.patch("Node", "", "lab", json!({"spec": {"taints": null}}));
        self.kubelet = Some(Kubelet::start(&self));
        self
    }

    /// With the controllers of workloads, and these.
    pub fn controller_manager(&self, more: &[&str]) -> Command {
        let controllers = [
            "daemonset-controller",
            "deployment-controller",
            "garbage-collector-controller",
            "job-controller",
            "replicaset-controller",
            "serviceaccount-controller",
            "statefulset-controller",
            "ttl-after-finished-controller",
        ];
        let mut command = tool("kube-controller-manager");
        command
            .args(["--leader-elect=false", "--secure-port=0"])
            .args(["--controllers", &[&controllers, more].concat().join(",")])
            .arg("--kubeconfig")
            .arg(&self.kubeconfig);
        command
    }

    /// Installs the HelmRelease CRD, and starts helm-controller.
    pub fn with_helm(mut self) -> Self {
        let helm = self.start_helm();
        self.controllers.push(helm);
        self
    }

    /// The same, for as long as the caller keeps the process.
    pub fn start_helm(&self) -> Process {
        self.install_crds(&Self::helm_crd());
        self.controller(tool("helm-controller"))
    }

    /// Installs the Flux Operator's CRDs, and starts it. It has no FluxInstance to install.
    pub fn with_operator(mut self) -> Self {
        let mut operator = tool("flux-operator");
        // Its web server has no flag for its address, and it starts only in FIPS mode.
        operator
            .args(["--web-server-port=0", "--enable-leader-election=false"])
            .env("GODEBUG", "fips140=on");
        self.install_crds(&cache().join("operator-crds"));
        self.run(operator);
        self
    }

    /// Starts one of Flux's controllers.
    pub fn controller(&self, mut command: Command) -> Process {
        let health = free_port();
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("RUNTIME_NAMESPACE", "default")
            .env("TMPDIR", &*self.dir)
            .arg("--metrics-addr=0")
            .arg(format!("--health-addr=127.0.0.1:{health}"));
        let mut process = Process::start(&mut command);
        let probe = request("GET /readyz", &[], b"");
        process.until_up("a Flux controller", |_| {
            let reply = send(health, &probe).ok()?;
            (reply.status == 200).then_some(())
        });
        process
    }

    fn run(&mut self, command: Command) {
        let process = self.controller(command);
        self.controllers.push(process);
    }

    /// Starts source-controller in place of the one that runs. Like a new pod, it has the same
    /// address and none of the artifacts.
    pub fn replace_source_controller(&self) {
        let mut running = self.source_controller.lock();
        let port = running.take().map_or_else(free_port, |(_, port)| port);
        let command = self.with_storage(tool("source-controller"), port);
        *running = Some((self.controller(command), port));
    }

    /// For a controller that serves artifacts.
    fn with_storage(&self, mut command: Command, port: u16) -> Command {
        let address = format!("127.0.0.1:{port}");
        let storage = tempfile::tempdir_in(&*self.dir).unwrap().keep();
        command.args(["--storage-addr", &address, "--storage-adv-addr", &address]);
        command.arg("--storage-path").arg(storage);
        command
    }
}

fn source_watcher() -> PathBuf {
    on_path("source-watcher").expect(
        "source-watcher is not on PATH: build 2.2.1 or later from \
         https://github.com/fluxcd/source-watcher",
    )
}

fn generator_crd(program: &Path) -> PathBuf {
    let file = match env::var_os("SOURCE_WATCHER_CRD") {
        Some(file) => PathBuf::from(file),
        None => program.with_file_name(GENERATOR_CRD),
    };
    assert!(
        file.exists(),
        "{file:?} is missing: copy config/crd/bases/{GENERATOR_CRD} from source-watcher's \
         repository to there, or name that file in SOURCE_WATCHER_CRD"
    );
    file
}
