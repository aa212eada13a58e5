//! Clone URLs, reduced to the host and the repository's name.

use crate::text::percent_decode;

/// Where a repository lives, without scheme, user, port or `.git`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// In lower case.
    pub host: Box<str>,
    pub path: Box<str>,
}

impl Location {
    /// Reads `scheme://user@host:port/path` and `user@host:path`.
    pub fn parse(url: &str) -> Option<Self> {
        let (authority, path) = match url.trim().split_once("://") {
            Some((_, rest)) => rest.split(['?', '#']).next()?.split_once('/')?,
            None => url
                .trim()
                .split_once("]:")
                .or_else(|| url.trim().split_once(':'))?,
        };
        let mut path = path.as_bytes().to_vec();
        let length = percent_decode(&mut path);
        let path = String::from_utf8_lossy(&path[..length]);
        let path = repository_name(&path);
        (!path.is_empty()).then(|| Self {
            host: host_name(authority).into(),
            path: path.into(),
        })
    }
}

/// A repository's name without `.git` and outer slashes.
pub fn repository_name(name: &str) -> &str {
    let name = name.trim().trim_matches('/');
    name.strip_suffix(".git")
        .unwrap_or(name)
        .trim_end_matches('/')
}

/// The host alone, in lower case, from anything between a bare name and a whole URL.
pub fn host_name(text: &str) -> String {
    let text = text.split_once("://").map_or(text, |(_, rest)| rest).trim();
    let text = text
        .split_once('/')
        .map_or(text, |(authority, _)| authority);
    let text = text.rsplit_once('@').map_or(text, |(_, host)| host);
    let host = match (text.strip_prefix('['), text.split_once(':')) {
        (Some(address), _) => address
            .split_once(']')
            .map_or(address, |(address, _)| address),
        (None, Some((host, port))) if !port.contains(':') => host,
        (None, _) => text,
    };
    host.trim_end_matches('.').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, word};

    #[test]
    fn every_spelling_of_a_url_is_one_location() {
        cases(|rng| {
            let path = format!("{}/{}", word(rng, "aB-_1"), word(rng, "aB-_1"));
            let (written, host) = rng
                .choice([("Git.Test", "git.test"), ("[fd00::1]", "fd00::1")])
                .unwrap();
            let user = rng.choice(["", "git@", "bot:p@ss@"]).unwrap();
            let port = rng.choice(["", ":2222"]).unwrap();
            let end = rng.choice(["", ".git", "/", ".git/", "/.git"]).unwrap();
            let scheme = rng.choice(["http", "https", "ssh", "git"]).unwrap();
            for url in [
                format!("{scheme}://{user}{written}{port}/{path}{end}"),
                format!("git@{written}:{path}{end}"),
            ] {
                assert_eq!(
                    Location::parse(&url),
                    Some(Location {
                        host: host.into(),
                        path: (*path).into()
                    }),
                    "{url}"
                );
            }
            assert_eq!(host_name(host), host);
        });
    }

    #[test]
    fn escapes_and_queries_are_not_part_of_the_name() {
        assert_eq!(
            &*Location::parse("https://h/My%20Org/a+b.git?x=1#y")
                .unwrap()
                .path,
            "My Org/a+b"
        );
    }

    #[test]
    fn noise_is_no_location_or_a_clean_one() {
        assert_eq!(
            [
                Location::parse("https://host"),
                Location::parse("https://host/.git")
            ],
            [None, None]
        );
        cases(|rng| {
            if let Some(location) = Location::parse(&word(rng, ":/@[]%é.a?")) {
                assert!(
                    !location.path.starts_with('/') && !location.path.ends_with('/'),
                    "{location:?}"
                );
                assert!(!location.host.contains('@'), "{location:?}");
            }
        });
    }
}
