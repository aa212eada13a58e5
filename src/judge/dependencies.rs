//! Flux's `dependsOn`, as seen from outside.

use super::state::has_taken_inputs;
use crate::model::{Key, Object, Phase, Retry, Tick, View};

/// How many objects a search for a cycle looks at. Each blocked object starts one.
const SEARCHED: usize = 64;

/// The dependencies that are not ready by Flux's rule, or that we do not see.
pub fn unmet<'v>(object: &'v Object, view: &'v View) -> impl Iterator<Item = &'v Key> {
    let is_met = |dependency: &Object| {
        let shares_source = object
            .inputs
            .iter()
            .any(|it| dependency.input(&it.key).is_some());
        dependency.is_ready() && (!shares_source || has_taken_inputs(dependency, view))
    };
    let keys = object.dependencies.iter();
    keys.filter(move |key| !view.get(key).is_some_and(is_met))
}

/// If it is blocked, though all of its dependencies are ready: when the last of them changed.
pub fn met_at(object: &Object, view: &View) -> Option<Tick> {
    if !matches!(object.phase, Phase::Blocked(_)) || unmet(object, view).next().is_some() {
        return None;
    }
    object
        .dependencies
        .iter()
        .map(|key| view.changed(key))
        .max()
}

/// Whether it may be blocked only because Flux has not looked again. What we cannot see is no
/// failure, so a dependency that we do not watch may have turned ready.
pub fn may_be_met(object: &Object, view: &View) -> bool {
    let Phase::Blocked(why) = &object.phase else {
        return false;
    };
    let is_by_expression = why.retry != Retry::Soon;
    !is_by_expression && unmet(object, view).all(|key| view.coverage.of(key).is_err())
}

/// The object's dependency that waits for it in turn, at whatever distance.
pub fn next_in_cycle<'v>(object: &'v Object, view: &'v View) -> Option<&'v Key> {
    // Each with the object's own dependency that leads to it.
    let mut reached = Vec::from_iter(unmet(object, view).map(|key| (key, key)));
    for place in 0..SEARCHED {
        let (key, first) = *reached.get(place)?;
        if *key == object.key {
            return Some(first);
        }
        for next in view.get(key).into_iter().flat_map(|it| unmet(it, view)) {
            if reached.len() < SEARCHED && reached.iter().all(|(known, _)| *known != next) {
                reached.push((next, first));
            }
        }
    }
    None
}
