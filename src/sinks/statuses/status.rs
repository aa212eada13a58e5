//! What we want a commit to show, and when that replaces what the forge shows.

use crate::{
    git::{Commit, Revision},
    support::text,
};
use std::{cmp::Ordering, collections::BTreeSet};

/// How the description of an inherited status begins. Any process can tell such a status by it.
const SUPERSEDED: &str = "superseded by ";
/// The same for a commit that Flux has failed to fetch.
const UNFETCHED: &str = "not fetched";
/// The warning on a success that one of the repository's sources has no part in.
pub const NOT_FETCHED: &str = "NotFetched";
/// The detail of a success that is known to have changed no object.
pub const NOTHING_CHANGED: &str = "nothing changed";
/// Details kept when several sources make one status. No forge has room for more.
const DETAILS: usize = 8;

/// When several sources have one commit, the greatest of their states is the commit's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Neither live nor broken, as when everything is suspended.
    NotDeployed,
    Success,
    Pending,
    Failure,
}

/// Whose rollout a status tells of. A verdict never replaces one with a greater basis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// None: Flux has failed to fetch the commit.
    Unfetched,
    /// That of the commit that replaced this one.
    Inherited,
    Own,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub state: State,
    pub basis: Basis,
    /// Holds nothing from the cluster: `applied in 1.2 s`.
    pub summary: String,
    pub elapsed_ms: Option<u64>,
    /// The reasons alone, which hold nothing from the cluster either.
    pub warnings: BTreeSet<String>,
    /// Names and errors from the cluster.
    pub details: Vec<String>,
    /// It replaces no other verdict, as a failure that may be older than the commit must not.
    pub is_presumed: bool,
    /// For a commit that Flux skipped, and that no record has: the one whose verdict this is.
    pub contained_in: Option<Commit>,
}

/// What we had wanted for the commit before this status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    /// Nothing, and the rollout was over before this process began.
    Found,
    /// Nothing, or only `pending`.
    First,
    /// Another verdict.
    Revised,
}

/// A status as a forge shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub name: String,
    pub state: State,
    pub description: String,
    /// GitLab keeps each status in one of the commit's pipelines, which is for one branch or tag.
    pub pipeline: Option<u64>,
    pub reference: Option<String>,
}

impl Status {
    pub fn new(state: State, summary: impl Into<String>) -> Self {
        Self {
            state,
            basis: Basis::Own,
            summary: summary.into(),
            elapsed_ms: None,
            warnings: BTreeSet::new(),
            details: Vec::new(),
            is_presumed: false,
            contained_in: None,
        }
    }

    pub fn pending() -> Self {
        Self::new(State::Pending, "Flux is deploying this commit")
    }

    pub fn unfetched() -> Self {
        Self {
            basis: Basis::Unfetched,
            ..Self::new(State::Failure, UNFETCHED)
        }
    }

    /// This verdict on `revision`, as that of a commit which `revision` replaced.
    pub fn inherited_from(&self, revision: &Revision) -> Self {
        if self.basis == Basis::Inherited {
            return self.clone();
        }
        let fate = match self.state {
            State::Success => "was applied",
            State::Failure => "failed",
            State::Pending | State::NotDeployed => "was not deployed",
        };
        Self {
            basis: Basis::Inherited,
            summary: format!("{SUPERSEDED}{}, which {fate}", revision.short()),
            ..self.clone()
        }
    }

    /// The one status of a commit that several sources have.
    pub fn combine(statuses: &[&Self]) -> Option<Self> {
        let rank = |status: &Self| {
            let explains = status.state == State::Pending && !status.details.is_empty();
            (status.state, explains, status.basis, status.elapsed_ms)
        };
        let deciding = statuses.iter().max_by_key(|status| rank(status))?;
        let mut combined = Self::clone(deciding);
        for status in statuses {
            if status.state != combined.state {
                continue;
            }
            combined.warnings.extend(status.warnings.iter().cloned());
            for detail in &status.details {
                combined.add_detail(detail);
            }
        }

        let is_unchanged = |detail: &String| detail == NOTHING_CHANGED;
        let may_have_changed = |status: &&Self| {
            status.state == State::Success && !status.details.iter().any(is_unchanged)
        };
        if statuses.iter().any(may_have_changed) {
            combined.details.retain(|detail| !is_unchanged(detail));
        }
        Some(combined)
    }

    /// Whether the commit is to stay red, whatever a later one does.
    pub fn is_lasting_failure(&self) -> bool {
        self.state == State::Failure && self.basis != Basis::Unfetched
    }

    /// Whether it says no more than an earlier verdict, as when a commit is announced again.
    pub fn repeats(&self, earlier: &Self) -> bool {
        // Only the first success knows what the commit changed.
        let is_same_story = self.state == State::Success || self.details == earlier.details;
        self.state == earlier.state
            && self.basis == earlier.basis
            && self.warnings == earlier.warnings
            && is_same_story
    }

    pub fn add_detail(&mut self, detail: &str) {
        let is_new = self.details.iter().all(|known| known != detail);
        if is_new && self.details.len() < DETAILS {
            self.details.push(detail.to_owned());
        }
    }

    pub fn without_details(&self) -> Self {
        if self.state == State::Pending {
            return Self::pending();
        }
        Self {
            details: Vec::new(),
            ..self.clone()
        }
    }

    /// One line of at most `longest` characters.
    pub fn description(&self, longest: usize) -> String {
        let mut line = self.summary.clone();
        if !self.warnings.is_empty() {
            let warnings = Vec::from_iter(self.warnings.iter().map(String::as_str));
            line += &format!(" (warning: {})", warnings.join(", "));
        }
        if !self.details.is_empty() {
            line += &format!(": {}", self.details.join("; "));
        }
        // GitHub refuses a character of four bytes, and so does a Gitea on MySQL's `utf8`.
        let line = text::printable(&line).replace(|c: char| c.len_utf8() == 4, "?");
        let line = Vec::from_iter(line.split_whitespace()).join(" ");
        text::shorten(&line, longest)
    }

    /// Whether to write this status, with this `description`, over the one that the forge shows.
    ///
    /// Other replicas write too, and nothing locks. They agree in the end because each has a last
    /// word to say, and none of them answers another's write.
    pub fn replaces(&self, shown: &Shown, description: &str, occasion: Occasion) -> bool {
        if self.state == State::Pending {
            let has_news = !self.details.is_empty() && description != shown.description;
            return shown.state == State::Pending && has_news;
        }
        if shown.state == State::Pending {
            return true;
        }
        match self.basis.cmp(&shown.basis()) {
            _ if self.is_presumed => false,
            // Another process knows why that source lacks the commit.
            _ if shown.basis() == Basis::Unfetched && self.warnings.contains(NOT_FETCHED) => false,
            Ordering::Less => false,
            Ordering::Greater => true,
            Ordering::Equal if self.state != shown.state => true,
            // Replicas measure different times, which is no reason to write the verdict twice.
            Ordering::Equal => occasion == Occasion::Revised && description != shown.description,
        }
    }
}

impl Shown {
    fn basis(&self) -> Basis {
        if self.description.starts_with(SUPERSEDED) {
            Basis::Inherited
        } else if self.description.starts_with(UNFETCHED) {
            Basis::Unfetched
        } else {
            Basis::Own
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, word};

    fn applied(summary: &str, details: &[&str]) -> Status {
        Status {
            details: details.iter().map(ToString::to_string).collect(),
            ..Status::new(State::Success, summary)
        }
    }

    fn replaces(new: &Status, old: &Status, occasion: Occasion) -> bool {
        let shown = Shown {
            name: "fluxhook".into(),
            state: old.state,
            description: old.description(140),
            pipeline: None,
            reference: None,
        };
        new.replaces(&shown, &new.description(140), occasion)
    }

    #[test]
    fn pending_replaces_nothing_and_every_verdict_replaces_pending() {
        let pending = Status::pending();
        assert!(!replaces(&pending, &pending, Occasion::First));
        for state in [State::Success, State::Failure, State::NotDeployed] {
            let own = Status::new(state, "over");
            let inherited = own.inherited_from(&"main@sha1:abcdef1".into());
            for verdict in [own, inherited] {
                assert!(!replaces(&pending, &verdict, Occasion::Revised));
                assert!(replaces(&verdict, &pending, Occasion::Found));
            }
        }
    }

    #[test]
    fn a_verdict_that_another_replica_wrote_is_left_until_ours_is_revised() {
        let theirs = applied("applied in 1.0 s", &[]);
        let ours = applied("applied in 1.1 s", &[]);
        assert!(!replaces(&ours, &theirs, Occasion::First));
        assert!(!replaces(&ours, &theirs, Occasion::Found));
        assert!(replaces(&ours, &theirs, Occasion::Revised));
        assert!(!replaces(&ours, &ours, Occasion::Revised));
    }

    #[test]
    fn a_failure_that_was_mended_while_we_were_down_is_replaced() {
        let failed = Status::new(State::Failure, "failed");
        assert!(replaces(&applied("applied", &[]), &failed, Occasion::Found));
    }

    #[test]
    fn a_commits_own_verdict_outranks_an_inherited_one() {
        let later = Revision::from("main@sha1:abcdef1");
        let own = applied("applied", &[]);
        let mended = own.inherited_from(&later);
        let failed = Status::new(State::Failure, "failed").inherited_from(&later);
        assert!(!replaces(&failed, &own, Occasion::Revised));
        assert!(replaces(&own, &mended, Occasion::First));
        assert!(replaces(&mended, &failed, Occasion::First));
    }

    #[test]
    fn several_successes_give_the_longest_time_and_every_change() {
        let quick = applied("applied in 1.0 s", &["changed A"]);
        let idle = applied("applied in 0.1 s", &[NOTHING_CHANGED]);
        let slow = Status {
            elapsed_ms: Some(9000),
            ..applied("applied in 9.0 s", &["changed B"])
        };
        let describe = |all: &[&Status]| Status::combine(all).unwrap().description(140);
        assert_eq!(
            describe(&[&quick, &slow, &idle]),
            "applied in 9.0 s: changed B; changed A"
        );
        assert_eq!(
            describe(&[&idle, &idle]),
            "applied in 0.1 s: nothing changed"
        );
    }

    #[test]
    fn a_description_is_one_line_that_the_forge_takes() {
        cases(|rng| {
            let noise = word(rng, "aé🐛\n\u{1b}\u{202e} ").repeat(rng.usize(..100));
            let description = applied("applied", &[&noise]).description(140);
            assert!(description.chars().count() <= 140, "{description}");
            assert!(!description.contains(text::is_control), "{description}");
            assert!(!description.contains('🐛'), "{description}");
        });
    }
}
