//! What turns the lab's cluster into one that runs pods: containerd, a kubelet, the scheduler and
//! Kubernetes' own controllers. Their folders are the usual ones, on the tmpfs of `isolate.sh`.

use crate::{
    lab::{Cluster, Process, Scratch, cache, ready, run, until},
    services,
};
use serde_json::{Value, json};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The node's address on the pods' network.
pub const ADDRESS: &str = "10.88.0.1";
/// The API server reaches the kubelet by the node's name, and there is no DNS.
const NAME: &str = ADDRESS;
/// A bridge with no MAC address of its own takes the lowest among its ports. Each time that changes,
/// the pods send to the old one, and so are cut off for up to a minute.
const MAC: &str = "02:00:0a:58:00:01";

pub struct Node {
    _programs: Vec<Process>,
    _dir: Scratch,
    images: PathBuf,
}

impl Node {
    pub fn join(cluster: &Cluster) -> Self {
        // Outside the namespaces of `run.sh`, a kubelet would change this machine.
        let images = env::var("PODS_IMAGES").expect("run these tests with `make test-pods`");
        let dir = Scratch::new();
        let kubeconfig: Value =
            serde_json::from_slice(&fs::read(&cluster.kubeconfig).unwrap()).unwrap();
        let api = &kubeconfig["clusters"][0]["cluster"];
        services::serve_kubernetes(api["server"].as_str().unwrap());

        // The bridge that the CNI plugin would make for the first pod. The kubelet needs it sooner.
        let network = format!("{ADDRESS}/24");
        run(Command::new("ip").args(["link", "add", "pods", "address", MAC, "type", "bridge"]))
            .ok();
        run(Command::new("ip").args(["address", "add", &network, "dev", "pods"])).ok();
        run(Command::new("ip").args(["link", "set", "pods", "up"])).ok();

        let containerd = containerd(&dir, Path::new(&images));
        let authority = api["certificate-authority"].as_str().unwrap();
        let controllers = controller_manager(cluster, authority);
        let scheduler = scheduler(cluster);
        let mut kubelet = kubelet(&dir, cluster);
        kubelet.until_up("the node to be ready", |_| {
            let node = cluster.get("Node", "", NAME);
            (ready(&node)["status"] == "True").then_some(())
        });
        until("the node to take pods", || {
            cluster.get("Node", "", NAME)["spec"]["taints"].is_null()
        });
        Self {
            _programs: vec![kubelet, scheduler, controllers, containerd],
            _dir: dir,
            images: images.into(),
        }
    }

    /// Gives the node an image that `images.sh` has kept back.
    pub fn import(&self, archive: &str) {
        run(ctr()
            .args(["images", "import"])
            .arg(self.images.join(archive)))
        .ok();
    }
}

/// A container's memory as its cgroup counts it, in MiB.
pub struct Memory {
    pub limit: f64,
    pub peak: f64,
}

impl Memory {
    pub fn of(pod: &Value) -> Self {
        let container = &pod["status"]["containerStatuses"][0]["containerID"];
        let id = container.as_str().unwrap().replace("containerd://", "");
        let cgroup = format!("/k8s.io/{id}");
        let mebibytes = |path: String| {
            let bytes: f64 = fs::read_to_string(path).unwrap().trim().parse().unwrap();
            bytes / f64::from(1 << 20)
        };
        let version_1 = format!("/sys/fs/cgroup/memory{cgroup}");
        if Path::new(&version_1).exists() {
            Self {
                limit: mebibytes(format!("{version_1}/memory.limit_in_bytes")),
                peak: mebibytes(format!("{version_1}/memory.max_usage_in_bytes")),
            }
        } else {
            Self {
                limit: mebibytes(format!("/sys/fs/cgroup{cgroup}/memory.max")),
                peak: mebibytes(format!("/sys/fs/cgroup{cgroup}/memory.peak")),
            }
        }
    }
}

/// A path in Debian's packages, as `setup.sh` unpacked them.
fn unpacked(path: &str) -> PathBuf {
    cache().join("node").join(path)
}

fn containerd(dir: &Scratch, images: &Path) -> Process {
    let network = json!({
        "cniVersion": "1.0.0",
        "name": "pods",
        "type": "bridge",
        "bridge": "pods",
        "isGateway": true,
        "ipam": {
            "type": "host-local",
            "subnet": "10.88.0.0/24",
            "routes": [{"dst": "0.0.0.0/0"}],
        },
    });
    dir.write("cni/pods.conf", network.to_string());
    let config = format!(
        r#"
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "pause:1"
        disable_apparmor = true
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true

        [plugins."io.containerd.grpc.v1.cri".cni]
        bin_dir = {plugins:?}
        conf_dir = {networks:?}
        "#,
        plugins = unpacked("usr/lib/cni"),
        networks = dir.join("cni"),
    );
    let programs = unpacked("usr/bin");
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let mut containerd = Process::start(
        Command::new(programs.join("containerd"))
            .env("PATH", path)
            .arg("--config")
            .arg(dir.write("containerd.toml", config)),
    );
    containerd.until_up("containerd", |_| {
        (run(ctr().arg("version")).code == 0).then_some(())
    });
    for file in images
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if file.extension().is_some_and(|extension| extension == "tar") {
            run(ctr().args(["images", "import"]).arg(file)).ok();
        }
    }
    containerd
}

fn ctr() -> Command {
    let mut ctr = Command::new(unpacked("usr/bin/ctr"));
    ctr.arg("--namespace=k8s.io");
    ctr
}

fn kubernetes(program: &str, cluster: &Cluster) -> Command {
    let mut command = Command::new(cache().join("kubernetes/bin").join(program));
    command.arg("--kubeconfig").arg(&cluster.kubeconfig);
    command
}

fn scheduler(cluster: &Cluster) -> Process {
    Process::start(
        kubernetes("kube-scheduler", cluster).args(["--leader-elect=false", "--secure-port=0"]),
    )
}

fn controller_manager(cluster: &Cluster, authority: &str) -> Process {
    let mut command = cluster.controller_manager(&[
        "endpointslice-controller",
        "node-lifecycle-controller",
        "root-ca-certificate-publisher-controller",
    ]);
    Process::start(command.args(["--root-ca-file", authority]))
}

fn kubelet(dir: &Scratch, cluster: &Cluster) -> Process {
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        // For `kubectl logs` and `exec`. Nothing outside the network namespace can connect.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        // A changed Secret reaches a pod within this, in place of a minute.
        "syncFrequency": "3s",
        // The rest keeps it from managing the machine.
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "evictionHard": {"memory.available": "1Mi"},
        "failSwapOn": false,
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": false,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    });
    Process::start(
        kubernetes("kubelet", cluster)
            .args(["--hostname-override", NAME])
            .args(["--node-ip", ADDRESS])
            .arg("--config")
            .arg(dir.write("kubelet.json", config.to_string())),
    )
}
