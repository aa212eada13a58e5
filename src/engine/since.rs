//! The moment that parts what a revision did from what was there before it.

use crate::model::{Object, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Since {
    /// The source did not have the revision before this.
    pub time: Time,
    /// We were watching by then, so what we have not seen change since has not changed.
    pub witnessed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Unchanged,
    /// Counts as changed wherever something hangs on it.
    Unknown,
    Changed,
}

impl Since {
    /// For a commit that the source passed before our time. It cannot have had that before it was
    /// `committed`. With no such time, or one after the source moved on, everything counts.
    pub fn overtaken(committed: Option<Time>, source: &Object) -> Self {
        let moved_on = source.times.revised.unwrap_or(Time::EARLIEST);
        let committed = committed.map(Time::whole_seconds);
        Self {
            time: committed
                .filter(|time| *time <= moved_on)
                .unwrap_or(Time::EARLIEST),
            witnessed: false,
        }
    }

    /// For a revision that was there before us: by the cluster's word.
    pub fn found(source: &Object) -> Self {
        Self {
            time: source.times.revised.unwrap_or(Time::EARLIEST),
            witnessed: false,
        }
    }

    /// For a revision that we see arrive.
    ///
    /// Our watch on the source may lag behind those that show the revision's effects, so the time
    /// at which we see it is too late. The artifact's own time is cut to the second, so it may
    /// take in the effects of the commit before. `still_old`, a time at which the source is known
    /// not to have had the revision, closes that gap whenever we have asked for it ourselves.
    pub fn seen(now: Time, written: Option<Time>, still_old: Option<Time>) -> Self {
        let earliest = written.map_or(now, |written| written.min(now));
        Self {
            time: still_old.map_or(earliest, |old| old.max(earliest)),
            witnessed: true,
        }
    }

    /// The same moment, for objects whose times are the cluster's word: those are cut to the
    /// second, so an edit just after it would look older.
    pub fn unwitnessed(self) -> Self {
        Self {
            time: self.time.whole_seconds(),
            witnessed: false,
        }
    }

    /// Whether something that last happened at this time is the revision's doing.
    pub fn covers(self, time: Option<Time>) -> Change {
        match time {
            Some(time) if time >= self.time => Change::Changed,
            None if !self.witnessed => Change::Unknown,
            Some(_) | None => Change::Unchanged,
        }
    }

    /// Whether an object's spec, output or content has changed.
    pub fn change_of(self, object: &Object) -> Change {
        let mut change = self.covers(object.times.edited);
        if object.output.is_some() {
            change = change.max(self.covers(object.times.revised));
        }
        if object.content.is_some() {
            change = change.max(self.covers(object.times.rebuilt));
        } else if !object.key.kind.role.is_source() {
            change = change.max(Change::Unknown);
        }
        change
    }
}

impl Change {
    pub fn known(self) -> Option<bool> {
        match self {
            Self::Unchanged => Some(false),
            Self::Unknown => None,
            Self::Changed => Some(true),
        }
    }
}
