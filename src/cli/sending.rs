//! What the commands that send a notice share: their flags, and showing its progress.

use super::{
    Failure,
    output::{Detail, Progress, Stream},
    say,
};
use crate::{
    api::{Notice, Outcome, Reply, Word},
    client::{Answer, Client, Error, Patience, Step},
    config::Secret,
};
use reqwest::Url;
use std::{
    cell::RefCell,
    convert::Infallible,
    path::PathBuf,
    time::{Duration, Instant},
};

/// How long to keep trying to reach a bridge.
pub const REACH: Duration = Duration::from_secs(15);
/// How long a wait is unless a time is given. Helm's own is 5 minutes, and a Deployment's 10.
pub const USUAL_WAIT: &str = "15m";
/// How often a wait looks for something to say about time that has passed.
const TICK: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Destination {
    /// The bridge's full address, such as http://fluxhook.fluxhook.svc/hook
    #[arg(long, env = "FLUXHOOK_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// The file with the key [default: the key in FLUXHOOK_SECRET]
    #[arg(long, value_name = "FILE", env = "FLUXHOOK_SECRET_FILE")]
    pub secret_file: Option<PathBuf>,
    /// Reach only the sources that fetch from this git server
    #[arg(long, value_name = "HOST", env = "FLUXHOOK_GIT_HOST")]
    pub git_host: Option<String>,
}

/// How the reader of an error can give what is missing.
pub struct Advice {
    pub url: &'static str,
    pub key: &'static str,
}

pub const FLAGS_ADVICE: Advice = Advice {
    url: "give --url or set FLUXHOOK_URL",
    key: "give --secret-file, or set FLUXHOOK_SECRET_FILE or FLUXHOOK_SECRET",
};

impl Destination {
    pub fn client(&self, advice: &Advice) -> Result<Client, Failure> {
        let address = self.url.as_deref().unwrap_or_default().trim();
        if address.is_empty() {
            return Err(Failure::Usage(format!("no address: {}", advice.url)));
        }
        let url = match Url::parse(address) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => {
                let why = "the address must be a URL such as http://fluxhook.fluxhook.svc/hook";
                return Err(Failure::Usage(why.to_owned()));
            }
        };
        let (secret, origin) = match &self.secret_file {
            Some(path) => (Secret::read(path).map(Some), path.display().to_string()),
            None => (Secret::from_env(), "FLUXHOOK_SECRET".to_owned()),
        };
        let Some(secret) = secret.map_err(Failure::Usage)? else {
            return Err(Failure::Usage(format!("no key: {}", advice.key)));
        };
        Ok(Client::new(url, secret, origin))
    }
}

/// How a command shows its answer.
#[derive(clap::Args)]
pub struct Format {
    /// Print every step and every object
    #[arg(long, short, conflicts_with = "quiet")]
    verbose: bool,
    /// Print the last lines only: failures, warnings and the outcome
    #[arg(long, short)]
    quiet: bool,
    /// Print the reply as JSON; progress then goes to standard error
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn detail(&self) -> Detail {
        if self.verbose {
            Detail::Verbose
        } else if self.quiet {
            Detail::Quiet
        } else {
            Detail::Normal
        }
    }

    /// Where the lines for people go.
    pub fn stream(&self) -> Stream {
        if self.json {
            Stream::Stderr
        } else {
            Stream::Stdout
        }
    }

    /// With `--json`, standard output has one object even if no reply came.
    pub fn failure(&self, error: &Error) -> Failure {
        let why = error.to_string();
        if self.json {
            say(&serde_json::json!({"error": why}).to_string());
        }
        Failure::Failed(why)
    }
}

/// Sends a notice, and prints what `progress` makes of the way to its reply.
pub async fn send(
    client: &Client,
    notice: &Notice,
    patience: Patience,
    progress: Progress,
    stream: Stream,
) -> Result<Answer, Error> {
    let started = Instant::now();
    let progress = RefCell::new(progress);
    let tell = |step: Step| {
        let rows = progress.borrow_mut().step(&step, started.elapsed());
        match step {
            Step::Retrying { .. } => Stream::Stderr.print(&rows),
            Step::Accepted(_) | Step::Progress(_) => stream.print(&rows),
        }
    };
    let keep_time = async || -> Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            stream.print(&progress.borrow_mut().tick(started.elapsed()));
        }
    };
    let answer = tokio::select! {
        sent = client.send(notice, patience, tell) => sent?,
        never = keep_time() => match never {},
    };
    stream.print(
        &progress
            .borrow_mut()
            .finish(&answer.reply, started.elapsed()),
    );
    Ok(answer)
}

/// Whoever waited wanted the commit live, so for them nothing else is a success.
pub fn require_applied(reply: &Reply) -> Result<(), Failure> {
    match reply.outcome {
        Word::Known(Outcome::Applied | Outcome::Superseded | Outcome::DryRun) => Ok(()),
        _ => Err(Failure::Reported),
    }
}
