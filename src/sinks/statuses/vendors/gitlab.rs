//! GitLab's REST API v4: <https://docs.gitlab.com/api/commits/>.

use super::{Api, NewStatus, join, with_query};
use crate::{
    git::Commit,
    sinks::statuses::{
        fault::{Cause, Fault},
        status::{Shown, State},
    },
};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};
use std::cmp::Reverse;

pub struct GitLab;

#[derive(Deserialize)]
struct CommitStatus {
    id: u64,
    name: String,
    status: String,
    description: Option<String>,
    pipeline_id: Option<u64>,
}

impl Api for GitLab {
    fn permission(&self) -> &'static str {
        "the scope api and the role Developer, or for a protected branch a role that may merge \
         into it"
    }

    fn longest_description(&self) -> usize {
        255
    }

    fn repository(&self, forge: &Url, path: &[&str]) -> Option<Url> {
        // Every project is in a namespace, and a lone number would be read as a project's id.
        if path.len() < 2 {
            return None;
        }
        Some(join(forge, &["api", "v4", "projects", &path.join("/")]))
    }

    fn statuses(&self, repository: &Url, commit: &Commit, name: &str, page: usize) -> Url {
        let path = ["repository", "commits", commit.as_str(), "statuses"];
        let query = [
            ("name", name),
            ("per_page", "100"),
            ("page", &page.to_string()),
        ];
        with_query(join(repository, &path), &query)
    }

    fn read_statuses(&self, body: &[u8]) -> serde_json::Result<Vec<Shown>> {
        let mut statuses: Vec<CommitStatus> = serde_json::from_slice(body)?;
        statuses.sort_by_key(|status| Reverse(status.id));
        let shown = |status: CommitStatus| Shown {
            name: status.name,
            state: match status.status.as_str() {
                "created" | "pending" | "running" => State::Pending,
                "success" => State::Success,
                "failed" => State::Failure,
                _ => State::NotDeployed,
            },
            description: status.description.unwrap_or_default(),
            pipeline: status.pipeline_id,
        };
        Ok(statuses.into_iter().map(shown).collect())
    }

    fn history(&self, repository: &Url, commit: &Commit, count: usize) -> Url {
        let query = [
            ("ref_name", commit.as_str()),
            ("per_page", &count.to_string()),
        ];
        with_query(join(repository, &["repository", "commits"]), &query)
    }

    fn write(&self, status: &NewStatus) -> Value {
        let state = match status.state {
            // GitLab refuses to write a state over itself.
            State::Pending if status.replaces_one => "running",
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failed",
            State::NotDeployed => "canceled",
        };
        let mut body = json!({
            "name": status.name,
            "state": state,
            "description": status.description,
        });
        if let Some(link) = status.link {
            body["target_url"] = link.into();
        }
        // Otherwise the verdict goes to the commit's newest pipeline, and `pending` stays behind.
        if let Some(pipeline) = status.pipeline {
            body["pipeline_id"] = pipeline.into();
        }
        body
    }

    fn is_pending_already(&self, fault: &Fault) -> bool {
        fault.message.contains("Cannot transition status")
    }

    /// A project that the token cannot see is "404 Project Not Found".
    fn passed_probe(&self, fault: &Fault) -> bool {
        fault.cause == Cause::NotFound && fault.message.contains("Commit Not Found")
    }
}
