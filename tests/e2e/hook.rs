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
    assert_eq!(repo.push(&[]), [&*accepted]);
    scene.until_applied("web", &commit);

    let short = &scene.change(&repo, &["web"], "3")[..7];
    let lines = repo.push(&["-o", "wait"]);
    assert_eq!((scene.value("web"), &lines[0]), ("3".into(), &accepted));
    assert!(
        lines[1].ends_with(&format!(
            "GitRepository {namespace}/app fetched main@{short}"
        )),
        "{lines:?}"
    );
    assert!(
        lines[lines.len() - 2].ends_with(&format!(
            "Kustomization {namespace}/web applied main@{short}"
        )),
        "{lines:?}"
    );
    assert!(
        lines[lines.len() - 1].starts_with(&format!("fluxhook: app applied main@{short} in ")),
        "{lines:?}"
    );

    let ignored =
        format!("fluxhook: app ignored: GitRepository {namespace}/app follows branch main");
    assert_eq!(repo.push(&["main:feature", "-o", "wait"]), [ignored]);

    repo.commit(&[("web/map.yaml", "data: [unclosed")]);
    let last = repo.push(&["-o", "wait=1m"]).pop().unwrap();
    assert!(
        last.starts_with("fluxhook: app failed after") && last.contains("MalformedYAMLError"),
        "{last}"
    );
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

    let (before, commit) = (repo.head(), scene.change(&repo, &["web"], "2"));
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
    assert_eq!(
        (&bridge.history()[0]["reason"], scene.requested(GIT, "app")),
        (&json!("NotSelected"), None)
    );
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
