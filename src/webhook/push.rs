//! What every sender's notice is read into.

use crate::{
    api::{OldFailures, Only},
    git::{Commit, Medium, Paths, Ref},
};
use std::time::Duration;

/// A push to one repository.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Push {
    pub medium: Medium,
    /// Its path on the git server or in the registry, or its name in the config.
    pub repository: String,
    /// Further names of the repository: the paths of its clone URLs.
    pub aliases: Vec<String>,
    /// Whether the git host ignores letter case in names.
    pub any_case: bool,
    /// The git server or registry that the notice is about, in lower case.
    pub host: Option<String>,
    /// Never empty.
    pub updates: Vec<Update>,
    pub wait: Option<Duration>,
    pub dry_run: bool,
    /// The sender is known to speak only after the ref has moved.
    pub landed: bool,
    /// If not empty, only these objects decide the outcome.
    pub only: Vec<Only>,
    /// `None` leaves it to the config.
    pub old_failures: Option<OldFailures>,
    /// A success with a warning is a failure.
    pub strict: bool,
    /// What has failed for the commit is to try again, however costly that is.
    pub retry: bool,
}

impl Push {
    /// "Something changed in this repository", which concerns every source of it.
    pub fn any(repository: &str) -> Self {
        Self {
            repository: repository.to_owned(),
            updates: vec![Update::default()],
            ..Self::default()
        }
    }

    /// The names that the sender gave.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.repository)
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

/// One ref that moved. A notice may leave out any part.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    pub reference: Option<Ref>,
    /// All zeros for a new ref.
    pub before: Option<Commit>,
    /// All zeros for a deleted ref.
    pub commit: Option<Commit>,
    /// `commit` may be an annotated tag's own id, which Flux never shows.
    pub unpeeled: bool,
    /// The files that differ between `before` and `commit`.
    pub paths: Option<Paths>,
}

impl Update {
    pub fn is_deletion(&self) -> bool {
        self.commit.as_ref().is_some_and(Commit::is_zero)
    }

    pub fn is_creation(&self) -> bool {
        self.before.as_ref().is_some_and(Commit::is_zero)
    }
}
