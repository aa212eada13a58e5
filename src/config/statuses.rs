//! Which forges get a status on each commit, and their tokens.

use super::{Scope, read_file};
use crate::{
    git::{self, Location},
    support::text,
};
use reqwest::Url;
use std::{fmt, path::Path, sync::Arc};
use strum::{Display, EnumString};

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

impl Forge {
    /// The parts of a repository's name. A forge that is served under a folder has that in its HTTP
    /// clone URLs, but not in those of SSH.
    pub fn parts_of<'a>(&'a self, location: &'a Location) -> Vec<&'a str> {
        let path = Vec::from_iter(location.path.split('/'));
        let folder = Vec::from_iter(self.url.path().split('/').filter(|part| !part.is_empty()));
        match path.strip_prefix(&folder[..]) {
            Some(rest) if rest.len() >= 2 => rest.to_vec(),
            _ => path,
        }
    }

    /// The same for all the URLs of one repository. Forges ignore letter case.
    pub fn name_of(&self, location: &Location) -> String {
        let server = git::server(&location.host);
        format!("{server}/{}", self.parts_of(location).join("/")).to_lowercase()
    }
}

impl Statuses {
    /// The first entry that takes a source with this URL in this namespace.
    pub fn forge_of(&self, location: &Location, namespace: &str) -> Option<&Forge> {
        let fitting = self.forges.iter().filter(|forge| {
            forge.scope.has_location(location, true) && forge.scope.has_namespace(namespace)
        });
        // An entry for a server's host for SSH goes before one for its usual name.
        let on = |host: &str| fitting.clone().find(|forge| forge.scope.has_host(host));
        on(&location.host).or_else(|| on(git::server(&location.host)))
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
    fn every_url_of_a_repository_has_one_entry_and_one_name() {
        let statuses = parse(&FULL.replace("git.test", "github.com")).unwrap();
        for url in [
            "https://github.com/git/team/app",
            "git@github.com:Team/App.git",
            "ssh://git@ssh.github.com:443/team/app",
        ] {
            let location = Location::parse(url).unwrap();
            let forge = statuses.forge_of(&location, "apps").unwrap();
            assert_eq!(forge.name_of(&location), "github.com/team/app", "{url}");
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
