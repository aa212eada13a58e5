//! How one commit stands, whoever pushed it and whichever process followed it.

use super::Report;
use crate::{
    api::Outcome,
    git::{Commit, Revision},
    model::Key,
};
use serde::Serialize;

pub struct CommitReport {
    /// A git commit, or the digest of an artifact.
    pub commit: Commit,
    /// Over all of its sources.
    pub verdict: Report,
    /// Those that need attention come first.
    pub sources: Vec<CommitSource>,
}

/// One source's part in that.
pub struct CommitSource {
    pub key: Key,
    /// The commit as the source has had it. `None` if it has skipped that, or has yet to fetch it.
    pub revision: Option<Revision>,
    pub outcome: Outcome,
    /// The revision that was taken in its place, or else the one that came next.
    pub replaced_by: Option<Standing>,
    /// What the source has now, if that is a later one still.
    pub latest: Option<Standing>,
}

#[derive(Serialize)]
pub struct Standing {
    pub revision: Revision,
    pub outcome: Outcome,
}
