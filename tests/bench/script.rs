//! Writes the statuses that Flux would, for rollouts wider than the real controllers could finish
//! in the benchmark's time. The API server is real.

use crate::{
    fleet::{App, THEN, condition, digest},
    lab::{Cluster, GIT, KUSTOMIZATION, PATIENCE, RUNTIME, Watch, requested},
    notice,
};
use chrono::{SecondsFormat, Utc};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{
    cell::Cell,
    collections::HashMap,
    sync::{Arc, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

/// kustomize-controller's default.
const WORKERS: usize = 4;

/// One source, and the Kustomizations on it.
pub struct Repository {
    pub source: App,
    pub apps: Vec<App>,
    pushes: usize,
}

impl Repository {
    /// `index` tells it from the namespace's other repositories.
    pub fn new(namespace: &str, index: usize, kustomizations: usize) -> Self {
        let source = App::new(namespace, index);
        let app = |number| App {
            namespace: namespace.into(),
            name: format!("{}-{number:04}", source.name),
            repository: source.repository.clone(),
        };
        Self {
            apps: (0..kustomizations).map(app).collect(),
            source,
            pushes: 0,
        }
    }

    pub fn kustomizations(&self) -> Vec<Value> {
        let kustomization = |app: &App| {
            let mut object = app.kustomization();
            object["spec"]["sourceRef"]["name"] = self.source.name.as_str().into();
            object["status"]["history"] = history(&app.name, THEN, THEN);
            object
        };
        self.apps.iter().map(kustomization).collect()
    }
}

/// Whose manifests a commit changes.
#[derive(Clone, Copy)]
pub enum Changes {
    All,
    None,
}

/// A commit that is in its repository.
pub struct Push<'r> {
    pub notice: Value,
    repository: &'r Repository,
    revision: String,
    fetched: mpsc::Receiver<()>,
}

/// What a source finds when it is asked.
struct Head {
    status: Value,
    fetched: mpsc::Sender<()>,
}

pub struct Script {
    pub cluster: Cluster,
    /// By the source's path in the API.
    heads: Mutex<HashMap<String, Head>>,
}

impl Script {
    /// From now on every request to a GitRepository is answered.
    pub fn start(cluster: Cluster) -> Arc<Self> {
        let watch = Watch::start(&cluster, GIT, "");
        let script = Arc::new(Self {
            cluster,
            heads: Mutex::default(),
        });
        let weak = Arc::downgrade(&script);
        thread::spawn(move || answer_requests(&weak, &watch));
        script
    }

    /// Makes a commit, which the source fetches when it is next asked.
    pub fn push<'r>(&self, repository: &'r mut Repository) -> Push<'r> {
        let source = &repository.source;
        let notice = notice::push(&source.repository, repository.pushes);
        repository.pushes += 1;
        let revision = source.revision(repository.pushes);
        let (sender, fetched) = mpsc::channel();
        let head = Head {
            status: source.source_status(&revision, &now()),
            fetched: sender,
        };
        self.heads.lock().insert(source.source_path(), head);
        Push {
            notice,
            repository,
            revision,
            fetched,
        }
    }

    /// The source fetches the commit at its own interval.
    pub fn fetch_unasked(&self, push: &Push) {
        let path = push.repository.source.source_path();
        let head = self.heads.lock().remove(&path);
        if let Some(head) = head {
            RUNTIME.block_on(self.write_status(&path, head.status));
            _ = head.fetched.send(());
        }
    }

    /// Waits for the fetch, and gives each Kustomization a pass. Returns when the last status was
    /// sent.
    pub fn apply(&self, push: &Push, changes: Changes) -> Instant {
        let fetched = push.fetched.recv_timeout(PATIENCE);
        fetched.expect("the source was not asked");
        let last_sent = Cell::new(Instant::now());
        let pass = async |app: &App| {
            let path = Cluster::path(KUSTOMIZATION, &app.namespace, &app.name);
            self.write_status(&path, progressing()).await;
            let status = applied(app, &push.revision, changes);
            last_sent.set(Instant::now());
            self.write_status(&path, status).await;
        };
        let apps = stream::iter(&push.repository.apps);
        RUNTIME.block_on(apps.for_each_concurrent(WORKERS, &pass));
        last_sent.get()
    }

    fn answer(&self, source: &Value) {
        let token = json!(requested(source));
        if source["status"]["lastHandledReconcileAt"] == token {
            return;
        }
        let metadata = |field: &str| source["metadata"][field].as_str().unwrap();
        let path = Cluster::path(GIT, metadata("namespace"), metadata("name"));
        let head = self.heads.lock().remove(&path);
        let mut status = head.as_ref().map_or(json!({}), |head| head.status.clone());
        status["lastHandledReconcileAt"] = token;
        RUNTIME.block_on(self.write_status(&path, status));
        if let Some(head) = head {
            _ = head.fetched.send(());
        }
    }

    async fn write_status(&self, path: &str, status: Value) {
        let path = format!("{path}/status");
        let patch = json!({"status": status});
        let call = self
            .cluster
            .call("PATCH", &path, "application/merge-patch+json", &patch);
        let (code, answer) = call.await;
        assert_eq!(code, 200, "{answer}");
    }
}

/// Until the script is dropped.
fn answer_requests(script: &Weak<Script>, watch: &Watch) {
    while let Some(script) = script.upgrade() {
        if let Some((_, source)) = watch.next_within(Duration::from_millis(100)) {
            script.answer(&source);
        }
    }
}

fn progressing() -> Value {
    let mut ready = condition("Ready", "Progressing", "Reconciliation in progress");
    ready["status"] = "Unknown".into();
    let reconciling = condition("Reconciling", "Progressing", "Building manifests");
    json!({"conditions": [reconciling, ready]})
}

fn applied(app: &App, revision: &str, changes: Changes) -> Value {
    let time = now();
    let history = match changes {
        Changes::All => history(&format!("{} {revision}", app.name), &time, &time),
        Changes::None => history(&app.name, THEN, &time),
    };
    let message = format!("Applied revision: {revision}");
    json!({
        "conditions": [condition("Ready", "ReconciliationSucceeded", &message)],
        "lastAppliedRevision": revision,
        "lastAttemptedRevision": revision,
        "history": history,
    })
}

/// Of a Kustomization that has applied these manifests from one time to another.
fn history(manifests: &str, first: &str, last: &str) -> Value {
    json!([{
        "digest": digest(manifests),
        "firstReconciled": first,
        "lastReconciled": last,
        "lastReconciledDuration": "150ms",
        "lastReconciledStatus": "ReconciliationSucceeded",
        "totalReconciliations": 1,
    }])
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}
