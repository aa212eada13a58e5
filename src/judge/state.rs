//! An object's state, from the view alone.

use crate::model::{Key, Object, Phase, Retry, Role, View};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// Ready at its generation, on what it has been given now.
    Live,
    /// The same, but the view may lack what it has done to its children.
    Unlisted,
    /// The same, but an object in its inventory does not exist.
    Incomplete,
    /// The same, but the rest of its status is still that of a failed pass.
    Recovering,
    /// In a pass, queued for one, or between the retries that Flux counts. A pass that only repeats
    /// is no exception: it may be the retry of a failure.
    Working,
    /// It has applied all that it has been given, and waits for that to be healthy. So does a
    /// workload, until it has settled.
    CheckingHealth,
    /// It has been given something that Flux takes only on request, or does not say that it took.
    Due,
    /// It is idle, though Flux should begin a pass by itself.
    Behind,
    /// For a dependency, or for an input to be ready.
    Waiting,
    Failing,
    /// Or it is a workload that rolls out only by hand.
    Suspended,
    /// A workload that its owner no longer has.
    Leftover,
    Gone,
}

impl State {
    pub fn of(key: &Key, view: &View) -> Self {
        let Some(object) = view.get(key) else {
            return Self::Gone;
        };
        if goes_with_its_installer(object, view) {
            return Self::Gone;
        }
        match &object.phase {
            _ if !object.is_ready() && !object.leaving && view.is_leftover(object) => {
                Self::Leftover
            }
            Phase::Failed(_) if object.leaving => Self::Failing,
            _ if object.leaving => Self::Working,
            _ if object.suspended => Self::Suspended,
            Phase::CheckingHealth if has_tried(object, view) => Self::CheckingHealth,
            Phase::Unseen | Phase::Working | Phase::CheckingHealth => Self::Working,
            Phase::Blocked(_) => Self::Waiting,
            Phase::Starved(_) if unready_inputs(object, view).next().is_some() => Self::Waiting,
            Phase::Starved(_) => Self::Behind,
            Phase::Failed(_) | Phase::Ready if !view.has_answered(object) => Self::Due,
            Phase::Failed(failure) => match failure.retry {
                Retry::Limited => Self::Working,
                // We believe such an object unasked, so its status must be of the present attempt.
                Retry::Costly if !has_tried(object, view) => Self::Behind,
                _ => Self::Failing,
            },
            Phase::Ready if !has_taken_inputs(object, view) => Self::Behind,
            // Flux marks a pass that was running during an edit with the new generation, and nothing
            // else in the status of such a kind tells which spec it had.
            Phase::Ready if object.last_pass.is_some() && view.pass_is_outdated(key) => {
                Self::Behind
            }
            Phase::Ready => Self::when_ready(object, view),
        }
    }

    /// What is left to see of an object that has done its own part.
    pub fn when_ready(object: &Object, view: &View) -> Self {
        if view.needs_list(&object.key) {
            Self::Unlisted
        } else if view.missing_child(object).is_some() {
            Self::Incomplete
        } else if !shows_what_it_wrote(object, view) {
            Self::Working
        } else if view.is_recovering(object) {
            Self::Recovering
        } else {
            Self::Live
        }
    }
}

/// A missing input is never taken. One that we do not watch is waived.
pub fn has_taken_inputs(object: &Object, view: &View) -> bool {
    object
        .inputs
        .iter()
        .all(|input| match view.get(&input.key) {
            Some(source) => match &source.output {
                Some(output) => input.taken.needs_request() || input.taken.is(output),
                None => !view.awaits_first_artifact(source),
            },
            None => !view.is_missing(&input.key),
        })
}

/// Whether it has taken its inputs, and has answered for what its status leaves out.
pub fn is_up_to_date(object: &Object, view: &View) -> bool {
    has_taken_inputs(object, view) && view.has_answered(object)
}

/// Whether its latest pass began with its present spec and inputs.
pub fn has_tried(object: &Object, view: &View) -> bool {
    has_taken_inputs(object, view) && !view.pass_is_outdated(&object.key)
}

pub fn unready_inputs<'v>(object: &'v Object, view: &'v View) -> impl Iterator<Item = &'v Key> {
    let inputs = object.inputs.iter().map(|input| &input.key);
    inputs.filter(|key| view.get(key).is_some_and(|source| !source.is_ready()))
}

/// The chart of a release that is being removed. Its files may be gone already.
fn goes_with_its_installer(object: &Object, view: &View) -> bool {
    let is_removed = |owner: &Key| {
        owner.kind.role == Role::Installer
            && (view.is_missing(owner) || view.get(owner).is_some_and(|owner| owner.leaving))
    };
    object.key.kind.role.is_source() && object.owner.as_ref().is_some_and(is_removed)
}

/// Whether the view has each output that the object says it has written.
fn shows_what_it_wrote(object: &Object, view: &View) -> bool {
    let mut written = object.inventory.iter().flat_map(|it| &it.written);
    written.all(|(key, content)| match view.get(key) {
        Some(output) => output.content == Some(*content),
        None => !view.is_missing(key),
    })
}
