//! What the rest of the program may know about a kind.

use std::{cmp::Ordering, fmt, hash, ops::Deref};

#[derive(Clone, Copy)]
pub struct Kind(pub &'static KindInfo);

pub struct KindInfo {
    pub name: &'static str,
    pub group: &'static str,
    pub plural: &'static str,
    /// The API versions that we can read, newest first.
    pub versions: &'static [&'static str],
    pub role: Role,
    /// The program that works on it, if any does.
    pub controller: &'static str,
    /// We cannot work without this kind. Any other may be absent or forbidden.
    pub required: bool,
    /// Its controller starts a pass on request. We never patch any other.
    pub takes_requests: bool,
    /// It runs to an end, after which Kubernetes may delete it.
    pub ends: bool,
    /// The labels, for namespace and name, that it puts on the objects which it manages.
    pub owner_labels: Option<(&'static str, &'static str)>,
    /// We watch only the objects that have this kind's labels, and only their metadata.
    pub managed_by: Option<Kind>,
}

/// In the order of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Makes an artifact for others to take.
    Source,
    /// A source whose artifact is a cached list of what exists elsewhere, and so may be stale.
    Index,
    /// Applies manifests, in moments. Health checks are a phase of their own.
    Applier,
    /// Applies manifests and waits for their workloads in one pass, which may take minutes.
    Installer,
    /// Runs pods. It is not one of Flux's, and we keep only those that have an owner's labels.
    Workload,
    /// Holds values for others, and has no controller. No reply names it.
    Values,
}

impl Role {
    pub fn is_source(self) -> bool {
        matches!(self, Self::Source | Self::Index)
    }

    /// Whether its kinds are Flux's own.
    pub fn is_flux(self) -> bool {
        !matches!(self, Self::Workload | Self::Values)
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        self.0.name
    }
}

impl Deref for Kind {
    type Target = KindInfo;

    fn deref(&self) -> &KindInfo {
        self.0
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Kind {}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        (self.role, self.name).cmp(&(other.role, other.name))
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl hash::Hash for Kind {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
