//! What one sender's key may reach. It is held against a source's own URL or a name in the config,
//! so how a push spells the repository cannot widen it.

use crate::{
    git::{self, Location},
    model::{Object, View},
};
use std::borrow::Cow;
use wildmatch::WildMatch;

const WILDCARDS: [char; 2] = ['*', '?'];

/// An absent list allows everything, an empty one nothing.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Scope {
    /// In lower case, without user and port.
    pub hosts: Option<Vec<String>>,
    pub repositories: Option<Vec<String>>,
    pub namespaces: Option<Vec<String>>,
    pub others: Others,
}

/// What a push to a repository or host outside the scope gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub enum Others {
    /// 403.
    #[default]
    Refuse,
    /// An explained 200, for a git host that switches off a hook which is often refused.
    Ignore,
}

impl Scope {
    pub fn is_limited(&self) -> bool {
        self.hosts.is_some() || self.repositories.is_some() || self.namespaces.is_some()
    }

    pub fn has_host(&self, host: &str) -> bool {
        allows(self.hosts.as_deref(), host, true)
    }

    /// As [`Scope::has_host`], but a server's usual name allows its host for SSH too.
    pub fn has_server(&self, host: &str) -> bool {
        self.has_host(host) || self.has_host(git::server(host))
    }

    /// Whether a pattern matches the name as it is spelt.
    pub fn has_repository(&self, name: &str, any_case: bool) -> bool {
        let Some(patterns) = &self.repositories else {
            return true;
        };
        let any_case = any_case || git::ignores_case(name);
        patterns.iter().any(|it| matches_name(it, name, any_case))
    }

    /// Whether a name in the config is allowed.
    pub fn has_listed(&self, name: &str, any_case: bool) -> bool {
        self.has_repository(name, any_case) || self.has_azure_name(name)
    }

    /// Whether the repository at a source's URL is allowed. Off Azure DevOps, another spelling is
    /// only a guess: `scm/ops/app` may be a GitLab group's, and nothing to do with `ops/app`.
    pub fn has_location(&self, location: &Location, any_case: bool) -> bool {
        self.has_repository(&location.path, any_case)
            || (location.is_on_azure() && self.has_azure_name(location.name()))
    }

    /// Only a pattern that begins with two whole parts holds for other spellings. `shop/*` may mean
    /// an organisation or a project, and to take it for the wrong one would widen it.
    fn has_azure_name(&self, name: &str) -> bool {
        let is_definite = |pattern: &&String| {
            let start = pattern.split(WILDCARDS).next().unwrap_or_default();
            start.matches('/').count() >= 2
        };
        let spellings = git::full_spellings(name);
        let mut patterns = self.repositories.iter().flatten().filter(is_definite);
        patterns.any(|pattern| spellings.iter().any(|it| matches_name(pattern, it, true)))
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        allows(self.namespaces.as_deref(), namespace, false)
    }

    /// Whether an object is in an allowed namespace, and takes its content from an allowed host,
    /// however many objects lie between.
    pub fn covers(&self, object: &Object, view: &View) -> bool {
        if !self.has_namespace(object.key.namespace()) {
            return false;
        }
        if self.hosts.is_none() {
            return true;
        }
        let hosts = view.hosts_behind(object);
        hosts.is_empty() || hosts.iter().any(|host| self.has_server(host))
    }

    /// As [`Scope::covers`], for a source that the config does not list: its own repository must be
    /// allowed too. A key's holder chooses whether letter case counts, so here it does not.
    pub fn discovers(&self, source: &Object, view: &View) -> bool {
        let location = source.origin.as_ref().map(|origin| &origin.location);
        location.is_some_and(|it| self.has_location(it, true)) && self.covers(source, view)
    }
}

fn allows(patterns: Option<&[String]>, text: &str, any_case: bool) -> bool {
    patterns.is_none_or(|patterns| patterns.iter().any(|it| matches(it, text, any_case)))
}

/// A pattern may have a URL's escapes, but none of them becomes a wildcard.
fn matches_name(pattern: &str, name: &str, any_case: bool) -> bool {
    let wildcards = |text: &str| text.matches(WILDCARDS).count();
    match git::unescaped(pattern) {
        Cow::Owned(plain) if wildcards(&plain) == wildcards(pattern) => {
            matches(&plain, name, any_case) || matches(pattern, name, any_case)
        }
        _ => matches(pattern, name, any_case),
    }
}

fn matches(pattern: &str, text: &str, any_case: bool) -> bool {
    if any_case {
        WildMatch::new_case_insensitive(pattern).matches(text)
    } else {
        WildMatch::new(pattern).matches(text)
    }
}
