//! The plain notice, as a client sends it.

use super::OldFailures;
use serde::Serialize;
use std::ops::Not;

/// What is not set is left out. The client adds `wait`, which shrinks from one try to the next.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// A path on the git server, a name in the config, or `oci://HOST/PATH`.
    pub repository: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The files that the push has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// In place of `ref`, `commit`, `before` and `paths`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<Moved>,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_failures: Option<OldFailures>,
    #[serde(skip_serializing_if = "Not::not")]
    pub strict: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub retry: bool,
}

/// One ref of a push. An id that is not known is empty.
#[derive(Clone, Debug, Serialize)]
pub struct Moved {
    #[serde(rename = "ref")]
    pub reference: String,
    pub before: String,
    pub commit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
}

/// How the name of a repository in a registry starts.
pub const OCI_SCHEME: &str = "oci://";

impl Notice {
    /// Names the git server. An `oci://` repository has its host in its name, and keeps that.
    pub fn aim_at(&mut self, git_host: Option<&str>) {
        if !self.repository.starts_with(OCI_SCHEME) {
            self.host = git_host.map(str::to_owned);
        }
    }
}
