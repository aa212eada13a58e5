//! What a source's annotation remembers for every process: its last revisions, and which of them
//! the objects below it hold.

use super::{Digest, Fingerprint, Key};
use crate::git::{Commit, Revision};
use std::{
    collections::BTreeMap,
    ops::{BitAnd, BitOr, BitOrAssign, Sub},
};

/// What we found in the annotation.
#[derive(Debug, PartialEq)]
pub enum Stored {
    Valid(Record),
    /// It is damaged, too large or another source's. It excuses nothing, and is replaced.
    Unusable,
    /// It has a later format. It excuses nothing, and is left alone.
    Newer,
}

/// Its sets are of places in `revisions`.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Record {
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// Held by an object that has no entry for it.
    pub open: Revisions,
    /// Skipped by some object.
    pub superseded: Revisions,
    /// Taken in place of those.
    pub superseding: Revisions,
    /// The source has gone back behind them.
    pub abandoned: Revisions,
    /// There before the record, so older failures count against it.
    pub found: Revisions,
    /// For artifacts in a registry: the git revision that each was built from, by its place.
    pub built_from: BTreeMap<usize, Revision>,
    pub entries: BTreeMap<Key, Entry>,
    pub unsent: Vec<Unsent>,
}

/// A commit whose forge may not show its verdict.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Unsent {
    pub commit: Commit,
    /// It is to stay red, even if a later commit has repaired the damage.
    pub has_failed: bool,
}

/// An object that was not live. While it has this fingerprint, it holds no further revision.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Entry {
    /// The object's version when this was written. A replica that has an older one leaves it alone.
    pub version: u64,
    pub fingerprint: Fingerprint,
    pub holds: Revisions,
    pub failed: Option<Failed>,
    /// What it holds has then failed, with no need of a proof.
    pub is_suspended: bool,
}

/// No message is kept, as it may quote a value.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Failed {
    pub reason: String,
    /// The object's [`spec`](super::Object::spec).
    pub spec: Digest,
    pub built: Option<Digest>,
    /// The revision that the source had when this spec was first found failing.
    pub since: Revisions,
    /// It has its proof, and nothing was left that could mend it.
    pub is_final: bool,
}

/// Some of a source's last revisions, each as one bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revisions(u32);

impl Revisions {
    pub const NONE: Self = Self(0);
    /// How many of a source's revisions are kept.
    pub const MOST: usize = u32::BITS as usize;

    /// Empty for a place beyond the last.
    pub fn at(place: usize) -> Self {
        if place < Self::MOST {
            Self(1 << place)
        } else {
            Self::NONE
        }
    }

    pub fn places(self) -> impl Iterator<Item = usize> {
        (0..Self::MOST).filter(move |place| self.meets(Self::at(*place)))
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Whether the two have a revision in common.
    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }
}

impl BitAnd for Revisions {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Revisions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Revisions {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Sub for Revisions {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<Self> for Revisions {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, Self::bitor)
    }
}
