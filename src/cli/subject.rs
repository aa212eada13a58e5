//! What `notify` and `status` are about: from their flags, or from the checkout that they run in.

use super::{
    Failure,
    checkout::{self, Checkout},
    git,
};
use crate::{
    api::{Notice, OCI_SCHEME},
    git::Commit,
    support::text,
};
use clap::builder::NonEmptyStringValueParser;

/// An empty value is an absent one, as in a notice: scripts pass variables that may be empty.
#[derive(clap::Args)]
pub struct Subject {
    /// Its path on the git server, its name in the config, a clone URL or oci://HOST/PATH
    /// [default: this checkout's, and then its ref and commit too]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    repository: Option<String>,
    /// The branch or tag, short or as refs/heads/... [default: any]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The commit: its id, or anything that `git rev-parse` takes
    #[arg(long, value_name = "COMMIT")]
    commit: Option<String>,
    /// The artifact in an oci:// repository, as sha256:...
    #[arg(long, value_name = "DIGEST", value_parser = digest, conflicts_with = "commit")]
    digest: Option<String>,
}

impl Subject {
    /// The flag that was given an empty version, which any version would then satisfy.
    pub fn empty_version(&self) -> Option<&'static str> {
        if self.commit.as_deref() == Some("") {
            Some("--commit")
        } else if self.digest.as_deref() == Some("") {
            Some("--digest")
        } else {
            None
        }
    }

    pub fn notice(&self) -> Result<Notice, Failure> {
        let mut reference = self.reference.clone().filter(|name| !name.is_empty());
        let mut commit = self.commit.as_deref().filter(|name| !name.is_empty());
        let repository = match &self.repository {
            Some(given) => repository(given).map_err(Failure::Usage)?,
            None => {
                let unknown = |why| Failure::Usage(format!("give --repository: {why}"));
                let checkout = Checkout::here().map_err(unknown)?;
                reference = reference.or_else(|| checkout.reference());
                commit = commit.or(Some("HEAD"));
                checkout.repository().map_err(unknown)?
            }
        };
        let is_registry = repository.starts_with(OCI_SCHEME);
        if is_registry && commit.is_some() {
            let why = "an oci:// repository takes --digest, not --commit";
            return Err(Failure::Usage(why.to_owned()));
        }
        if !is_registry && self.digest.is_some() {
            let why = "--digest needs --repository oci://HOST/PATH";
            return Err(Failure::Usage(why.to_owned()));
        }
        Ok(Notice {
            repository,
            reference,
            commit: commit_id("--commit", commit)?,
            digest: self.digest.clone(),
            ..Notice::default()
        })
    }
}

/// What a flag's value leads to. An id that git does not know, or with no git at hand, stays as it
/// is: the caller need not have a clone.
pub fn commit_id(flag: &str, name: Option<&str>) -> Result<Option<String>, Failure> {
    let name = name.unwrap_or_default();
    if name.is_empty() {
        return Ok(None);
    }
    match git::commit(name) {
        Ok(id) => Ok(Some(id)),
        Err(_) if Commit::parse(name).is_some() => Ok(Some(name.to_owned())),
        // A revision as we print it.
        Err(_) if let Some(commit) = Commit::parse_printed(name).filter(|_| name.contains('@')) => {
            commit_id(flag, Some(commit.as_str()))
        }
        Err(error) => {
            let name = text::clip(name, 100);
            let why = format!("{flag} {name:?} is not 7 to 64 hex digits, and {error}");
            Err(Failure::Usage(why))
        }
    }
}

/// The name to send. An error never repeats a URL, which may hold a password.
fn repository(given: &str) -> Result<String, String> {
    if let Some(address) = given.strip_prefix(OCI_SCHEME) {
        let (authority, path) = address.split_once('/').unwrap_or((address, ""));
        let host = authority.rsplit('@').next().unwrap_or_default();
        if host.is_empty() || path.is_empty() || path.contains([':', '@', '?']) {
            let why = "--repository must be oci://HOST/PATH, with a tag in --ref or a --digest";
            return Err(why.to_owned());
        }
        Ok(format!("{OCI_SCHEME}{host}/{path}"))
    } else if is_clone_url(given) {
        checkout::path_in(given).ok_or("the URL in --repository names no repository".to_owned())
    } else {
        Ok(given.to_owned())
    }
}

/// `scheme://…`, `user@host:path` or `host.domain:path`. A name in the config may have a colon too.
fn is_clone_url(text: &str) -> bool {
    let Some((start, rest)) = text.split_once(':') else {
        return false;
    };
    let names_a_host = start.contains(['@', '.']) && !start.contains('/');
    rest.starts_with("//") || rest.contains('@') || names_a_host
}

fn digest(text: &str) -> Result<String, &'static str> {
    let digits = text.strip_prefix("sha256:").unwrap_or_default();
    if text.is_empty() || (digits.len() == 64 && Commit::parse(digits).is_some()) {
        Ok(text.to_owned())
    } else {
        Err("expected sha256: and 64 hex digits")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_credentials_and_a_name_stays() {
        for (given, sent) in [
            ("team/app", "team/app"),
            ("team:app", "team:app"),
            ("git.test:team/app.git", "team/app"),
            ("ssh://git@git.test:2222/team/app", "team/app"),
            (
                "oci://me:token@registry.test:5000/app",
                "oci://registry.test:5000/app",
            ),
        ] {
            assert_eq!(repository(given).unwrap(), sent);
        }
    }
}
