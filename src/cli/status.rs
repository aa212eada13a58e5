//! `fluxhook status`: asks what is live, by a dry run that changes nothing.

use super::{
    Failure, changes,
    choices::Choices,
    local::Local,
    output::{self, Detail, Progress, Reader},
    placing::{deciding_revision, is_success, not_contained},
    say,
    sending::{self, Destination, FLAGS_ADVICE, Format},
    subject::Subject,
};
use crate::{
    api::{Live, Notice, Reply, State},
    client::{Answer, Client, Patience},
    git::{Commit, Revision},
};

const EXAMPLES: &str = "\
Examples:
  fluxhook status
  fluxhook status --commit v1.4.0
  fluxhook status --only apps/web --strict
  fluxhook status --repository config --ref main --json

Exit status: 0 only if the commit is applied, or a later one in its place. With no commit, only if
what the sources have now is applied.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    choices: Choices,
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
    args.choices.add_to(&mut notice);
    notice.dry_run = true;
    let commit = notice.commit.as_deref().and_then(Commit::parse);
    let digest = notice
        .digest
        .as_deref()
        .and_then(|text| Revision::from(text).commit());

    let client = args.destination.client(&FLAGS_ADVICE)?;
    let format = &args.format;
    let local = Local::with_remote(notice.reference.as_deref());
    notice.paths = changes::since_push(&notice, &local).await;
    let (mut answer, mut live) = ask(&client, &notice, format).await?;
    let mut has_new_question = false;
    if notice.paths.is_none() {
        notice.paths = changes::since_revision(&notice, &live.revisions, &local).await;
        // They may add a failure, or settle a warning.
        has_new_question = notice.paths.is_some() && (is_success(&live.outcome) || notice.strict);
    }
    // Flux may have skipped the commit. It then has the verdict of the first revision that contains
    // it, which only a clone can tell.
    let mut placed = None;
    if let Some(commit) = commit.as_ref().filter(|_| is_not_seen(&live)) {
        placed = Some(deciding_revision(commit, &live.revisions, &local).await);
        if let Some(Ok(first)) = &placed {
            notice.commit = first.revision.commit().map(|id| id.as_str().to_owned());
            has_new_question = true;
        }
    }
    if has_new_question {
        (answer, live) = ask(&client, &notice, format).await?;
    }

    if format.json {
        say(&answer.json["live"].to_string());
    }
    let first = placed
        .transpose()
        .map_err(|why| Failure::Failed(why.message))?;
    for revision in present_revisions(&answer.reply, &live) {
        check_is_kept(revision, commit.as_ref(), digest.as_ref(), &local)
            .await
            .map_err(Failure::Failed)?;
    }
    if !format.json {
        let mut rows = output::live(&answer.reply.repository, &live, format.detail());
        if let Some((first, commit)) = first.as_ref().zip(commit.as_ref())
            && format.detail() != Detail::Quiet
        {
            rows.insert(0, output::stand_in(&first.revision, commit));
        }
        output::explain_warnings(&mut rows, &notice, &live.warnings);
        format.stream().print(&rows);
    }
    let outcome = match first {
        // The sources have skipped different commits, so no one question fits them all.
        Some(first) if is_not_seen(&live) => first.outcome,
        _ => live.outcome.clone(),
    };
    // A bridge passes over a field that it does not know.
    let is_lax = notice.strict && !live.warnings.is_empty();
    if is_success(&outcome) && !is_lax {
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

fn is_not_seen(live: &Live) -> bool {
    live.why
        .as_ref()
        .is_some_and(|why| why.reason == "CommitNotSeen")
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
async fn check_is_kept(
    present: &Revision,
    commit: Option<&Commit>,
    digest: Option<&Commit>,
    local: &Local,
) -> Result<(), String> {
    if let Some(commit) = commit
        && local.contains(present, commit).await == Some(false)
    {
        return Err(not_contained(commit, present).message);
    }
    match digest {
        Some(digest) if !present.commit().is_some_and(|it| it.is(digest)) => Err(format!(
            "{} is not live: Flux has {}",
            digest.short(),
            present.short()
        )),
        _ => Ok(()),
    }
}
