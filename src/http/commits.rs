//! What the admin port knows of a commit, and its JSON.

use super::reply;
use crate::{
    api::{self, Outcome},
    bridge::{Lifecycle, State},
    git::{Commit, Revision},
    model::Revisions,
    report::{CommitReport, CommitSource, Standing},
    support::{limits, text},
};
use axum::{http::StatusCode, response::Response};
use serde::Serialize;
use std::time::Instant;

/// Why there is no verdict to show.
pub enum NoCommit {
    Malformed(String),
    /// The records have not been read yet.
    Starting,
    Unknown(Commit),
    /// The digits are the start of all of these.
    Ambiguous(Vec<Commit>),
}

impl NoCommit {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Malformed(_) | Self::Ambiguous(_) => StatusCode::BAD_REQUEST,
            Self::Starting => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unknown(_) => StatusCode::NOT_FOUND,
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Malformed(text) => {
                format!(
                    "a commit is 7 to 64 hex digits, not {:?}",
                    text::clip(text, 80)
                )
            }
            Self::Starting => "what is live is not known until fluxhook is ready".into(),
            Self::Unknown(commit) => format!(
                "no source has {} among its last {} revisions",
                commit.short(),
                Revisions::MOST
            ),
            Self::Ambiguous(commits) => {
                format!(
                    "{} commits begin like that: give more digits",
                    commits.len()
                )
            }
        }
    }
}

pub fn find(state: &State, text: &str) -> Result<CommitReport, NoCommit> {
    let digits = Commit::parse_printed(text).ok_or_else(|| NoCommit::Malformed(text.into()))?;
    if state.lifecycle == Lifecycle::Starting {
        return Err(NoCommit::Starting);
    }
    let commits = state.engine.find_commits(&digits);
    match &commits[..] {
        [] => Err(NoCommit::Unknown(digits)),
        [commit] => {
            let report = state.engine.commit(commit, Instant::now());
            report.ok_or(NoCommit::Unknown(digits))
        }
        _ => Err(NoCommit::Ambiguous(commits)),
    }
}

#[derive(Serialize)]
struct Wire<'a> {
    commit: &'a str,
    repository: &'a str,
    #[serde(flatten)]
    verdict: api::Live,
    sources: Vec<WireSource<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WireSource<'a> {
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<&'a Revision>,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced_by: Option<&'a Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest: Option<&'a Standing>,
}

impl<'a> From<&'a CommitSource> for WireSource<'a> {
    fn from(source: &'a CommitSource) -> Self {
        Self {
            source: source.key.to_string(),
            revision: source.revision.as_ref(),
            outcome: source.outcome,
            replaced_by: source.replaced_by.as_ref(),
            latest: source.latest.as_ref(),
        }
    }
}

pub fn json(report: &CommitReport) -> Response {
    let sources = report.sources.iter().take(limits::TARGETS);
    let wire = Wire {
        commit: report.commit.as_str(),
        repository: &report.verdict.repository,
        verdict: report.verdict.to_live(Vec::new()),
        sources: sources.map(WireSource::from).collect(),
    };
    reply::json(StatusCode::OK, &wire)
}
