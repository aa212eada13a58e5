//! Which forges get a status on each commit, and the part of `config.yaml` that says so.

use super::{
    Scope, read_file,
    yaml::{Limit, at, limit, present},
};
use crate::{
    git::{self, Location},
    text,
};
use reqwest::Url;
use serde::Deserialize;
use serde_saphyr::Spanned;
use std::{fmt, path::Path, sync::Arc};
use strum::{Display, EnumString};

/// Short enough for every forge to take `fluxhook/CLUSTER` as a status's name.
const LONGEST_CLUSTER: usize = 63;
/// GitLab takes a link of 255 characters, and `/pushes/ID` comes on top.
const LONGEST_PAGE_URL: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statuses {
    /// The status is named `fluxhook/CLUSTER`.
    pub cluster: Option<String>,
    /// Where people reach the admin port, without a slash at the end.
    pub page_url: Option<String>,
    pub forges: Vec<Forge>,
}

/// One entry under `statuses`.
#[derive(Clone, Debug, PartialEq)]
pub struct Forge {
    /// The entry's `host`, `repositories` and `namespaces`.
    pub scope: Arc<Scope>,
    /// In lower case, without user and port.
    pub host: String,
    pub vendor: Vendor,
    /// Where people reach the forge. It has no user, query or fragment.
    pub url: Url,
    /// The name of a file in `--tokens-dir`. Until that file is found, it may be a token that was
    /// pasted in its place, so no message repeats it.
    pub token_file: String,
    /// Whether a status may hold names and errors from the cluster.
    pub details: bool,
}

/// An entry's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Vendor {
    Gitea,
    Forgejo,
    GitHub,
    GitLab,
}

impl Statuses {
    /// Validates the top-level keys `cluster`, `pageUrl` and `statuses`.
    pub(super) fn parse(
        cluster: Option<Spanned<String>>,
        page_url: Option<Spanned<String>>,
        entries: Option<Vec<Entry>>,
    ) -> Result<Self, String> {
        let mut forges = Vec::new();
        for (index, entry) in entries.into_iter().flatten().enumerate() {
            forges.push(entry.validate(&format!("statuses[{index}]"))?);
        }
        Ok(Self {
            cluster: cluster.as_ref().map(cluster_name).transpose()?,
            page_url: page_url.as_ref().map(page_address).transpose()?,
            forges,
        })
    }

    /// The first entry that takes a source with this URL in this namespace.
    pub fn forge_of(&self, location: &Location, namespace: &str) -> Option<&Forge> {
        self.forges.iter().find(|forge| {
            forge.scope.has_host(&location.host)
                && forge.scope.has_repository(&location.path, true)
                && forge.scope.has_namespace(namespace)
        })
    }

    /// What a forge calls our status.
    pub fn name(&self) -> String {
        match &self.cluster {
            Some(cluster) => format!("fluxhook/{cluster}"),
            None => "fluxhook".to_owned(),
        }
    }
}

/// A forge's access token, which never prints.
#[derive(Clone, PartialEq)]
pub struct Token(String);

impl Token {
    /// Reads an entry's token from the folder that `--tokens-dir` names.
    pub fn read(folder: Option<&Path>, forge: &Forge) -> Result<Self, String> {
        let Some(folder) = folder else {
            return Err("there is no token: --tokens-dir is not set".to_owned());
        };
        let path = folder.join(&forge.token_file);
        if !path.is_file() {
            return Err(format!(
                "there is no token: the entry's `token` names no file in {}",
                folder.display()
            ));
        }
        read_file(&path)
            .and_then(|bytes| Self::parse(&bytes))
            .map_err(|why| format!("token {}: {why}", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode(bytes)?;
        let token = text.trim();
        if token.is_empty() {
            return Err("it is empty".to_owned());
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("expected the token alone: one word of ASCII characters".to_owned());
        }
        Ok(Self(token.to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token")
    }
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

        let repositories = limit(self.repositories, &key("repositories"))?;
        let namespaces = limit(self.namespaces, &key("namespaces"))?;
        let scope = Scope {
            hosts: Some(vec![host.clone()]),
            repositories: repositories.map(|names| cleaned(&names, git::repository_name)),
            namespaces: namespaces.map(|names| cleaned(&names, str::trim)),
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

fn cleaned(names: &[String], clean: fn(&str) -> &str) -> Vec<String> {
    names.iter().map(|name| clean(name).to_owned()).collect()
}
