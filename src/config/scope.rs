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

    /// Whether an object is in an allowed namespace and takes its content from an allowed git server.
    pub fn covers(&self, object: &Object, view: &View) -> bool {
        let source = || {
            object
                .source()
                .or_else(|| view.get(object.inputs().first()?)?.source())
        };
        self.has_namespace(object.key.namespace())
            && (self.hosts.is_none()
                || source().is_none_or(|source| self.has_host(&source.location.host)))
    }

    /// As [`Scope::covers`], for a source that the config does not list: its own repository must be allowed too.
    pub fn discovers(&self, object: &Object, view: &View, any_case: bool) -> bool {
        let allowed = object
            .source()
            .is_some_and(|source| self.has_repository(&source.location.path, any_case));
        allowed && self.covers(object, view)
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
