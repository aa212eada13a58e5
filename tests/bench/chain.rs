//! From a push to the last Kustomization of a `dependsOn` chain being applied, with the real Flux.
//!
//! Every clock starts when `git push` has returned, and stops when a watch shows the last level applied.

use crate::{
    DEBOUNCE, floor,
    lab::{Cluster, GIT, KUSTOMIZATION, Repo, Scene, ready},
    notice::{self, Connection, Hook},
    progress,
    receiver::Receiver,
    size, sleep_until,
    table::{Row, Target, Who},
    watch::Watch,
};
use serde_json::json;
use std::{
    sync::mpsc::{self, RecvTimeoutError::Timeout},
    thread,
    time::{Duration, Instant},
};

const LEVELS: [&str; 4] = ["crds", "operators", "databases", "apps"];
/// Twice what a polling period and Flux's own 30 s for each dependency add up to.
const LONGEST: Duration = Duration::from_secs(240);
/// Between the starts of the slow chains, so that their few moments of work do not queue behind each other.
const STAGGER: Duration = Duration::from_millis(1300);

struct Chain<'c> {
    scene: Scene<'c>,
    repo: Repo,
    levels: &'static [&'static str],
}

/// A push on its way.
struct Rollout {
    commit: String,
    watch: Watch,
    started: Instant,
}

impl<'c> Chain<'c> {
    fn new(cluster: &'c Cluster, levels: &'static [&'static str]) -> Self {
        let scene = Scene::inside(cluster, "chain");
        let repo = scene.app(levels);
        for pair in levels.windows(2) {
            scene.edit(pair[1], json!({"dependsOn": [{"name": pair[0]}]}));
        }
        Self {
            scene,
            repo,
            levels,
        }
    }

    /// Pushes a change to every level, and tells the hook if there is one.
    fn push(&self, hook: Option<&Hook>) -> Rollout {
        let before = self.repo.head();
        let commit = self
            .scene
            .change(&self.repo, self.levels, &format!("after {before}"));
        let notice = hook.map(|hook| {
            (
                Connection::warm(hook),
                hook.signed(notice::moved("app", &before, &commit)),
            )
        });
        let watch = Watch::start(self.scene.cluster, KUSTOMIZATION, &self.scene.namespace);
        self.repo.push(&[]);
        let started = Instant::now();
        if let Some((mut connection, request)) = notice {
            connection.post(&request);
        }
        Rollout {
            commit,
            watch,
            started,
        }
    }

    /// The seconds that it took. `unblocked` hears of a level each time that the one before it turns applied.
    fn follow(&self, rollout: &Rollout, unblocked: impl Fn(&str)) -> f64 {
        let mut applied = vec![false; self.levels.len()];
        loop {
            let left = LONGEST.saturating_sub(rollout.started.elapsed());
            let (time, object) = rollout
                .watch
                .next_within(left)
                .expect("the chain was not applied");
            let level = self
                .levels
                .iter()
                .position(|name| object["metadata"]["name"] == *name)
                .unwrap();
            let revision = object["status"]["lastAppliedRevision"]
                .as_str()
                .unwrap_or_default();
            let is_applied =
                revision.ends_with(&rollout.commit) && ready(&object)["status"] == "True";
            if !std::mem::replace(&mut applied[level], is_applied) && is_applied {
                match self.levels.get(level + 1) {
                    None => return (time - rollout.started).as_secs_f64(),
                    Some(next) if !applied[level + 1] => unblocked(next),
                    Some(_) => {}
                }
            }
        }
    }

    fn annotate(&self, kind: &str, name: &str) {
        floor::annotate(
            &self.scene.cluster.client,
            kind,
            &self.scene.namespace,
            name,
        );
    }

    fn by_hook(&self, hook: &Hook) -> f64 {
        self.follow(&self.push(Some(hook)), |_| {})
    }

    /// The new revision wakes the first level; a patch would only give it a second pass.
    fn by_floor(&self) -> f64 {
        let rollout = self.push(None);
        self.annotate(GIT, "app");
        self.follow(&rollout, |level| self.annotate(KUSTOMIZATION, level))
    }

    /// For a push that comes this long before the next poll: seconds until applied, and ms until annotated.
    fn by_polling(&self, first: Duration) -> (f64, f64) {
        let sources = Watch::start(self.scene.cluster, GIT, &self.scene.namespace);
        let rollout = self.push(None);
        let mut next = rollout.started + first;
        let applied = thread::scope(|scope| {
            let (_running, stopped) = mpsc::channel::<()>();
            scope.spawn(move || {
                while stopped.recv_timeout(next.saturating_duration_since(Instant::now()))
                    == Err(Timeout)
                {
                    self.annotate(GIT, "app");
                    self.annotate(KUSTOMIZATION, self.levels[0]);
                    next += floor::polling_period();
                }
            });
            self.follow(&rollout, |_| {})
        });
        (
            applied,
            crate::millis(sources.annotation().0 - rollout.started),
        )
    }
}

/// The contenders that leave `dependsOn` to Flux's own timer.
#[derive(Default)]
pub struct Slow {
    receiver: Vec<f64>,
    polling: Vec<f64>,
    /// From each push to the poll that annotated its source, in ms.
    pub until_polled: Vec<f64>,
}

/// One push each to independent chains, side by side.
pub fn slow() -> Slow {
    let cluster = Cluster::with_crds().with_flux();
    let receiver = Receiver::start(&cluster);
    let count = size(5, 2);
    let chain = || Chain::new(&cluster, &LEVELS[..size(4, 2)]);
    let polled: Vec<Chain> = (0..count).map(|_| chain()).collect();
    let hooked = |receiver: &Receiver| {
        let chain = chain();
        (receiver.hook(&chain.scene.namespace, "app"), chain)
    };
    let hooked: Vec<_> = (0..count)
        .filter_map(|_| receiver.as_ref().map(hooked))
        .collect();

    progress("in the background: the chains of polling and the Receiver");
    let started = Instant::now();
    let slow = thread::scope(|scope| {
        let (mut polls, mut hooks) = (Vec::new(), Vec::new());
        for (index, chain) in (0..).zip(&polled) {
            sleep_until(started + STAGGER * index);
            let phase = (f64::from(count - index) - 0.5) / f64::from(count);
            polls.push(
                scope.spawn(move || chain.by_polling(floor::polling_period().mul_f64(phase))),
            );
        }
        for (index, (hook, chain)) in (count..).zip(&hooked) {
            sleep_until(started + STAGGER * index);
            hooks.push(scope.spawn(|| chain.by_hook(hook)));
        }
        let (polling, until_polled) = polls
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .unzip();
        Slow {
            receiver: hooks
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect(),
            polling,
            until_polled,
        }
    });
    progress("the chains of polling and the Receiver are applied");
    slow
}

/// fluxhook and the floor take turns on one chain.
pub fn measure(slow: &Slow) -> Vec<Row> {
    let cluster = Cluster::with_crds().with_flux();
    let chain = Chain::new(&cluster, &LEVELS);
    let bridge = chain.scene.bridge();
    let mut row = Row::new(
        "push to applied, `dependsOn` chain of four, real Flux",
        "s",
        Target::TimesFloor(1.3),
    );
    for round in 0..=size(15, 3) {
        for who in Who::turns(round)
            .into_iter()
            .filter(|who| *who != Who::Receiver)
        {
            thread::sleep(DEBOUNCE);
            let seconds = if who == Who::Floor {
                chain.by_floor()
            } else {
                chain.by_hook(&Hook::of(&bridge))
            };
            // The first round opens the connections to the API server.
            row[who].extend((round > 0).then_some(seconds));
        }
    }
    vec![
        row.with(Who::Polling, slow.polling.clone())
            .with(Who::Receiver, slow.receiver.clone()),
    ]
}
