//! Pod: only as much of its status as says why it does not run.
//!
//! Its spec has the values of variables, and a termination message is the program's own output.
//! No type here has a field for either.

use super::conditions::Conditions;
use crate::{
    api::PodCause,
    model::{PodSelector, Pods, Trouble},
    support::{limits, text},
};
use serde::{Deserialize, de::IgnoredAny};

/// On a StatefulSet's pods.
pub const REVISION_LABEL: &str = "controller-revision-hash";

/// The reasons for which a container waits, and whose messages name only images, objects and keys.
const QUOTABLE: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "CreateContainerConfigError",
];
/// The reasons for which every container waits at first.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    /// In UTC and whole seconds, so that it sorts as text.
    creation_timestamp: String,
    deletion_timestamp: Option<String>,
    labels: Labels,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "controller-revision-hash")]
    revision: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    /// Why the kubelet has evicted or refused it.
    reason: Option<String>,
    message: String,
    conditions: Conditions,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    ready: bool,
    restart_count: u32,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    running: Option<IgnoredAny>,
    waiting: Option<Waiting>,
    terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    reason: String,
    exit_code: i32,
}

/// What a page of pods, which this selector has found, says of their workload.
pub fn read(mut page: Vec<Pod>, selector: &PodSelector) -> Pods {
    page.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    page.sort_by(|one, other| one.age().cmp(&other.age()));
    let mut pods = Pods::default();
    let mut troubles = Vec::new();
    for (place, pod) in page.iter().enumerate() {
        // A newer pod has taken its place.
        if pod.has_failed() && place + 1 < page.len() {
            continue;
        }
        if pod.is_outdated(selector) {
            troubles.extend(pod.trouble().and_then(|trouble| pod.blocks(trouble)));
        } else {
            if pod.is_ready() {
                pods.ready += 1;
            } else if !pod.has_failed() {
                pods.unready += 1;
            }
            pods.is_any_running |= pod.containers().any(|it| it.state.running.is_some());
            let restarts = pod.containers().map(|it| it.restart_count);
            pods.restarts = restarts.fold(pods.restarts, u32::saturating_add);
            troubles.extend(pod.trouble());
        }
    }
    pods.trouble = worst(troubles);
    pods
}

/// The first of the worst, so that the words stay the same from one list to the next.
fn worst(mut troubles: Vec<(Trouble, PodCause)>) -> Option<(Trouble, PodCause)> {
    troubles.reverse();
    troubles.into_iter().max_by_key(|(trouble, _)| *trouble)
}

impl Pod {
    fn age(&self) -> impl Ord {
        let metadata = &self.metadata;
        (
            &metadata.creation_timestamp,
            !self.has_failed(),
            &metadata.name,
        )
    }

    fn has_failed(&self) -> bool {
        self.status.phase == "Failed"
    }

    fn is_ready(&self) -> bool {
        self.status
            .conditions
            .with_status("Ready", "True")
            .is_some()
    }

    fn is_outdated(&self, selector: &PodSelector) -> bool {
        let own = self.metadata.labels.revision.as_deref();
        matches!(selector, PodSelector::Ordered { revision, .. } if own != Some(revision))
    }

    fn containers(&self) -> impl Iterator<Item = &Container> {
        let status = &self.status;
        let init = status.init_container_statuses.iter();
        init.chain(&status.container_statuses)
    }

    fn trouble(&self) -> Option<(Trouble, PodCause)> {
        let status = &self.status;
        let unplaced = match (
            &status.reason,
            status.conditions.with_status("PodScheduled", "False"),
        ) {
            (Some(reason), _) => Some(cause(reason, &status.message)),
            (None, Some(condition)) => Some(cause(&condition.reason, &condition.message)),
            (None, None) => None,
        };
        let (trouble, mut cause) = match unplaced {
            Some(cause) => (Trouble::Unplaced, cause),
            None => worst(self.containers().filter_map(Container::trouble).collect())?,
        };
        cause.pod = Some(self.metadata.name.clone());
        Some((trouble, cause))
    }

    /// A StatefulSet replaces no pod while one is not ready, not even that one.
    fn blocks(&self, (trouble, cause): (Trouble, PodCause)) -> Option<(Trouble, PodCause)> {
        let name = &self.metadata.name;
        let message = format!(
            "delete pod {name} ({}): it has an older template, and is not replaced while it is \
             not ready",
            cause.reason
        );
        let cause = PodCause {
            reason: "OutdatedPod".into(),
            message: Some(message),
            pod: Some(name.clone()),
            ..PodCause::default()
        };
        let trouble = match trouble {
            Trouble::Restarted => Trouble::Starting,
            other => other,
        };
        (!self.is_ready()).then_some((trouble, cause))
    }
}

impl Container {
    fn trouble(&self) -> Option<(Trouble, PodCause)> {
        let last_end = self.last_state.terminated.as_ref();
        let (trouble, mut cause) = match (&self.state.waiting, &self.state.terminated) {
            (Some(waiting), _) if STARTING.contains(&&*waiting.reason) => {
                (Trouble::Starting, cause(&waiting.reason, ""))
            }
            (Some(waiting), _) if QUOTABLE.contains(&&*waiting.reason) => {
                (Trouble::Fault, cause(&waiting.reason, &waiting.words()))
            }
            (Some(waiting), _) => (Trouble::Fault, self.crash(&waiting.reason, last_end)),
            // An init container, or a Job's, has done its work. Any other will be restarted.
            (None, Some(end)) if end.exit_code == 0 => return None,
            (None, Some(end)) => (Trouble::Fault, self.crash(&end.reason, Some(end))),
            (None, None) => match last_end {
                Some(end) => (Trouble::Restarted, self.crash(&end.reason, Some(end))),
                None if self.ready => return None,
                None => (
                    Trouble::Starting,
                    cause("NotReady", "it runs, but has not passed its probes"),
                ),
            },
        };
        cause.container = Some(self.name.clone());
        Some((trouble, cause))
    }

    fn crash(&self, reason: &str, end: Option<&Terminated>) -> PodCause {
        // An exit code does not tell that the kernel ended it, or that it never began.
        let telling = end.filter(|end| ["OOMKilled", "StartError"].contains(&&*end.reason));
        PodCause {
            exit_code: end.map(|end| end.exit_code),
            restarts: Some(self.restart_count),
            ..cause(telling.map_or(reason, |end| &end.reason), "")
        }
    }
}

impl Waiting {
    /// Without the layers that the kubelet and containerd wrap around a registry's answer.
    fn words(&self) -> String {
        // It quotes the path, in which `subPathExpr` has put the values of variables.
        if self.message.contains("SubPath") {
            return "a volume's subPath is not valid".to_owned();
        }
        let last = self.message.rsplit_once("failed to resolve reference \"");
        match last.and_then(|(_, rest)| rest.split_once("\": ")) {
            Some((image, answer)) if answer.starts_with(image) => answer.to_owned(),
            Some((image, answer)) => format!("{image}: {answer}"),
            None => self.message.clone(),
        }
    }
}

fn cause(reason: &str, message: &str) -> PodCause {
    let message = text::clip(message.trim(), limits::POD_MESSAGE);
    PodCause {
        reason: text::clip(reason, limits::REASON).into_owned(),
        message: (!message.is_empty()).then(|| message.into_owned()),
        ..PodCause::default()
    }
}
