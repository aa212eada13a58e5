//! What fluxhook reads apart from requests: the cluster, the config and the forge.

use super::forge::Forge;
use crate::{
    caps,
    fleet::{App, Fleet, condition, fill},
    lab::{KUSTOMIZATION, Scratch, Watch, pause, requested},
    notice,
    script::Repository,
    size,
};
use serde_json::{Value, json};
use std::{
    process::Command,
    thread::Scope,
    time::{Duration, Instant},
};

const BROKEN: &str = "broken";
pub const FAILING: usize = 200;
/// An inventory with this many is near the 1.5 MiB that etcd allows an object.
const INVENTORY: usize = 25_000;

pub struct Site {
    /// Healthy apps, whose sources never answer.
    pub fleet: Fleet,
    /// A source that does answer, and whose Kustomizations all fail.
    broken: Repository,
    files: Scratch,
}

impl Site {
    pub fn new() -> Self {
        let fleet = Fleet::sources(size(1000, 2 * FAILING));
        let broken = Repository::new(BROKEN, 0, FAILING);
        fill(&fleet.cluster, &[broken.source.source()]);

        let healthy = &fleet.apps[FAILING..];
        let mut kustomizations = Vec::from_iter(healthy.iter().map(App::kustomization));
        let entry = |index| json!({"id": format!("team-00_app-{index:05}__Service"), "v": "v1"});
        kustomizations[1]["status"]["inventory"]["entries"] = (0..INVENTORY).map(entry).collect();
        kustomizations.extend(broken.kustomizations().into_iter().map(failing));
        fill(&fleet.cluster, &kustomizations);

        let files = Scratch::new();
        files.write("token", "a-token-that-nobody-checks");
        Self {
            fleet,
            broken,
            files,
        }
    }

    pub fn configure(&self, serve: &mut Command, forge: &Forge, size: usize) {
        self.files.write("config.yaml", config(forge, 0, size));
        serve.arg("--config").arg(self.files.join("config.yaml"));
        serve.arg("--tokens-dir").arg(&*self.files);
    }

    /// A notice of the commit that the failing objects have.
    pub fn broken_push(&self) -> Value {
        let repository = &self.broken.source.repository;
        json!({"repository": repository, "ref": "main", "commit": notice::commit(repository, 0)})
    }

    /// The same with the longest `only`, `paths` and refs that a push keeps. No two numbers share a
    /// verdict.
    pub fn heaviest_push(&self, number: usize) -> Value {
        let selector = |index| format!("{number:06}{index:0>0$}", caps::LONGEST_SELECTOR - 6);
        let mut only = Vec::from_iter((1..caps::SELECTORS).map(selector));
        only.push(format!("{BROKEN}/*"));
        let paths = (0..caps::PATHS / 64).map(|index| format!("deploy/{index:051}.yaml"));

        let push = self.broken_push();
        let name_length = caps::REF_NAMES / caps::RECENT;
        let other =
            |index| json!({"ref": format!("{index:0name_length$}"), "commit": push["commit"]});
        let mut refs = Vec::from_iter((1..caps::RECENT).map(other));
        refs.push(json!({"ref": "main", "commit": push["commit"], "paths": Vec::from_iter(paths)}));
        json!({"repository": push["repository"], "refs": refs, "only": only})
    }

    /// Until the end, the broken objects of this kind answer each request by staying as they are.
    /// One never answers, so that their verdict stays open.
    pub fn answer_requests<'s>(&'s self, scope: &'s Scope<'s, '_>, kind: &'s str, end: Instant) {
        let cluster = &self.fleet.cluster;
        let watch = Watch::start(cluster, kind, BROKEN);
        let answer = move |object: Value| {
            let name = object["metadata"]["name"].as_str().unwrap();
            let request = json!(requested(&object));
            let is_answered = object["status"]["lastHandledReconcileAt"] == request;
            if !is_answered && name != self.broken.apps[0].name {
                let patch = json!({"status": {"lastHandledReconcileAt": request}});
                cluster.patch(kind, BROKEN, &format!("{name}/status"), patch);
            }
        };
        scope.spawn(move || {
            cluster.list(kind, BROKEN).into_iter().for_each(answer);
            while Instant::now() < end {
                if let Some((_, object)) = watch.next_within(Duration::from_millis(100)) {
                    answer(object);
                }
            }
        });
    }

    /// Has the config read again every few seconds.
    pub fn stir_config(&self, forge: &Forge, size: usize, end: Instant) {
        for version in (1..).take_while(|_| Instant::now() < end) {
            self.files
                .write("config.yaml", config(forge, version, size));
            pause(3000);
        }
    }

    /// Has the watch send the largest object, once a second.
    pub fn stir_largest_object(&self, end: Instant) {
        let app = &self.fleet.apps[FAILING + 1];
        while Instant::now() < end {
            let patch =
                json!({"metadata": {"annotations": {"stirred": fastrand::u64(..).to_string()}}});
            self.fleet
                .cluster
                .patch(KUSTOMIZATION, &app.namespace, &app.name, patch);
            pause(1000);
        }
    }
}

/// With the longest message that is kept, of characters that grow in pages and in JSON.
fn failing(mut kustomization: Value) -> Value {
    let mut ready = condition("Ready", "BuildFailed", &"\"\x1b".repeat(caps::MESSAGE));
    ready["status"] = "False".into();
    kustomization["status"]["conditions"] = json!([ready]);
    kustomization
}

/// Commit statuses for every source, and as many listed repositories as this size has room for.
fn config(forge: &Forge, version: usize, size: usize) -> String {
    let url = format!("http://127.0.0.1:{}", forge.port);
    let mut config = format!(
        "statuses: [{{host: git.example.test, type: gitea, token: token, url: '{url}'}}]\n\
         repositories:\n"
    );
    for index in 0.. {
        let entry = format!(
            "  listed-{version}/app-{index:05}:\n    - {{kind: GitRepository, namespace: listed, name: app-{index:05}}}\n"
        );
        if config.len() + entry.len() > size {
            break;
        }
        config += &entry;
    }
    config
}
