//! The engine on a simulated clock.

mod kustomizations;
mod requests;
mod simulation;
mod sources;
mod traces;

use super::*;
use crate::{
    config::Config,
    route,
    testing::{key, kustomization, object, push, revision, sha, source, with},
};
use serde_json::{Value, json};

const GIT: Kind = Kind::GitRepository;
const KUSTOMIZATION: Kind = Kind::Kustomization;

/// An engine, a clock in milliseconds, and the least of an API server.
struct Rig {
    engine: Engine,
    config: Config,
    origin: Instant,
    ms: u64,
    objects: BTreeMap<Key, Value>,
    /// Every patch so far: when, to what, and its value.
    patches: Vec<(u64, Key, String)>,
    /// Whether patches land, and show in the watch, at once.
    landing: bool,
    progress: Vec<String>,
    answers: BTreeMap<Id, (u64, Report)>,
    finished: BTreeMap<Id, Report>,
    ids: u64,
}

impl Rig {
    fn new(config: &str, objects: &[Value]) -> Self {
        let (config, origin) = (Config::parse(config.as_bytes()).unwrap(), Instant::now());
        let mut engine = Engine::new(
            origin,
            DateTime::from_timestamp_nanos(fastrand::i64(0..1 << 60)),
        );
        engine.set_debounce(config.debounce, origin);
        let (patches, progress, answers, finished) = Default::default();
        let mut rig = Self {
            engine,
            config,
            origin,
            ms: 0,
            objects: BTreeMap::new(),
            patches,
            landing: true,
            progress,
            answers,
            finished,
            ids: 0,
        };
        objects
            .iter()
            .for_each(|manifest| rig.put(manifest.clone()));
        rig
    }

    /// Source `app` alone.
    fn app() -> Self {
        Self::new("", &[source("app")])
    }

    fn now(&self) -> Instant {
        self.origin + Duration::from_millis(self.ms)
    }

    fn put(&mut self, manifest: Value) {
        let object = object(&manifest);
        self.objects.insert(object.key.clone(), manifest);
        self.engine.put(object, self.now());
        self.poll();
    }

    fn edit(&mut self, kind: Kind, name: &str, patch: Value) {
        self.put(with(self.objects[&key(kind, name)].clone(), patch));
    }

    fn annotate(&mut self, key: &Key, value: Value) {
        self.put(with(
            self.objects[key].clone(),
            json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": value}}}),
        ));
    }

    fn notice(&mut self, push: Push) -> Id {
        self.ids += 1;
        let scope = self.config.scope("s").unwrap();
        let plan = route::route(&push, &scope, &self.config, self.engine.view()).unwrap();
        assert_eq!(plan.ignored, None);
        self.engine
            .accept(Id(self.ids), push, scope, plan, self.now());
        self.poll();
        Id(self.ids)
    }

    /// A notice whose sender waits for ten minutes.
    fn wait(&mut self, push: Push) -> Id {
        self.notice(Push {
            wait: Some(Duration::from_secs(600)),
            ..push
        })
    }

    fn poll(&mut self) {
        for action in self.engine.poll(self.now()) {
            match action {
                Action::Patch { key, value } => {
                    self.patches.push((self.ms, key.clone(), value.clone()));
                    if self.landing {
                        self.engine.patched(&key, Ok(()), self.now());
                        self.annotate(&key, value.into());
                    }
                }
                Action::Progress { target, .. } => {
                    self.progress
                        .push(format!("{} {}", target.key.name(), target.state.as_str()))
                }
                Action::Missed { source } => {
                    self.progress.push(format!("{} missed", source.name()))
                }
                Action::Answer { id, report } => {
                    assert!(self.answers.insert(id, (self.ms, report)).is_none())
                }
                Action::Finished { id, report } => {
                    assert!(self.finished.insert(id, report).is_none())
                }
            }
        }
    }

    fn deadline(&self) -> Option<u64> {
        self.engine
            .deadline(self.now())
            .map(|time| (time - self.origin).as_millis().try_into().unwrap())
    }

    /// Lets time pass, stopping at each of the engine's deadlines.
    fn until(&mut self, ms: u64) {
        for _ in 0..100_000 {
            let Some(deadline) = self.deadline().filter(|deadline| *deadline <= ms) else {
                return self.ms = ms;
            };
            self.ms = self.ms.max(deadline);
            self.poll();
        }
        panic!("the engine spins at {} ms", self.ms);
    }

    /// A pass ends as Flux ends it: conditions first, then the other fields and the token. An empty reason is success.
    fn end_pass(&mut self, kind: Kind, name: &str, reason: &str, mut status: Value) {
        let metadata = self.objects[&key(kind, name)]["metadata"].clone();
        let ready = if reason.is_empty() { "True" } else { "False" };
        let condition = json!({"type": "Ready", "status": ready, "reason": reason, "message": "Flux's words", "observedGeneration": metadata["generation"]});
        self.edit(kind, name, json!({"status": {"conditions": [condition]}}));
        status["lastHandledReconcileAt"] =
            metadata["annotations"]["reconcile.fluxcd.io/requestedAt"].clone();
        if reason.is_empty() {
            status["observedGeneration"] = metadata["generation"].clone();
        }
        self.edit(kind, name, json!({"status": status}));
    }

    /// A source's pass finds this commit, or this whole revision.
    fn fetch(&mut self, name: &str, found: &str) {
        let found = if found.contains('@') {
            found.to_owned()
        } else {
            revision(found)
        };
        self.end_pass(GIT, name, "", json!({"artifact": {"revision": found}}));
    }

    /// Until this time, source `app` answers each request at once with this commit, or with an error for `""`.
    fn keep_fetching(&mut self, found: &str, until: u64) {
        loop {
            let app = &self.objects[&key(GIT, "app")];
            if app["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"]
                != app["status"]["lastHandledReconcileAt"]
            {
                if found.is_empty() {
                    self.end_pass(GIT, "app", "GitOperationFailed", json!({}))
                } else {
                    self.fetch("app", found)
                }
            } else if let Some(next) = self.deadline().filter(|next| *next <= until) {
                self.until(next.max(self.ms));
            } else {
                return self.until(until);
            }
        }
    }

    /// When this object was asked.
    fn asked(&self, name: &str) -> Vec<u64> {
        self.patches
            .iter()
            .filter(|(_, key, _)| key.name() == name)
            .map(|(ms, ..)| *ms)
            .collect()
    }

    /// A wait's answer as `outcome` or `outcome Reason`; `open` if there is none yet.
    fn answer(&self, id: Id) -> String {
        let Some((_, report)) = self.answers.get(&id) else {
            return "open".into();
        };
        format!(
            "{} {}",
            report.outcome.as_str(),
            report.why.as_ref().map_or("", |why| &why.reason)
        )
        .trim()
        .to_owned()
    }

    fn message(&self, id: Id) -> &str {
        &self.answers[&id].1.why.as_ref().unwrap().message
    }
}

/// A push to `app`'s branch `main`.
fn main(before: &str, commit: &str) -> Push {
    push("app", "refs/heads/main", before, commit)
}

fn failure(forbidden: bool) -> Result<(), PatchError> {
    Err(PatchError {
        forbidden,
        message: "the API server's words".into(),
        retry_after: None,
    })
}
