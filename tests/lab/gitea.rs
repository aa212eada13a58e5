//! The real Gitea, with one administrator.

use super::{Process, Reply, Repo, Scratch, free_port, request, run, send, tool};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

const PASSWORD: &str = "not-a-real-password";

pub struct Gitea {
    pub process: Process,
    pub port: u16,
    /// Its work folder, which holds its config and its data.
    pub dir: Scratch,
}

impl Gitea {
    /// The administrator's name.
    pub const USER: &str = "dev";

    pub fn start() -> Self {
        let dir = Scratch::new();
        let port = free_port();
        dir.write("app.ini", config(port));
        run(command(&dir).arg("migrate")).ok();
        run(command(&dir)
            .args(["admin", "user", "create", "--admin"])
            .args(["--username", Self::USER, "--password", PASSWORD])
            .arg("--email=dev@example.test"))
        .ok();
        let mut process = Process::start(command(&dir).arg("web"));
        let probe = request("GET /api/healthz", &[], b"");
        process.until_up("Gitea", |_| send(port, &probe).ok());
        Self { process, port, dir }
    }

    /// Its address, with no credentials and no final slash.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Where the administrator pushes to `OWNER/NAME`.
    pub fn push_url(&self, repository: &str) -> String {
        let (user, port) = (Self::USER, self.port);
        format!("http://{user}:{PASSWORD}@127.0.0.1:{port}/{repository}.git")
    }

    /// The folder of the bare repository `OWNER/NAME`.
    pub fn bare(&self, repository: &str) -> PathBuf {
        let folder = format!("{}.git", repository.to_lowercase());
        self.dir.join("repositories").join(folder)
    }

    /// A new public repository of the administrator's, and a working copy of it.
    pub fn create(&self, name: &str) -> Repo {
        self.post(
            "user/repos",
            json!({"name": name, "default_branch": "main"}),
        );
        let repository = format!("{}/{name}", Self::USER);
        let url = format!("{}/{repository}.git", self.url());
        Repo::new(name, &self.push_url(&repository), &url)
    }

    /// A new access token of the administrator's, with scopes such as `write:repository`.
    pub fn token(&self, scopes: &[&str]) -> String {
        let name = format!("token-{}", fastrand::u32(..));
        let path = format!("users/{}/tokens", Self::USER);
        let token = self.post(&path, json!({"name": name, "scopes": scopes}));
        token["sha1"].as_str().unwrap().to_owned()
    }

    /// Reads a path under `/api/v1/`, which must succeed.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        succeeded(self.call("GET", path, b""))
    }

    /// Posts to a path under `/api/v1/`, which must succeed.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        succeeded(self.call("POST", path, body.to_string().as_bytes()))
    }

    /// Any call of its API, as the administrator.
    pub fn call(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        let credentials = BASE64_STANDARD.encode(format!("{}:{PASSWORD}", Self::USER));
        let authorization = format!("Basic {credentials}");
        let headers = [
            ("Authorization", authorization.as_str()),
            ("Content-Type", "application/json"),
        ];
        let line = format!("{method} /api/v1/{path}");
        send(self.port, &request(&line, &headers, body)).unwrap()
    }
}

#[track_caller]
fn succeeded(reply: Reply) -> Value {
    assert!(
        reply.status < 300,
        "Gitea answered {}: {}",
        reply.status,
        reply.body
    );
    reply.json
}

fn command(dir: &Path) -> Command {
    let mut command = tool("gitea");
    command.env("HOME", dir);
    command.arg("--work-path").arg(dir);
    command.arg("--config").arg(dir.join("app.ini"));
    command
}

fn config(port: u16) -> String {
    format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[repository]
ROOT = repositories
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
"
    )
}
