//! A reply and its targets in words, each as one line for people.

use super::{Outcome, Reply, State, Target, Word, seconds};
use std::fmt;

impl Target {
    /// `Kustomization apps/web`.
    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }

    /// Whether it is a workload that has not failed yet, and whose pods say why they do not run.
    pub fn is_not_running(&self) -> bool {
        self.cause.is_some() && self.state == State::Checking
    }
}

/// `Kustomization apps/web failed at main@5b0fbcd: why`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_not_running() {
            write!(f, "{} is not running", self.title())?;
        } else {
            write!(f, "{} {}", self.title(), self.state)?;
        }
        if let Some(revision) = &self.revision {
            match self.state {
                Word::Known(State::Fetched | State::Applied) => write!(f, " {}", revision.short())?,
                _ => write!(f, " at {}", revision.short())?,
            }
        }
        if let Some(why) = &self.why {
            write!(f, ": {}", why.message)?;
        }
        Ok(())
    }
}

impl Reply {
    /// `applied main@5b0fbcd in 0.6 s`.
    pub fn summary(&self) -> String {
        let outcome = &self.outcome;
        let revision = match &self.revision {
            Some(revision) => format!(" {}", revision.short()),
            None => String::new(),
        };
        let time = |joint: &str| match self.elapsed_ms {
            Some(elapsed) => format!(" {joint} {}", seconds(elapsed)),
            None => String::new(),
        };
        let why = match &self.why {
            Some(why) => format!(": {}", why.message),
            None => String::new(),
        };
        match outcome {
            Word::Known(Outcome::Accepted) => format!("accepted: asking {}", self.asked()),
            Word::Known(Outcome::DryRun) => format!("dry run: would ask {}", self.asked()),
            Word::Known(Outcome::Applied) => format!("applied{revision}{}", time("in")),
            Word::Known(Outcome::Superseded) => {
                format!("superseded by{revision}, applied{}", time("in"))
            }
            Word::Known(Outcome::Failed | Outcome::Timeout) => {
                format!("{outcome}{}{why}", time("after"))
            }
            _ => format!("{outcome}{why}"),
        }
    }

    /// `GitRepository apps/web and 2 more`.
    fn asked(&self) -> String {
        let mut asked = self.targets.iter().filter(|t| t.state != State::Skipped);
        let Some(first) = asked.next() else {
            return match &self.why {
                Some(why) => format!("nothing ({})", why.message),
                None => "nothing".to_owned(),
            };
        };
        let first = first.title();
        let more = asked.count();
        // Skipped targets are the first to be omitted: if one is listed, all that were asked are.
        let lists_skipped = more + 1 < self.targets.len();
        if self.omitted > 0 && !lists_skipped {
            let most = more.saturating_add(self.omitted);
            format!("{first} and up to {most} more")
        } else if more > 0 {
            format!("{first} and {more} more")
        } else {
            first
        }
    }
}
