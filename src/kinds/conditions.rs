//! `status.conditions`, as all controllers use them.

use crate::{
    api::Why,
    model::{Failure, Phase, Retry, Suspects},
    support::{limits, text},
};
use serde::Deserialize;
use std::sync::Arc;

#[derive(Default, Deserialize)]
pub struct Conditions(Vec<Condition>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    pub reason: String,
    pub message: String,
    observed_generation: Option<i64>,
}

/// The Ready condition. If that is Unknown though no pass will follow, Stalled stands in for it.
pub enum Ready<'a> {
    Absent,
    Unknown,
    True,
    False(&'a Condition),
}

impl Conditions {
    /// Drops what was said of an earlier generation: it stands until the next pass overwrites it.
    pub fn keep_generation(&mut self, generation: i64) {
        self.0.retain(|condition| {
            condition
                .observed_generation
                .is_none_or(|of| of == generation)
        });
    }

    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == name)
    }

    /// The condition, if it has this status.
    pub fn with_status(&self, name: &str, status: &str) -> Option<&Condition> {
        self.get(name)
            .filter(|condition| condition.status == status)
    }

    pub fn ready(&self) -> Ready<'_> {
        match self.get("Ready") {
            None => Ready::Absent,
            Some(ready) if ready.status == "True" => Ready::True,
            Some(ready) if ready.status == "False" => Ready::False(ready),
            // A stalled release is left so once a passing trouble, as with its source, is over.
            Some(_) => self.stalled().map_or(Ready::Unknown, Ready::False),
        }
    }

    fn stalled(&self) -> Option<&Condition> {
        self.with_status("Stalled", "True")
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled().is_some()
    }

    pub fn reconciling(&self) -> Option<&Condition> {
        self.with_status("Reconciling", "True")
    }

    /// In a pass. Between the retries of a failure, Reconciling stands with another reason.
    pub fn is_progressing(&self) -> bool {
        self.reconciling()
            .is_some_and(|condition| condition.reason == "Progressing")
    }
}

impl Condition {
    /// Whether it lacks the generation that it is about.
    pub fn is_undated(&self) -> bool {
        self.observed_generation.is_none()
    }

    pub fn why(&self) -> Why {
        let reason = text::clip(&self.reason, limits::REASON).into_owned();
        Why::new(reason, text::clip_bytes(&self.message, limits::MESSAGE))
    }

    pub fn failure(&self, retry: Retry) -> Failure {
        Failure {
            why: Arc::new(self.why()),
            retry,
            built: None,
            suspects: Suspects::None,
        }
    }

    pub fn failed(&self, retry: Retry) -> Phase {
        Phase::Failed(Arc::new(self.failure(retry)))
    }

    pub fn starved(&self) -> Phase {
        Phase::Starved(Arc::new(self.failure(Retry::Soon)))
    }

    /// With today's reason, by which a reply tells what is blocked from what has failed.
    fn starved_for_chart(&self) -> Phase {
        let why = Why::new("SourceNotReady", self.why().message);
        Phase::Starved(Arc::new(Failure {
            why: Arc::new(why),
            ..self.failure(Retry::Soon)
        }))
    }

    /// The phase, if this Ready=False is no failure to a controller that applies manifests.
    pub fn waiting(&self) -> Option<Phase> {
        match &*self.reason {
            // A new revision or request has cut the health check short, and a pass follows at once.
            "HealthCheckCanceled" => Some(Phase::Working),
            "DependencyNotReady" => {
                // With an expression, ready dependencies do not mean that the next look will pass.
                let by_expression = self.message.contains("readyExpr");
                let retry = if by_expression {
                    Retry::Late
                } else {
                    Retry::Soon
                };
                Some(Phase::Blocked(Arc::new(self.failure(retry))))
            }
            "SourceNotReady" => Some(self.starved()),
            // The same in Flux 2.2, and in 2.0 and 2.1.
            "HelmChartNotReady" => Some(self.starved_for_chart()),
            "ArtifactFailed" if self.message.ends_with("' is not ready") => {
                Some(self.starved_for_chart())
            }
            "ArtifactFailed" if self.message.contains("retrying in") => Some(self.starved()),
            "ArtifactFailed" if self.message.contains("artifact not found") => Some(self.starved()),
            _ => None,
        }
    }
}
