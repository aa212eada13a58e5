//! The last lines: what failed, the warnings, and one closing line with counts.

use super::{
    Detail, Row, Tone, describe,
    failures::{Failures, blames},
    is_blocked,
    tally::tally,
};
use crate::{
    api::{Live, Notice, Outcome, Reply, State, Target, Why, Word, seconds},
    git::{Commit, Revision},
};
use std::collections::BTreeMap;

/// Warnings printed for each reason, so that many of one sort cannot hide another.
const WARNINGS_PER_REASON: usize = 3;
const STRICT: &str = "strict allows no warning";

/// A reply in one line.
pub fn headline(reply: &Reply) -> Row {
    let text = format!("fluxhook: {} {}", reply.repository, reply.summary());
    Row::new(tone(&reply.outcome), text)
}

/// Says whose verdict follows, for a commit that Flux has skipped.
pub fn stand_in(revision: &Revision, commit: &Commit) -> Row {
    let (revision, commit) = (revision.short(), commit.short());
    let text = format!("fluxhook: {revision} contains {commit}, so its verdict counts");
    Row::new(Tone::Plain, text)
}

pub fn conclusion(reply: &Reply, detail: Detail) -> Vec<Row> {
    match reply.elapsed_ms {
        Some(elapsed) => outcome(reply, elapsed, detail),
        None => plan(reply, detail),
    }
}

/// How a push that was followed has ended.
fn outcome(reply: &Reply, elapsed_ms: u64, detail: Detail) -> Vec<Row> {
    let failures = Failures::new(&reply.targets, &reply.counts, reply.why.as_ref());
    let mut rows = failures.rows(reply.revision.as_ref(), detail);
    rows.extend(warnings(&reply.warnings, detail));
    rows.extend(advice(&reply.outcome, &failures, detail));

    let summary = match failures.first() {
        None if is_strict_failure(reply.why.as_ref(), &reply.warnings) => {
            format!("failed after {}: {STRICT}", seconds(elapsed_ms))
        }
        Some(first) if reply.outcome == Outcome::Failed && failures.has_the_reason => {
            format!("failed after {}: {}", seconds(elapsed_ms), first.title())
        }
        _ => reply.summary(),
    };
    let tally = tally(&reply.targets, &reply.counts, &failures);
    let closing = format!("fluxhook: {} {summary}{tally}", reply.repository);
    rows.push(Row::new(tone(&reply.outcome), closing));
    rows
}

/// What a notice that nobody follows has asked, or would ask.
fn plan(reply: &Reply, detail: Detail) -> Vec<Row> {
    let mut rows = vec![headline(reply)];
    if detail != Detail::Quiet {
        let is_dry_run = reply.outcome == Outcome::DryRun;
        // The list is what a dry run is for.
        let most = if is_dry_run {
            usize::MAX
        } else {
            detail.most()
        };
        let is_told = |target: &Target| reply.why.as_ref().is_some_and(|why| blames(why, target));
        let untold: Vec<&Target> = reply.targets.iter().filter(|t| !is_told(t)).collect();
        for target in untold.iter().take(most) {
            let text = if is_dry_run && target.state == State::Pending {
                format!("  {} would be asked", target.title())
            } else {
                format!("  {target}")
            };
            rows.push(Row::new(Tone::Plain, text));
        }
        let more = untold
            .len()
            .saturating_sub(most)
            .saturating_add(reply.omitted);
        if more > 0 {
            rows.push(Row::new(Tone::Plain, format!("  and {more} more")));
        }
    }
    rows.extend(warnings(&reply.warnings, detail));
    rows
}

/// The answer of `status`.
pub fn live(repository: &str, live: &Live, detail: Detail) -> Vec<Row> {
    let failures = Failures::new(&live.targets, &live.counts, live.why.as_ref());
    let mut rows = Vec::new();
    let mut shown = live
        .targets
        .iter()
        .filter(|target| is_shown_live(target, detail));
    for target in shown.by_ref().take(detail.most()) {
        rows.push(Row::new(Tone::Plain, format!("  {}", describe(target))));
    }
    if shown.next().is_some() {
        rows.push(Row::new(Tone::Plain, "  and more, which --verbose shows"));
    }
    rows.extend(failures.rows(live.revision.as_ref(), detail));
    rows.extend(warnings(&live.warnings, detail));
    rows.extend(advice(&live.outcome, &failures, detail));

    let subject = match &live.revision {
        Some(revision) => format!("{repository} {}", revision.short()),
        None => repository.to_owned(),
    };
    let standing = match &live.outcome {
        Word::Known(Outcome::Applied) => "is live".to_owned(),
        Word::Known(Outcome::Superseded) => "is live in its place".to_owned(),
        Word::Known(Outcome::Accepted) => "is on its way".to_owned(),
        Word::Known(Outcome::Failed) => "has failed".to_owned(),
        other => other.to_string(),
    };
    let cause = match (failures.first(), &live.why) {
        (Some(first), _) if failures.has_the_reason => format!(": {}", first.title()),
        (None, why) if is_strict_failure(why.as_ref(), &live.warnings) => format!(": {STRICT}"),
        (_, Some(why)) => format!(": {}", why.message),
        (_, None) => String::new(),
    };
    let tally = tally(&live.targets, &live.counts, &failures);
    let closing = format!("fluxhook: {subject} {standing}{cause}{tally}");
    rows.push(Row::new(tone(&live.outcome), closing));
    rows
}

/// Whether the reason for the outcome is a warning, which has a row of its own.
fn is_strict_failure(why: Option<&Why>, warnings: &[Why]) -> bool {
    why.is_some_and(|why| warnings.contains(why))
}

fn advice(outcome: &Word<Outcome>, failures: &Failures, detail: Detail) -> Option<Row> {
    let first = failures.first()?;
    // It may be another commit's failure, which a retry of this one would leave alone.
    let choice = match &first.failing_since {
        Some(since) if since.is_sha1() => format!(" --commit {}", since.commit()?.short()),
        None if first.failed_before => {
            format!(" --only {}/{}/{}", first.kind, first.namespace, first.name)
        }
        _ => String::new(),
    };
    let text = format!(
        "  next: push a fix, or repair it outside git and run `fluxhook notify --wait --retry{choice}`"
    );
    let is_wanted = *outcome == Outcome::Failed && detail != Detail::Quiet;
    (is_wanted && failures.needs_advice()).then(|| Row::new(Tone::Plain, text))
}

/// Adds rows before the last where the way of asking has left a warning unsettled.
pub fn explain_warnings(rows: &mut Vec<Row>, notice: &Notice, warnings: &[Why]) {
    let has = |reasons: &[&str]| warnings.iter().any(|why| reasons.contains(&&*why.reason));
    let mut add = |text: &str| {
        rows.insert(rows.len().saturating_sub(1), Row::new(Tone::Doubtful, text));
    };
    let lacks_files = notice.commit.is_some() && notice.paths.is_none();
    if lacks_files && has(&["Suspended", "ChartVersionUnchanged"]) {
        add(
            "  the changed files are not known, so that is only a warning: ask from a clone that \
             has, or may fetch, the commit before the push",
        );
    }
    if notice.retry && has(&["FailingBefore"]) {
        add(
            "  --retry has left that alone, as it is not this commit's failure: name its commit \
             with --commit, or the object with --only",
        );
    }
}

/// Failures have rows of their own.
fn is_shown_live(target: &Target, detail: Detail) -> bool {
    match (detail, &target.state) {
        (Detail::Quiet, _) | (_, Word::Known(State::Failed)) => false,
        (Detail::Verbose, _) => true,
        (Detail::Normal, Word::Known(state)) => state.is_outstanding() && !is_blocked(target),
        (Detail::Normal, Word::Other(_)) => false,
    }
}

fn warnings(warnings: &[Why], detail: Detail) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    for Why { reason, message } in warnings {
        let count = seen.entry(reason).or_default();
        *count += 1;
        if *count <= WARNINGS_PER_REASON || detail == Detail::Verbose {
            let text = format!("  warning ({reason}): {message}");
            rows.push(Row::new(Tone::Doubtful, text));
        }
    }
    let more = warnings.len() - rows.len();
    if more > 0 {
        rows.push(Row::new(
            Tone::Doubtful,
            format!("  and {more} more like these"),
        ));
    }
    rows
}

fn tone(outcome: &Word<Outcome>) -> Tone {
    match outcome {
        Word::Known(Outcome::Applied) => Tone::Good,
        Word::Known(Outcome::Superseded | Outcome::Ignored) => Tone::Doubtful,
        Word::Known(Outcome::Failed | Outcome::Timeout) => Tone::Bad,
        _ => Tone::Plain,
    }
}
