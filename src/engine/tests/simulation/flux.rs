//! Flux's controllers. A pass reads its inputs at its start, and writes its status in steps.
//! Nothing is ever retried, so only our waking gets `b` through.

use super::{
    script::{Commit, Values},
    world::{Event, World},
};
use crate::{
    engine::tests::*,
    kinds::ANNOTATION,
    model::Phase,
    testing::{manifest, object},
};
use std::collections::{BTreeMap, BTreeSet};

/// How long a health check waits.
const TIMEOUT: u64 = 20_000;

#[derive(Default)]
pub struct Flux {
    running: BTreeSet<Key>,
    queued: BTreeSet<Key>,
    /// The commit in each source's artifact.
    pub artifacts: BTreeMap<Key, Content>,
    /// Everything that each Kustomization has really applied.
    pub applied: Vec<(Key, Content)>,
    /// What the ConfigMap or Secret has, once a commit has changed it.
    values: Option<String>,
    /// All the values that the release has really had, and those that have stalled it.
    pub released: Vec<String>,
    pub stalled: Vec<String>,
}

/// An artifact: its source's commit, and that of `lib` which it includes.
#[derive(Clone, Debug)]
pub struct Content {
    pub commit: Commit,
    pub lib: String,
}

pub enum Write {
    Status(Value),
    /// A Kustomization's manifests reach the cluster.
    Apply(Content),
    /// A source's artifact is stored, with the status that says so.
    Store(Content, Value),
    /// A look at the release, in a health check that began at this time and ends with this status.
    Poll(u64, Pass, Value),
    End,
}

pub fn release() -> Key {
    key(kinds::named("HelmRelease").unwrap(), "web")
}

pub fn manifests(values: Values) -> Vec<Value> {
    let twin = with(source("app"), json!({"metadata": {"name": "twin"}}));
    let (spec, holder) = match values {
        Values::Inline => (json!({"values": "first"}), "values__Service"),
        Values::ConfigMap => (values_from("ConfigMap"), "values__ConfigMap"),
        Values::Secret => (values_from("Secret"), "values__Secret"),
    };
    let status = json!({"lastAttemptedConfigDigest": "first"});
    let web = manifest(release().kind, "web", spec, status);
    let a = managing("a", &["web_helm.toolkit.fluxcd.io_HelmRelease", holder]);
    let mut all = vec![
        with(
            source("lib"),
            json!({"status": {"artifact": {"digest": "a "}}}),
        ),
        with(
            including("app", "lib"),
            json!({"status": {"artifact": {"digest": "a a"}}}),
        ),
        with(twin, json!({"status": {"artifact": {"digest": "a "}}})),
        with(a, json!({"status": built("first", "a", SUCCEEDED)})),
        depending("b", "a"),
        kustomization("c", "twin"),
        owned_by("a", web),
    ];
    all.extend((values == Values::ConfigMap).then(|| config_map("values", "a")));
    all
}

fn values_from(kind: &str) -> Value {
    json!({"valuesFrom": [{"kind": kind, "name": "values"}]})
}

impl Flux {
    pub fn artifact(&self, source: &Key) -> Content {
        let first = Content {
            commit: Commit::first(),
            lib: "a".into(),
        };
        self.artifacts.get(source).cloned().unwrap_or(first)
    }
}

impl World<'_> {
    pub fn enqueue(&mut self, key: &Key) {
        if self.flux.queued.insert(key.clone()) && !self.flux.running.contains(key) {
            self.within(50, Event::BeginPass(key.clone()));
        }
    }

    pub fn begin_pass(&mut self, key: &Key) {
        self.flux.queued.remove(key);
        let Some(object) = self.objects.get(key).cloned() else {
            return;
        };
        self.flux.running.insert(key.clone());
        let pass = Pass {
            generation: object["metadata"]["generation"].clone(),
        };
        let echo = json!({"lastHandledReconcileAt": object["metadata"]["annotations"][ANNOTATION]});
        let mut writes = match key.kind {
            _ if object["spec"]["suspend"] == true => vec![Write::Status(echo)],
            kind if kind == GIT => self.fetch(key, &object, &pass, echo),
            kind if kind == KUSTOMIZATION => self.kustomize(key, &object, &pass, echo),
            _ => self.upgrade(&object, &pass, echo),
        };
        if !matches!(writes.last(), Some(Write::Poll(..))) {
            writes.push(Write::End);
        }
        self.schedule(key, writes);
    }

    fn schedule(&mut self, key: &Key, writes: Vec<Write>) {
        let slow_step = self.rng.usize(..24);
        let mut ms = self.ms;
        for (step, write) in writes.into_iter().enumerate() {
            ms += self.rng.u64(1..if step == slow_step { 3000 } else { 60 });
            self.at(ms, Event::Write(key.clone(), write));
        }
    }

    /// It keeps its own copy, so it shows the loss only if it is between passes.
    pub fn lose_artifact(&mut self, source: &Key) {
        if !self.flux.running.contains(source) {
            let conditions = json!([{"type": "Ready", "status": "Unknown"}]);
            let status = json!({"artifact": null, "conditions": conditions});
            self.store(source, json!({"status": status}));
            self.enqueue(source);
        }
    }

    fn fetch(&self, source: &Key, object: &Value, pass: &Pass, echo: Value) -> Vec<Write> {
        let repository = if source.name() == "lib" { "lib" } else { "app" };
        let branch = object["spec"]["ref"]["branch"].as_str().unwrap();
        let length = if branch == "main" {
            self.mirrored[repository]
        } else {
            1
        };
        let commit = self.history[repository][length - 1].clone();
        let revision = format!("{branch}@sha1:{}", sha(&commit.id));
        let lib = self.flux.artifact(&key(GIT, "lib")).commit.id;
        let included = if source.name() == "app" { &*lib } else { "" };
        let artifact = json!({"revision": revision, "digest": format!("{} {included}", commit.id)});
        let status = json!({"artifact": artifact, "observedGeneration": pass.generation});
        vec![
            pass.ready("True", ""),
            Write::Store(Content { commit, lib }, with(status, echo)),
        ]
    }

    fn kustomize(&self, own: &Key, object: &Value, pass: &Pass, echo: Value) -> Vec<Write> {
        let source = key(GIT, object["spec"]["sourceRef"]["name"].as_str().unwrap());
        let revision = &self.objects[&source]["status"]["artifact"]["revision"];
        if revision.is_null() {
            let mut starved = pass.condition("Ready", "False", "ArtifactFailed");
            starved["message"] = "Source artifact not found, retrying in 30s".into();
            return vec![
                Write::Status(json!({"conditions": [starved]})),
                Write::Status(echo),
            ];
        }
        let dependency = crate::testing::object(&self.objects[&key(KUSTOMIZATION, "a")]);
        let is_met = dependency.is_ready() && json!(dependency.revision()) == *revision;
        if own.name() == "b" && !is_met {
            return vec![
                pass.ready("False", "DependencyNotReady"),
                Write::Status(echo),
            ];
        }
        let content = self.flux.artifact(&source);
        let mut writes = vec![
            pass.ready("Unknown", ""),
            Write::Status(json!({"lastAttemptedRevision": revision})),
        ];
        if !content.commit.builds {
            writes.extend([pass.ready("False", "BuildFailed"), Write::Status(echo)]);
            return writes;
        }
        let metadata = json!({"revision": revision});
        let build = json!({"digest": content.commit.values, "metadata": metadata});
        let status = with(json!({"history": [build]}), echo);
        writes.push(Write::Apply(content));
        if own.name() == "a" && self.script.checks_health {
            let checking = ["Ready", "Healthy"].map(|name| pass.condition(name, "Unknown", ""));
            writes.push(Write::Status(json!({"conditions": checking})));
            writes.push(Write::Poll(self.ms, pass.clone(), status));
        } else {
            writes.extend(pass.end(SUCCEEDED, status, &object["status"]));
        }
        writes
    }

    /// A stalled release fails the check early, even one that this very pass has mended.
    fn poll_health(&mut self, own: &Key, began: u64, pass: Pass, status: Value) {
        let release = object(&self.objects[&release()]);
        let result = match release.phase {
            Phase::Ready => SUCCEEDED,
            Phase::Failed(_) => "failed early",
            _ if self.ms > began + TIMEOUT => "timeout",
            _ => {
                let again = Event::Write(own.clone(), Write::Poll(began, pass, status));
                return self.within(2000, again);
            }
        };
        let mut writes = pass.end(result, status, &self.objects[own]["status"]);
        writes.push(Write::End);
        self.schedule(own, writes);
    }

    fn upgrade(&mut self, object: &Value, pass: &Pass, echo: Value) -> Vec<Write> {
        let values = &self.given_values(object);
        let end = if values.starts_with("bad") {
            self.flux.stalled.push(values.clone());
            let stalled = pass.condition("Stalled", "True", "RetriesExceeded");
            let ready = pass.condition("Ready", "False", "UpgradeFailed");
            Write::Status(json!({"conditions": [stalled, ready]}))
        } else {
            pass.ready("True", values)
        };
        let status = json!({"observedGeneration": pass.generation});
        let attempt = json!({"lastAttemptedConfigDigest": values});
        vec![
            pass.ready("Unknown", ""),
            Write::Status(attempt),
            end,
            Write::Status(with(status, echo)),
        ]
    }

    fn given_values(&self, release: &Value) -> String {
        let inline = release["spec"]["values"].as_str();
        inline
            .or(self.flux.values.as_deref())
            .unwrap_or("first")
            .into()
    }

    fn give_values(&mut self, values: &str) {
        if self.given_values(&self.objects[&release()]) == values {
            return;
        }
        self.flux.values = Some(values.into());
        match self.script.values {
            Values::Inline => self.edit_spec(&release(), json!({"values": values})),
            Values::ConfigMap => {
                self.store(&object(&config_map("values", "a")).key, json!({}));
            }
            Values::Secret => {}
        }
    }

    pub fn write(&mut self, own: &Key, write: Write) {
        if !self.objects.contains_key(own) {
            return;
        }
        match write {
            Write::Status(status) => {
                let ready = &status["conditions"][0];
                if *own == release() && ready["status"] == "True" && ready["type"] == "Ready" {
                    self.flux
                        .released
                        .push(ready["reason"].as_str().unwrap().into());
                }
                self.store(own, json!({"status": status}));
            }
            Write::Apply(content) => {
                if own.name() == "a" {
                    self.give_values(&content.commit.values);
                }
                self.flux.applied.push((own.clone(), content));
            }
            Write::Poll(began, pass, status) => self.poll_health(own, began, pass, status),
            Write::Store(content, status) => {
                let old = &self.objects[own]["status"]["artifact"];
                let is_new = old["revision"] != status["artifact"]["revision"];
                self.flux.artifacts.insert(own.clone(), content);
                self.store(own, json!({"status": status}));
                let uses_it = |object: &Value| object["spec"]["sourceRef"]["name"] == own.name();
                let users = self
                    .objects
                    .iter()
                    .filter(|(_, object)| is_new && uses_it(object));
                for user in Vec::from_iter(users.map(|(key, _)| key.clone())) {
                    self.enqueue(&user);
                }
            }
            Write::End => {
                self.flux.running.remove(own);
                if self.flux.queued.remove(own) {
                    self.enqueue(own);
                }
            }
        }
    }
}

#[derive(Clone)]
pub struct Pass {
    generation: Value,
}

impl Pass {
    /// The last two writes of a Kustomization's pass that has applied its manifests. `result` is
    /// success, or the health check's words.
    fn end(&self, result: &str, mut status: Value, before: &Value) -> Vec<Write> {
        let mut ready = self.condition("Ready", "True", SUCCEEDED);
        if result == SUCCEEDED {
            status["lastAppliedRevision"] = status["history"][0]["metadata"]["revision"].clone();
            status["observedGeneration"] = self.generation.clone();
        } else {
            ready = self.condition("Ready", "False", "HealthCheckFailed");
            ready["message"] = result.into();
        }
        let mut build = status["history"][0].take();
        build["lastReconciledStatus"] = ready["reason"].clone();
        let is_other = |old: &&Value| {
            ["digest", "lastReconciledStatus"]
                .iter()
                .any(|field| old[field] != build[field])
        };
        let earlier = before["history"].as_array().into_iter().flatten();
        let history = Vec::from_iter([&build].into_iter().chain(earlier.filter(is_other)));
        status["history"] = json!(history);
        vec![
            Write::Status(json!({"conditions": [ready]})),
            Write::Status(status),
        ]
    }

    fn ready(&self, status: &str, reason: &str) -> Write {
        Write::Status(json!({"conditions": [self.condition("Ready", status, reason)]}))
    }

    fn condition(&self, name: &str, status: &str, reason: &str) -> Value {
        json!({
            "type": name,
            "status": status,
            "reason": reason,
            "observedGeneration": self.generation,
        })
    }
}
