//! What people do in one run.

use super::world::Event;
use fastrand::Rng;

/// What goes wrong in a run, beside failing calls and lagging watches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    /// Flux reads a mirror that gets each commit up to 8 s late.
    LaggingMirror,
    /// Someone edits the spec of `a`.
    SpecEdit,
    /// Someone points `twin` at another branch.
    Repointing,
    /// Someone deletes `c`.
    Deletion,
    /// Someone suspends `b`.
    Suspension,
    /// A watch breaks, and its kind is listed again.
    Relist,
    Restart,
    /// The source's controller is replaced, and fetches again.
    LostArtifact,
}

/// Where the release has its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    Inline,
    ConfigMap,
    Secret,
}

const HAZARDS: [Hazard; 8] = [
    Hazard::LaggingMirror,
    Hazard::SpecEdit,
    Hazard::Repointing,
    Hazard::Deletion,
    Hazard::Suspension,
    Hazard::Relist,
    Hazard::Restart,
    Hazard::LostArtifact,
];

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub id: String,
    pub builds: bool,
    /// The release's values. Those that start with `bad` stall it.
    pub values: String,
}

#[derive(Debug)]
pub struct Pushed {
    pub repository: &'static str,
    pub before: Commit,
    pub commit: Commit,
    /// Where the ref's history stood once this push had landed, or would have.
    pub place: usize,
    pub landed: bool,
    /// When the ref moved.
    pub ms: u64,
}

pub struct Script {
    pub hazards: Vec<Hazard>,
    pub values: Values,
    /// `a` waits for the release to be healthy.
    pub checks_health: bool,
    pub pushes: Vec<Pushed>,
    pub events: Vec<(u64, Event)>,
}

impl Commit {
    pub fn first() -> Self {
        Self {
            id: "a".into(),
            builds: true,
            values: "first".into(),
        }
    }

    pub fn is_bad(&self) -> bool {
        self.values.starts_with("bad")
    }

    fn child(&self, number: usize, rng: &mut Rng) -> Self {
        let values = match rng.u8(..6) {
            0 => format!("bad-{number}"),
            1 | 2 => format!("good-{number}"),
            _ => self.values.clone(),
        };
        Self {
            id: format!("c{number}"),
            builds: rng.u8(..6) > 0,
            values,
        }
    }
}

impl Script {
    pub fn new(rng: &mut Rng) -> Self {
        let hazards = HAZARDS.into_iter().filter(|_| rng.u8(..4) == 0).collect();
        let mut script = Self {
            hazards,
            values: rng
                .choice([Values::Inline, Values::ConfigMap, Values::Secret])
                .unwrap(),
            checks_health: rng.u8(..3) == 0,
            pushes: Vec::new(),
            events: Vec::new(),
        };
        let end = script.push_to("app", rng.usize(1..6), rng);
        script.push_to("lib", rng.usize(..3) / 2, rng);
        for hazard in script.hazards.clone() {
            script
                .events
                .push((rng.u64(..end + 3000), Event::Meddle(hazard)));
        }
        script
    }

    pub fn has(&self, hazard: Hazard) -> bool {
        self.hazards.contains(&hazard)
    }

    /// Returns the time of the last push.
    fn push_to(&mut self, repository: &'static str, count: usize, rng: &mut Rng) -> u64 {
        let mut ms = 2000;
        let mut tips = vec![Commit::first()];
        for _ in 0..count {
            let push = self.pushes.len();
            let before = tips[tips.len() - 1].clone();
            let is_early = rng.bool();
            let old = tips[rng.usize(..tips.len())].clone();
            let is_forced = old != before && rng.u8(..4) == 0;
            let commit = if is_forced {
                old
            } else {
                before.child(push, rng)
            };
            // Git turns down a forbidden force push before any hook runs, so only new commits are
            // announced in vain.
            let landed = !is_early || is_forced || rng.u8(..6) > 0;
            let gap = rng.choice([50, 500, 5000, 40_000]).unwrap();
            let announced = ms + rng.u64(1..gap);
            ms = if is_early {
                announced + rng.u64(1..2000)
            } else {
                announced
            };
            let place = tips.len();
            self.pushes.push(Pushed {
                repository,
                before,
                commit: commit.clone(),
                place,
                landed,
                ms,
            });
            if landed {
                self.events
                    .push((ms, Event::MoveRef(repository, commit.clone())));
                tips.push(commit);
            }
            // Notices that follow their push are late, so out of order. Any may come twice.
            for copy in 0..rng.choice([1, 1, 2]).unwrap() {
                let time = if is_early && copy == 0 {
                    announced
                } else {
                    ms + rng.u64(1..4000)
                };
                let notice = Event::Notice {
                    replica: rng.usize(..2),
                    push,
                    waits: rng.bool(),
                    is_narrow: repository == "app" && rng.u8(..4) == 0,
                };
                self.events.push((time, notice));
            }
        }
        ms
    }
}
