//! From a push to its targets, each kept or skipped with a reason. Objects outside the key's scope are never named.

use crate::{
    cluster::{Follows, Key, Kind, Labels, Object, Source, View},
    config::{Config, Pick, Scope, Selector},
    git::Ref,
    limits,
    push::{Push, Update},
    report::{State, Target, Why},
};
use std::{collections::BTreeMap, sync::Arc};

/// What a push concerns.
#[derive(Debug, Default)]
pub struct Plan {
    /// Sources to ask.
    pub sources: Vec<(Key, Expect)>,
    /// Kustomizations that the config lists.
    pub listed: Vec<Key>,
    pub skipped: Vec<Target>,
    /// Set when nothing is to be asked.
    pub ignored: Option<Why>,
}

/// What a source should come to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect {
    /// The push's update with this index.
    Update(usize),
    /// One of the updates or none: we cannot tell whether the source follows them.
    Perhaps,
    /// Nothing, as its ref was deleted.
    Deletion,
    /// What it shows already, as catch-up has just had it fetched.
    Found,
}

impl Plan {
    /// The objects that will be asked.
    pub fn asked(&self) -> impl Iterator<Item = &Key> {
        self.sources.iter().map(|(key, _)| key).chain(&self.listed)
    }

    /// Cuts a push of many refs, which may be kept for half an hour, down to those that a source is known to follow.
    /// A source in doubt is then fetched when it has answered: only senders that come after the push send many refs.
    pub fn trim(&mut self, updates: &mut Vec<Update>) {
        if updates.len() > limits::RECENT {
            let all = std::mem::take(updates);
            for (_, expect) in self.sources.iter_mut().filter(|(_, expect)| *expect != Expect::Deletion) {
                updates.push(if let Expect::Update(index) = expect { all[*index].clone() } else { Update::default() });
                *expect = Expect::Update(updates.len() - 1);
            }
        }
    }

    pub fn targets(&self) -> Vec<Target> {
        self.asked().map(|key| Target::new(key, State::Pending)).chain(self.skipped.iter().cloned()).collect()
    }
}

/// Finds a push's targets. An error says how the push itself is outside the scope.
pub fn route(push: &Push, scope: &Scope, config: &Config, view: &View) -> Result<Plan, String> {
    if !scope.has_repository(&push.repository, push.any_case) {
        return Err(format!("this key may not send pushes for repository {:?}", push.repository));
    }
    if let Some(host) = push.host.as_ref().filter(|host| !scope.has_host(host)) {
        return Err(format!("this key may not speak for git host {host:?}"));
    }
    let names = std::iter::once(&push.repository).chain(&push.aliases);
    let names = names.filter(|name| scope.has_repository(name, push.any_case)).map(String::as_str).collect();
    Ok(Router { push, scope, config, view, names }.plan())
}

/// The sources that a push could get asked, by someone who holds a key with one of these scopes.
pub fn in_reach(scopes: &[Arc<Scope>], config: &Config, view: &View) -> Vec<Key> {
    let mut keys = Vec::new();
    for repository in repositories(config, view) {
        let push = Push::any(repository);
        let plans = scopes.iter().filter_map(|scope| route(&push, scope, config, view).ok());
        keys.extend(plans.flat_map(|plan| plan.sources).map(|(key, _)| key));
    }
    keys.sort();
    keys.dedup();
    keys
}

/// The push that catch-up has found in a source, under a scope that reaches it.
pub fn missed(source: &Key, scopes: &[Arc<Scope>], config: &Config, view: &View) -> Option<(Push, Arc<Scope>, Plan)> {
    let location = &view.get(source)?.source()?.location;
    let names = std::iter::once(&*location.path).chain(config.repositories.keys().map(String::as_str));
    names.flat_map(|name| scopes.iter().map(move |scope| (name, scope))).find_map(|(name, scope)| {
        let push = Push { host: Some(location.host.to_string()), ..Push::any(name) };
        let plan = route(&push, scope, config, view).ok().filter(|plan| plan.asked().any(|key| key == source))?;
        Some((push, scope.clone(), Plan { sources: vec![(source.clone(), Expect::Found)], ..plan }))
    })
}

/// Every name that has targets: the listed ones and, with discovery, each source's path.
pub fn repositories<'a>(config: &'a Config, view: &'a View) -> Vec<&'a str> {
    let sources = view.list(Kind::GitRepository, None).filter(|_| config.discovery).filter_map(Object::source);
    let paths = sources.map(|source| &*source.location.path).filter(|path| !path.is_empty());
    let mut names: Vec<&str> = config.repositories.keys().map(String::as_str).chain(paths).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The objects that a config entry picks.
pub fn select<'v>(selector: &Selector, view: &'v View) -> Vec<&'v Object> {
    match &selector.pick {
        Pick::Name(name) => view.get(&Key::new(selector.kind, &selector.namespace, name)).into_iter().collect(),
        Pick::Labels(labels) => {
            let (namespace, labels) = (selector.namespace.as_str(), Labels::new(labels));
            view.list(selector.kind, Some(namespace)).filter(|object| object.labels.has_all(&labels)).collect()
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
        for object in
            selectors.as_ref().map_or_else(|| self.discovered(), |selectors| self.listed(selectors, &mut plan))
        {
            if self.scope.covers(object, self.view) {
                objects.insert(&object.key, object);
                // Listing a Kustomization makes its source a target too, if that is this repository.
                let source = object.kustomization().and_then(|k| self.view.get(k.source.as_ref()?));
                let source = source.filter(|source| self.is_ours(source) && self.scope.covers(source, self.view));
                objects.extend(source.map(|source| (&source.key, source)));
            }
        }

        let sources = || objects.values().filter_map(|object| Some((*object, object.source()?)));
        let mut followed = sources().filter(|(object, source)| self.unaffected(object, source).is_none());
        let one_ref = followed.next().is_some_and(|(_, first)| followed.all(|(_, next)| next.follows == first.follows));
        for (object, source) in sources() {
            match self.unaffected(object, source).map_or_else(|| self.expect(object, source, one_ref), Err) {
                Ok(expect) => plan.sources.push((object.key.clone(), expect)),
                Err(skipped) => plan.skipped.push(skipped),
            }
        }

        let is_followed = |(_, expect): &(Key, Expect)| *expect != Expect::Deletion;
        let any_followed = plan.sources.iter().any(is_followed) || sources().next().is_none();
        for object in objects.values().filter(|object| object.key.kind == Kind::Kustomization) {
            let is_pushed =
                |source: &&Key| objects.contains_key(source) || self.view.get(source).is_some_and(|o| self.is_ours(o));
            let followed = match object.inputs().first().filter(is_pushed) {
                Some(source) => plan.sources.iter().any(|entry| entry.0 == *source && is_followed(entry)),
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
            plan.ignored = Some(skipped.unwrap_or_else(|| self.no_targets(selectors.is_some())));
        }
        plan
    }

    /// The config's entries for this repository, if it is listed.
    fn selectors(&self) -> Option<Vec<&'a Selector>> {
        let listed = &self.config.repositories;
        let lists: Vec<&Vec<Selector>> = if self.push.any_case {
            listed.iter().filter(|(name, _)| self.is_named(name)).map(|(_, list)| list).collect()
        } else {
            self.names.iter().filter_map(|name| listed.get(*name)).collect()
        };
        (!lists.is_empty()).then(|| lists.into_iter().flatten().collect())
    }

    fn listed(&self, selectors: &[&Selector], plan: &mut Plan) -> Vec<&'a Object> {
        let mut objects = Vec::new();
        for selector in selectors {
            let picked = select(selector, self.view);
            if let (Pick::Name(name), []) = (&selector.pick, &*picked) {
                let key = Key::new(selector.kind, &selector.namespace, name);
                if self.scope.has_namespace(&key) && plan.skipped.iter().all(|target| target.key != key) {
                    plan.skipped.push(Target::not_found(&key));
                }
            }
            objects.extend(picked);
        }
        objects
    }

    fn discovered(&self) -> Vec<&'a Object> {
        let candidates =
            self.names.iter().filter(|_| self.config.discovery).flat_map(|name| self.view.sources_at(name));
        candidates.filter(|object| self.is_ours(object)).collect()
    }

    fn is_ours(&self, object: &Object) -> bool {
        object.source().is_some_and(|source| self.is_named(&source.location.path))
    }

    fn is_named(&self, text: &str) -> bool {
        self.names.iter().any(|name| *name == text || (self.push.any_case && name.eq_ignore_ascii_case(text)))
    }

    /// Why no push of this repository, to whatever ref, is this source's business.
    fn unaffected(&self, object: &Object, source: &Source) -> Option<Target> {
        let skipped = |reason, message: String| Some(Target::skipped(&object.key, Why::new(reason, message)));
        if self.push.host.as_ref().is_some_and(|host| **host != *source.location.host) {
            skipped("OtherHost", format!("fetches from git host {}", source.location.host))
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
        best.ok_or_else(|| Target::skipped(&object.key, Why::new("OtherRef", format!("follows {}", source.follows))))
    }

    fn no_targets(&self, listed: bool) -> Why {
        let name = self.push.repository.as_str();
        if listed {
            return Why::new(
                "NoTargets",
                format!("the config's entries for {name:?} pick nothing that this key may reach"),
            );
        }
        let sources = self.view.list(Kind::GitRepository, None).filter(|_| self.config.discovery);
        let paths = sources.filter_map(|object| Some((&*object.source()?.location.path, Some(object))));
        let names = paths.chain(self.config.repositories.keys().map(|listed| (listed.as_str(), None)));
        let near = names.filter(|(other, _)| *other != name && is_tail(name, other)).find(|(other, object)| {
            self.scope.has_repository(other, self.push.any_case)
                && object.is_none_or(|o| self.scope.covers(o, self.view))
        });
        let barred = self.push.aliases.iter().find(|alias| !self.names.contains(&alias.as_str()));
        let message = match near {
            Some((near, _)) => {
                let rule = if near.len() == name.len() { "letter case counts" } else { "the whole path counts" };
                format!("no repository {name:?}, but there is {near:?}: {rule}")
            }
            None if let Some(path) = barred => {
                format!("no repository {name:?}, and this key's `repositories` do not allow its URL's path {path:?}")
            }
            None if !self.config.discovery => format!("{name:?} is not in the config, and discovery is off"),
            None if *self.scope == Scope::default() => format!("no GitRepository's URL has the path {name:?}"),
            None => format!("no GitRepository that this key may reach has the path {name:?} in its URL"),
        };
        Why::new("UnknownRepository", message)
    }
}

/// Whether `name` is the last segments of `path`, in any letter case.
fn is_tail(name: &str, path: &str) -> bool {
    let parts = path.len().checked_sub(name.len()).and_then(|start| path.split_at_checked(start));
    parts.is_some_and(|(head, tail)| (head.is_empty() || head.ends_with('/')) && tail.eq_ignore_ascii_case(name))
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
        (Ref::Branch(_) | Ref::Short(_), Follows::Ref(Ref::Short(name))) if &**name == "HEAD" => Some(false),
        (Ref::Tag(_), Follows::Semver) => Some(false),
        (Ref::Short(name), Follows::Semver) if name.contains(|c: char| c.is_ascii_digit()) => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
