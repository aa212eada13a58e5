//! `make demo`: the real parts on loopback, one good push and one with a mistyped image.

mod lab;

use lab::{Bridge, Chart, Cluster, Manifest, Repo, Scene, SoftServe};
use serde_json::json;
use std::{path::Path, process::Command, time::Instant};

/// Shorter than the defaults of 10 s and 1 min, so that the demo is too.
const CONFIG: &str = "workloads: {settle: 3s, patience: 8s}";
/// The file that holds the image.
const FILE: &str = "apps/web.yaml";

/// How the Deployment `web` gets to the cluster. Either way its image is in one file.
#[derive(Clone, Copy)]
enum Delivery {
    Manifests,
    Helm,
}

fn main() {
    let delivery = if is_on("HELM") {
        Delivery::Helm
    } else {
        Delivery::Manifests
    };
    println!("Starting etcd, Kubernetes' control plane and Flux's controllers on loopback...");
    let cluster = delivery.start_cluster();
    cluster.apply("Namespace", "", "demo", json!({}));
    let scene = Scene::at(&cluster, "demo");
    let bridge = scene.bridge_with(CONFIG);

    let soft = lab::on_path("soft").map(|_| SoftServe::start(&bridge));
    let repo = match &soft {
        Some(soft) => soft.create("app"),
        None => scene.git.create("app"),
    };
    delivery.commit_image(&repo, "shop:1.2.2");
    let repo = scene.deploy(repo, &["apps"]);
    bridge.notify(&["--repository=app", "--wait=80s"]).ok();
    if let Some(soft) = &soft {
        soft.install_hook();
        println!("fluxhook is the hook of Soft Serve.");
    } else {
        scene.install_hook(&repo, &bridge);
        println!("fluxhook is the hook of a bare git repository (no `soft` is on PATH).");
    }
    println!(
        "Flux itself polls it only every 24 h. {}",
        delivery.layout()
    );
    println!("A script plays the kubelet: it finds a tag of digits and dots, and no other.");
    println!("fluxhook's config is `{CONFIG}`.\n");
    show_pods(&cluster);

    println!("\n# A good commit");
    delivery.commit_image(&repo, "shop:1.2.3");
    push(&repo);
    assert_eq!(show_pods(&cluster), ["shop:1.2.3"]);

    println!("\n# A mistyped image");
    delivery.commit_image(&repo, "shop:v1.2.4");
    push(&repo);
    assert_eq!(show_pods(&cluster), ["shop:1.2.3"]);
    assert!(bridge.history()[0].to_string().contains("ErrImagePull"));

    if !is_on("KEEP") {
        println!("\nCleaning up. To push for yourself, add KEEP=1 to the command.");
        return;
    }
    println!("\n# The fix");
    delivery.commit_image(&repo, "shop:1.2.4");
    push(&repo);
    invite(&cluster, &bridge, &repo, &scene.git.dir.join("config.yaml"));
    loop {
        std::thread::park();
    }
}

impl Delivery {
    fn start_cluster(self) -> Cluster {
        let cluster = Cluster::with_crds().with_flux().with_workloads();
        match self {
            Self::Manifests => cluster,
            Self::Helm => cluster.with_helm(),
        }
    }

    fn layout(self) -> &'static str {
        match self {
            Self::Manifests => "Kustomization apps holds Deployment web, and has no health check.",
            Self::Helm => "Kustomization apps holds HelmRelease web, whose timeout is 15 s.",
        }
    }

    fn commit_image(self, repo: &Repo, image: &str) {
        let deployment = |image| Manifest::workload("Deployment", "web", image);
        let manifest = match self {
            Self::Manifests => deployment(image),
            Self::Helm => {
                let template = deployment("{{ .Values.image }}").text();
                let chart = Chart::new("web", "1.0.0").with_file("templates/web.yaml", &template);
                chart.write(&repo.dir, "charts/web");
                let release = Manifest::release_from_git("web", "app", "charts/web");
                release
                    .values(json!({"image": image}))
                    .with(json!({"timeout": "15s"}))
            }
        };
        repo.commit(&[(FILE, &manifest.text())]);
    }
}

/// make passes a variable that is not set as an empty one.
fn is_on(variable: &str) -> bool {
    let value = std::env::var(variable).unwrap_or_default();
    !matches!(value.as_str(), "" | "0")
}

/// Returns the images of those that are ready.
fn show_pods(cluster: &Cluster) -> Vec<String> {
    let pods = lab::run(cluster.kubectl().args(["-n", "demo", "get", "pods"])).ok();
    println!("$ kubectl -n demo get pods\n{pods}");
    let pods = cluster.list("Pod", "demo").into_iter();
    let ready = pods.filter(|pod| lab::ready(pod)["status"] == "True");
    ready
        .map(|pod| {
            pod["spec"]["containers"][0]["image"]
                .as_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

fn push(repo: &Repo) {
    println!("$ git push -o wait");
    let started = Instant::now();
    let mut git = repo.push_command(&["--quiet", "-o", "wait"]);
    assert!(git.status().unwrap().success());
    let seconds = started.elapsed().as_secs_f64();
    println!("(the whole push took {seconds:.1} s)");
}

fn invite(cluster: &Cluster, bridge: &Bridge, repo: &Repo, config: &Path) {
    println!(
        "
Everything is still running. In another terminal:

  cd {dir}
  export KUBECONFIG={kubeconfig}
  export FLUXHOOK_URL={url} FLUXHOOK_SECRET=$(cat {key})
  export PATH={fluxhook}:{kubectl}:$PATH
  sed -i 's/shop:1.2.4/shop:1.3-crash/' {FILE} && git commit -qam mine && git push -o wait
  kubectl -n demo describe gitrepository app
  fluxhook status --repository app

A tag may also end in -late, -crash-when-ready or -crash-twice.
Status page, which leads to each commit's own: http://127.0.0.1:{admin_port}/
fluxhook's config, which it reads again when you save it: {config}
Ctrl-C stops everything and cleans up.",
        dir = repo.dir.display(),
        kubeconfig = cluster.kubeconfig.display(),
        url = bridge.url(),
        key = bridge.key_file().display(),
        fluxhook = folder_of(&lab::fluxhook()),
        kubectl = folder_of(&cluster.kubectl()),
        admin_port = bridge.admin_port,
        config = config.display(),
    );
}

fn folder_of(command: &Command) -> String {
    let program = Path::new(command.get_program());
    program.parent().unwrap().display().to_string()
}
