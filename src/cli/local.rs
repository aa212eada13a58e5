//! The clone that a command runs in. It may lack commits, and fetches them where it must.

use super::{checkout::Checkout, git};
use crate::git::{Commit, Revision};
use std::time::Duration;

/// What one fetch may take.
const FETCHING: Duration = Duration::from_secs(20);

/// The default never fetches, like the git server's own repository.
#[derive(Default)]
pub struct Local {
    remote: Option<String>,
    /// The branch or tag that the command is about.
    reference: Option<String>,
}

impl Local {
    pub fn with_remote(reference: Option<&str>) -> Self {
        Self {
            remote: Checkout::here().ok().map(|checkout| checkout.remote),
            // With a colon it would name a ref of ours to overwrite.
            reference: reference.filter(|it| !it.contains(':')).map(str::to_owned),
        }
    }

    /// Whether a revision contains a commit. `None` if the clone cannot tell.
    pub async fn contains(&self, revision: &Revision, commit: &Commit) -> Option<bool> {
        let known = contains(revision, commit);
        // A clone without the commit may be of another repository.
        if known.is_some() || !has(commit.as_str()) {
            return known;
        }
        let tip = revision.commit()?;
        if !has(tip.as_str()) && !self.fetch(&[], tip.as_str()).await {
            self.fetch(&[], self.reference.as_deref()?).await;
        }
        let known = contains(revision, commit);
        if known.is_some() || !is_shallow() {
            return known;
        }
        let whole = self.reference.as_deref().unwrap_or(tip.as_str());
        if self.fetch(&["--unshallow"], whole).await {
            is_ancestor(commit, &tip)
        } else {
            None
        }
    }

    /// Fetches what came before a commit, if the clone lacks it. Only its files are needed.
    pub async fn fetch_files_of(&self, before: &Commit, commit: &Commit) {
        let id = before.as_str();
        if has(id) {
            return;
        }
        if !is_shallow() {
            self.fetch(&[], id).await;
        } else if !self.fetch(&["--depth=1"], id).await {
            // Not every server gives a commit by its id.
            self.deepen(commit).await;
        }
    }

    /// Gives a shallow clone more of a commit's history than a push is likely to have.
    pub async fn deepen(&self, commit: &Commit) {
        if is_shallow() {
            let tip = self.reference.as_deref().unwrap_or(commit.as_str());
            self.fetch(&["--deepen=100"], tip).await;
        }
    }

    /// It moves no ref, so `git push --force-with-lease` stays as safe as it was.
    async fn fetch(&self, options: &[&str], what: &str) -> bool {
        let Some(remote) = &self.remote else {
            return false;
        };
        let quietly = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
            "--refmap=",
        ];
        let args = [&quietly, options, &["--", remote, what]].concat();
        let fetched = tokio::time::timeout(FETCHING, git::read(&args, 0)).await;
        fetched.is_ok_and(|output| output.is_some())
    }
}

pub fn has(id: &str) -> bool {
    git::commit(id).is_ok()
}

/// As [`Local::contains`], with no fetch.
pub fn contains(revision: &Revision, commit: &Commit) -> Option<bool> {
    let tip = revision.commit()?;
    if tip.is(commit) {
        return Some(true);
    }
    // A shallow clone's "no" may only mean that it lacks the commits in between.
    is_ancestor(commit, &tip).filter(|is_so| *is_so || !is_shallow())
}

pub fn is_ancestor(commit: &Commit, tip: &Commit) -> Option<bool> {
    match git::ask(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()]) {
        Ok(_) => Some(true),
        Err(git::Error::No) => Some(false),
        Err(_) => None,
    }
}

fn is_shallow() -> bool {
    git::ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
}
