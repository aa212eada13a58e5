//! Noticing that Flux has mended a failure after its rollout has ended.

use super::Rollouts;
use crate::{
    api::State,
    engine::{
        Context,
        announce::Subject,
        rollout::{Graph, Mode, Verdict},
    },
    model::Key,
    report::news::Trigger,
};

impl Rollouts {
    /// Remembers the objects that keep a source's present revision from being live. Beside a
    /// failure that is not one which is merely on its way: we may have asked it ourselves, and
    /// would ask it again each time that it is ready.
    pub fn await_mending(&mut self, source: &Key, verdict: &Verdict) {
        let is_to_blame = |state: State| match verdict.outcome {
            Some(_) => state == State::Failed,
            None => state == State::Failed || state.is_outstanding(),
        };
        for target in verdict
            .targets
            .iter()
            .filter(|target| is_to_blame(target.state))
        {
            self.failed
                .entry(target.key.clone())
                .or_default()
                .insert(source.clone());
        }
    }

    /// An object that had failed is ready or gone, so its sources' revisions may be live now.
    pub(super) fn follow_mended(&mut self, key: &Key, cx: &mut Context) {
        let view = cx.view;
        let sources = self.failed.remove(key).unwrap_or_default();
        for source in sources.iter().filter_map(|source| view.get(source)) {
            let announced = cx
                .memories
                .get(&source.key)
                .and_then(|memory| memory.announced);
            if announced.is_none_or(|outcome| outcome.is_success())
                || self.present(source).is_some()
            {
                continue;
            }
            let scopes = cx.reach.followers(source, view);
            let since = cx.memories.since(source);
            let graph = Graph::of_source(source, since, Mode::Follow, scopes, cx.graph_now());
            if let Some(subject) = Subject::new(source, Trigger::Unannounced, None, cx) {
                self.insert(graph, Some(subject), cx);
            }
        }
    }
}
