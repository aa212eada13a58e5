//! What an object has been given, in a form that every process arrives at.

use super::{
    Digest, Entry, Input, Object, Packaging, Role, View,
    versions::{artifact, half_digest, takes_content},
};
use std::{fmt, num::ParseIntError, str::FromStr};

/// Changes whenever the object is given something new, and at no other time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Fingerprint {
    /// Its spec, its values, and which objects its inputs are.
    own: u32,
    /// The artifacts of those inputs. Zero if we have seen none.
    artifacts: u32,
}

impl Fingerprint {
    /// A source loses its artifact when its controller is replaced, and one that is failing gets no
    /// other. The view keeps the last, but only if it has seen it. If not, the object's `entry` tells.
    fn new(own: u32, artifacts: &[Digest], entry: Option<&Entry>) -> Self {
        match entry {
            Some(entry) if artifacts.is_empty() && entry.fingerprint.own == own => {
                entry.fingerprint
            }
            _ => Self {
                own,
                artifacts: half_digest(artifacts),
            },
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}{:08x}", self.own, self.artifacts)
    }
}

impl FromStr for Fingerprint {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let both = u64::from_str_radix(text, 16)?;
        Ok(Self {
            own: (both >> 32) as u32,
            artifacts: both as u32,
        })
    }
}

impl View {
    /// `entry`: the object's, in the record.
    pub fn fingerprint(&self, object: &Object, entry: Option<&Entry>) -> Fingerprint {
        if object.suspended && object.key.kind.role.is_flux() && !object.leaving {
            return self.suspended_fingerprint(object, entry);
        }
        let identities = Vec::from_iter(object.inputs.iter().map(|input| self.identity(input)));
        let values = Vec::from_iter(object.reads.iter().map(|name| self.values_version(*name)));
        let is_wanted_back = self.wanted_back(object).is_some();
        let spec = match object.workload {
            Some(_) => Digest::of((object.uid, object.spec())),
            None => object.spec(),
        };
        let own = Digest::of((spec, identities, values, is_wanted_back)).half();
        let inputs = object.inputs.iter();
        let artifacts = Vec::from_iter(inputs.filter_map(|input| self.artifact_for(object, input)));
        Fingerprint::new(own, &artifacts, entry)
    }

    /// A new one fails a commit outright, so it leaves out what only may be new to the object: a
    /// Secret, a variable that need not be in use, and an input that changes with every commit.
    fn suspended_fingerprint(&self, object: &Object, entry: Option<&Entry>) -> Fingerprint {
        let is_release = object.key.kind.role == Role::Installer;
        let reads = object.reads.iter().filter(|_| is_release);
        let watched = reads.filter(|name| self.values(**name).is_some());
        let values = Vec::from_iter(watched.map(|name| self.values_version(*name)));
        let inputs = object
            .inputs
            .iter()
            .filter_map(|input| self.get(&input.key));
        let origins = inputs.clone().filter_map(|input| input.origin.as_deref());
        let aims = Vec::from_iter(origins.map(|it| (&it.location.path, it.to_string())));
        let own = Digest::of(("suspended", object.spec(), values, &aims)).half();
        let takes_every_commit = if is_release {
            inputs
                .clone()
                .any(|chart| chart.packaging == Some(Packaging::ByRevision))
        } else {
            !aims.is_empty()
        };
        if takes_every_commit {
            return Fingerprint { own, artifacts: 0 };
        }
        let artifact = |source: &Object| match source.key.kind.role {
            Role::Index => None,
            // A generator may give it the revision of each commit, whatever its content.
            _ if source.writer().is_some() => source.content,
            _ => source.output.as_ref().map(Digest::of),
        };
        Fingerprint::new(own, &Vec::from_iter(inputs.filter_map(artifact)), entry)
    }

    /// An index goes by its spec alone, as its artifact changes with each chart that anyone publishes.
    fn identity(&self, input: &Input) -> Option<Digest> {
        let source = self.get(&input.key)?;
        match source.key.kind.role {
            Role::Index => Some(source.spec()),
            _ => Some(Digest::of(source.uid)),
        }
    }

    /// The input's artifact, as far as it matters to the object.
    fn artifact_for(&self, object: &Object, input: &Input) -> Option<Digest> {
        let source = self.get(&input.key)?;
        let output = source.output.as_ref()?;
        if source.key.kind.role == Role::Index {
            None
        } else if takes_content(object) || input.taken.needs_request() {
            Some(artifact(source))
        } else {
            Some(Digest::of(output.as_str()))
        }
    }
}
