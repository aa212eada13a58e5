//! One object's part in a rollout: what is wanted of it, and how far it has come.

use super::attempts::Attempts;
use crate::{
    api::Why,
    engine::{recent::Recent, requests::Ticket, since::Change},
    git::Revision,
    model::{Digest, Key, Role},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A node's place in its graph.
pub type NodeId = usize;

/// Orders what happens in one graph. It advances whenever a failure might have been mended.
pub type Tick = u64;

pub struct Node {
    pub key: Key,
    pub goal: Goal,
    pub stage: Stage,
    pub request: Request,
    pub attempts: Attempts,
    /// The nodes that lead to this one, and those that it leads to.
    pub causes: Vec<NodeId>,
    pub effects: Vec<NodeId>,
    /// Whether whatever takes its output belongs to the graph too.
    pub shows_users: bool,
    /// Whether a key that reaches the source may have this object annotated.
    pub askable: bool,
    /// Its failure from before the revision, if it had one.
    pub old_failure: Option<Arc<Why>>,
    /// The config lists it, which earns it one request after Flux's own pass.
    pub listed: bool,
    /// It has been through the refresh of a stale index: as the index, or as its user.
    pub refreshed: bool,
    /// The generation that the stage is about.
    pub generation: i64,
    /// The revisions that it has had since it was done. Its users may take any of them.
    pub outputs: Recent<Revision>,
    /// The revision at which it was done, until a later commit changed a child that was not.
    pub undone: Option<Revision>,
    /// Its content when the consumers of its values were last asked.
    pub values_offered: Option<Digest>,
    /// The view's clock for the state of its dependencies that it was last woken for.
    pub woken_for: u64,
    /// When it last joined, changed its spec or output, or was done.
    pub progressed: Tick,
    /// When it joined, or it or its input last changed.
    pub stirred: Instant,
    /// When we saw it begin to work, and end.
    pub began: Option<Instant>,
    pub ended: Option<Instant>,
}

/// Why a node is in the graph. A goal only ever rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// The revision has not reached it, so it decides nothing.
    Untouched,
    /// It must be ready because another node waits for it. It leads nowhere.
    Needed,
    /// Values that it reads may have changed.
    Reread,
    /// It must be ready on its inputs' new output, at its present generation.
    Take,
    /// It must be gone.
    Remove,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// An input is not done, so nothing that the object says counts yet.
    AwaitingInput,
    /// Its controller has not looked at this generation yet.
    Queued,
    /// It is not working, though it has yet to take its input or to answer a request.
    Pending,
    Working,
    CheckingHealth,
    Blocked,
    /// It has failed, and another attempt might succeed.
    Failing,
    /// Flux has given up on it.
    GivenUp(Arc<Why>),
    /// It is ready, but our view of the objects that it manages may be older than its pass.
    Syncing(Done, Children),
    Done(Done),
    Skipped(Arc<Why>),
    /// It has been deleted, and not by this revision.
    Gone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Done {
    /// A source's output, or what any other object took.
    pub revision: Option<Revision>,
    pub change: Change,
}

/// What the view must show before a node's children are judged.
#[derive(Clone, Debug, PartialEq)]
pub enum Children {
    /// The API server is about to be asked.
    Unknown,
    /// It is being asked, by the rollout's query of this number.
    Querying(u64),
    /// Each of these, at this generation or a later one.
    Expected {
        generations: Vec<(Key, i64)>,
        known_at: Instant,
    },
}

/// The request whose answer a node waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    None,
    /// Flux will start no pass by itself, or will not say what one took. We ask once it is idle.
    Owed,
    /// That request is out. Nothing that the object says counts until the answer.
    ForPass {
        ticket: Ticket,
        sent: Tick,
    },
    /// It had stopped, and only the answer tells whether that is this revision's failure.
    ForProof {
        ticket: Ticket,
        sent: Tick,
    },
}

impl Goal {
    /// Whether the node decides the verdict in its own right, and passes the revision on.
    pub fn counts(self) -> bool {
        self >= Self::Reread
    }
}

impl Stage {
    /// Whether there is nothing to wait for.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Skipped(_) | Self::Gone)
    }

    pub fn is_running(&self) -> bool {
        matches!(self, Self::Working | Self::CheckingHealth)
    }
}

impl Request {
    /// What is left of it when the patch will never be answered.
    pub fn unsent(self) -> Self {
        if self.needs_pass() {
            Self::Owed
        } else {
            Self::None
        }
    }

    /// Whether a pass is due that the object's status does not show yet.
    pub fn needs_pass(self) -> bool {
        matches!(self, Self::Owed | Self::ForPass { .. })
    }
}

impl Node {
    pub fn new(key: &Key, generation: i64, now: Instant) -> Self {
        Self {
            key: key.clone(),
            goal: Goal::Untouched,
            stage: Stage::Pending,
            request: Request::None,
            attempts: Attempts::default(),
            causes: Vec::new(),
            effects: Vec::new(),
            shows_users: false,
            askable: false,
            old_failure: None,
            listed: false,
            refreshed: false,
            generation,
            outputs: Recent::default(),
            undone: None,
            values_offered: None,
            woken_for: 0,
            progressed: 0,
            stirred: now,
            began: None,
            ended: None,
        }
    }

    pub fn done(&self) -> Option<&Done> {
        match &self.stage {
            Stage::Done(done) => Some(done),
            _ => None,
        }
    }

    pub fn takes_requests(&self) -> bool {
        self.askable && self.key.kind.takes_requests
    }

    /// From when it counts as no longer moving by itself.
    pub fn quiet_at(&self) -> Instant {
        let quiet = match self.key.kind.role {
            // Flux starts a pass within this time of a new revision, if it is going to.
            Role::Applier => Duration::from_secs(1),
            // These retry by themselves, after 0.75 s and then 1.5 s.
            Role::Source | Role::Index | Role::Installer => Duration::from_secs(2),
        };
        self.stirred + quiet * 2_u32.pow(self.attempts.inconclusive.min(6))
    }
}
