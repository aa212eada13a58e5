//! In a kubelet's place: writes each pod's status as its image's tag says. Nothing runs.
//!
//! | The tag | The container |
//! |---|---|
//! | `1.2` | is ready at once or, in a Job, completes |
//! | `1.2-late` | cannot be pulled for 3 s, and then is ready |
//! | `1.2-crash` | exits with code 3 at each start |
//! | `1.2-crash-when-ready` | does so a second after it is ready |
//! | `1.2-crash-twice` | does so twice, and is ready after 11 s |
//! | any other | cannot be pulled |
//! | none | is never started |
//!
//! As on a real node, a Secret in `envFrom` must exist, and there is no room for 512Gi.

use super::{Cluster, RUNTIME, Watch, cluster::call};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    sync::mpsc::{self, TryRecvError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// What every crash ends with.
const EXIT_CODE: u8 = 3;
/// The termination message of every crash.
pub const LAST_WORDS: &str = "the password is hunter2";

pub struct Kubelet {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

struct Pod {
    manifest: Value,
    made: Instant,
    written: Value,
}

#[derive(Clone, Copy)]
enum Container {
    Creating,
    Unpullable,
    Ready { restarts: u64 },
    Crashed { restarts: u64 },
}

impl Kubelet {
    pub fn start(cluster: &Cluster) -> Self {
        let watch = Watch::start(cluster, "Pod", "");
        let client = cluster.client.clone();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut pods = BTreeMap::new();
            while stopped.try_recv() == Err(TryRecvError::Empty) {
                let mut patience = Duration::from_millis(100);
                while let Some((time, manifest)) = watch.next_within(patience) {
                    take(&mut pods, manifest, time);
                    patience = Duration::ZERO;
                }
                for pod in pods.values_mut() {
                    pod.write_status(&client);
                }
            }
        });
        Self {
            stop,
            thread: Some(thread),
        }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        _ = self.stop.send(());
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A pod that is on no node is gone as soon as it is deleted.
fn take(pods: &mut BTreeMap<String, Pod>, manifest: Value, time: Instant) {
    let uid = manifest["metadata"]["uid"].to_string();
    if manifest["metadata"]["deletionTimestamp"].is_string() {
        pods.remove(&uid);
        return;
    }
    pods.entry(uid).or_insert(Pod {
        manifest,
        made: time,
        written: Value::Null,
    });
}

impl Pod {
    fn write_status(&mut self, client: &kube::Client) {
        let status = self.status(client);
        if status != self.written {
            let metadata = &self.manifest["metadata"];
            let path = self.path("Pod", &format!("{}/status", text(&metadata["name"])));
            let patch = json!({"metadata": {"uid": metadata["uid"]}, "status": status});
            let merge = "application/merge-patch+json";
            let (code, answer) = RUNTIME.block_on(call(client, "PATCH", &path, merge, &patch));
            // It may be gone, or another may have its name.
            let is_replaced = answer["message"].to_string().contains("uid");
            assert!(code < 300 || code == 404 || is_replaced, "{answer}");
            self.written = status;
        }
    }

    fn path(&self, kind: &str, name: &str) -> String {
        Cluster::path(kind, text(&self.manifest["metadata"]["namespace"]), name)
    }

    fn status(&self, client: &kube::Client) -> Value {
        let spec = &self.manifest["spec"]["containers"][0];
        if spec["resources"]["requests"]["memory"] == "512Gi" {
            let condition = json!({
                "type": "PodScheduled", "status": "False", "reason": "Unschedulable",
                "message": "0/1 nodes are available: 1 Insufficient memory.",
            });
            return json!({"conditions": [condition]});
        }
        if let Some(secret) = spec["envFrom"][0]["secretRef"]["name"].as_str() {
            let path = self.path("Secret", secret);
            if RUNTIME
                .block_on(call(client, "GET", &path, "", &Value::Null))
                .0
                == 404
            {
                let message = format!("secret \"{secret}\" not found");
                return self.waiting("CreateContainerConfigError", &message);
            }
        }

        let image = text(&spec["image"]);
        let is_task = self.manifest["spec"]["restartPolicy"] == "Never";
        let crash = json!({"terminated": {"reason": "Error", "exitCode": EXIT_CODE, "message": LAST_WORDS}});
        match Container::of(image, self.made.elapsed().as_secs()) {
            Container::Creating => self.waiting("ContainerCreating", ""),
            Container::Unpullable => {
                let message = format!(
                    "rpc error: code = NotFound desc = failed to pull and unpack image \
                     \"{image}\": failed to resolve reference \"{image}\": {image}: not found"
                );
                self.waiting("ErrImagePull", &message)
            }
            Container::Ready { .. } if is_task => {
                let end = json!({"terminated": {"reason": "Completed", "exitCode": 0}});
                self.with_container("Succeeded", json!({"state": end}))
            }
            Container::Crashed { .. } if is_task => {
                self.with_container("Failed", json!({"state": crash}))
            }
            Container::Ready { restarts } => {
                let last = if restarts > 0 { crash } else { json!({}) };
                let state =
                    json!({"state": {"running": {}}, "lastState": last, "restartCount": restarts});
                self.with_container("Running", state)
            }
            Container::Crashed { restarts } => {
                let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
                let state = json!({"state": waiting, "lastState": crash, "restartCount": restarts});
                self.with_container("Running", state)
            }
        }
    }

    fn waiting(&self, reason: &str, message: &str) -> Value {
        let state = json!({"waiting": {"reason": reason, "message": message}});
        self.with_container("Pending", json!({"state": state}))
    }

    fn with_container(&self, phase: &str, mut container: Value) -> Value {
        let spec = &self.manifest["spec"]["containers"][0];
        let is_ready = container["state"]["running"].is_object();
        container["name"] = spec["name"].clone();
        container["image"] = spec["image"].clone();
        container["ready"] = is_ready.into();
        // `minReadySeconds` counts from this.
        let since = &self.manifest["metadata"]["creationTimestamp"];
        let status = if is_ready { "True" } else { "False" };
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": since});
        json!({"phase": phase, "conditions": [ready], "containerStatuses": [container]})
    }
}

impl Container {
    fn of(image: &str, age: u64) -> Self {
        let Some((_, tag)) = image.rsplit_once(':') else {
            return Self::Creating;
        };
        let behaviour = tag.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let restarts = age / 4;
        match behaviour {
            "" => Self::Ready { restarts: 0 },
            "-late" if age >= 3 => Self::Ready { restarts: 0 },
            "-crash-when-ready" if age.is_multiple_of(4) => Self::Ready { restarts },
            "-crash-twice" if age >= 11 => Self::Ready { restarts: 2 },
            "-crash" | "-crash-when-ready" | "-crash-twice" => Self::Crashed { restarts },
            _ => Self::Unpullable,
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
