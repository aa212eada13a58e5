//! Clone URLs, reduced to the host and the repository's name.

use crate::support::text;
use arcstr::ArcStr;
use percent_encoding::percent_decode_str;

/// Where a repository lives, without scheme, user, port or `.git`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// In lower case.
    pub host: ArcStr,
    pub path: Box<str>,
}

impl Location {
    /// Reads `scheme://user@host:port/path` and `user@host:path`.
    pub fn parse(url: &str) -> Option<Self> {
        let (authority, path) = split(url.trim())?;
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let path = repository_name(&decoded);
        // An escape could bring in what no name may hold.
        if path.is_empty() || path.contains(text::is_control) {
            return None;
        }
        Some(Self {
            host: host_name(authority).into(),
            path: path.into(),
        })
    }
}

/// A URL's authority and its path.
fn split(url: &str) -> Option<(&str, &str)> {
    if let Some((_scheme, rest)) = url.split_once("://") {
        let without_query = rest.split(['?', '#']).next()?;
        return without_query.split_once('/');
    }
    // An IPv6 address has colons of its own.
    url.split_once("]:").or_else(|| url.split_once(':'))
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
    let without_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = without_scheme.trim().split('/').next().unwrap_or_default();
    let without_user = authority.rsplit('@').next().unwrap_or_default();
    let host = without_port(without_user);
    host.trim_end_matches('.').to_ascii_lowercase()
}

fn without_port(address: &str) -> &str {
    if let Some(bracketed) = address.strip_prefix('[') {
        return bracketed.split(']').next().unwrap_or_default();
    }
    match address.split_once(':') {
        // With more colons, it is a bare IPv6 address.
        Some((host, port)) if !port.contains(':') => host,
        _ => address,
    }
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
    fn an_escaped_control_character_is_in_no_name() {
        for url in ["oci://h/a%19b", "https://h/a%0Ab", "git@h:a%E2%80%AEb"] {
            assert_eq!(Location::parse(url), None, "{url}");
        }
    }

    #[test]
    fn noise_is_no_location_or_a_clean_one() {
        assert_eq!(Location::parse("https://host"), None);
        assert_eq!(Location::parse("https://host/.git"), None);
        cases(|rng| {
            if let Some(location) = Location::parse(&word(rng, ":/@[]%é.a?")) {
                assert_eq!(location.path.trim_matches('/'), &*location.path);
                assert!(!location.host.contains('@'), "{location:?}");
            }
        });
    }
}
