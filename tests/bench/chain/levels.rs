//! One chain in a namespace of its own, and the ways to get a push through it.
//!
//! Every clock starts when `git push` has returned, and stops when a watch shows the last level
//! applied.

use crate::{
    floor,
    lab::{
        Cluster, GIT, KUSTOMIZATION, Manifest, Platform, RELEASE, Registry, Repo, Scene, Watch,
        ready,
    },
    millis,
    notice::{self, Connection, Hook},
};
use serde_json::{Value, json};
use std::{
    sync::mpsc::{self, RecvTimeoutError::Timeout},
    thread,
    time::{Duration, Instant},
};

/// In the order of the alphabet too, in which one Kustomization applies releases. Otherwise a
/// release could start before the one that it depends on is changed.
pub const LEVELS: [&str; 4] = ["crds", "operators", "stores", "web"];
/// Twice what a polling period and Flux's own 30 s for each dependency add up to.
const LONGEST: Duration = Duration::from_secs(240);

/// What each level is.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Kustomization,
    Release,
}

impl Link {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Kustomization => KUSTOMIZATION,
            Self::Release => RELEASE,
        }
    }
}

pub struct Chain<'c> {
    pub scene: Scene<'c>,
    /// Named as its source is.
    pub repo: Repo,
    link: Link,
    levels: &'static [&'static str],
    _registry: Option<Registry>,
}

/// A push on its way.
struct Rollout {
    commit: String,
    /// What it gives every level.
    value: String,
    watch: Watch,
    started: Instant,
}

pub struct Polled {
    pub seconds_until_applied: f64,
    pub millis_until_annotated: f64,
}

impl<'c> Chain<'c> {
    /// The levels get their `dependsOn` only once they are applied, which saves Flux's waits.
    pub fn new(cluster: &'c Cluster, link: Link, levels: &'static [&'static str]) -> Self {
        let scene = Scene::inside(cluster, "chain");
        match link {
            Link::Kustomization => Self::of_kustomizations(scene, levels),
            Link::Release => Self::of_releases(scene, levels),
        }
    }

    fn of_kustomizations(scene: Scene<'c>, levels: &'static [&'static str]) -> Self {
        let repo = scene.app(levels);
        for pair in levels.windows(2) {
            scene.edit(pair[1], json!({"dependsOn": [{"name": pair[0]}]}));
        }
        Self {
            scene,
            repo,
            link: Link::Kustomization,
            levels,
            _registry: None,
        }
    }

    fn of_releases(scene: Scene<'c>, levels: &'static [&'static str]) -> Self {
        let platform = Platform::on(scene);
        for level in levels {
            platform.put_app(level);
        }
        platform.deploy();
        let chain = Self {
            scene: platform.scene,
            repo: platform.repo,
            link: Link::Release,
            levels,
            _registry: Some(platform.registry),
        };
        // This push adds `dependsOn`.
        chain.by_floor();
        chain
    }

    /// Returns the seconds that it took.
    pub fn by_hook(&self, hook: &Hook) -> f64 {
        self.follow(&self.push(Some(hook)), |_| {})
    }

    /// The new revision wakes the first level; a patch would only give it a second pass.
    pub fn by_floor(&self) -> f64 {
        let rollout = self.push(None);
        self.annotate(GIT, &self.repo.name);
        self.follow(&rollout, |level| self.annotate(self.link.kind(), level))
    }

    /// For a push that comes this long before the next poll.
    pub fn by_polling(&self, first: Duration) -> Polled {
        let sources = Watch::start(self.scene.cluster, GIT, &self.scene.namespace);
        let rollout = self.push(None);
        let first = rollout.started + first;
        let seconds_until_applied = thread::scope(|scope| {
            let (_running, stopped) = mpsc::channel();
            scope.spawn(move || self.poll(first, &stopped));
            self.follow(&rollout, |_| {})
        });
        let (annotated, _) = sources.annotation();
        Polled {
            seconds_until_applied,
            millis_until_annotated: millis(annotated - rollout.started),
        }
    }

    fn poll(&self, mut next: Instant, stopped: &mpsc::Receiver<()>) {
        while stopped.recv_timeout(next.saturating_duration_since(Instant::now())) == Err(Timeout) {
            self.annotate(GIT, &self.repo.name);
            self.annotate(self.link.kind(), self.levels[0]);
            next += floor::polling_period();
        }
    }

    /// Pushes a change to every level, and tells the hook if there is one.
    fn push(&self, hook: Option<&Hook>) -> Rollout {
        let before = self.repo.head();
        let value = format!("after {before}");
        let commit = self.commit(&value);
        let notice = notice::moved(&self.repo.name, &before, &commit);
        let prepared = hook.map(|hook| (Connection::warm(hook), hook.signed(notice)));
        let watch = Watch::start(self.scene.cluster, self.link.kind(), &self.scene.namespace);
        self.repo.push(&[]);
        let started = Instant::now();
        if let Some((mut connection, request)) = prepared {
            connection.post(&request);
        }
        Rollout {
            commit,
            value,
            watch,
            started,
        }
    }

    fn commit(&self, value: &str) -> String {
        if self.link == Link::Kustomization {
            return self.scene.change(&self.repo, self.levels, value);
        }
        for (index, name) in self.levels.iter().enumerate() {
            let mut release =
                Manifest::release_from_oci(name, name).values(json!({"value": value}));
            if index > 0 {
                release = release.depends_on(self.levels[index - 1]);
            }
            self.repo.put("apps", &release);
        }
        self.repo.commit(&[])
    }

    /// The seconds that it took. `unblocked` hears of a level each time that the one before it
    /// turns applied.
    fn follow(&self, rollout: &Rollout, unblocked: impl Fn(&str)) -> f64 {
        let mut applied = vec![false; self.levels.len()];
        loop {
            let left = LONGEST.saturating_sub(rollout.started.elapsed());
            let next = rollout.watch.next_within(left);
            let (time, object) = next.expect("the chain was not applied");
            let name = &object["metadata"]["name"];
            let level = self.levels.iter().position(|it| name == it).unwrap();
            let was_applied = applied[level];
            applied[level] = self.is_applied(&object, rollout);
            if was_applied || !applied[level] {
                continue;
            }
            match self.levels.get(level + 1) {
                None => return (time - rollout.started).as_secs_f64(),
                Some(next) if !applied[level + 1] => unblocked(next),
                Some(_) => {}
            }
        }
    }

    fn is_applied(&self, object: &Value, rollout: &Rollout) -> bool {
        let status = &object["status"];
        let has_the_push = match self.link {
            Link::Kustomization => {
                let revision = status["lastAppliedRevision"].as_str().unwrap_or_default();
                revision.ends_with(&rollout.commit)
            }
            Link::Release => {
                object["spec"]["values"]["value"] == rollout.value
                    && status["observedGeneration"] == object["metadata"]["generation"]
            }
        };
        has_the_push && ready(object)["status"] == "True"
    }

    fn annotate(&self, kind: &str, name: &str) {
        floor::annotate(
            &self.scene.cluster.client,
            kind,
            &self.scene.namespace,
            name,
        );
    }
}
