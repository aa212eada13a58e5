//! What we remember of an object, because its present state no longer shows it.

use super::{Failure, Object, Phase, Tick};
use crate::git::Revision;
use std::sync::Arc;

pub(super) struct Memory {
    /// When Flux last changed its phase or what it has taken.
    pub changed: Tick,
    /// Its last failure since it was Ready. Flux wipes that from the status during each retry.
    pub failure: Option<Arc<Failure>>,
    /// Nothing but its conditions has changed since it failed.
    pub has_status_of_failure: bool,
    /// We have watched it from its creation on.
    pub is_new: bool,
    /// Its version when it was last Ready.
    pub ready_at: u64,
    /// Its version when we saw it get its present spec.
    pub specified_at: u64,
    /// Since when the view may lack what it has done to its children. Zero if it does not.
    pub unlisted: Tick,
    /// Its content has changed while its revision stayed, or may have.
    pub is_rebuilt: bool,
    /// For a chart: its input's revision when we saw it get its present version.
    pub packaged_from: Option<Revision>,
    /// Its latest pass began before its present spec. Flux marks the result with the new generation
    /// all the same.
    pub pass_is_outdated: bool,
    /// A relist is running, and has not shown it yet.
    pub is_unseen: bool,
}

impl Memory {
    /// `was_there`: it comes with its kind's first list.
    pub fn new(object: &Object, was_there: bool, now: Tick) -> Self {
        let mut memory = Self {
            changed: now,
            failure: None,
            has_status_of_failure: false,
            is_new: !was_there,
            ready_at: 0,
            specified_at: 0,
            unlisted: if was_there { 0 } else { now },
            is_rebuilt: was_there && object.is_assembled,
            packaged_from: packaged_from(object).filter(|_| !was_there),
            pass_is_outdated: false,
            is_unseen: false,
        };
        memory.note_phase(object);
        memory
    }

    /// The same object has gone from `old` to `new`.
    pub fn update(&mut self, old: &Object, new: &Object, now: Tick) {
        self.is_unseen = false;
        if new.phase != old.phase || new.inputs != old.inputs {
            self.changed = now;
        }
        if !new.has_same_spec_as(old) {
            self.specified_at = new.version;
        }
        if new.build != old.build {
            self.unlisted = now;
        }
        if new.output != old.output {
            self.is_rebuilt = false;
            self.packaged_from = packaged_from(new);
        } else if new.content != old.content {
            self.is_rebuilt = true;
        }
        if (new.handled, &new.inputs, &new.output, new.content)
            != (old.handled, &old.inputs, &old.output, old.content)
        {
            self.has_status_of_failure = false;
        }
        if new.in_pass && !old.in_pass {
            self.pass_is_outdated = false;
        }
        self.note_phase(new);
    }

    fn note_phase(&mut self, object: &Object) {
        match &object.phase {
            // It keeps its old Ready, whatever it is given.
            Phase::Ready if object.suspended => {}
            Phase::Ready => {
                self.failure = None;
                self.ready_at = object.version;
            }
            Phase::Failed(failure) => {
                self.failure = Some(failure.clone());
                self.has_status_of_failure = true;
            }
            Phase::Unseen if object.in_pass => self.pass_is_outdated = true,
            _ => {}
        }
    }
}

fn packaged_from(chart: &Object) -> Option<Revision> {
    chart.packaging?;
    chart.inputs.first()?.taken.revision().cloned()
}
