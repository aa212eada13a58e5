//! The versions of what an object has been given that its status leaves out.

use super::{Digest, Object, Role, View};
use std::fmt;

/// Stands for what a pass reads and does not report. Each of our requests ends in this, so Flux's
/// echo proves to any process that a pass has read it. Zero is "none".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Versions {
    /// Its values, the inputs that its status does not name, and the address of an index.
    untold: u32,
    /// The content of the inputs that were rebuilt at the same revision.
    rebuilt: u32,
}

impl Versions {
    /// Reads the end of a request's value. Anyone else's request has none.
    pub fn of_request(value: &str) -> Self {
        let digits = value.rsplit_once('#').map_or("", |(_, digits)| digits);
        let both = u64::from_str_radix(digits, 16).unwrap_or_default();
        Self {
            untold: (both >> 32) as u32,
            rebuilt: both as u32,
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The part that a new revision of an input leaves as it is.
    pub fn untold(self) -> u32 {
        self.untold
    }

    pub fn covers(self, needed: Self) -> bool {
        [0, self.untold].contains(&needed.untold) && [0, self.rebuilt].contains(&needed.rebuilt)
    }
}

/// As the end of a request's value.
impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        write!(f, "#{:08x}{:08x}", self.untold, self.rebuilt)
    }
}

impl View {
    /// What an object must have answered for.
    pub fn versions(&self, object: &Object) -> Versions {
        let mut untold = Vec::new();
        let mut rebuilt = Vec::new();
        for input in &object.inputs {
            let source = self.get(&input.key);
            if input.taken.needs_request() {
                untold.push(Digest::of(source.map(artifact)));
            } else if let Some(source) = source {
                let is_address = source.key.kind.role == Role::Index && source.output.is_none();
                if is_address && source.is_ready() && source.generation > 1 {
                    untold.push(source.spec());
                } else if takes_content(object) && self.is_rebuilt(&source.key) {
                    rebuilt.push(artifact(source));
                }
            }
        }
        untold.extend(object.reads.iter().map(|name| self.values_version(*name)));
        Versions {
            untold: half_digest(&untold),
            rebuilt: half_digest(&rebuilt),
        }
    }

    pub fn has_answered(&self, object: &Object) -> bool {
        object.answered.covers(self.versions(object))
    }

    /// We never read a Secret, so its version is the build of the object whose inventory lists it.
    /// So is that of a ConfigMap which we do not watch.
    pub(super) fn values_version(&self, name: Digest) -> Digest {
        match self.values(name) {
            Some(values) => Digest::of((values.uid, values.version)),
            None => Digest::of(Vec::from_iter(self.listers(name).filter_map(|it| it.build))),
        }
    }
}

/// An installer goes by its chart's version alone.
pub(super) fn takes_content(object: &Object) -> bool {
    object.key.kind.role != Role::Installer
}

pub(super) fn artifact(source: &Object) -> Digest {
    let revision = source.output.as_ref().map(|output| output.as_str());
    Digest::of((revision, source.content))
}

pub(super) fn half_digest(versions: &[Digest]) -> u32 {
    if versions.is_empty() {
        0
    } else {
        Digest::of(versions).half()
    }
}
