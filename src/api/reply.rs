//! The reply to a notice, as it goes over the wire.
//!
//! A client may be older or newer than its bridge, so these types are open: a kind is text, a word
//! that is not known stays text, and a field that is not known is passed over.

use super::PodCause;
use crate::git::Revision;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, collections::BTreeMap, fmt, time::Duration};
use strum::{Display, IntoStaticStr};

/// The media type that asks for a wait's progress as it happens.
pub const NDJSON: &str = "application/x-ndjson";

/// How a request ended, or how far it has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Accepted,
    Ignored,
    DryRun,
    Applied,
    Superseded,
    Failed,
    Timeout,
    /// In history only: other pushes to the same targets carry this one on.
    Merged,
    /// On a legacy route: Flux has handled the request.
    Handled,
    /// In history only: answered with an error.
    Refused,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Applied | Self::Superseded)
    }
}

/// Where one target stands, in the order of a reply: what needs attention comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Failed,
    Waiting,
    Checking,
    Applying,
    Pending,
    Fetched,
    Applied,
    /// On a legacy route: Flux has handled the request, with whatever result.
    Handled,
    Skipped,
}

impl State {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_outstanding(self) -> bool {
        matches!(
            self,
            Self::Waiting | Self::Checking | Self::Applying | Self::Pending
        )
    }
}

/// An outcome or a state, or the word that another version of fluxhook has in its place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word<T> {
    Known(T),
    Other(String),
}

impl<T: PartialEq> PartialEq<T> for Word<T> {
    fn eq(&self, other: &T) -> bool {
        matches!(self, Self::Known(known) if known == other)
    }
}

impl<T: fmt::Display> fmt::Display for Word<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(known) => known.fmt(f),
            Self::Other(other) => other.fmt(f),
        }
    }
}

/// A stable code and its prose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Why {
    pub reason: Cow<'static, str>,
    pub message: String,
}

impl Why {
    pub fn new(reason: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            message: message.into(),
        }
    }
}

/// Flux's reasons for an object that waits for another.
pub const BLOCKED_REASONS: [&str; 2] = ["DependencyNotReady", "SourceNotReady"];

/// One Flux object, or one workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub state: Word<State>,
    #[serde(flatten)]
    pub why: Option<Why>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// Whether this revision changed it; absent if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_before: bool,
    /// For one that has failed: the first revision that it holds back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Revision>,
    /// It has failed only by waiting for another object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocked: bool,
    /// Why its pods do not run, or those of the workload that it has failed for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<PodCause>,
}

/// Targets by state, the omitted ones included.
pub type Counts = BTreeMap<Word<State>, usize>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub id: String,
    pub outcome: Word<Outcome>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub repository: String,
    #[serde(flatten)]
    pub why: Option<Why>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// From the notice until every source had the commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_ms: Option<u64>,
    /// From the notice until this outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<u64>,
    pub targets: Vec<Target>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted: usize,
    pub counts: Counts,
    /// What a success does not cover.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Why>,
    /// In a dry run only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Live>,
}

/// The verdict on a dry run's commit or, if it names none, on what the sources have now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Live {
    /// `accepted` while the revision is on its way.
    pub outcome: Word<Outcome>,
    #[serde(flatten)]
    pub why: Option<Why>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    pub targets: Vec<Target>,
    pub counts: Counts,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Why>,
    /// If it names a commit: each source's last revisions, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<Recent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recent {
    /// As `GitRepository apps/web`.
    pub source: String,
    pub revision: Revision,
    pub outcome: Word<Outcome>,
}

/// One line of a streamed reply. The last is `Result` or `Error`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "event",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Line {
    Accepted(Reply),
    Progress {
        elapsed_ms: u64,
        #[serde(flatten)]
        target: Target,
    },
    Result(Reply),
    /// The replica is stopping: send the notice again.
    Error {
        error: String,
    },
    /// Keeps proxies from closing a quiet stream. A client also reads newer kinds of line as this.
    #[serde(other)]
    Heartbeat,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// For people: `0.6 s`.
pub fn seconds(millis: u64) -> String {
    format!("{:.1} s", Duration::from_millis(millis).as_secs_f64())
}

pub fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn words_and_fields_of_a_later_version_are_read_as_text_or_passed_over() {
        let target = json!({"kind": "Widget", "namespace": "a", "name": "b", "state": "baking"});
        let line = json!({
            "event": "result", "id": "1", "outcome": "baked", "targets": [target],
            "counts": {"baking": 1, "failed": 2}, "colour": "red",
        });
        let Line::Result(reply) = serde_json::from_value(line).unwrap() else {
            panic!("not a result");
        };
        assert_eq!(reply.outcome.to_string(), "baked");
        assert_eq!(reply.targets[0].kind, "Widget");
        assert_eq!(reply.targets[0].state.to_string(), "baking");
        assert_eq!(reply.counts[&Word::Known(State::Failed)], 2);
    }
}
