//! A stand-in for GitHub Enterprise Server and GitLab, which keeps the rules that they document
//! for the repository `team/app` of a lab's git server, and for copies of it in `team`. A test can script its faults.

use super::*;
use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use parking_lot::{Mutex, MutexGuard};
use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

pub const TOKEN: &str = "a-token-that-may-write";
pub const READ_ONLY_TOKEN: &str = "a-token-that-may-read";

pub struct StandIn {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub mode: Mode,
    /// When each call came.
    pub calls: Vec<Instant>,
    /// Oldest first.
    pub writes: Vec<Write>,
    /// GitLab's newest pipeline, of every commit.
    pub pipeline: u64,
    bare: PathBuf,
    kept_write: Option<Call>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Mode {
    #[default]
    Up,
    /// Calls get no answer until the mode changes.
    Slow,
    /// The next call gets this status and header, and then it is up again.
    Once(u16, (&'static str, String)),
    /// Every call gets this status and body.
    Always(u16, String),
    /// The next write gets 504, and takes effect only when the test says so.
    KeepsWrite,
    /// This mode for the calls whose path has this text, and up for the rest.
    Only(String, Box<Mode>),
}

#[derive(Clone, Default)]
pub struct Write {
    pub repository: String,
    pub commit: String,
    /// On GitLab.
    pub reference: String,
    pub name: String,
    pub pipeline: u64,
    pub status: Status,
}

struct Call {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Value,
}

type Answer = (u16, Value);

impl StandIn {
    /// Also deploys the repository, with the folder `web`.
    pub fn start(scene: &Scene) -> (Self, Repo) {
        let repo = scene.deploy(scene.git.create("team/app"), &["web"]);
        let state = Arc::new(Mutex::new(State {
            bare: scene.git.bare("team/app"),
            ..State::default()
        }));
        let shared = state.clone();
        let port = host(Router::new().fallback(move |request| serve(shared.clone(), request)));
        (Self { port, state }, repo)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Sets the mode, and forgets the calls so far.
    pub fn script(&self, mode: Mode) {
        let mut state = self.state();
        state.mode = mode;
        state.calls.clear();
    }

    pub fn land_kept_write(&self) {
        let mut state = self.state();
        let call = state.kept_write.take().unwrap();
        assert_eq!(state.answer(&call).0, 201);
    }

    pub fn until_called(&self) {
        until("a call to the forge", || !self.state().calls.is_empty());
    }
}

impl Forge for StandIn {
    fn statuses(&self, commit: &str) -> Vec<Status> {
        let mut writes = self.state().writes.clone();
        writes.retain(|write| {
            (&*write.repository, &*write.commit, &*write.name) == ("app", commit, NAME)
        });
        writes.into_iter().map(|write| write.status).collect()
    }
}

async fn serve(state: Arc<Mutex<State>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let call = Call {
        method: head.method,
        uri: head.uri,
        headers: head.headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    state.lock().calls.push(Instant::now());
    while state.lock().mode_for(&call) == Mode::Slow {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    let mut state = state.lock();
    let code = |code| StatusCode::from_u16(code).unwrap();
    match state.mode_for(&call) {
        Mode::Once(status, header) => {
            state.mode = Mode::Up;
            (code(status), [header]).into_response()
        }
        Mode::Always(status, body) => (code(status), body).into_response(),
        Mode::KeepsWrite if call.method == Method::POST => {
            state.mode = Mode::Up;
            state.kept_write = Some(call);
            StatusCode::GATEWAY_TIMEOUT.into_response()
        }
        Mode::Up | Mode::Slow | Mode::KeepsWrite | Mode::Only(..) => {
            let (status, body) = state.answer(&call);
            (code(status), body.to_string()).into_response()
        }
    }
}

impl State {
    fn mode_for(&self, call: &Call) -> Mode {
        match &self.mode {
            Mode::Only(text, mode) if call.uri.path().contains(text) => Mode::clone(mode),
            mode => mode.clone(),
        }
    }

    fn answer(&mut self, call: &Call) -> Answer {
        if !call.headers.contains_key("user-agent") {
            return refusal(403, "a User-Agent is required");
        }
        let token = call.token();
        if token != TOKEN && token != READ_ONLY_TOKEN {
            return refusal(401, &format!("{token} is no token"));
        }
        if call.method == Method::POST && token == READ_ONLY_TOKEN {
            return refusal(403, "not accessible by this token");
        }
        let path: Vec<&str> = call.uri.path().split('/').skip(1).collect();
        match &path[..] {
            ["api", "v3", "repos", "team", name, rest @ ..] => self.github(call, name, rest),
            ["api", "v4", "projects", project, rest @ ..]
                if let Some(name) = project.strip_prefix("team%2F") =>
            {
                self.gitlab(call, name, rest)
            }
            _ => refusal(404, "404 Project Not Found"),
        }
    }

    fn github(&mut self, call: &Call, repository: &str, path: &[&str]) -> Answer {
        match (call.method.as_str(), path) {
            ("GET", ["commits", commit, "status"]) if self.has(commit) => {
                let status = |(_, write): &(usize, Write)| {
                    let Status {
                        state, description, ..
                    } = &write.status;
                    json!({"context": write.name, "state": state, "description": description})
                };
                let statuses = self.newest(repository, commit).iter().map(status).collect();
                (200, json!({"statuses": call.page(statuses)}))
            }
            ("POST", ["statuses", commit]) => {
                let status = call.status();
                if commit.len() != 40 || !self.has(commit) {
                    return refusal(422, "No commit found for SHA");
                }
                let is_valid = ["error", "failure", "pending", "success"].contains(&&*status.state)
                    && status.description.chars().count() <= 140
                    && status.description.chars().all(|c| c.len_utf8() < 4);
                if !is_valid {
                    return refusal(422, "Validation Failed");
                }
                self.write(Write {
                    repository: repository.into(),
                    commit: (*commit).into(),
                    name: text(&call.body["context"]),
                    status,
                    ..Write::default()
                })
            }
            _ => refusal(404, "Not Found"),
        }
    }

    fn gitlab(&mut self, call: &Call, repository: &str, path: &[&str]) -> Answer {
        match (call.method.as_str(), path) {
            ("GET", ["repository", "commits", commit, "statuses"]) if self.has(commit) => {
                let mut newest = self.newest(repository, commit);
                if let Some(name) = call.query("name") {
                    newest.retain(|(_, write)| write.name == name);
                }
                let status = |(id, write): &(usize, Write)| {
                    json!({
                        "id": id, "name": write.name, "pipeline_id": write.pipeline,
                        "ref": write.reference,
                        "status": write.status.state, "description": write.status.description,
                    })
                };
                (200, call.page(newest.iter().map(status).collect()))
            }
            ("POST", ["statuses", commit]) if self.has(commit) => {
                let status = call.status();
                let states = ["pending", "running", "success", "failed", "canceled"];
                let is_valid = states.contains(&&*status.state)
                    && status.description.chars().count() <= 255
                    && status.link.len() <= 255;
                if !is_valid {
                    return refusal(400, "a parameter is invalid");
                }
                let pipeline = call.body["pipeline_id"].as_u64().unwrap_or(self.pipeline);
                let given = call.body["ref"].as_str().map(str::to_owned);
                let Some(reference) = given.or_else(|| self.first_branch_with(commit)) else {
                    return refusal(404, "404 References for commit Not Found");
                };
                let is_pending_here = |(_, write): &(usize, Write)| {
                    call.body["name"] == write.name
                        && (write.pipeline, &write.reference) == (pipeline, &reference)
                        && write.status.state == "pending"
                };
                if status.state == "pending"
                    && self.newest(repository, commit).iter().any(is_pending_here)
                {
                    return refusal(400, "Cannot transition status via :enqueue from :pending");
                }
                self.write(Write {
                    repository: repository.into(),
                    commit: (*commit).into(),
                    reference,
                    name: text(&call.body["name"]),
                    pipeline,
                    status,
                })
            }
            (_, ["statuses", _] | ["repository", "commits", _, "statuses"]) => {
                refusal(404, "404 Commit Not Found")
            }
            _ => refusal(404, "404 Not Found"),
        }
    }

    fn write(&mut self, write: Write) -> Answer {
        self.writes.push(write);
        (201, json!({"id": self.writes.len()}))
    }

    /// The commit's last write for each name, pipeline and ref, with its id, oldest first.
    fn newest(&self, repository: &str, commit: &str) -> Vec<(usize, Write)> {
        let slot = |write: &Write| (write.name.clone(), write.pipeline, write.reference.clone());
        let mut newest: Vec<(usize, Write)> = Vec::new();
        for (id, write) in self.writes.iter().enumerate() {
            if write.repository == repository && write.commit == commit {
                newest.retain(|(_, old)| slot(old) != slot(write));
                newest.push((id, write.clone()));
            }
        }
        newest
    }

    fn first_branch_with(&self, commit: &str) -> Option<String> {
        let listed = self.git(&["branch", "--format=%(refname:short)", "--contains", commit]);
        listed.stdout.lines().next().map(str::to_owned)
    }

    fn has(&self, commit: &str) -> bool {
        self.git(&["cat-file", "commit", commit]).code == 0
    }

    fn git(&self, args: &[&str]) -> Ran {
        run(Command::new("git").arg("-C").arg(&self.bare).args(args))
    }
}

impl Call {
    fn token(&self) -> &str {
        let header = self.headers.get("authorization");
        let header = header.map_or("", |value| value.to_str().unwrap());
        header.strip_prefix("Bearer ").unwrap_or_default()
    }

    fn query(&self, name: &str) -> Option<String> {
        let url = reqwest::Url::parse(&format!("http://127.0.0.1{}", self.uri)).unwrap();
        let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
        Some(value.into_owned())
    }

    fn page(&self, items: Vec<Value>) -> Value {
        let number = |name, default| self.query(name).map_or(default, |n| n.parse().unwrap());
        let size: usize = number("per_page", 20).min(100);
        let page = items.into_iter().skip((number("page", 1) - 1) * size);
        page.take(size).collect()
    }

    fn status(&self) -> Status {
        Status {
            state: text(&self.body["state"]),
            description: text(&self.body["description"]),
            link: text(&self.body["target_url"]),
        }
    }
}

fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({"message": message}))
}
