//! Flux's `dependsOn`, as seen from outside.

use crate::{
    engine::since::Since,
    model::{Key, Object, Phase, Retry, Role, View},
};
use std::collections::BTreeSet;

/// If all of an object's dependencies are ready by Flux's rule: when the last of them changed.
pub fn met(object: &Object, view: &View) -> Option<u64> {
    let mut latest = None;
    for key in &object.dependencies {
        let dependency = view.get(key)?;
        if !dependency.is_ready()
            || (shares_source(object, dependency) && is_behind(dependency, view))
        {
            return None;
        }
        latest = latest.max(Some(view.changed(key)));
    }
    latest
}

/// Whether it is blocked only because Flux has not looked at its dependencies again.
fn is_overdue(object: &Object, view: &View) -> bool {
    let by_flux_rule = matches!(&object.phase, Phase::Blocked(why) if why.retry == Retry::Soon);
    by_flux_rule && met(object, view).is_some()
}

/// Whether being blocked is the object's last word, provided that nothing we see is moving.
/// A dependency that we do not watch may be on its way: what we cannot see is no failure.
pub fn is_hopeless(object: &Object, view: &View) -> bool {
    let all_are_watched = object
        .dependencies
        .iter()
        .all(|key| view.coverage.of(key).is_ok());
    all_are_watched && !is_overdue(object, view)
}

/// Whether any of these objects, or of their dependencies, is in a pass or about to be.
pub fn any_moving(keys: Vec<&Key>, view: &View) -> bool {
    any(keys, view, |_, object| {
        let Some(object) = object.filter(|object| !object.suspended) else {
            return Visit::Stop;
        };
        let is_due = object.is_ready() && is_behind(object, view);
        if is_due || object.phase.is_running() || is_overdue(object, view) {
            Visit::Found
        } else if matches!(object.phase, Phase::Blocked(_)) {
            Visit::Deeper
        } else {
            Visit::Stop
        }
    })
}

/// Whether an object was failing before this revision. Being blocked counts only behind something
/// that was failing, missing or suspended: every commit blocks a chain for some moments.
pub fn failed_before(key: &Key, since: Since, view: &View) -> bool {
    any(vec![key], view, |visited, object| {
        let failing = view
            .failing(visited)
            .filter(|failing| failing.since < since.time);
        match failing.map(|failing| &failing.phase) {
            Some(Phase::Blocked(why)) if why.retry == Retry::Soon => Visit::Deeper,
            Some(_) => Visit::Found,
            None if visited == key || view.coverage.of(visited).is_err() => Visit::Stop,
            None if object.is_none_or(|object| object.suspended) => Visit::Found,
            None => Visit::Stop,
        }
    })
}

/// Whether it cannot begin a pass, as an input or a dependency is missing, is suspended, or was
/// failing before this revision.
pub fn is_held_back(object: &Object, since: Since, view: &View) -> bool {
    let mut seen = BTreeSet::new();
    let mut todo = vec![object];
    while let Some(object) = todo.pop() {
        // An installer needs a source that is ready. For the others, an old artifact will do.
        let may_hold_it = |key: &&Key| {
            object.key.kind.role == Role::Installer
                || view.get(key).is_none_or(|source| source.output.is_none())
        };
        let inputs = object.inputs.iter().map(|input| &input.key);
        for key in inputs.filter(may_hold_it).chain(&object.dependencies) {
            match view.get(key) {
                None if view.coverage.of(key).is_ok() => return true,
                Some(other) if !other.is_ready() && seen.insert(key) => {
                    if other.suspended || failed_before(key, since, view) {
                        return true;
                    }
                    todo.push(other);
                }
                Some(_) | None => {}
            }
        }
    }
    false
}

enum Visit {
    Found,
    /// Go on to its dependencies.
    Deeper,
    Stop,
}

fn any<'a>(
    mut todo: Vec<&'a Key>,
    view: &'a View,
    visit: impl Fn(&Key, Option<&Object>) -> Visit,
) -> bool {
    let mut seen = BTreeSet::new();
    while let Some(key) = todo.pop() {
        if !seen.insert(key) {
            continue;
        }
        let object = view.get(key);
        match visit(key, object) {
            Visit::Found => return true,
            Visit::Deeper => todo.extend(object.iter().flat_map(|object| &object.dependencies)),
            Visit::Stop => {}
        }
    }
    false
}

fn shares_source(one: &Object, other: &Object) -> bool {
    one.inputs
        .iter()
        .any(|input| other.input(&input.key).is_some())
}

/// Whether it has yet to take what an input has now.
pub fn is_behind(object: &Object, view: &View) -> bool {
    object.inputs.iter().any(|input| {
        let output = view
            .get(&input.key)
            .and_then(|source| source.output.as_ref());
        output.is_some_and(|output| !input.taken.needs_request() && !input.taken.is(output))
    })
}
