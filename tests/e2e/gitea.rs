//! The real Gitea, with a webhook or with our hook, and no mapping.

use crate::lab::*;
use serde_json::{Value, json};

#[test]
fn one_organisation_webhook_gets_pushes_tags_and_deletions_to_their_sources() {
    let scene = Scene::new("gitea");
    let gitea = Gitea::start();
    gitea.post("orgs", json!({"username": "Team"}));
    gitea.post(
        "orgs/Team/repos",
        json!({"name": "App", "default_branch": "main"}),
    );
    // Flux spells the name in lower case.
    let fetch_url = format!("{}/team/app.git", gitea.url());
    let repo = scene.deploy(
        Repo::new("App", &gitea.push_url("Team/App"), &fetch_url),
        &["web"],
    );
    scene.source("tags", &fetch_url, json!({"ref": {"semver": "*"}}));
    scene.source("topic", &fetch_url, json!({"ref": {"branch": "topic"}}));
    let bridge = scene.bridge();
    for kind in ["json", "form"] {
        let config = json!({"url": bridge.url(), "content_type": kind, "secret": KEY});
        let events = ["push", "delete"];
        let hook = json!({"type": "gitea", "active": true, "events": events, "config": config});
        gitea.post("orgs/Team/hooks", hook);
    }
    let until_both = |reference: &str, commit: &str, field: &str, value: &str| {
        let is_it = |entry: &&Value| {
            entry["format"] == "Gitea"
                && entry["ref"] == reference
                && entry["commit"] == commit
                && entry[field] == value
        };
        until(&format!("{reference} to be {value}"), || {
            bridge.history().iter().filter(is_it).count() == 2
        });
    };

    let commit = scene.change(&repo, &["web"], "2");
    repo.git(&["tag", "--annotate", "--message=.", "v1.0.0"]);
    repo.push(&["main", "main:topic", "v1.0.0"]);
    for reference in ["refs/heads/main", "refs/heads/topic", "refs/tags/v1.0.0"] {
        until_both(reference, &commit, "outcome", "applied");
    }
    assert_eq!(scene.value("web"), "2");
    assert_eq!(scene.revision("tags"), format!("v1.0.0@sha1:{commit}"));

    repo.git(&["reset", "--hard", "HEAD~"]);
    repo.push(&["--force", "main", ":topic"]);
    until("the force push to be applied", || scene.value("web") == "1");
    until_both("refs/heads/topic", &"0".repeat(40), "reason", "RefDeleted");
    for entry in bridge.history() {
        assert_ne!(entry["outcome"], "refused");
    }
}

#[test]
fn with_our_hook_beside_giteas_own_the_pusher_can_wait() {
    let scene = Scene::new("gitea-hook");
    let gitea = Gitea::start();
    let repo = scene.deploy(gitea.create("app"), &["web"]);
    let bridge = scene.bridge();
    let bare = gitea.bare("dev/app");
    let install = |dir| run(fluxhook().arg("install-hook").arg(bare.join(dir)));
    install("hooks").expect(1, &["install into", "hooks/post-receive.d"]);
    assert_eq!(install("hooks/post-receive.d").stderr, "");
    let configure = |key, value: &str| {
        let file = bare.join("config");
        repo.git(&["config", "--file", file.to_str().unwrap(), key, value]);
    };
    configure("fluxhook.url", &bridge.url());
    configure("fluxhook.secretFile", bridge.key_file().to_str().unwrap());

    let commit = scene.change(&repo, &["web"], "2");
    let lines = repo.push_unhurried(&["-o", "wait"]);
    assert_eq!(scene.value("web"), "2");
    let ours: Vec<_> = lines
        .iter()
        .filter(|line| line.starts_with("fluxhook: "))
        .collect();
    let applied = format!("fluxhook: dev/app applied main@{}", &commit[..7]);
    assert!(ours[0].starts_with("fluxhook: dev/app "), "{lines:?}");
    assert!(ours[ours.len() - 1].starts_with(&applied), "{lines:?}");
    let branch = gitea.get("repos/dev/app/branches/main");
    assert_eq!(branch["commit"]["id"], commit);

    repo.break_folder("web");
    let lines = repo.push(&["-o", "wait"]).join("\n");
    assert!(lines.contains("fluxhook: dev/app failed"), "{lines}");
}
