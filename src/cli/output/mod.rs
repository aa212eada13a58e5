//! What people read about a push. Replies become rows here, and only [`Stream::print`] does I/O.

mod conclusion;
mod failures;
mod progress;
mod tally;
#[cfg(test)]
mod tests;

pub use conclusion::{conclusion, explain_warnings, headline, live, stand_in};
pub use progress::{Progress, Reader};

use crate::{
    api::{BLOCKED_REASONS, State, Target, without_temporary_paths},
    support::text,
};
use anstyle::{AnsiColor, Style};
use std::{
    env,
    io::{self, IsTerminal, Write},
};

/// How much is said.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// The last lines only.
    Quiet,
    /// What changed, what is slow and what failed: a few lines, whatever the repository's size.
    Normal,
    /// Every step.
    Verbose,
}

impl Detail {
    /// How many rows of one sort are printed.
    fn most(self) -> usize {
        match self {
            Self::Quiet | Self::Normal => 5,
            Self::Verbose => usize::MAX,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Good,
    Doubtful,
    Bad,
}

/// One line of output.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    tone: Tone,
    text: String,
}

impl Row {
    /// Whatever `text` holds, the row is one harmless line.
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        let text = text::printable(&without_temporary_paths(text.as_ref())).into_owned();
        Self { tone, text }
    }

    fn coloured(&self) -> String {
        let style = match self.tone {
            Tone::Plain => Style::new(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Doubtful => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        };
        format!("{style}{}{style:#}", self.text)
    }
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn print(self, rows: &[Row]) {
        match self {
            Self::Stdout => print_to(io::stdout(), rows),
            Self::Stderr => print_to(io::stderr(), rows),
        }
    }
}

/// A reader who has left is no error.
fn print_to(mut stream: impl Write + IsTerminal, rows: &[Row]) {
    let is_declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
    let has_colour = stream.is_terminal() && !is_declined && !is_dumb;
    for row in rows {
        if has_colour {
            _ = writeln!(stream, "{}", row.coloured());
        } else {
            _ = writeln!(stream, "{}", row.text);
        }
    }
}

fn has_reason(target: &Target, reasons: &[&str]) -> bool {
    let why = target.why.as_ref();
    why.is_some_and(|why| reasons.contains(&&*why.reason))
}

/// It only waits for another object, or has failed with it.
fn is_blocked(target: &Target) -> bool {
    if target.state == State::Failed {
        target.blocked
    } else {
        has_reason(target, &BLOCKED_REASONS)
    }
}

/// It is done, and this revision is known to have changed it.
fn is_change(target: &Target) -> bool {
    target.state == State::Applied && target.changed == Some(true)
}

fn is_removed(target: &Target) -> bool {
    target.state == State::Applied && has_reason(target, &["Removed"])
}

/// `Kustomization apps/web applied main@5b0fbcd (changed)`.
fn describe(target: &Target) -> String {
    if is_removed(target) {
        format!("{} removed", target.title())
    } else if is_change(target) {
        format!("{target} (changed)")
    } else {
        target.to_string()
    }
}
