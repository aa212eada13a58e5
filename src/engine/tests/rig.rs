//! An engine, a clock in milliseconds, and the least of an API server.

use super::*;
use crate::{
    config::Config,
    engine::{Action, ChildrenQuery, Engine, Listing, PodsQuery},
    kinds::{ANNOTATION, pod, record},
    model::{Object, Written},
    report::{
        Ids,
        news::{Audience, ForgeNews, News, RolloutNews, Step},
    },
    route::{self, Reach},
    testing::{feeds, object},
};
use chrono::{DateTime, SecondsFormat, Utc};
use std::{collections::BTreeMap, sync::Arc, time::Instant};

pub struct Rig {
    pub engine: Engine,
    pub config: Arc<Config>,
    origin: Instant,
    /// The wall clock at 0 ms.
    pub wall: DateTime<Utc>,
    pub ms: u64,
    /// As the API server has them.
    pub objects: BTreeMap<Key, Value>,
    /// The API server's last `resourceVersion`.
    pub version: u64,
    /// What it says to a write of a record. `None` leaves that to the test, in `writes`.
    pub written: Option<Written>,
    pub writes: Vec<Write>,
    /// When each write of a record was sent.
    pub write_times: Vec<u64>,
    /// Every patch so far.
    pub patches: Vec<Patch>,
    /// Whether calls to the API server are answered, and show in the watch, at once.
    pub landing: bool,
    /// Which calls get no answer at all. They are kept in `hung`.
    pub hangs: fn(&Action) -> bool,
    pub hung: Vec<Action>,
    /// The lists of children that were not answered.
    pub queries: Vec<ChildrenQuery>,
    /// What a list of each workload's pods gives, by its name. `None` is a refusal.
    pub pods: BTreeMap<String, Option<Value>>,
    /// When each such list was made, and of what.
    pub pod_lists: Vec<(u64, String)>,
    pub progress: Vec<String>,
    pub answers: BTreeMap<Id, (u64, Report)>,
    pub finished: BTreeMap<Id, Report>,
    pub rollouts: Vec<RolloutNews>,
    pub for_forge: Vec<ForgeNews>,
    pub last_push: u64,
}

#[derive(Clone, Debug)]
pub struct Patch {
    pub ms: u64,
    pub key: Key,
    pub value: String,
    pub resets: bool,
}

pub struct Write {
    pub source: Key,
    pub version: u64,
    pub text: String,
}

impl Write {
    /// What it does to the source, unless that has changed.
    pub fn patch(&self, source: &Value) -> Option<Value> {
        let annotations = json!({record::ANNOTATION: self.text});
        (object(source).version == self.version)
            .then(|| json!({"metadata": {"annotations": annotations}}))
    }
}

impl Rig {
    /// A bridge that has just started with these objects.
    pub fn new(config: &str, objects: &[Value]) -> Self {
        let mut rig = Self::unstarted(config, DateTime::from_timestamp(1_800_000_000, 0).unwrap());
        rig.start(&feeds(), objects);
        rig
    }

    /// The same, once the requests of its first start are answered and forgotten.
    pub fn settled(config: &str, objects: &[Value]) -> Self {
        let mut rig = Self::new(config, objects);
        rig.settle();
        rig
    }

    pub fn settle(&mut self) {
        self.keep_answering(self.ms, Self::echo);
        self.patches.clear();
        self.for_forge.clear();
        self.rollouts.clear();
    }

    /// Ends a pass with the result that the object shows.
    pub fn echo(&mut self, key: &Key) {
        let echo = &self.objects[key]["metadata"]["annotations"][ANNOTATION];
        let patch = json!({"status": {"lastHandledReconcileAt": echo}});
        self.put(with(self.objects[key].clone(), patch));
    }

    /// Until the next start, no process sees anything.
    pub fn stop(&mut self) {
        self.engine = Engine::new(&[], Ids::after(0), self.now(), self.time());
    }

    pub fn unstarted(config: &str, wall: DateTime<Utc>) -> Self {
        let origin = Instant::now();
        Self {
            engine: Engine::new(&[], Ids::after(0), origin, wall),
            config: Arc::new(crate::testing::config(config)),
            origin,
            wall,
            ms: 0,
            objects: BTreeMap::new(),
            version: 0,
            written: Some(Written::Done),
            writes: Vec::new(),
            write_times: Vec::new(),
            patches: Vec::new(),
            landing: true,
            hangs: |_| false,
            hung: Vec::new(),
            queries: Vec::new(),
            pods: BTreeMap::new(),
            pod_lists: Vec::new(),
            progress: Vec::new(),
            answers: BTreeMap::new(),
            finished: BTreeMap::new(),
            rollouts: Vec::new(),
            for_forge: Vec::new(),
            last_push: 0,
        }
    }

    /// Starts a new process, which lists these objects.
    pub fn start(&mut self, feeds: &[Feed], objects: &[Value]) {
        let now = self.now();
        self.engine = Engine::new(feeds, Ids::after(1 << 40), now, self.time());
        let scopes = vec![self.config.scope("s").unwrap()];
        self.engine
            .set_reach(Reach::new(self.config.clone(), scopes, false), now);
        for feed in feeds {
            self.engine.listing(feed);
        }
        for manifest in objects {
            if manifest["metadata"]["resourceVersion"].is_null() {
                self.put(manifest.clone());
            } else {
                self.engine.put(object(manifest), now);
            }
        }
        for feed in feeds {
            self.engine.listed(feed, now);
        }
        self.engine.start(now);
        self.poll();
    }

    pub fn restart(&mut self) {
        self.rollouts.clear();
        self.start(&feeds(), &Vec::from_iter(self.objects.values().cloned()));
    }

    /// Source `app` alone.
    pub fn app() -> Self {
        Self::new("", &[source("app")])
    }

    pub fn now(&self) -> Instant {
        self.origin + Duration::from_millis(self.ms)
    }

    fn time(&self) -> DateTime<Utc> {
        self.wall + Duration::from_millis(self.ms)
    }

    /// The time as Kubernetes writes it.
    pub fn stamp(&self) -> String {
        self.time().to_rfc3339_opts(SecondsFormat::Secs, true)
    }

    pub fn put(&mut self, manifest: Value) {
        let object = self.store(manifest);
        self.engine.put(object, self.now());
        self.poll();
    }

    /// Changes an object in the API server, and not yet in the watch.
    pub fn store(&mut self, mut manifest: Value) -> Object {
        self.version += 1;
        manifest["metadata"]["resourceVersion"] = self.version.to_string().into();
        let object = object(&manifest);
        self.objects.insert(object.key.clone(), manifest);
        object
    }

    /// The text of a source's record.
    pub fn record(&self, source: &str) -> Value {
        self.objects[&key(GIT, source)]["metadata"]["annotations"][record::ANNOTATION].clone()
    }

    /// Takes an object from a trace, which knows of no record.
    pub fn put_beside_record(&mut self, mut manifest: Value) {
        if let Some(old) = self.objects.get(&object(&manifest).key) {
            let record = old["metadata"]["annotations"][record::ANNOTATION].clone();
            manifest["metadata"]["annotations"][record::ANNOTATION] = record;
        }
        self.put(manifest);
    }

    pub fn edit(&mut self, kind: Kind, name: &str, patch: Value) {
        self.put(with(self.objects[&key(kind, name)].clone(), patch));
    }

    pub fn delete(&mut self, key: &Key) {
        self.objects.remove(key);
        self.engine.delete(key, self.now());
        self.poll();
    }

    pub fn annotate(&mut self, key: &Key, value: Value) {
        let patch = json!({"metadata": {"annotations": {ANNOTATION: value}}});
        self.put(with(self.objects[key].clone(), patch));
    }

    pub fn notice(&mut self, push: Push) -> Id {
        self.try_notice(push).expect("the notice has no target")
    }

    pub fn try_notice(&mut self, push: Push) -> Option<Id> {
        let scope = self.config.scope("s").unwrap();
        let plan = route::route(&push, &scope, &self.config, self.engine.view()).unwrap();
        if plan.ignored.is_some() {
            return None;
        }
        self.last_push += 1;
        self.engine
            .accept(Id(self.last_push), push, scope, plan, self.now());
        self.poll();
        Some(Id(self.last_push))
    }

    /// A notice whose sender waits for ten minutes.
    pub fn wait(&mut self, push: Push) -> Id {
        self.notice(Push {
            wait: Some(Duration::from_secs(600)),
            ..push
        })
    }

    /// What `fluxhook status` is told of a repository.
    pub fn live(&self, repository: &str) -> Report {
        self.live_for(Push::any(repository))
    }

    /// The same of one commit of `app`, in short.
    pub fn status(&self, commit: &str) -> String {
        describe(&self.live_for(main("", commit)))
    }

    pub fn live_for(&self, push: Push) -> Report {
        let scope = self.config.scope("s").unwrap();
        let plan = route::route(&push, &scope, &self.config, self.engine.view()).unwrap();
        self.engine.live(&push, &scope, &plan, self.now())
    }

    pub fn poll(&mut self) {
        let mut calls = Vec::new();
        let mut pod_queries = Vec::new();
        for action in self.engine.poll(self.now()) {
            match action {
                call if (self.hangs)(&call) => self.hung.push(call),
                Action::Patch { key, value, resets } => {
                    self.patches.push(Patch {
                        ms: self.ms,
                        key: key.clone(),
                        value: value.clone(),
                        resets,
                    });
                    calls.push((key, value));
                }
                Action::WriteRecord {
                    source,
                    version,
                    record,
                } => {
                    let origin = self.engine.view().get(&source).unwrap().origin.as_ref();
                    let text = record::encode(&record, origin.unwrap());
                    self.write_times.push(self.ms);
                    self.writes.push(Write {
                        source,
                        version,
                        text,
                    });
                }
                Action::ListChildren(query) => self.queries.push(query),
                Action::ListPods(query) => pod_queries.push(query),
                Action::Progress { targets, .. } => {
                    for target in targets.iter().filter(|target| !target.is_untold()) {
                        self.progress
                            .push(format!("{} {}", target.key.name(), target.state));
                    }
                }
                Action::Answer { id, report } => {
                    assert!(self.answers.insert(id, (self.ms, report)).is_none());
                }
                Action::News(News::Push { report, .. }) => {
                    assert!(self.finished.insert(report.id, report).is_none());
                }
                Action::News(News::Rollout(news)) => self.rollouts.push(news),
                Action::News(News::Forge(news)) => self.for_forge.push(news),
            }
        }
        for query in pod_queries {
            self.list_pods(&query);
        }
        if self.landing {
            for (key, value) in calls {
                self.engine.patched(&key, Ok(()), self.now());
                self.annotate(&key, value.into());
            }
            self.answer_queries();
        }
        while let Some(written) = self.written.clone()
            && let Some(write) = self.writes.pop()
        {
            self.answer_write(&write, written);
        }
    }

    fn list_pods(&mut self, query: &PodsQuery) {
        let name = query.workload.name();
        self.pod_lists.push((self.ms, name.to_owned()));
        let page = self.pods.get(name).cloned().unwrap_or(Some(json!([])));
        let pods =
            page.map(|page| pod::read(serde_json::from_value(page).unwrap(), &query.selector));
        self.engine.pods_listed(query, pods, self.now());
        self.poll();
    }

    pub fn answer_write(&mut self, write: &Write, mut written: Written) {
        let source = self.objects[&write.source].clone();
        match write.patch(&source) {
            Some(patch) if written == Written::Done => {
                let object = self.store(with(source, patch));
                self.engine.put(object, self.now());
            }
            Some(_) => {}
            None => written = Written::Conflict,
        }
        self.engine
            .record_written(&write.source, &written, self.now());
        self.poll();
    }

    pub fn answer_queries(&mut self) {
        while let Some(query) = self.queries.pop() {
            let listing = listing(&query, self.objects.values(), self.version);
            self.engine.children_listed(&query, listing, self.now());
            self.poll();
        }
    }

    pub fn patched(&mut self, key: &Key, result: Result<(), PatchError>) {
        self.engine.patched(key, result, self.now());
        self.poll();
    }

    pub fn deadline(&self) -> Option<u64> {
        let deadline = self.engine.deadline(self.now())?;
        Some(
            (deadline - self.origin)
                .as_micros()
                .div_ceil(1000)
                .try_into()
                .unwrap(),
        )
    }

    /// Lets time pass, stopping at each of the engine's deadlines.
    pub fn until(&mut self, ms: u64) {
        for _ in 0..100_000 {
            let Some(deadline) = self.deadline().filter(|deadline| *deadline <= ms) else {
                self.ms = ms;
                return;
            };
            self.ms = self.ms.max(deadline);
            self.poll();
        }
        panic!("the engine spins at {} ms", self.ms);
    }

    /// Lets this many milliseconds pass.
    pub fn pause(&mut self, ms: u64) {
        self.until(self.ms + ms);
    }

    /// A pass ends as Flux ends it: conditions first, then the other fields and the echo. An empty
    /// reason is success.
    pub fn end_pass(&mut self, kind: Kind, name: &str, reason: &str, status: Value) {
        self.end_pass_saying(kind, name, (reason, "Flux's words"), status);
    }

    pub fn end_pass_saying(
        &mut self,
        kind: Kind,
        name: &str,
        why: (&str, &str),
        mut status: Value,
    ) {
        let (reason, message) = why;
        let metadata = self.objects[&key(kind, name)]["metadata"].clone();
        let condition = json!({
        "type": "Ready",
        "status": if reason.is_empty() { "True" } else { "False" },
        "reason": reason,
        "message": message,
        "observedGeneration": metadata["generation"],
        });
        self.edit(kind, name, json!({"status": {"conditions": [condition]}}));
        status["lastHandledReconcileAt"] = metadata["annotations"][ANNOTATION].clone();
        if reason.is_empty() {
            status["observedGeneration"] = metadata["generation"].clone();
        }
        self.edit(kind, name, json!({"status": status}));
    }

    /// A source's pass finds this commit, or this whole revision.
    pub fn fetch(&mut self, name: &str, found: &str) {
        let found = if found.contains('@') {
            found.to_owned()
        } else {
            revision(found)
        };
        let artifact = json!({"revision": found});
        self.end_pass(GIT, name, "", json!({"artifact": artifact}));
    }

    /// The same, where an include has changed the artifact's content.
    pub fn assemble(&mut self, name: &str, found: &str, digest: &str) {
        let artifact = json!({"revision": revision(found), "digest": digest});
        self.end_pass(GIT, name, "", json!({"artifact": artifact}));
    }

    pub fn is_asked(&self, key: &Key) -> bool {
        let object = &self.objects[key];
        object["metadata"]["annotations"][ANNOTATION] != object["status"]["lastHandledReconcileAt"]
    }

    /// Until this time, `answer` is called for each object that has an open request.
    pub fn keep_answering(&mut self, until: u64, mut answer: impl FnMut(&mut Self, &Key)) {
        loop {
            let patches = self.patches.len();
            let asked = self.objects.keys().filter(|key| self.is_asked(key));
            for key in Vec::from_iter(asked.cloned()) {
                answer(self, &key);
            }
            if self.patches.len() > patches {
                continue;
            }
            match self.deadline() {
                Some(next) if next <= until => self.until(next.max(self.ms)),
                _ => return self.until(until),
            }
        }
    }

    /// Until this time, source `app` answers each request with this commit, or an error for `""`.
    pub fn keep_fetching(&mut self, found: &str, until: u64) {
        self.keep_answering(until, |rig, asked| match found {
            _ if *asked != key(GIT, "app") => {}
            "" => rig.end_pass(GIT, "app", "GitOperationFailed", json!({})),
            _ => rig.fetch("app", found),
        });
    }

    /// A push of `b` that source `app` has fetched at once, with a waiter.
    pub fn fetched(config: &str, others: &[Value]) -> (Self, Id) {
        let mut rig = Self::settled(config, &[&[source("app")], others].concat());
        let id = rig.wait(main("a", "b"));
        rig.fetch("app", "b");
        (rig, id)
    }

    /// A Kustomization begins a pass at this commit.
    pub fn begin(&mut self, name: &str, commit: &str) {
        self.set_running(name, commit, "True");
    }

    pub fn check_health(&mut self, name: &str, commit: &str) {
        self.set_running(name, commit, "Unknown");
    }

    fn set_running(&mut self, name: &str, commit: &str, healthy: &str) {
        let conditions =
            json!([{"type": "Ready", "status": "Unknown"}, {"type": "Healthy", "status": healthy}]);
        let status = json!({"conditions": conditions, "lastAttemptedRevision": revision(commit)});
        self.edit(KUSTOMIZATION, name, json!({"status": status}));
    }

    pub fn apply(&mut self, name: &str, commit: &str) {
        self.begin(name, commit);
        self.end_pass(
            KUSTOMIZATION,
            name,
            "",
            json!({"lastAppliedRevision": revision(commit)}),
        );
    }

    pub fn fail(&mut self, name: &str, reason: &str) {
        self.end_pass(KUSTOMIZATION, name, reason, json!({}));
    }

    /// When objects of this name were asked.
    pub fn asked(&self, name: &str) -> Vec<u64> {
        let patches = self.patches.iter().filter(|patch| patch.key.name() == name);
        patches.map(|patch| patch.ms).collect()
    }

    /// A wait's answer as `outcome` or `outcome Reason`; `open` if there is none yet.
    pub fn answer(&self, id: Id) -> String {
        self.answers
            .get(&id)
            .map_or("open".into(), |(_, report)| describe(report))
    }

    pub fn message(&self, id: Id) -> &str {
        &self.answers[&id].1.why.as_ref().unwrap().message
    }

    /// The reasons of an answer's warnings.
    pub fn warnings(&self, id: Id) -> Vec<&str> {
        self.answers[&id]
            .1
            .warnings
            .iter()
            .map(|warning| &*warning.reason)
            .collect()
    }

    /// An answer's targets, as `name state`.
    pub fn targets(&self, id: Id) -> Vec<String> {
        let targets = self.answers[&id].1.targets.iter();
        targets
            .map(|target| format!("{} {}", target.key.name(), target.state))
            .collect()
    }

    /// What the operator has been told of the rollouts that have ended.
    pub fn announced(&self) -> Vec<String> {
        let ours = self
            .rollouts
            .iter()
            .filter(|news| news.audience == Audience::Operator);
        let ended = ours.filter_map(|news| match &news.step {
            Step::Ended(report) => Some(format!("{} {}", news.source.name(), describe(report))),
            _ => None,
        });
        ended.collect()
    }
}

pub fn describe(report: &Report) -> String {
    match &report.why {
        Some(why) => format!("{} {}", report.outcome, why.reason),
        None => report.outcome.to_string(),
    }
}

/// The API server's answer to a list of children.
pub fn listing<'a>(
    query: &ChildrenQuery,
    objects: impl Iterator<Item = &'a Value>,
    version: u64,
) -> Listing {
    let objects = objects
        .map(object)
        .filter(|object| object.owner.as_ref() == Some(&query.owner));
    let listed = objects.filter(|object| query.feeds.iter().any(|feed| feed.has(&object.key)));
    Listing {
        children: listed.map(|object| (object.key, object.version)).collect(),
        versions: query
            .feeds
            .iter()
            .map(|feed| (feed.clone(), version))
            .collect(),
    }
}
