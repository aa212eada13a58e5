//! One workload that is not live: when it will be, and when it has failed.

use crate::{
    api::{PodCause, Why},
    config::Patience,
    model::{
        Cause, Digest, Failure, Findings, Listed, Phase, Pods, Retry, Rollout, Suspects, Trouble,
        Workload,
    },
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// The time between two lists of its pods.
const LIST_PAUSE: Duration = Duration::from_secs(2);
/// After a rollback, a controller's word that it has failed can be stale for a moment.
const CONFIRMATION: Duration = Duration::from_secs(1);
/// Every container takes a while to start. After this long without progress, we say so.
const SLOW: Duration = Duration::from_secs(30);

pub struct Trial {
    template: Digest,
    /// Its pods have never run with this template, so they must stay up for a while.
    must_settle: bool,
    /// Since when it has been whole, by its own word and by its pods', with no restart.
    calm_since: Option<Instant>,
    /// The furthest that its rollout has come, and when.
    furthest: i64,
    progressed: Instant,
    /// Since when an image, a config or a crash has held it up.
    fault_since: Option<Instant>,
    /// Since when nothing else has been at work on its revisions.
    others_rest_since: Option<Instant>,
    /// Since when its controller has said that it has failed.
    given_up_since: Option<Instant>,
    /// When the last list of its pods was asked for, and the restarts that it showed.
    listed_at: Option<Instant>,
    restarts: u32,
    failure: Option<Arc<Failure>>,
    findings: Findings,
}

impl Trial {
    /// `before`: the workload as it was. `earlier`: the trial that it was on then, unless it was live.
    pub fn begin(
        workload: &Workload,
        before: Option<&Workload>,
        earlier: Option<&Self>,
        now: Instant,
    ) -> Self {
        let live =
            before.filter(|before| earlier.is_none() && workload.is_given_the_same_as(before));
        let has_had_pods = before
            .is_some_and(|before| before.template == workload.template && before.counts.wanted > 0);
        let has_run = has_had_pods && earlier.is_none_or(|earlier| !earlier.must_settle);
        Self {
            template: workload.template,
            must_settle: live.is_none() && !has_run,
            calm_since: None,
            furthest: i64::MIN,
            progressed: now,
            fault_since: None,
            others_rest_since: None,
            given_up_since: None,
            listed_at: None,
            restarts: 0,
            failure: None,
            findings: Findings {
                was_live: live.is_some(),
                pods: live.map(|live| live.findings.pods).unwrap_or_default(),
                ..Findings::default()
            },
        }
    }

    pub fn findings(&self) -> Findings {
        Findings {
            has_fault: self.fault_since.is_some(),
            ..self.findings.clone()
        }
    }

    /// Whole for a moment between two crashes is not mended, so a failure stands until it is live
    /// or gets further than before.
    pub fn phase(&self) -> Phase {
        self.failure
            .clone()
            .map_or(Phase::CheckingHealth, Phase::Failed)
    }

    /// Takes what its controller says.
    pub fn observe(&mut self, workload: &Workload, now: Instant) {
        if workload.rollout == Rollout::Whole {
            self.calm_since.get_or_insert(now);
        } else {
            self.calm_since = None;
        }
        if matches!(workload.rollout, Rollout::Failed(_)) {
            self.given_up_since.get_or_insert(now);
        } else {
            self.given_up_since = None;
        }
        let progress = workload.counts.progress();
        match workload.rollout {
            // The counts are still those of the last spec.
            Rollout::Unseen => {}
            // Its time runs from when someone lets it go on.
            Rollout::Manual(_) => self.furthest = i64::MIN,
            _ if progress > self.furthest => {
                self.furthest = progress;
                self.progressed = now;
                self.fault_since = None;
                self.failure = None;
            }
            _ => {}
        }
    }

    pub fn note_others(&mut self, are_at_rest: bool, now: Instant) {
        if are_at_rest {
            self.others_rest_since.get_or_insert(now);
        } else {
            self.others_rest_since = None;
        }
    }

    pub fn given_up_since(&self) -> Option<Instant> {
        self.given_up_since
    }

    /// When it will have settled, if it stays as it is.
    pub fn settles_at(&self, patience: Patience) -> Option<Instant> {
        Some(self.calm_since? + patience.settle)
    }

    /// Whether it is live. `known_until`: we would know of any restart before this time.
    pub fn has_passed(
        &self,
        workload: &Workload,
        patience: Patience,
        known_until: Option<Instant>,
    ) -> bool {
        let must_settle = self.must_settle && workload.counts.wanted > 0;
        match workload.rollout {
            Rollout::Complete => true,
            Rollout::Whole => !must_settle || self.settles_at(patience) <= known_until,
            _ => false,
        }
    }

    /// When to list its pods next, if anyone wants that.
    pub fn next_list(&self, patience: Patience, now: Instant) -> Instant {
        let Some(last) = self.listed_at else {
            return now;
        };
        let confirmed = self.given_up_since.map(|since| since + CONFIRMATION);
        let decisive = [self.settles_at(patience), confirmed];
        let decisive = decisive.into_iter().flatten().filter(|time| *time > last);
        decisive.fold(last + LIST_PAUSE, Instant::min)
    }

    /// Takes a list of its pods that was asked for at this time; `None` if we may not make one.
    /// Returns whether it shows a fault.
    pub fn take_pods(&mut self, pods: Option<Pods>, workload: &Workload, asked: Instant) -> bool {
        let is_first = self.listed_at.replace(asked).is_none();
        self.findings.pods = match pods {
            Some(_) => Listed::Yes,
            None => Listed::Forbidden,
        };
        let pods = pods.unwrap_or_default();
        // A long task is no failure. It has a deadline of its own for that.
        if workload.rollout == Rollout::Running
            && (pods.is_any_running || workload.counts.available > 0)
        {
            self.progressed = asked;
        }
        let has_restarted = pods.restarts > std::mem::replace(&mut self.restarts, pods.restarts);
        // Its own status may lag, and a list does not.
        let lacks_a_pod = pods.unready > 0 && pods.ready < workload.counts.wanted;
        if has_restarted || lacks_a_pod {
            self.calm_since = self.calm_since.map(|since| since.max(asked));
        }

        let refusal = workload.refusal.as_deref().cloned();
        let refusal = refusal.map(|cause| (Trouble::Unplaced, cause));
        let (trouble, cause) = pods.trouble.or(refusal).unzip();
        let is_fault = match trouble {
            Some(Trouble::Fault) => true,
            // The restarts in the first list may be weeks old.
            Some(Trouble::Restarted) => has_restarted && !is_first,
            _ => false,
        };
        let is_slow = trouble == Some(Trouble::Starting) && self.progressed + SLOW <= asked;
        let cause = cause.filter(|_| is_fault || is_slow || trouble == Some(Trouble::Unplaced));
        self.note_cause(cause, pods.ready, workload);
        let cause = self.findings.cause.as_ref();
        if is_fault {
            self.fault_since.get_or_insert(asked);
        } else if cause.is_none_or(|cause| cause.facts.exit_code.is_none()) {
            // It is past its fault. Only a crash comes and goes.
            self.fault_since = None;
        }
        is_fault
    }

    fn note_cause(&mut self, cause: Option<PodCause>, ready: u32, workload: &Workload) {
        let last = self.findings.cause.as_ref().map(|last| &*last.facts);
        let facts = match (cause, last) {
            // The kubelet says these two by turns, and the first says more.
            (Some(new), Some(last))
                if new.reason == "ImagePullBackOff" && last.reason == "ErrImagePull" =>
            {
                last.clone()
            }
            (Some(new), _) => new,
            // A container runs between its crashes, and a task that has failed may lose its pods.
            (None, Some(last)) if last.exit_code.is_some() => return,
            (None, _) => return self.findings.cause = None,
        };
        let counts = workload.counts;
        let service = if counts.outdated > 0 && counts.available > ready {
            " (the old version still serves)"
        } else {
            ""
        };
        self.findings.cause = Some(Arc::new(Cause {
            why: Arc::new(Why::new(facts.reason.clone(), format!("{facts}{service}"))),
            facts: Arc::new(facts),
        }));
    }

    /// After a list, and unless Flux is waiting for it. `is_fault`: that list showed one.
    pub fn decide(&mut self, workload: &Workload, is_fault: bool, patience: Patience) {
        let Some(now) = self.listed_at else { return };
        let has_lasted =
            |since: Option<Instant>, time: Duration| since.is_some_and(|since| since + time <= now);
        let is_out_of_patience = has_lasted(self.fault_since, patience.fault)
            && has_lasted(self.others_rest_since, patience.fault);
        let is_stuck =
            workload.rollout != Rollout::Whole && self.progressed + workload.deadline <= now;
        let why = self
            .findings
            .cause
            .as_ref()
            .map(|cause| Why::clone(&cause.why));

        if self.given_up_since.is_some() {
            if self.failure.is_some() || has_lasted(self.given_up_since, CONFIRMATION) {
                self.take_failure_of(workload);
            }
        } else if let Some(why) = why.clone().filter(|_| is_fault && is_out_of_patience) {
            self.fail(why);
        } else if is_stuck {
            let words = why.unwrap_or_else(|| Why::clone(&workload.why())).message;
            let time = humantime::format_duration(workload.deadline);
            let message = format!("no progress for {time}: {words}");
            self.fail(Why::new("ProgressDeadlineExceeded", message));
        } else if let Some((failure, why)) = self.failure.as_ref().zip(why) {
            // It has failed already, perhaps before we began, and these are the latest words.
            self.fail(Why::new(failure.why.reason.clone(), why.message));
        }
    }

    /// Believes its controller, if that says that it has failed.
    pub fn take_failure_of(&mut self, workload: &Workload) {
        if let Rollout::Failed(why) = &workload.rollout {
            let mut why = Why::clone(why);
            if let Some(cause) = &self.findings.cause {
                let message = why.message.trim_end_matches('.');
                why.message = format!("{message}: {}", cause.why.message);
            }
            self.fail(why);
        }
    }

    /// An earlier process has recorded that it failed, for this reason.
    pub fn resume_failure(&mut self, reason: &str) {
        self.fail(Why::new(
            reason.to_owned(),
            "has failed, and has not recovered",
        ));
    }

    fn fail(&mut self, why: Why) {
        self.failure = Some(Arc::new(Failure {
            why: Arc::new(why),
            retry: Retry::Never,
            built: Some(self.template),
            suspects: Suspects::None,
        }));
    }
}
