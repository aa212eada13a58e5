//! Releases and generators, in replays of what the real controllers did.

use super::*;
use crate::{
    kinds::ANNOTATION,
    model::Written,
    testing::{manifest, object},
};
use std::collections::BTreeMap;

/// The kinds whose watch lags in turn, after none does.
const LAGGING: [&str; 6] = [
    "",
    "GitRepository",
    "Kustomization",
    "HelmRelease",
    "HelmChart",
    "OCIRepository",
];

/// The real controllers ran without our requests to anything but the GitRepository.
struct Replay {
    rig: Rig,
    push: Id,
    specs: BTreeMap<Key, Value>,
}

impl Replay {
    /// Pushes the commit that the trace fetches, and plays it to its end. `lag` delays a kind's
    /// watch by so many milliseconds.
    fn of(name: &str, lag: (&str, u64)) -> Self {
        let path = format!("{}/tests/traces/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();
        let lines: Vec<Value> = text
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let last_fetch = lines
            .iter()
            .rfind(|line| line["kind"] == "GitRepository")
            .unwrap();
        let commit = last_fetch["status"]["artifact"]["revision"]
            .as_str()
            .unwrap();
        let notice = push("app", "main", "", commit.rsplit(':').next().unwrap());
        let wall = last_fetch["requestedAt"].as_str().unwrap().parse().unwrap();
        let mut replay = Self {
            rig: Rig::unstarted("", wall),
            push: Id(0),
            specs: BTreeMap::new(),
        };

        let (before, after): (Vec<&Value>, Vec<&Value>) =
            lines.iter().partition(|line| line["ms"] == -1);
        for line in before {
            let (_, manifest) = replay.manifest(line);
            for child in left_out(&manifest, &lines) {
                // No trace has ConfigMaps. Where one changes, its owner's build must tell.
                if name != "helm/values-from-changed" || child["spec"].is_object() {
                    replay.rig.store(child);
                }
            }
            replay.rig.store(manifest);
        }
        // An earlier process has recorded what was failing before.
        replay.rig.restart();
        replay.rig.keep_answering(10_000, Rig::echo);
        let objects = std::mem::take(&mut replay.rig.objects);
        replay.rig = Rig::unstarted("", wall);
        replay.rig.objects = objects;
        replay.rig.restart();
        replay.rig.landing = false;
        replay.rig.written = None;
        replay.push = replay.rig.wait(notice);
        replay.play(&after, lag);
        replay
    }

    fn play(&mut self, lines: &[&Value], (lagging, lag): (&str, u64)) {
        let mut cluster = self.rig.objects.clone();
        let mut steps = Vec::new();
        // The gaps leave room for the writes of a record.
        for (version, line) in (1000_u64..).step_by(1000).zip(lines) {
            let ms = line["ms"].as_u64().unwrap();
            let lag = if line["kind"] == lagging { lag } else { 0 };
            steps.push((ms, Step::Happens, *line, version));
            steps.push((ms + lag, Step::IsShown, *line, version));
        }
        steps.sort_by_key(|(ms, ..)| *ms);
        let mut latest = 0;
        for (ms, step, line, version) in steps {
            self.rig.until(ms);
            let (key, mut manifest) = self.manifest(line);
            manifest["metadata"]["resourceVersion"] = version.to_string().into();
            latest = latest.max(version);
            match (step, line["deleted"] == true) {
                (Step::Happens, true) => _ = cluster.remove(&key),
                (Step::Happens, false) => _ = cluster.insert(key, manifest),
                (Step::IsShown, true) => self.rig.delete(&key),
                (Step::IsShown, false) => {
                    self.rig.version = version - 1;
                    self.rig.put_beside_record(manifest);
                }
            }
            while let Some(query) = self.rig.queries.pop() {
                let listing = rig::listing(&query, cluster.values(), latest);
                self.rig
                    .engine
                    .children_listed(&query, listing, self.rig.now());
                self.rig.poll();
            }
            while let Some(write) = self.rig.writes.pop() {
                let is_behind = write.version < object(&cluster[&write.source]).version;
                let result = if is_behind {
                    Written::Conflict
                } else {
                    Written::Done
                };
                self.rig.answer_write(&write, result);
            }
        }
        self.rig.written = Some(Written::Done);
        self.rig.pause(10);
    }

    fn manifest(&mut self, line: &Value) -> (Key, Value) {
        let key = key(
            kinds::named(line["kind"].as_str().unwrap()).unwrap(),
            line["name"].as_str().unwrap(),
        );
        if let Some(spec) = line.get("spec") {
            self.specs.insert(key.clone(), spec.clone());
        }
        // The trace's own request stands for our first.
        let ours = |value: &Value| match (value.as_str(), self.rig.patches.first()) {
            (Some(value), Some(patch)) if value.parse() == Ok(self.rig.wall) => json!(patch.value),
            _ => value.clone(),
        };
        let mut status = line["status"].clone();
        status["lastHandledReconcileAt"] = ours(&status["lastHandledReconcileAt"]);
        let metadata = json!({
            "namespace": "default",
            "name": key.name(),
            "generation": line["generation"],
            "annotations": {ANNOTATION: ours(&line["requestedAt"])},
            "deletionTimestamp": line.get("deleting").map(|_| self.rig.stamp()),
        });
        let mut manifest = json!({"kind": line["kind"], "metadata": metadata, "spec": self.specs[&key], "status": status});
        if let Some(owner) = line["owner"].as_str() {
            manifest = owned_by(owner, manifest);
        }
        (key, manifest)
    }

    /// From now on each request gets a pass that ends as the object's last did.
    fn answer_requests(&mut self) {
        self.rig.landing = true;
        for patch in self.rig.patches.clone() {
            self.rig.patched(&patch.key, Ok(()));
            self.rig.annotate(&patch.key, patch.value.into());
        }
        let sources = self
            .rig
            .objects
            .keys()
            .filter(|key| key.kind.role.is_source());
        for source in Vec::from_iter(sources.cloned()) {
            end_pass(&mut self.rig, &source);
        }
        self.rig.keep_answering(self.rig.ms + 30_000, end_pass);
    }

    fn answer(&self) -> String {
        self.rig.answer(self.push)
    }

    fn answered_at(&self) -> u64 {
        self.rig.answers[&self.push].0
    }

    fn changed(&self) -> Vec<String> {
        let targets = self.rig.answers[&self.push].1.targets.iter();
        targets
            .filter(|target| target.changed == Some(true))
            .map(|target| target.key.to_string())
            .collect()
    }
}

/// The children of which a trace has no line, as they did not change.
fn left_out(owner: &Value, lines: &[Value]) -> Vec<Value> {
    let entries = owner["status"]["inventory"]["entries"].as_array();
    let owner = owner["metadata"]["name"].as_str().unwrap();
    let mut children = Vec::new();
    for entry in entries.into_iter().flatten() {
        let id = Vec::from_iter(entry["id"].as_str().unwrap().split('_'));
        let (name, kind) = (id[1], id[3]);
        let is_its = |line: &Value| line["kind"] == kind && line["name"] == name;
        if kind == "ConfigMap" {
            children.push(config_map(name, owner));
        } else if let Some(kind) = kinds::named(kind).filter(|_| !lines.iter().any(is_its)) {
            let spec = json!({"url": "oci://registry.test/other"});
            children.push(owned_by(owner, manifest(kind, name, spec, json!({}))));
        }
    }
    children
}

/// Ends a pass with the result that the object shows.
fn end_pass(rig: &mut Rig, key: &Key) {
    let mut object = rig.objects[key].clone();
    object["status"]["lastHandledReconcileAt"] =
        object["metadata"]["annotations"][ANNOTATION].clone();
    for condition in object["status"]["conditions"].as_array_mut().unwrap() {
        if condition["type"] == "Reconciling" {
            condition["reason"] = "ProgressingWithRetry".into();
        }
    }
    rig.put(object);
}

enum Step {
    Happens,
    IsShown,
}

const IN_STEP: (&str, u64) = ("", 0);

#[test]
fn a_good_release_is_applied_when_its_upgrade_is_over_however_the_watches_lag() {
    for (name, upgrade_ends) in [
        ("helm/values-changed", 1000),
        ("helm/failure-reverted", 1000),
        ("helm/chart-bumped", 1154),
        ("helm/oci-tag-bumped", 3987),
        ("helm/release-removed", 918),
    ] {
        for kind in LAGGING {
            let replay = Replay::of(name, (kind, 900));
            assert_eq!(replay.answer(), "applied", "{name}, {kind} lags");
            assert!(replay.answered_at() >= upgrade_ends, "{name}, {kind} lags");
            let mut targets = replay.rig.answers[&replay.push].1.targets.iter();
            let has_release = targets.any(|target| target.key.kind.name == "HelmRelease");
            // One that is gone before we hear of the commit leaves no trace.
            assert!(
                has_release || name == "helm/release-removed",
                "{name}, {kind} lags"
            );
        }
    }
}

#[test]
fn only_what_the_commit_changed_is_a_target() {
    let replay = Replay::of("helm/oci-tag-bumped", IN_STEP);
    assert_eq!(
        replay.changed(),
        [
            "OCIRepository default/oci",
            "Kustomization default/apps",
            "HelmRelease default/oci"
        ]
    );
    assert_eq!(replay.rig.patches.len(), 1 + replay.rig.asked("from").len());
}

#[test]
fn a_commit_that_releases_nothing_says_that_the_charts_version_is_unchanged() {
    for name in ["helm/readme-only", "helm/chart-edited-not-bumped"] {
        let replay = Replay::of(name, IN_STEP);
        assert_eq!(replay.answer(), "applied", "{name}");
        assert!(replay.changed().is_empty(), "{name}");
        assert_eq!(
            replay.rig.warnings(replay.push),
            ["ChartVersionUnchanged"],
            "{name}"
        );
        assert_eq!(replay.rig.patches.len(), 1, "{name}");
    }
}

#[test]
fn a_broken_release_fails_in_helms_words_however_the_watches_lag() {
    for (name, answer, words) in [
        (
            "helm/upgrade-fails",
            "failed UpgradeFailed",
            "value is missing",
        ),
        (
            "helm/rolled-back",
            "failed UpgradeFailed",
            "Helm upgrade failed",
        ),
        (
            "helm/endless-retries",
            "failed InstallFailed",
            "Helm install failed",
        ),
        (
            "helm/chart-unreadable",
            "failed InvalidChartReference",
            "HelmChart default/default-web",
        ),
        (
            "helm/oci-tag-missing",
            "failed OCIArtifactPullFailed",
            "OCIRepository default/oci",
        ),
    ] {
        for kind in LAGGING {
            let mut replay = Replay::of(name, (kind, 900));
            replay.answer_requests();
            assert_eq!(replay.answer(), answer, "{name}, {kind} lags");
            assert!(
                replay.rig.message(replay.push).contains(words),
                "{name}, {kind} lags"
            );
        }
    }
}

#[test]
fn a_release_with_retries_left_has_not_failed() {
    let mut replay = Replay::of("helm/rolled-back", IN_STEP);
    assert_eq!(replay.answer(), "open");
    replay.answer_requests();
    assert_eq!(replay.answer(), "failed UpgradeFailed");
    // Its one request is for the proof, once it has stalled.
    let asked = replay.rig.asked("web");
    assert!(matches!(asked[..], [ms] if ms >= 19_885), "{asked:?}");
}

#[test]
fn older_flux_waits_for_charts_and_retries_and_neither_is_a_failure() {
    for (name, last_upgrade_ends) in [
        ("flux-2.1/five-bumped", 5272),
        ("flux-2.1/retry-succeeds", 6965),
        ("flux-2.2/five-bumped", 5493),
        ("flux-2.2/retry-succeeds", 17_200),
    ] {
        for kind in LAGGING {
            let replay = Replay::of(name, (kind, 900));
            assert_eq!(replay.answer(), "applied", "{name}, {kind} lags");
            assert!(
                replay.answered_at() >= last_upgrade_ends,
                "{name}, {kind} lags"
            );
            // A request would be for the proof of a failure.
            assert!(replay.rig.asked("web").is_empty(), "{name}, {kind} lags");
        }
    }
}

#[test]
fn older_flux_fails_in_the_words_of_helm_or_of_the_chart() {
    for version in ["2.1", "2.2"] {
        for (name, answer, words) in [
            (
                "retries-exhausted",
                "failed UpgradeFailed",
                "execution error",
            ),
            ("version-missing", "failed InvalidChartReference", "9.9.9"),
        ] {
            let mut replay = Replay::of(&format!("flux-{version}/{name}"), IN_STEP);
            replay.answer_requests();
            assert_eq!(replay.answer(), answer, "{version} {name}");
            let message = replay.rig.message(replay.push);
            assert!(message.contains(words), "{version} {name}: {message}");
        }
    }
}

/// With no retries, helm-controller 0.36 takes each attempt at a template error for a first one. It
/// then writes the echo as the pass begins.
#[test]
fn an_echo_at_the_start_of_a_pass_is_the_answer_once_that_has_ended() {
    let web = owned_by("apps", manifest(release(), "web", json!({}), json!({})));
    let apps = managing("apps", &["web_helm.toolkit.fluxcd.io_HelmRelease"]);
    let (mut rig, id) = Rig::fetched("", &[apps, web]);
    let attempt = |rig: &mut Rig, _: &Key| {
        let echo = &rig.objects[&key(release(), "web")]["metadata"]["annotations"][ANNOTATION];
        let begun = json!({
            "conditions": [{"type": "Ready", "status": "Unknown"}],
            "observedGeneration": 2, "lastHandledReconcileAt": echo, "upgradeFailures": 0,
        });
        rig.edit(release(), "web", json!({"status": begun}));
        let failed = json!({"type": "Ready", "status": "False", "reason": "UpgradeFailed"});
        let ended = json!({"conditions": [failed], "upgradeFailures": 1});
        rig.edit(release(), "web", json!({"status": ended}));
    };
    rig.edit(release(), "web", generation(2));
    rig.apply("apps", "b");
    attempt(&mut rig, &key(release(), "web"));
    rig.keep_answering(10_000, attempt);
    assert_eq!(rig.answer(id), "failed UpgradeFailed");
    assert_eq!(rig.asked("web").len(), 1);
}

#[test]
fn a_blocked_release_is_woken_when_its_dependency_is_ready() {
    let replay = Replay::of("helm/new-chain", IN_STEP);
    assert_eq!(replay.rig.asked("api")[0], 3902);
}

#[test]
fn the_consumer_of_changed_values_is_asked_and_only_its_answer_counts() {
    let mut replay = Replay::of("helm/values-from-changed", IN_STEP);
    assert!(replay.rig.asked("from").last() > Some(&0));
    assert_eq!(replay.answer(), "open");
    replay.answer_requests();
    assert_eq!(replay.answer(), "applied");
}

#[test]
fn a_generator_leads_only_to_the_artifacts_that_changed() {
    for (name, answer, kustomizations) in [
        ("generator/one-folder-changed", "applied", 1),
        ("generator/no-folder-changed", "applied", 0),
        ("generator/folder-broken", "failed BuildFailed", 1),
        ("generator/folder-removed", "failed BuildFailed", 0),
    ] {
        let mut replay = Replay::of(name, IN_STEP);
        assert_eq!(
            replay.answer(),
            "open",
            "{name}: only the generator's answer proves anything"
        );
        replay.answer_requests();
        assert_eq!(replay.answer(), answer, "{name}");
        let targets = replay.rig.answers[&replay.push].1.targets.iter();
        assert_eq!(
            targets
                .filter(|target| target.key.kind == KUSTOMIZATION)
                .count(),
            kustomizations,
            "{name}"
        );
    }
}
