//! Routing backwards: who could push to a source, and so wants its revisions followed.

use super::select;
use crate::{
    config::{Config, Pick, Scope, Selector},
    git::Medium,
    model::{Follows, Key, Labels, Object, View},
    webhook::Push,
};
use std::{collections::BTreeMap, fmt, sync::Arc};

#[derive(Default)]
pub struct Reach {
    pub config: Arc<Config>,
    /// Those of the keys that count.
    scopes: Vec<Arc<Scope>>,
    /// The legacy routes reach every object.
    legacy_routes: bool,
    /// The config's entries, each with its repository's name, by their namespace.
    entries: BTreeMap<String, Vec<(String, Selector)>>,
}

impl Reach {
    pub fn new(config: Arc<Config>, scopes: Vec<Arc<Scope>>, legacy_routes: bool) -> Self {
        let mut entries: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (name, selectors) in &config.repositories {
            for selector in selectors
                .iter()
                .filter(|selector| selector.kind.role.is_source())
            {
                let beside = entries.entry(selector.namespace.clone()).or_default();
                beside.push((name.clone(), selector.clone()));
            }
        }
        Self {
            config,
            scopes,
            legacy_routes,
            entries,
        }
    }

    /// Whether some key's push could get the source asked.
    pub fn is_pushable(&self, source: &Object, view: &View) -> bool {
        let names = self.names_of(source, view);
        let origin = source.origin.as_ref();
        let can_move = origin.is_some_and(|origin| origin.follows != Follows::Pinned);
        can_move
            && !source.suspended
            && self
                .scopes
                .iter()
                .any(|scope| reaches(scope, &names, source, view))
    }

    /// The scopes of all for whom the source's revisions are followed. None: it is out of reach.
    pub fn followers(&self, source: &Object, view: &View) -> Vec<Arc<Scope>> {
        let names = self.names_of(source, view);
        let keys = self
            .scopes
            .iter()
            .filter(|scope| reaches(scope, &names, source, view));
        let mut followers: Vec<Arc<Scope>> =
            keys.chain(self.forge_scope(source)).cloned().collect();
        if self.legacy_routes {
            followers.push(Arc::default());
        }
        followers
    }

    /// The scope of the entry in `statuses` that takes a source's commits.
    pub fn forge_scope(&self, source: &Object) -> Option<&Arc<Scope>> {
        let repository = source.origin.as_ref()?.repository()?;
        let forge = self
            .config
            .statuses
            .forge_of(repository, source.key.namespace())?;
        Some(&forge.scope)
    }

    /// The other objects that the config lists for a source's repository.
    pub fn listed_beside(&self, source: &Object, view: &View) -> Vec<Key> {
        let mut keys = Vec::new();
        for name in self.names_of(source, view) {
            let selectors = self.config.repositories.get(name).into_iter().flatten();
            for object in selectors.flat_map(|selector| select(selector, view)) {
                let allows = |scope: &Arc<Scope>| {
                    reaches(scope, &[name], source, view) && scope.covers(object, view)
                };
                if object.origin.is_none() && !object.suspended && self.scopes.iter().any(allows) {
                    keys.push(object.key.clone());
                }
            }
        }
        keys
    }

    /// The names under which a push reaches a source.
    fn names_of<'a>(&'a self, source: &'a Object, view: &'a View) -> Vec<&'a str> {
        let Some(origin) = &source.origin else {
            return Vec::new();
        };
        let entries = self
            .entries
            .get(source.key.namespace())
            .into_iter()
            .flatten();
        let picking = entries.filter(|(_, selector)| picks(selector, source));
        let mut names: Vec<&str> = picking.map(|(name, _)| name.as_str()).collect();

        let path = &*origin.location.path;
        let has_own_name = match (origin.medium, self.config.repositories.get(path)) {
            (Medium::Git, Some(selectors)) => {
                let picked = selectors
                    .iter()
                    .filter(|selector| !selector.kind.role.is_source());
                let mut users = picked.flat_map(|selector| select(selector, view));
                users.any(|user| {
                    view.origins_behind(user)
                        .iter()
                        .any(|its| its.key == source.key)
                })
            }
            _ => self.config.discovery && !path.is_empty(),
        };
        if has_own_name {
            names.push(path);
        }
        names
    }
}

fn reaches(scope: &Scope, names: &[&str], source: &Object, view: &View) -> bool {
    scope.covers(source, view) && names.iter().any(|name| scope.has_repository(name, true))
}

fn picks(selector: &Selector, object: &Object) -> bool {
    selector.kind == object.key.kind
        && match &selector.pick {
            Pick::Name(name) => name == object.key.name(),
            Pick::Labels(labels) => object.labels.has_all(&Labels::new(labels)),
        }
}

/// A name that has targets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repository<'a> {
    Git(&'a str),
    Registry { host: &'a str, path: &'a str },
}

/// The listed names and, with discovery, each source's.
pub fn repositories<'a>(config: &'a Config, view: &'a View) -> Vec<Repository<'a>> {
    let mut names: Vec<_> = config
        .repositories
        .keys()
        .map(|name| Repository::Git(name))
        .collect();
    if config.discovery {
        for origin in view.origins().filter_map(|source| source.origin.as_deref()) {
            let host = &*origin.location.host;
            let path = &*origin.location.path;
            match origin.medium {
                _ if path.is_empty() => {}
                Medium::Git => names.push(Repository::Git(path)),
                Medium::Registry => names.push(Repository::Registry { host, path }),
            }
        }
    }
    names.sort_unstable();
    names.dedup();
    names
}

impl Repository<'_> {
    /// "Something changed" in this repository.
    pub fn push(self) -> Push {
        match self {
            Self::Git(name) => Push::any(name),
            Self::Registry { host, path } => Push {
                medium: Medium::Registry,
                host: Some(host.to_owned()),
                ..Push::any(path)
            },
        }
    }
}

impl fmt::Display for Repository<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git(name) => f.pad(name),
            Self::Registry { host, path } => f.pad(&format!("oci://{host}/{path}")),
        }
    }
}
