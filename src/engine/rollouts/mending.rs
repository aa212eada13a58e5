//! Noticing that Flux has mended a failure after its rollout has ended.

use super::Rollouts;
use crate::{
    engine::{
        Context,
        announce::Subject,
        rollout::{Graph, Mode},
    },
    model::Key,
    news::Cause,
    report::Target,
};

impl Rollouts {
    /// Remembers that these objects keep a source's present revision from being live.
    pub fn await_mending(&mut self, source: &Key, targets: &[Target]) {
        for target in targets.iter().filter(|target| target.is_unresolved()) {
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
            if let Some(subject) = Subject::new(source, Cause::Unannounced, None, cx) {
                self.insert(graph, Some(subject), cx);
            }
        }
    }
}
