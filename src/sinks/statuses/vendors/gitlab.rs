//! GitLab's REST API v4: <https://docs.gitlab.com/api/commits/>.

use super::{Api, NewStatus, Slot, join, with_query};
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
    r#ref: Option<String>,
}

impl Api for GitLab {
    fn permission(&self) -> &'static str {
        "the scope api and the role Developer, or for a protected branch a role that may merge \
         into it"
    }

    fn longest_description(&self) -> usize {
        255
    }

    fn keeps_references_apart(&self) -> bool {
        true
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
            reference: status.r#ref,
        };
        Ok(statuses.into_iter().map(shown).collect())
    }

    fn write(&self, status: &NewStatus) -> Value {
        let state = match status.state {
            // GitLab refuses to write a state over itself.
            State::Pending if matches!(status.slot, Slot::Taken(_)) => "running",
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
        // With no pipeline, a verdict goes to the commit's newest, and `pending` stays behind. With
        // no ref, GitLab takes any branch that has the commit, and refuses a tag that is on none.
        let (pipeline, reference) = match status.slot {
            Slot::Taken(shown) => (shown.pipeline, shown.reference.as_deref()),
            Slot::Free(reference) => (None, reference),
        };
        if let Some(pipeline) = pipeline {
            body["pipeline_id"] = pipeline.into();
        }
        if let Some(reference) = reference {
            body["ref"] = reference.into();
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
