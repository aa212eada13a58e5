//! What each commit should make live. Nothing here knows fluxhook or Flux's conditions.

use std::{collections::BTreeMap, time::Instant};

/// How an app gets from the repository to the cluster. Each ends as one ConfigMap of its name, as
/// a Deployment, or as both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A Kustomization of a folder.
    Folder,
    /// The same, with its value from `substituteFrom`.
    Substituted,
    /// The same, by way of an ArtifactGenerator.
    Generated,
    /// A Kustomization of another git repository, whose tag this one names.
    NestedGit,
    /// The same with an OCI artifact.
    NestedOci,
    /// A release of a chart in a registry.
    OciRelease,
    /// The same, with its value from `valuesFrom`.
    ValuesFromRelease,
    /// The same from a Secret, which another Kustomization applies.
    SecretRelease,
    /// A release with `valuesFrom`, under a Kustomization of its own with `wait: true`.
    GuardedRelease,
    /// A release of a chart in a registry, whose OCIRepository helm-controller generates.
    UrlRelease,
    /// The same, inside a ResourceSet.
    SetRelease,
    /// A release of a chart in this repository.
    GitRelease,
    /// A release of a chart in a HelmRepository.
    IndexRelease,
    /// A Kustomization of a folder with a Deployment, whose image has the value. It has no health
    /// check.
    Workload,
    /// A release of a chart in a registry, with such a Deployment.
    WorkloadRelease,
}

impl Kind {
    pub const WITHOUT_GENERATORS: [Self; 14] = [
        Self::Folder,
        Self::Substituted,
        Self::NestedGit,
        Self::NestedOci,
        Self::OciRelease,
        Self::ValuesFromRelease,
        Self::SecretRelease,
        Self::GuardedRelease,
        Self::UrlRelease,
        Self::SetRelease,
        Self::GitRelease,
        Self::IndexRelease,
        Self::Workload,
        Self::WorkloadRelease,
    ];

    pub fn has_pods(self) -> bool {
        matches!(self, Self::Workload | Self::WorkloadRelease)
    }

    pub fn is_release(self) -> bool {
        !matches!(
            self,
            Self::Folder
                | Self::Substituted
                | Self::Generated
                | Self::NestedGit
                | Self::NestedOci
                | Self::Workload
        )
    }

    pub fn parts(self) -> &'static [Part] {
        if self.is_release() {
            &[Part::Value, Part::Chart]
        } else {
            &[Part::Value]
        }
    }

    /// The ways in which this part can be broken.
    pub fn flaws(self, part: Part) -> &'static [Flaw] {
        match (self, part) {
            (Self::Substituted | Self::ValuesFromRelease | Self::SecretRelease, Part::Value) => {
                &[Flaw::Invalid, Flaw::Deleted]
            }
            (Self::Workload | Self::WorkloadRelease, Part::Value) => {
                &[Flaw::Unpullable, Flaw::Crashing, Flaw::CrashingWhenReady]
            }
            // These stall the release. Its parent would sit out its 30 s for any other flaw.
            (Self::GuardedRelease, Part::Value) => &[Flaw::Unhealthy, Flaw::RolledBack],
            (Self::GuardedRelease, Part::Chart) => &[],
            (
                Self::OciRelease
                | Self::UrlRelease
                | Self::SetRelease
                | Self::GitRelease
                | Self::IndexRelease,
                Part::Value,
            ) => &[Flaw::Invalid, Flaw::Unhealthy, Flaw::RolledBack],
            (
                Self::Folder
                | Self::Generated
                | Self::UrlRelease
                | Self::SetRelease
                | Self::GitRelease,
                _,
            ) => &[Flaw::Invalid, Flaw::Missing],
            _ => &[Flaw::Invalid, Flaw::Missing, Flaw::Deleted],
        }
    }
}

/// What a commit can change in an app. Each shows in the app's ConfigMap, or in its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Value,
    Chart,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// It cannot be built, rendered or applied.
    Invalid,
    /// The folder, tag, version or readable `Chart.yaml` is not there.
    Missing,
    /// The ConfigMap, Secret or source that holds it is deleted, though the app still names that.
    Deleted,
    /// It is applied, but Helm's wait for it times out.
    Unhealthy,
    /// The same, and Flux then rolls back.
    RolledBack,
    /// Its image does not exist.
    Unpullable,
    /// Its container exits at each start.
    Crashing,
    /// The same, a second after it is ready.
    CrashingWhenReady,
}

/// One state of a part. Its number is used for no other, so the cluster shows which is live.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version {
    pub number: u32,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub kind: Kind,
    pub parts: BTreeMap<Part, Version>,
    pub depends_on: Option<String>,
    /// It has moved out of `apps`, into a Kustomization of its own.
    pub has_moved: bool,
}

impl App {
    pub fn flaw(&self, part: Part) -> Option<Flaw> {
        self.parts.get(&part)?.flaw
    }

    pub fn has_flaw(&self) -> bool {
        self.parts.values().any(|version| version.flaw.is_some())
    }

    /// Whether the flaw stops an object that reads every commit of the repository. That object
    /// fails anew each time, and nothing shows whether the commit tried to mend it.
    pub fn fails_every_commit(&self) -> bool {
        match self.kind {
            Kind::Folder | Kind::Substituted => self.has_flaw(),
            Kind::Generated => self.flaw(Part::Value) == Some(Flaw::Missing),
            Kind::GitRelease => self.flaw(Part::Chart) == Some(Flaw::Missing),
            _ => false,
        }
    }
}

/// The repository at one commit: its apps by name. No name is used twice.
#[derive(Clone, Debug, Default)]
pub struct Tree(pub BTreeMap<String, App>);

impl Tree {
    pub fn app(&self, name: &str) -> Option<&App> {
        self.0.get(name)
    }

    pub fn version(&self, name: &str, part: Part) -> Option<Version> {
        self.app(name)?.parts.get(&part).copied()
    }

    /// The app and those that it depends on, directly or not.
    pub fn chain<'t>(&'t self, name: &'t str) -> impl Iterator<Item = &'t str> {
        std::iter::successors(Some(name), |name| self.app(name)?.depends_on.as_deref())
    }

    /// Whether the app has a flaw, or depends on one that has.
    pub fn is_broken(&self, name: &str) -> bool {
        let mut apps = self.chain(name).filter_map(|name| self.app(name));
        apps.any(App::has_flaw)
    }

    /// The parts that were added, changed, moved or removed since an earlier tree.
    pub fn changes<'t>(&'t self, earlier: &'t Self) -> Vec<(&'t str, Part)> {
        let removed = earlier.0.keys().filter(|name| self.app(name).is_none());
        let mut changes = Vec::new();
        for name in self.0.keys().chain(removed) {
            let home = |tree: &Self| tree.app(name).map(|app| app.has_moved);
            for part in [Part::Value, Part::Chart] {
                let version = self.version(name, part);
                let has_moved = version.is_some() && home(self) != home(earlier);
                if has_moved || version != earlier.version(name, part) {
                    changes.push((name.as_str(), part));
                }
            }
        }
        changes
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    pub tree: Tree,
    /// Just before Flux could have it.
    pub pushed: Instant,
    /// The place of the first commit that may have been on its way by then.
    pub first_on_its_way: usize,
    /// The apps that a verdict had called failed by then, each with the last commit that it was on.
    pub reported: BTreeMap<String, usize>,
}

/// When each version of each part was last written to its app's ConfigMap, or seen in a ready pod.
pub type Sightings = BTreeMap<(String, Part, u32), Instant>;

/// The number of each part's version, as the apps' ConfigMaps and pods show it.
#[derive(Debug, Default)]
pub struct Live(pub BTreeMap<(String, Part), u32>);

impl Live {
    pub fn number(&self, name: &str, part: Part) -> Option<u32> {
        self.0.get(&(name.to_owned(), part)).copied()
    }
}
