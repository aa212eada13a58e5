//! Real git: bare repositories served by `git http-backend`, and a working copy to push from.

use super::{Manifest, Ran, Scratch, host, run};
use axum::{
    Router,
    body::to_bytes,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

/// git, unaffected by the user's own settings.
pub fn git(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(dir)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.env("GIT_TERMINAL_PROMPT", "0")
        .env_remove("FLUXHOOK_URL")
        .env_remove("FLUXHOOK_SECRET");
    git
}

pub struct GitServer {
    pub dir: Scratch,
    pub port: u16,
    down: Arc<AtomicBool>,
}

impl GitServer {
    pub fn start() -> Self {
        let dir = Scratch::new();
        let down = Arc::new(AtomicBool::new(false));
        let root = dir.to_path_buf();
        let is_down = down.clone();
        let handler = move |request| backend(root.clone(), is_down.load(SeqCst), request);
        let port = host(Router::new().fallback(handler));
        Self { dir, port, down }
    }

    /// While it is down it answers Flux with 503; pushes still work.
    pub fn set_down(&self, down: bool) {
        self.down.store(down, SeqCst);
    }

    /// The folder of a bare repository.
    pub fn bare(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.git"))
    }

    pub fn create(&self, name: &str) -> Repo {
        let bare = self.bare(name);
        run(git(&self.dir)
            .args(["init", "--bare", "--initial-branch=main"])
            .arg(&bare))
        .ok();
        run(git(&bare).args(["config", "receive.advertisePushOptions", "true"])).ok();
        Repo::new(
            name,
            bare.to_str().unwrap(),
            &format!("http://127.0.0.1:{}/{name}.git", self.port),
        )
    }

    /// Sets a value in a bare repository's config.
    pub fn configure(&self, name: &str, key: &str, value: &str) {
        run(git(&self.bare(name)).args(["config", key, value])).ok();
    }
}

async fn backend(root: PathBuf, down: bool, request: Request) -> Response {
    if down || !root.exists() {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let (parts, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let header = |name| {
        parts
            .headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    };
    let mut cgi = git(&root);
    cgi.arg("http-backend")
        .env("GIT_PROJECT_ROOT", &root)
        .env("GIT_HTTP_EXPORT_ALL", "1");
    cgi.env("REQUEST_METHOD", parts.method.as_str())
        .env("PATH_INFO", parts.uri.path());
    cgi.env("QUERY_STRING", parts.uri.query().unwrap_or_default())
        .env("CONTENT_TYPE", header("content-type"));
    cgi.env("HTTP_CONTENT_ENCODING", header("content-encoding"))
        .env("CONTENT_LENGTH", body.len().to_string());
    let output = tokio::task::spawn_blocking(move || Ran::bytes(&mut cgi, body.to_vec()).stdout)
        .await
        .unwrap();
    cgi_response(&output)
}

fn cgi_response(output: &[u8]) -> Response {
    let end = output
        .windows(4)
        .position(|window| window == b"\r\n\r\n")
        .unwrap_or_default();
    let mut response = Response::builder();
    for (name, value) in String::from_utf8_lossy(&output[..end])
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        response = if name == "Status" {
            response.status(&value[..3])
        } else {
            response.header(name, value)
        };
    }
    response
        .body(output.get(end + 4..).unwrap_or_default().to_vec().into())
        .unwrap()
}

/// A working copy on branch `main`.
pub struct Repo {
    pub name: String,
    /// Where Flux fetches it from.
    pub url: String,
    pub dir: Scratch,
}

impl Repo {
    pub fn new(name: &str, push_url: &str, url: &str) -> Self {
        let repo = Self {
            name: name.into(),
            url: url.into(),
            dir: Scratch::new(),
        };
        repo.git(&["init", "--initial-branch=main"]);
        repo.git(&["remote", "add", "origin", push_url]);
        for (key, value) in [
            ("user.name", "Dev"),
            ("user.email", "dev@example.test"),
            ("push.default", "current"),
        ] {
            repo.git(&["config", key, value]);
        }
        repo
    }

    /// As a CI runner makes one: a commit deep, on a detached `HEAD`, and with no refs.
    pub fn shallow_clone(name: &str, url: &str) -> Self {
        let clone = Self::new(name, url, url);
        clone.git(&["fetch", "--depth=1", url, "main"]);
        clone.git(&["checkout", "--detach", "FETCH_HEAD"]);
        clone
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        run(git(&self.dir).args(args)).ok()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Writes a manifest into a folder, over any with its kind and name.
    pub fn put(&self, folder: &str, manifest: &Manifest) {
        self.dir.write(&manifest.path_in(folder), manifest.text());
    }

    /// Removes a file or a folder.
    pub fn remove(&self, path: &str) {
        self.git(&["rm", "-r", "--force", path]);
    }

    /// Writes these files, commits everything, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.dir.write(path, content);
        }
        self.git(&["add", "--all"]);
        self.git(&[
            "commit",
            "--allow-empty",
            "--message",
            &format!("change {}", fastrand::u32(..)),
        ]);
        self.head()
    }

    pub fn push_command(&self, args: &[&str]) -> Command {
        let mut git = git(&self.dir);
        git.args(["push", "origin"]).args(args);
        git
    }

    /// Pushes, and returns the lines that the server's hooks printed.
    #[track_caller]
    pub fn push(&self, args: &[&str]) -> Vec<String> {
        let ran = run(&mut self.push_command(args));
        ran.expect(0, &[]);
        ran.stderr
            .lines()
            .filter_map(|line| Some(line.strip_prefix("remote: ")?.trim_end().to_owned()))
            .collect()
    }

    /// The same, without the lines that our hook adds on a busy machine.
    #[track_caller]
    pub fn push_unhurried(&self, args: &[&str]) -> Vec<String> {
        let mut lines = self.push(args);
        lines.retain(|line| {
            !line.contains("waiting for") && !line.contains("has not taken the notice yet")
        });
        lines
    }

    /// Commits a manifest that does not parse.
    pub fn break_folder(&self, folder: &str) -> String {
        self.commit(&[(&format!("{folder}/map.yaml"), "data: [unclosed")])
    }
}
