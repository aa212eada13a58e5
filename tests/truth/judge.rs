//! Whether a verdict is true. It reads the reply, the model, and the apps' ConfigMaps and pods.

use crate::model::{App, Commit, Live, Part, Sightings};
use serde_json::Value;

/// One verdict, and all that bears on it.
pub struct Case<'c> {
    /// Every commit that had been pushed when the cluster was read.
    pub commits: &'c [Commit],
    /// The place among them of the one that was asked about.
    pub asked: usize,
    /// The one app that was asked about, if not all were.
    pub only: Option<&'c str>,
    pub namespace: &'c str,
    pub reply: &'c Value,
    pub live: &'c Live,
    pub sightings: &'c Sightings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    FalseSuccess,
    FalseFailure,
    Hang,
    Disagreement,
}

pub struct Finding {
    pub fault: Fault,
    pub why: String,
}

impl Case<'_> {
    pub fn check(&self) -> Result<(), Finding> {
        let (fault, result) = match self.reply["outcome"].as_str() {
            Some("applied" | "superseded") => (Fault::FalseSuccess, self.check_success()),
            Some("failed") => (Fault::FalseFailure, self.check_failure()),
            Some("timeout") | None => (Fault::Hang, Err("no verdict came in time".into())),
            Some(other) => (Fault::FalseFailure, Err(format!("the outcome is {other}"))),
        };
        result.map_err(|why| Finding { fault, why })
    }

    /// Each part that the commit changed is live, or what a later commit put in its place is.
    fn check_success(&self) -> Result<(), String> {
        for (name, part) in self.changes(self.asked) {
            let mut commits = self.this_and_later();
            if self.only.is_none_or(|only| only == name)
                && !commits.any(|commit| self.is_live_as_in(commit, name, part))
            {
                let wanted = self.commits[self.asked].tree.version(name, part);
                let found = self.live.number(name, part);
                return Err(format!(
                    "{name} should have {part:?} {wanted:?}, and has {found:?}"
                ));
            }
        }
        Ok(())
    }

    /// A flawed version is never live, though its ConfigMap may have been applied.
    fn is_live_as_in(&self, commit: &Commit, name: &str, part: Part) -> bool {
        let found = self.live.number(name, part);
        let Some(version) = commit.tree.version(name, part) else {
            return found.is_none();
        };
        if version.flaw.is_some() {
            return false;
        }
        // A verdict stands when a later commit overwrites what was live.
        let seen = self.sightings.get(&(name.to_owned(), part, version.number));
        let is_overwritten = self.this_and_later().any(|later| {
            let number = later.tree.version(name, part).map(|it| it.number);
            later.pushed > commit.pushed && number.is_some() && number == found
        });
        found == Some(version.number)
            || (is_overwritten && seen.is_some_and(|seen| *seen > commit.pushed))
    }

    /// All that the reply calls failed is broken, and one of those is this commit's business.
    fn check_failure(&self) -> Result<(), String> {
        let named = self.failed_apps();
        for name in &named {
            if !self
                .this_and_later()
                .any(|commit| commit.tree.is_broken(name))
            {
                return Err(format!(
                    "{name} is broken neither at this commit nor at a later one"
                ));
            }
        }
        if named.iter().any(|name| self.decides(name)) {
            Ok(())
        } else {
            Err(format!("the commit did not touch what it names: {named:?}"))
        }
    }

    /// Whether this app's failure may fail the commit.
    fn decides(&self, name: &str) -> bool {
        let mut apps = self
            .this_and_later()
            .filter_map(|commit| commit.tree.app(name));
        if apps.any(App::fails_every_commit) {
            return true;
        }
        // It was touched, or holds back a release that was. A failure that had been reported by the
        // time of the push is no longer on its way.
        let asked = &self.commits[self.asked];
        (asked.first_on_its_way..self.commits.len()).any(|place| {
            let tree = &self.commits[place].tree;
            self.changes(place).into_iter().any(|(touched, _)| {
                let is_reported = asked.reported.get(touched).is_some_and(|at| *at >= place);
                !is_reported && tree.chain(touched).any(|needed| needed == name)
            })
        })
    }

    /// Each of an app's objects has its name, but for a HelmChart, which has the namespace first.
    pub fn failed_apps(&self) -> Vec<&str> {
        let prefix = format!("{}-", self.namespace);
        let targets = self.reply["targets"].as_array().into_iter().flatten();
        targets
            .filter(|target| target["state"] == "failed")
            .filter_map(|target| target["name"].as_str())
            .map(|name| name.strip_prefix(&prefix).unwrap_or(name))
            .collect()
    }

    pub fn changes(&self, place: usize) -> Vec<(&str, Part)> {
        self.commits[place]
            .tree
            .changes(&self.commits[place - 1].tree)
    }

    fn this_and_later(&self) -> impl Iterator<Item = &Commit> {
        self.commits[self.asked..].iter()
    }
}
