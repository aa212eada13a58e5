//! One object of any kind, cut down to some hundred bytes.

use super::{Cause, Digest, Key, Phase, Record, Role, Stored, Versions, Workload};
use crate::git::{Location, Medium, Paths, Ref, Revision};
use std::{collections::BTreeMap, fmt, sync::Arc};
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: Key,
    pub uid: Digest,
    /// Its `resourceVersion`, which orders the states of one kind's objects.
    pub version: u64,
    pub generation: i64,
    pub suspended: bool,
    /// Its owner is told not to apply changes to it.
    pub is_left_alone: bool,
    /// Marked for deletion: Flux only cleans up after it now.
    pub leaving: bool,
    pub labels: Labels,
    /// The request annotation's value.
    pub requested: Option<Digest>,
    /// The value that Flux last echoed.
    pub handled: Option<Digest>,
    /// The versions that a pass is known to have read.
    pub answered: Versions,
    pub phase: Phase,
    /// Flux has brought a pass at this generation to its end.
    pub observed: bool,
    /// A pass is running, perhaps still with an earlier generation.
    pub in_pass: bool,
    /// Its content can change while its revision stays, as by an include.
    pub is_assembled: bool,
    /// For a chart that is packaged from its input's files.
    pub packaging: Option<Packaging>,
    /// The objects whose output it takes.
    pub inputs: Box<[Input]>,
    /// Its `dependsOn`.
    pub dependencies: Box<[Key]>,
    /// The ConfigMaps and Secrets that it takes values from, by [`values_name`].
    pub reads: Box<[Digest]>,
    /// The object that manages it.
    pub owner: Option<Key>,
    /// What it manages.
    pub inventory: Option<Box<Inventory>>,
    /// A source's revision.
    pub output: Option<Revision>,
    /// Stands for what it last built: an artifact, manifests, or a chart with its values.
    pub content: Option<Digest>,
    /// Changes after each pass that may have edited what it manages.
    pub build: Option<Digest>,
    /// Changes with each pass, for a kind whose status shows in no other way that one has ended.
    pub last_pass: Option<Digest>,
    /// For a source that pushes can reach.
    pub origin: Option<Box<Origin>>,
    /// For one that runs pods.
    pub workload: Option<Box<Workload>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub key: Key,
    pub taken: Taken,
    /// Where the object reads in the input's files.
    pub folders: Paths,
}

/// What makes Flux package a chart again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packaging {
    ByVersion,
    ByRevision,
}

/// What an object has taken of an input.
#[derive(Clone, Debug, PartialEq)]
pub enum Taken {
    Nothing,
    /// What its latest pass worked on: the input's revision, or the digest in that.
    Revision(Revision),
    /// Its status does not say, so only a pass on request proves anything.
    Untold,
    /// It does not watch this input, and takes a new output only on request.
    OnRequest,
}

impl Taken {
    pub fn revision(&self) -> Option<&Revision> {
        match self {
            Self::Revision(revision) => Some(revision),
            Self::Nothing | Self::Untold | Self::OnRequest => None,
        }
    }

    pub fn is(&self, output: &Revision) -> bool {
        self.revision()
            .is_some_and(|taken| output.is_named_by(taken))
    }

    pub fn needs_request(&self) -> bool {
        matches!(self, Self::Untold | Self::OnRequest)
    }
}

/// As much as we need of the list of what an object manages. Its children are found by their
/// [`Object::owner`], which also finds one that is being removed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory {
    /// Its Flux objects and workloads, in order.
    pub objects: Box<[Key]>,
    /// Its ConfigMaps and Secrets, by [`values_name`], in order.
    pub values: Box<[Digest]>,
    /// The Secrets among those that another controller makes, from an object that it manages.
    pub made: Box<[Digest]>,
    /// The names of its kinds that belong to Flux, but that we do not follow.
    pub unfollowed: Box<[Box<str>]>,
    /// The objects whose status it writes, each with the content that it gave it.
    pub written: Box<[(Key, Digest)]>,
    /// All of it is in another cluster.
    pub remote: bool,
}

/// Names a ConfigMap or Secret. An inventory may have thousands.
pub fn values_name(kind: &str, namespace: &str, name: &str) -> Digest {
    Digest::of((kind, namespace, name))
}

/// Where a source fetches from.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub medium: Medium,
    pub location: Location,
    pub follows: Follows,
    /// Events must carry it, or `kubectl describe` leaves them out.
    pub uid: Uuid,
    pub stored: Option<Arc<Stored>>,
    pub built_from: Option<Arc<BuiltFrom>>,
}

/// The commit that an artifact in a registry says it was built from.
#[derive(Debug, PartialEq)]
pub struct BuiltFrom {
    pub location: Location,
    /// `None` if only an earlier artifact has said.
    pub revision: Option<Revision>,
}

/// A source's `spec.ref`.
#[derive(Clone, Debug, PartialEq)]
pub enum Follows {
    Ref(Ref),
    Semver,
    /// A commit or a digest.
    Pinned,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(Box<[Digest]>);

impl Labels {
    pub fn new(labels: &BTreeMap<String, String>) -> Self {
        Self(labels.iter().map(Digest::of).collect())
    }

    pub fn has_all(&self, wanted: &Self) -> bool {
        wanted.0.iter().all(|label| self.0.contains(label))
    }
}

impl Object {
    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }

    /// Stands for this very object with this very spec. For a workload it is the template alone:
    /// an autoscaler moves its generation, and one that is made again may fail as it did before.
    pub fn spec(&self) -> Digest {
        match &self.workload {
            Some(workload) => workload.template,
            None => Digest::of((self.uid, self.generation)),
        }
    }

    /// The same, where both states are at hand, so that a workload's replicas can count too.
    pub fn has_same_spec_as(&self, old: &Self) -> bool {
        match (&self.workload, &old.workload) {
            (Some(new), Some(old)) => new.is_given_the_same_as(old),
            _ => self.spec() == old.spec(),
        }
    }

    /// Why a workload's pods do not run.
    pub fn cause(&self) -> Option<&Arc<Cause>> {
        self.workload.as_ref()?.findings.cause.as_ref()
    }

    /// Whether it is in a health check, or in Helm's wait as far as we can tell.
    pub fn waits_for_children(&self) -> bool {
        match self.key.kind.role {
            Role::Applier => self.phase == Phase::CheckingHealth,
            Role::Installer => self.phase == Phase::Working,
            _ => false,
        }
    }

    /// A source's record, if it has one that we can use.
    pub fn record(&self) -> Option<&Record> {
        match self.origin.as_ref()?.stored.as_deref()? {
            Stored::Valid(record) => Some(record),
            Stored::Unusable | Stored::Newer => None,
        }
    }

    /// The Flux objects and workloads in its inventory, if they are in this cluster.
    pub fn managed(&self) -> &[Key] {
        match &self.inventory {
            Some(inventory) if !inventory.remote => &inventory.objects,
            _ => &[],
        }
    }

    pub fn manages(&self, key: &Key) -> bool {
        self.managed().binary_search(key).is_ok()
    }

    /// The ConfigMaps and Secrets in its inventory.
    pub fn managed_values(&self) -> &[Digest] {
        self.inventory
            .as_ref()
            .map_or(&[], |inventory| &inventory.values)
    }

    /// Whether it is a source that includes others.
    pub fn is_includer(&self) -> bool {
        self.inputs
            .iter()
            .any(|input| input.taken == Taken::OnRequest)
    }

    pub fn input(&self, key: &Key) -> Option<&Input> {
        self.inputs.iter().find(|input| input.key == *key)
    }

    /// Its owner, if that gives it all that it has: it takes no input and no request.
    pub fn writer(&self) -> Option<&Key> {
        if self.key.kind.takes_requests {
            None
        } else {
            self.owner.as_ref()
        }
    }

    /// A source's revision or, for any other object, the one that it last worked on.
    pub fn revision(&self) -> Option<&Revision> {
        if self.key.kind.role.is_source() {
            return self.output.as_ref();
        }
        self.inputs.first()?.taken.revision()
    }
}

impl Origin {
    /// The git repository that its content comes from.
    pub fn repository(&self) -> Option<&Location> {
        match self.medium {
            Medium::Git => Some(&self.location),
            Medium::Registry => Some(&self.built_from.as_ref()?.location),
        }
    }

    /// Whether the same pushes reach both.
    pub fn has_same_aim(&self, other: &Self) -> bool {
        self.location == other.location && self.follows == other.follows
    }
}

impl fmt::Display for Origin {
    /// What it follows, such as `branch main`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.follows, self.medium) {
            (Follows::Ref(Ref::Branch(name)), _) => write!(f, "branch {name}"),
            (Follows::Ref(Ref::Tag(name)), _) => write!(f, "tag {name}"),
            (Follows::Ref(other), _) => write!(f, "ref {other}"),
            (Follows::Semver, _) => f.write_str("tags by semver"),
            (Follows::Pinned, Medium::Git) => f.write_str("one fixed commit"),
            (Follows::Pinned, Medium::Registry) => f.write_str("one fixed digest"),
        }
    }
}
