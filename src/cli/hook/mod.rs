//! `fluxhook hook`: git's `post-receive` hook. The pusher waits for it and reads what it prints.

mod options;
mod refs;
mod settings;

use super::{
    Failure, changes,
    local::Local,
    output::{self, Detail, Reader, Stream},
    say,
    sending::{self, Advice, Destination},
    waiting::Wait,
};
use crate::{
    api::{Notice, Only},
    client::{Client, Error, Patience},
    support::limits,
};
use options::Options;
use rustix::event::{PollFd, PollFlags, poll};
use settings::Settings;
use std::{
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

/// All that a push may be held up for, unless the pusher asked to wait. The rest of 3 s is for
/// starting and ending.
const BUDGET: Duration = Duration::from_millis(2700);
/// What git may take of that time to list the changed files.
const LISTING: Duration = Duration::from_millis(700);

const HELP: &str = "\
Reads git's \"old new ref\" lines from standard input. Called by the name post-receive, the binary
is this command. What no flag or variable sets is read from git's config: fluxhook.url,
fluxhook.secretFile, fluxhook.gitHost and fluxhook.repository.

Push options, as in `git push -o wait -o only=apps/web`:
  wait, wait=2m        Stay and show the rollout, for 15m unless a time is given
  only=OBJECT          Let only these objects decide; can be repeated
  old-failures=warn    What was failing before is a warning
  strict               A warning is a failure
  verbose              Show every step";

const ADVICE: Advice = Advice {
    url: "set FLUXHOOK_URL on the git server, or its git config fluxhook.url",
    key: "set FLUXHOOK_SECRET_FILE on the git server, or its git config fluxhook.secretFile",
};

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// The repository's name [default: SOFT_SERVE_REPO_NAME, else the folder's]
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    #[command(flatten)]
    destination: Destination,
    /// In a script that starts `#!/path/fluxhook hook`, the kernel adds the script's path.
    #[arg(hide = true)]
    script: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let started = Instant::now();
    let mut moved = refs::read(io::stdin().lock())
        .map_err(|error| Failure::Usage(format!("standard input: {error}")))?;
    if moved.is_empty() {
        return Ok(());
    }
    let settings = Settings::read();
    let destination = settings.complete(args.destination)?;
    let client = destination.client(&ADVICE)?;
    if moved.len() > limits::REFS {
        // With no refs a notice says "something changed", which asks every source.
        moved.clear();
    }
    refs::peel(&mut moved).await;
    let options = Options::from_env();
    let listing = if options.wait.is_some() {
        BUDGET
    } else {
        LISTING
    };
    _ = tokio::time::timeout(listing, changes::add_to_refs(&mut moved)).await;
    for complaint in &options.complaints {
        say(&format!("fluxhook: {complaint}"));
    }
    let repository = args.repository.or_else(|| settings.repository());
    let notice = Notice {
        repository: repository.unwrap_or_default(),
        host: destination.git_host,
        refs: moved,
        ..Notice::default()
    };
    match options.wait {
        Some(wait) => follow(&client, &notice, wait, &options).await,
        None => announce(&client, &notice, BUDGET.saturating_sub(started.elapsed())).await,
    }
}

/// Sends the notice, and prints one line.
async fn announce(client: &Client, notice: &Notice, time: Duration) -> Result<(), Failure> {
    let sent = client.send(notice, Patience::Reach(time), |_| {}).await;
    let answer = sent.map_err(|error| failure(&error))?;
    Stream::Stdout.print(&[output::headline(&answer.reply)]);
    Ok(())
}

/// Sends the notice, and shows its rollout.
async fn follow(
    client: &Client,
    notice: &Notice,
    wait: Duration,
    options: &Options,
) -> Result<(), Failure> {
    let question = Notice {
        only: options.only.iter().map(Only::to_string).collect(),
        old_failures: options.old_failures,
        strict: options.strict,
        ..notice.clone()
    };
    let detail = if options.verbose {
        Detail::Verbose
    } else {
        Detail::Normal
    };
    let wait = Wait {
        client,
        local: &Local::default(),
        reach: sending::REACH,
        time: wait,
        detail,
        reader: Reader::Pusher,
        stream: Stream::Stdout,
    };
    let sent = tokio::select! {
        sent = wait.run(&question) => sent,
        () = pusher_leaves() => return Err(Failure::Reported),
    };
    match sent {
        Ok(answer) => {
            Stream::Stdout.print(&output::conclusion(&answer.reply, detail));
            sending::require_applied(&answer.reply)
        }
        // Only the bridge knows the kinds. A selector that it refuses must not cost the deployment.
        Err(error) if error.is_bad_notice() && !options.only.is_empty() => {
            say(&format!("fluxhook: not waiting: {error}"));
            announce(client, notice, BUDGET).await
        }
        Err(error) => Err(failure(&error)),
    }
}

fn failure(error: &Error) -> Failure {
    Failure::Failed(format!("{error}; the push itself went through"))
}

/// No signal says so: our standard output just closes. The notice gets its usual time to go out
/// first.
async fn pusher_leaves() {
    let closed = tokio::task::spawn_blocking(|| {
        let stdout = io::stdout();
        while poll(&mut [PollFd::new(&stdout, PollFlags::empty())], None).is_err() {}
    });
    _ = tokio::join!(closed, tokio::time::sleep(BUDGET));
}
