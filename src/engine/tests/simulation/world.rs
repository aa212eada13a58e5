//! The clock, the API server and the two replicas.

use super::{
    flux::{self, Flux, Write},
    script::{Commit, Hazard, Script},
};
use crate::{
    engine::{ChildrenQuery, Listing, tests::*},
    kinds::ANNOTATION,
    model::{Object, Written},
    report::news::{Audience, Place, Step},
    testing::{feeds, object},
};
use fastrand::Rng;
use std::collections::BTreeMap;

pub enum Event {
    MoveRef(&'static str, Commit),
    /// The mirror of a repository gets its history up to this length.
    Mirror(&'static str, usize),
    Notice {
        replica: usize,
        push: usize,
        waits: bool,
        /// Its `only` names the release.
        is_narrow: bool,
    },
    Meddle(Hazard),
    Patch {
        process: usize,
        key: Key,
        value: String,
    },
    Patched {
        process: usize,
        key: Key,
        result: Result<(), PatchError>,
    },
    WriteRecord {
        process: usize,
        write: rig::Write,
    },
    RecordWritten {
        process: usize,
        source: Key,
        result: Written,
    },
    Listed {
        process: usize,
        query: ChildrenQuery,
        listing: Listing,
    },
    /// `None` for a deletion.
    Watch {
        replica: usize,
        key: Key,
        object: Option<Box<Object>>,
    },
    BeginPass(Key),
    Write(Key, Write),
}

pub struct Replica {
    pub rig: Rig,
    /// Changes with each restart.
    process: usize,
    /// When each watch delivers its latest event: it lags, but keeps its own order.
    watches: BTreeMap<Kind, u64>,
    /// Each notice to this process, and its place among the script's pushes.
    pub notices: BTreeMap<Id, (usize, Push)>,
    /// How many of its patches have been passed on, and the pushes whose end has been checked.
    patches_sent: usize,
    checked: Vec<Id>,
}

pub struct World<'r> {
    pub rng: &'r mut Rng,
    pub script: Script,
    pub ms: u64,
    events: BTreeMap<(u64, usize), Event>,
    scheduled: usize,
    /// Every commit that each repository's ref has been at.
    pub history: BTreeMap<&'static str, Vec<Commit>>,
    /// How much of that Flux can fetch.
    pub mirrored: BTreeMap<&'static str, usize>,
    pub objects: BTreeMap<Key, Value>,
    /// The API server's last `resourceVersion`.
    version: u64,
    pub flux: Flux,
    /// What a forge was last told of each commit of source `app`. `None` is "pending".
    pub forge: BTreeMap<String, Option<Outcome>>,
    /// The commits that it has been told have failed.
    pub failed_once: Vec<String>,
    /// When the values that stall the release were first reported.
    pub reported: BTreeMap<String, u64>,
    pub replicas: [Replica; 2],
}

impl<'r> World<'r> {
    pub fn new(rng: &'r mut Rng) -> Self {
        let listed = "repositories: {app: [
            {kind: Kustomization, namespace: default, name: a},
            {kind: GitRepository, namespace: default, name: twin}]}";
        let listed = if rng.bool() { listed } else { "" };
        let config = format!("{listed}\nstatuses: [{{host: git.test, type: gitea, token: t}}]");
        let script = Script::new(rng);
        let mut first = Rig::settled(&config, &flux::manifests(script.values));
        first.pause(10_000);
        first.settle();
        let replicas = [0, 1].map(|process| {
            // Replicas whose clocks were alike would make the same annotation values.
            let wall = first.wall + Duration::from_secs(60) + Duration::from_micros(process as u64);
            let mut rig = Rig::unstarted(&config, wall);
            rig.landing = false;
            rig.written = None;
            rig.objects = first.objects.clone();
            rig.restart();
            Replica {
                rig,
                process,
                watches: BTreeMap::new(),
                notices: BTreeMap::new(),
                patches_sent: 0,
                checked: Vec::new(),
            }
        });
        let mut world = Self {
            script,
            rng,
            ms: 0,
            events: BTreeMap::new(),
            scheduled: 0,
            history: ["app", "lib"]
                .map(|name| (name, vec![Commit::first()]))
                .into(),
            mirrored: [("app", 1), ("lib", 1)].into(),
            objects: first.objects,
            version: first.version,
            flux: Flux::default(),
            forge: BTreeMap::new(),
            failed_once: Vec::new(),
            reported: BTreeMap::new(),
            replicas,
        };
        for (ms, event) in std::mem::take(&mut world.script.events) {
            world.at(ms, event);
        }
        world
    }

    pub fn at(&mut self, ms: u64, event: Event) {
        self.scheduled += 1;
        self.events.insert((ms, self.scheduled), event);
    }

    pub fn within(&mut self, most: u64, event: Event) {
        let ms = self.ms + self.rng.u64(1..=most);
        self.at(ms, event);
    }

    /// Until nothing is left to happen.
    pub fn run(&mut self) {
        for _ in 0..50_000 {
            self.serve(0);
            self.serve(1);
            let deadlines = self
                .replicas
                .iter()
                .filter_map(|replica| replica.rig.deadline());
            let next_event = self.events.keys().next().map(|(ms, _)| *ms);
            let Some(next) = deadlines.chain(next_event).min() else {
                return;
            };
            self.ms = self.ms.max(next);
            for replica in &mut self.replicas {
                replica.rig.ms = self.ms;
            }
            if next_event.is_some_and(|ms| ms <= self.ms) {
                let (_, event) = self.events.pop_first().unwrap();
                self.handle(event);
            }
        }
        panic!("it never comes to rest");
    }

    /// Passes on a replica's calls, and checks the outcomes that it has reached.
    fn serve(&mut self, index: usize) {
        let replica = &mut self.replicas[index];
        replica.rig.poll();
        let process = replica.process;
        let patches = replica.rig.patches[replica.patches_sent..].to_vec();
        replica.patches_sent += patches.len();
        let queries = std::mem::take(&mut replica.rig.queries);
        let writes = std::mem::take(&mut replica.rig.writes);
        let rollouts = std::mem::take(&mut replica.rig.rollouts);
        let ended = replica
            .rig
            .finished
            .keys()
            .filter(|id| !replica.checked.contains(id));
        let ended: Vec<Id> = ended.copied().collect();
        replica.checked.extend(&ended);

        for patch in patches {
            self.within(
                30,
                Event::Patch {
                    process,
                    key: patch.key,
                    value: patch.value,
                },
            );
        }
        for write in writes {
            self.within(30, Event::WriteRecord { process, write });
        }
        for news in rollouts {
            if news.audience == Audience::Forge && news.source == key(GIT, "app") {
                let commit = match news.place {
                    Place::Skipped(commit) => commit,
                    Place::Present | Place::Earlier => news.revision.commit().unwrap(),
                };
                let report = match &news.step {
                    Step::Started | Step::NotRunning(_) => None,
                    Step::Ended(report) | Step::Found(report) => Some(report),
                };
                self.tell_forge(commit.as_str(), report);
            }
        }
        for query in queries {
            let listing = rig::listing(&query, self.objects.values(), self.version);
            self.within(
                30,
                Event::Listed {
                    process,
                    query,
                    listing,
                },
            );
        }
        let replica = &self.replicas[index];
        for id in ended {
            let (push, notice) = &replica.notices[&id];
            self.check(
                &self.script.pushes[*push],
                notice,
                &replica.rig.finished[&id],
            );
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::MoveRef(repository, commit) => {
                self.history.get_mut(repository).unwrap().push(commit);
                let mirror = Event::Mirror(repository, self.history[repository].len());
                if self.script.has(Hazard::LaggingMirror) {
                    self.within(8000, mirror);
                } else {
                    self.handle(mirror);
                }
            }
            Event::Mirror(repository, length) => {
                self.mirrored
                    .insert(repository, length.max(self.mirrored[repository]));
            }
            Event::Notice {
                replica,
                push,
                waits,
                is_narrow,
            } => self.notify(replica, push, waits, is_narrow),
            Event::Meddle(hazard) => self.meddle(hazard),
            Event::Patch {
                process,
                key,
                value,
            } => {
                // A call that fails may have landed all the same.
                let luck = self.rng.u8(..5);
                if luck > 0 && self.objects.contains_key(&key) {
                    self.store(
                        &key,
                        json!({"metadata": {"annotations": {ANNOTATION: value}}}),
                    );
                    self.enqueue(&key);
                }
                let result = if luck > 1 { Ok(()) } else { Err(patch_error()) };
                self.within(
                    60,
                    Event::Patched {
                        process,
                        key,
                        result,
                    },
                );
            }
            Event::Patched {
                process,
                key,
                result,
            } => {
                if let Some(rig) = self.process(process) {
                    rig.engine.patched(&key, result, rig.now());
                }
            }
            Event::WriteRecord { process, write } => {
                let source = write.source.clone();
                let result = match write.patch(&self.objects[&source]) {
                    Some(patch) => {
                        self.store(&source, patch);
                        Written::Done
                    }
                    None => Written::Conflict,
                };
                let written = Event::RecordWritten {
                    process,
                    source,
                    result,
                };
                self.within(60, written);
            }
            Event::RecordWritten {
                process,
                source,
                result,
            } => {
                if let Some(rig) = self.process(process) {
                    rig.engine.record_written(&source, &result, rig.now());
                }
            }
            Event::Listed {
                process,
                query,
                listing,
            } => {
                if let Some(rig) = self.process(process) {
                    rig.engine.children_listed(&query, listing, rig.now());
                }
            }
            Event::Watch {
                replica,
                key,
                object,
            } => {
                let rig = &mut self.replicas[replica].rig;
                match object {
                    Some(object) => rig.engine.put(*object, rig.now()),
                    None => rig.engine.delete(&key, rig.now()),
                }
            }
            Event::BeginPass(key) => self.begin_pass(&key),
            Event::Write(key, write) => self.write(&key, write),
        }
    }

    fn process(&mut self, process: usize) -> Option<&mut Rig> {
        let replica = self
            .replicas
            .iter_mut()
            .find(|replica| replica.process == process)?;
        Some(&mut replica.rig)
    }

    pub fn notify(&mut self, replica: usize, index: usize, waits: bool, is_narrow: bool) {
        let pushed = &self.script.pushes[index];
        let notice = Push {
            only: Vec::from_iter(is_narrow.then(|| "web".parse().unwrap())),
            wait: waits.then_some(Duration::from_secs(600)),
            ..push(
                pushed.repository,
                "refs/heads/main",
                &pushed.before.id,
                &pushed.commit.id,
            )
        };
        let replica = &mut self.replicas[replica];
        replica
            .notices
            .insert(replica.rig.notice(notice.clone()), (index, notice));
    }

    fn meddle(&mut self, hazard: Hazard) {
        let replica = self.rng.usize(..2);
        match hazard {
            Hazard::LaggingMirror => {}
            Hazard::SpecEdit => self.edit_spec(&key(KUSTOMIZATION, "a"), json!({"force": true})),
            Hazard::Repointing => {
                self.edit_spec(&key(GIT, "twin"), json!({"ref": {"branch": "old"}}))
            }
            Hazard::Suspension => {
                self.edit_spec(&key(KUSTOMIZATION, "b"), json!({"suspend": true}))
            }
            Hazard::Deletion => {
                self.objects.remove(&key(KUSTOMIZATION, "c"));
                self.show(&key(KUSTOMIZATION, "c"), None);
            }
            Hazard::Relist => {
                let kind = self
                    .rng
                    .choice([GIT, KUSTOMIZATION, flux::release().kind])
                    .unwrap();
                self.drop_watch(replica, |key| key.kind == kind);
                let rig = &mut self.replicas[replica].rig;
                let feed = Feed {
                    kind,
                    namespace: None,
                };
                rig.engine.listing(&feed);
                for (_, manifest) in self.objects.iter().filter(|(key, _)| feed.has(key)) {
                    rig.engine.put(object(manifest), rig.now());
                }
                rig.engine.listed(&feed, rig.now());
            }
            Hazard::Restart => {
                self.restart(replica);
                self.replicas[replica].rig.engine.catch_up();
            }
            Hazard::LostArtifact => self.lose_artifact(&key(GIT, "app")),
        }
    }

    pub fn restart(&mut self, replica: usize) {
        self.drop_watch(replica, |_| true);
        let replica = &mut self.replicas[replica];
        replica.process += 2;
        replica.notices.retain(|id, _| replica.checked.contains(id));
        let objects = Vec::from_iter(self.objects.values().cloned());
        replica.rig.start(&feeds(), &objects);
    }

    fn drop_watch(&mut self, of: usize, which: impl Fn(&Key) -> bool) {
        self.events.retain(|_, event| {
            !matches!(event, Event::Watch { replica, key, .. } if *replica == of && which(key))
        });
    }

    pub fn edit_spec(&mut self, key: &Key, spec: Value) {
        let generation = self.objects[key]["metadata"]["generation"]
            .as_i64()
            .unwrap()
            + 1;
        self.store(
            key,
            json!({"metadata": {"generation": generation}, "spec": spec}),
        );
        self.enqueue(key);
    }

    pub fn store(&mut self, key: &Key, patch: Value) {
        self.version += 1;
        let mut manifest = with(self.objects.remove(key).unwrap(), patch);
        manifest["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.show(key, Some(Box::new(object(&manifest))));
        self.objects.insert(key.clone(), manifest);
    }

    fn show(&mut self, key: &Key, object: Option<Box<Object>>) {
        for replica in 0..2 {
            let lag = if self.rng.u8(..12) == 0 { 700 } else { 40 };
            let delivery = self.replicas[replica].watches.entry(key.kind).or_default();
            *delivery = (self.ms + self.rng.u64(..lag)).max(*delivery);
            let ms = *delivery;
            self.at(
                ms,
                Event::Watch {
                    replica,
                    key: key.clone(),
                    object: object.clone(),
                },
            );
        }
    }
}
