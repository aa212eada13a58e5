//! The parameters of the overview and of `/api/pushes`.

use crate::{
    git::{Commit, Location, Revision, repository_name},
    sinks::history::Entry,
    support::{limits, text},
};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use std::collections::BTreeSet;
use wildmatch::WildMatch;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-');

#[derive(Debug, Default)]
pub struct Query {
    repository: Option<WildMatch>,
    commit: Option<Commit>,
    /// The page does not reload by itself.
    pub paused: bool,
}

impl Query {
    /// An error names the parameter.
    pub fn parse(text: Option<&str>) -> Result<Self, String> {
        let url = format!("http://localhost/?{}", text.unwrap_or_default());
        let url = Url::parse(&url).map_err(|error| format!("cannot read the query: {error}"))?;
        let mut query = Self::default();
        let mut seen = BTreeSet::new();
        for (name, value) in url.query_pairs() {
            query.set(&name, value.trim())?;
            if !seen.insert(name.clone()) {
                return Err(format!("`{name}` is given twice"));
            }
        }
        Ok(query)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let shown = text::clip(value, 80);
        match name {
            // A form sends its empty fields too.
            "repository" | "commit" if value.is_empty() => {}
            "repository" if value.len() > limits::FIELD => {
                return Err(format!(
                    "`repository` is longer than {} bytes",
                    limits::FIELD
                ));
            }
            "repository" => {
                let location = Location::parse(value);
                let name = location.as_ref().map_or(value, Location::name);
                self.repository = Some(WildMatch::new_case_insensitive(repository_name(name)));
            }
            "commit" => match Commit::parse(value) {
                Some(commit) => self.commit = Some(commit),
                None => {
                    return Err(format!(
                        "`commit` must be 7 to 64 hex digits, not {shown:?}"
                    ));
                }
            },
            "refresh" if value == "off" => self.paused = true,
            "refresh" => return Err(format!("`refresh` can only be \"off\", not {shown:?}")),
            _ => {
                let name = text::clip(name, 80);
                return Err(format!(
                    "unknown parameter {name:?}: the filters are `repository` and `commit`"
                ));
            }
        }
        Ok(())
    }

    pub fn is_filter(&self) -> bool {
        self.repository.is_some() || self.commit.is_some()
    }

    pub fn has_repository(&self, name: &str) -> bool {
        let pattern = self.repository.as_ref();
        pattern.is_none_or(|pattern| pattern.matches(name))
    }

    /// Whether one of these is the commit that is asked for, if one is.
    pub fn has_commit(&self, mut commits: impl Iterator<Item = Commit>) -> bool {
        let wanted = self.commit.as_ref();
        wanted.is_none_or(|wanted| commits.any(|commit| commit.is(wanted)))
    }

    /// A push is about the commit that it names, and about the one that it ended with.
    pub fn has(&self, Entry { call, report }: &Entry) -> bool {
        let named = call.commit.as_deref().and_then(Commit::parse);
        let ended_with = report.revision.as_ref().and_then(Revision::commit);
        self.has_repository(&report.repository)
            && self.has_commit(named.into_iter().chain(ended_with))
    }

    fn repository(&self) -> Option<String> {
        self.repository.as_ref().map(WildMatch::pattern)
    }

    /// The filters as the end of a link; empty if there is none.
    pub fn filters(&self) -> String {
        let mut pairs = Vec::new();
        if let Some(repository) = self.repository() {
            pairs.push(format!("repository={}", escape(&repository)));
        }
        if let Some(commit) = &self.commit {
            pairs.push(format!("commit={}", commit.as_str()));
        }
        if pairs.is_empty() {
            return String::new();
        }
        format!("?{}", pairs.join("&"))
    }

    pub fn paused_link(&self) -> String {
        let joint = if self.is_filter() { '&' } else { '?' };
        format!("./{}{joint}refresh=off", self.filters())
    }

    /// `root` is the way to the overview.
    pub fn form(&self, root: &str) -> Markup {
        html! {
            form action=(root) role="search" {
                input type="search" name="repository" value=[self.repository()]
                    aria-label="Repository" placeholder="Repository, such as team/*";
                input type="search" name="commit" value=[self.commit.as_ref().map(Commit::as_str)]
                    aria-label="Commit" placeholder="Commit";
                @if self.paused { input type="hidden" name="refresh" value="off"; }
                button { "Filter" }
                @if self.is_filter() { a href=(root) { "Show all" } }
            }
        }
    }
}

/// A parameter's value, as it stands in a link.
pub fn escape(value: &str) -> String {
    utf8_percent_encode(value, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Query {
        Query::parse(Some(text)).unwrap()
    }

    #[test]
    fn a_repository_is_a_name_a_pattern_or_a_url() {
        for value in [
            "team%2Fapp",
            "+Team/App.git",
            "team/*",
            "git@git.test:team/app.git",
            "oci://registry.test/team/app",
        ] {
            let query = parse(&format!("repository={value}&commit="));
            assert!(query.has_repository("team/app"), "{value}");
            assert!(!query.has_repository("other/team/app"), "{value}");
        }
    }

    #[test]
    fn a_link_keeps_the_filters() {
        let query = parse("commit=ABCDEF1&repository=a%26b/*");
        assert_eq!(
            query.paused_link(),
            "./?repository=a%26b/%2A&commit=abcdef1&refresh=off"
        );
    }

    #[test]
    fn an_error_names_the_parameter() {
        let long = format!("repository={}", "a".repeat(limits::FIELD + 1));
        for (text, why) in [
            ("repo=app", "unknown parameter \"repo\""),
            (
                "commit=main",
                "`commit` must be 7 to 64 hex digits, not \"main\"",
            ),
            ("commit=&commit=", "`commit` is given twice"),
            ("refresh=5", "`refresh` can only be"),
            (&long, "`repository` is longer"),
        ] {
            let error = Query::parse(Some(text)).unwrap_err();
            assert!(error.starts_with(why), "{error}");
        }
    }
}
