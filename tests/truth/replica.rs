//! One of a repository's bridges, through its restarts.

use crate::{lab::*, script::Stop, witness::Witness, world::REPOSITORY};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

/// A crash after ready comes within a second, and a late image within three.
const WORKLOADS: &str = "workloads: {settle: 3s, patience: 8s}";
const LOG_LINES: usize = 40;
/// How far a watch lags, at most.
const LONGEST_LAG_MS: u64 = 700;

pub struct Replica {
    pub bridge: Bridge,
    binary: PathBuf,
    earlier_logs: String,
    /// The place of the first commit that was pushed in the present process's time.
    pub first_seen: usize,
    _proxy: Option<Proxy>,
}

impl Replica {
    /// If it `lags`, each of its watches does so by another amount.
    pub fn start(binary: &Path, witness: &Witness, lags: bool) -> Self {
        let scene = &witness.world.platform.scene;
        let proxy = lags.then(|| Proxy::start(scene.cluster));
        let mut kubeconfig = &scene.cluster.kubeconfig;
        if let Some(proxy) = &proxy {
            kubeconfig = &proxy.kubeconfig;
            proxy.script(|call| {
                if call.is_watch() {
                    Fault::Lag(Duration::from_millis(fastrand::u64(..LONGEST_LAG_MS)))
                } else {
                    Fault::None
                }
            });
        }
        let url = format!("http://127.0.0.1:{}", witness.forge.port);
        let entry = format!("type: gitea, url: '{url}', token: t, repositories: [{REPOSITORY}]");
        let config = format!("{WORKLOADS}\nstatuses: [{{host: 127.0.0.1, {entry}}}]");
        let dir = &scene.git.dir;
        dir.write("tokens/t", "a-token");
        let mut command = Bridge::command_of(binary, kubeconfig);
        command.args(["--namespace", &scene.namespace]);
        command
            .arg("--config")
            .arg(dir.write("config.yaml", config));
        command.arg("--tokens-dir").arg(dir.join("tokens"));
        Self {
            bridge: Bridge::start(&mut command),
            binary: binary.to_owned(),
            earlier_logs: String::new(),
            first_seen: 1,
            _proxy: proxy,
        }
    }

    pub fn restart(&mut self, stop: Stop, next_place: usize) {
        let process = &mut self.bridge.process;
        match stop {
            Stop::Kill => process.kill(),
            Stop::Terminate => {
                process.signal("TERM");
                process.wait();
            }
        }
        self.earlier_logs += &process.log();
        self.earlier_logs += "(restart)\n";
        self.bridge.restart();
        self.first_seen = next_place;
    }

    /// `fluxhook status`, in a clone.
    pub fn status(&self, clone: &Repo, commit: &str) -> Ran {
        run(fluxhook_at(&self.binary)
            .current_dir(&*clone.dir)
            .env("FLUXHOOK_SECRET", KEY)
            .args(["status", "--json", "--url", &self.bridge.url()])
            .args(["--repository", REPOSITORY, "--commit", commit]))
    }

    pub fn end_of_log(&self) -> String {
        let log = format!("{}{}", self.earlier_logs, self.bridge.process.log());
        let mut lines: Vec<&str> = log.lines().collect();
        // Our own retries during a restart would crowd out the rest.
        lines.retain(|line| !line.contains("fluxhook is starting"));
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    }
}
