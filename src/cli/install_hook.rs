//! `fluxhook install-hook`: needs no shell, so it runs from our own image as an init container.

use super::{Failure, git, say, warn};
use std::{
    env,
    ffi::OsStr,
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{self, Path, PathBuf},
};

/// The link to the binary. Among Gitea's hooks it sorts after `gitea`, so that a pusher who waits
/// does not hold up Gitea's own work.
pub const HOOK: &str = "post-receive";
/// Gitea's and Forgejo's folder, in which every program is run as a hook.
const CHAIN: &str = "post-receive.d";
const BINARY: &str = "fluxhook";

#[derive(clap::Args)]
pub struct Args {
    /// The hooks folder: Soft Serve's <data path>/hooks, a bare repository's, or on Gitea its
    /// hooks/post-receive.d
    dir: PathBuf,
}

pub fn run(Args { dir }: &Args) -> Result<(), Failure> {
    refuse_repository(dir)?;
    let hook = dir.join(HOOK);
    if is_another_hook(&hook) {
        return Err(another_hook(dir));
    }
    if let Some(parent) = dir.parent()
        && !parent.as_os_str().is_empty()
        && !parent.exists()
    {
        warn(&format!(
            "fluxhook: creating {}, which did not exist: is the path right?",
            parent.display()
        ));
    }
    let hooks = install(dir).map_err(|error| {
        Failure::Failed(format!("cannot install into {}: {error}", dir.display()))
    })?;
    say(&format!("installed {}", hook.display()));
    if let Some(other) = other_hooks_path(&hooks) {
        warn(&format!(
            "fluxhook: warning: core.hooksPath is {}, so git will not run this hook: install it \
             there, or unset that",
            other.display()
        ));
    }
    Ok(())
}

fn is_repository(dir: &Path) -> bool {
    dir.join("objects").is_dir() && dir.join("HEAD").is_file()
}

fn refuse_repository(dir: &Path) -> Result<(), Failure> {
    for repository in [dir, &dir.join(".git")] {
        if is_repository(repository) {
            return Err(Failure::Usage(format!(
                "{} is a repository: its hooks folder is {}",
                dir.display(),
                repository.join("hooks").display()
            )));
        }
    }
    Ok(())
}

/// Ours is a link to the binary, beside it or in the folder above.
fn is_another_hook(hook: &Path) -> bool {
    let ours = [PathBuf::from(BINARY), Path::new("..").join(BINARY)];
    match fs::read_link(hook) {
        Ok(target) => !ours.contains(&target),
        Err(_) => hook.exists(),
    }
}

fn another_hook(dir: &Path) -> Failure {
    let chain = dir.join(CHAIN);
    let remedy = if chain.is_dir() {
        format!("install into {}", chain.display())
    } else {
        "have it pipe its input to `fluxhook hook`".to_owned()
    };
    Failure::Failed(format!(
        "{} is someone else's hook, so nothing was changed. To run both, {remedy}",
        dir.join(HOOK).display()
    ))
}

/// Returns the folder that got the binary, which is the one that git must take its hooks from.
fn install(dir: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(dir)?;
    let is_chain = path::absolute(dir)?.ends_with(CHAIN);
    // In a chain, the binary would itself be run, and start a server.
    let target = if is_chain {
        Path::new("..").join(BINARY)
    } else {
        PathBuf::from(BINARY)
    };
    let binary = dir.join(&target);
    replace(&binary, copy_self)?;
    replace(&dir.join(HOOK), |draft| symlink(&target, draft))?;
    binary.with_file_name("").canonicalize()
}

/// By way of a rename: a hook may be running from the old file, and the next must find a whole one.
fn replace(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_file_name(format!(".{BINARY}.new"));
    _ = fs::remove_file(&draft);
    let result = write(&draft).and_then(|()| fs::rename(&draft, path));
    if result.is_err() {
        _ = fs::remove_file(&draft);
    }
    result
}

fn copy_self(to: &Path) -> io::Result<()> {
    let program = match env::current_exe() {
        Ok(program) => program,
        // There may be no /proc.
        Err(error) => env::args_os().next().ok_or(error)?.into(),
    };
    fs::copy(program, to)?;
    fs::set_permissions(to, fs::Permissions::from_mode(0o755))
}

/// Where git takes hooks from instead, if `hooks` is a repository's folder and git is here to ask.
fn other_hooks_path(hooks: &Path) -> Option<PathBuf> {
    let repository = hooks.parent()?;
    if !is_repository(repository) {
        return None;
    }
    let mut args = vec![OsStr::new("--git-dir"), repository.as_os_str()];
    args.extend(["config", "--path", "--get", "core.hooksPath"].map(OsStr::new));
    // A push's hooks run in the repository, so a relative path starts there.
    let configured = repository.join(git::ask(&args).ok()?);
    match configured.canonicalize() {
        Ok(folder) if folder == hooks => None,
        _ => Some(configured),
    }
}
