//! The real Soft Serve, from PATH.

use super::{Bridge, Process, Ran, Repo, Scratch, fluxhook, free_port, on_path, run};
use std::{fs, net::TcpStream, process::Command};

pub struct SoftServe {
    _process: Process,
    ssh_port: u16,
    http_port: u16,
    dir: Scratch,
}

impl SoftServe {
    /// Starts it with the environment that our hook needs to reach this bridge.
    pub fn start(bridge: &Bridge) -> Self {
        let program = on_path("soft")
            .expect("`soft` is not on PATH: see https://github.com/charmbracelet/soft-serve");
        let (dir, ssh_port, http_port) = (Scratch::new(), free_port(), free_port());
        run(Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(dir.join("admin")))
        .ok();
        let mut process = Process::start(
            Command::new(program)
                .arg("serve")
                .env("SOFT_SERVE_DATA_PATH", dir.join("data"))
                .env(
                    "SOFT_SERVE_INITIAL_ADMIN_KEYS",
                    fs::read_to_string(dir.join("admin.pub")).unwrap().trim(),
                )
                .env(
                    "SOFT_SERVE_SSH_LISTEN_ADDR",
                    format!("127.0.0.1:{ssh_port}"),
                )
                .env(
                    "SOFT_SERVE_HTTP_LISTEN_ADDR",
                    format!("127.0.0.1:{http_port}"),
                )
                .envs([
                    ("SOFT_SERVE_GIT_ENABLED", "false"),
                    ("SOFT_SERVE_STATS_ENABLED", "false"),
                ])
                .env("FLUXHOOK_URL", bridge.url())
                .env("FLUXHOOK_SECRET_FILE", bridge.key_file()),
        );
        process.until_up("Soft Serve", |_| {
            [ssh_port, http_port]
                .iter()
                .try_for_each(|port| TcpStream::connect(("127.0.0.1", *port)).map(drop))
                .ok()
        });
        Self {
            _process: process,
            ssh_port,
            http_port,
            dir,
        }
    }

    /// Installs our global hook.
    pub fn install_hook(&self) {
        run(fluxhook()
            .arg("install-hook")
            .arg(self.dir.join("data/hooks")))
        .ok();
    }

    /// A working copy whose first push, over ssh, creates the repository.
    pub fn create(&self, name: &str) -> Repo {
        let push_url = format!("ssh://127.0.0.1:{}/{name}.git", self.ssh_port);
        let repo = Repo::new(
            name,
            &push_url,
            &format!("http://127.0.0.1:{}/{name}.git", self.http_port),
        );
        repo.git(&[
            "config",
            "core.sshCommand",
            &format!("ssh {}", self.ssh_options().join(" ")),
        ]);
        repo
    }

    /// Runs one of Soft Serve's commands as its administrator.
    pub fn admin(&self, args: &[&str]) -> Ran {
        run(Command::new("ssh")
            .args(self.ssh_options())
            .args(["-p", &self.ssh_port.to_string(), "127.0.0.1"])
            .args(args))
    }

    fn ssh_options(&self) -> Vec<String> {
        let options = "-F none -oIdentitiesOnly=yes -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=error -i";
        options
            .split(' ')
            .map(str::to_owned)
            .chain([self.dir.join("admin").display().to_string()])
            .collect()
    }
}
