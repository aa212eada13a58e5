//! Commit statuses, on the real Flux: in the real Gitea, and in stand-ins for GitHub and GitLab.

mod causes;
mod faults;
mod gitea;
mod network;
mod picture;
mod recovery;
mod sources;
mod stand_in;
mod vendors;

use crate::lab::*;
use serde_json::{Value, json};
use std::process::Command;

/// The name of the status, as [`Setup::configure`] makes it.
const NAME: &str = "fluxhook/production";
const PAGE_URL: &str = "https://fluxhook.example.test";

/// A config with one entry under `statuses`, and that entry's token.
struct Setup(Scratch);

impl Setup {
    fn new(vendor: &str, url: &str, token: &str) -> Self {
        let setup = Self(Scratch::new());
        setup.configure(&format!("type: {vendor}, url: '{url}'"));
        setup.set_token(token);
        setup
    }

    /// Rewrites the config, with these keys in the entry.
    fn configure(&self, keys: &str) {
        let entry = format!("{{host: 127.0.0.1, token: forge, {keys}}}");
        let config = format!("cluster: production\npageUrl: {PAGE_URL}\nstatuses: [{entry}]\n");
        self.0.write("config.yaml", config);
    }

    fn set_token(&self, token: &str) {
        self.0.write("tokens/forge", format!("{token}\n"));
    }

    fn with_files(&self, mut command: Command) -> Command {
        command.arg("--config").arg(self.0.join("config.yaml"));
        command.arg("--tokens-dir").arg(self.0.join("tokens"));
        command
    }

    fn serve_command(&self, scene: &Scene) -> Command {
        let mut command = self.with_files(scene.bridge_command());
        command.arg("--log-level=debug");
        command
    }

    fn serve(&self, scene: &Scene) -> Bridge {
        Bridge::start(&mut self.serve_command(scene))
    }

    fn check_command(&self, scene: &Scene) -> Command {
        let mut command = fluxhook();
        command.args(["check", "--namespace", &scene.namespace]);
        command.env("KUBECONFIG", &scene.cluster.kubeconfig);
        self.with_files(command)
    }

    fn check(&self, scene: &Scene) -> Ran {
        run(&mut self.check_command(scene))
    }
}

/// One of our statuses, in the forge's own words.
#[derive(Clone, Debug, Default, PartialEq)]
struct Status {
    state: String,
    description: String,
    link: String,
}

impl Status {
    #[track_caller]
    fn assert_says(&self, text: &str) {
        assert!(self.description.contains(text), "no {text:?} in {self:?}");
    }
}

trait Forge {
    /// Every status with our name that was written to the commit, oldest first.
    fn statuses(&self, commit: &str) -> Vec<Status>;

    fn states(&self, commit: &str) -> Vec<String> {
        let statuses = self.statuses(commit).into_iter();
        statuses.map(|status| status.state).collect()
    }

    /// Waits until the commit's newest status has this state.
    #[track_caller]
    fn until_state(&self, commit: &str, state: &str) -> Status {
        eventually(&format!("commit {commit} to be {state}"), || {
            let newest = self.statuses(commit).pop()?;
            (newest.state == state).then_some(newest)
        })
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Pushes a new value for the folder `web`, and announces it.
fn push_value(scene: &Scene, repo: &Repo, bridge: &Bridge, value: &str) -> String {
    let commit = scene.change(repo, &["web"], value);
    announce(repo, bridge);
    commit
}

fn announce(repo: &Repo, bridge: &Bridge) {
    repo.push(&[]);
    let notice = json!({"repository": repo.name, "ref": "main", "commit": repo.head()});
    bridge.post(notice).expect(202, &[]);
}

/// Keeps a Kustomization in its health check while it is closed.
struct Gate<'a>(&'a Scene<'a>);

impl<'a> Gate<'a> {
    /// It is open at first.
    fn of(scene: &'a Scene, kustomization: &str) -> Self {
        let gate = Self(scene);
        gate.open();
        let check = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "name": "gate", "namespace": scene.namespace,
        });
        scene.edit(kustomization, json!({"healthChecks": [check]}));
        gate
    }

    fn open(&self) {
        self.0.apply(&Manifest::config_map("gate", json!({})));
    }

    fn close(&self) {
        let scene = self.0;
        scene.cluster.delete("ConfigMap", &scene.namespace, "gate");
    }
}
