//! What the API server says to a request of ours.

use std::time::Duration;

/// Why a patch did not land.
#[derive(Clone, Debug, PartialEq)]
pub struct PatchError {
    pub forbidden: bool,
    pub message: String,
    pub retry_after: Option<Duration>,
}
