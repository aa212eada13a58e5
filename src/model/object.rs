//! One Flux object, cut down to some hundred bytes.

use super::{Digest, Key};
use crate::git::{Location, Ref, Revision};
use std::{collections::BTreeMap, fmt};

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: Key,
    pub generation: i64,
    pub suspended: bool,
    pub labels: Labels,
    /// The `reconcile.fluxcd.io/requestedAt` annotation.
    pub requested: Option<Digest>,
    /// `status.lastHandledReconcileAt`
    pub handled: Option<Digest>,
    pub ready: Ready,
    /// Whether the status and its Ready condition both speak of the current generation.
    pub current: bool,
    pub spec: Spec,
}

/// The Ready condition.
#[derive(Clone, Debug, PartialEq)]
pub enum Ready {
    /// Flux has not looked at the object yet.
    Absent,
    Unknown,
    True,
    False(Box<Failure>),
}

/// Why Ready is False.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: Box<str>,
    pub message: Box<str>,
    /// The generation that failed.
    pub generation: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Source(Source),
    Kustomization(Kustomization),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Events must carry it, or `kubectl describe` leaves them out.
    pub uid: Box<str>,
    pub location: Location,
    pub follows: Follows,
    pub includes: Box<[Key]>,
    pub revision: Option<Revision>,
}

/// A GitRepository's `spec.ref`.
#[derive(Clone, Debug, PartialEq)]
pub enum Follows {
    Ref(Ref),
    Semver,
    Commit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kustomization {
    /// `None` when the source is not a GitRepository.
    pub source: Option<Key>,
    pub depends_on: Box<[Key]>,
    pub applied: Option<Revision>,
    pub attempted: Option<Revision>,
    /// Healthy=Unknown: apply and prune are done.
    pub checking_health: bool,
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
    pub fn source(&self) -> Option<&Source> {
        match &self.spec {
            Spec::Source(source) => Some(source),
            Spec::Kustomization(_) => None,
        }
    }

    pub fn kustomization(&self) -> Option<&Kustomization> {
        match &self.spec {
            Spec::Kustomization(kustomization) => Some(kustomization),
            Spec::Source(_) => None,
        }
    }

    /// What a source has fetched.
    pub fn revision(&self) -> Option<&Revision> {
        self.source()?.revision.as_ref()
    }

    /// The sources whose content this object takes: its `sourceRef` or its includes.
    pub fn inputs(&self) -> &[Key] {
        match &self.spec {
            Spec::Source(source) => &source.includes,
            Spec::Kustomization(kustomization) => kustomization.source.as_slice(),
        }
    }

    pub fn dependencies(&self) -> &[Key] {
        self.kustomization()
            .map_or(&[], |kustomization| &kustomization.depends_on)
    }

    /// Ready at its current generation.
    pub fn is_ready(&self) -> bool {
        self.ready == Ready::True && self.current
    }

    /// In the middle of a pass. A cancelled health check is retried at once, so it counts.
    pub fn is_running(&self) -> bool {
        self.ready == Ready::Unknown || self.says("HealthCheckCanceled")
    }

    pub fn is_checking_health(&self) -> bool {
        self.ready == Ready::Unknown && self.kustomization().is_some_and(|k| k.checking_health)
    }

    /// Waiting for a `dependsOn`.
    pub fn is_blocked(&self) -> bool {
        self.says("DependencyNotReady")
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.ready {
            Ready::False(failure) => Some(failure),
            _ => None,
        }
    }

    /// Whether Ready is False for this reason.
    pub fn says(&self, reason: &str) -> bool {
        self.failure()
            .is_some_and(|failure| &*failure.reason == reason)
    }
}

impl fmt::Display for Follows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ref(Ref::Branch(name)) => write!(f, "branch {name}"),
            Self::Ref(Ref::Tag(name)) => write!(f, "tag {name}"),
            Self::Ref(other) => write!(f, "ref {other}"),
            Self::Semver => f.write_str("tags by semver"),
            Self::Commit => f.write_str("one fixed commit"),
        }
    }
}
