//! Flux's `dependsOn`, as seen from outside.

use crate::model::{Object, View};
use std::collections::BTreeSet;

/// If an object waits for dependencies that are all ready by Flux's rule: when the last of them changed.
pub fn unblocked(object: &Object, view: &View) -> Option<u64> {
    object
        .dependencies()
        .iter()
        .filter(|_| object.is_blocked())
        .try_fold(None, |stamp, key| {
            let dependency = view.get(key).filter(|dependency| dependency.is_ready())?;
            let behind = dependency.inputs() == object.inputs() && is_behind(dependency, view);
            (!behind).then(|| stamp.max(Some(view.changed(key))))
        })?
}

/// Whether a Kustomization has yet to apply what its GitRepository has now.
pub fn is_behind(object: &Object, view: &View) -> bool {
    let Some(kustomization) = object.kustomization() else {
        return false;
    };
    let revision = kustomization
        .source
        .as_ref()
        .and_then(|source| view.get(source)?.revision());
    revision.is_some() && kustomization.applied.as_ref() != revision
}

/// Whether any dependency of these objects, direct or not, is `busy`.
pub fn any(objects: &[&Object], view: &View, busy: impl Fn(&Object) -> bool) -> bool {
    let mut seen = BTreeSet::new();
    let mut todo: Vec<_> = objects
        .iter()
        .flat_map(|object| object.dependencies())
        .collect();
    while let Some(key) = todo.pop() {
        if let Some(dependency) = view
            .get(key)
            .filter(|dependency| !dependency.suspended && seen.insert(key))
        {
            if busy(dependency) {
                return true;
            }
            todo.extend(dependency.dependencies());
        }
    }
    false
}
