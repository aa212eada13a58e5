//! Gitea's API v1, which Forgejo has too. Each server documents it at `/api/swagger`.

use super::{Api, NewStatus, join, with_query};
use crate::{
    git::Commit,
    sinks::statuses::{
        fault::Fault,
        status::{Shown, State},
    },
};
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

pub struct Gitea;

#[derive(Deserialize)]
struct CombinedStatus {
    /// `null` for a commit that has none.
    statuses: Option<Vec<CommitStatus>>,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    /// What is written as `state`.
    status: String,
    description: String,
}

impl Api for Gitea {
    fn permission(&self) -> &'static str {
        "the scope write:repository, and a user who may write to the repository"
    }

    /// Gitea sets no limit, but its pages show one line.
    fn longest_description(&self) -> usize {
        255
    }

    fn repository(&self, forge: &Url, path: &[&str]) -> Option<Url> {
        let [owner, name] = path else {
            return None;
        };
        Some(join(forge, &["api", "v1", "repos", owner, name]))
    }

    fn statuses(&self, repository: &Url, commit: &Commit, _name: &str, page: usize) -> Url {
        let url = join(repository, &["commits", commit.as_str(), "status"]);
        with_query(url, &[("limit", "50"), ("page", &page.to_string())])
    }

    fn read_statuses(&self, body: &[u8]) -> serde_json::Result<Vec<Shown>> {
        let combined: CombinedStatus = serde_json::from_slice(body)?;
        let shown = |status: CommitStatus| Shown {
            name: status.context,
            state: match status.status.as_str() {
                // Any verdict should replace `warning`, which passes a required check.
                "pending" | "warning" => State::Pending,
                "success" => State::Success,
                "failure" => State::Failure,
                _ => State::NotDeployed,
            },
            description: status.description,
            pipeline: None,
            reference: None,
        };
        Ok(combined.statuses.into_iter().flatten().map(shown).collect())
    }

    fn write(&self, status: &NewStatus) -> Value {
        let state = match status.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failure",
            // `warning` and `skipped` would pass a required check.
            State::NotDeployed => "error",
        };
        json!({
            "context": status.name,
            "state": state,
            "description": status.description,
            "target_url": status.link.unwrap_or_default(),
        })
    }

    /// A well-formed status on a missing commit would be an error in the server's log.
    fn probe(&self, _status: &NewStatus) -> Value {
        json!([])
    }

    fn passed_probe(&self, fault: &Fault) -> bool {
        fault.status == Some(StatusCode::UNPROCESSABLE_ENTITY)
    }
}
