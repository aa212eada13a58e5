//! Commits that change a Deployment, and one that changes none, with the real Flux and
//! Kubernetes' own controllers. The lab's stand-in for a kubelet writes the pods' statuses.

use crate::{
    DEBOUNCE, builds,
    lab::{Bridge, Cluster, Manifest, PATIENCE, Repo, Scene, Watch, pause, until},
    millis, notice, size,
    table::{Row, Target, Who},
    usage,
    waiter::Waiter,
};
use serde_json::{Value, json};
use std::{
    thread,
    time::{Duration, Instant},
};

/// fluxhook's default.
const SETTLE: Duration = Duration::from_secs(10);
const APPS: usize = 20;

struct Shop<'c> {
    scene: Scene<'c>,
    repo: Repo,
}

pub fn measure() -> Vec<Row> {
    let cluster = Cluster::with_crds().with_flux().with_workloads();
    let shop = Shop::deploy(Scene::inside(&cluster, "shop"));
    let work = format!(
        "one Kustomization with {APPS} Deployments: from a pod's ErrImagePull to the waiter's line"
    );
    let mut cause = Row::new(work, "s", Target::AtMost(5.0));
    let mut verdict = Row::new(
        "… from the end of `settle` to the verdict",
        "ms",
        Target::AtMost(1000.0),
    );
    let bridge = shop.bridge(Who::Fluxhook);
    for round in 1..=size(7, 1) {
        cause.add(shop.mistype(&bridge, round).as_secs_f64());
        verdict.add(millis(shop.bump(&bridge, round)));
    }
    drop(bridge);

    let work = "… a commit that changes only a ConfigMap there: notice to verdict";
    let mut unchanged = Row::new(work, "ms", Target::None);
    for round in 0..size(5, 1) {
        for build in Who::builds(round) {
            let bridge = shop.bridge(build);
            for _ in 0..size(6, 1) {
                unchanged[build].push(millis(shop.configure(&bridge)));
            }
        }
    }
    vec![cause, verdict, unchanged]
}

impl<'c> Shop<'c> {
    fn deploy(scene: Scene<'c>) -> Self {
        let repo = scene.git.create("app");
        for app in 0..APPS {
            repo.put(
                "apps",
                &Manifest::workload("Deployment", &format!("app-{app}"), "shop:1"),
            );
        }
        let repo = scene.deploy(repo, &["apps"]);
        until("the pods to run", || {
            let all = scene.cluster.list("Deployment", &scene.namespace);
            all.len() == APPS && all.iter().all(is_whole)
        });
        Self { scene, repo }
    }

    fn bridge(&self, build: Who) -> Bridge {
        let bridge = builds::bridge(build, &self.scene.cluster.kubeconfig, &[]);
        usage::until_settled(&bridge.process);
        bridge
    }

    /// Returns the push's notice.
    fn push(&self, manifest: &Manifest) -> Value {
        let before = self.repo.head();
        self.repo.put("apps", manifest);
        let commit = self.repo.commit(&[]);
        self.repo.push(&[]);
        thread::sleep(DEBOUNCE);
        notice::moved("app", &before, &commit)
    }

    /// When a watch first shows an object of this kind that is so.
    fn when(
        &self,
        kind: &str,
        is_so: impl Fn(&Value) -> bool + Send + 'static,
    ) -> thread::JoinHandle<Instant> {
        let watch = Watch::start(self.scene.cluster, kind, &self.scene.namespace);
        thread::spawn(move || {
            let mut changes = std::iter::from_fn(|| watch.next_within(PATIENCE));
            changes
                .find(|(_, object)| is_so(object))
                .expect("it never came")
                .0
        })
    }

    /// From the pod's status to the line that has its cause.
    fn mistype(&self, bridge: &Bridge, round: usize) -> Duration {
        let notice = self.push(&Manifest::workload(
            "Deployment",
            "app-0",
            &format!("shop:v{round}"),
        ));
        let failed = self.when("Pod", |pod| {
            pod["status"].to_string().contains("ErrImagePull")
        });
        let told = Waiter::start(bridge, &notice).until_line_with("ErrImagePull");
        told.saturating_duration_since(failed.join().unwrap())
    }

    /// From the end of `settle` to the verdict.
    fn bump(&self, bridge: &Bridge, round: usize) -> Duration {
        let notice = self.push(&Manifest::workload(
            "Deployment",
            "app-0",
            &format!("shop:1.{round}"),
        ));
        let whole = self.when("Deployment", is_whole);
        let verdict = Waiter::start(bridge, &notice).verdict().expect_applied();
        let took = verdict.time - whole.join().unwrap();
        // Our watch and fluxhook's show the same event some milliseconds apart.
        assert!(
            took > SETTLE - Duration::from_millis(100),
            "applied after {took:?}"
        );
        took.saturating_sub(SETTLE)
    }

    fn configure(&self, bridge: &Bridge) -> Duration {
        let notice = self.push(&Manifest::config_map(
            "settings",
            json!({"after": self.repo.head()}),
        ));
        let sent = Instant::now();
        let verdict = Waiter::start(bridge, &notice).verdict().expect_applied();
        pause(200);
        verdict.time - sent
    }
}

fn is_whole(deployment: &Value) -> bool {
    let status = &deployment["status"];
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"]
            .iter()
            .all(|count| status[count] == 1)
}
