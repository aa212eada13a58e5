//! Clone URLs and repositories' names, and which of them mean one repository.
//!
//! A notice often has a name and no host, so a name's shape must say how else it can be spelt.

use crate::support::text;
use arcstr::ArcStr;
use percent_encoding::percent_decode_str;
use std::borrow::Cow;

const AZURE: &str = "dev.azure.com";
/// An older Azure DevOps organisation has a host of its own under this.
const OLD_AZURE: &str = ".visualstudio.com";
const OLD_AZURE_SSH: &str = "vs-ssh.visualstudio.com";
/// May come before the project on such a host.
const COLLECTION: &str = "DefaultCollection";

/// Where a repository lives, without scheme, user, port or `.git`. Host and path are the URL's own:
/// scopes are written for them, and a source's record and fingerprints hold them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// In lower case.
    pub host: ArcStr,
    pub path: Box<str>,
    /// `ORG/PROJECT/_git/REPO`, if the host is one of the Azure DevOps service's.
    azure_name: Option<Box<str>>,
}

impl Location {
    /// Reads `scheme://user@host:port/path` and `user@host:path`.
    pub fn parse(url: &str) -> Option<Self> {
        let (authority, path) = split(url.trim())?;
        let decoded = unescaped(path);
        let path = repository_name(&decoded);
        // An escape could bring in what no name may hold.
        if path.is_empty() || path.contains(text::is_control) {
            return None;
        }
        let host = host_name(authority);
        Some(Self {
            azure_name: Azure::at(&host, path).map(|azure| azure.over_https().into()),
            host: host.into(),
            path: path.into(),
        })
    }

    /// The name to send and to show: the path, but on Azure DevOps one name for all of its URLs.
    pub fn name(&self) -> &str {
        self.azure_name.as_deref().unwrap_or(&self.path)
    }

    pub fn is_on_azure(&self) -> bool {
        self.azure_name.is_some()
    }

    /// Whether `name` is a spelling of this repository.
    pub fn is_called(&self, name: &str, any_case: bool) -> bool {
        match Shape::of(&self.path) {
            // An Azure DevOps Server has one path for each repository, and collections where the
            // service has organisations.
            Shape::AzureHttps(_) | Shape::AzurePart(_) if !self.is_on_azure() => {
                unescaped(&self.path).eq_ignore_ascii_case(&unescaped(name))
            }
            _ => is_same_repository(self.name(), name, any_case),
        }
    }

    /// Whether the server that is called `host` has this repository.
    pub fn is_at(&self, host: &str) -> bool {
        let host = server(host);
        match self.azure_name.as_deref().and_then(|it| it.split_once('/')) {
            Some((organisation, _)) => {
                let own = host.strip_suffix(OLD_AZURE);
                matches!(host, AZURE | OLD_AZURE_SSH)
                    || own.is_some_and(|own| own.eq_ignore_ascii_case(organisation))
            }
            None => server(&self.host) == host,
        }
    }
}

/// The usual name of a server, which may have a second one for SSH.
pub fn server(host: &str) -> &str {
    match host {
        "ssh.github.com" => "github.com",
        "altssh.gitlab.com" => "gitlab.com",
        "altssh.bitbucket.org" => "bitbucket.org",
        "ssh.dev.azure.com" => AZURE,
        _ => host,
    }
}

/// Whether two names can mean one repository. This is not transitive: `shop/_git/app` can mean
/// that of any organisation.
pub fn is_same_repository(one: &str, other: &str, any_case: bool) -> bool {
    let (one, other) = (unescaped(one), unescaped(other));
    if one.eq_ignore_ascii_case(&other) {
        return one == other || any_case || ignores_case(&one);
    }
    let is_spelt = |name: &str, spelling: &str| {
        let spellings = spellings(name);
        spellings.iter().any(|it| it.eq_ignore_ascii_case(spelling))
    };
    is_spelt(&one, &other) || is_spelt(&other, &one)
}

/// What all spellings of a repository have in common, to look them up by. Other repositories may
/// have it too.
pub fn stem(name: &str) -> String {
    let name = unescaped(name).to_lowercase();
    match Shape::of(&name) {
        Shape::AzureHttps(Azure { repository, .. })
        | Shape::AzureSsh(Azure { repository, .. })
        | Shape::AzurePart(repository) => format!("_git/{repository}"),
        Shape::Bitbucket { project, slug } => format!("{project}/{slug}"),
        Shape::Plain => name,
    }
}

/// The spellings that follow from a name's shape.
pub fn spellings(name: &str) -> Vec<String> {
    match Shape::of(name) {
        Shape::AzureHttps(azure) | Shape::AzureSsh(azure) => azure.spellings(),
        Shape::Bitbucket { project, slug } => {
            vec![format!("{project}/{slug}"), format!("scm/{project}/{slug}")]
        }
        Shape::AzurePart(_) | Shape::Plain => Vec::new(),
    }
}

/// Of an Azure DevOps name, the two spellings that leave out neither organisation nor project.
pub fn full_spellings(name: &str) -> Vec<String> {
    match Shape::of(name) {
        Shape::AzureHttps(azure) | Shape::AzureSsh(azure) => {
            vec![azure.over_https(), azure.over_ssh()]
        }
        Shape::AzurePart(_) | Shape::Bitbucket { .. } | Shape::Plain => Vec::new(),
    }
}

/// Whether a name has the shape of a host that ignores letter case.
pub fn ignores_case(name: &str) -> bool {
    !matches!(Shape::of(name), Shape::Plain)
}

/// With a space for `%20`, and so on.
pub fn unescaped(name: &str) -> Cow<'_, str> {
    percent_decode_str(name).decode_utf8_lossy()
}

enum Shape<'a> {
    /// `ORG/PROJECT/_git/REPO`
    AzureHttps(Azure<'a>),
    /// `v3/ORG/PROJECT/REPO`
    AzureSsh(Azure<'a>),
    /// Anything else that ends in `_git/REPO`.
    AzurePart(&'a str),
    /// Bitbucket Data Center's over HTTP, `[FOLDER/]scm/PROJECT/slug`.
    Bitbucket {
        project: &'a str,
        slug: &'a str,
    },
    Plain,
}

impl<'a> Shape<'a> {
    fn of(name: &'a str) -> Self {
        match Vec::from_iter(name.split('/'))[..] {
            [organisation, project, "_git", repository] => {
                Self::AzureHttps(Azure::new(organisation, project, repository))
            }
            [.., "_git", repository] => Self::AzurePart(repository),
            ["v3", organisation, project, repository] => {
                Self::AzureSsh(Azure::new(organisation, project, repository))
            }
            ["scm", project, slug] | [_, "scm", project, slug] => Self::Bitbucket { project, slug },
            _ => Self::Plain,
        }
    }
}

/// A repository of the Azure DevOps service.
struct Azure<'a> {
    organisation: &'a str,
    project: &'a str,
    repository: &'a str,
}

impl<'a> Azure<'a> {
    fn new(organisation: &'a str, project: &'a str, repository: &'a str) -> Self {
        Self {
            organisation,
            project,
            repository,
        }
    }

    fn at(host: &'a str, path: &'a str) -> Option<Self> {
        if server(host) == AZURE || host == OLD_AZURE_SSH {
            if let Shape::AzureSsh(azure) = Shape::of(path) {
                return Some(azure);
            }
            let (organisation, rest) = path.split_once('/')?;
            return Self::within(organisation, rest);
        }
        let organisation = host.strip_suffix(OLD_AZURE)?;
        match path.split_once('/') {
            Some((first, rest)) if first.eq_ignore_ascii_case(COLLECTION) => {
                Self::within(organisation, rest)
            }
            _ => Self::within(organisation, path),
        }
    }

    /// The project may be left out if it has the repository's name.
    fn within(organisation: &'a str, path: &'a str) -> Option<Self> {
        match Vec::from_iter(path.split('/'))[..] {
            [project, "_git", repository] => Some(Self::new(organisation, project, repository)),
            ["_git", repository] => Some(Self::new(organisation, repository, repository)),
            _ => None,
        }
    }

    fn over_https(&self) -> String {
        format!(
            "{}/{}/_git/{}",
            self.organisation, self.project, self.repository
        )
    }

    fn over_ssh(&self) -> String {
        format!(
            "v3/{}/{}/{}",
            self.organisation, self.project, self.repository
        )
    }

    fn spellings(&self) -> Vec<String> {
        let Self {
            organisation,
            project,
            repository,
        } = self;
        let mut spellings = vec![self.over_ssh()];
        for start in [
            format!("{organisation}/"),
            format!("{COLLECTION}/"),
            String::new(),
        ] {
            spellings.push(format!("{start}{project}/_git/{repository}"));
            if project.eq_ignore_ascii_case(repository) {
                spellings.push(format!("{start}_git/{repository}"));
            }
        }
        spellings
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
                        path: (*path).into(),
                        azure_name: None,
                    }),
                    "{url}"
                );
            }
            assert_eq!(host_name(host), host);
        });
    }

    #[test]
    fn names_that_mean_one_repository_have_one_stem() {
        let parts = ["a", "A", "b", "%61", "v3", "scm", "SCM", "_git", COLLECTION];
        cases(|rng| {
            let mut name = || {
                let parts = (0..rng.usize(1..=4)).map(|_| parts[rng.usize(..parts.len())]);
                Vec::from_iter(parts).join("/")
            };
            for _ in 0..20 {
                let one = name();
                for other in spellings(&unescaped(&one)) {
                    assert!(is_same_repository(&other, &one, false), "{one} {other}");
                    assert_eq!(stem(&one), stem(&other), "{one} {other}");
                }
            }
        });
    }

    #[test]
    fn a_servers_second_host_is_that_server() {
        let azure = "git@ssh.dev.azure.com:v3/Acme/shop/app";
        for (url, host, expected) in [
            ("ssh://git@ssh.github.com:443/o/a", "github.com", true),
            ("https://github.com/o/a", "ssh.github.com", true),
            ("ssh://git@altssh.gitlab.com:443/o/a", "gitlab.com", true),
            ("ssh://altssh.bitbucket.org:443/o/a", "bitbucket.org", true),
            ("ssh://git@ssh.git.test/o/a", "git.test", false),
            ("ssh://git@ssh.github.com:443/o/a", "gitlab.com", false),
            (azure, "dev.azure.com", true),
            (azure, "acme.visualstudio.com", true),
            (azure, "other.visualstudio.com", false),
        ] {
            let location = Location::parse(url).unwrap();
            assert_eq!(location.is_at(host), expected, "{url} at {host}");
        }
    }

    #[test]
    fn a_bitbucket_under_a_folder_has_the_repositories_of_one_under_none() {
        let is_same = |other| is_same_repository("scm/ops/app", other, false);
        assert!(is_same("bitbucket/scm/OPS/app"));
        assert!(!is_same("bitbucket/scm/dev/app"));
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
