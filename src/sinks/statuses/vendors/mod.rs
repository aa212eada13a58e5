//! How each forge spells the same few calls. No I/O.
//!
//! All of them take a bearer token, and create a status at `REPOSITORY/statuses/COMMIT`.

mod gitea;
mod github;
mod gitlab;

use super::{
    fault::Fault,
    status::{Shown, State},
};
use crate::{
    config::statuses::{Forge, Vendor},
    git::{Commit, Location},
};
use reqwest::Url;
use serde_json::Value;
use std::time::Duration;

pub trait Api: Sync {
    /// What the token needs, to follow "the token needs".
    fn permission(&self) -> &'static str;

    /// In characters.
    fn longest_description(&self) -> usize;

    /// Whether a commit has a status for each branch and tag that it is on, and not one for all.
    fn keeps_references_apart(&self) -> bool {
        false
    }

    /// How long to leave between two writes.
    fn pause_after_write(&self) -> Duration {
        Duration::ZERO
    }

    /// The repository's address in the API of the forge at `forge`, if it can have such a `path`.
    fn repository(&self, forge: &Url, path: &[&str]) -> Option<Url>;

    /// One page of a commit's newest statuses, counted from 1.
    fn statuses(&self, repository: &Url, commit: &Commit, name: &str, page: usize) -> Url;

    /// Of several statuses with one name, the newest comes first.
    fn read_statuses(&self, body: &[u8]) -> serde_json::Result<Vec<Shown>>;

    /// The body that creates a status.
    fn write(&self, status: &NewStatus) -> Value;

    /// Whether this refusal of `pending` only means that another replica was quicker.
    fn is_pending_already(&self, _fault: &Fault) -> bool {
        false
    }

    /// A body for the commit of all zeros, which is refused only after the token has passed.
    fn probe(&self, status: &NewStatus) -> Value {
        self.write(status)
    }

    /// Whether this is that later refusal.
    fn passed_probe(&self, fault: &Fault) -> bool;
}

pub struct NewStatus<'a> {
    pub name: &'a str,
    pub state: State,
    pub description: &'a str,
    pub link: Option<&'a str>,
    pub slot: Slot<'a>,
}

/// Where on a commit a status goes.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    /// Over this one of ours.
    Taken(&'a Shown),
    /// On this branch or tag, or where the forge sees fit.
    Free(Option<&'a str>),
}

pub fn api(vendor: Vendor) -> &'static dyn Api {
    match vendor {
        Vendor::Gitea | Vendor::Forgejo => &gitea::Gitea,
        Vendor::GitHub => &github::GitHub,
        Vendor::GitLab => &gitlab::GitLab,
    }
}

/// A repository's address in its forge's API.
pub fn repository(forge: &Forge, location: &Location) -> Option<Url> {
    let path = forge.parts_of(location);
    // Whoever writes `spec.url` must not steer the token past the entry's `repositories`.
    if path.iter().any(|part| matches!(*part, "" | "." | "..")) {
        return None;
    }
    api(forge.vendor).repository(&forge.url, &path)
}

/// Adds to a URL's path, escaping each segment.
pub fn join(url: &Url, segments: &[&str]) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(vendor: Vendor, forge: &str, path: &str) -> Option<String> {
        let forge = Forge {
            scope: Default::default(),
            host: String::new(),
            vendor,
            url: forge.parse().unwrap(),
            token_file: String::new(),
            details: true,
        };
        let location = Location::parse(&format!("git@h.test:{path}")).unwrap();
        repository(&forge, &location).map(String::from)
    }

    #[test]
    fn each_forge_has_its_api_where_its_vendor_puts_it() {
        use Vendor::{Forgejo, GitHub, GitLab, Gitea};
        for (vendor, forge, path, expected) in [
            (Gitea, "h.test", "a/b", "h.test/api/v1/repos/a/b"),
            (Gitea, "h.test/x/", "x/a/b", "h.test/x/api/v1/repos/a/b"),
            (Forgejo, "h.test/x", "x/b", "h.test/x/api/v1/repos/x/b"),
            (Gitea, "h.test", "a/b?c#", "h.test/api/v1/repos/a/b%3Fc%23"),
            (GitHub, "github.com", "a/b", "api.github.com/repos/a/b"),
            (GitHub, "api.github.com", "a/b", "api.github.com/repos/a/b"),
            (GitHub, "my.ghe.com", "a/b", "api.my.ghe.com/repos/a/b"),
            (GitHub, "h.test:8443", "a/b", "h.test:8443/api/v3/repos/a/b"),
            (
                GitLab,
                "h.test",
                "a/b/c",
                "h.test/api/v4/projects/a%2Fb%2Fc",
            ),
            (
                GitLab,
                "h.test/x",
                "x/a/b",
                "h.test/x/api/v4/projects/a%2Fb",
            ),
        ] {
            assert_eq!(
                address(vendor, &format!("https://{forge}"), path),
                Some(format!("https://{expected}"))
            );
        }
    }

    #[test]
    fn a_path_that_is_no_repositorys_gets_no_address() {
        for vendor in [Vendor::Gitea, Vendor::GitHub, Vendor::GitLab] {
            for path in ["a/../b/c", "a/..", "a//b", "./b", "7"] {
                assert_eq!(address(vendor, "https://h.test", path), None, "{path}");
            }
        }
        assert_eq!(address(Vendor::Gitea, "https://h.test", "a/b/c"), None);
    }
}
