//! One Flux object of any kind, cut down to some hundred bytes.

use super::{Digest, Key, Phase, Place, Time};
use crate::git::{Location, Medium, Ref, Revision};
use std::{collections::BTreeMap, fmt};
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: Key,
    pub generation: i64,
    pub suspended: bool,
    /// Marked for deletion: Flux only cleans up after it now.
    pub leaving: bool,
    pub labels: Labels,
    /// The request annotation's value.
    pub requested: Option<Digest>,
    /// The value that Flux last echoed.
    pub handled: Option<Digest>,
    pub phase: Phase,
    /// Flux has brought a pass at this generation to its end.
    pub observed: bool,
    /// The pass that is running, or blocked, only repeats one that succeeded, as at each interval.
    pub repeating: bool,
    /// It makes a new output only when a version inside its input changes.
    pub by_version_only: bool,
    /// The objects whose output it takes.
    pub inputs: Box<[Input]>,
    /// Its `dependsOn`.
    pub dependencies: Box<[Key]>,
    /// The ConfigMaps and Secrets that it takes values from.
    pub reads: Box<[Digest]>,
    /// The object that manages it.
    pub owner: Option<Key>,
    /// What it manages.
    pub inventory: Option<Box<Inventory>>,
    /// A source's revision.
    pub output: Option<Revision>,
    /// Stands for what it last built: an artifact, manifests, or a chart with its values.
    pub content: Option<Digest>,
    /// For a source that pushes can reach.
    pub origin: Option<Box<Origin>>,
    pub times: Times,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub key: Key,
    pub taken: Taken,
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

/// As much as we need of the list of what an object manages. The Flux objects among them are
/// found by their [`Object::owner`], which also finds one that is being removed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory {
    /// Where its Flux objects are.
    pub places: Box<[Place]>,
    /// Its ConfigMaps and Secrets, as [`Object::reads`] names them.
    pub values: Box<[Digest]>,
    /// The objects whose status it writes, each with the content that it gave it.
    pub written: Box<[(Key, Digest)]>,
    /// All of it is in another cluster.
    pub remote: bool,
}

/// When things last happened to an object; `None` if that is not known.
///
/// A kind fills in what the cluster says, which is in whole seconds. For a change that we see
/// happen, the view puts the time at which we saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Times {
    /// Its spec changed.
    pub edited: Option<Time>,
    /// Its output became another revision.
    pub revised: Option<Time>,
    /// Its content changed.
    pub rebuilt: Option<Time>,
    /// A pass began at or after this time, and is over.
    pub passed: Option<Time>,
}

/// Where a source fetches from.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub medium: Medium,
    pub location: Location,
    pub follows: Follows,
    /// Events must carry it, or `kubectl describe` leaves them out.
    pub uid: Uuid,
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

    pub fn input(&self, key: &Key) -> Option<&Input> {
        self.inputs.iter().find(|input| input.key == *key)
    }

    /// Its owner, if that writes its output too.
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
