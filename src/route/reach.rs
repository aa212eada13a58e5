//! Routing backwards: who could push to a source, and so wants its revisions followed.

use super::select;
use crate::{
    config::{Config, Pick, Scope, Selector, statuses::Forge},
    git::{self, Location, Medium},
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
        let ways = self.ways_to(source, view);
        let origin = source.origin.as_ref();
        let can_move = origin.is_some_and(|origin| origin.follows != Follows::Pinned);
        can_move
            && !source.suspended
            && self
                .scopes
                .iter()
                .any(|scope| ways.are_open_to(scope, source, view))
    }

    /// The scopes of all for whom the source's revisions are followed. None: it is out of reach.
    pub fn followers(&self, source: &Object, view: &View) -> Vec<Arc<Scope>> {
        let ways = self.ways_to(source, view);
        let keys = self
            .scopes
            .iter()
            .filter(|scope| ways.are_open_to(scope, source, view));
        let mut followers: Vec<Arc<Scope>> =
            keys.chain(self.forge_scope(source)).cloned().collect();
        if self.legacy_routes {
            followers.push(Arc::default());
        }
        followers
    }

    /// The entry in `statuses` that takes a source's commits.
    pub fn forge(&self, source: &Object) -> Option<&Forge> {
        let repository = source.origin.as_ref()?.repository()?;
        self.config
            .statuses
            .forge_of(repository, source.key.namespace())
    }

    pub fn forge_scope(&self, source: &Object) -> Option<&Arc<Scope>> {
        Some(&self.forge(source)?.scope)
    }

    /// The other objects that the config lists for a source's repository.
    pub fn listed_beside(&self, source: &Object, view: &View) -> Vec<Key> {
        let mut keys = Vec::new();
        for name in self.ways_to(source, view).listed {
            let selectors = self.config.repositories.get(name).into_iter().flatten();
            for object in selectors.flat_map(|selector| select(selector, view)) {
                let allows = |scope: &Arc<Scope>| {
                    scope.has_listed(name, true)
                        && scope.covers(source, view)
                        && scope.covers(object, view)
                };
                if object.origin.is_none() && !object.suspended && self.scopes.iter().any(allows) {
                    keys.push(object.key.clone());
                }
            }
        }
        keys
    }

    fn ways_to<'a>(&'a self, source: &'a Object, view: &'a View) -> Ways<'a> {
        let mut ways = Ways::default();
        let Some(origin) = &source.origin else {
            return ways;
        };
        let entries = self
            .entries
            .get(source.key.namespace())
            .into_iter()
            .flatten();
        let picking = entries.filter(|(_, selector)| picks(selector, source));
        ways.listed.extend(picking.map(|(name, _)| name.as_str()));

        let location = &origin.location;
        if self.config.discovery && !location.path.is_empty() {
            ways.discovered = Some(location);
        }
        for (name, selectors) in self.config.listed_like(&location.path) {
            if origin.medium == Medium::Git && location.is_called(name, false) {
                ways.own.push(name);
                if picks_a_user(selectors, source, view) {
                    ways.listed.push(name);
                }
            }
        }
        ways
    }
}

/// How a push can reach a source.
#[derive(Default)]
struct Ways<'a> {
    /// The names in the config that lead to it.
    listed: Vec<&'a str>,
    /// Its URL, with discovery.
    discovered: Option<&'a Location>,
    /// The names in the config of its own repository, which take the place of discovery.
    own: Vec<&'a str>,
}

impl Ways<'_> {
    fn are_open_to(&self, scope: &Scope, source: &Object, view: &View) -> bool {
        let has_any = |names: &[&str]| names.iter().any(|name| scope.has_listed(name, true));
        let discovers = |location| scope.has_location(location, true) && !has_any(&self.own);
        scope.covers(source, view)
            && (has_any(&self.listed) || self.discovered.is_some_and(discovers))
    }
}

fn picks_a_user(selectors: &[Selector], source: &Object, view: &View) -> bool {
    let picked = selectors
        .iter()
        .filter(|selector| !selector.kind.role.is_source());
    let users = picked.flat_map(|selector| select(selector, view));
    let mut sources = users.flat_map(|user| view.origins_behind(user));
    sources.any(|its| its.key == source.key)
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

/// The listed names and, with discovery, each source's. Of its spellings, a repository gets one.
pub fn repositories<'a>(config: &'a Config, view: &'a View) -> Vec<Repository<'a>> {
    let mut names = Vec::from_iter(config.repositories.keys().map(|name| Repository::Git(name)));
    let mut in_git = Vec::new();
    if config.discovery {
        for origin in view.origins().filter_map(|source| source.origin.as_deref()) {
            let host = &*origin.location.host;
            let path = &*origin.location.path;
            match origin.medium {
                _ if path.is_empty() => {}
                Medium::Git => in_git.push(&origin.location),
                Medium::Registry => names.push(Repository::Registry { host, path }),
            }
        }
    }
    names.extend(unlisted_names(in_git, config).map(Repository::Git));
    names.sort_unstable();
    names.dedup();
    names
}

/// Names that, with those in the config, lead to all of these URLs.
fn unlisted_names<'a>(
    mut locations: Vec<&'a Location>,
    config: &Config,
) -> impl Iterator<Item = &'a str> {
    // So `ops/app` is chosen over `scm/ops/app`.
    locations.sort_by_key(|location| (location.name().len(), location.name()));
    let mut by_stem: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for location in locations {
        let chosen = by_stem.entry(git::stem(&location.path)).or_default();
        let listed = config.listed_like(&location.path).map(|(name, _)| name);
        if !listed
            .chain(chosen.iter().copied())
            .any(|name| location.is_called(name, false))
        {
            chosen.push(location.name());
        }
    }
    by_stem.into_values().flatten()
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
