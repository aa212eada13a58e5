//! `cargo install`. The first run compiles every dependency; later ones only fluxhook.

use super::{CLUSTER, app, checkout};
use crate::lab::{Bridge, Repo, Scene, Scratch, run};
use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

#[test]
fn cargo_install_from_the_package_and_from_git_gives_a_binary_that_deploys_a_push() {
    // The paths stay the same between runs, or each run would leave another build behind.
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let home = cargo_home(&kept);
    let sources = emptied(kept.join("sources"));
    let cargo = |dir: &Path| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(dir)
            .env("CARGO_HOME", &home)
            .env("CARGO_TARGET_DIR", kept.join("target"));
        cargo.env("CARGO_INCREMENTAL", "0");
        cargo
    };
    let install = |source: &[&str]| {
        let root = Scratch::new();
        run(cargo(&root)
            .args(["install", "--debug", "--offline", "--locked", "--root=."])
            .args(source))
        .ok();
        deploys_a_push(&root);
    };

    run(cargo(checkout())
        .args(["package", "--allow-dirty", "--no-verify"])
        .args(["--offline", "--locked"]))
    .ok();
    let version = env!("CARGO_PKG_VERSION");
    let package = kept.join(format!("target/package/fluxhook-{version}.crate"));
    // -m: with the package's fixed file times, cargo would take the last run's build for fresh.
    run(Command::new("tar")
        .current_dir(&sources)
        .arg("-xzmf")
        .arg(package)
        .arg("--strip-components=1"))
    .ok();
    install(&["--path", sources.to_str().unwrap()]);

    let repository = snapshot(emptied(kept.join("repository")));
    let url = format!("file://{}", repository.display());
    // Offline, cargo clones not even a local URL. Asked for a crate that is not there, it clones
    // and does no more.
    run(cargo(&kept).args(["install", "--git", &url, "absent"]))
        .expect(101, &["could not find `absent`"]);
    install(&["--git", &url, "fluxhook"]);
}

fn emptied(dir: PathBuf) -> PathBuf {
    _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// One with the user's settings and downloaded crates, so that our clones do not pile up in
/// theirs.
fn cargo_home(kept: &Path) -> PathBuf {
    let users = match env::var_os("CARGO_HOME") {
        Some(path) => PathBuf::from(path),
        None => env::home_dir().unwrap().join(".cargo"),
    };
    let home = emptied(kept.join("home"));
    for name in ["registry", "config.toml"] {
        symlink(users.join(name), home.join(name)).unwrap();
    }
    home
}

/// A bare repository with the checkout as it is now, committed or not.
fn snapshot(bare: PathBuf) -> PathBuf {
    let path = bare.to_str().unwrap();
    let repo = Repo::new("fluxhook", path, path);
    repo.git(&["init", "--bare", "--initial-branch=main", path]);
    repo.git(&["--work-tree", checkout().to_str().unwrap(), "add", "--all"]);
    repo.git(&["commit", "--message=snapshot"]);
    repo.push(&[]);
    bare
}

/// With the installed binary as both the bridge and the hook.
fn deploys_a_push(root: &Path) {
    let installed = || {
        let mut command = Command::new(root.join("bin/fluxhook"));
        command.current_dir(root).env_clear();
        command
    };
    let scene = Scene::inside(&CLUSTER, "cargo");
    let repo = app(&scene);
    let usual = scene.bridge_command();
    let variables = usual
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    let bridge = Bridge::start(installed().args(usual.get_args()).envs(variables));
    let hooks = scene.git.bare(&repo.name).join("hooks");
    run(installed().arg("install-hook").arg(hooks)).ok();

    scene.change(&repo, &["web"], "2");
    let mut push = repo.push_command(&["-o", "wait=80s"]);
    push.env("FLUXHOOK_URL", bridge.url());
    push.env("FLUXHOOK_SECRET_FILE", bridge.key_file());
    run(&mut push).expect(0, &["applied"]);
    assert_eq!(scene.value("web"), "2");
    bridge.admin("/").expect(200, &[&repo.name]);
}
