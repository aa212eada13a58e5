//! Two replicas in a seeded world: a git server, Flux's two controllers, a failing API server and lagging watches.

use super::*;
use crate::testing::cases;
use fastrand::Rng;
use std::collections::BTreeSet;

const NAMES: [(Kind, &str); 3] = [(GIT, "app"), (KUSTOMIZATION, "a"), (KUSTOMIZATION, "b")];
const TOKEN: &str = "/metadata/annotations/reconcile.fluxcd.io~1requestedAt";

enum Event {
    MoveRef(String),
    Notice {
        replica: usize,
        push: usize,
        wait: bool,
    },
    Patch {
        replica: usize,
        key: Key,
        value: String,
    },
    Patched {
        replica: usize,
        key: Key,
        ok: bool,
    },
    Watch {
        replica: usize,
        object: Box<Object>,
    },
    BeginPass(Key),
    /// One of a pass's status writes, and whether it is the last.
    Write(Key, Value, bool),
}

struct Pushed {
    before: String,
    commit: String,
    /// Where the ref's history stood once this push had landed, or would have.
    place: usize,
    landed: bool,
}

struct World<'r> {
    rng: &'r mut Rng,
    ms: u64,
    events: BTreeMap<(u64, usize), Event>,
    scheduled: usize,
    /// Every commit that the ref has been at. Those that start with `f` do not build.
    history: Vec<String>,
    pushes: Vec<Pushed>,
    objects: BTreeMap<Key, Value>,
    running: BTreeSet<Key>,
    queued: BTreeSet<Key>,
    applied: BTreeSet<(Key, String)>,
    replicas: [Rig; 2],
    /// When each replica's watch delivers its latest event: it lags, but keeps the order.
    watched: [u64; 2],
    /// For each replica, each notice's push and whether it waits.
    notices: [BTreeMap<Id, (usize, bool)>; 2],
}

impl<'r> World<'r> {
    fn new(rng: &'r mut Rng) -> Self {
        let objects = [
            source("app"),
            kustomization("a", "app"),
            with(
                kustomization("b", "app"),
                json!({"spec": {"dependsOn": [{"name": "a"}]}}),
            ),
        ];
        let listed = "repositories: {app: [{kind: Kustomization, namespace: default, name: a}]}";
        let config = if rng.bool() { listed } else { "" };
        let replicas = [(); 2].map(|()| Rig {
            landing: false,
            ..Rig::new(config, &objects)
        });
        let applied = NAMES
            .map(|(kind, name)| (key(kind, name), revision("a")))
            .into();
        let (events, pushes, running, queued, notices) = Default::default();
        let objects = replicas[0].objects.clone();
        Self {
            rng,
            ms: 0,
            events,
            scheduled: 0,
            history: vec!["a".into()],
            pushes,
            objects,
            running,
            queued,
            applied,
            replicas,
            watched: [0; 2],
            notices,
        }
    }

    fn at(&mut self, ms: u64, event: Event) {
        self.scheduled += 1;
        self.events.insert((ms, self.scheduled), event);
    }

    fn after(&mut self, most: u64, event: Event) {
        let ms = self.ms + self.rng.u64(1..=most);
        self.at(ms, event);
    }

    /// Schedules the pushes, and returns the commit at which the ref ends.
    fn plan(&mut self) -> String {
        let (mut ms, mut tips) = (0, vec!["a".to_owned()]);
        for push in 0..self.rng.usize(1..8) {
            let (before, early) = (tips[tips.len() - 1].clone(), self.rng.bool());
            let forced = self
                .rng
                .choice(&tips)
                .filter(|old| **old != before && self.rng.u8(..4) == 0)
                .cloned();
            // Git turns down a forbidden force push before any hook runs, so only new commits are announced in vain.
            let landed = !early || forced.is_some() || self.rng.u8(..6) > 0;
            let commit = forced.unwrap_or_else(|| {
                format!("{}{push}", if self.rng.u8(..5) == 0 { 'f' } else { 'c' })
            });
            let gap = self.rng.choice([50, 500, 5000]).unwrap();
            let announced = ms + self.rng.u64(1..gap);
            ms = announced + if early { self.rng.u64(1..2000) } else { 0 };
            self.pushes.push(Pushed {
                before,
                commit: commit.clone(),
                place: tips.len(),
                landed,
            });
            if landed {
                self.at(ms, Event::MoveRef(commit.clone()));
                tips.push(commit);
            }
            // Notices that follow their push are late, so out of order; any may come twice.
            for copy in 0..self.rng.choice([1, 1, 2]).unwrap() {
                let time = if early && copy == 0 {
                    announced
                } else {
                    ms + self.rng.u64(1..4000)
                };
                let notice = Event::Notice {
                    replica: self.rng.usize(..2),
                    push,
                    wait: self.rng.bool(),
                };
                self.at(time, notice);
            }
        }
        tips.pop().unwrap()
    }

    fn run(&mut self) {
        for _ in 0..20_000 {
            let deadline = self.replicas.iter().filter_map(Rig::deadline).min();
            let Some(next) = self
                .events
                .keys()
                .next()
                .map(|(ms, _)| *ms)
                .into_iter()
                .chain(deadline)
                .min()
            else {
                return;
            };
            self.ms = self.ms.max(next);
            self.replicas.iter_mut().for_each(|rig| rig.ms = self.ms);
            let seen = [0, 1].map(|replica| {
                (
                    self.replicas[replica].patches.len(),
                    BTreeSet::from_iter(self.replicas[replica].finished.keys().copied()),
                )
            });
            if let Some(event) = self
                .events
                .first_entry()
                .filter(|entry| entry.key().0 <= self.ms)
            {
                let event = event.remove();
                self.handle(event);
            }
            for (replica, (patches, finished)) in seen.into_iter().enumerate() {
                self.replicas[replica].poll();
                for (_, key, value) in self.replicas[replica].patches.split_at(patches).1.to_vec() {
                    self.after(
                        30,
                        Event::Patch {
                            replica,
                            key,
                            value,
                        },
                    );
                }
                for (id, report) in self.replicas[replica]
                    .finished
                    .iter()
                    .filter(|(id, _)| !finished.contains(id))
                {
                    self.judge(&self.pushes[self.notices[replica][id].0], report);
                }
            }
        }
        panic!("it never comes to rest");
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::MoveRef(commit) => self.history.push(commit),
            Event::Notice {
                replica,
                push,
                wait,
            } => {
                let notice = main(&self.pushes[push].before, &self.pushes[push].commit);
                let id = if wait {
                    self.replicas[replica].wait(notice)
                } else {
                    self.replicas[replica].notice(notice)
                };
                self.notices[replica].insert(id, (push, wait));
            }
            Event::Patch {
                replica,
                key,
                value,
            } => {
                // A call that fails may have landed all the same.
                let (lands, ok) = self
                    .rng
                    .choice([
                        (false, false),
                        (true, false),
                        (true, true),
                        (true, true),
                        (true, true),
                    ])
                    .unwrap();
                if lands {
                    self.store(&key, json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": value}}}));
                    self.enqueue(&key);
                }
                self.after(60, Event::Patched { replica, key, ok });
            }
            Event::Patched { replica, key, ok } => {
                let rig = &mut self.replicas[replica];
                rig.engine
                    .patched(&key, if ok { Ok(()) } else { failure(false) }, rig.now());
            }
            Event::Watch { replica, object } => {
                let rig = &mut self.replicas[replica];
                rig.engine.put(*object, rig.now());
            }
            Event::BeginPass(key) => self.pass(&key),
            Event::Write(key, status, last) => {
                let old = self.revision();
                self.applied.extend(
                    status["lastAppliedRevision"]
                        .as_str()
                        .map(|applied| (key.clone(), applied.to_owned())),
                );
                self.store(&key, json!({"status": status}));
                if self.revision() != old {
                    NAMES[1..]
                        .iter()
                        .for_each(|(kind, name)| self.enqueue(&super::key(*kind, name)));
                }
                if last && self.running.remove(&key) && self.queued.remove(&key) {
                    self.enqueue(&key);
                }
            }
        }
    }

    fn revision(&self) -> Value {
        self.objects[&key(GIT, "app")]["status"]["artifact"]["revision"].clone()
    }

    fn store(&mut self, key: &Key, patch: Value) {
        let manifest = with(self.objects.remove(key).unwrap(), patch);
        let object = Box::new(object(&manifest));
        self.objects.insert(key.clone(), manifest);
        for replica in 0..2 {
            self.watched[replica] = self.watched[replica].max(self.ms + self.rng.u64(..40));
            self.at(
                self.watched[replica],
                Event::Watch {
                    replica,
                    object: object.clone(),
                },
            );
        }
    }

    fn enqueue(&mut self, key: &Key) {
        if self.queued.insert(key.clone()) && !self.running.contains(key) {
            self.after(50, Event::BeginPass(key.clone()));
        }
    }

    /// One reconciliation, which reads its inputs now and writes its status in steps. `b` is never retried by Flux
    /// itself, so only our waking gets it through.
    fn pass(&mut self, key: &Key) {
        self.queued.remove(key);
        self.running.insert(key.clone());
        let ready = |status, reason| json!({"conditions": [{"type": "Ready", "status": status, "reason": reason}]});
        let (source, dependency) = (
            self.revision(),
            &self.objects[&super::key(KUSTOMIZATION, "a")]["status"],
        );
        let blocked = dependency["conditions"][0]["status"] != "True"
            || dependency["lastAppliedRevision"] != source;
        let running = with(
            ready("Unknown", ""),
            json!({"lastAttemptedRevision": source}),
        );
        let (mut writes, mut last) = match key.name() {
            "app" => (
                vec![ready("True", "")],
                json!({"artifact": {"revision": revision(self.history.last().unwrap())}}),
            ),
            "b" if blocked => (vec![ready("False", "DependencyNotReady")], json!({})),
            _ if is_broken(source.as_str().unwrap()) => {
                (vec![running, ready("False", "BuildFailed")], json!({}))
            }
            _ => (
                vec![running, ready("True", "")],
                json!({"lastAppliedRevision": source}),
            ),
        };
        last["lastHandledReconcileAt"] = self.objects[key]
            .pointer(TOKEN)
            .cloned()
            .unwrap_or_default();
        writes.push(last);
        let (mut ms, count) = (self.ms, writes.len());
        for (n, status) in writes.into_iter().enumerate() {
            let slow = n + 2 == count && self.rng.u8(..6) == 0;
            ms += self.rng.u64(1..if slow { 3000 } else { 60 });
            self.at(ms, Event::Write(key.clone(), status, n + 1 == count));
        }
    }

    /// Checks an outcome against what has really happened by now.
    fn judge(&self, push: &Pushed, report: &Report) {
        let since: Vec<String> = self
            .history
            .iter()
            .skip(push.place)
            .map(|commit| revision(commit))
            .collect();
        let is_live = |revision: &String| {
            ["a", "b"].iter().all(|name| {
                self.applied
                    .contains(&(key(KUSTOMIZATION, name), revision.clone()))
            })
        };
        let text =
            |revision: &Option<_>| serde_json::from_value::<String>(json!(revision)).unwrap();
        let truthful = match (report.outcome, report.why.as_ref().map(|why| &*why.reason)) {
            (Outcome::Applied, _) => is_live(&revision(&push.commit)),
            (Outcome::Superseded, _) => report.targets.iter().all(|target| {
                let at = text(&target.revision);
                let really = target.key.kind == GIT
                    || self.applied.contains(&(target.key.clone(), at.clone()));
                really && (since.contains(&at) || at == revision(&push.commit))
            }),
            (Outcome::Failed, Some("BuildFailed" | "DependencyNotReady")) => {
                let at = text(&report.targets[0].revision);
                is_broken(&at) && (since.contains(&at) || at == revision(&push.commit))
            }
            // Without evidence of what came after it, an overtaken commit is not seen either.
            (Outcome::Failed, Some("CommitNotSeen")) => !push.landed || since.len() > 1,
            (outcome, _) => outcome == Outcome::Merged,
        };
        assert!(
            truthful,
            "{}..{} at {} ms, of {:?}: {report:?}",
            push.before, push.commit, self.ms, self.history
        );
    }
}

fn is_broken(revision: &str) -> bool {
    revision.contains(":f")
}

#[test]
fn every_push_ends_the_last_is_fetched_no_wait_lies_and_requests_stay_bounded() {
    cases(|rng| {
        let mut world = World::new(rng);
        let tip = revision(&world.plan());
        world.run();
        assert_eq!(world.revision(), tip);
        assert!(
            is_broken(&tip)
                || world.objects[&key(KUSTOMIZATION, "b")]["status"]["lastAppliedRevision"] == tip
        );
        for (rig, notices) in world.replicas.iter().zip(&world.notices) {
            assert_eq!(
                Vec::from_iter(rig.finished.keys()),
                Vec::from_iter(notices.keys())
            );
            for (id, _) in notices.iter().filter(|(_, (_, waits))| *waits) {
                assert_eq!(rig.answers[id].1, rig.finished[id]);
            }
            // A commit that never comes takes twelve requests, and two of five calls fail.
            assert!(
                rig.patches.len() <= 40 * notices.len(),
                "{} patches for {} notices",
                rig.patches.len(),
                notices.len()
            );
            assert_eq!((rig.engine.open_pushes(), rig.engine.queue_depth()), (0, 0));
        }
    });
}
