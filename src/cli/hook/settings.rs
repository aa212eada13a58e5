//! The hook's settings. What no flag or variable gives comes from git's config, as a plain git
//! server has no easy way to set variables.

use crate::{
    cli::{Failure, checkout::variable, git, sending::Destination},
    git::repository_name,
};
use std::{collections::BTreeMap, env, path::PathBuf};

/// The section `fluxhook` of git's config, by names in lower case.
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn read() -> Self {
        let entries = git::ask(&["config", "--null", "--get-regexp", r"^fluxhook\."]);
        let entries = entries.unwrap_or_default();
        let pairs = entries
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'));
        // Of two entries with one name the last counts, as it does for git.
        Self(
            pairs
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        )
    }

    pub fn complete(&self, given: Destination) -> Result<Destination, Failure> {
        let secret_file = match given.secret_file {
            Some(file) => Some(file),
            None if variable("FLUXHOOK_SECRET").is_some_and(|key| !key.trim().is_empty()) => None,
            None => self.secret_file()?,
        };
        Ok(Destination {
            url: given.url.or_else(|| self.get("fluxhook.url")),
            secret_file,
            git_host: given.git_host.or_else(|| self.get("fluxhook.githost")),
        })
    }

    pub fn repository(&self) -> Option<String> {
        variable("SOFT_SERVE_REPO_NAME")
            .or_else(|| self.get("fluxhook.repository"))
            .or_else(gitea_name)
            .or_else(folder_name)
    }

    fn secret_file(&self) -> Result<Option<PathBuf>, Failure> {
        const NAME: &str = "fluxhook.secretfile";
        match self.get(NAME) {
            Some(path) if path.starts_with('~') => {
                match git::ask(&["config", "--type=path", "--get", NAME]) {
                    Ok(expanded) => Ok(Some(expanded.into())),
                    Err(error) => Err(Failure::Usage(format!("fluxhook.secretFile: {error}"))),
                }
            }
            path => Ok(path.map(PathBuf::from)),
        }
    }

    fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }
}

/// On Gitea and Forgejo the folder's name lacks the owner, which the clone URL has.
fn gitea_name() -> Option<String> {
    let owner = variable("GITEA_REPO_USER_NAME")?;
    let name = variable("GITEA_REPO_NAME")?;
    Some(format!("{owner}/{name}"))
}

/// Hooks run in the bare repository, or in `.git`.
fn folder_name() -> Option<String> {
    let folder = env::current_dir().ok()?;
    let name = folder.iter().rev().find(|name| *name != ".git")?;
    Some(repository_name(&name.to_string_lossy()).to_owned())
}
