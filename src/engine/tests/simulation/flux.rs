//! Flux's controllers. A pass reads its inputs at its start, and writes its status in steps.
//! Nothing is ever retried, so only our waking gets `b` through.

use super::{
    script::Commit,
    world::{Event, World},
};
use crate::{engine::tests::*, kinds::ANNOTATION, testing::manifest};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Flux {
    running: BTreeSet<Key>,
    queued: BTreeSet<Key>,
    /// The commit in each source's artifact.
    pub artifacts: BTreeMap<Key, Content>,
    /// Everything that each Kustomization has really applied.
    pub applied: Vec<(Key, Content)>,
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
    End,
}

pub fn release() -> Key {
    key(kinds::named("HelmRelease").unwrap(), "web")
}

pub fn manifests() -> Vec<Value> {
    let twin = with(source("app"), json!({"metadata": {"name": "twin"}}));
    let inventory = json!({"entries": [{"id": "default_web_helm.toolkit.fluxcd.io_HelmRelease"}]});
    let web = manifest(release().kind, "web", json!({"values": "first"}), json!({}));
    let all = [
        source("lib"),
        including("app", "lib"),
        twin,
        with(
            kustomization("a", "app"),
            json!({"status": {"inventory": inventory}}),
        ),
        depending("b", "a"),
        kustomization("c", "twin"),
        owned_by("a", web),
    ];
    let managers = json!([{"time": "2020-01-01T00:00:00Z", "fieldsV1": {"f:spec": {}}}]);
    all.map(|manifest| with(manifest, json!({"metadata": {"managedFields": managers}})))
        .into()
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
            time: self.stamp(),
        };
        let echo = json!({"lastHandledReconcileAt": object["metadata"]["annotations"][ANNOTATION]});
        let mut writes = match key.kind {
            _ if object["spec"]["suspend"] == true => vec![Write::Status(echo)],
            kind if kind == GIT => self.fetch(key, &object, &pass, echo),
            kind if kind == KUSTOMIZATION => self.kustomize(key, &object, &pass, echo),
            _ => self.upgrade(&object, &pass, echo),
        };
        writes.push(Write::End);
        let slow_step = self.rng.usize(..24);
        let mut ms = self.ms;
        for (step, write) in writes.into_iter().enumerate() {
            ms += self.rng.u64(1..if step == slow_step { 3000 } else { 60 });
            self.at(ms, Event::Write(key.clone(), write));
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
        let history = json!([{"digest": content.commit.values}]);
        let status = json!({
            "lastAppliedRevision": revision,
            "observedGeneration": pass.generation,
            "history": history,
        });
        writes.extend([
            Write::Apply(content),
            pass.ready("True", ""),
            Write::Status(with(status, echo)),
        ]);
        writes
    }

    fn upgrade(&mut self, object: &Value, pass: &Pass, echo: Value) -> Vec<Write> {
        let values = object["spec"]["values"].as_str().unwrap();
        let end = if values.starts_with("bad") {
            self.flux.stalled.push(values.into());
            let stalled = pass.condition("Stalled", "True", "RetriesExceeded");
            let ready = pass.condition("Ready", "False", "UpgradeFailed");
            Write::Status(json!({"conditions": [stalled, ready]}))
        } else {
            pass.ready("True", values)
        };
        let status = json!({"observedGeneration": pass.generation});
        vec![
            pass.ready("Unknown", ""),
            end,
            Write::Status(with(status, echo)),
        ]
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
                let values = &content.commit.values;
                if own.name() == "a" && self.objects[&release()]["spec"]["values"] != **values {
                    self.edit_spec(&release(), json!({"values": values}));
                }
                self.flux.applied.push((own.clone(), content));
            }
            Write::Store(content, mut status) => {
                let old = self.objects[own]["status"]["artifact"].clone();
                let is_new = old["revision"] != status["artifact"]["revision"];
                if is_new || old["digest"] != status["artifact"]["digest"] {
                    status["artifact"]["lastUpdateTime"] = self.stamp().into();
                }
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

struct Pass {
    generation: Value,
    time: String,
}

impl Pass {
    fn ready(&self, status: &str, reason: &str) -> Write {
        Write::Status(json!({"conditions": [self.condition("Ready", status, reason)]}))
    }

    fn condition(&self, name: &str, status: &str, reason: &str) -> Value {
        json!({
            "type": name,
            "status": status,
            "reason": reason,
            "observedGeneration": self.generation,
            "lastTransitionTime": self.time,
        })
    }
}
