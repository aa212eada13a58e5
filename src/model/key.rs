//! Naming objects and values.

use super::Kind;
use arcstr::ArcStr;
use siphasher::sip::SipHasher13;
use std::{
    fmt,
    hash::{Hash, Hasher},
    num::{NonZeroU64, ParseIntError},
    str::FromStr,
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

/// Stands in for a value that we only ever compare, in a fraction of its space. It is the same in
/// every process, so that records and requests can carry it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(NonZeroU64);

impl Digest {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = SipHasher13::new();
        value.hash(&mut hasher);
        Self(NonZeroU64::MIN | hasher.finish())
    }

    /// Half of it, which is never zero.
    pub fn half(self) -> u32 {
        self.0.get() as u32
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(NonZeroU64::MIN | u64::from_str_radix(text, 16)?))
    }
}

/// Whether Kubernetes would take this as a namespace's or an object's name.
pub fn is_name(text: &str) -> bool {
    let fits = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    (1..=253).contains(&text.len()) && text.bytes().all(fits)
}
