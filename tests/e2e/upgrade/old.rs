//! fluxhook 0.2.0, taken from git's history and built once into the lab's cache.

use crate::{
    install::checkout,
    lab::{cache, run},
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

const COMMIT: &str = "38dc94576336afca1f9a4e7663ef4acc50933eaf";

/// Its files.
pub static CHECKOUT: LazyLock<PathBuf> = LazyLock::new(|| cached("checkout", unpack));
pub static BINARY: LazyLock<PathBuf> = LazyLock::new(|| cached("bin", build).join("fluxhook"));

/// A folder that is there whole or not at all, even after Ctrl-C.
fn cached(name: &str, fill: fn(&Path)) -> PathBuf {
    let parent = cache().join("fluxhook-0.2.0");
    let folder = parent.join(name);
    if !folder.exists() {
        fs::create_dir_all(&parent).unwrap();
        let draft = tempfile::tempdir_in(&parent).unwrap();
        fill(draft.path());
        fs::rename(draft.path(), &folder).unwrap();
    }
    folder
}

fn unpack(folder: &Path) {
    let archive = tempfile::NamedTempFile::new().unwrap();
    let archived = run(Command::new("git")
        .current_dir(checkout())
        .args(["archive", COMMIT, "--output"])
        .arg(archive.path()));
    assert_eq!(
        archived.code, 0,
        "these tests need version 0.2.0 from git's history. \
         In a shallow clone, run `git fetch --unshallow`. git said: {}",
        archived.stderr
    );
    run(Command::new("tar")
        .current_dir(folder)
        .arg("-xf")
        .arg(archive.path()))
    .ok();
}

/// Builds in our own target folder, to use the libraries that are compiled there. So the binary
/// needs another name, or it would replace the one under test.
fn build(folder: &Path) {
    let name = "fluxhook-old";
    let sources = tempfile::tempdir().unwrap();
    unpack(sources.path());
    let manifest = sources.path().join("Cargo.toml");
    let mut text = fs::read_to_string(&manifest).unwrap();
    text += &format!("\n[[bin]]\nname = \"{name}\"\npath = \"src/main.rs\"\n");
    fs::write(manifest, text).unwrap();

    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    run(Command::new(env!("CARGO"))
        .current_dir(&sources)
        .args(["build", "--locked", "--bin", name, "--target-dir"])
        .arg(target))
    .ok();
    fs::copy(target.join("debug").join(name), folder.join("fluxhook")).unwrap();
}
