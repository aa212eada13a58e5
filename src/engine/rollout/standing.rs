//! What a node's stage means for a verdict.

use super::{
    attempts, dependencies,
    graph::{Graph, Mode, Now},
    node::{Node, NodeId, Request, Stage, Tick},
};
use crate::{
    api::Why,
    model::{Object, Phase, Retry, Role, View},
};
use std::sync::Arc;

#[derive(Clone, PartialEq)]
pub enum Standing {
    /// Something is happening that may yet mend another's failure.
    Moving,
    /// The same, but it may take minutes.
    Installing,
    CheckingHealth,
    /// It shares its input's fate.
    AwaitingInput,
    /// It has failed, and Flux is trying again.
    Retrying,
    /// It has stopped short of its goal. Once the others are at rest, we ask it.
    Stopped,
    /// Its last attempt failed, and nothing has been done since that could mend that.
    Failed(Arc<Why>),
    GivenUp(Arc<Why>),
    Settled,
}

impl Standing {
    pub fn failure(&self) -> Option<&Arc<Why>> {
        match self {
            Self::Failed(why) | Self::GivenUp(why) => Some(why),
            _ => None,
        }
    }
}

impl Graph {
    /// `last_progress`: when anything last happened that could mend a failure.
    pub(super) fn standing(&self, id: NodeId, last_progress: Tick, now: Now) -> Standing {
        let node = &self.nodes[id];
        match (&node.stage, now.view.get(&node.key)) {
            (Stage::Done(_) | Stage::Skipped(_) | Stage::Gone, _) => Standing::Settled,
            (Stage::GivenUp(why), _) => Standing::GivenUp(why.clone()),
            (Stage::AwaitingInput, _) => Standing::AwaitingInput,
            (Stage::Queued | Stage::Syncing(..), _) | (_, None) => Standing::Moving,
            (_, Some(object)) if self.mode == Mode::Look => at_a_look(node, object, now.view),
            (_, Some(object)) => over_time(node, object, last_progress, now),
        }
    }
}

fn over_time(node: &Node, object: &Object, last_progress: Tick, now: Now) -> Standing {
    let failure = node.attempts.failure();
    if let Some(failure) = failure
        && node.attempts.is_final(last_progress)
        && !node.request.needs_pass()
    {
        return Standing::Failed(failure.why.clone());
    }
    match node.stage {
        Stage::CheckingHealth => return Standing::CheckingHealth,
        // Or two releases that fail by turns would keep each other from ever being judged.
        Stage::Working if failure.is_some() && node.key.kind.role != Role::Applier => {
            return Standing::Retrying;
        }
        Stage::Working if node.key.kind.role == Role::Installer => return Standing::Installing,
        Stage::Working => return Standing::Moving,
        _ => {}
    }
    if node.request != Request::None {
        return Standing::Moving;
    }
    let retry = match &object.phase {
        Phase::Failed(failure) => Some(failure.retry),
        _ => None,
    };
    let is_quiet = node.quiet_at() <= now.instant;
    match retry {
        Some(Retry::Limited) => Standing::Retrying,
        Some(Retry::Soon) if !is_quiet => Standing::Retrying,
        _ if !is_quiet => Standing::Moving,
        _ if node.takes_requests() => Standing::Stopped,
        // We may not ask, so we believe what it says.
        _ => believed(object, now.view),
    }
}

fn at_a_look(node: &Node, object: &Object, view: &View) -> Standing {
    if node.stage == Stage::Blocked {
        return believed(object, view);
    }
    if let Some(failing) = view.failing(&node.key)
        && let Phase::Failed(failure) = &failing.phase
        && attempts::looks_final(failure)
        && !node.request.needs_pass()
    {
        // Flux wipes the failure from the status while it retries, so this goes by time too.
        let sources = object
            .inputs
            .iter()
            .filter_map(|input| view.get(&input.key));
        let last_change = sources
            .map(|source| source.times.revised)
            .chain([object.times.edited]);
        let is_since_last_change = Some(failing.latest) >= last_change.max().flatten();
        let is_up_to_date = node.stage == Stage::Failing && !dependencies::is_behind(object, view);
        if is_since_last_change || is_up_to_date {
            return Standing::Failed(failure.why.clone());
        }
    }
    if node.stage == Stage::CheckingHealth {
        Standing::CheckingHealth
    } else {
        Standing::Moving
    }
}

fn believed(object: &Object, view: &View) -> Standing {
    match &object.phase {
        Phase::Failed(failure) => Standing::Failed(failure.why.clone()),
        Phase::Blocked(failure) if dependencies::is_hopeless(object, view) => {
            Standing::Failed(failure.why.clone())
        }
        _ => Standing::Moving,
    }
}
