//! What an object's controller says of it, in the same words for every kind.

use super::{Digest, Key};
use crate::api::Why;
use std::sync::Arc;

/// Always about the object's present generation.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// The controller has said nothing yet.
    Unseen,
    /// In a pass, or between the two status writes that end one.
    Working,
    /// It has applied its manifests, and waits for them to be healthy.
    CheckingHealth,
    /// It waits for a `dependsOn`. The retry is `Late` if a `readyExpr`, which we cannot
    /// evaluate, decides when that is met.
    Blocked(Arc<Failure>),
    /// It waits for its source to have an artifact.
    Starved(Arc<Failure>),
    Ready,
    Failed(Arc<Failure>),
}

impl Phase {
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Working | Self::CheckingHealth)
    }

    /// Why it is not Ready, where Flux says.
    pub fn failure(&self) -> Option<&Arc<Failure>> {
        match self {
            Self::Blocked(failure) | Self::Starved(failure) | Self::Failed(failure) => {
                Some(failure)
            }
            Self::Unseen | Self::Working | Self::CheckingHealth | Self::Ready => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Failure {
    /// Flux's own reason and words.
    pub why: Arc<Why>,
    pub retry: Retry,
    /// What the failed attempt had built: manifests, or a chart with its values. `None` if it did
    /// not get that far, or Flux does not say.
    pub built: Option<Digest>,
    pub suspects: Suspects,
}

/// Whose failure this may be instead, if it is that of a health check.
#[derive(Debug, PartialEq)]
pub enum Suspects {
    None,
    /// The same manifests passed the check the time before, so it is not they that have changed.
    AnyChild,
    /// All else was healthy, or is followed on its own.
    Only(Box<[Key]>),
}

/// What Flux will do about a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    /// Nothing that could end differently, while the spec and the inputs stay as they are.
    Never,
    /// Try again a set number of times, and then give up.
    Limited,
    /// Try again in moments, and never give up.
    Soon,
    /// Try again after an interval, which may be hours.
    Late,
    /// The same, and each attempt takes minutes or runs hooks, so we do not ask for one lightly.
    Costly,
}
