//! From a push to its targets, each kept or skipped with a reason. Objects outside the key's scope are never named.

mod hint;
mod plan;
mod reach;

pub use plan::{Expect, Plan};
pub use reach::{in_reach, missed, repositories};

use crate::{
    config::{Config, Pick, Scope, Selector},
    git::Ref,
    model::{Follows, Key, Kind, Labels, Object, Source, View},
    push::Push,
    report::{Target, Why},
};
use std::collections::BTreeMap;

/// Finds a push's targets. An error says how the push itself is outside the scope.
pub fn route(push: &Push, scope: &Scope, config: &Config, view: &View) -> Result<Plan, String> {
    if !scope.has_repository(&push.repository, push.any_case) {
        return Err(format!(
            "this key may not send pushes for repository {:?}",
            push.repository
        ));
    }
    if let Some(host) = push.host.as_ref().filter(|host| !scope.has_host(host)) {
        return Err(format!("this key may not speak for git host {host:?}"));
    }
    let names = std::iter::once(&push.repository).chain(&push.aliases);
    let names = names
        .filter(|name| scope.has_repository(name, push.any_case))
        .map(String::as_str)
        .collect();
    Ok(Router {
        push,
        scope,
        config,
        view,
        names,
    }
    .plan())
}

/// The objects that a config entry picks.
pub fn select<'v>(selector: &Selector, view: &'v View) -> Vec<&'v Object> {
    match &selector.pick {
        Pick::Name(name) => view
            .get(&Key::new(selector.kind, &selector.namespace, name))
            .into_iter()
            .collect(),
        Pick::Labels(labels) => {
            let (namespace, labels) = (selector.namespace.as_str(), Labels::new(labels));
            view.list(selector.kind, Some(namespace))
                .filter(|object| object.labels.has_all(&labels))
                .collect()
        }
    }
}

struct Router<'a> {
    push: &'a Push,
    scope: &'a Scope,
    config: &'a Config,
    view: &'a View,
    /// The repository's names that are in scope.
    names: Vec<&'a str>,
}

impl<'a> Router<'a> {
    fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        let selectors = self.selectors();
        let mut objects: BTreeMap<&Key, &Object> = BTreeMap::new();
        for object in selectors.as_ref().map_or_else(
            || self.discovered(),
            |selectors| self.listed(selectors, &mut plan),
        ) {
            if self.scope.covers(object, self.view) {
                objects.insert(&object.key, object);
                // Listing a Kustomization makes its source a target too, if that is this repository.
                let source = object
                    .kustomization()
                    .and_then(|k| self.view.get(k.source.as_ref()?));
                let source = source
                    .filter(|source| self.is_ours(source) && self.scope.covers(source, self.view));
                objects.extend(source.map(|source| (&source.key, source)));
            }
        }

        let sources = || {
            objects
                .values()
                .filter_map(|object| Some((*object, object.source()?)))
        };
        let mut followed =
            sources().filter(|(object, source)| self.unaffected(object, source).is_none());
        let one_ref = followed
            .next()
            .is_some_and(|(_, first)| followed.all(|(_, next)| next.follows == first.follows));
        for (object, source) in sources() {
            match self
                .unaffected(object, source)
                .map_or_else(|| self.expect(object, source, one_ref), Err)
            {
                Ok(expect) => plan.sources.push((object.key.clone(), expect)),
                Err(skipped) => plan.skipped.push(skipped),
            }
        }

        let is_followed = |(_, expect): &(Key, Expect)| *expect != Expect::Deletion;
        let any_followed = plan.sources.iter().any(is_followed) || sources().next().is_none();
        for object in objects
            .values()
            .filter(|object| object.key.kind == Kind::Kustomization)
        {
            let is_pushed = |source: &&Key| {
                objects.contains_key(source)
                    || self.view.get(source).is_some_and(|o| self.is_ours(o))
            };
            let followed = match object.inputs().first().filter(is_pushed) {
                Some(source) => plan
                    .sources
                    .iter()
                    .any(|entry| entry.0 == *source && is_followed(entry)),
                None => any_followed,
            };
            if object.suspended {
                plan.skipped.push(Target::suspended(&object.key));
            } else if followed {
                plan.listed.push(object.key.clone());
            } else {
                plan.skipped.push(Target::source_skipped(&object.key));
            }
        }

        if plan.asked().next().is_none() {
            let skipped = plan.skipped.iter().find_map(Target::blame);
            plan.ignored = Some(skipped.unwrap_or_else(|| self.no_targets(selectors.as_deref())));
        }
        plan
    }

    /// The config's entries for this repository, if it is listed.
    fn selectors(&self) -> Option<Vec<&'a Selector>> {
        let listed = &self.config.repositories;
        let lists: Vec<&Vec<Selector>> = if self.push.any_case {
            listed
                .iter()
                .filter(|(name, _)| self.is_named(name))
                .map(|(_, list)| list)
                .collect()
        } else {
            self.names
                .iter()
                .filter_map(|name| listed.get(*name))
                .collect()
        };
        (!lists.is_empty()).then(|| lists.into_iter().flatten().collect())
    }

    fn listed(&self, selectors: &[&Selector], plan: &mut Plan) -> Vec<&'a Object> {
        let mut objects = Vec::new();
        for selector in selectors {
            let picked = select(selector, self.view);
            if let (Pick::Name(name), []) = (&selector.pick, &*picked) {
                let key = Key::new(selector.kind, &selector.namespace, name);
                if self.scope.has_namespace(key.namespace())
                    && plan.skipped.iter().all(|target| target.key != key)
                {
                    plan.skipped.push(Target::not_found(&key));
                }
            }
            objects.extend(picked);
        }
        objects
    }

    fn discovered(&self) -> Vec<&'a Object> {
        let candidates = self
            .names
            .iter()
            .filter(|_| self.config.discovery)
            .flat_map(|name| self.view.sources_at(name));
        candidates.filter(|object| self.is_ours(object)).collect()
    }

    fn is_ours(&self, object: &Object) -> bool {
        object
            .source()
            .is_some_and(|source| self.is_named(&source.location.path))
    }

    fn is_named(&self, text: &str) -> bool {
        self.names
            .iter()
            .any(|name| *name == text || (self.push.any_case && name.eq_ignore_ascii_case(text)))
    }

    /// Why no push of this repository, to whatever ref, is this source's business.
    fn unaffected(&self, object: &Object, source: &Source) -> Option<Target> {
        let skipped =
            |reason, message: String| Some(Target::skipped(&object.key, Why::new(reason, message)));
        if self
            .push
            .host
            .as_ref()
            .is_some_and(|host| **host != *source.location.host)
        {
            skipped(
                "OtherHost",
                format!("fetches from git host {}", source.location.host),
            )
        } else if source.follows == Follows::Commit {
            skipped("Pinned", format!("follows {}", source.follows))
        } else {
            object.suspended.then(|| Target::suspended(&object.key))
        }
    }

    /// `one_ref`: all of the repository's sources follow the same ref, so a commit with no ref must be on it.
    fn expect(&self, object: &Object, source: &Source, one_ref: bool) -> Result<Expect, Target> {
        let mut best = None;
        for (index, update) in self.push.updates.iter().enumerate() {
            let certain = match &update.reference {
                Some(pushed) => moves(pushed, &source.follows),
                None => Some(one_ref || update.commit.is_none()),
            };
            match certain {
                Some(_) if update.is_deletion() => best = best.or(Some(Expect::Deletion)),
                Some(true) => return Ok(Expect::Update(index)),
                Some(false) => best = Some(Expect::Perhaps),
                None => {}
            }
        }
        best.ok_or_else(|| {
            Target::skipped(
                &object.key,
                Why::new("OtherRef", format!("follows {}", source.follows)),
            )
        })
    }
}

/// Whether a push to a ref moves what a source follows: certainly, perhaps (`Some(false)`) or not.
fn moves(pushed: &Ref, follows: &Follows) -> Option<bool> {
    match (pushed, follows) {
        (_, Follows::Ref(followed)) if followed == pushed => Some(true),
        (Ref::Short(name), Follows::Ref(other)) | (other, Follows::Ref(Ref::Short(name)))
            if **name == *other.name() =>
        {
            Some(true)
        }
        // `HEAD` and `refs/pull/1/head` move with a branch that we cannot name.
        (Ref::Branch(_) | Ref::Short(_), Follows::Ref(Ref::Other(_))) => Some(false),
        (Ref::Branch(_) | Ref::Short(_), Follows::Ref(Ref::Short(name))) if &**name == "HEAD" => {
            Some(false)
        }
        (Ref::Tag(_), Follows::Semver) => Some(false),
        (Ref::Short(name), Follows::Semver) if name.contains(|c: char| c.is_ascii_digit()) => {
            Some(false)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests;
