//! Which kinds and namespaces we see. Only there does a missing object not exist.

use super::{Key, Kind};
use std::{collections::BTreeMap, fmt};

/// One watch: a kind, in one namespace or all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Feed {
    pub kind: Kind,
    pub namespace: Option<String>,
}

impl Feed {
    /// Each kind in each of these namespaces; in all if none is given.
    pub fn all(kinds: impl Iterator<Item = Kind>, namespaces: &[String]) -> Vec<Self> {
        let mut feeds = Vec::new();
        for kind in kinds {
            if namespaces.is_empty() {
                feeds.push(Self {
                    kind,
                    namespace: None,
                });
            }
            for namespace in namespaces {
                feeds.push(Self {
                    kind,
                    namespace: Some(namespace.clone()),
                });
            }
        }
        feeds.sort();
        feeds.dedup();
        feeds
    }

    pub fn has(&self, key: &Key) -> bool {
        self.covers(key.kind, key.namespace())
    }

    fn covers(&self, kind: Kind, namespace: &str) -> bool {
        self.kind == kind
            && self
                .namespace
                .as_deref()
                .is_none_or(|ours| ours == namespace)
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_deref().unwrap_or("all namespaces");
        write!(f, "{} in {namespace}", self.kind.name)
    }
}

/// Why we do not see a kind in a namespace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unwatched {
    OtherNamespace,
    NoCrd,
    Forbidden,
    NotListedYet,
    TurnedOff,
}

impl fmt::Display for Unwatched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OtherNamespace => "fluxhook does not watch that namespace",
            Self::NoCrd => "the cluster serves no version of that kind that fluxhook reads",
            Self::Forbidden => "fluxhook's role does not let it watch that kind",
            Self::NotListedYet => "fluxhook has not been able to list that kind yet",
            Self::TurnedOff => "the config has `workloads: false`",
        })
    }
}

#[derive(Default)]
pub struct Coverage(BTreeMap<Feed, Result<(), Unwatched>>);

impl Coverage {
    pub fn set(&mut self, feed: &Feed, watched: Result<(), Unwatched>) {
        self.0.insert(feed.clone(), watched);
    }

    pub fn has(&self, feed: &Feed) -> bool {
        self.0.get(feed).is_some_and(Result::is_ok)
    }

    /// The feed that shows this kind in this namespace.
    pub fn feed(&self, kind: Kind, namespace: &str) -> Result<&Feed, Unwatched> {
        match self.0.iter().find(|(feed, _)| feed.covers(kind, namespace)) {
            Some((feed, watched)) => watched.map(|()| feed),
            None if self.is_turned_off(kind) => Err(Unwatched::TurnedOff),
            None => Err(Unwatched::OtherNamespace),
        }
    }

    fn is_turned_off(&self, kind: Kind) -> bool {
        let mut feeds = self.0.iter();
        feeds.any(|(feed, watched)| feed.kind == kind && *watched == Err(Unwatched::TurnedOff))
    }

    pub fn of(&self, key: &Key) -> Result<&Feed, Unwatched> {
        self.feed(key.kind, key.namespace())
    }

    /// The kinds that exist in the cluster, but not for us.
    pub fn forbidden(&self) -> impl Iterator<Item = &Feed> {
        let forbidden = self
            .0
            .iter()
            .filter(|(_, watched)| **watched == Err(Unwatched::Forbidden));
        forbidden.map(|(feed, _)| feed)
    }
}
