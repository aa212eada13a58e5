//! Edits that Flux will not take, though nothing is failing. Only the question shows them: by its
//! `paths`, or by what its `only` names. So they fail no one else's verdict.

use super::{
    edits::Edit,
    graph::Id,
    state::State,
    verdict::{Case, Part},
};
use crate::{
    api::Why,
    model::{Object, Packaging},
    support::text,
};

impl Case<'_> {
    /// Whether an object that holds nothing back still lacks what the asker wants live.
    pub(super) fn withholds(&self, id: Id) -> bool {
        let node = &self.graph().nodes[id];
        if self.parts[id] != Part::None || !self.selected.is_chosen[id] {
            return false;
        }
        if let Some(object) = node.if_suspended() {
            let is_named = self.selected.is_named[id];
            return match self.graph().way_of_every_commit(id) {
                Some(_) if self.has_taken_before_suspension(object) => false,
                Some(user) => is_named || self.edits[user] == Edit::Certain,
                None => is_named,
            };
        }
        let Some(chart) = self.chart_by_version(id) else {
            return false;
        };
        self.edits[id] == Edit::Certain
            && !self
                .has_new_version(chart)
                .unwrap_or_else(|| self.has_edited_its_metadata(id))
    }

    /// The object, if it is a chart in the source that is packaged only when its version changes.
    pub(super) fn chart_by_version(&self, id: Id) -> Option<&Object> {
        let node = &self.graph().nodes[id];
        let is_in_use = node.is_user && ![State::Gone, State::Suspended].contains(&node.state);
        node.object.filter(|chart| {
            is_in_use && !chart.leaving && chart.packaging == Some(Packaging::ByVersion)
        })
    }

    /// Whether a chart has been packaged from this revision or a later one. Its status does not
    /// say, so this is `None` unless we were watching.
    pub(super) fn has_new_version(&self, chart: &Object) -> Option<bool> {
        let history = self.history();
        let packaged_from = self.graph().view.packaged_from(&chart.key);
        let packaged_from = packaged_from.and_then(|it| history.find_revision(it));
        if packaged_from.is_some_and(|it| it.meets(self.revision | history.after(self.revision))) {
            Some(true)
        } else {
            history.witnessed.meets(self.revision).then_some(false)
        }
    }

    fn has_edited_its_metadata(&self, chart: Id) -> bool {
        let folder = self.graph().folders(chart).next().unwrap_or_default();
        let file = format!("{folder}/Chart.yaml");
        let mut paths = self.selection.paths.iter().flat_map(|paths| paths.iter());
        paths.any(|path| path == file.trim_start_matches('/'))
    }

    /// Why it has not taken an edit, if that is for no failure of its own.
    pub(super) fn why_withheld(&self, id: Id) -> Option<Why> {
        let graph = self.graph();
        let is_withheld = self.is_withheld[id];
        if is_withheld && graph.nodes[id].state != State::Suspended {
            let folder = graph.folders(id).next().unwrap_or_default();
            let message = format!(
                "the chart in ./{} was edited, but Flux releases only a new version: raise it in \
                 Chart.yaml",
                text::clip(folder, 200)
            );
            Some(Why::new("ChartVersionUnchanged", message))
        } else if is_withheld || self.is_held_by_suspension(id) {
            let message =
                "it is suspended, and has not taken this commit: resume it, and wait again";
            Some(Why::new("Suspended", message))
        } else {
            None
        }
    }
}
