//! What keeps a commit from being live, and what to do about it.

use super::parts;
use crate::{
    api::{OCI_SCHEME, Outcome, State},
    git::{Commit, Medium},
    model::{Role, View},
    report::{CommitReport, Report, Target},
};
use maud::{Markup, html};

/// The rows of each list that show without a click.
const OPEN_ROWS: usize = 5;

/// What has failed by itself. An object that waits for no other target has too.
fn causes(verdict: &Report) -> Vec<&Target> {
    let failed = verdict
        .targets
        .iter()
        .filter(|it| it.state == State::Failed);
    let own = Vec::from_iter(failed.clone().filter(|it| !it.blocked));
    if own.is_empty() {
        failed.collect()
    } else {
        own
    }
}

/// `Deployment apps/web has failed, and blocks 3 more`
pub fn culprits(verdict: &Report) -> Markup {
    let failed = verdict.counts.get(&State::Failed).copied().unwrap_or(0);
    let own = failed - verdict.blocked;
    html! {
        @if let Some(first) = causes(verdict).first() { (first.key) }
        @match own {
            0 => { " waits for what will not get ready" }
            1 => { " has failed" }
            _ => { " and " (own - 1) " more have failed" }
        }
        @if own > 0 && verdict.blocked > 0 { ", which blocks " (verdict.blocked) " more" }
    }
}

pub fn sections(report: &CommitReport, view: &View, root: &str) -> Markup {
    let verdict = &report.verdict;
    let causes = causes(verdict);
    let is_blocked = |it: &&Target| it.blocked && !causes.contains(it);
    let blocked = Vec::from_iter(verdict.targets.iter().filter(is_blocked));
    let outstanding = verdict
        .targets
        .iter()
        .filter(|it| it.state.is_outstanding());
    let mut outstanding = Vec::from_iter(outstanding);
    outstanding.sort_by_key(|it| {
        (
            it.cause.is_none(),
            !it.has_own_trouble(),
            it.awaits_another(),
        )
    });
    let list = |name: &str, heading: &str, targets: &[&Target]| {
        let rows = Vec::from_iter(targets.iter().map(|it| row(it, &report.commit, root)));
        html! {
            @if !rows.is_empty() {
                h2 { (heading) }
                div.card id=(name) { (parts::fold(name, &rows, OPEN_ROWS)) }
            }
        }
    };
    html! {
        (list("failed", "What has failed", &causes))
        (list("blocked", "What that blocks", &blocked))
        (list("outstanding", "What is outstanding", &outstanding))
        @if verdict.omitted > 0 && !(causes.is_empty() && outstanding.is_empty()) {
            p.dim { "These lists may be cut. In all: " (parts::counts(verdict)) "." }
        }
        @if verdict.outcome == Outcome::Failed { (next_steps(report, view)) }
    }
}

fn row(target: &Target, commit: &Commit, root: &str) -> Markup {
    let is_own_trouble =
        !target.blocked && (target.state == State::Failed || target.cause.is_some());
    html! {
        div.entry {
            (parts::tag(parts::state_word(target)))
            span {
                (parts::object(&target.key))
                @if target.changed == Some(true) { " " span.word.running { "changed" } }
                @if target.failed_before { " " span.word.warn { "failed before" } }
            }
            span.dim {
                @match &target.failing_since {
                    Some(since) if since.is_at(commit) => { "since this commit" }
                    Some(since) => { "since " (parts::revision_link(since, root)) }
                    None => {}
                }
            }
            div.more {
                @if let Some(why) = &target.why { (parts::why(why)) }
                @if is_own_trouble { div.dim { "Look closer: " code.command { (look_closer(target)) } } }
            }
        }
    }
}

/// The command that shows what we do not read: a pod's log, or an object's Events.
fn look_closer(target: &Target) -> String {
    let key = &target.key;
    let cause = target
        .cause
        .as_ref()
        .filter(|_| key.kind.role == Role::Workload);
    let pod = cause.and_then(|cause| Some((cause, cause.pod.as_ref()?)));
    let mut words = vec!["kubectl", "-n", key.namespace()];
    match pod {
        Some((cause, pod)) if cause.exit_code.is_some() => {
            words.extend(["logs", pod]);
            words.extend(cause.container.iter().flat_map(|name| ["-c", name]));
        }
        Some((_, pod)) => words.extend(["describe", "pod", pod]),
        None => words.extend(["describe", key.kind.plural, key.name()]),
    }
    command(&words)
}

fn next_steps(report: &CommitReport, view: &View) -> Markup {
    html! {
        h2 { "What to do next" }
        div.card #next {
            p {
                b { "If the cause is in git, " }
                "push a fix or a revert. This commit then counts as superseded."
            }
            p {
                b { "If it is elsewhere, " }
                "such as a missing Secret or image, mend it there. The commit turns green once "
                "Flux or Kubernetes has tried again."
                @if let Some(command) = retry_command(report, view) {
                    " To have Flux do that now, even if it has given up:"
                    code.command.whole { (command) }
                }
            }
        }
    }
}

fn retry_command(report: &CommitReport, view: &View) -> Option<String> {
    let source = report.sources.first()?;
    let origin = view.get(&source.key)?.origin.as_ref()?;
    let location = &origin.location;
    let revision = source.revision.as_ref();
    let revision = revision.or(source.replaced_by.as_ref().map(|it| &it.revision))?;
    let commit = revision.commit()?;
    let (repository, flag, version) = match origin.medium {
        Medium::Git => (location.name().into(), "--commit", commit.as_str().into()),
        Medium::Registry => (
            format!("{OCI_SCHEME}{}/{}", location.host, location.path),
            "--digest",
            format!("sha256:{}", commit.as_str()),
        ),
    };
    let mut words = vec!["fluxhook", "notify", "--wait", "--retry"];
    words.extend(["--repository", &repository]);
    words.extend(
        revision
            .reference()
            .into_iter()
            .flat_map(|it| ["--ref", it]),
    );
    words.extend([flag, &version]);
    Some(command(&words))
}

/// A ref's name may hold what a shell would run.
fn command(words: &[&str]) -> String {
    let quote = |word: &&str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:@".contains(c);
        if word.chars().all(is_plain) {
            (*word).to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_can_be_pasted_whatever_a_name_holds() {
        let words = ["echo", "team/app", "a;b$(c)", "it's"];
        assert_eq!(command(&words), r"echo team/app 'a;b$(c)' 'it'\''s'");
    }
}
