//! What the ledger asks of a forge.

use super::status::{Occasion, Status};
use crate::{
    git::{Commit, Location},
    model::Key,
};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub location: Location,
    /// The source that first had the commit. Its namespace picks the entry under `statuses`, so
    /// that all the jobs of one commit go through one queue, in order.
    pub source: Key,
    pub commit: Commit,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Make the commit show this status.
    Write(Arc<Status>, Occasion),
    /// Look among the commit's ancestors for those that an earlier process left pending.
    Sweep,
}
