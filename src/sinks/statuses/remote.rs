//! One repository on a forge, and what we do to its commits.

use super::{
    fault::{Cause, Fault},
    http,
    status::{Occasion, Shown, State, Status},
    vendors::{self, Api, NewStatus},
};
use crate::{
    config::statuses::{Forge, Token},
    git::{Commit, Location},
};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::Value;

/// Pages of other programs' statuses that are searched for ours.
const PAGES: usize = 10;
/// How far behind a source's commit a sweep looks.
const SWEEP_DEPTH: usize = 30;

pub struct Remote<'a> {
    client: &'a Client,
    token: &'a Token,
    api: &'static dyn Api,
    url: Url,
    /// The name of our status.
    name: &'a str,
}

/// What it took to make a commit show a status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Written,
    Unchanged,
}

/// An item in a list of commits.
#[derive(Deserialize)]
struct Listed {
    /// GitLab calls it `id`.
    #[serde(alias = "id")]
    sha: String,
}

impl<'a> Remote<'a> {
    pub fn new(
        client: &'a Client,
        token: &'a Token,
        forge: &Forge,
        location: &Location,
        name: &'a str,
    ) -> Result<Self, Fault> {
        let api = vendors::api(forge.vendor);
        let Some(url) = vendors::repository(api, &forge.url, &location.path) else {
            let message = format!("that is not the path of a repository on {}", forge.vendor);
            return Err(Fault::new(Cause::Rejected, message));
        };
        Ok(Self {
            client,
            token,
            api,
            url,
            name,
        })
    }

    /// Reads before it writes, as another replica or an earlier process may have been here.
    pub async fn show(
        &self,
        commit: &Commit,
        status: &Status,
        occasion: Occasion,
        link: Option<&str>,
    ) -> Result<Effect, Fault> {
        let description = status.description(self.api.longest_description());
        let shown = self.read(commit).await?;
        if let Some(shown) = &shown
            && !status.replaces(shown, &description, occasion)
        {
            return Ok(Effect::Unchanged);
        }
        let body = self.api.write(&NewStatus {
            name: self.name,
            state: status.state,
            description: &description,
            link,
            replaces_one: shown.is_some(),
            pipeline: shown.and_then(|shown| shown.pipeline),
        });
        match self.post(commit, &body).await {
            Ok(()) => Ok(Effect::Written),
            Err(fault) if status.state == State::Pending && self.api.is_pending_already(&fault) => {
                Ok(Effect::Unchanged)
            }
            Err(fault) => Err(fault),
        }
    }

    /// The pending commits behind this one, oldest first. Commits are closed in that order, so the
    /// search ends at the first that has a verdict.
    pub async fn pending_behind(&self, commit: &Commit) -> Result<Vec<Commit>, Fault> {
        let url = self.api.history(&self.url, commit, SWEEP_DEPTH + 1);
        let body = http::call(self.client.get(url), self.token).await?;
        let history: Vec<Listed> = serde_json::from_slice(&body).map_err(unreadable)?;
        let ancestors = history
            .iter()
            .filter_map(|listed| Commit::parse(&listed.sha))
            .filter(|listed| listed != commit);
        let ancestors: Vec<Commit> = ancestors.take(SWEEP_DEPTH).collect();

        let mut pending = Vec::new();
        for ancestor in ancestors {
            match self.read(&ancestor).await? {
                Some(shown) if shown.state == State::Pending => pending.push(ancestor),
                Some(_) => break,
                None => {}
            }
        }
        pending.reverse();
        Ok(pending)
    }

    /// Finds out whether the token may write statuses, without writing one.
    pub async fn probe(&self) -> Result<(), Fault> {
        let body = self.api.probe(&NewStatus {
            name: self.name,
            state: State::Pending,
            description: "fluxhook check",
            link: None,
            replaces_one: false,
            pipeline: None,
        });
        match self.post(&Commit::zero(), &body).await {
            Err(fault) if self.api.passed_probe(&fault) => Ok(()),
            Err(fault) => Err(fault),
            Ok(()) => Err(Fault::new(
                Cause::Rejected,
                "it took a status for a commit that cannot exist: check `type` and `url`",
            )),
        }
    }

    async fn read(&self, commit: &Commit) -> Result<Option<Shown>, Fault> {
        for page in 1..=PAGES {
            let url = self.api.statuses(&self.url, commit, self.name, page);
            let body = http::call(self.client.get(url), self.token).await?;
            let statuses = self.api.read_statuses(&body).map_err(unreadable)?;
            if statuses.is_empty() {
                break;
            }
            let is_ours = |shown: &Shown| shown.name.eq_ignore_ascii_case(self.name);
            if let Some(ours) = statuses.into_iter().find(is_ours) {
                return Ok(Some(ours));
            }
        }
        Ok(None)
    }

    async fn post(&self, commit: &Commit, body: &Value) -> Result<(), Fault> {
        let url = vendors::join(&self.url, &["statuses", commit.as_str()]);
        http::call(self.client.post(url).json(body), self.token).await?;
        Ok(())
    }
}

/// The parser's own words are left out, as they may quote the body.
fn unreadable(_: serde_json::Error) -> Fault {
    let message = "the answer is not what this forge's API gives: check `type` and `url`";
    Fault::new(Cause::Rejected, message)
}

/// A fault in words for the operator, with the permission that would mend it.
pub fn explain(forge: &Forge, location: &Location, fault: &Fault) -> String {
    let mut line = String::new();
    if !fault.cause.stops_every_call() {
        line += &format!("{}: ", crate::support::text::printable(&location.path));
    }
    line += &fault.message;
    if fault.cause.may_be_the_token() {
        let permission = vendors::api(forge.vendor).permission();
        line += &format!("; token {} needs {permission}", forge.token_file);
    }
    line
}
