//! What an object has been given, in a form that every process arrives at.

use super::{
    Digest, Entry, Input, Object, Role, View,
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
    /// A source loses its artifact when its controller is replaced, and one that is failing gets no
    /// other. The view keeps the last, but only if it has seen it. If not, the object's `entry` tells.
    pub fn fingerprint(&self, object: &Object, entry: Option<&Entry>) -> Fingerprint {
        let inputs = object.inputs.iter();
        let identities = Vec::from_iter(inputs.clone().map(|input| self.identity(input)));
        let values = Vec::from_iter(object.reads.iter().map(|name| self.values_version(*name)));
        let is_wanted_back = self.wanted_back(object).is_some();
        let spec = match object.workload {
            Some(_) => Digest::of((object.uid, object.spec())),
            None => object.spec(),
        };
        let own = Digest::of((spec, identities, values, is_wanted_back)).half();

        let artifacts = Vec::from_iter(inputs.filter_map(|input| self.artifact_for(object, input)));
        match entry {
            Some(entry) if artifacts.is_empty() && entry.fingerprint.own == own => {
                entry.fingerprint
            }
            _ => Fingerprint {
                own,
                artifacts: half_digest(&artifacts),
            },
        }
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
