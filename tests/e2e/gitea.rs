//! The real Gitea, with one webhook for a whole organisation and no mapping.

use crate::lab::*;
use serde_json::{Value, json};
use std::process::Command;

const USER: &str = "dev:not-a-real-password";

struct Gitea {
    _process: Process,
    url: String,
    _dir: Scratch,
}

impl Gitea {
    fn start() -> Self {
        let (dir, port) = (Scratch::new(), free_port());
        let config = dir.write(
            "app.ini",
            format!(
                "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
"
            ),
        );
        let gitea = |args: &[&str]| {
            let mut command = tool("gitea");
            command
                .env("HOME", &*dir)
                .arg("--work-path")
                .arg(&*dir)
                .arg("--config")
                .arg(&config)
                .args(args);
            command
        };
        let (name, password) = USER.split_once(':').unwrap();
        run(&mut gitea(&["migrate"])).ok();
        run(gitea(&[
            "admin",
            "user",
            "create",
            "--admin",
            "--email=dev@example.test",
        ])
        .args(["--username", name, "--password", password]))
        .ok();
        let mut process = Process::start(&mut gitea(&["web"]));
        process.until_up("Gitea", |_| {
            send(port, &request("GET /api/healthz", &[], b"")).ok()
        });
        Self {
            _process: process,
            url: format!("http://{USER}@127.0.0.1:{port}"),
            _dir: dir,
        }
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "--noproxy",
            "*",
            "-H",
            "Content-Type: application/json",
            "-d",
            &body.to_string(),
        ]);
        serde_json::from_str(&run(curl.arg(format!("{}/api/v1/{path}", self.url))).ok())
            .unwrap_or_default()
    }
}

#[test]
fn one_organisation_webhook_gets_pushes_tags_and_deletions_to_their_sources() {
    let (scene, gitea) = (Scene::new("gitea"), Gitea::start());
    gitea.post("orgs", json!({"username": "Team"}));
    gitea.post(
        "orgs/Team/repos",
        json!({"name": "App", "default_branch": "main"}),
    );
    // Flux spells the name in lower case.
    let fetch_url = format!(
        "{}/team/app.git",
        gitea.url.replace(&format!("{USER}@"), "")
    );
    let repo = scene.deploy(
        Repo::new("App", &format!("{}/Team/App.git", gitea.url), &fetch_url),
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
