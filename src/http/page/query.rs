//! The parameters of the pages and of `/api/pushes`.

use crate::{
    git::{self, Commit, Location, Revision, repository_name},
    sinks::history::Entry,
    support::{limits, text},
};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use std::collections::BTreeSet;
use wildmatch::WildMatch;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-');
const FILTERS: [&str; 2] = ["repository", "commit"];

#[derive(Clone, Debug, Default)]
pub struct Query {
    repository: Option<Repository>,
    pub commit: Option<Commit>,
    /// On the page of a commit that Flux skipped: the one that contains it.
    pub contained_in: Option<Commit>,
    /// The page does not update itself.
    pub paused: bool,
    /// The first thing that is wrong. It names the parameter.
    pub error: Option<String>,
    /// For the form.
    typed_repository: String,
    typed_commit: String,
}

#[derive(Clone, Debug)]
struct Repository {
    name: String,
    pattern: WildMatch,
}

impl Repository {
    fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            pattern: WildMatch::new_case_insensitive(name),
        }
    }
}

impl Query {
    pub fn parse(text: Option<&str>) -> Self {
        let mut query = Self::default();
        let mut seen = BTreeSet::new();
        let url = Url::parse(&format!("http://localhost/?{}", text.unwrap_or_default()));
        for (name, value) in url.iter().flat_map(Url::query_pairs) {
            let result = if FILTERS.contains(&&*name) && !seen.insert(name.clone()) {
                Err(format!("`{name}` is given twice"))
            } else {
                query.set(&name, value.trim())
            };
            query.error = query.error.or(result.err());
        }
        query
    }

    pub fn of_commit(commit: &Commit) -> Self {
        Self {
            commit: Some(commit.clone()),
            ..Self::default()
        }
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let shown = text::clip(value, 80);
        match name {
            // A form sends its empty fields too.
            "repository" | "commit" if value.is_empty() => {}
            "repository" | "commit" if value.len() > limits::FIELD => {
                return Err(format!("`{name}` is longer than {} bytes", limits::FIELD));
            }
            "repository" => {
                let location = Location::parse(value);
                let name = repository_name(location.as_ref().map_or(value, Location::name));
                // A URL may hold a password.
                self.typed_repository = name.to_owned();
                self.repository = Some(Repository::new(name));
            }
            "commit" => {
                self.typed_commit = value.to_owned();
                self.commit = Commit::parse_printed(value);
                if self.commit.is_none() {
                    return Err(format!(
                        "`commit` must be 7 to 64 hex digits, not {shown:?}"
                    ));
                }
            }
            "in" => self.contained_in = Commit::parse(value),
            "refresh" if value == "off" => self.paused = true,
            "refresh" => return Err(format!("`refresh` can only be \"off\", not {shown:?}")),
            // Mail and chat programs add their own, but a misspelt filter must not show everything.
            _ if FILTERS.iter().any(|filter| is_meant_as(name, filter)) => {
                return Err(format!(
                    "unknown parameter {name:?}: the filters are `repository` and `commit`"
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// People type a part of a name, or a commit into the first field. So if no repository
    /// `is_found` by what they typed, it is taken as that.
    pub fn widened(mut self, is_found: impl Fn(&Self) -> bool) -> Self {
        let Some(name) = self.repository.as_ref().map(|it| it.name.clone()) else {
            return self;
        };
        if is_found(&self) {
            return self;
        }
        self.repository = Some(Repository::new(&format!("*{name}*")));
        if let Some(commit) = Commit::parse_printed(&name)
            && self.commit.is_none()
            && !is_found(&self)
        {
            self.repository = None;
            self.commit = Some(commit);
        }
        self
    }

    pub fn is_filter(&self) -> bool {
        self.repository.is_some() || self.commit.is_some()
    }

    pub fn has_repository(&self, name: &str) -> bool {
        self.repository.as_ref().is_none_or(|wanted| {
            wanted.pattern.matches(name) || git::is_same_repository(&wanted.name, name, true)
        })
    }

    /// A push is about the commit that it names, and about the one that it ended with.
    pub fn has(&self, Entry { call, report }: &Entry) -> bool {
        let named = call.commit.as_deref().and_then(Commit::parse);
        let ended_with = report.revision.as_ref().and_then(Revision::commit);
        let mut commits = named.into_iter().chain(ended_with);
        let wanted = self.commit.as_ref();
        self.has_repository(&report.repository)
            && wanted.is_none_or(|wanted| commits.any(|commit| commit.is(wanted)))
    }

    /// For the overview's tab.
    pub fn title(&self) -> Option<String> {
        let typed = format!("{} {}", self.typed_repository, self.typed_commit);
        let title = text::clip(typed.trim(), 80).into_owned();
        self.is_filter().then_some(title)
    }

    fn pairs(&self) -> Vec<String> {
        let mut pairs = Vec::new();
        if let Some(repository) = &self.repository {
            pairs.push(format!("repository={}", escape(&repository.name)));
        }
        if let Some(commit) = &self.commit {
            pairs.push(format!("commit={}", commit.as_str()));
        }
        if let Some(commit) = &self.contained_in {
            pairs.push(format!("in={}", commit.as_str()));
        }
        pairs
    }

    /// The filters as the end of a link; empty if there is none.
    pub fn filters(&self) -> String {
        if self.is_filter() {
            format!("?{}", self.pairs().join("&"))
        } else {
            String::new()
        }
    }

    pub fn paused_link(&self) -> String {
        let mut pairs = self.pairs();
        pairs.push("refresh=off".into());
        format!("?{}", pairs.join("&"))
    }

    /// `root` is the way to the overview.
    pub fn form(&self, root: &str) -> Markup {
        let root = format!("./{root}");
        html! {
            form action=(root) role="search" {
                input type="search" name="repository" value=(self.typed_repository)
                    aria-label="Repository" placeholder="Repository, or a part of its name";
                input type="search" name="commit" value=(self.typed_commit)
                    aria-label="Commit" placeholder="Commit";
                @if self.paused { input type="hidden" name="refresh" value="off"; }
                button { "Filter" }
                @if self.is_filter() || self.error.is_some() { a href=(root) { "Show all" } }
            }
        }
    }
}

fn is_meant_as(name: &str, filter: &str) -> bool {
    if !(4..=filter.len() + 2).contains(&name.len()) {
        return false;
    }
    let name = name.to_ascii_lowercase();
    filter.starts_with(&name) || strsim::osa_distance(&name, filter) <= 1
}

/// A parameter's value, as it stands in a link.
pub fn escape(value: &str) -> String {
    utf8_percent_encode(value, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Query {
        let query = Query::parse(Some(text));
        assert_eq!(query.error, None, "{text}");
        query
    }

    #[test]
    fn a_repository_is_a_name_a_pattern_or_a_url() {
        for value in [
            "team%2Fapp",
            "+Team/App.git",
            "team/*",
            "git@git.test:team/app.git",
            "https://git.test/scm/team/app",
            "oci://registry.test/team/app",
        ] {
            let query = parse(&format!("repository={value}&commit="));
            assert!(query.has_repository("team/app"), "{value}");
            assert!(!query.has_repository("other/team/app"), "{value}");
        }
    }

    #[test]
    fn a_commit_is_taken_as_it_is_printed_and_other_programs_parameters_are_passed_over() {
        for value in [
            "b50706b",
            "main@b50706b",
            "fix/a@b@sha1:B50706B",
            "commit+b50706b",
            "https://git.test/app/commit/b50706b",
        ] {
            let query = parse(&format!(
                "commit={value}&utm_source=a&utm_source=b&comment=c"
            ));
            assert_eq!(query.commit, Commit::parse("b50706b"), "{value}");
        }
    }

    #[test]
    fn what_names_no_repository_is_taken_as_a_part_of_a_name_or_as_a_commit() {
        let names = ["app", "team/app", "team/platform"];
        let filters = |typed: &str| {
            let is_found = |query: &Query| names.iter().any(|name| query.has_repository(name));
            parse(&format!("repository={typed}"))
                .widened(is_found)
                .filters()
        };
        assert_eq!(filters("app"), "?repository=app");
        assert_eq!(filters("platform"), "?repository=%2Aplatform%2A");
        assert_eq!(filters("main@b50706b"), "?commit=b50706b");
    }

    #[test]
    fn a_link_keeps_the_filters() {
        let query = parse("commit=ABCDEF1&repository=a%26b/*");
        assert_eq!(
            query.paused_link(),
            "?repository=a%26b/%2A&commit=abcdef1&refresh=off"
        );
    }

    #[test]
    fn an_error_names_the_parameter() {
        let long = format!("repository={}", "a".repeat(limits::FIELD + 1));
        for (text, why) in [
            ("repo=app", "unknown parameter \"repo\""),
            ("Comit=abcdef1", "unknown parameter \"Comit\""),
            (
                "commit=main",
                "`commit` must be 7 to 64 hex digits, not \"main\"",
            ),
            ("commit=&commit=", "`commit` is given twice"),
            ("refresh=5", "`refresh` can only be"),
            (&long, "`repository` is longer"),
        ] {
            let error = Query::parse(Some(text)).error.unwrap();
            assert!(error.starts_with(why), "{error}");
        }
    }
}
