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
        let dir = Scratch::new();
        let ssh_port = free_port();
        let http_port = free_port();
        let generate = ["-q", "-t", "ed25519", "-N", "", "-f", "admin"];
        run(Command::new("ssh-keygen").current_dir(&*dir).args(generate)).ok();
        let admin_key = fs::read_to_string(dir.join("admin.pub")).unwrap();
        let address = |port: u16| format!("127.0.0.1:{port}");

        let mut soft = Command::new(program);
        soft.arg("serve")
            .env("SOFT_SERVE_DATA_PATH", dir.join("data"))
            .env("SOFT_SERVE_INITIAL_ADMIN_KEYS", admin_key.trim())
            .env("SOFT_SERVE_SSH_LISTEN_ADDR", address(ssh_port))
            .env("SOFT_SERVE_HTTP_LISTEN_ADDR", address(http_port))
            .env("SOFT_SERVE_GIT_ENABLED", "false")
            .env("SOFT_SERVE_STATS_ENABLED", "false")
            .env("FLUXHOOK_URL", bridge.url())
            .env("FLUXHOOK_SECRET_FILE", bridge.key_file());
        let mut process = Process::start(&mut soft);
        for port in [ssh_port, http_port] {
            process.until_up("Soft Serve", |_| TcpStream::connect(address(port)).ok());
        }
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
        let key = self.dir.join("admin").display().to_string();
        let options = [
            "-Fnone",
            "-oIdentitiesOnly=yes",
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
            "-oLogLevel=error",
            "-i",
            &key,
        ];
        options.map(str::to_owned).into()
    }
}
