//! Questions to `git` about the repository that a command runs in.

use rustix::process::{Pid, Signal, kill_process};
use std::{
    ffi::OsStr,
    fmt, io,
    process::{Command, Stdio},
};
use tokio::{io::AsyncReadExt, process::Child};

pub enum Error {
    /// git cannot be started.
    Missing(io::Error),
    /// Exit status 1, which is git's "no" and "not found".
    No,
    /// The first line of git's complaint.
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(error) => write!(f, "cannot run git: {error}"),
            Self::No => f.write_str("git does not know it"),
            Self::Failed(complaint) => write!(f, "git says: {complaint}"),
        }
    }
}

/// What git prints, without the last line end.
pub fn ask(args: &[impl AsRef<OsStr>]) -> Result<String, Error> {
    let output = command(args).output().map_err(Error::Missing)?;
    match output.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()),
        Some(1) => Err(Error::No),
        _ => {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let first_line = complaint.lines().next().unwrap_or_default();
            Err(Error::Failed(first_line.to_owned()))
        }
    }
}

/// What git prints, if it succeeds and that is at most this many bytes. git is ended if the caller
/// gives up.
pub async fn read(args: &[&str], most: usize) -> Option<Vec<u8>> {
    let mut git = tokio::process::Command::from(command(args));
    git.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut git = Running(git.spawn().ok()?);
    let mut output = Vec::new();
    let mut stdout = git.0.stdout.take()?.take(most as u64 + 1);
    stdout.read_to_end(&mut output).await.ok()?;
    (output.len() <= most && git.0.wait().await.ok()?.success()).then_some(output)
}

struct Running(Child);

/// A fetch that is killed outright leaves its lock behind, and that stops every later one.
impl Drop for Running {
    fn drop(&mut self) {
        let id = self.0.id().and_then(|id| i32::try_from(id).ok());
        if let Some(id) = id.and_then(Pid::from_raw) {
            _ = kill_process(id, Signal::TERM);
        }
    }
}

fn command(args: &[impl AsRef<OsStr>]) -> Command {
    let mut git = Command::new("git");
    git.args(args)
        // A partial clone would ask its server for each id that it lacks.
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null());
    git
}

/// The id of the commit that a name such as `HEAD~2` or `v1.0` leads to.
pub fn commit(name: &str) -> Result<String, Error> {
    let resolve = |name| ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]);
    // In two steps, as a name such as `:/text` would take the suffix for part of itself.
    let peeled = format!("{}^{{commit}}", resolve(name)?);
    resolve(&peeled)
}
