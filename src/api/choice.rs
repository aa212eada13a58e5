//! What a notice may say about which objects decide its outcome.

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};
use strum::{Display, EnumString};
use wildmatch::WildMatch;

/// What becomes of an object that was failing before the push, and is not seen to change.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum OldFailures {
    /// It fails the push.
    #[default]
    Fail,
    /// It is a warning, and is not waited for.
    Warn,
}

impl OldFailures {
    /// With an error for people.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        text.parse().map_err(|_| "expected fail or warn")
    }
}

/// One entry of `only`: `NAME`, `NAMESPACE/NAME` or `KIND/NAMESPACE/NAME`, with `*`. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Only(ArcStr);

/// An entry made ready for matching. It is several times the size of its text, so none is kept.
pub struct Matcher {
    kind: WildMatch,
    namespace: WildMatch,
    name: WildMatch,
}

impl Matcher {
    pub fn matches(&self, kind: &str, namespace: &str, name: &str) -> bool {
        self.name.matches(name) && self.namespace.matches(namespace) && self.kind.matches(kind)
    }
}

impl Only {
    /// The kind, the namespace and the name.
    pub fn parts(&self) -> (&str, &str, &str) {
        let mut parts = self.0.rsplit('/');
        let mut next = || parts.next().unwrap_or("*");
        let (name, namespace, kind) = (next(), next(), next());
        (kind, namespace, name)
    }

    pub fn matcher(&self) -> Matcher {
        let (kind, namespace, name) = self.parts();
        Matcher {
            kind: WildMatch::new_case_insensitive(kind),
            namespace: WildMatch::new(namespace),
            name: WildMatch::new(name),
        }
    }

    /// Letter case does not count in a kind.
    pub fn matches_kind(&self, kind: &str) -> bool {
        self.matcher().kind.matches(kind)
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.contains('*')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Only {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let shown = crate::support::text::clip(text, 100);
        let wrong = |problem: &str| format!("{shown:?} {problem}");
        // As we print an object: `HelmRelease apps/web`.
        let text = match text.split_once(' ') {
            Some((kind, rest)) if rest.contains('/') => &format!("{kind}/{rest}"),
            _ => text,
        };
        let (kind, namespace, name) = match *text.split('/').collect::<Vec<_>>() {
            [name] => ("*", "*", name),
            [namespace, name] => ("*", namespace, name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => return Err(wrong("is not NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME")),
        };
        if [kind, namespace, name].contains(&"") {
            return Err(wrong("is not NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME"));
        }
        let fits = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.' | '*');
        if !namespace.chars().chain(name.chars()).all(fits) {
            return Err(wrong(
                "can match nothing: names have lower-case letters, digits, `-` and `.`",
            ));
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Only {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_names_as_much_as_it_has_parts() {
        for (text, matches) in [
            ("web", true),
            ("we", false),
            ("w*", true),
            ("apps/web", true),
            ("other/web", false),
            ("helmrelease/apps/*", true),
            ("HelmRelease apps/web", true),
            ("Kustomization/*/web", false),
        ] {
            let only: Only = text.parse().unwrap();
            assert_eq!(
                only.matcher().matches("HelmRelease", "apps", "web"),
                matches,
                "{text}"
            );
        }
    }

    #[test]
    fn a_wrong_selector_is_named() {
        for text in ["", "a//b", "a/b/c/d", "apps/", "HelmRelease/web", "a,b"] {
            let error = text.parse::<Only>().unwrap_err();
            assert!(error.starts_with(&format!("{text:?} ")), "{error}");
        }
    }
}
