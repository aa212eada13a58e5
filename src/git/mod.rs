//! Git's names for things, as senders and Flux spell them.

mod paths;
mod revision;
mod url;

pub use paths::{Paths, with_its_folders};
pub use revision::{Commit, Revision};
pub use url::{
    Location, full_spellings, host_name, ignores_case, is_same_repository, repository_name, server,
    spellings, stem, unescaped,
};

/// What was pushed to. To a registry, a push has the tag as its ref and the digest's hex digits as
/// its commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Medium {
    #[default]
    Git,
    Registry,
}

impl Medium {
    /// What Flux fetches it from, for messages.
    pub fn server(self) -> &'static str {
        match self {
            Self::Git => "git server",
            Self::Registry => "registry",
        }
    }
}

/// A pushed ref.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ref {
    Branch(Box<str>),
    Tag(Box<str>),
    /// A name without `refs/`, which may be a branch or a tag.
    Short(Box<str>),
    /// A full name outside `refs/heads` and `refs/tags`.
    Other(Box<str>),
}

impl Ref {
    pub fn parse(name: &str) -> Self {
        let name = name.strip_suffix("^{}").unwrap_or(name);
        if let Some(branch) = name.strip_prefix("refs/heads/") {
            Self::Branch(branch.into())
        } else if let Some(tag) = name.strip_prefix("refs/tags/") {
            Self::Tag(tag.into())
        } else if name.starts_with("refs/") {
            Self::Other(name.into())
        } else {
            Self::Short(name.into())
        }
    }

    /// The name without its `refs/heads/` or `refs/tags/`.
    pub fn name(&self) -> &str {
        let (Self::Branch(name) | Self::Tag(name) | Self::Short(name) | Self::Other(name)) = self;
        name
    }
}

impl std::fmt::Display for Ref {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Branch(name) => write!(f, "refs/heads/{name}"),
            Self::Tag(name) => write!(f, "refs/tags/{name}"),
            Self::Short(name) | Self::Other(name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, word};

    #[test]
    fn a_ref_keeps_its_kind_and_name() {
        cases(|rng| {
            let name = word(rng, "abé/@:.-1");
            for (prefix, kind) in [
                ("refs/heads/", Ref::Branch as fn(_) -> _),
                ("refs/tags/", Ref::Tag),
                ("", Ref::Short),
            ] {
                let full = format!("{prefix}{name}");
                assert_eq!(Ref::parse(&full), kind(name.as_str().into()));
                assert_eq!(Ref::parse(&format!("{full}^{{}}")).to_string(), full);
            }
        });
        assert_eq!(
            Ref::parse("refs/pull/1/head"),
            Ref::Other("refs/pull/1/head".into())
        );
    }
}
