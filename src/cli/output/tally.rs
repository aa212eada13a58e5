//! The counts in a closing line.

use super::{failures::Failures, is_change};
use crate::api::{Counts, State, Target, Word};

/// ` (1 failed, 3 blocked, 26 applied, 1 of them changed)`, or nothing if there are only sources.
pub fn tally(targets: &[Target], counts: &Counts, failures: &Failures) -> String {
    let mut parts = Vec::new();
    let mut add = |count: usize, label: &str| {
        if count > 0 {
            parts.push(format!("{count} {label}"));
        }
    };
    for (state, &count) in counts {
        match state {
            Word::Known(State::Fetched) => {}
            Word::Known(State::Failed) => {
                add(failures.cause_count, "failed");
                add(failures.blocked_count, "blocked");
            }
            Word::Known(State::Applied) => add(count, &applied_label(targets, count, failures)),
            _ => add(count, &state.to_string()),
        }
    }
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", parts.join(", "))
    }
}

fn applied_label(targets: &[Target], applied: usize, failures: &Failures) -> String {
    let listed: Vec<&Target> = targets
        .iter()
        .filter(|t| t.state == State::Applied)
        .collect();
    let changed = listed.iter().filter(|target| is_change(target)).count();
    let has_unknown = listed.iter().any(|target| target.changed.is_none());
    // The bridge cuts unchanged targets first, so with one of those it lists every change.
    let lists_all = listed.len() >= applied || changed < listed.len();
    let is_exact = lists_all && !has_unknown;
    match changed {
        0 if is_exact && failures.has_change() => "applied; only what failed has changed".into(),
        0 if is_exact && failures.cause_count == 0 => "applied, none of them changed".to_owned(),
        0 => "applied".to_owned(),
        _ if is_exact => format!("applied, {changed} of them changed"),
        _ => format!("applied, at least {changed} of them changed"),
    }
}
