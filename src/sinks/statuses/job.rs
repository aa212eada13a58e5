//! What the ledger asks of a forge: to make one commit show one status.

use super::status::{Occasion, Status};
use crate::{
    git::{Commit, Location},
    model::Key,
};
use std::{sync::Arc, time::Instant};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub location: Location,
    /// The source that first had the commit. Its namespace picks the entry under `statuses`, so
    /// that all the jobs of one commit go through one queue, in order.
    pub source: Key,
    /// The source whose record lists the commit until the job is done.
    pub keeper: Option<Key>,
    pub commit: Commit,
    /// The branches and tags from which the commit is deployed.
    pub references: Vec<Box<str>>,
    pub status: Arc<Status>,
    pub occasion: Occasion,
    /// The forge may show `pending` on the commit, for ever if this job is lost.
    pub may_show_pending: bool,
    /// When a write to this commit last ended with no word on whether it took effect. It still may.
    pub doubted_at: Option<Instant>,
}
