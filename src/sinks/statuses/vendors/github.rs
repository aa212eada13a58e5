//! GitHub's REST API: <https://docs.github.com/rest/commits/statuses>.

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
use std::time::Duration;

pub struct GitHub;

#[derive(Deserialize)]
struct CombinedStatus {
    statuses: Vec<CommitStatus>,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    state: String,
    description: Option<String>,
}

impl Api for GitHub {
    fn permission(&self) -> &'static str {
        "write access to \"Commit statuses\" of the repository (a classic token: the scope \
         repo:status)"
    }

    fn longest_description(&self) -> usize {
        140
    }

    /// GitHub's advice for staying under its secondary rate limits.
    fn pause_after_write(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn repository(&self, forge: &Url, path: &[&str]) -> Option<Url> {
        let [owner, name] = path else {
            return None;
        };
        let host = forge.host_str()?;
        let host = host.strip_prefix("api.").unwrap_or(host);
        // GitHub's own clouds have a host for the API, and GitHub Enterprise Server has a folder.
        let mut api = forge.clone();
        if host == "github.com" || host.ends_with(".ghe.com") {
            api.set_host(Some(&format!("api.{host}"))).ok()?;
        } else {
            api = join(forge, &["api", "v3"]);
        }
        Some(join(&api, &["repos", owner, name]))
    }

    fn statuses(&self, repository: &Url, commit: &Commit, _name: &str, page: usize) -> Url {
        let url = join(repository, &["commits", commit.as_str(), "status"]);
        with_query(url, &[("per_page", "100"), ("page", &page.to_string())])
    }

    fn read_statuses(&self, body: &[u8]) -> serde_json::Result<Vec<Shown>> {
        let combined: CombinedStatus = serde_json::from_slice(body)?;
        let shown = |status: CommitStatus| Shown {
            name: status.context,
            state: match status.state.as_str() {
                "pending" => State::Pending,
                "success" => State::Success,
                "failure" => State::Failure,
                _ => State::NotDeployed,
            },
            description: status.description.unwrap_or_default(),
            pipeline: None,
            reference: None,
        };
        Ok(combined.statuses.into_iter().map(shown).collect())
    }

    fn write(&self, status: &NewStatus) -> Value {
        let state = match status.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failure",
            // GitHub has no neutral state, and green would let a gate pass.
            State::NotDeployed => "error",
        };
        json!({
            "context": status.name,
            "state": state,
            "description": status.description,
            "target_url": status.link,
        })
    }

    /// "No commit found for SHA".
    fn passed_probe(&self, fault: &Fault) -> bool {
        fault.status == Some(StatusCode::UNPROCESSABLE_ENTITY)
    }
}
