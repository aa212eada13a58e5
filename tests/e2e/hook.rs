//! `git push` to a bare repository that has our hook.

use crate::lab::*;
use serde_json::json;

#[test]
fn a_push_deploys_and_with_wait_the_pusher_sees_each_step() {
    let scene = Scene::new("hook");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);
    let namespace = &scene.namespace;
    let accepted = format!("fluxhook: app accepted: asking GitRepository {namespace}/app");

    let commit = scene.change(&repo, &["web"], "2");
    assert_eq!(repo.push_unhurried(&[]), [&*accepted]);
    scene.until_applied("web", &commit);

    let short = &scene.change(&repo, &["web"], "3")[..7];
    let lines = repo.push_unhurried(&["-o", "wait", "-o", "verbose"]);
    assert_eq!(scene.value("web"), "3");
    assert_eq!(lines[0], accepted);
    let last = lines.len() - 1;
    for (number, text) in [
        (
            1,
            format!("GitRepository {namespace}/app fetched main@{short}"),
        ),
        (
            last - 1,
            format!("Kustomization {namespace}/web applied main@{short}"),
        ),
        (last, format!("fluxhook: app applied main@{short} in ")),
    ] {
        assert!(lines[number].contains(&text), "{text:?} in {lines:?}");
    }

    let ignored =
        format!("fluxhook: app ignored: GitRepository {namespace}/app follows branch main");
    assert_eq!(
        repo.push_unhurried(&["main:feature", "-o", "wait"]),
        [ignored]
    );

    repo.break_folder("web");
    let mut lines = repo.push_unhurried(&["-o", "wait=1m"]);
    let closing = lines.pop().unwrap();
    assert!(
        closing.starts_with("fluxhook: app failed after"),
        "{closing}"
    );
    assert!(lines.pop().unwrap().contains("next: push a fix"));
    let failure = lines.pop().unwrap();
    assert!(failure.contains("MalformedYAMLError"), "{failure}");
}

#[test]
fn the_manuals_script_runs_another_hook_and_then_ours() {
    let scene = Scene::new("chained");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);
    let script = sample("soft-serve.md", "sh", "your-own-hook").replace("your-own-hook", "cat");
    scene.git.dir.write(
        "app.git/hooks/post-receive",
        script.replace("/usr/local/bin/", "hooks/"),
    );

    let before = repo.head();
    let commit = scene.change(&repo, &["web"], "2");
    let lines = repo.push(&["-o", "wait"]);
    assert_eq!(lines[0], format!("{before} {commit} refs/heads/main"));
    assert!(
        lines[lines.len() - 1].starts_with(&format!("fluxhook: app applied main@{}", &commit[..7])),
        "{lines:?}"
    );
}

#[test]
fn annotated_tags_reach_tag_and_semver_sources_and_no_branch() {
    let scene = Scene::new("tags");
    let repo = scene.app(&[]);
    let tag = |name| _ = repo.git(&["tag", "--force", "--annotate", "--message=.", name]);
    ["v1.0.0", "stable"].into_iter().for_each(tag);
    repo.push(&["--tags"]);
    for (name, reference) in [
        ("semver", json!({"semver": "1.x"})),
        ("stable", json!({"tag": "stable"})),
    ] {
        scene.source(name, &repo.url, json!({"ref": reference}));
        scene.until_fetched(name, &repo.head());
    }
    let bridge = scene.bridge();
    scene.install_hook(&repo, &bridge);

    let commit = repo.commit(&[]);
    ["v1.1.0", "stable"].into_iter().for_each(tag);
    assert!(
        repo.push(&["--force", "--tags", "-o", "wait"])
            .pop()
            .unwrap()
            .contains("app applied")
    );
    assert_eq!(
        ["semver", "stable"].map(|name| scene.revision(name)),
        ["v1.1.0", "stable"].map(|tag| format!("{tag}@sha1:{commit}"))
    );
    tag("v2.0.0");
    assert!(
        repo.push(&["v2.0.0", "-o", "wait"])
            .pop()
            .unwrap()
            .contains("ignored: GitRepository")
    );
    assert_eq!(bridge.history()[0]["reason"], "NotSelected");
    assert_eq!(scene.requested(GIT, "app"), None);
}

#[test]
fn the_hook_ends_when_the_pusher_leaves_and_the_push_goes_on() {
    let scene = Scene::new("leave");
    let repo = scene.app(&[]);
    let bridge = scene.bridge();
    let commit = repo.commit(&[]);
    let mut hook = fluxhook();
    hook.args(["hook", "--repository=app", "--url", &bridge.url()])
        .env("FLUXHOOK_SECRET", KEY)
        .env("GIT_PUSH_OPTION_0", "wait");
    let (reader, writer) = std::io::pipe().unwrap();
    let input = scene.git.dir.write(
        "input",
        format!(
            "{} {commit} refs/heads/main\n",
            repo.git(&["rev-parse", "HEAD~"])
        ),
    );
    let mut hook = hook
        .stdin(std::fs::File::open(input).unwrap())
        .stdout(writer)
        .spawn()
        .unwrap();
    until("the hook to wait", || bridge.metric("waiters") == 1.0);
    drop(reader);
    assert_eq!(hook.wait().unwrap().code(), Some(1));
    until("its wait to be given up", || {
        bridge.metric("waiters") == 0.0
    });
    assert_eq!(bridge.metric("open_pushes"), 1.0);
    repo.push(&[]);
    scene.until_fetched("app", &commit);
}
