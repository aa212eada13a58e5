//! The binary under test.

use super::{Process, Ran, Reply, Scratch, request, run, send, until};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// The key that signed the recorded deliveries.
pub const KEY: &str = "fluxhook-test-secret-0123456789abcdef";

/// The binary, with none of our own environment's settings and no way to the user's own cluster.
pub fn fluxhook() -> Command {
    fluxhook_at(Path::new(env!("CARGO_BIN_EXE_fluxhook")))
}

/// The same for another binary, such as an earlier release.
pub fn fluxhook_at(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("KUBECONFIG", "/nonexistent");
    command
}

/// The HMAC of a body, in hex.
pub fn signature(key: &str, body: &[u8]) -> String {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap();
    mac.update(body);
    hex::encode(mac.finalize().into_bytes())
}

/// A running `fluxhook serve`. A test that fails prints its log.
pub struct Bridge {
    pub process: Process,
    pub port: u16,
    pub admin_port: u16,
    /// How it was started.
    command: Command,
    dir: Scratch,
}

impl Bridge {
    /// `fluxhook serve` on new loopback ports, with [`KEY`] as sender `default`.
    pub fn command(kubeconfig: &Path) -> Command {
        Self::command_of(Path::new(fluxhook().get_program()), kubeconfig)
    }

    /// The same for another binary.
    pub fn command_of(binary: &Path, kubeconfig: &Path) -> Command {
        let mut command = fluxhook_at(binary);
        command.args(["serve", "--bind=127.0.0.1", "--port=0", "--admin-port=0"]);
        command
            .env("KUBECONFIG", kubeconfig)
            .env("FLUXHOOK_SECRET", KEY);
        command
    }

    /// Starts it, and waits until it is ready.
    pub fn start(command: &mut Command) -> Self {
        let mut bridge = Self::launch(command);
        bridge.until_ready();
        bridge
    }

    /// Kills it if it still runs, and starts it as before, on the same ports and with a new log.
    pub fn restart(&mut self) {
        let binary = PathBuf::from(self.command.get_program());
        self.restart_as(&binary);
    }

    /// The same, with another binary in its place.
    pub fn restart_as(&mut self, binary: &Path) {
        self.process.kill();
        self.command = on_ports(&self.command, binary, self.port, self.admin_port);
        self.process = Process::start(&mut self.command);
        self.until_ready();
    }

    fn until_ready(&mut self) {
        let probe = request("GET /readyz", &[], b"");
        self.process.until_up("fluxhook to be ready", |_| {
            let reply = send(self.admin_port, &probe).ok()?;
            (reply.status == 200).then_some(())
        });
    }

    /// Starts it, and waits only until it listens.
    pub fn launch(command: &mut Command) -> Self {
        let mut process = Process::start(command);
        let (port, admin_port) = process.until_up("fluxhook to listen", |process| {
            let log = process.log();
            let line = log
                .split_inclusive('\n')
                .find(|line| line.contains("listening") && line.ends_with('\n'))?;
            let mut ports = line
                .split("127.0.0.1:")
                .skip(1)
                .map(|rest| rest.split('"').next()?.parse().ok());
            ports.next()?.zip(ports.next()?)
        });
        let dir = Scratch::new();
        dir.write("key", KEY);
        Self {
            process,
            port,
            admin_port,
            command: on_ports(command, Path::new(command.get_program()), port, admin_port),
            dir,
        }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/hook", self.port)
    }

    /// The address of a page on the admin port.
    pub fn page_url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.admin_port)
    }

    /// A file that holds [`KEY`].
    pub fn key_file(&self) -> PathBuf {
        self.dir.join("key")
    }

    /// The bytes of a plain notice signed with this key.
    pub fn signed(key: &str, body: &[u8]) -> Vec<u8> {
        request(
            "POST /hook",
            &[("X-Signature", &format!("sha256={}", signature(key, body)))],
            body,
        )
    }

    pub fn send(&self, bytes: &[u8]) -> Reply {
        send(self.port, bytes).unwrap()
    }

    pub fn post(&self, notice: Value) -> Reply {
        self.post_as(KEY, notice)
    }

    pub fn post_as(&self, key: &str, notice: Value) -> Reply {
        self.send(&Self::signed(key, notice.to_string().as_bytes()))
    }

    /// `fluxhook notify`, aimed at this bridge.
    pub fn notify_command(&self, args: &[&str]) -> Command {
        let mut command = fluxhook();
        command
            .args(["notify", "--url", &self.url()])
            .env("FLUXHOOK_SECRET", KEY)
            .args(args);
        command
    }

    pub fn notify(&self, args: &[&str]) -> Ran {
        run(&mut self.notify_command(args))
    }

    pub fn admin(&self, path: &str) -> Reply {
        send(self.admin_port, &request(&format!("GET {path}"), &[], b"")).unwrap()
    }

    /// Newest first.
    pub fn history(&self) -> Vec<Value> {
        self.admin("/api/pushes").json.as_array().unwrap().clone()
    }

    /// Waits for the request behind a reply to end, and returns its history entry.
    pub fn outcome(&self, reply: &Reply) -> Value {
        let is_over =
            |entry: &Value| entry["id"] == reply.json["id"] && entry["outcome"] != "accepted";
        super::eventually("the push's outcome", || {
            self.history().into_iter().find(is_over)
        })
    }

    /// The sum of the series that start like this, such as `patches_total{kind="GitRepository"`.
    pub fn metric(&self, start: &str) -> f64 {
        let text = self.admin("/metrics").body;
        let start = format!("fluxhook_{start}");
        let series: Vec<&str> = text
            .lines()
            .filter(|line| line.starts_with(&start))
            .collect();
        assert!(!series.is_empty(), "no series {start} in:\n{text}");
        series
            .iter()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub fn until_logged(&self, text: &str) {
        until(&format!("the log to say {text:?}"), || {
            self.process.log().contains(text)
        });
    }
}

/// A copy of a `serve` command that asks for these ports, where the original asks for any.
fn on_ports(original: &Command, binary: &Path, port: u16, admin_port: u16) -> Command {
    let mut command = fluxhook_at(binary);
    for argument in original.get_args() {
        match argument.to_str() {
            Some("--port=0") => command.arg(format!("--port={port}")),
            Some("--admin-port=0") => command.arg(format!("--admin-port={admin_port}")),
            _ => command.arg(argument),
        };
    }
    for (name, value) in original.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

impl Drop for Bridge {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.process.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "fluxhook's log ends:\n{}",
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
