//! The command line: a file for each subcommand.

mod changes;
mod check;
mod checkout;
mod choices;
mod git;
mod hook;
mod install_hook;
mod local;
mod notify;
mod output;
mod placing;
mod sending;
mod serve;
mod setup;
mod status;
mod subject;
mod waiting;

use crate::support::text;
use clap::{CommandFactory, Parser, Subcommand};
use std::{ffi::OsString, io::Write, path::Path, process::ExitCode};

const EXAMPLES: &str = "\
Examples:
  Run the bridge against your current cluster, finding sources by their URL:
    FLUXHOOK_SECRET=$(cat key) fluxhook serve
  Announce this checkout's commit and stay until Flux has applied it:
    fluxhook notify --url http://localhost:8080/hook --secret-file key --wait
  Ask whether it is live:
    fluxhook status --url http://localhost:8080/hook --secret-file key
  Have Soft Serve announce every push:
    fluxhook install-hook /soft-serve/hooks
  See which repository reaches which objects:
    fluxhook check --config config.yaml --keys-dir keys

Exit status: 0 done, 1 failed, 2 wrong call or config.";

/// Makes `git push` deploy at once with Flux, and tells the pusher how it went.
#[derive(Parser)]
#[command(name = "fluxhook", version, after_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Run the bridge (also with no subcommand)
    Serve(serve::Args),
    /// Send one signed notice
    Notify(notify::Args),
    /// Ask what is live, and change nothing
    Status(status::Args),
    /// Be a git post-receive hook, for Soft Serve or any bare repository
    Hook(hook::Args),
    /// Put this binary into a hooks folder as its post-receive hook
    InstallHook(install_hook::Args),
    /// Validate the config and keys; with a cluster, also permissions and targets
    Check(check::Args),
    /// Print a shell's completions, as in: source <(fluxhook completions bash)
    Completions { shell: clap_complete::Shell },
}

/// Why a command did not succeed.
enum Failure {
    /// Exit status 2.
    Usage(String),
    /// Exit status 1.
    Failed(String),
    /// Exit status 1, and the output has said why.
    Reported,
}

pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments
        .first()
        .is_some_and(|program| Path::new(program).ends_with(install_hook::HOOK))
    {
        arguments.insert(1, "hook".into());
    }
    let cli = Cli::parse_from(arguments);
    let result = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(args) => block_on(serve::run(args)),
        Command::Notify(args) => block_on(notify::run(args)),
        Command::Status(args) => block_on(status::run(args)),
        Command::Hook(args) => block_on(hook::run(args)),
        Command::InstallHook(args) => install_hook::run(&args),
        Command::Check(args) => block_on(check::run(args)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fluxhook", &mut script);
            std::io::stdout()
                .write_all(&script)
                .map_err(|_| Failure::Reported)
        }
    };
    if let Err(Failure::Usage(why) | Failure::Failed(why)) = &result {
        warn(&format!("fluxhook: {why}"));
    }
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Usage(_)) => ExitCode::from(2),
        Err(_) => ExitCode::FAILURE,
    }
}

/// One thread is enough for tens of thousands of notices a second, and costs the least memory.
fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Failure::Failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(command);
    // A name lookup cannot be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Prints one harmless line. A reader who has left is no error.
fn say(line: &str) {
    _ = writeln!(std::io::stdout(), "{}", text::printable(line));
}

/// As [`say`], on standard error.
fn warn(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", text::printable(line));
}
