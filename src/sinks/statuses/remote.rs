//! One repository on a forge, and what we do to its commits.

use super::{
    fault::{Cause, Fault},
    http,
    job::Job,
    status::{Shown, State, Status},
    vendors::{self, Api, NewStatus, Slot},
};
use crate::{
    config::statuses::{Forge, Token},
    git::{Commit, Location},
};
use reqwest::{Client, Url};
use serde_json::Value;

/// Pages of other programs' statuses that are searched for ours.
const PAGES: usize = 10;
/// Branches and tags on which one commit gets a status.
const REFERENCES: usize = 8;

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

/// A job that has failed.
pub struct Setback {
    pub fault: Fault,
    /// The call was a write, which may take effect all the same.
    pub may_have_written: bool,
    /// Whether the commit may be left pending, if we could read it.
    pub shows_pending: Option<bool>,
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self {
            fault,
            may_have_written: false,
            shows_pending: None,
        }
    }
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
        let Some(url) = vendors::repository(forge, location) else {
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
        job: &Job,
        status: &Status,
        link: Option<&str>,
    ) -> Result<Effect, Setback> {
        let description = status.description(self.api.longest_description());
        let is_pending = status.state == State::Pending;
        let shown = self.read(&job.commit).await?;
        let mut effect = Effect::Unchanged;
        for slot in self.slots(&shown, &job.references) {
            if let Slot::Taken(shown) = slot
                && !status.replaces(shown, &description, job.occasion)
            {
                continue;
            }
            let body = self.api.write(&NewStatus {
                name: self.name,
                state: status.state,
                description: &description,
                link,
                slot,
            });
            match self.post(&job.commit, &body).await {
                Ok(()) => effect = Effect::Written,
                Err(fault) if is_pending && self.api.is_pending_already(&fault) => {}
                Err(fault) => {
                    let may_have_written = fault.cause == Cause::Unavailable;
                    let was_pending = shown.iter().any(|it| it.state == State::Pending);
                    return Err(Setback {
                        fault,
                        may_have_written,
                        shows_pending: Some(was_pending || (is_pending && may_have_written)),
                    });
                }
            }
        }
        Ok(effect)
    }

    /// Wherever the commit shows a status of ours, and wherever it lacks one.
    fn slots<'s>(&self, shown: &'s [Shown], references: &'s [Box<str>]) -> Vec<Slot<'s>> {
        let mut slots = Vec::from_iter(shown.iter().map(Slot::Taken));
        if self.api.keeps_references_apart() {
            for reference in references.iter().take(REFERENCES) {
                if !shown
                    .iter()
                    .any(|it| it.reference.as_deref() == Some(reference))
                {
                    slots.push(Slot::Free(Some(reference)));
                }
            }
        }
        if slots.is_empty() {
            slots.push(Slot::Free(None));
        }
        slots
    }

    /// Finds out whether the token may write statuses, without writing one.
    pub async fn probe(&self) -> Result<(), Fault> {
        let body = self.api.probe(&NewStatus {
            name: self.name,
            state: State::Pending,
            description: "fluxhook check",
            link: None,
            slot: Slot::Free(None),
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

    /// Our newest status on the commit, or on each of its branches and tags.
    async fn read(&self, commit: &Commit) -> Result<Vec<Shown>, Fault> {
        let mut ours: Vec<Shown> = Vec::new();
        for page in 1..=PAGES {
            let url = self.api.statuses(&self.url, commit, self.name, page);
            let body = http::call(self.client.get(url), self.token).await?;
            let statuses = self.api.read_statuses(&body).map_err(unreadable)?;
            let is_the_end = statuses.is_empty();
            for shown in statuses {
                let is_newest = ours.iter().all(|it| it.reference != shown.reference);
                if shown.name.eq_ignore_ascii_case(self.name)
                    && is_newest
                    && ours.len() < REFERENCES
                {
                    ours.push(shown);
                }
            }
            if is_the_end || !ours.is_empty() {
                break;
            }
        }
        Ok(ours)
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
