//! Naming objects and values.

use super::Kind;
use arcstr::ArcStr;
use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    num::NonZeroU64,
};

/// Names one object; cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    /// `namespace/name`. Half the size of an `Arc<str>`, and each object is named a dozen times.
    path: ArcStr,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            path: [namespace, name].join("/").into(),
        }
    }

    /// Sorts before every key of the kind or, if one is given, of that namespace.
    pub(super) fn before_all(kind: Kind, namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => Self::new(kind, namespace, ""),
            None => Self {
                kind,
                path: "".into(),
            },
        }
    }

    /// An object and its source often have the same name.
    pub(super) fn share_path(&mut self, other: &Self) {
        if self.path == other.path {
            self.path = other.path.clone();
        }
    }

    pub fn namespace(&self) -> &str {
        self.path.split_once('/').unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        self.path.split_once('/').unwrap_or_default().1
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name, self.path)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Stands in for a value that we only ever compare, in a fraction of its space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(NonZeroU64);

impl Digest {
    pub fn of(value: impl Hash) -> Self {
        Self(NonZeroU64::MIN | BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
    }
}

/// Whether Kubernetes would take this as a namespace's or an object's name.
pub fn is_name(text: &str) -> bool {
    let fits = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    (1..=253).contains(&text.len()) && text.bytes().all(fits)
}
