//! One push to a source with many Kustomizations, whose statuses are scripted.

use crate::{
    DEBOUNCE, builds, caps,
    fleet::fill,
    lab::{Bridge, Cluster, pause, until},
    millis,
    script::{Changes, Repository, Script},
    size,
    table::{Row, Target, Who},
    usage::{self, mebibytes},
    waiter::{Verdict, Waiter},
};
use serde_json::{Value, json};
use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

/// Other repositories. They take turns, so that the debounce delays none of their pushes.
const NEIGHBOURS: usize = 15;
const DEAF_WAITERS: usize = 100;
const CHOOSY_WAITERS: usize = 100;

pub struct Wide {
    script: Arc<Script>,
    large: Repository,
    /// With a tenth of the Kustomizations.
    small: Repository,
    neighbours: Vec<Repository>,
}

/// A push with many waiters.
struct Crowded {
    last_status: Instant,
    verdicts: Vec<Verdict>,
}

impl Wide {
    pub fn new() -> Self {
        let count = size(1000, 100);
        let large = Repository::new("large", 0, count);
        let small = Repository::new("small", 0, count / 10);
        let neighbour = |index| Repository::new("neighbours", index, 1);
        let neighbours: Vec<Repository> = (0..NEIGHBOURS).map(neighbour).collect();

        let all = || neighbours.iter().chain([&large, &small]);
        let sources: Vec<Value> = all().map(|it| it.source.source()).collect();
        let kustomizations: Vec<Value> = all().flat_map(Repository::kustomizations).collect();
        let cluster = Cluster::with_crds();
        fill(&cluster, &sources);
        fill(&cluster, &kustomizations);
        Self {
            script: Script::start(cluster),
            large,
            small,
            neighbours,
        }
    }

    pub fn measure(mut self) -> Vec<Row> {
        let mut rows = self.all_waiters();
        rows.push(self.cpu_of_a_push());
        rows.extend(self.neighbours());
        rows.extend(self.deaf_waiters());
        rows.push(self.choosy_waiters());
        rows
    }

    /// A new process that watches these namespaces.
    fn bridge(&self, build: Who, namespaces: &[&str]) -> Bridge {
        let bridge = builds::bridge(build, &self.script.cluster.kubeconfig, namespaces);
        usage::until_settled(&bridge.process);
        bridge
    }

    fn all_waiters(&mut self) -> Vec<Row> {
        let work = format!(
            "{} Kustomizations on one source, {} waiters: last status to last answer",
            self.large.apps.len(),
            caps::WAITERS
        );
        let mut delay = Row::new(work, "ms", Target::AtMost(1000.0));
        let mut wrong = Row::new("… not answered `applied`", "waiters", Target::AtMost(0.0));
        let mut peak = Row::new("… peak resident memory", "MiB", Target::AtMost(24.0));
        let mut cpu = Row::new("… CPU", "ms", Target::None);
        for build in (0..size(3, 1)).flat_map(Who::builds) {
            let bridge = self.bridge(build, &["large"]);
            let before = usage::cpu(&bridge.process);
            let push = crowded(&self.script, &mut self.large, &bridge, caps::WAITERS);
            let last_answer = push.verdicts.iter().map(|it| it.time).max().unwrap();
            delay[build].push(millis(last_answer - push.last_status));
            wrong[build].push(push.verdicts.iter().filter(|it| !it.is_applied()).count() as f64);
            peak[build].push(mebibytes(&bridge.process, "VmHWM"));
            cpu[build].push(millis(usage::cpu(&bridge.process) - before));
        }
        vec![delay, wrong, peak, cpu]
    }

    fn cpu_of_a_push(&mut self) -> Row {
        let bridge = self.bridge(Who::Fluxhook, &["small"]);
        let at_small = cpu_samples(&self.script, &mut self.small, &bridge);
        drop(bridge);
        let bridge = self.bridge(Who::Fluxhook, &["large"]);
        let at_large = cpu_samples(&self.script, &mut self.large, &bridge);

        let work = format!(
            "CPU for one push to {} Kustomizations, one waiter",
            self.large.apps.len()
        );
        let setting = format!("at {}", self.small.apps.len());
        Row::new(work, "ms", Target::TimesOwn(15.0, setting, at_small)).with_ours(at_large)
    }

    fn neighbours(&mut self) -> Vec<Row> {
        let bridge = self.bridge(Who::Fluxhook, &["large", "neighbours"]);
        let script = &self.script;
        let mut turn = 0;
        let mut next_wait = || {
            thread::sleep(DEBOUNCE / NEIGHBOURS as u32);
            turn += 1;
            millis(wait(
                script,
                &mut self.neighbours[turn % NEIGHBOURS],
                &bridge,
            ))
        };
        // The first opens connections.
        next_wait();
        let alone = (0..2 * NEIGHBOURS).map(|_| next_wait()).collect();

        let mut during = Vec::new();
        thread::scope(|scope| {
            // One place is left for the neighbour.
            let rollout = || crowded(script, &mut self.large, &bridge, caps::WAITERS - 1);
            let rollout = scope.spawn(rollout);
            while !rollout.is_finished() {
                during.push(next_wait());
            }
        });
        let slowest = during.iter().copied().reduce(f64::max);
        let work = format!(
            "another repository's wait during that push, which has {} waiters",
            caps::WAITERS - 1
        );
        vec![
            Row::new(work, "ms", Target::AboveOwn(100.0, "alone".into(), alone)).with_ours(during),
            Row::new("… the slowest of them", "ms", Target::None).with_ours(slowest),
        ]
    }

    /// No two have the same selection, so none shares its verdict.
    fn choosy_waiters(&mut self) -> Row {
        let bridge = self.bridge(Who::Fluxhook, &["large"]);
        let names = Vec::from_iter(self.large.apps.iter().map(|app| app.name.clone()));
        let push = self.script.push(&mut self.large);
        let mut readers = Vec::new();
        for name in names.iter().take(CHOOSY_WAITERS) {
            let mut notice = push.notice.clone();
            notice["only"] = json!(["large/*", name]);
            let waiter = Waiter::start(&bridge, &notice);
            readers.push(thread::spawn(|| waiter.verdict().expect_applied()));
        }
        self.script.apply(&push, Changes::All);
        for reader in readers {
            reader.join().unwrap();
        }
        let work = format!(
            "that push with {CHOOSY_WAITERS} waiters, each with an `only` of its own: peak \
             resident memory"
        );
        let peak = mebibytes(&bridge.process, "VmHWM");
        Row::new(work, "MiB", Target::AtMost(24.0)).with_ours([peak])
    }

    fn deaf_waiters(&mut self) -> Vec<Row> {
        let bridge = self.bridge(Who::Fluxhook, &["large"]);
        let push = self.script.push(&mut self.large);
        let waiter = |_| Waiter::start_deaf(&bridge, &push.notice);
        let _waiters: Vec<Waiter> = (0..DEAF_WAITERS).map(waiter).collect();
        let mut queued: f64 = 0.0;
        thread::scope(|scope| {
            let script = &self.script;
            let rollout = scope.spawn(move || script.apply(&push, Changes::All));
            while !rollout.is_finished() {
                pause(250);
                queued = queued.max(usage::send_queues(bridge.port));
            }
        });
        until("the rollout to end", || {
            bridge.metric("open_rollouts") == 0.0
        });
        usage::until_settled(&bridge.process);
        queued = queued.max(usage::send_queues(bridge.port));

        let total = mebibytes(&bridge.process, "VmHWM") + queued;
        let work = format!(
            "that push with {DEAF_WAITERS} waiters who read nothing: peak resident memory plus \
             send buffers"
        );
        vec![
            Row::new(work, "MiB", Target::AtMost(48.0)).with_ours([total]),
            Row::new("… the send buffers", "MiB", Target::None).with_ours([queued]),
        ]
    }
}

/// From the notice to the verdict.
fn wait(script: &Script, repository: &mut Repository, bridge: &Bridge) -> Duration {
    let push = script.push(repository);
    let started = Instant::now();
    let waiter = Waiter::start(bridge, &push.notice);
    script.apply(&push, Changes::All);
    waiter.verdict().expect_applied().time - started
}

/// Every waiter sends the same notice, and reads in a thread of its own.
fn crowded(
    script: &Script,
    repository: &mut Repository,
    bridge: &Bridge,
    waiters: usize,
) -> Crowded {
    let push = script.push(repository);
    let mut readers = Vec::new();
    for _ in 0..waiters {
        let waiter = Waiter::start(bridge, &push.notice);
        readers.push(thread::spawn(|| waiter.verdict()));
    }
    let last_status = script.apply(&push, Changes::All);
    let verdicts = readers.into_iter().map(|it| it.join().unwrap()).collect();
    Crowded {
        last_status,
        verdicts,
    }
}

/// In ms, for each of a few pushes.
fn cpu_samples(script: &Script, repository: &mut Repository, bridge: &Bridge) -> Vec<f64> {
    let mut samples = Vec::new();
    for _ in 0..size(3, 1) {
        let before = usage::cpu(&bridge.process);
        let mut push = crowded(script, repository, bridge, 1);
        push.verdicts.remove(0).expect_applied();
        // Its Event is written after the answer.
        thread::sleep(DEBOUNCE);
        samples.push(millis(usage::cpu(&bridge.process) - before));
    }
    samples
}
