//! What the API server says to a patch of ours.

use std::time::Duration;

/// Why a patch did not land.
#[derive(Clone, Debug, PartialEq)]
pub struct PatchError {
    pub forbidden: bool,
    pub message: String,
    pub retry_after: Option<Duration>,
}

/// What has become of a write of a source's record.
#[derive(Clone, Debug, PartialEq)]
pub enum Written {
    Done,
    /// The source has changed since we saw it.
    Conflict,
    Failed(PatchError),
}
