//! What one sender's key may reach.

use crate::model::{Object, View};
use wildmatch::WildMatch;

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
    pub fn has_host(&self, host: &str) -> bool {
        allows(self.hosts.as_deref(), host, true)
    }

    pub fn has_repository(&self, name: &str, any_case: bool) -> bool {
        allows(self.repositories.as_deref(), name, any_case)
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
        hosts.is_empty() || hosts.iter().any(|host| self.has_host(host))
    }

    /// As [`Scope::covers`], for a source that the config does not list: its own repository must be
    /// allowed too. A key's holder chooses whether letter case counts, so here it does not.
    pub fn discovers(&self, source: &Object, view: &View) -> bool {
        let path = source.origin.as_ref().map(|origin| &*origin.location.path);
        path.is_some_and(|path| self.has_repository(path, true)) && self.covers(source, view)
    }
}

fn allows(patterns: Option<&[String]>, text: &str, any_case: bool) -> bool {
    let compile = if any_case {
        WildMatch::new_case_insensitive
    } else {
        WildMatch::new
    };
    patterns.is_none_or(|patterns| {
        patterns
            .iter()
            .any(|pattern| compile(pattern).matches(text))
    })
}
