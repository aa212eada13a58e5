//! Commit ids, and the revision strings in which Flux reports them.

use super::Ref;
use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

/// A commit id in lower case, possibly abbreviated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Commit(ArcStr);

impl Commit {
    /// Git's own default abbreviation.
    const SHORTEST: usize = 7;

    pub fn parse(text: &str) -> Option<Self> {
        let valid = (Self::SHORTEST..=64).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        valid.then(|| Self(text.to_ascii_lowercase().into()))
    }

    /// Also as Flux and we print one: `main@sha1:5b0fbcd…`, `main@5b0fbcd`, `sha256:…`. And as git
    /// and the forges do: `commit 5b0fbcd`, or at the end of a URL.
    pub fn parse_printed(text: &str) -> Option<Self> {
        Self::parse(text.rsplit(['@', ':', ' ', '/']).next()?)
    }

    /// Git's "no object": the old side of a new ref, the new side of a deleted one.
    pub fn zero() -> Self {
        Self("0".repeat(40).into())
    }

    /// Whether it is a whole SHA-1 or SHA-256.
    pub fn is_whole(&self) -> bool {
        matches!(self.0.len(), 40 | 64)
    }

    pub fn is_zero(&self) -> bool {
        self.0.bytes().all(|byte| byte == b'0')
    }

    /// Whether both name one commit, allowing for abbreviation.
    pub fn is(&self, other: &Self) -> bool {
        self.0.starts_with(&*other.0) || other.0.starts_with(&*self.0)
    }

    pub fn short(&self) -> &str {
        &self.0[..Self::SHORTEST]
    }

    /// The abbreviation as a number: enough to tell apart the few commits remembered for one
    /// source.
    pub fn abbreviation(&self) -> u32 {
        u32::from_str_radix(self.short(), 16).unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A source's revision: `main@sha1:<hex>`, `sha1:<hex>`, or `main/<hex>` from Flux before 0.40.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision(ArcStr);

impl Revision {
    /// Read from the right, as a ref's name may hold `@` and `/` but never `:`.
    fn parts(&self) -> (&str, &str) {
        match self.0.rsplit_once(':') {
            Some((head, hex)) => (head.rsplit_once('@').map_or("", |(name, _)| name), hex),
            None => self.0.rsplit_once('/').unwrap_or(("", &self.0)),
        }
    }

    pub fn commit(&self) -> Option<Commit> {
        Commit::parse(self.parts().1)
    }

    /// Whether its commit begins with these digits.
    pub fn is_at(&self, commit: &Commit) -> bool {
        self.parts().1.starts_with(commit.as_str())
    }

    /// Only a git commit is. A SHA-256 may be an artifact's digest.
    pub fn is_sha1(&self) -> bool {
        self.parts().1.len() == 40
    }

    /// The name of the ref that it was taken from, if it has one.
    pub fn reference(&self) -> Option<&str> {
        Some(self.parts().0).filter(|name| !name.is_empty())
    }

    /// Whether this revision was taken from `reference`.
    pub fn names(&self, reference: &Ref) -> bool {
        Ref::parse(self.parts().0).name() == reference.name()
    }

    /// Whether `taken` is this revision, or the digest at its end.
    pub fn is_named_by(&self, taken: &Self) -> bool {
        match self.0.strip_suffix(&*taken.0) {
            Some(rest) => rest.is_empty() || (rest.ends_with('@') && !taken.0.contains('@')),
            None => false,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// For people: `main@5b0fbcd`.
    pub fn short(&self) -> String {
        match (self.parts().0, self.commit()) {
            ("", Some(commit)) => commit.short().to_owned(),
            (name, Some(commit)) => format!("{name}@{}", commit.short()),
            (_, None) => self.0.to_string(),
        }
    }
}

impl From<&str> for Revision {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, word};

    #[test]
    fn every_form_of_revision_gives_its_name_and_commit() {
        cases(|rng| {
            let name = word(rng, "ab@/é.1");
            let hex: String = (0..40).map(|_| rng.digit(16)).collect();
            for text in [
                format!("{name}@sha1:{hex}"),
                format!("refs/heads/{name}@sha1:{hex}"),
                format!("refs/tags/{name}^{{}}@sha1:{hex}"),
                format!("{name}/{hex}"),
            ] {
                let revision = Revision::from(&*text);
                assert_eq!(revision.commit(), Commit::parse(&hex), "{text}");
                assert!(revision.names(&Ref::parse(&name)), "{text}");
                assert!(!revision.names(&Ref::parse(&format!("x{name}"))), "{text}");
            }
            assert_eq!(Revision::from(&*format!("sha1:{hex}")).short(), hex[..7]);
        });
    }

    #[test]
    fn noise_is_shown_as_it_is() {
        cases(|rng| {
            let noise = word(rng, "é@:/z^{}");
            let revision = Revision::from(&*noise);
            assert_eq!(revision.commit(), None);
            assert_eq!(revision.short(), noise);
        });
    }

    #[test]
    fn abbreviations_and_capitals_name_the_same_commit() {
        let commit = |text| Commit::parse(text).unwrap();
        assert!(commit("ABCDEF1").is(&commit("abcdef1234")));
        assert!(!commit("abcdef12").is(&commit("abcdef13")));
        assert_eq!(
            [Commit::parse("abcdef"), Commit::parse("main-branch")],
            [None, None]
        );
    }
}
