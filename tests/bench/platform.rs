//! A commit that changes one app among many, with the real Flux.
//!
//! Every clock starts when `git push` has returned.

use crate::{
    builds, floor,
    flux::Flux,
    idle::Purpose,
    lab::{
        Call, Chart, GIT, KUSTOMIZATION, Manifest, PATIENCE, Proxy, RELEASE, Registry, Repo, Scene,
        Watch, pause,
    },
    millis, notice, size,
    table::{Row, Target, Who},
    usage::{self, mebibytes},
    waiter::Waiter,
};
use serde_json::{Value, json};
use std::time::Instant;

/// The name of the repository and of its source.
const SOURCE: &str = "config";
/// In each Kustomization that has no release.
const PLAIN_APPS: usize = 3;
/// One patch, one Event, and six more: lists of children, and the record.
const MOST_CALLS: f64 = 8.0;

struct Platform<'c> {
    scene: Scene<'c>,
    repo: Repo,
    _registry: Registry,
    /// Each has a folder, a Kustomization and an OCIRepository of its name.
    releases: Vec<String>,
    kustomizations: Vec<String>,
}

/// A commit that was just pushed.
struct Change {
    notice: Value,
    commit: String,
    /// Which the release's ConfigMap will have.
    value: String,
    config_maps: Watch,
    pushed: Instant,
}

pub fn measure() -> Vec<Row> {
    let flux = Flux::start(&[]);
    let platform = Platform::deploy(Scene::inside(&flux.cluster, "platform"));
    let releases = platform.releases.len();
    let kustomizations = platform.kustomizations.len();
    let apps = releases + (kustomizations - releases) * PLAIN_APPS;

    let work = format!(
        "one of {apps} apps changed, {kustomizations} Kustomizations and {releases} releases, \
         real Flux: push to verdict"
    );
    let mut verdict = Row::new(work, "s", Target::None);
    let mut live = Row::new("… push to the change being live", "s", Target::None);
    let mut calls = Row::new("… API calls", "calls", Target::AtMost(MOST_CALLS));
    let mut cpu = Row::new("… CPU", "ms", Target::None);
    let mut peak = Row::new("… peak resident memory", "MiB", Target::AtMost(20.0));
    let rounds = size(4, 1);
    for round in 0..rounds {
        let release = &platform.releases[round * releases / rounds];

        let change = platform.change(release);
        floor::annotate(&flux.cluster.client, GIT, &platform.scene.namespace, SOURCE);
        live[Who::Floor].push(change.seconds_until_live());
        platform.until_at_rest(&change.commit);

        // It lives only for its own turn, as it would follow the floor's commit too.
        let proxy = Proxy::start(&flux.cluster);
        let bridge = builds::bridge(
            Who::Fluxhook,
            &proxy.kubeconfig,
            &[&platform.scene.namespace],
        );
        usage::until_settled(&bridge.process);
        let cpu_before = usage::cpu(&bridge.process);
        let change = platform.change(release);
        let answer = Waiter::start(&bridge, &change.notice)
            .verdict()
            .expect_applied();
        let value = platform.scene.value(release);
        assert_eq!(value, change.value, "`applied` came before it was true");
        verdict.add((answer.time - change.pushed).as_secs_f64());
        live.add(change.seconds_until_live());
        // The Event is written after the answer.
        pause(1000);
        calls.add(calls_since(&proxy, change.pushed) as f64);
        cpu.add(millis(usage::cpu(&bridge.process) - cpu_before));
        peak.add(mebibytes(&bridge.process, "VmHWM"));
    }
    vec![verdict, live, calls, cpu, peak]
}

/// But for those that an idle bridge makes too.
fn calls_since(proxy: &Proxy, time: Instant) -> usize {
    let counts = |call: &&Call| call.time >= time && Purpose::of(call) == Purpose::Other;
    proxy.calls().iter().filter(counts).count()
}

impl<'c> Platform<'c> {
    fn deploy(scene: Scene<'c>) -> Self {
        let repo = scene.git.create(SOURCE);
        let registry = Registry::start();
        registry.push_chart("charts/app", "1.0.0", &Chart::new("app", "1.0.0"));
        let chart = registry.url("charts/app");

        let releases: Vec<String> = (0..size(70, 4)).map(|it| format!("app-{it:02}")).collect();
        for name in &releases {
            repo.put(name, &Manifest::oci_chart(name, &chart, "1.0.0"));
            repo.put(name, &release(name, "first"));
        }
        let mut kustomizations = releases.clone();
        for group in 0..size(10, 1) {
            let folder = format!("plain-{group}");
            for app in 0..PLAIN_APPS {
                repo.put(
                    &folder,
                    &Manifest::config_map(&format!("{folder}-{app}"), json!({})),
                );
            }
            kustomizations.push(folder);
        }
        let commit = repo.commit(&[]);
        repo.push(&[]);

        scene.apply(&Manifest::git_source(SOURCE, &repo.url));
        scene.until_fetched(SOURCE, &commit);
        for name in &kustomizations {
            scene.apply(&Manifest::kustomization(
                name,
                (GIT, SOURCE),
                name,
                &scene.namespace,
            ));
        }
        let platform = Self {
            scene,
            repo,
            _registry: registry,
            releases,
            kustomizations,
        };
        platform.until_at_rest(&commit);
        platform
    }

    fn until_at_rest(&self, commit: &str) {
        for name in &self.kustomizations {
            self.scene.until_applied(name, commit);
            self.scene.until_ready(KUSTOMIZATION, name);
        }
        for name in &self.releases {
            self.scene.until_ready(RELEASE, name);
        }
    }

    /// Pushes a new value for this release.
    fn change(&self, name: &str) -> Change {
        let before = self.repo.head();
        let value = format!("after {before}");
        self.repo.put(name, &release(name, &value));
        let commit = self.repo.commit(&[]);
        let config_maps = Watch::start(self.scene.cluster, "ConfigMap", &self.scene.namespace);
        self.repo.push(&[]);
        Change {
            notice: notice::moved(SOURCE, &before, &commit),
            commit,
            value,
            config_maps,
            pushed: Instant::now(),
        }
    }
}

impl Change {
    fn seconds_until_live(&self) -> f64 {
        loop {
            let next = self.config_maps.next_within(PATIENCE);
            let (time, config_map) = next.expect("the change never went live");
            if config_map["data"]["value"] == self.value {
                return (time - self.pushed).as_secs_f64();
            }
        }
    }
}

fn release(name: &str, value: &str) -> Manifest {
    Manifest::release_from_oci(name, name).values(json!({"value": value}))
}
