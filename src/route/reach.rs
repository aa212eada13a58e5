//! Routing backwards, for catch-up and overviews: which names and sources a push could reach.

use super::{Expect, Plan, route};
use crate::{
    config::{Config, Scope},
    model::{Key, Kind, Object, View},
    push::Push,
};
use std::sync::Arc;

/// The sources that a push could get asked, by someone who holds a key with one of these scopes.
pub fn in_reach(scopes: &[Arc<Scope>], config: &Config, view: &View) -> Vec<Key> {
    let mut keys = Vec::new();
    for repository in repositories(config, view) {
        let push = Push::any(repository);
        let plans = scopes
            .iter()
            .filter_map(|scope| route(&push, scope, config, view).ok());
        keys.extend(plans.flat_map(|plan| plan.sources).map(|(key, _)| key));
    }
    keys.sort();
    keys.dedup();
    keys
}

/// The push that catch-up has found in a source, under a scope that reaches it.
pub fn missed(
    source: &Key,
    scopes: &[Arc<Scope>],
    config: &Config,
    view: &View,
) -> Option<(Push, Arc<Scope>, Plan)> {
    let location = &view.get(source)?.source()?.location;
    let names =
        std::iter::once(&*location.path).chain(config.repositories.keys().map(String::as_str));
    names
        .flat_map(|name| scopes.iter().map(move |scope| (name, scope)))
        .find_map(|(name, scope)| {
            let push = Push {
                host: Some(location.host.to_string()),
                ..Push::any(name)
            };
            let plan = route(&push, scope, config, view)
                .ok()
                .filter(|plan| plan.asked().any(|key| key == source))?;
            Some((
                push,
                scope.clone(),
                Plan {
                    sources: vec![(source.clone(), Expect::Found)],
                    ..plan
                },
            ))
        })
}

/// Every name that has targets: the listed ones and, with discovery, each source's path.
pub fn repositories<'a>(config: &'a Config, view: &'a View) -> Vec<&'a str> {
    let sources = view
        .list(Kind::GitRepository, None)
        .filter(|_| config.discovery)
        .filter_map(Object::source);
    let paths = sources
        .map(|source| &*source.location.path)
        .filter(|path| !path.is_empty());
    let mut names: Vec<&str> = config
        .repositories
        .keys()
        .map(String::as_str)
        .chain(paths)
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}
