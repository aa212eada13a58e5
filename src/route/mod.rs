//! From a push to its targets, each kept or skipped with a reason. Objects outside the key's scope
//! are never named.

mod hint;
pub mod mapping;
mod plan;
mod reach;
mod refs;
#[cfg(test)]
mod tests;

pub use plan::{Expect, Plan};
pub use reach::{Reach, Repository, repositories};

use crate::{
    api::Why,
    config::{Config, Others, Pick, Scope, Selector},
    git::{self, Medium},
    model::{Follows, Key, Labels, Object, Origin, View},
    report::Target,
    webhook::Push,
};
use std::collections::BTreeMap;

/// Finds a push's targets. An error says how the push itself is outside the scope.
pub fn route(push: &Push, scope: &Scope, config: &Config, view: &View) -> Result<Plan, String> {
    let router = Router {
        push,
        scope,
        config,
        view,
    };
    match (router.outside(), scope.others) {
        (None, _) => Ok(router.plan()),
        (Some(why), Others::Refuse) => Err(why),
        (Some(why), Others::Ignore) => Ok(Plan::ignored(Why::new("OutOfScope", why))),
    }
}

fn host_word(medium: Medium) -> &'static str {
    match medium {
        Medium::Git => "git host",
        Medium::Registry => "registry",
    }
}

/// The objects that a config entry picks.
pub fn select<'v>(selector: &Selector, view: &'v View) -> Vec<&'v Object> {
    let mut picked: Vec<&Object> = match &selector.pick {
        Pick::Name(name) => view
            .get(&Key::new(selector.kind, &selector.namespace, name))
            .into_iter()
            .collect(),
        Pick::Labels(labels) => {
            let labels = Labels::new(labels);
            let candidates = view.list(selector.kind, Some(&selector.namespace));
            candidates
                .filter(|object| object.labels.has_all(&labels))
                .collect()
        }
    };
    picked.retain(|object| !object.leaving);
    picked
}

struct Router<'a> {
    push: &'a Push,
    scope: &'a Scope,
    config: &'a Config,
    view: &'a View,
}

/// The objects that a repository's name leads to.
type Found<'a> = BTreeMap<&'a Key, &'a Object>;

impl<'a> Router<'a> {
    fn outside(&self) -> Option<String> {
        let push = self.push;
        if !self.may_be_pushed() {
            return Some(format!(
                "this key may not send pushes for repository {:?}",
                push.repository
            ));
        }
        let host = push
            .host
            .as_ref()
            .filter(|host| !self.scope.has_server(host))?;
        Some(format!(
            "this key may not speak for {} {host:?}",
            host_word(push.medium)
        ))
    }

    /// Whether the scope has the pushed repository, in any spelling. This only decides between a
    /// refusal and an answer: each source and each listed name is held against the scope by itself.
    fn may_be_pushed(&self) -> bool {
        let name = &self.push.repository;
        if self.scope.has_repository(name, self.push.any_case) {
            return true;
        }
        let is_allowed = |spelling: &String| self.scope.has_repository(spelling, true);
        self.push.medium == Medium::Git
            && (git::spellings(name).iter().any(is_allowed)
                || self.selectors().is_some()
                || !self.discovered().is_empty())
    }

    fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        let selectors = self.selectors();
        let found = match &selectors {
            Some(selectors) => self.listed(selectors, &mut plan),
            None => self.discovered(),
        };
        self.plan_sources(&found, &mut plan);
        self.plan_listed(&found, &mut plan);
        if plan.asked().next().is_none() {
            let skipped = plan.skipped.iter().find_map(Target::blame);
            plan.ignored = Some(skipped.unwrap_or_else(|| self.no_targets(selectors.as_deref())));
        }
        plan
    }

    /// The config's entries for this repository, if it is listed. It lists only git repositories.
    fn selectors(&self) -> Option<Vec<&'a Selector>> {
        if self.push.medium == Medium::Registry {
            return None;
        }
        let any_case = self.push.any_case;
        let mut lists = BTreeMap::new();
        for name in self.push.names() {
            for (listed, selectors) in self.config.listed_like(name) {
                if git::is_same_repository(listed, name, any_case)
                    && self.scope.has_listed(listed, self.ignores_case())
                {
                    lists.insert(listed, selectors);
                }
            }
        }
        if lists.is_empty() {
            None
        } else {
            Some(lists.into_values().flatten().collect())
        }
    }

    fn listed(&self, selectors: &[&Selector], plan: &mut Plan) -> Found<'a> {
        let mut found = Found::new();
        for selector in selectors {
            let picked = select(selector, self.view);
            if let (Pick::Name(name), []) = (&selector.pick, &*picked) {
                let missing =
                    Target::not_found(&Key::new(selector.kind, &selector.namespace, name));
                if self.scope.has_namespace(&selector.namespace) && !plan.skipped.contains(&missing)
                {
                    plan.skipped.push(missing);
                }
            }
            self.add(&mut found, picked);
        }

        // Listing an object makes its source a target too, if that is this repository.
        let users = found.values().filter(|object| object.origin.is_none());
        let mut sources: Vec<&Object> = users
            .flat_map(|object| self.view.origins_behind(object))
            .collect();
        sources.retain(|source| self.has_medium(source));
        let has_own_source = found.values().any(|object| object.origin.is_some())
            || sources.iter().any(|source| self.is_ours(source));
        // If none is, the commit that someone waits for can only be checked against theirs.
        let has_commit = self
            .push
            .updates
            .iter()
            .any(|update| update.commit.is_some());
        if has_own_source || !has_commit || self.push.wait.is_none() {
            sources.retain(|source| self.is_ours(source));
        }
        self.add(&mut found, sources);
        found
    }

    fn discovered(&self) -> Found<'a> {
        let mut found = Found::new();
        if self.config.discovery {
            let candidates = self
                .push
                .names()
                .flat_map(|name| self.view.sources_at(name));
            self.add(&mut found, candidates.filter(|source| self.is_ours(source)));
        }
        found
    }

    fn add(&self, found: &mut Found<'a>, objects: impl IntoIterator<Item = &'a Object>) {
        for object in objects {
            if !object.leaving && self.scope.covers(object, self.view) {
                found.insert(&object.key, object);
            }
        }
    }

    fn plan_sources(&self, found: &Found<'a>, plan: &mut Plan) {
        let mut affected = Vec::new();
        for (source, origin) in found
            .values()
            .filter_map(|it| Some((*it, it.origin.as_deref()?)))
        {
            match self.unaffected(source, origin) {
                Some(skipped) => plan.skipped.push(skipped),
                None => affected.push((source, origin)),
            }
        }
        let is_only_ref = affected
            .windows(2)
            .all(|pair| pair[0].1.follows == pair[1].1.follows);
        for (source, origin) in affected {
            match refs::expect(&self.push.updates, source, origin, is_only_ref) {
                Some(expect) => plan.sources.push((source.key.clone(), expect)),
                None => {
                    let why = Why::new("OtherRef", format!("follows {origin}"));
                    plan.skipped.push(Target::skipped(&source.key, why));
                }
            }
        }
    }

    /// A listed object shares the fate of its source or, if that is another repository's, of ours.
    fn plan_listed(&self, found: &Found<'a>, plan: &mut Plan) {
        let followed = plan
            .sources
            .iter()
            .filter(|(_, expect)| *expect != Expect::Deletion);
        let followed: Vec<&Key> = followed.map(|(key, _)| key).collect();
        let has_sources = found.values().any(|object| object.origin.is_some());
        for object in found.values().filter(|object| object.origin.is_none()) {
            let mut sources = self.view.origins_behind(object).into_iter();
            let pushed =
                sources.find(|source| found.contains_key(&source.key) || self.is_ours(source));
            let gets_commit = match pushed {
                Some(source) => followed.contains(&&source.key),
                None => !followed.is_empty() || !has_sources,
            };
            if object.suspended {
                plan.skipped.push(Target::suspended(&object.key));
            } else if gets_commit {
                plan.listed.push(object.key.clone());
            } else {
                plan.skipped.push(Target::source_skipped(&object.key));
            }
        }
    }

    fn has_medium(&self, source: &Object) -> bool {
        source
            .origin
            .as_ref()
            .is_some_and(|origin| origin.medium == self.push.medium)
    }

    /// Whether the source fetches the pushed repository, from a URL that the scope has.
    fn is_ours(&self, source: &Object) -> bool {
        let Some(origin) = &source.origin else {
            return false;
        };
        let location = &origin.location;
        let is_named = |name: &str| match origin.medium {
            Medium::Git => location.is_called(name, self.push.any_case),
            Medium::Registry => *location.path == *name,
        };
        self.has_medium(source)
            && self.push.names().any(is_named)
            && self.scope.has_location(location, self.ignores_case())
    }

    /// Whether the pushed repository's host ignores letter case, by its word or by the name's shape.
    fn ignores_case(&self) -> bool {
        self.push.any_case || git::ignores_case(&self.push.repository)
    }

    /// Why no push of this repository, to whatever ref, is this source's business.
    fn unaffected(&self, source: &Object, origin: &Origin) -> Option<Target> {
        let host = &*origin.location.host;
        let why = if self
            .push
            .host
            .as_ref()
            .is_some_and(|pushed| !origin.location.is_at(pushed))
        {
            Why::new(
                "OtherHost",
                format!("fetches from {} {host}", host_word(origin.medium)),
            )
        } else if origin.follows == Follows::Pinned {
            Why::new("Pinned", format!("follows {origin}"))
        } else if source.suspended {
            return Some(Target::suspended(&source.key));
        } else {
            return None;
        };
        Some(Target::skipped(&source.key, why))
    }
}
