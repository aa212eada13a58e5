//! Why a workload's pods do not run.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A target's `cause`. It never has a log line, a termination message or the value of a variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodCause {
    /// Kubernetes' own, such as `ErrImagePull`.
    pub reason: String,
    /// The kubelet's, the scheduler's or the controller's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarts: Option<u32>,
}

impl PodCause {
    /// Whether the two tell of the same trouble. A crash has another reason and count each time
    /// that we look.
    pub fn is_like(&self, other: &Self) -> bool {
        self.container == other.container
            && self.exit_code == other.exit_code
            && (self.exit_code.is_some() || self.reason == other.reason)
    }
}

/// `container app: CrashLoopBackOff: exit code 1, 3 restarts`.
impl fmt::Display for PodCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(container) = &self.container {
            write!(f, "container {container}: ")?;
        }
        f.write_str(&self.reason)?;
        if let Some(message) = &self.message {
            write!(f, ": {message}")?;
        }
        if let Some(code) = self.exit_code {
            write!(f, ": exit code {code}")?;
        }
        match self.restarts {
            None | Some(0) => Ok(()),
            Some(1) => f.write_str(", 1 restart"),
            Some(count) => write!(f, ", {count} restarts"),
        }
    }
}
