//! Reading a graph's verdict through one selection.

use super::{
    dependencies,
    graph::{Graph, Now},
    node::{Goal, NodeId, Stage},
    selection::{Members, Part, Selection},
    standing::Standing,
};
use crate::{
    api::{Outcome, State, Why},
    engine::requests::Requests,
    git::Revision,
    model::{Key, Phase, Role},
    report::Target,
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// How often we look at dependencies that are too far from the graph for their events to reach it.
const READ_AGAIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Verdict {
    /// `None` while it is open.
    pub outcome: Option<Outcome>,
    /// Why it is `ignored`, unless a skipped target says.
    pub why: Option<Why>,
    /// The revision that is spoken of: the rollout's own, or a later one that was taken instead.
    pub revision: Option<Revision>,
    /// Without the source itself.
    pub targets: Arc<[Target]>,
    pub warnings: Vec<Why>,
    /// For each entry of `only`: whether it names an object.
    pub matched: Vec<bool>,
    /// An outstanding target that we may not patch.
    pub refused: Option<Key>,
    /// Nothing is left to follow. A failure may be certain before that.
    pub is_over: bool,
}

/// A verdict, and what it takes to bring an open one further.
pub struct Judgement {
    pub verdict: Verdict,
    /// To be asked whether they have failed.
    pub stopped: Vec<NodeId>,
    /// When the verdict may change with no event.
    pub next: Option<Instant>,
}

/// One reader's view of a graph at one moment.
pub(super) struct Tally<'a> {
    pub graph: &'a Graph,
    pub members: Members,
    pub now: Now<'a>,
    /// Of the members that are waited for.
    pub standings: Vec<(NodeId, Standing)>,
    /// Nothing is happening that could mend a failure.
    pub at_rest: bool,
}

impl Graph {
    /// An untouched object that `only` names must be judged too. It still decides nothing for
    /// other readers.
    pub fn attend_to(&mut self, selection: &Selection, now: Now) {
        if !selection.only.is_empty() {
            for id in selection.members(self, now.view).named {
                self.raise(id, Goal::Needed, now);
            }
            self.advance_all(now);
        }
    }

    pub fn judge(&self, selection: &Selection, requests: &Requests, now: Now) -> Judgement {
        let tally = Tally::new(self, selection, now);
        let targets = tally.targets(requests);
        let is_over = tally.is_over();
        let refused = targets.iter().find(|target| {
            target.state.is_outstanding()
                && requests
                    .error(&target.key)
                    .is_some_and(|error| error.forbidden)
        });
        let mut verdict = Verdict {
            outcome: None,
            why: None,
            revision: tally.later_revision().or(self.revision()).cloned(),
            warnings: tally.warnings(),
            matched: tally.members.matched.clone(),
            refused: refused.map(|target| target.key.clone()),
            is_over,
            targets: targets.into(),
        };
        if is_over || tally.is_lost() {
            tally.conclude(&mut verdict);
        }
        Judgement {
            verdict,
            stopped: tally.stopped(),
            next: tally.next_reading(),
        }
    }
}

impl<'a> Tally<'a> {
    fn new(graph: &'a Graph, selection: &Selection, now: Now<'a>) -> Self {
        let mut members = selection.members(graph, now.view);
        let progress = members
            .awaited()
            .chain(graph.source)
            .map(|id| graph.nodes[id].progressed);
        let last_progress = progress.max().unwrap_or_default();
        let mut standings: Vec<_> = members
            .awaited()
            .map(|id| (id, graph.standing(id, last_progress, now)))
            .collect();

        // We asked it only in case its values were new. They are not, and it fails as it did.
        standings.retain(|(id, standing)| {
            let node = &graph.nodes[*id];
            let is_as_before = graph.fails_as_before(*id, now.view);
            let is_excused =
                node.goal == Goal::Reread && is_as_before && standing.failure().is_some();
            if is_excused {
                members.parts[*id] = Part::Excused;
            }
            !is_excused
        });

        let mut tally = Self {
            graph,
            members,
            now,
            standings,
            at_rest: false,
        };
        tally.at_rest = !tally
            .any(|standing| matches!(standing, Standing::Moving | Standing::Installing))
            && !tally.waits_for_a_dependency()
            && !tally.waits_for_an_owner();
        tally
    }

    fn any(&self, wanted: impl Fn(&Standing) -> bool) -> bool {
        self.standings.iter().any(|(_, standing)| wanted(standing))
    }

    /// Being blocked is no failure while a dependency may yet turn ready. Those that are moving
    /// are members themselves. That leaves health checks, and one that is done but at work again.
    fn waits_for_a_dependency(&self) -> bool {
        let nodes = &self.graph.nodes;
        let blocked = self.standings.iter().map(|(id, _)| &nodes[*id]);
        let blocked = blocked.filter(|node| node.stage == Stage::Blocked);
        let objects = blocked.filter_map(|node| self.now.view.get(&node.key));
        let mut done: Vec<&Key> = Vec::new();
        for key in objects.flat_map(|object| &object.dependencies) {
            let Some(id) = self.graph.find(key) else {
                continue;
            };
            match nodes[id].stage {
                Stage::CheckingHealth if !self.has_failing_child(id) => return true,
                Stage::Done(_) => done.push(key),
                _ => {}
            }
        }
        dependencies::any_moving(done, self.now.view)
    }

    /// A member may fail on a later commit that removes or edits it, which its owner, though done
    /// with ours, has yet to apply.
    fn waits_for_an_owner(&self) -> bool {
        let view = self.now.view;
        self.standings.iter().any(|(id, standing)| {
            let has_stopped = standing.failure().is_some() || *standing == Standing::Stopped;
            if !has_stopped {
                return false;
            }
            let object = view.get(&self.graph.nodes[*id].key);
            let Some(owner) = object.and_then(|object| view.get(object.owner.as_ref()?)) else {
                return false;
            };
            let node = self.graph.find(&owner.key).map(|id| &self.graph.nodes[id]);
            let is_done = node.is_some_and(|node| node.done().is_some());
            let is_on_its_way = match owner.phase {
                Phase::Working => true,
                Phase::Ready => !owner.suspended && dependencies::is_behind(owner, view),
                _ => false,
            };
            owner.key.kind.role == Role::Applier && is_done && is_on_its_way
        })
    }

    /// Then its health check is waiting for that child.
    fn has_failing_child(&self, id: NodeId) -> bool {
        let mut children = self.graph.nodes[id]
            .effects
            .iter()
            .map(|child| &self.graph.nodes[*child]);
        children.any(|child| {
            matches!(child.stage, Stage::GivenUp(_)) || child.attempts.failure().is_some()
        })
    }

    /// Whether every member has come as far as it will, health checks aside.
    pub fn is_decided(&self) -> bool {
        self.at_rest
            && !self.any(|standing| matches!(standing, Standing::Stopped | Standing::Retrying))
    }

    /// Health checks are not waited out beside a failure, which may be what they wait for.
    fn is_over(&self) -> bool {
        let owes_request = |(id, _): &(NodeId, Standing)| {
            self.graph.nodes[*id].listed && self.graph.nodes[*id].done().is_some()
        };
        let fails_the_verdict = |(id, standing): &(NodeId, Standing)| {
            self.members.parts[*id] == Part::Target
                && (standing.failure().is_some() || *standing == Standing::AwaitingInput)
        };
        let is_checking = self.any(|standing| *standing == Standing::CheckingHealth);
        self.is_decided()
            && (!is_checking || self.standings.iter().any(fails_the_verdict))
            && !self.standings.iter().any(owes_request)
    }

    /// Whether Flux has given up on something that this revision broke, and all that is left to
    /// wait for is slow and cannot mend it.
    fn is_lost(&self) -> bool {
        let is_new_loss = |(id, standing): &(NodeId, Standing)| {
            matches!(standing, Standing::GivenUp(_))
                && self.members.parts[*id] == Part::Target
                && self.graph.nodes[*id].old_failure.is_none()
        };
        let may_edit_it = |(id, standing): &(NodeId, Standing)| {
            let node = &self.graph.nodes[*id];
            match node.stage {
                Stage::Blocked => node.key.kind.role == Role::Applier,
                _ => matches!(standing, Standing::Moving | Standing::Stopped),
            }
        };
        self.standings.iter().any(is_new_loss) && !self.standings.iter().any(may_edit_it)
    }

    fn conclude(&self, verdict: &mut Verdict) {
        let has = |state| verdict.targets.iter().any(|target| target.state == state);
        let all_skipped = has(State::Skipped) && !has(State::Applied) && !has(State::Fetched);
        let outcome = if has(State::Failed) {
            Outcome::Failed
        } else if self.is_out_of_scope() {
            let message = "only objects outside this key's scope use the commit";
            verdict.why = Some(Why::new("OutOfScope", message));
            Outcome::Ignored
        } else if all_skipped {
            Outcome::Ignored
        } else if self.later_revision().is_some() {
            Outcome::Superseded
        } else {
            Outcome::Applied
        };
        verdict.outcome = Some(outcome);
    }

    /// The source's users that still exist.
    pub fn users(&self) -> impl Iterator<Item = NodeId> {
        let source = self
            .graph
            .source
            .iter()
            .map(|source| &self.graph.nodes[*source]);
        let users = source.flat_map(|source| &source.effects).copied();
        users.filter(|id| self.graph.nodes[*id].stage != Stage::Gone)
    }

    fn is_out_of_scope(&self) -> bool {
        self.users().next().is_some() && !self.users().any(|id| self.members.in_scope[id])
    }

    /// A later commit of the source that a target took, having skipped the rollout's own.
    fn later_revision(&self) -> Option<&'a Revision> {
        let source = &self.graph.nodes[self.graph.source?];
        let own = self.graph.revision()?.commit();
        self.users()
            .filter(|id| self.members.parts[*id] == Part::Target)
            .find_map(|id| {
                let taken = self.graph.nodes[id].done()?.revision.as_ref()?;
                (taken.commit() != own && source.outputs.contains(taken)).then_some(taken)
            })
    }

    fn stopped(&self) -> Vec<NodeId> {
        if !self.at_rest {
            return Vec::new();
        }
        let stopped = self
            .standings
            .iter()
            .filter(|(_, standing)| *standing == Standing::Stopped);
        stopped
            .map(|(id, _)| *id)
            .filter(|id| !self.depends_on_one_that_is_behind(*id))
            .collect()
    }

    /// Then it can only say that it is blocked, and that one has not failed.
    fn depends_on_one_that_is_behind(&self, id: NodeId) -> bool {
        let node = &self.graph.nodes[id];
        if node.stage != Stage::Blocked {
            return false;
        }
        let object = self.now.view.get(&node.key);
        let mut dependencies = object.iter().flat_map(|object| &object.dependencies);
        dependencies.any(|key| {
            self.graph
                .find(key)
                .is_some_and(|id| self.graph.nodes[id].stage == Stage::Pending)
        })
    }

    fn next_reading(&self) -> Option<Instant> {
        let open = self
            .standings
            .iter()
            .filter(|(_, standing)| *standing != Standing::Settled);
        let quiet = open.map(|(id, _)| self.graph.nodes[*id].quiet_at());
        let next_quiet = quiet.filter(|time| *time > self.now.instant).min();
        let is_held_from_afar = !self.at_rest
            && !self.any(|standing| {
                matches!(
                    standing,
                    Standing::Moving | Standing::Installing | Standing::CheckingHealth
                )
            });
        let afar = is_held_from_afar.then(|| self.now.instant + READ_AGAIN);
        next_quiet.into_iter().chain(afar).min()
    }
}
