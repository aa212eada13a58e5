//! The apps that run pods: their manifests, and which version their pods show.

use crate::{
    lab::{Manifest, ready},
    model::{Flaw, Version},
};
use serde_json::Value;

/// The lab's stand-in for a kubelet goes by the tag. One sound image in four comes late.
pub fn deployment(name: &str, version: Version) -> Manifest {
    let number = version.number;
    let tag = match version.flaw {
        Some(Flaw::Unpullable) => format!("{number}-mistyped"),
        Some(Flaw::Crashing) => format!("{number}-crash"),
        Some(Flaw::CrashingWhenReady) => format!("{number}-crash-when-ready"),
        _ if number.is_multiple_of(4) => format!("{number}-late"),
        _ => number.to_string(),
    };
    Manifest::workload("Deployment", name, &format!("app:{tag}"))
}

/// A pod's app, and the number in its image.
pub fn version_of(pod: &Value) -> Option<(String, u32)> {
    let app = pod["metadata"]["labels"]["app"].as_str()?;
    let image = pod["spec"]["containers"][0]["image"].as_str()?;
    let number = image
        .strip_prefix("app:")?
        .split('-')
        .next()?
        .parse()
        .ok()?;
    Some((app.to_owned(), number))
}

pub fn is_ready(pod: &Value) -> bool {
    ready(pod)["status"] == "True"
}

/// The version that an app's pods show: that of the oldest, as a new one is not live while an old
/// one is left. A pod that is not ready shows its version only if that crashes, and so can never
/// count as live. 0 is no version.
pub fn number(app: &str, pods: &[Value]) -> u32 {
    let own = pods.iter().filter(|pod| {
        pod["metadata"]["labels"]["app"] == app && pod["metadata"]["deletionTimestamp"].is_null()
    });
    let oldest = own.min_by_key(|pod| {
        let made = pod["metadata"]["creationTimestamp"].as_str();
        (made, version_of(pod))
    });
    let crashes = |pod: &Value| {
        pod["spec"]["containers"][0]["image"]
            .to_string()
            .contains("-crash")
    };
    let shown = oldest.filter(|pod| is_ready(pod) || crashes(pod));
    shown.and_then(version_of).map_or(0, |(_, number)| number)
}
