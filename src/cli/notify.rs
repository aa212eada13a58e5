//! `fluxhook notify`: one signed notice, from an installer, a CI job or a person.

use super::{
    Failure, changes,
    choices::Choices,
    local::Local,
    output::{self, Progress, Reader},
    placing, say,
    sending::{self, Destination, FLAGS_ADVICE, Format},
    subject::{self, Subject},
    waiting::Wait,
};
use crate::{
    api::{Notice, Outcome},
    client::{Client, Patience},
    webhook::plain::wait_time,
};
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  fluxhook notify --wait
  fluxhook notify --wait=2m --only apps/web --old-failures warn
  fluxhook notify --wait --retry
  fluxhook notify --repository config --dry-run
  fluxhook notify --repository oci://registry.example.com/app --ref latest --digest sha256:...

Exit status: with --wait, 0 only if the commit, or a later one that contains it, is applied.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The commit that the ref pointed at before. The files that changed since then are sent along
    #[arg(long, value_name = "COMMIT", conflicts_with = "digest")]
    before: Option<String>,
    /// Stay until Flux has applied the commit or failed to, for 15m unless a time is given
    #[arg(long, value_name = "TIME", value_parser = wait_time)]
    #[arg(num_args = 0..=1, default_missing_value = sending::USUAL_WAIT)]
    wait: Option<Duration>,
    #[command(flatten)]
    choices: Choices,
    /// Have what has failed for this commit try again, even a release on which Flux has given up
    #[arg(long)]
    retry: bool,
    /// With --wait: exit 1 if a later commit is applied in this one's place
    #[arg(long, requires = "wait")]
    exact: bool,
    /// Without --wait: how long to keep trying to reach the bridge [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = wait_time, conflicts_with = "wait")]
    timeout: Option<Duration>,
    /// Show the targets and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let mut notice = args.notice()?;
    let client = args.destination.client(&FLAGS_ADVICE)?;
    let format = &args.format;
    let sent = match args.wait {
        Some(time) => {
            let local = Local::with_remote(notice.reference.as_deref());
            notice.paths = changed_files(&notice, &local, &client).await;
            let wait = Wait {
                client: &client,
                local: &local,
                // A job that waits has nothing better to do than to go on trying.
                reach: time,
                time,
                detail: format.detail(),
                reader: Reader::Caller,
                stream: format.stream(),
            };
            wait.run(&notice).await
        }
        None => {
            // No fetch may hold up a deploy for an answer that nobody waits for.
            notice.paths = changes::since_push(&notice, &Local::default()).await;
            let patience = Patience::Reach(args.timeout.unwrap_or(sending::REACH));
            let progress = Progress::new(format.detail(), Reader::Caller);
            sending::send(&client, &notice, patience, progress, format.stream()).await
        }
    };
    let answer = sent.map_err(|error| format.failure(&error))?;

    let reply = &answer.reply;
    if format.json {
        say(&answer.json.to_string());
    } else {
        let mut rows = output::conclusion(reply, format.detail());
        output::explain_warnings(&mut rows, &notice, &reply.warnings);
        format.stream().print(&rows);
    }
    if args.exact && reply.outcome == Outcome::Superseded {
        let why = "another commit is applied in this one's place, which --exact does not allow";
        return Err(Failure::Failed(why.to_owned()));
    }
    match args.wait {
        Some(_) => sending::require_applied(reply),
        None => Ok(()),
    }
}

async fn changed_files(notice: &Notice, local: &Local, client: &Client) -> Option<Vec<String>> {
    changes::commit_in_clone(notice)?;
    if let Some(paths) = changes::since_push(notice, local).await {
        return Some(paths);
    }
    let recent = placing::recent_revisions(client, notice, sending::REACH).await;
    changes::since_revision(notice, &recent.ok()?, local).await
}

impl Args {
    fn notice(&self) -> Result<Notice, Failure> {
        if self.wait.is_some()
            && let Some(flag) = self.subject.empty_version()
        {
            let why = format!("{flag} is empty, so --wait would succeed whatever Flux has applied");
            return Err(Failure::Usage(why));
        }
        let mut notice = self.subject.notice()?;
        if self.exact && notice.commit.is_none() && notice.digest.is_none() {
            return Err(Failure::Usage(
                "--exact needs --commit or --digest".to_owned(),
            ));
        }
        if self.choices.strict && self.wait.is_none() && !self.dry_run {
            let why = "--strict needs --wait: without that there is no outcome to be strict about";
            return Err(Failure::Usage(why.to_owned()));
        }
        notice.aim_at(self.destination.git_host.as_deref());
        self.choices.add_to(&mut notice);
        Ok(Notice {
            before: subject::commit_id("--before", self.before.as_deref())?,
            dry_run: self.dry_run,
            retry: self.retry,
            ..notice
        })
    }
}
