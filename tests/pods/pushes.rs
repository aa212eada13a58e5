//! Pushes through the chart's pod, on a cluster with Flux.

use crate::{
    forge::Forge,
    installation::{Installation, checkout, kustomize},
    lab::{
        Chart, Cluster, KEY, KUSTOMIZATION, Manifest, Process, Repo, Scene, Scratch, eventually,
        ready, run, until,
    },
    node::Node,
};
use serde_json::{Value, json};
use std::{os::unix::fs::symlink, process::Command, sync::LazyLock};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::with_crds().with_flux().with_helm());
static NODE: LazyLock<Node> = LazyLock::new(|| Node::join(&CLUSTER));
static FLUXHOOK: LazyLock<Installation> = LazyLock::new(|| {
    LazyLock::force(&NODE);
    Installation::chart(&CLUSTER)
});

fn scene(name: &str) -> Scene<'static> {
    LazyLock::force(&FLUXHOOK);
    Scene::inside(&CLUSTER, name)
}

/// A deployed repository. It has the namespace's name, as the one bridge sees all tests' sources.
fn app(scene: &Scene, folders: &[&str]) -> Repo {
    scene.deploy(scene.git.create(&scene.namespace), folders)
}

#[test]
fn a_push_is_applied() {
    let scene = scene("push");
    let repo = app(&scene, &["web"]);
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);

    let mut notify = FLUXHOOK.notify(KEY, &repo.name);
    run(notify.args(["--commit", &commit, "--wait=80s"])).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn check_passes_inside_the_pod() {
    let scene = scene("check");
    let repo = app(&scene, &["web"]);
    let command = "exec deploy/fluxhook -- \
        /fluxhook check --config-map=fluxhook/fluxhook --keys-dir=/etc/fluxhook/keys";
    let words: Vec<&str> = command.split(' ').collect();
    FLUXHOOK
        .kubectl(&words)
        .expect(0, &["key default", &repo.name]);
}

#[test]
fn a_key_is_rotated_in_the_mounted_secret_without_a_restart() {
    let old = "the old key of the sender ci, long enough";
    let new = "the new key of the sender ci, long enough";
    let announce = |key| run(&mut FLUXHOOK.notify(key, "any"));
    let pod = FLUXHOOK.pod();

    FLUXHOOK.edit_keys(json!({"stringData": {"ci": old}}));
    until("the old key to count", || announce(old).code == 0);
    announce(new).expect(1, &["401"]);

    FLUXHOOK.edit_keys(json!({"stringData": {"ci.2": new}}));
    until("the new key to count", || {
        announce(old).ok();
        announce(new).code == 0
    });

    FLUXHOOK.edit_keys(json!({"data": {"ci": null}}));
    until("the old key to be revoked", || {
        announce(new).ok();
        announce(old).code != 0
    });
    announce(old).expect(1, &["401"]);

    let container = |pod: &Value| pod["status"]["containerStatuses"][0]["containerID"].clone();
    assert_eq!(container(&FLUXHOOK.pod()), container(&pod));
}

/// A push that is held in the middle of the chain `base`, `database`, `web`, where the health
/// check of `database` waits for the ConfigMap `gate`.
struct HeldChain {
    scene: Scene<'static>,
    repo: Repo,
    commit: String,
}

impl HeldChain {
    const LEVELS: [&str; 3] = ["base", "database", "web"];

    fn push(name: &str) -> Self {
        let scene = scene(name);
        let repo = app(&scene, &Self::LEVELS);
        let gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gate", "namespace": scene.namespace});
        CLUSTER.apply("ConfigMap", &scene.namespace, "gate", json!({}));
        scene.edit("web", json!({"dependsOn": [{"name": "database"}]}));
        scene.edit(
            "database",
            json!({"dependsOn": [{"name": "base"}], "healthChecks": [gate], "timeout": "5m"}),
        );
        CLUSTER.delete("ConfigMap", &scene.namespace, "gate");
        let commit = scene.change(&repo, &Self::LEVELS, "2");
        repo.push(&[]);
        Self {
            scene,
            repo,
            commit,
        }
    }

    fn notify(&self) -> Command {
        let mut notify = FLUXHOOK.notify(KEY, &self.repo.name);
        notify.args(["--commit", &self.commit]);
        notify
    }

    fn until_held(&self) {
        until("the middle of the chain", || {
            self.scene.value("database") == "2"
        });
    }

    fn release(&self) {
        assert_eq!(self.scene.value("web"), "1", "the chain was not held");
        CLUSTER.apply("ConfigMap", &self.scene.namespace, "gate", json!({}));
    }

    /// The reasons of fluxhook's Events about the commit.
    fn outcomes(&self) -> Vec<Value> {
        let names_commit = |event: &Value| event["message"].to_string().contains(&self.commit[..7]);
        let events = CLUSTER.list("Event", &self.scene.namespace).into_iter();
        events
            .filter(|event| event["source"]["component"] == "fluxhook")
            .filter(names_commit)
            .map(|event| event["reason"].clone())
            .collect()
    }
}

#[test]
fn a_rolling_update_in_the_middle_of_a_chain_loses_no_outcome() {
    // A waiter tells the new pod of its push by trying again. Nobody tells it of the other.
    let awaited = HeldChain::push("awaited");
    let announced = HeldChain::push("announced");
    let mut waiter = Process::start(awaited.notify().arg("--wait=3m"));
    run(&mut announced.notify()).ok();
    awaited.until_held();
    announced.until_held();

    let old_pod = FLUXHOOK.pod();
    FLUXHOOK.restart();
    assert_ne!(
        FLUXHOOK.pod()["metadata"]["uid"],
        old_pod["metadata"]["uid"]
    );
    assert_eq!(waiter.ended(), None, "{}", waiter.log());
    awaited.release();
    announced.release();

    assert_eq!(waiter.wait(), 0, "{}", waiter.log());
    for chain in [awaited, announced] {
        until("an outcome", || !chain.outcomes().is_empty());
        assert_eq!(chain.outcomes(), ["PushApplied"]);
        assert_eq!(chain.scene.value("web"), "2");
    }
}

const TEMPLATE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  minReadySeconds: 3
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - {name: shop, image: '{{ .Values.image }}'}
";

#[test]
fn a_release_whose_pod_crashes_has_failed() {
    let scene = scene("crash");
    let repo = app(&scene, &["web"]);
    let chart = Chart::new("shop", "1.0.0").with_file("templates/shop.yaml", TEMPLATE);
    chart.write(&repo.dir, "chart");
    let deploy = |image: &str, timeout: &str| {
        let release = Manifest::release_from_git("shop", "app", "chart")
            .with(json!({"timeout": timeout}))
            .values(json!({"image": image}));
        repo.put("web", &release);
        let commit = repo.commit(&[]);
        repo.push(&[]);
        let mut notify = FLUXHOOK.notify(KEY, &repo.name);
        run(notify.args(["--commit", &commit, "--wait=80s"]))
    };

    deploy("pause:1", "70s").expect(0, &["applied"]);
    let deployment = scene.get("Deployment", "shop");
    assert_eq!(deployment["status"]["availableReplicas"], 1);

    // Without a key, fluxhook itself is a program that exits at once.
    let crashing = format!("fluxhook:{}", env!("CARGO_PKG_VERSION"));
    deploy(&crashing, "20s").expect(1, &["failed", "HelmRelease", "Deployment", "shop"]);
    let pods = CLUSTER.list("Pod", &scene.namespace);
    let crashed = pods.iter().any(|pod| {
        let container = &pod["status"]["containerStatuses"][0];
        container["restartCount"].as_u64() > Some(0)
    });
    assert!(crashed, "{pods:?}");
    // Flux itself calls this commit applied.
    assert_eq!(ready(&scene.get(KUSTOMIZATION, "web"))["status"], "True");
}

#[test]
fn the_init_container_installs_a_hook_that_deploys_a_push() {
    let scene = scene("hook");
    let repo = app(&scene, &["web"]);

    // The server only pauses, and its data is the bare repository, so git finds the hook there.
    let labels = json!({"app": "soft-serve"});
    let server = json!({
        "name": "soft-serve",
        "image": "pause:1",
        "volumeMounts": [{"name": "repositories", "mountPath": "/soft-serve"}],
    });
    let volume = json!({"name": "repositories", "hostPath": {"path": scene.git.bare(&repo.name)}});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "soft-serve", "namespace": scene.namespace},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [server], "volumes": [volume]},
            },
        },
    });
    let overlay = Scratch::new();
    symlink(
        checkout("deploy/components/soft-serve"),
        overlay.join("hook"),
    )
    .unwrap();
    overlay.write("server.yaml", deployment.to_string());
    overlay.write(
        "kustomization.yaml",
        "{resources: [server.yaml], components: [hook]}",
    );
    kustomize(&CLUSTER, &overlay);

    let exit_code = eventually("the init container to end", || {
        let pod = CLUSTER.list("Pod", &scene.namespace).pop()?;
        pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64()
    });
    assert_eq!(exit_code, 0);

    scene.change(&repo, &["web"], "2");
    let mut push = repo.push_command(&["-o", "wait=80s"]);
    push.env("FLUXHOOK_URL", FLUXHOOK.url());
    push.env("FLUXHOOK_SECRET", KEY);
    run(&mut push).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn a_status_reaches_a_forge_with_the_charts_token_private_ca_and_proxy() {
    let scene = scene("statuses");
    let name = format!("team/{}", scene.namespace);
    let repo = scene.deploy(scene.git.create(&name), &["web"]);
    let forge = Forge::start();
    let token = json!({"stringData": {"gitea": "a-token-of-the-forge"}});
    CLUSTER.apply("Secret", "fluxhook", "tokens", token);
    let authority = json!({"data": {"ca.crt": forge.authority}});
    CLUSTER.apply("ConfigMap", "fluxhook", "private-ca", authority);
    let entry = json!({
        "host": "127.0.0.1",
        "type": "gitea",
        "url": Forge::URL,
        "token": "gitea",
        "repositories": [name],
    });
    FLUXHOOK.upgrade(json!({
        "config": {"statuses": [entry]},
        "tokens": {"existingSecret": "tokens"},
        "caCertificates": {"configMap": "private-ca"},
        "extraEnv": [{"name": "HTTPS_PROXY", "value": forge.proxy}],
    }));

    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    run(FLUXHOOK.notify(KEY, &name).args(["--commit", &commit])).ok();

    let path = format!("/api/v1/repos/{name}/statuses/{commit}");
    let request = eventually("a status of success", || {
        let mut requests = forge.requests().into_iter();
        requests.find(|request| request.contains(&path) && request.contains(r#""success""#))
    });
    assert!(request.contains("a-token-of-the-forge"), "{request}");

    // The other tests share this installation.
    FLUXHOOK.upgrade(json!({}));
}
