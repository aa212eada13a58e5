//! What is particular to workloads: when their pods are listed, and who else a cause explains.

use super::{
    Judge, Survey,
    graph::{Id, Node},
    holding::Holding,
    state::State,
};
use crate::model::{Cause, Digest, Key, Listed, Object, Phase, Revisions, Rollout, View, Workload};
use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

/// A workload that has failed gets this long to show a repair, when someone waits for it again.
/// The kubelet notices a new Secret within that time.
pub const SECOND_CHANCE: Duration = Duration::from_secs(15);

/// Why a workload that Flux was waiting for did not run. A rollback removes that evidence, so the
/// owner keeps it.
#[derive(Clone)]
pub struct Culprit {
    pub key: Key,
    spec: Digest,
    pub cause: Arc<Cause>,
}

/// Whether a list of its pods could tell us anything.
pub fn needs_pods(object: &Object, workload: &Workload, holding: &Holding, now: Instant) -> bool {
    if !matches!(object.phase, Phase::CheckingHealth | Phase::Failed(_)) || object.suspended {
        return false;
    }
    let is_explained = holding.proof.is_final()
        && !holding.proof.is_doubted()
        && workload.findings.pods != Listed::NotYet
        && matches!(object.phase, Phase::Failed(_));
    let is_about_to_end = match workload.rollout {
        Rollout::Whole => true,
        Rollout::Failed(_) => object.phase == Phase::CheckingHealth,
        _ => false,
    };
    is_about_to_end || !(is_explained || holding.proof.is_given_up(now))
}

/// Whether a workload that lets go of its revisions may mend a failure. Not if a release has merely
/// removed it or rolled it back, nor if Flux is waiting for it, and so sees that for itself. Each
/// retry of a release would void the proof of the last.
pub fn is_progress(node: &Node, holding: &Holding, view: &View) -> bool {
    let held = holding.revisions;
    let is_rolled_back = !held.is_empty() && (held - holding.overtaken).is_empty();
    let is_awaited = node
        .object
        .is_some_and(|object| view.flux_waits_for(object));
    node.state == State::Live && !is_rolled_back && !is_awaited
}

impl Judge {
    /// A workload goes in one step, and its owner may still want it. So that is offered what it
    /// held, and what any object holds whose removal may have taken it along.
    pub(super) fn hand_up(&mut self, gone: &Object) {
        let lasts = gone.workload.is_some() && !gone.key.kind.ends;
        let Some(owner) = gone.owner.as_ref().filter(|_| lasts) else {
            return;
        };
        let holdings = self.holdings.iter().filter(|(_, it)| !it.has_failed);
        let concerned = holdings.filter(|(key, it)| **key == gone.key || it.was_leaving);
        let revisions = Revisions::from_iter(concerned.map(|(_, it)| it.revisions));
        if !revisions.is_empty() {
            *self.offers.entry(owner.clone()).or_default() |= revisions;
        }
    }

    /// Hands each cause up to the owners that wait, or have failed, with the same revision.
    pub(super) fn note_culprits(&mut self, survey: &Survey) {
        let graph = &survey.graph;
        let has_recovered = |culprit: &mut Culprit| {
            let object = graph.view.get(&culprit.key);
            object.is_some_and(|it| it.is_ready() && it.spec() == culprit.spec)
        };
        for holding in self.holdings.values_mut() {
            holding.culprit.take_if(has_recovered);
        }
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            let Some((object, holding)) = node.object.zip(self.holdings.get(&node.key)) else {
                continue;
            };
            let Some(cause) = object.cause() else {
                continue;
            };
            let revisions = holding.revisions;
            let culprit = Culprit {
                key: node.key.clone(),
                spec: object.spec(),
                cause: cause.clone(),
            };
            for owner in waiting_owners(id, survey) {
                match self.holdings.get_mut(&graph.nodes[owner].key) {
                    Some(holding) if holding.revisions.meets(revisions) => {
                        holding.culprit = Some(culprit.clone());
                    }
                    _ => break,
                }
            }
        }
    }
}

/// From the nearest upwards. Owners may manage each other, so the way is cut short.
fn waiting_owners(id: Id, survey: &Survey) -> impl Iterator<Item = Id> {
    const DEEPEST: usize = 8;
    let graph = &survey.graph;
    let owner_of = |id: &Id| graph.find(graph.nodes[*id].object?.owner.as_ref()?);
    let waits = |id: &Id| {
        let node = &graph.nodes[*id];
        node.state == State::Failing || node.object.is_some_and(Object::waits_for_children)
    };
    let owners = std::iter::successors(owner_of(&id), owner_of);
    owners.take(DEEPEST).take_while(waits)
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not running: {}", self.key, self.cause.why.message)
    }
}
