//! What runs pods: how far its rollout has come, and what its pods say.

use super::{Digest, Object, Role, View};
use crate::api::{PodCause, Why};
use std::{sync::Arc, time::Duration};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// Of its pod template.
    pub template: Digest,
    /// How many pods its manifest asks for. `None` if the nodes decide that, or an autoscaler has
    /// for as long as we know.
    pub replicas: Option<u32>,
    pub rollout: Rollout,
    pub counts: Counts,
    /// How long it may go without progress.
    pub deadline: Duration,
    pub selector: PodSelector,
    /// What its controller says keeps it from making pods.
    pub refusal: Option<Box<PodCause>>,
    pub findings: Findings,
}

/// What a workload's controller says of its present generation.
#[derive(Clone, Debug, PartialEq)]
pub enum Rollout {
    /// Nothing yet.
    Unseen,
    Rolling,
    /// Its pods have work to do, and `updated` counts those that have done it.
    Running,
    /// It has all its pods, they are all available, and none has an older template.
    Whole,
    /// Its pods have done their work, and ended.
    Complete,
    /// It goes on only by hand, for this reason.
    Manual(&'static str),
    Failed(Box<Why>),
}

/// Of pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub wanted: u32,
    /// Those that have the present template, and those that have another.
    pub updated: u32,
    pub outdated: u32,
    pub available: u32,
}

/// How to find the pods that speak for the present template.
#[derive(Clone, Debug, PartialEq)]
pub enum PodSelector {
    /// There are none yet.
    Nothing,
    Labels(Box<str>),
    /// Of the pods with these labels, those of the workload's newest ReplicaSet.
    NewestSet(Box<str>),
    /// The labels also find outdated pods, and one of those that is not ready blocks the rollout.
    Ordered {
        labels: Box<str>,
        revision: Box<str>,
    },
}

/// What the engine adds to a workload's own status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// It has been live with its present spec, so its trouble is no commit's business.
    pub was_live: bool,
    pub pods: Listed,
    /// An image, a config or a crash has held it up since it last made progress.
    pub has_fault: bool,
    pub cause: Option<Arc<Cause>>,
}

/// Whether a workload's pods have been listed since it got its spec.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Listed {
    #[default]
    NotYet,
    Yes,
    Forbidden,
}

/// Why a workload is not running.
#[derive(Debug, PartialEq)]
pub struct Cause {
    pub facts: Arc<PodCause>,
    /// The same in words, and whether the old version still serves.
    pub why: Arc<Why>,
}

/// What one page of a workload's pods shows.
#[derive(Debug, Default, PartialEq)]
pub struct Pods {
    /// The worst that any of them says.
    pub trouble: Option<(Trouble, PodCause)>,
    /// These three are of the pods that have the present template.
    pub ready: u32,
    pub unready: u32,
    pub restarts: u32,
    /// Whether some container runs, if only an init container.
    pub is_any_running: bool,
}

/// From the least to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// A container is being created, or is not ready yet, as each one is at first.
    Starting,
    /// A container runs, but has crashed at some time.
    Restarted,
    /// There is no room for the pod. A node may be on its way.
    Unplaced,
    /// An image, a config or a crash.
    Fault,
}

impl Workload {
    pub fn is_given_the_same_as(&self, before: &Self) -> bool {
        (self.template, self.replicas) == (before.template, before.replicas)
    }

    /// How it stands, for as long as it is not live.
    pub fn why(&self) -> Arc<Why> {
        if let Some(cause) = &self.findings.cause {
            return cause.why.clone();
        }
        let Counts {
            wanted,
            updated,
            available,
            ..
        } = self.counts;
        Arc::new(match self.rollout {
            Rollout::Whole => Why::new("Settling", "its pods are ready, and have to stay so"),
            Rollout::Unseen => Why::new("RollingOut", "its controller has not begun"),
            Rollout::Running => Why::new(
                "Running",
                format!("{updated} of {wanted} pods have completed"),
            ),
            _ => Why::new(
                "RollingOut",
                format!("{updated} of {wanted} pods are up to date, and {available} available"),
            ),
        })
    }
}

impl Counts {
    /// Grows as a rollout goes on.
    pub fn progress(self) -> i64 {
        i64::from(self.updated) + i64::from(self.available) - i64::from(self.outdated)
    }
}

impl View {
    /// Whether a workload has an owner's labels and is none of its objects: as when a failed
    /// upgrade has made it, and the fix has none. An installer's inventory is whole only once it is
    /// Ready, and an older one has none at all.
    pub fn is_leftover(&self, object: &Object) -> bool {
        let Some(owner) = object.owner.as_ref().filter(|_| object.workload.is_some()) else {
            return false;
        };
        let Some(owner) = self.get(owner) else {
            return self.is_missing(owner);
        };
        let has_inventory = owner.key.kind.role != Role::Installer || owner.is_ready();
        has_inventory && !owner.manages(&object.key)
    }

    /// Whether it is for Flux to say that a workload has failed. Kubernetes' own word stands beside a
    /// health check, which may be of something else, but Helm may run a hook again.
    pub fn flux_decides(&self, object: &Object) -> bool {
        let has_given_up = object
            .workload
            .as_ref()
            .is_some_and(|it| matches!(it.rollout, Rollout::Failed(_)));
        let is_helms = object
            .owner
            .as_ref()
            .is_some_and(|owner| owner.kind.role == Role::Installer);
        self.flux_waits_for(object) && (is_helms || !has_given_up)
    }

    /// Whether Helm or a health check may be waiting for a workload.
    pub fn flux_waits_for(&self, workload: &Object) -> bool {
        let owner = workload.owner.as_ref().and_then(|owner| self.get(owner));
        owner.is_some_and(Object::waits_for_children)
    }
}
