//! The grammar of the keys `cluster`, `pageUrl` and `statuses`.

use super::{
    document::{Limit, at, present},
    patterns,
};
use crate::{
    config::{
        Scope,
        statuses::{Forge, Statuses},
    },
    git,
};
use reqwest::Url;
use serde::Deserialize;
use serde_saphyr::Spanned;
use std::sync::Arc;

/// Short enough for every forge to take `fluxhook/CLUSTER` as a status's name.
const LONGEST_CLUSTER: usize = 63;
/// GitLab takes a link of 255 characters, and `/pushes/ID` comes on top.
const LONGEST_PAGE_URL: usize = 200;

/// Validates the top-level keys `cluster`, `pageUrl` and `statuses`.
pub fn parse(
    cluster: Option<Spanned<String>>,
    page_url: Option<Spanned<String>>,
    entries: Option<Vec<Entry>>,
) -> Result<Statuses, String> {
    let mut forges = Vec::new();
    for (index, entry) in entries.into_iter().flatten().enumerate() {
        forges.push(entry.validate(&format!("statuses[{index}]"))?);
    }
    Ok(Statuses {
        cluster: cluster.as_ref().map(cluster_name).transpose()?,
        page_url: page_url.as_ref().map(page_address).transpose()?,
        forges,
    })
}

/// One entry under `statuses`, as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    host: Spanned<String>,
    #[serde(rename = "type")]
    vendor: Spanned<String>,
    url: Option<Spanned<String>>,
    token: Spanned<String>,
    #[serde(default, deserialize_with = "present")]
    repositories: Limit<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    namespaces: Limit<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    details: Option<Spanned<Option<bool>>>,
}

impl Entry {
    fn validate(self, key: &str) -> Result<Forge, String> {
        let key = |field: &str| format!("{key}.{field}");

        let host = git::host_name(&self.host.value);
        let Some(default_url) = default_url(&self.host.value, &host) else {
            let problem = "expected one host's name, such as git.example.com";
            return Err(at(&self.host, &key("host"), problem));
        };
        let url = match &self.url {
            Some(url) => web_address(url, &key("url"))?,
            None => default_url,
        };

        let Ok(vendor) = self.vendor.value.trim().parse() else {
            let problem = "expected gitea, forgejo, github or gitlab";
            return Err(at(&self.vendor, &key("type"), problem));
        };

        let token_file = self.token.value.trim();
        if !is_word(token_file) || token_file.starts_with('.') {
            let problem = "expected the name of a file in --tokens-dir, without a folder";
            return Err(at(&self.token, &key("token"), problem));
        }

        let details = match &self.details {
            None => true,
            Some(written) => written
                .value
                .ok_or_else(|| at(written, &key("details"), "expected true or false"))?,
        };

        let repository = |name: &str| git::repository_name(name).to_owned();
        let namespace = |name: &str| name.trim().to_owned();
        let scope = Scope {
            hosts: Some(vec![host.clone()]),
            repositories: patterns(self.repositories, &key("repositories"), repository)?,
            namespaces: patterns(self.namespaces, &key("namespaces"), namespace)?,
            ..Scope::default()
        };
        Ok(Forge {
            scope: Arc::new(scope),
            host,
            vendor,
            url,
            token_file: token_file.to_owned(),
            details,
        })
    }
}

/// `https://HOST`. A port that was written is left out, as it may be SSH's.
fn default_url(written: &str, host: &str) -> Option<Url> {
    // A pattern would send one forge's token about another's repositories.
    if host.is_empty() || written.contains(['*', '?', ',']) {
        return None;
    }
    let url = if host.contains(':') {
        format!("https://[{host}]")
    } else {
        format!("https://{host}")
    };
    Url::parse(&url).ok()
}

fn web_address(written: &Spanned<String>, key: &str) -> Result<Url, String> {
    let url = match Url::parse(written.value.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => {
            let problem = "expected an address that starts with https:// or http://";
            return Err(at(written, key, problem));
        }
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err(at(written, key, "may not hold a user or a password"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(at(written, key, "may not hold `?` or `#`"));
    }
    Ok(url)
}

fn page_address(written: &Spanned<String>) -> Result<String, String> {
    let url = web_address(written, "pageUrl")?;
    let url = url.as_str().trim_end_matches('/');
    if url.len() > LONGEST_PAGE_URL {
        let problem = format!("is longer than {LONGEST_PAGE_URL} characters");
        return Err(at(written, "pageUrl", &problem));
    }
    Ok(url.to_owned())
}

fn cluster_name(written: &Spanned<String>) -> Result<String, String> {
    let name = written.value.trim();
    if !is_word(name) || name.len() > LONGEST_CLUSTER {
        let problem = format!("expected up to {LONGEST_CLUSTER} letters, digits, `-`, `_` and `.`");
        return Err(at(written, "cluster", &problem));
    }
    Ok(name.to_owned())
}

/// Whether the text has only the characters that a Secret's key may have.
fn is_word(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    !text.is_empty() && text.chars().all(is_allowed)
}
