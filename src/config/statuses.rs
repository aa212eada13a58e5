//! Which forges get a status on each commit, and the part of `config.yaml` that says so.

use super::{
    Scope, read_file,
    yaml::{Limit, at, patterns, present},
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    const FULL: &str = "\
cluster: production
pageUrl: https://fluxhook.test/admin/
statuses:
  - host: git@Git.Test:2222
    type: Forgejo
    token: forge
    repositories: ['team-a/*']
    namespaces: [apps]
    details: false
  - host: git.test
    type: gitlab
    url: http://gitlab.internal:8080/git
    token: other
";

    fn parse(text: &str) -> Result<Statuses, String> {
        Config::parse(text.as_bytes()).map(|config| config.statuses)
    }

    #[test]
    fn every_key_is_read() {
        let statuses = parse(FULL).unwrap();
        assert_eq!(statuses.name(), "fluxhook/production");
        assert_eq!(statuses.page_url.unwrap(), "https://fluxhook.test/admin");
        let [first, second] = &statuses.forges[..] else {
            panic!("expected two entries");
        };
        assert_eq!(first.vendor, Vendor::Forgejo);
        assert_eq!(first.url.as_str(), "https://git.test/");
        assert!(!first.details);
        assert_eq!(second.url.as_str(), "http://gitlab.internal:8080/git");
        assert!(second.details);
    }

    #[test]
    fn the_first_entry_that_fits_takes_a_source() {
        let statuses = parse(FULL).unwrap();
        for (url, namespace, token) in [
            ("ssh://git@git.test/Team-A/app", "apps", Some("forge")),
            ("https://git.test/team-a/app", "infra", Some("other")),
            ("https://git.test/team-b/app", "apps", Some("other")),
            ("https://git.test.example/team-a/app", "apps", None),
        ] {
            let forge = statuses.forge_of(&Location::parse(url).unwrap(), namespace);
            assert_eq!(forge.map(|forge| &*forge.token_file), token, "{url}");
        }
    }

    #[test]
    fn an_error_names_the_line_and_the_key_and_repeats_no_value() {
        for (from, to, start) in [
            ("production", "s3cret/x", "line 1: cluster: expected"),
            ("https://fluxhook", "s3cret", "line 2: pageUrl: expected"),
            ("admin", &"a".repeat(200), "line 2: pageUrl: is longer"),
            ("git@Git.Test:2222", "'*'", "line 4: statuses[0].host: "),
            ("git@Git.Test:2222", "a b", "line 4: statuses[0].host: "),
            ("Forgejo", "gogs", "line 5: statuses[0].type: expected"),
            ("n: forge", "n: ../s3cret", "line 6: statuses[0].token: "),
            (" [apps]", "", "line 8: statuses[0].namespaces: has no"),
            (" false", "", "line 9: statuses[0].details: expected"),
            ("details", "detail", "line 9: statuses[0].detail: unknown"),
            ("http://", "ssh://", "line 12: statuses[1].url: expected"),
            ("p://", "p://a:s3cret@", "line 12: statuses[1].url: may not"),
            ("8080/git", "80?s3cret", "line 12: statuses[1].url: may not"),
        ] {
            let error = parse(&FULL.replacen(from, to, 1)).unwrap_err();
            assert!(error.starts_with(start), "{from} -> {to}: {error}");
            assert!(!error.contains("s3cret"), "{error}");
        }
    }

    #[test]
    fn a_token_is_one_word_however_its_file_was_saved() {
        for bytes in [&b"s3cret"[..], b" s3cret\r\n", b"\xef\xbb\xbfs3cret\n"] {
            assert_eq!(Token::parse(bytes).unwrap().expose(), "s3cret");
        }
        for bytes in [&b"\n"[..], b"Bearer s3cret", b"s3cret\nmore", b"s3cret\xff"] {
            assert!(!Token::parse(bytes).unwrap_err().contains("s3cret"));
        }
    }

    #[test]
    fn a_token_that_was_pasted_into_the_config_is_not_repeated() {
        let statuses = parse(&FULL.replace("n: forge", "n: ghp_s3cret")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let error = Token::read(Some(folder.path()), &statuses.forges[0]).unwrap_err();
        assert!(!error.contains("s3cret"), "{error}");
    }
}
