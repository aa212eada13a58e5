//! `fluxhook status`: asks what is live, by a dry run that changes nothing.

use super::{
    Failure, git,
    output::{self, Progress, Reader},
    say,
    sending::{self, Destination, FLAGS_ADVICE, Format},
    subject::Subject,
};
use crate::{
    api::{Live, Outcome, Reply, State},
    client::Patience,
    git::{Commit, Revision},
};

const EXAMPLES: &str = "\
Examples:
  fluxhook status
  fluxhook status --commit v1.4.0
  fluxhook status --repository config --ref main --json

Exit status: 0 only if what the sources have now is applied and, given a commit, is that commit or
(by the word of this clone) a descendant of it.";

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

/// The version that the caller hopes is live.
enum Wanted {
    Any,
    Commit(Commit),
    /// Its hex digits.
    Digest(Commit),
}

pub async fn run(args: Args) -> Result<(), Failure> {
    if let Some(flag) = args.subject.empty_version() {
        let why = format!("{flag} is empty, so status would succeed whatever Flux has applied");
        return Err(Failure::Usage(why));
    }
    let mut notice = args.subject.notice()?;
    notice.aim_at(args.destination.git_host.as_deref());
    notice.dry_run = true;
    // The bridge says what is live whatever we hope for, and only a clone can compare the two.
    let wanted = Wanted::new(notice.commit.take(), notice.digest.take());

    let client = args.destination.client(&FLAGS_ADVICE)?;
    let format = &args.format;
    let progress = Progress::new(format.detail(), Reader::Caller);
    let patience = Patience::Reach(sending::REACH);
    let sent = sending::send(&client, &notice, patience, progress, format.stream()).await;
    let answer = sent.map_err(|error| format.failure(&error))?;

    let reply = &answer.reply;
    let Some(live) = &reply.live else {
        return Err(Failure::Failed(
            "the reply does not say what is live".into(),
        ));
    };
    if format.json {
        say(&answer.json["live"].to_string());
    } else {
        format
            .stream()
            .print(&output::live(&reply.repository, live, format.detail()));
    }
    let revisions = revisions(reply, live);
    let is_applied = live.outcome == Outcome::Applied;
    // Or the failure of another commit would be taken for that of the wanted one.
    if is_applied || !revisions.is_empty() {
        wanted.check(&revisions).map_err(Failure::Failed)?;
    }
    if is_applied {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}

/// What the repository's own sources have. Several of them may differ, and each counts.
fn revisions<'l>(reply: &Reply, live: &'l Live) -> Vec<&'l Revision> {
    let asked: Vec<String> = reply.targets.iter().map(|target| target.title()).collect();
    let mut revisions = Vec::from_iter(&live.revision);
    for target in &live.targets {
        if target.state == State::Fetched
            && asked.contains(&target.title())
            && let Some(revision) = &target.revision
            && !revisions.contains(&revision)
        {
            revisions.push(revision);
        }
    }
    revisions
}

impl Wanted {
    fn new(commit: Option<String>, digest: Option<String>) -> Self {
        if let Some(commit) = commit.and_then(|id| Commit::parse(&id)) {
            Self::Commit(commit)
        } else if let Some(digits) = digest.and_then(|text| Revision::from(&*text).commit()) {
            Self::Digest(digits)
        } else {
            Self::Any
        }
    }

    /// An error says why the wanted version is not known to be in each of these revisions.
    fn check(&self, revisions: &[&Revision]) -> Result<(), String> {
        let (Self::Commit(wanted) | Self::Digest(wanted)) = self else {
            return Ok(());
        };
        let short = wanted.short();
        if revisions.is_empty() {
            return Err(format!(
                "the bridge names no revision to compare {short} with"
            ));
        }
        for revision in revisions {
            let shown = revision.short();
            match (self, revision.commit()) {
                (_, Some(live)) if live.is(wanted) => {}
                (Self::Commit(_), Some(live)) => check_descends(&live, wanted, &shown)?,
                _ => return Err(format!("{short} is not live: Flux has {shown}")),
            }
        }
        Ok(())
    }
}

fn check_descends(live: &Commit, wanted: &Commit, shown: &str) -> Result<(), String> {
    let short = wanted.short();
    match git::ask(&[
        "merge-base",
        "--is-ancestor",
        wanted.as_str(),
        live.as_str(),
    ]) {
        Ok(_) => Ok(()),
        Err(git::Error::No) if !is_shallow() => {
            Err(format!("{short} is not live: {shown} does not contain it"))
        }
        Err(_) => Err(format!(
            "cannot tell whether {shown} contains {short}: ask in a clone that has both, and the \
             commits between them"
        )),
    }
}

/// A shallow clone's "no" may only mean that it lacks the commits in between.
fn is_shallow() -> bool {
    git::ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
}
