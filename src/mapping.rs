//! Which repository reaches which objects: the table in `check` and on the status page.

use crate::{
    config::{Config, Scope},
    model::{Kind, Object, View},
    push::Push,
    report::{State, Target},
    route,
};
use std::collections::BTreeSet;

pub struct Row<'a> {
    pub repository: &'a str,
    /// In the config, rather than discovered.
    pub listed: bool,
    /// A line for each object, with what it follows or why it would be skipped.
    pub objects: Vec<String>,
    /// The git servers of its sources. With several, a push to one asks the others' sources too.
    pub hosts: BTreeSet<&'a str>,
}

/// The rows are made as they are read.
pub fn rows<'a>(config: &'a Config, view: &'a View) -> impl ExactSizeIterator<Item = Row<'a>> {
    route::repositories(config, view)
        .into_iter()
        .map(|repository| {
            let plan = route::route(&Push::any(repository), &Scope::default(), config, view)
                .unwrap_or_default();
            let targets = plan.targets();
            let sources = plan
                .sources
                .iter()
                .filter_map(|(key, _)| view.get(key)?.source());
            Row {
                repository,
                listed: config.repositories.contains_key(repository),
                hosts: sources.map(|source| &*source.location.host).collect(),
                objects: targets
                    .iter()
                    .map(|target| describe(target, view))
                    .collect(),
            }
        })
}

fn describe(target: &Target, view: &View) -> String {
    let Some(source) = view
        .get(&target.key)
        .and_then(Object::source)
        .filter(|_| target.state != State::Skipped)
    else {
        return target.why.as_ref().map_or(target.key.to_string(), |why| {
            format!("{} ({})", target.key, why.message)
        });
    };
    let users = view
        .users(&target.key)
        .filter(|user| user.key.kind == Kind::Kustomization)
        .count();
    let plural = if users == 1 { "" } else { "s" };
    format!(
        "{} ({} on {}, {users} Kustomization{plural})",
        target.key, source.follows, source.location.host
    )
}
