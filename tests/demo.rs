//! `make demo`: the real parts on loopback, one good push and one broken one.

mod lab;

use lab::{Cluster, Repo, Scene, SoftServe, config_map, on_path, run};
use serde_json::json;
use std::time::Instant;

fn main() {
    println!(
        "Starting etcd, kube-apiserver, source-controller and kustomize-controller on loopback..."
    );
    let cluster = Cluster::with_crds().with_flux();
    cluster.apply("Namespace", "", "demo", json!({}));
    let scene = Scene::at(&cluster, "demo");
    let bridge = scene.bridge();

    let soft = on_path("soft").map(|_| SoftServe::start(&bridge));
    let repo = soft
        .as_ref()
        .map_or_else(|| scene.git.create("app"), |soft| soft.create("app"));
    let repo = scene.deploy(repo, &["infra", "web"]);
    scene.edit("web", json!({"dependsOn": [{"name": "infra"}]}));
    match &soft {
        Some(soft) => soft.install_hook(),
        None => scene.install_hook(&repo, &bridge),
    }
    let host = if soft.is_some() {
        "Soft Serve"
    } else {
        "a bare git repository (no `soft` is on PATH)"
    };
    println!("fluxhook is the hook of {host}.");
    println!("Flux itself polls it only every 24 h. Kustomization web depends on infra.");
    let show = || {
        let value = run(cluster.kubectl().args([
            "-n",
            "demo",
            "get",
            "configmap",
            "web",
            "-o",
            "jsonpath={.data.value}",
        ]))
        .ok();
        println!("$ kubectl -n demo get configmap web -o jsonpath={{.data.value}}\n{value}");
        value
    };
    println!();
    show();

    println!("\n# A good commit");
    scene.change(&repo, &["web"], "hello from git push");
    push(&repo);
    assert_eq!(show(), "hello from git push");

    println!("\n# A broken manifest");
    repo.commit(&[("web/map.yaml", "kind: ConfigMap\ndata: [unclosed\n")]);
    push(&repo);
    assert_eq!(show(), "hello from git push");

    if std::env::var_os("KEEP").is_none_or(|keep| keep.is_empty() || keep == "0") {
        return println!("\nCleaning up. To push for yourself, run: make demo KEEP=1");
    }
    repo.commit(&[("web/map.yaml", &config_map("web", "mended"))]);
    repo.push(&["-o", "wait"]);
    println!("\nThe manifest is mended and everything is still running. In another terminal:\n");
    println!("  cd {}", repo.dir.display());
    println!("  export KUBECONFIG={}", cluster.kubeconfig.display());
    println!(
        "  export FLUXHOOK_URL={} FLUXHOOK_SECRET=$(cat {})",
        bridge.url(),
        bridge.key_file().display()
    );
    let folder = |command: std::process::Command| {
        std::path::Path::new(command.get_program())
            .parent()
            .unwrap()
            .to_owned()
    };
    println!(
        "  export PATH={}:{}:$PATH",
        folder(lab::fluxhook()).display(),
        folder(cluster.kubectl()).display()
    );
    println!(
        "  sed -i.old 's/mended/mine/' web/map.yaml && git commit -qam mine && git push -o wait"
    );
    println!("  kubectl -n demo describe gitrepository app");
    println!("  fluxhook notify --repository app --dry-run");
    println!(
        "\nStatus page: http://127.0.0.1:{}/\nCtrl-C stops everything and cleans up.",
        bridge.admin_port
    );
    loop {
        std::thread::park();
    }
}

fn push(repo: &Repo) {
    println!("$ git push -o wait");
    let started = Instant::now();
    assert!(
        repo.push_command(&["--quiet", "-o", "wait"])
            .status()
            .unwrap()
            .success()
    );
    println!(
        "(the whole push took {:.1} s)",
        started.elapsed().as_secs_f64()
    );
}
