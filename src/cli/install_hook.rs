//! `fluxhook install-hook`: needs no shell, so it runs from our own image as an init container.

use super::{Failure, say, warn};
use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

pub const HOOK: &str = "post-receive";
const BINARY: &str = "fluxhook";

#[derive(clap::Args)]
pub struct Args {
    /// The hooks folder: Soft Serve's <data path>/hooks, or a bare repository's
    dir: PathBuf,
}

pub fn run(Args { dir }: &Args) -> Result<(), Failure> {
    if let Some(repository) = [dir.clone(), dir.join(".git")]
        .iter()
        .find(|dir| dir.join("objects").is_dir() && dir.join("HEAD").is_file())
    {
        let hooks = repository.join("hooks");
        return Err(Failure::Usage(format!(
            "{} is a repository: its hooks folder is {}",
            dir.display(),
            hooks.display()
        )));
    }
    if let Some(parent) = dir
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty() && !parent.exists())
    {
        warn(&format!(
            "fluxhook: creating {}, which did not exist: is the path right?",
            parent.display()
        ));
    }
    let hook = dir.join(HOOK);
    let exists = hook.symlink_metadata().is_ok();
    if exists && !fs::read_link(&hook).is_ok_and(|target| target == Path::new(BINARY)) {
        return Err(Failure::Failed(format!(
            "{} is someone else's hook, so nothing was changed. To run both, have it pipe its input to `fluxhook hook`",
            hook.display()
        )));
    }
    let installed = copy_self(dir).and_then(|()| {
        if exists {
            Ok(())
        } else {
            symlink(BINARY, &hook)
        }
    });
    installed.map_err(|error| {
        Failure::Failed(format!("cannot install into {}: {error}", dir.display()))
    })?;
    say(&format!("installed {}", hook.display()));
    Ok(())
}

/// By way of a rename: a hook may be running from the old file, and the next must find a whole one.
fn copy_self(dir: &Path) -> io::Result<()> {
    let program = std::env::current_exe()
        .or_else(|error| std::env::args_os().next().map(PathBuf::from).ok_or(error))?;
    let draft = dir.join(format!(".{BINARY}.new"));
    fs::create_dir_all(dir)?;
    fs::copy(program, &draft)
        .and_then(|_| fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)))
        .and_then(|()| fs::rename(&draft, dir.join(BINARY)))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}
