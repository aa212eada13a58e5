//! One object in a report.

use crate::{
    api::{self, PodCause, State, Why, Word},
    git::Revision,
    model::{Key, Kind, PatchError},
};
use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

/// A controller that has something to do, and shows no sign for this long, is named.
pub const SILENCE: Duration = Duration::from_secs(10);
const NO_ANSWER: &str = "NoAnswer";

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub key: Key,
    pub state: State,
    pub why: Option<Arc<Why>>,
    pub revision: Option<Revision>,
    /// `None` if that is not known.
    pub changed: Option<bool>,
    pub failed_before: bool,
    pub failing_since: Option<Revision>,
    /// It has failed only by waiting for another object.
    pub blocked: bool,
    pub cause: Option<Arc<PodCause>>,
    /// The target by way of which the revision has reached it.
    pub parent: Option<Key>,
    pub span: Span,
}

/// When we saw an object begin to wait for another, begin to work, and end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub waited: Option<Instant>,
    pub began: Option<Instant>,
    pub ended: Option<Instant>,
}

impl Target {
    pub fn new(key: &Key, state: State) -> Self {
        Self {
            key: key.clone(),
            state,
            why: None,
            revision: None,
            changed: None,
            failed_before: false,
            failing_since: None,
            blocked: false,
            cause: None,
            parent: None,
            span: Span::default(),
        }
    }

    pub fn because(self, why: Why) -> Self {
        Self {
            why: Some(Arc::new(why)),
            ..self
        }
    }

    pub fn at(self, revision: Option<&Revision>) -> Self {
        Self {
            revision: revision.cloned(),
            ..self
        }
    }

    pub fn skipped(key: &Key, why: Why) -> Self {
        Self::new(key, State::Skipped).because(why)
    }

    pub fn suspended(key: &Key) -> Self {
        Self::skipped(key, Why::new("Suspended", "is suspended"))
    }

    pub fn not_found(key: &Key) -> Self {
        Self::skipped(
            key,
            Why::new("NotFound", "does not exist in a watched namespace"),
        )
    }

    pub fn source_skipped(key: &Key) -> Self {
        Self::skipped(
            key,
            Why::new("SourceSkipped", "gets no new commit from this push"),
        )
    }

    pub fn source_unseen(key: &Key) -> Self {
        let message =
            "was asked, but that proves nothing: its source is not in a watched namespace";
        Self::skipped(key, Why::new("SourceUnseen", message))
    }

    /// About how many bytes it holds, if it is the last to have its messages.
    pub fn size(&self) -> usize {
        let why = self.why.as_ref().map_or(0, |why| why.message.len());
        let cause = self.cause.as_ref().and_then(|cause| cause.message.as_ref());
        size_of::<Self>() + why + cause.map_or(0, String::len)
    }

    /// Plain `pending` is where every target starts, and no news.
    pub fn is_untold(&self) -> bool {
        self.state == State::Pending && self.why.is_none()
    }

    /// Whether Flux's reason is that it waits for another object.
    pub fn awaits_another(&self) -> bool {
        self.why
            .as_ref()
            .is_some_and(|why| api::BLOCKED_REASONS.contains(&&*why.reason))
    }

    /// Whether it has a reason that is about itself: no wait for another, or for its controller.
    pub fn has_own_trouble(&self) -> bool {
        !self.awaits_another() && self.why.as_ref().is_some_and(|why| why.reason != NO_ANSWER)
    }

    /// The target's reason, as the reason for a whole push.
    pub fn blame(&self) -> Option<Why> {
        let Why { reason, message } = self.why.as_deref()?;
        let key = &self.key;
        let since = match &self.failing_since {
            Some(since) if self.failed_before && self.revision.as_ref() != Some(since) => {
                format!(" (failing since {})", since.short())
            }
            _ => String::new(),
        };
        let message = match (&self.revision, self.state) {
            (_, State::Skipped) => format!("{key} {message}"),
            (Some(revision), _) => format!("{key} at {}{since}: {message}", revision.short()),
            (None, _) => format!("{key}{since}: {message}"),
        };
        Some(Why::new(reason.clone(), message))
    }

    pub fn to_wire(&self) -> api::Target {
        api::Target {
            kind: self.key.kind.name.to_owned(),
            namespace: self.key.namespace().to_owned(),
            name: self.key.name().to_owned(),
            state: Word::Known(self.state),
            why: self.why.as_deref().cloned(),
            revision: self.revision.clone(),
            changed: self.changed,
            failed_before: self.failed_before,
            failing_since: self.failing_since.clone(),
            blocked: self.blocked,
            cause: self.cause.as_deref().cloned(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_wire().fmt(f)
    }
}

/// Why an object of this kind is still pending after [`SILENCE`].
pub fn no_answer(kind: Kind) -> Why {
    let controller = kind.controller;
    let message = format!("{controller} has not reacted: it is not running, or is busy elsewhere");
    Why::new(NO_ANSWER, message)
}

impl From<&PatchError> for Why {
    fn from(error: &PatchError) -> Self {
        Self::new(
            if error.forbidden {
                "Forbidden"
            } else {
                "PatchFailed"
            },
            &*error.message,
        )
    }
}
