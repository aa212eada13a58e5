//! What we tell a sender: the reply, and the lines of a streamed one. `notify` reads the same types back.

use crate::{
    git::Revision,
    limits,
    model::{Failure, Key},
};
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};

pub use crate::api::{NDJSON, Outcome, State, Why, millis, seconds};

/// Flux's own reason and words.
impl From<&Failure> for Why {
    fn from(failure: &Failure) -> Self {
        Self::new(failure.reason.to_string(), &*failure.message)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    #[serde(flatten)]
    pub key: Key,
    pub state: State,
    #[serde(flatten)]
    pub why: Option<Arc<Why>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
}

impl Target {
    pub fn new(key: &Key, state: State) -> Self {
        Self {
            key: key.clone(),
            state,
            why: None,
            revision: None,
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

    pub fn is_outstanding(&self) -> bool {
        matches!(
            self.state,
            State::Waiting | State::Checking | State::Applying | State::Pending
        )
    }

    /// The target's reason, as the reason for a whole push.
    pub fn blame(&self) -> Option<Why> {
        let why = self.why.as_ref()?;
        let at = self
            .revision
            .as_ref()
            .map(|revision| format!(" at {}", revision.short()))
            .unwrap_or_default();
        let joint = if self.state == State::Skipped {
            ""
        } else {
            ":"
        };
        Some(Why::new(
            why.reason.clone(),
            format!("{}{at}{joint} {}", self.key, why.message),
        ))
    }
}

/// One line for people: `Kustomization apps/web failed at main@5b0fbcd: why`.
impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.key, self.state.as_str())?;
        if let Some(revision) = &self.revision {
            write!(
                f,
                "{} {}",
                if matches!(self.state, State::Fetched | State::Applied) {
                    ""
                } else {
                    " at"
                },
                revision.short()
            )?;
        }
        self.why
            .as_ref()
            .map_or(Ok(()), |why| write!(f, ": {}", why.message))
    }
}

/// The reply to a notice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub id: String,
    pub outcome: Outcome,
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
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Report {
    pub fn new(id: Id, outcome: Outcome, repository: &str, mut targets: Vec<Target>) -> Self {
        let omitted = targets.len().saturating_sub(limits::TARGETS);
        targets.sort_by_key(|target| target.state);
        targets.truncate(limits::TARGETS);
        targets.shrink_to_fit();
        let (id, repository) = (id.to_string(), repository.to_owned());
        Self {
            id,
            outcome,
            repository,
            why: None,
            revision: None,
            fetched_ms: None,
            elapsed_ms: None,
            targets,
            omitted,
        }
    }

    pub fn because(self, why: Option<Why>) -> Self {
        Self { why, ..self }
    }

    /// One line for people: `applied main@5b0fbcd in 0.6 s`.
    pub fn summary(&self) -> String {
        let revision = self
            .revision
            .as_ref()
            .map(|revision| format!(" {}", revision.short()))
            .unwrap_or_default();
        let time = self.elapsed_ms.map(seconds).unwrap_or_default();
        let why = self.why.as_ref().map_or("", |why| &why.message);
        let mut asked = self
            .targets
            .iter()
            .filter(|target| target.state != State::Skipped);
        let asked = match (asked.next(), asked.count()) {
            (None, _) => format!("nothing ({why})"),
            (Some(first), 0) => first.key.to_string(),
            (Some(first), more) if more + 1 == self.targets.len() && self.omitted > 0 => {
                format!("{} and up to {} more", first.key, more + self.omitted)
            }
            (Some(first), more) => format!("{} and {more} more", first.key),
        };
        match self.outcome {
            Outcome::Accepted => format!("accepted: asking {asked}"),
            Outcome::DryRun => format!("dry run: would ask {asked}"),
            Outcome::Applied => format!("applied{revision} in {time}"),
            Outcome::Superseded => format!("superseded by{revision}, applied in {time}"),
            Outcome::Failed | Outcome::Timeout => {
                format!("{} after {time}: {why}", self.outcome.as_str())
            }
            _ if why.is_empty() => self.outcome.as_str().to_owned(),
            _ => format!("{}: {why}", self.outcome.as_str()),
        }
    }

    pub fn after(self, elapsed: Duration) -> Self {
        Self {
            elapsed_ms: Some(millis(elapsed)),
            ..self
        }
    }
}

/// Names a request in its reply, the logs and the history. Later requests to one replica have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(pub u64);

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

/// One line of a streamed reply. The last is `Result` or `Error`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "event",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Line {
    Accepted(Report),
    Progress {
        elapsed_ms: u64,
        #[serde(flatten)]
        target: Target,
    },
    Result(Report),
    /// The replica is stopping: send the notice again.
    Error {
        error: String,
    },
    /// Keeps proxies from closing a quiet stream. An older `notify` also reads newer kinds of line as this.
    #[serde(other)]
    Heartbeat,
}
