//! The real Gitea, with one webhook for a whole organisation and no mapping.

use crate::lab::*;
use serde_json::{Value, json};

#[test]
fn one_organisation_webhook_gets_pushes_tags_and_deletions_to_their_sources() {
    let (scene, gitea) = (Scene::new("gitea"), Gitea::start());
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
        gitea.post(
            "orgs/Team/hooks",
            json!({"type": "gitea", "active": true, "events": ["push", "delete"], "config": config}),
        );
    }
    let until_both = |reference: &str, commit: &str, field: &str, value: &str| {
        let is_it = |entry: &&Value| {
            entry["ref"] == reference && entry["commit"] == commit && entry[field] == value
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
    assert_eq!(
        (scene.value("web"), scene.revision("tags")),
        ("2".into(), format!("v1.0.0@sha1:{commit}"))
    );

    repo.git(&["reset", "--hard", "HEAD~"]);
    repo.push(&["--force", "main", ":topic"]);
    until("the force push to be applied", || scene.value("web") == "1");
    until_both("refs/heads/topic", &"0".repeat(40), "reason", "RefDeleted");
    assert!(
        bridge
            .history()
            .iter()
            .all(|entry| entry["format"] == "Gitea" && entry["outcome"] != "refused")
    );
}
