//! The failed targets of a reply, sorted into those to name and those to count.

use super::{Detail, Row, Tone, has_reason, is_blocked};
use crate::{
    api::{Counts, State, Target, Why, Word, without_temporary_paths},
    git::Revision,
    support::text,
};

/// Characters of an old failure's message: enough to recognise what is not the reader's doing.
const OLD_MESSAGE: usize = 120;
/// The reasons whose messages say what to do.
const WITH_ADVICE: [&str; 2] = ["Suspended", "ChartVersionUnchanged"];

pub struct Failures<'a> {
    /// What failed by itself, new failures first.
    causes: Vec<&'a Target>,
    /// Those that failed only with another object.
    blocked: Vec<&'a Target>,
    /// These two include the targets that the bridge counted and did not list.
    pub cause_count: usize,
    pub blocked_count: usize,
    /// The reason for the whole outcome is that of one of `causes`.
    pub has_the_reason: bool,
}

impl<'a> Failures<'a> {
    /// `why` is the reason for the whole outcome.
    pub fn new(targets: &'a [Target], counts: &Counts, why: Option<&Why>) -> Self {
        let is_blamed = |target: &Target| why.is_some_and(|why| blames(why, target));
        let failed = targets
            .iter()
            .filter(|target| target.state == State::Failed);
        // What is blocked and blamed all the same waits for something that is no target.
        let (mut causes, blocked): (Vec<_>, Vec<_>) =
            failed.partition(|target| !is_blocked(target) || is_blamed(target));
        causes.sort_by_key(|target| (target.failed_before, !is_blamed(target)));
        let counted = counts.get(&Word::Known(State::Failed)).copied();
        let failed_count = counted.unwrap_or(0).max(causes.len() + blocked.len());
        // The bridge cuts causes last. So if it lists anything else, it has listed them all.
        let cause_count = if causes.len() < targets.len() {
            causes.len()
        } else {
            failed_count
        };
        Self {
            cause_count,
            blocked_count: failed_count - cause_count,
            has_the_reason: causes.iter().any(|target| is_blamed(target)),
            causes,
            blocked,
        }
    }

    pub fn first(&self) -> Option<&Target> {
        self.causes.first().copied()
    }

    /// Whether the revision is known to have changed one of the causes.
    pub fn has_change(&self) -> bool {
        self.causes.iter().any(|it| it.changed == Some(true))
    }

    /// Whether some cause is a real failure, and not an edit whose message says what to do.
    pub fn needs_advice(&self) -> bool {
        let says_it = |target: &&Target| has_reason(target, &WITH_ADVICE);
        !self.causes.iter().all(says_it)
    }

    /// `revision` is the one that the reply is about.
    pub fn rows(&self, revision: Option<&Revision>, detail: Detail) -> Vec<Row> {
        let row = |target: &&Target| row(target, revision, detail);
        let named = self.causes.iter().take(detail.most());
        let mut rows: Vec<Row> = named.map(row).collect();
        let unnamed = self.cause_count - rows.len();
        if unnamed > 0 {
            rows.push(Row::new(Tone::Bad, format!("  and {unnamed} more failed")));
        }
        if detail == Detail::Verbose {
            rows.extend(self.blocked.iter().map(row));
        }
        rows
    }
}

/// Whether the reason for a whole outcome is this target's.
pub fn blames(why: &Why, target: &Target) -> bool {
    let Some(own) = &target.why else {
        return false;
    };
    let rest = why.message.strip_prefix(&target.title());
    own.reason == why.reason && rest.is_some_and(|rest| rest.starts_with([' ', ':']))
}

fn row(target: &Target, revision: Option<&Revision>, detail: Detail) -> Row {
    let since = target.failing_since.as_ref();
    let since = match since.filter(|since| Some(*since) != revision) {
        Some(since) => format!(" since {}", since.short()),
        None => String::new(),
    };
    if !target.failed_before && since.is_empty() {
        return Row::new(Tone::Bad, format!("  {target}"));
    }
    if !target.failed_before {
        return Row::new(Tone::Bad, format!("  {target} (failing{since})"));
    }
    let message = target.why.as_ref().map_or("", |why| &why.message);
    let mut message = without_temporary_paths(message);
    // An object that this revision changed may now fail in another way.
    if detail != Detail::Verbose && target.changed == Some(false) {
        message = text::clip(&message, OLD_MESSAGE).into_owned();
    }
    let text = format!(
        "  {} was already failing{since}, and now says: {message}",
        target.title()
    );
    Row::new(Tone::Doubtful, text)
}
