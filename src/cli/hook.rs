//! `fluxhook hook`: git's `post-receive` hook. The pusher waits for it and reads what it prints.

use super::{
    Failure, say,
    sending::{self, Destination},
};
use crate::{api::client::Step, git, limits, webhook::plain::wait_time};
use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;
use serde_json::json;
use std::{
    env,
    io::{self, BufRead, Write},
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};
use tokio::{task::spawn_blocking, time::timeout};

/// All that a push may be held up for, unless the pusher asked to wait. The rest of 3 s is for starting and ending.
const BUDGET: Duration = Duration::from_millis(2700);
/// Of that, what git may take to peel tags.
const PEELING: Duration = Duration::from_secs(1);

const HELP: &str = "\
Reads git's \"old new ref\" lines from standard input. Called by the name post-receive, the binary is this command.
What no flag or variable sets is read from git's config: fluxhook.url, fluxhook.secretFile, fluxhook.gitHost and
fluxhook.repository. With `git push -o wait` or `-o wait=2m` it stays and shows the rollout.";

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

#[derive(Clone, Serialize)]
struct Moved {
    before: String,
    commit: String,
    r#ref: String,
}

pub async fn run(mut args: Args) -> Result<(), Failure> {
    let started = Instant::now();
    let moved = read_refs().map_err(|error| Failure::Usage(format!("standard input: {error}")))?;
    if moved.is_empty() {
        return Ok(());
    }
    args.complete();
    let endpoint = args.destination.endpoint(
        "set FLUXHOOK_URL on the git server, or its git config fluxhook.url",
        "set FLUXHOOK_SECRET_FILE on the git server, or its git config fluxhook.secretFile",
    )?;
    let mut notice = json!({"repository": args.repository, "host": args.destination.git_host});
    // More refs than a notice holds are announced as "something changed", which asks every source.
    if moved.len() <= limits::REFS {
        notice["refs"] = json!(peel(moved).await);
    }
    let wait = wait_option();
    let tell = |step: Step| {
        _ = sending::progress(step)
            .filter(|_| wait.is_some())
            .inspect(|line| say(line))
    };
    let report = tokio::select! {
        sent = endpoint.send(notice, wait, BUDGET.saturating_sub(started.elapsed()), tell) => sent,
        () = pusher_leaves(), if wait.is_some() => return Err(Failure::Reported),
    };
    let report =
        report.map_err(|why| Failure::Failed(format!("{why}; the push itself went through")))?;
    let lines = if wait.is_some() {
        sending::conclusion(&report)
    } else {
        vec![sending::headline(&report)]
    };
    lines.iter().for_each(|line| say(line));
    sending::status(&report, wait.is_some())
}

impl Args {
    /// Fills the gaps from git's config, as a plain git server has no easy way to set variables.
    fn complete(&mut self) {
        let output = Command::new("git")
            .args(["config", "--null", "--get-regexp", r"^fluxhook\."])
            .output();
        let config = output
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap_or_default();
        let setting = |name: &str| {
            config
                .rsplit('\0')
                .find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('\n')?.to_owned()))
        };
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let Destination {
            url,
            secret_file,
            git_host,
        } = &mut self.destination;
        *url = url.take().or_else(|| setting("fluxhook.url"));
        *git_host = git_host.take().or_else(|| setting("fluxhook.githost"));
        if secret_file.is_none() && variable("FLUXHOOK_SECRET").is_none() {
            *secret_file = setting("fluxhook.secretfile").map(PathBuf::from);
        }
        let named = self
            .repository
            .take()
            .or_else(|| variable("SOFT_SERVE_REPO_NAME"));
        self.repository = named
            .or_else(|| setting("fluxhook.repository"))
            .or_else(folder_name);
    }
}

/// Hooks run in the bare repository, or in `.git`.
fn folder_name() -> Option<String> {
    let folder = env::current_dir().ok()?;
    let name = folder.iter().rev().find(|name| *name != ".git")?;
    Some(git::repository_name(&name.to_string_lossy()).to_owned())
}

fn read_refs() -> io::Result<Vec<Moved>> {
    let mut moved = Vec::new();
    for line in io::stdin().lock().split(b'\n') {
        match *String::from_utf8_lossy(&line?)
            .split_ascii_whitespace()
            .collect::<Vec<_>>()
        {
            [] => {}
            [before, commit, name] => moved.push(Moved {
                before: before.into(),
                commit: commit.into(),
                r#ref: name.into(),
            }),
            _ => return Err(io::Error::other("expected git's \"old new ref\" lines")),
        }
    }
    Ok(moved)
}

/// Replaces annotated tags' ids with their commits, which is what Flux shows. A tag that git does not peel in time
/// is announced without one.
async fn peel(mut moved: Vec<Moved>) -> Vec<Moved> {
    let tags = moved
        .iter_mut()
        .filter(|moved| moved.r#ref.starts_with("refs/tags/"));
    let ids: Vec<&mut String> = tags
        .flat_map(|tag| [&mut tag.before, &mut tag.commit])
        .filter(|id| id.contains(|c| c != '0'))
        .collect();
    if !ids.is_empty() {
        let questions = ids.iter().map(|id| format!("{id}^{{commit}}\n")).collect();
        let answers = timeout(PEELING, spawn_blocking(|| cat_file(questions))).await;
        let answers = answers
            .ok()
            .and_then(|joined| joined.ok()?.ok())
            .unwrap_or_default();
        let mut answers = answers.lines();
        for id in ids {
            *id = answers
                .next()
                .filter(|answer| git::Commit::parse(answer).is_some())
                .unwrap_or_default()
                .to_owned();
        }
    }
    moved
}

fn cat_file(questions: String) -> io::Result<String> {
    let mut git = Command::new("git");
    git.args(["cat-file", "--batch-check=%(objectname)"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut git = git.spawn()?;
    // From a thread of its own, or both pipes would fill.
    let input = git.stdin.take();
    std::thread::spawn(move || input.map(|mut input| input.write_all(questions.as_bytes())));
    Ok(String::from_utf8_lossy(&git.wait_with_output()?.stdout).into_owned())
}

/// The push option `wait` or `wait=TIME`.
fn wait_option() -> Option<Duration> {
    let mut options = (0..).map_while(|n| env::var_os(format!("GIT_PUSH_OPTION_{n}")));
    let time = options.find_map(|option| match option.to_str()? {
        "wait" => Some("5m".to_owned()),
        other => other.strip_prefix("wait=").map(str::to_owned),
    })?;
    wait_time(&time)
        .inspect_err(|why| say(&format!("fluxhook: not waiting: -o wait=TIME {why}")))
        .ok()
}

/// No signal says so: our standard output just closes. The notice gets its usual time to go out first.
async fn pusher_leaves() {
    let closed = spawn_blocking(|| {
        let stdout = io::stdout();
        while poll(&mut [PollFd::new(&stdout, PollFlags::empty())], None).is_err() {}
    });
    _ = tokio::join!(closed, tokio::time::sleep(BUDGET));
}
