//! `make demo`: the real parts on loopback, one good push and one broken one.

mod lab;

use lab::{Bridge, Chart, Cluster, Manifest, RELEASE, Repo, Scene, SoftServe, config_map};
use serde_json::json;
use std::{path::Path, process::Command, time::Instant};

/// How the ConfigMap `web` gets to the cluster. Either way its value is in one file.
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
    println!("Starting etcd, kube-apiserver and Flux's controllers on loopback...");
    let cluster = delivery.start_cluster();
    cluster.apply("Namespace", "", "demo", json!({}));
    let scene = Scene::at(&cluster, "demo");
    let bridge = scene.bridge();

    let soft = lab::on_path("soft").map(|_| SoftServe::start(&bridge));
    let repo = match &soft {
        Some(soft) => soft.create("app"),
        None => scene.git.create("app"),
    };
    let repo = delivery.deploy(&scene, repo);
    if let Some(soft) = &soft {
        soft.install_hook();
        println!("fluxhook is the hook of Soft Serve.");
    } else {
        scene.install_hook(&repo, &bridge);
        println!("fluxhook is the hook of a bare git repository (no `soft` is on PATH).");
    }
    println!(
        "Flux itself polls it only every 24 h. {}\n",
        delivery.layout()
    );
    show_value(&cluster);

    println!("\n# A good commit");
    delivery.commit_value(&repo, "hello from git push");
    push(&repo);
    assert_eq!(show_value(&cluster), "hello from git push");

    println!("\n# A broken commit");
    delivery.commit_mistake(&repo);
    push(&repo);
    assert_eq!(show_value(&cluster), "hello from git push");

    if !is_on("KEEP") {
        println!("\nCleaning up. To push for yourself, add KEEP=1 to the command.");
        return;
    }
    delivery.commit_value(&repo, "mended");
    repo.push(&["-o", "wait"]);
    invite(&cluster, &bridge, &repo, delivery.file());
    loop {
        std::thread::park();
    }
}

impl Delivery {
    fn start_cluster(self) -> Cluster {
        let cluster = Cluster::with_crds().with_flux();
        match self {
            Self::Manifests => cluster,
            Self::Helm => cluster.with_helm(),
        }
    }

    fn layout(self) -> &'static str {
        match self {
            Self::Manifests => "Kustomization web depends on infra.",
            Self::Helm => "Kustomization apps holds HelmRelease web, and has no health check.",
        }
    }

    fn deploy(self, scene: &Scene, repo: Repo) -> Repo {
        match self {
            Self::Manifests => {
                let repo = scene.deploy(repo, &["infra", "web"]);
                scene.edit("web", json!({"dependsOn": [{"name": "infra"}]}));
                repo
            }
            Self::Helm => {
                let chart = Chart::new("web", "1.0.0")
                    .with_file("values.yaml", "")
                    .with_file("templates/map.yaml", TEMPLATE);
                chart.write(&repo.dir, "charts/web");
                self.commit_value(&repo, "1");
                let repo = scene.deploy(repo, &["apps"]);
                scene.until_ready(RELEASE, "web");
                repo
            }
        }
    }

    /// The file that holds the value.
    fn file(self) -> &'static str {
        match self {
            Self::Manifests => "web/map.yaml",
            Self::Helm => "apps/web.yaml",
        }
    }

    fn commit_value(self, repo: &Repo, value: &str) {
        let content = match self {
            Self::Manifests => config_map("web", value),
            Self::Helm => release("greeting", value),
        };
        repo.commit(&[(self.file(), &content)]);
    }

    fn commit_mistake(self, repo: &Repo) {
        let content = match self {
            Self::Manifests => "kind: ConfigMap\ndata: [unclosed\n".to_owned(),
            Self::Helm => release("greting", "a typo in the key"),
        };
        repo.commit(&[(self.file(), &content)]);
    }
}

const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  value: {{ required "greeting is required" .Values.greeting | quote }}
"#;

fn release(key: &str, value: &str) -> String {
    let release = Manifest::release_from_git("web", "app", "charts/web");
    release.values(json!({key: value})).text()
}

/// make passes a variable that is not set as an empty one.
fn is_on(variable: &str) -> bool {
    let value = std::env::var(variable).unwrap_or_default();
    !matches!(value.as_str(), "" | "0")
}

fn show_value(cluster: &Cluster) -> String {
    let arguments = "-n demo get configmap web -o jsonpath={.data.value}";
    let value = lab::run(cluster.kubectl().args(arguments.split(' '))).ok();
    println!("$ kubectl {arguments}\n{value}");
    value
}

fn push(repo: &Repo) {
    println!("$ git push -o wait");
    let started = Instant::now();
    let mut git = repo.push_command(&["--quiet", "-o", "wait"]);
    assert!(git.status().unwrap().success());
    let seconds = started.elapsed().as_secs_f64();
    println!("(the whole push took {seconds:.1} s)");
}

fn invite(cluster: &Cluster, bridge: &Bridge, repo: &Repo, file: &str) {
    println!(
        "
The mistake is mended and everything is still running. In another terminal:

  cd {dir}
  export KUBECONFIG={kubeconfig}
  export FLUXHOOK_URL={url} FLUXHOOK_SECRET=$(cat {key})
  export PATH={fluxhook}:{kubectl}:$PATH
  sed -i 's/mended/mine/' {file} && git commit -qam mine && git push -o wait
  kubectl -n demo describe gitrepository app
  fluxhook status --repository app

Status page: http://127.0.0.1:{admin_port}/
Ctrl-C stops everything and cleans up.",
        dir = repo.dir.display(),
        kubeconfig = cluster.kubeconfig.display(),
        url = bridge.url(),
        key = bridge.key_file().display(),
        fluxhook = folder_of(&lab::fluxhook()),
        kubectl = folder_of(&cluster.kubectl()),
        admin_port = bridge.admin_port,
    );
}

fn folder_of(command: &Command) -> String {
    let program = Path::new(command.get_program());
    program.parent().unwrap().display().to_string()
}
