//! What we know of the cluster: the few fields that we use of each Flux object, and indexes over them.

mod object;
mod view;

pub use object::{Failure, Follows, Kustomization, Labels, Object, Ready, Source, Spec};
pub use view::View;

use serde::{Deserialize, Serialize};
use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    num::NonZeroU64,
    sync::Arc,
};

/// The kinds that we annotate. Sources sort first, as they are asked first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    GitRepository,
    Kustomization,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::GitRepository, Self::Kustomization];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::GitRepository => "GitRepository",
            Self::Kustomization => "Kustomization",
        }
    }
}

/// Stands in for a value that we only ever compare, in a fraction of its space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(NonZeroU64);

impl Digest {
    pub fn of(value: impl Hash) -> Self {
        Self(NonZeroU64::MIN | BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
    }
}

/// Whether Kubernetes would take this as a namespace's or an object's name.
pub fn is_name(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

/// One watch: a kind, in one namespace or all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Feed {
    pub kind: Kind,
    pub namespace: Option<String>,
}

impl Feed {
    /// Both kinds in each of these namespaces; in all if none is given.
    pub fn all(namespaces: &[String]) -> Vec<Self> {
        let mut places: Vec<Option<String>> = namespaces.iter().cloned().map(Some).collect();
        places.sort();
        places.dedup();
        places.extend(namespaces.is_empty().then_some(None));
        places
            .iter()
            .flat_map(|namespace| {
                Kind::ALL.map(|kind| Self {
                    kind,
                    namespace: namespace.clone(),
                })
            })
            .collect()
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {}",
            self.kind.as_str(),
            self.namespace.as_deref().unwrap_or("all namespaces")
        )
    }
}

/// Names one object; cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "Fields<String>")]
pub struct Key {
    pub kind: Kind,
    /// `namespace/name`
    path: Arc<str>,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            path: [namespace, name].join("/").into(),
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
        write!(f, "{} {}", self.kind.as_str(), self.path)
    }
}

/// A key as replies spell it.
#[derive(Serialize, Deserialize)]
struct Fields<S> {
    kind: Kind,
    namespace: S,
    name: S,
}

impl From<Fields<String>> for Key {
    fn from(fields: Fields<String>) -> Self {
        Self::new(fields.kind, &fields.namespace, &fields.name)
    }
}

impl Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Fields {
            kind: self.kind,
            namespace: self.namespace(),
            name: self.name(),
        }
        .serialize(serializer)
    }
}
