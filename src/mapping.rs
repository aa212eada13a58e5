//! Which repository reaches which objects: the table in `check` and on the status page.

use crate::{
    api::State,
    config::{Config, Scope},
    model::View,
    report::Target,
    route::{self, Repository},
};
use std::collections::{BTreeMap, BTreeSet};

pub struct Row<'a> {
    pub repository: Repository<'a>,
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
            let plan = route::route(&repository.push(), &Scope::default(), config, view)
                .unwrap_or_default();
            let targets = plan.targets();
            let sources = plan
                .sources
                .iter()
                .filter_map(|(key, _)| view.get(key)?.origin.as_deref());
            Row {
                repository,
                listed: matches!(repository, Repository::Git(name) if config.repositories.contains_key(name)),
                hosts: sources.map(|source| &*source.location.host).collect(),
                objects: targets
                    .iter()
                    .map(|target| describe(target, view))
                    .collect(),
            }
        })
}

fn describe(target: &Target, view: &View) -> String {
    let key = &target.key;
    let origin = view.get(key).and_then(|object| object.origin.as_deref());
    match (origin, &target.why) {
        (Some(origin), _) if target.state != State::Skipped => {
            let mut users: BTreeMap<&str, usize> = BTreeMap::new();
            for user in view.users(key) {
                *users.entry(user.key.kind.as_str()).or_default() += 1;
            }
            let mut line = format!("{key} ({origin} on {}", origin.location.host);
            if users.is_empty() {
                line.push_str(", used by nothing");
            }
            for (kind, count) in users {
                line.push_str(&match (count, kind.strip_suffix('y')) {
                    (1, _) => format!(", 1 {kind}"),
                    (_, Some(stem)) => format!(", {count} {stem}ies"),
                    (_, None) => format!(", {count} {kind}s"),
                });
            }
            line + ")"
        }
        (_, Some(why)) => format!("{key} ({})", why.message),
        (_, None) => key.to_string(),
    }
}
