//! What a success does not cover.

use super::{
    edits::{Edit, is_markdown},
    graph::{Edge, Id, Link, Place},
    state::State,
    verdict::{Case, Part, Verdict},
};
use crate::{
    api::{self, Why},
    model::{Key, Object},
    report::Target,
    support::text,
};
use std::sync::Arc;

/// How many objects one warning names.
const NAMED: usize = 3;

impl Case<'_> {
    /// `ids`: the nodes that are among the verdict's targets.
    pub(super) fn warnings(&self, ids: &[Id], verdict: &Verdict) -> Vec<Why> {
        let targets = &verdict.targets;
        let mut warnings = Vec::new();
        warnings.extend(self.found_failing(targets));
        warnings.extend(self.failing_before());
        warnings.extend(self.suspended());
        let unfollowed = self.not_followed(ids, targets, verdict.outcome.is_some());
        let unfollowed = unfollowed.into_iter().take(NAMED);
        warnings.extend(unfollowed.map(|message| Why::new("NotFollowed", message)));
        warnings.extend(self.nothing_applies());
        warnings.extend(self.version_unchanged(targets));
        warnings
    }

    fn found_failing(&self, targets: &[Arc<Target>]) -> Option<Why> {
        let has_failure = targets.iter().any(|it| it.state == api::State::Failed);
        let message =
            "fluxhook has no record from before this revision, so the failure may be older";
        (has_failure && self.history().is_found(self.revision))
            .then(|| Why::new("FoundFailing", message))
    }

    fn failing_before(&self) -> Option<Why> {
        let mut failing = Vec::new();
        for (id, node) in self.graph().nodes.iter().enumerate() {
            let is_left_out = match self.parts[id] {
                Part::Excused => true,
                Part::None => {
                    self.selected.is_chosen[id]
                        && node.place != Place::Root
                        && self.is_left_failing(id)
                }
                Part::Counts | Part::Hidden => false,
            };
            if is_left_out && let Some(why) = self.judgement.why_failing(id) {
                failing.push((node.state == State::Waiting, &node.key, id, why));
            }
        }
        // A cause before what it blocks.
        failing.sort_by_key(|(is_blocked, key, ..)| (*is_blocked, *key));
        let (_, first, id, why) = failing.first()?;
        let keys: Vec<&Key> = failing.iter().map(|(_, key, ..)| *key).collect();
        let subject = match (&keys[..], self.since(*id)) {
            ([_], Some(since)) => format!("{first} was already failing {since}"),
            ([_], None) => format!("{first} was already failing"),
            (_, Some(since)) => {
                let names = name_some(&keys);
                format!("{names} were already failing, the first of them {since}")
            }
            (_, None) => format!("{} were already failing", name_some(&keys)),
        };
        let mut message = format!("{subject}: {}", text::clip(&why.message, 300));
        if let Some(culprit) = self.culprit(*id) {
            message += &format!("; {culprit}");
        }
        Some(Why::new("FailingBefore", message))
    }

    /// `since main@5b0fbcd`. Trouble that no commit has brought is dated by the revision of that time.
    fn since(&self, id: Id) -> Option<String> {
        let history = self.history();
        let first = history.oldest(self.judgement.holds(id));
        if history.after(first).meets(self.revision) && !first.is_empty() {
            return Some(format!(
                "since {}",
                self.judgement.failing_since(id)?.short()
            ));
        }
        let failed = self.judgement.entry(id)?.failed.as_ref()?;
        let then = history.name(failed.since)?;
        let is_named = !then.as_str().is_empty();
        is_named.then(|| format!("since some time after {}", then.short()))
    }

    fn nothing_applies(&self) -> Option<Why> {
        let graph = self.graph();
        let source = &graph.nodes[graph.source?].key;
        if graph.nodes.iter().any(|node| node.is_user) {
            return None;
        }
        let mut forbidden = graph.view.coverage.forbidden();
        Some(match forbidden.find(|feed| feed.kind.role.is_flux()) {
            Some(feed) => Why::new(
                "NotFollowed",
                format!("nothing that fluxhook sees uses {source}, but it may not watch {feed}"),
            ),
            None => Why::new(
                "NothingApplies",
                format!("{source} has it, but no Flux object uses that"),
            ),
        })
    }

    fn suspended(&self) -> impl Iterator<Item = Why> {
        let graph = self.graph();
        let later = self.history().after(self.revision);
        let (mut edited, mut behind) = (Vec::new(), Vec::new());
        for (id, node) in graph.nodes.iter().enumerate() {
            let is_left_out = self.parts[id] == Part::None && self.selected.is_chosen[id];
            let Some(object) = node.if_suspended().filter(|_| is_left_out) else {
                continue;
            };
            if !(self.judgement.holds(id) - later).is_empty() {
                edited.push(&node.key);
            } else if Some(id) != graph.source && self.may_have_reached(id, object) {
                behind.push(&node.key);
            }
        }
        let warning = |(keys, what): (Vec<&Key>, &str)| {
            let verb = match keys.len() {
                0 => return None,
                1 => "is suspended, and has",
                _ => "are suspended, and have",
            };
            let message = format!("{} {verb} not taken {what}", name_some(&keys));
            Some(Why::new("Suspended", message))
        };
        [
            (edited, "an earlier commit's edit"),
            (behind, "this revision"),
        ]
        .into_iter()
        .filter_map(warning)
    }

    /// Whether the revision may have had something for a suspended object.
    fn may_have_reached(&self, id: Id, object: &Object) -> bool {
        let graph = self.graph();
        let user = graph.way_of_every_commit(id);
        let has_given_it_something = |edge: &Edge| {
            let tells = edge.link == Link::Consumer || (edge.link == Link::User && user.is_none());
            edge.to == id && tells && self.has_changed(edge.from)
        };
        let may_be_edited = user.is_some_and(|user| self.edits[user] != Edit::None);
        graph.nodes[id].place == Place::Root
            || self.has_changed(id)
            || (may_be_edited && !self.has_taken_before_suspension(object))
            || graph.edges.iter().any(has_given_it_something)
    }

    /// The charts that the revision may have edited, and that Flux has not packaged again.
    fn version_unchanged(&self, targets: &[Arc<Target>]) -> Option<Why> {
        let graph = self.graph();
        let may_have_changed = |target: &Arc<Target>| {
            target.changed == Some(true)
                || target.state.is_outstanding()
                || target.state == api::State::Failed
        };
        let has_changed_nothing = !targets.iter().any(may_have_changed);
        let may_be_edited = |id: Id, chart: &Object| {
            if graph.nodes[id].is_user {
                self.may_have_edited_in_the_source(id, chart, has_changed_nothing)
            } else {
                self.may_have_edited_elsewhere(id, chart)
            }
        };
        let mut keys = Vec::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            if let Some(chart) = node.object.filter(|it| it.packaging.is_some())
                && self.parts[id] == Part::None
                && self.selected.is_chosen[id]
                && may_be_edited(id, chart)
            {
                keys.push(&node.key);
            }
        }
        keys.first()?;
        let message = format!(
            "if you edited the chart of {}, raise its version: Flux has found nothing to release",
            name_some(&keys)
        );
        Some(Why::new("ChartVersionUnchanged", message))
    }

    fn may_have_edited_in_the_source(
        &self,
        id: Id,
        chart: &Object,
        has_changed_nothing: bool,
    ) -> bool {
        // With no paths, a warning on every commit would say nothing.
        let mut releases = self.graph().view.users(&chart.key);
        let is_likely = self.selection.paths.is_some()
            || has_changed_nothing
            || releases.any(|release| self.has_changed_key(&release.key));
        self.edits[id] == Edit::Possible
            && self.chart_by_version(id).is_some()
            && self.has_new_version(chart) == Some(false)
            && is_likely
    }

    /// The chart's source includes the pushed one, or has been given a new ref. So the paths do not
    /// say where the chart is.
    fn may_have_edited_elsewhere(&self, id: Id, chart: &Object) -> bool {
        let paths = self.selection.paths.as_ref();
        chart
            .inputs
            .iter()
            .any(|input| self.has_changed_key(&input.key))
            && !self.has_changed(id)
            && paths.is_none_or(|paths| !paths.iter().all(is_markdown))
    }
}

/// `A, B, C and 4 more`
pub(super) fn name_some(keys: &[&Key]) -> String {
    let names: Vec<String> = keys.iter().take(NAMED).map(ToString::to_string).collect();
    match keys.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
