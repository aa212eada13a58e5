//! The one stream by which outcomes leave the engine for the sinks.

use crate::{
    api::Why,
    git::{Commit, Location, Ref, Revision},
    model::{Key, Unsent},
    report::{Id, Report, Target},
};
use std::sync::Arc;

#[derive(Debug)]
pub enum News {
    /// A push is followed no longer.
    Push {
        report: Report,
        /// The sources that never got its commit, so that no rollout speaks of them.
        unfetched: Vec<Key>,
    },
    Rollout(RolloutNews),
    Forge(ForgeNews),
}

/// What the commit statuses must know of a source, beside its rollouts.
#[derive(Debug)]
pub enum ForgeNews {
    /// Its record has this commit, so a new process would close a `pending` on it. Or the record
    /// cannot be written, and that must not hold the status back.
    Recorded(Key, Commit),
    LeftOver(Box<LeftOver>),
    Unfetched(Box<Unfetched>),
    Behind(Box<Behind>),
    /// No entry under `statuses` takes it any more.
    Left(Key),
}

/// Another process may have left one of the source's commits without its verdict.
#[derive(Debug)]
pub struct LeftOver {
    pub source: Key,
    pub location: Location,
    pub unsent: Unsent,
}

/// At the start, other sources of the same ref have yet to fetch a source's present commit.
#[derive(Debug)]
pub struct Behind {
    pub source: Key,
    pub location: Location,
    pub commit: Commit,
    pub others: Vec<Key>,
}

/// Flux has failed to fetch a commit that a notice named.
#[derive(Debug)]
pub struct Unfetched {
    pub source: Key,
    pub location: Location,
    pub reference: Option<Ref>,
    pub commit: Commit,
    pub why: Arc<Why>,
}

/// There is something to say of one revision of one source.
#[derive(Debug)]
pub struct RolloutNews {
    /// The history entry that shows it: a push's, or its own.
    pub id: Id,
    pub trigger: Trigger,
    pub audience: Audience,
    pub source: Key,
    /// For a forge it is a git repository, even if the source is in a registry.
    pub location: Location,
    pub revision: Revision,
    /// For an artifact in a registry: the git revision that it was built from.
    pub built_from: Option<Revision>,
    pub place: Place,
    pub step: Step,
}

/// Which commit the news is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// That of the revision, which the source has now.
    Present,
    /// That of the revision, from which the source has moved on.
    Earlier,
    /// This one, which the source never had. The revision is the first that contains it.
    Skipped(Commit),
}

/// How the source came to have the revision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// A notice to this replica, whose push has the history entry.
    Notice,
    CatchUp,
    /// Flux's own interval, a legacy call, another replica or an earlier process.
    Unannounced,
}

/// Who a verdict is for. Each gets its own news, as each may see other objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    /// The log, the metrics, the history and Events: every object counts.
    Operator,
    /// The source's entry in the config's `statuses`, through that entry's scope.
    Forge,
}

#[derive(Debug)]
pub enum Step {
    Started,
    /// It is still open, and the pods of this workload say why they do not run.
    NotRunning(Arc<Target>),
    /// `applied`, `superseded`, `failed`, `timeout`, `ignored` or `merged`. It may come again for
    /// the same revision with another outcome, as when Flux mends a failure.
    Ended(Report),
    /// The same, of what was so before this process began.
    Found(Report),
}
