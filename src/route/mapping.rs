//! What fluxhook reaches in the cluster, in the words of `check` and the status page.

use crate::{
    api::State,
    config::{Config, Scope},
    git::{self, Medium},
    model::{Feed, Key, Object, View},
    report::Target,
    route::{self, Plan, Repository},
};
use std::collections::{BTreeMap, BTreeSet};

/// What a push to one repository reaches, with a key that may reach everything.
pub struct Row<'a> {
    pub repository: Repository<'a>,
    /// In the config, rather than discovered.
    pub listed: bool,
    pub plan: Plan,
    /// The git servers of its sources. With several, a push to one asks the others' sources too.
    pub hosts: BTreeSet<&'a str>,
}

impl<'a> Row<'a> {
    pub fn new(repository: Repository<'a>, config: &Config, view: &'a View) -> Self {
        let plan = plan(repository, &Scope::default(), config, view);
        let sources = plan.sources.iter().filter_map(|(key, _)| view.get(key));
        let origins = sources.filter_map(|source| source.origin.as_deref());
        Self {
            repository,
            listed: is_listed(repository, config),
            hosts: origins
                .map(|origin| git::server(&origin.location.host))
                .collect(),
            plan,
        }
    }

    /// A line for each object, with what it follows or why it would be skipped.
    pub fn objects(&self, view: &View) -> impl ExactSizeIterator<Item = String> {
        let targets = self.plan.targets().into_iter();
        targets.map(|target| describe(&target, view))
    }
}

/// What "something changed" in this repository asks. It is empty outside the scope.
pub fn plan(repository: Repository, scope: &Scope, config: &Config, view: &View) -> Plan {
    route::route(&repository.push(), scope, config, view).unwrap_or_default()
}

fn is_listed(repository: Repository, config: &Config) -> bool {
    matches!(repository, Repository::Git(name) if config.repositories.contains_key(name))
}

/// The sources behind a repository's name, for less than it costs to route a push.
pub fn sources<'v>(repository: Repository, config: &Config, view: &'v View) -> Vec<&'v Object> {
    if let Repository::Git(name) = repository
        && let Some(selectors) = config.repositories.get(name)
    {
        let listed = selectors.iter().flat_map(|it| route::select(it, view));
        return listed.flat_map(|it| view.origins_behind(it)).collect();
    }
    let candidates = view.sources_at(path(repository));
    candidates
        .filter(|source| fetches(source, repository))
        .collect()
}

/// A repository's name as the history has it: without a registry's host.
pub fn path(repository: Repository<'_>) -> &str {
    match repository {
        Repository::Git(path) | Repository::Registry { path, .. } => path,
    }
}

fn fetches(source: &Object, repository: Repository) -> bool {
    let Some(origin) = &source.origin else {
        return false;
    };
    let location = &origin.location;
    match repository {
        Repository::Git(name) => origin.medium == Medium::Git && location.is_called(name, false),
        Repository::Registry { host, path } => {
            origin.medium == Medium::Registry && *location.host == *host && *location.path == *path
        }
    }
}

fn describe(target: &Target, view: &View) -> String {
    let key = &target.key;
    let origin = view.get(key).and_then(|object| object.origin.as_deref());
    match (origin, &target.why) {
        (Some(origin), _) if target.state != State::Skipped => {
            let host = &origin.location.host;
            format!("{key} ({origin} on {host}, {})", count_users(key, view))
        }
        (_, Some(why)) => format!("{key} ({})", why.message),
        (_, None) => key.to_string(),
    }
}

/// How many of each kind take the source, in words.
fn count_users(source: &Key, view: &View) -> String {
    let mut users: BTreeMap<&str, usize> = BTreeMap::new();
    for user in view.users(source) {
        *users.entry(user.key.kind.as_str()).or_default() += 1;
    }
    if users.is_empty() {
        return "used by nothing".into();
    }
    let counts = users.iter().map(|(kind, count)| counted(*count, kind));
    counts.collect::<Vec<_>>().join(", ")
}

/// `1 repository`, `2 repositories`
pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{count} {stem}ies"),
        (_, None) => format!("{count} {noun}s"),
    }
}

/// Many watches in few words: `KIND, KIND in apps, infra`.
pub fn name_feeds<'a>(feeds: impl IntoIterator<Item = &'a Feed>) -> String {
    let mut kinds_in: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for feed in feeds {
        let namespace = feed.namespace.as_deref().unwrap_or("all namespaces");
        kinds_in.entry(namespace).or_default().push(feed.kind.name);
    }
    let mut namespaces_with: BTreeMap<Vec<&str>, Vec<&str>> = BTreeMap::new();
    for (namespace, kinds) in kinds_in {
        namespaces_with.entry(kinds).or_default().push(namespace);
    }
    let groups = namespaces_with
        .iter()
        .map(|(kinds, namespaces)| format!("{} in {}", kinds.join(", "), namespaces.join(", ")));
    groups.collect::<Vec<_>>().join("; ")
}
