//! What happens to one repository. It follows from the seed alone, never from a verdict.

use crate::model::{App, Flaw, Kind, Part, Tree, Version};
use fastrand::Rng;
use std::{collections::BTreeMap, ops::Range, time::Duration};

const FEWEST_APPS: usize = 6;
const MOST_APPS: usize = 14;
/// The commits in a stream, which come faster than Flux takes them.
const STREAM: u64 = 8;

/// Pushes that may overlap. The next round begins when each has its verdict.
pub struct Round {
    /// How long each call to the registry and the chart index takes.
    pub delay: Duration,
    /// Which of the replicas gets the notices, if there are two.
    pub replica: usize,
    pub pushes: Vec<Push>,
    /// An app that a second wait for the one push names in `only`.
    pub only: Option<String>,
    pub rerun: Option<Rerun>,
    pub ending: Ending,
}

/// What comes between a round's last verdict and the next round.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Nothing,
    /// Flux comes to rest.
    Rest,
    /// And then every way of asking must give the same answer.
    Comparison,
    /// The same, after source-controller has been replaced.
    NewSourceController,
}

pub struct Push {
    pub tree: Tree,
    /// Until the restart, if there is one, or else the next push.
    pub pause: Duration,
    pub restart: Option<Stop>,
}

/// How the bridge is ended before it starts again.
#[derive(Clone, Copy)]
pub enum Stop {
    Terminate,
    Kill,
}

/// A notice that is sent again when the round is over.
#[derive(Clone, Copy, PartialEq)]
pub enum Rerun {
    Last,
    LastAfterRestart,
    /// Of the commit before the last.
    Previous,
}

pub struct Script {
    rng: Rng,
    kinds: Vec<Kind>,
    tree: Tree,
    last_number: u32,
    /// For each part, the last sound version before its present one.
    replaced: BTreeMap<(String, Part), Version>,
}

impl Script {
    /// Starts with one sound app of each kind.
    pub fn new(seed: u64, kinds: &[Kind]) -> Self {
        let mut script = Self {
            rng: Rng::with_seed(seed),
            kinds: kinds.to_vec(),
            tree: Tree::default(),
            last_number: 0,
            replaced: BTreeMap::new(),
        };
        for kind in kinds {
            script.add(*kind, None);
        }
        script
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// A round of at most this many verdicts.
    pub fn round(&mut self, most: u64) -> Round {
        let before = self.tree.clone();
        let pushes = match self.rng.u8(..100) {
            0..2 if most >= STREAM => self.stream(),
            2..8 if most >= 2 => self.fix_in_mid_upgrade(),
            8..14 => self.move_a_release(),
            14..74 => self.pushes(1),
            74..92 => self.pushes(most.min(2)),
            _ => self.pushes(most.min(3)),
        };
        let mut count = pushes.len() as u64;
        let changes = self.tree.changes(&before).into_iter();
        let mut changed = changes.map(|(name, _)| name.to_owned());
        let mut only = changed.find(|name| self.tree.app(name).is_some());
        if count > 1 || count == most || !self.chance(25) {
            only = None;
        }
        count += u64::from(only.is_some());
        let delay = if self.chance(35) {
            self.rng.u64(50..400)
        } else {
            0
        };
        let rerun = match self.rng.u8(..100) {
            _ if count == most => None,
            0..7 => Some(Rerun::Last),
            7..15 => Some(Rerun::LastAfterRestart),
            15..20 => Some(Rerun::Previous),
            _ => None,
        };
        let ending = match self.rng.u8(..100) {
            0..2 => Ending::NewSourceController,
            2..20 => Ending::Comparison,
            20..50 => Ending::Rest,
            _ => Ending::Nothing,
        };
        Round {
            delay: Duration::from_millis(delay),
            replica: self.rng.usize(..2),
            pushes,
            only,
            rerun,
            ending,
        }
    }

    fn pushes(&mut self, count: u64) -> Vec<Push> {
        (0..count).map(|_| self.push()).collect()
    }

    fn stream(&mut self) -> Vec<Push> {
        let push = |_| {
            if let Some(name) = self.any_app(|app| !app.has_flaw())
                && self.chance(60)
            {
                self.renew(&name, Part::Value);
            }
            self.present_tree(0..200)
        };
        (0..STREAM).map(push).collect()
    }

    /// The second push mends the first, while Helm still waits for that.
    fn fix_in_mid_upgrade(&mut self) -> Vec<Push> {
        let can_hang = |app: &App| app.kind.flaws(Part::Value).contains(&Flaw::Unhealthy);
        let Some(name) = self.any_app(can_hang) else {
            return self.pushes(2);
        };
        let mut version = self.new_version();
        version.flaw = Some(Flaw::Unhealthy);
        self.set(&name, Part::Value, version);
        let broken = self.present_tree(1000..2500);
        self.mend(&name, Part::Value);
        vec![broken, self.present_tree(0..1)]
    }

    /// Into a Kustomization of its own, or back. The old owner may prune it after the new one has
    /// applied it.
    fn move_a_release(&mut self) -> Vec<Push> {
        let is_free =
            |app: &App| app.kind == Kind::OciRelease && !app.has_flaw() && app.depends_on.is_none();
        let Some(name) = self.any_app(is_free) else {
            return self.pushes(1);
        };
        self.tree.0.get_mut(&name).unwrap().has_moved ^= true;
        vec![self.present_tree(0..1)]
    }

    fn present_tree(&mut self, pause: Range<u64>) -> Push {
        Push {
            tree: self.tree.clone(),
            pause: Duration::from_millis(self.rng.u64(pause)),
            restart: None,
        }
    }

    fn push(&mut self) -> Push {
        self.edit();
        if self.chance(20) {
            self.edit();
        }
        let restart = match self.rng.u8(..100) {
            0..5 => Some(Stop::Terminate),
            5..10 => Some(Stop::Kill),
            _ => None,
        };
        Push {
            restart,
            ..self.present_tree(0..1500)
        }
    }

    fn edit(&mut self) {
        if let Some((name, part)) = self.flaw_to_mend() {
            return self.mend(&name, part);
        }
        let wants_pods = self.chance(20);
        let name = self.any_app(|app| wants_pods && app.kind.has_pods());
        let name = name.or_else(|| self.any_app(|_| true)).unwrap();
        let part = self.any_part(&name);
        match self.rng.u8(..100) {
            0..34 => self.renew(&name, part),
            34..40 => {
                for part in self.tree.0[&name].kind.parts() {
                    self.renew(&name, *part);
                }
            }
            40..46 => self.revert(&name, part),
            46..68 => self.spoil(&name, part),
            68..78 => self.grow(),
            78..90 => self.shrink(),
            // Only the README changes.
            _ => {}
        }
    }

    /// A flaw that fails every commit is mended sooner, or few verdicts would be successes.
    fn flaw_to_mend(&mut self) -> Option<(String, Part)> {
        let name = match self.any_app(App::fails_every_commit) {
            Some(name) if self.chance(75) => name,
            _ if self.chance(35) => self.any_app(App::has_flaw)?,
            _ => return None,
        };
        let app = &self.tree.0[&name];
        let part = *app.parts.keys().rfind(|part| app.flaw(**part).is_some())?;
        Some((name, part))
    }

    fn mend(&mut self, name: &str, part: Part) {
        if self.chance(40) {
            self.revert(name, part);
        } else {
            self.renew(name, part);
        }
    }

    fn renew(&mut self, name: &str, part: Part) {
        let version = self.new_version();
        self.set(name, part, version);
    }

    fn revert(&mut self, name: &str, part: Part) {
        match self.replaced.get(&(name.to_owned(), part)) {
            Some(version) => self.set(name, part, *version),
            None => self.renew(name, part),
        }
    }

    fn spoil(&mut self, name: &str, part: Part) {
        let mut version = self.new_version();
        let app = &self.tree.0[name];
        let mut flaws = app.kind.flaws(part).to_vec();
        // To delete what is deleted would change no file.
        flaws.retain(|flaw| *flaw != Flaw::Deleted || app.flaw(part) != Some(Flaw::Deleted));
        version.flaw = self.rng.choice(flaws);
        self.set(name, part, version);
    }

    /// Adds an app, which may be broken, depend on an older release, or bring one that needs it.
    fn grow(&mut self) {
        if self.tree.0.len() >= MOST_APPS {
            return self.shrink();
        }
        let kind = *self.rng.choice(&self.kinds).unwrap();
        let mut depends_on = None;
        if kind.is_release() && kind != Kind::GuardedRelease && self.chance(40) {
            depends_on = self.any_app(|app| app.kind.is_release());
        }
        let name = self.add(kind, depends_on);
        if self.chance(20) {
            let part = self.any_part(&name);
            self.spoil(&name, part);
        }
        if kind.is_release() && self.chance(50) {
            self.add(Kind::OciRelease, Some(name));
        }
    }

    /// Removes an app that no other needs.
    fn shrink(&mut self) {
        if self.tree.0.len() <= FEWEST_APPS {
            return self.grow();
        }
        let apps = &self.tree.0;
        let is_needed = |name| {
            apps.values()
                .any(|app| app.depends_on.as_ref() == Some(name))
        };
        let spare: Vec<_> = apps
            .keys()
            .filter(|name| !is_needed(*name))
            .cloned()
            .collect();
        self.tree.0.remove(&self.rng.choice(spare).unwrap());
    }

    fn add(&mut self, kind: Kind, depends_on: Option<String>) -> String {
        let parts = kind.parts().iter();
        let app = App {
            kind,
            parts: parts.map(|part| (*part, self.new_version())).collect(),
            depends_on,
            has_moved: false,
        };
        let name = format!("{kind:?}-{}", self.last_number).to_lowercase();
        self.tree.0.insert(name.clone(), app);
        name
    }

    fn set(&mut self, name: &str, part: Part, version: Version) {
        let app = self.tree.0.get_mut(name).unwrap();
        let old = app.parts.insert(part, version).unwrap();
        if old.flaw.is_none() {
            self.replaced.insert((name.to_owned(), part), old);
        }
    }

    fn new_version(&mut self) -> Version {
        self.last_number += 1;
        Version {
            number: self.last_number,
            flaw: None,
        }
    }

    fn any_app(&mut self, fits: impl Fn(&App) -> bool) -> Option<String> {
        let apps: Vec<_> = self.tree.0.iter().filter(|(_, app)| fits(app)).collect();
        let (name, _) = self.rng.choice(apps)?;
        Some(name.clone())
    }

    fn any_part(&mut self, name: &str) -> Part {
        *self.rng.choice(self.tree.0[name].kind.parts()).unwrap()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}
