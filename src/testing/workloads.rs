//! Workloads and pods, as the API server has them.

use super::with;
use serde_json::{Value, json};

/// A workload at generation 1, whose controller has seen that.
pub fn workload(kind: &str, name: &str, spec: Value, status: Value) -> Value {
    let base = json!({
        "kind": kind,
        "metadata": {"namespace": "default", "name": name, "generation": 1},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"image": "1"}},
        "status": {"observedGeneration": 1},
    });
    with(base, json!({"spec": spec, "status": status}))
}

/// The status of a Deployment or a StatefulSet.
pub fn counts(replicas: u32, updated: u32, available: u32) -> Value {
    json!({"replicas": replicas, "updatedReplicas": updated, "availableReplicas": available})
}

pub fn condition(name: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"conditions": [{"type": name, "status": status, "reason": reason, "message": message}]})
}

/// A pod whose one container `app` has this status.
pub fn pod(container: Value) -> Value {
    let ready = if container["ready"] == true {
        "True"
    } else {
        "False"
    };
    let containers = json!({"containerStatuses": [with(json!({"name": "app"}), container)]});
    let status = with(condition("Ready", ready, "", ""), containers);
    json!({"metadata": {"name": "web-0"}, "status": status})
}

/// It has ended with code 1 this many times before.
pub fn running(restarts: u32) -> Value {
    let last = (restarts > 0).then(|| json!({"terminated": {"reason": "Error", "exitCode": 1}}));
    pod(
        json!({"ready": true, "restartCount": restarts, "state": {"running": {}}, "lastState": last}),
    )
}

pub fn waiting(reason: &str, message: &str) -> Value {
    pod(json!({"state": {"waiting": {"reason": reason, "message": message}}}))
}

pub fn crashing(restarts: u32) -> Value {
    pod(json!({
        "restartCount": restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},
        "lastState": {"terminated": {"reason": "Error", "exitCode": 1, "message": "its last words"}},
    }))
}

pub fn unschedulable() -> Value {
    let status = condition(
        "PodScheduled",
        "False",
        "Unschedulable",
        "1 Insufficient memory.",
    );
    json!({"metadata": {"name": "web-0"}, "status": status})
}
