//! The repository and the ref of the checkout that a command runs in.

use super::git;
use crate::git::{Location, repository_name};
use serde::Deserialize;
use std::{env, fs};

pub struct Checkout {
    /// The full name of the branch, unless `HEAD` is detached.
    branch: Option<String>,
    pub remote: String,
}

impl Checkout {
    pub fn here() -> Result<Self, String> {
        let remotes = git::ask(&["remote"]).map_err(|error| error.to_string())?;
        let remotes: Vec<&str> = remotes.lines().collect();
        let branch = git::ask(&["symbolic-ref", "--quiet", "HEAD"]).ok();
        let tracked = branch.as_deref().and_then(tracked_remote);
        let remote = match (tracked.as_deref(), &*remotes) {
            (Some(tracked), _) if remotes.contains(&tracked) => tracked,
            _ if remotes.contains(&"origin") => "origin",
            (_, [only]) => only,
            (_, []) => return Err("this checkout has no remote".to_owned()),
            _ => return Err("this checkout has several remotes, and none is origin".to_owned()),
        };
        let remote = remote.to_owned();
        Ok(Self { branch, remote })
    }

    /// The path in the remote's URL. The rest stays here: a CI runner keeps its token in it, and
    /// Flux may know the server by another name.
    pub fn repository(&self) -> Result<String, String> {
        let url = git::ask(&["remote", "get-url", "--", &self.remote]);
        let url = url.map_err(|error| error.to_string())?;
        path_in(&url).ok_or_else(|| format!("the URL of {} names no repository", self.remote))
    }

    /// `None` if `HEAD` is detached, and nothing says from what.
    pub fn reference(&self) -> Option<String> {
        if self.branch.is_some() {
            return self.branch.clone();
        }
        let head = git::commit("HEAD").ok()?;
        runners_ref(&head).or_else(|| self.only_ref_at(&head))
    }

    /// The one branch of the remote that is at this commit or, with no such branch, the one tag.
    fn only_ref_at(&self, commit: &str) -> Option<String> {
        let listed = git::ask(&["for-each-ref", "--format=%(refname)", "--points-at", commit]);
        let listed = listed.ok()?;
        let remote = format!("refs/remotes/{}/", self.remote);
        let branches = listed.lines().filter_map(|name| name.strip_prefix(&remote));
        let branches: Vec<&str> = branches.filter(|name| *name != "HEAD").collect();
        let tags = listed.lines().filter(|name| name.starts_with("refs/tags/"));
        match (&*branches, &*Vec::from_iter(tags)) {
            ([branch], _) => Some(format!("refs/heads/{branch}")),
            ([], [tag]) => Some((*tag).to_owned()),
            _ => None,
        }
    }
}

fn tracked_remote(branch: &str) -> Option<String> {
    let name = branch.strip_prefix("refs/heads/")?;
    git::ask(&["config", "--get", &format!("branch.{name}.remote")]).ok()
}

/// The ref that a CI job runs for. It counts only if the job's commit is `head`, as a job may check
/// out something else.
fn runners_ref(head: &str) -> Option<String> {
    let is_head = |name| names_commit(name, head);
    // Gitea's and Forgejo's runners set GitHub's variables.
    if is_head("GITHUB_SHA") {
        variable("GITHUB_REF")
    } else if !is_head("CI_COMMIT_SHA") {
        None
    } else if let Some(tag) = variable("CI_COMMIT_TAG") {
        Some(format!("refs/tags/{tag}"))
    } else if let Some(branch) = variable("CI_COMMIT_BRANCH") {
        Some(format!("refs/heads/{branch}"))
    } else {
        variable("CI_MERGE_REQUEST_REF_PATH")
    }
}

/// Where the ref was before the push that a CI job runs for, if that was of this commit.
pub fn runners_before(commit: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Event {
        before: String,
    }

    if names_commit("GITHUB_SHA", commit) && variable("GITHUB_EVENT_NAME")? == "push" {
        let event = fs::read(variable("GITHUB_EVENT_PATH")?).ok()?;
        Some(serde_json::from_slice::<Event>(&event).ok()?.before)
    } else if names_commit("CI_COMMIT_SHA", commit) && variable("CI_PIPELINE_SOURCE")? == "push" {
        variable("CI_COMMIT_BEFORE_SHA")
    } else {
        None
    }
}

fn names_commit(name: &str, commit: &str) -> bool {
    variable(name).is_some_and(|id| git::commit(&id).is_ok_and(|id| id == commit))
}

/// An environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The repository's name in a clone URL. That of a local one is its folder's, as for the hook.
pub fn path_in(url: &str) -> Option<String> {
    let is_local = url.starts_with(['/', '.']) || url.starts_with("file://") || !url.contains(':');
    let path = if is_local {
        repository_name(url).rsplit('/').next()?.to_owned()
    } else {
        Location::parse(url)?.name().to_owned()
    };
    // A password with a `/` or `:` in it ends up in what is taken for the path.
    if path.is_empty() || path.contains('@') {
        return None;
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_path_of_a_url_is_kept() {
        for (url, path) in [
            ("https://ci:token@git.test/team/app.git", Some("team/app")),
            ("https://git.test/team/app?token=x", Some("team/app")),
            ("git@git.test:team/app.git", Some("team/app")),
            ("https://git.test/My%20Team/app", Some("My Team/app")),
            ("git@ssh.dev.azure.com:v3/o/p/app", Some("o/p/_git/app")),
            (
                "https://o.visualstudio.com/p/_git/app",
                Some("o/p/_git/app"),
            ),
            ("/srv/git/app.git", Some("app")),
            ("file:///home/me/app/.git", Some("app")),
            ("https://ci:to/ken@git.test/team/app.git", None),
            ("ci:token@git.test:team/app.git", None),
            ("https://ci:token@git.test", None),
        ] {
            assert_eq!(path_in(url).as_deref(), path, "{url}");
        }
    }
}
