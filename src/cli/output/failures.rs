//! The failed targets of a reply, sorted into those to name and those to count.

use super::{Detail, Row, Tone, is_blocked};
use crate::{
    api::{Counts, State, Target, Why, Word, without_temporary_paths},
    support::text,
};

/// Characters of an old failure's message: enough to recognise what is not the reader's doing.
const OLD_MESSAGE: usize = 120;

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

    pub fn rows(&self, detail: Detail) -> Vec<Row> {
        let named = self.causes.iter().take(detail.most());
        let mut rows: Vec<Row> = named.map(|target| row(target, detail)).collect();
        let unnamed = self.cause_count - rows.len();
        if unnamed > 0 {
            rows.push(Row::new(Tone::Bad, format!("  and {unnamed} more failed")));
        }
        if detail == Detail::Verbose {
            rows.extend(self.blocked.iter().map(|target| row(target, detail)));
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

fn row(target: &Target, detail: Detail) -> Row {
    if !target.failed_before {
        return Row::new(Tone::Bad, format!("  {target}"));
    }
    let message = target.why.as_ref().map_or("", |why| &why.message);
    let mut message = without_temporary_paths(message);
    // An object that this revision changed may now fail in another way.
    if detail != Detail::Verbose && target.changed == Some(false) {
        message = text::clip(&message, OLD_MESSAGE).into_owned();
    }
    let text = format!(
        "  {} was already failing, and now says: {message}",
        target.title()
    );
    Row::new(Tone::Doubtful, text)
}
