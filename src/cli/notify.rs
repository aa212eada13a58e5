//! `fluxhook notify`: one signed notice, from an installer, a CI job or a person.

use super::{
    Failure, say,
    sending::{self, Destination},
    warn,
};
use crate::{api::client::Step, git::Commit, webhook::plain::wait_time};
use serde_json::json;
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  fluxhook notify --repository config --dry-run
  fluxhook notify --repository config --ref main --commit $(git rev-parse HEAD) --wait=2m

Exit status: with --wait, 0 only if the commit or a later one is applied.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The repository's name: its path on the git server, or its name in the config
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    repository: String,
    /// The branch or tag that moved, short or as refs/heads/... [default: any]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The commit that it now points at
    #[arg(long, value_name = "SHA", value_parser = commit)]
    commit: Option<String>,
    /// The commit that it pointed at before
    #[arg(long, value_name = "SHA", value_parser = commit)]
    before: Option<String>,
    /// Stay until Flux has applied the commit or failed to, for 5m unless a time is given
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "5m", value_parser = wait_time)]
    wait: Option<Duration>,
    /// Without --wait: how long to keep trying to reach the bridge
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = wait_time, conflicts_with = "wait")]
    timeout: Duration,
    /// Show the targets and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the reply as JSON; progress then goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    destination: Destination,
}

/// Empty is absent, as in a notice: scripts pass variables that may be.
fn commit(text: &str) -> Result<String, &'static str> {
    (text.is_empty() || Commit::parse(text).is_some())
        .then(|| text.to_owned())
        .ok_or("expected 7 to 64 hex digits")
}

pub async fn run(args: Args) -> Result<(), Failure> {
    if args.wait.is_some() && args.commit.as_deref() == Some("") {
        return Err(Failure::Usage(
            "--commit is empty, so --wait would succeed whatever Flux has applied".into(),
        ));
    }
    let notice = json!({
        "repository": args.repository,
        "ref": args.reference,
        "commit": args.commit,
        "before": args.before,
        "host": args.destination.git_host,
        "dryRun": args.dry_run,
    });
    let tell = |step: Step| {
        let print = if args.json || matches!(step, Step::Retrying(..)) {
            warn
        } else {
            say
        };
        sending::progress(step).inspect(|line| print(line));
    };
    let endpoint = args.destination.endpoint(
        "give --url or set FLUXHOOK_URL",
        "give --secret-file, or set FLUXHOOK_SECRET_FILE or FLUXHOOK_SECRET",
    )?;
    let result = endpoint.send(notice, args.wait, args.timeout, tell).await;
    match &result {
        Ok(report) if args.json => say(&serde_json::to_string(report).unwrap_or_default()),
        Err(error) if args.json => say(&json!({"error": error}).to_string()),
        Ok(report) => sending::conclusion(report)
            .iter()
            .for_each(|line| say(line)),
        Err(_) => {}
    }
    sending::status(&result.map_err(Failure::Failed)?, args.wait.is_some())
}
