//! `fluxhook status`: asks what is live, by a dry run that changes nothing.

use super::{
    Failure, git,
    output::{self, Progress, Reader},
    say,
    sending::{self, Destination, FLAGS_ADVICE, Format},
    subject::Subject,
};
use crate::{
    api::{Live, Notice, Outcome, Recent, Reply, State, Word},
    client::{Answer, Client, Patience},
    git::{Commit, Revision},
};
use std::collections::BTreeSet;

const EXAMPLES: &str = "\
Examples:
  fluxhook status
  fluxhook status --commit v1.4.0
  fluxhook status --repository config --ref main --json

Exit status: 0 only if the commit is applied, or a later one in its place. With no commit, only if
what the sources have now is applied.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    if let Some(flag) = args.subject.empty_version() {
        let why = format!("{flag} is empty, so status would succeed whatever Flux has applied");
        return Err(Failure::Usage(why));
    }
    let mut notice = args.subject.notice()?;
    notice.aim_at(args.destination.git_host.as_deref());
    notice.dry_run = true;
    let commit = notice.commit.as_deref().and_then(Commit::parse);
    let digest = notice
        .digest
        .as_deref()
        .and_then(|text| Revision::from(text).commit());

    let client = args.destination.client(&FLAGS_ADVICE)?;
    let format = &args.format;
    let (mut answer, mut live) = ask(&client, &notice, format).await?;
    // Flux may have skipped the commit. It then has the verdict of the first revision that contains
    // it, which only a clone can tell.
    let mut placed = None;
    if let Some(commit) = commit.as_ref().filter(|_| is_not_seen(&live)) {
        placed = Some(deciding_revision(commit, &live.revisions));
        if let Some(Ok(first)) = &placed {
            notice.commit = first.revision.commit().map(|id| id.as_str().to_owned());
            (answer, live) = ask(&client, &notice, format).await?;
        }
    }

    if format.json {
        say(&answer.json["live"].to_string());
    } else if !matches!(placed, Some(Err(_))) {
        let rows = output::live(&answer.reply.repository, &live, format.detail());
        format.stream().print(&rows);
    }
    let outcome = match placed.transpose().map_err(Failure::Failed)? {
        // The sources have skipped different commits, so no one question fits them all.
        Some(first) if is_not_seen(&live) => first.outcome,
        _ => live.outcome.clone(),
    };
    for revision in present_revisions(&answer.reply, &live) {
        check_is_kept(revision, commit.as_ref(), digest.as_ref()).map_err(Failure::Failed)?;
    }
    if is_success(&outcome) {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}

async fn ask(client: &Client, notice: &Notice, format: &Format) -> Result<(Answer, Live), Failure> {
    let progress = Progress::new(format.detail(), Reader::Caller);
    let patience = Patience::Reach(sending::REACH);
    let sent = sending::send(client, notice, patience, progress, format.stream()).await;
    let answer = sent.map_err(|error| format.failure(&error))?;
    let Some(live) = answer.reply.live.clone() else {
        return Err(Failure::Failed(
            "the reply does not say what is live".into(),
        ));
    };
    // A bridge that lists no revisions has passed over the commit, and speaks of another.
    let names_commit = notice.commit.is_some() || notice.digest.is_some();
    if names_commit && live.revisions.is_empty() && is_success(&live.outcome) {
        let why = "the bridge does not say which revisions it has had: upgrade it";
        return Err(Failure::Failed(why.into()));
    }
    Ok((answer, live))
}

fn is_success(outcome: &Word<Outcome>) -> bool {
    matches!(outcome, Word::Known(known) if known.is_success())
}

fn is_not_seen(live: &Live) -> bool {
    live.why
        .as_ref()
        .is_some_and(|why| why.reason == "CommitNotSeen")
}

/// Of each source's first revision that contains the commit, the one that has fared worst.
fn deciding_revision(commit: &Commit, recent: &[Recent]) -> Result<Recent, String> {
    let mut firsts = Vec::new();
    for source in BTreeSet::from_iter(recent.iter().map(|it| &it.source)) {
        let kept = recent
            .iter()
            .filter(|it| it.source == *source && it.outcome != Outcome::Ignored);
        firsts.push(first_containing(commit, &Vec::from_iter(kept))?);
    }
    let worst = firsts
        .iter()
        .find(|it| !is_success(&it.outcome))
        .or(firsts.first());
    let worst =
        worst.ok_or_else(|| format!("{} is not live: no source has a revision", commit.short()))?;
    Ok(Recent::clone(worst))
}

fn first_containing<'r>(commit: &Commit, revisions: &[&'r Recent]) -> Result<&'r Recent, String> {
    let short = commit.short();
    let Some(present) = revisions.last() else {
        return Err(format!("{short} is not live: a source has no revision"));
    };
    let shown = present.revision.short();
    let cannot_tell = || {
        format!(
            "cannot tell whether {shown} contains {short}: ask in a clone that has both, and the \
             commits between them"
        )
    };
    match contains(&present.revision, commit) {
        Some(true) => {}
        Some(false) => return Err(format!("{short} is not live: {shown} does not contain it")),
        None => return Err(cannot_tell()),
    }
    // The clone has all between the two, so a revision that it cannot place is not among those.
    let first = revisions
        .iter()
        .find(|it| contains(&it.revision, commit) == Some(true));
    Ok(first.unwrap_or(present))
}

/// What the repository's own sources have now. Several of them may differ, and each counts.
fn present_revisions<'l>(reply: &Reply, live: &'l Live) -> impl Iterator<Item = &'l Revision> {
    let asked: Vec<String> = reply.targets.iter().map(|target| target.title()).collect();
    let sources = live
        .targets
        .iter()
        .filter(move |it| it.state == State::Fetched && asked.contains(&it.title()));
    sources.filter_map(|source| source.revision.as_ref())
}

/// What was live once is so no more if a force push has dropped it, or another artifact has its tag.
fn check_is_kept(
    present: &Revision,
    commit: Option<&Commit>,
    digest: Option<&Commit>,
) -> Result<(), String> {
    let shown = present.short();
    match (commit, digest) {
        (Some(commit), _) if contains(present, commit) == Some(false) => Err(format!(
            "{} is not live: {shown} does not contain it",
            commit.short()
        )),
        (_, Some(digest)) if !present.commit().is_some_and(|it| it.is(digest)) => {
            Err(format!("{} is not live: Flux has {shown}", digest.short()))
        }
        _ => Ok(()),
    }
}

/// `None` if this clone cannot tell.
fn contains(revision: &Revision, commit: &Commit) -> Option<bool> {
    let tip = revision.commit()?;
    if tip.is(commit) {
        return Some(true);
    }
    match git::ask(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()]) {
        Ok(_) => Some(true),
        Err(git::Error::No) if !is_shallow() => Some(false),
        Err(_) => None,
    }
}

/// A shallow clone's "no" may only mean that it lacks the commits in between.
fn is_shallow() -> bool {
    git::ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
}
