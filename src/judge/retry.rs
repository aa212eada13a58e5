//! Trying again what has failed, because someone asks for that.

use super::{
    Facts, Judge, Judgement, Selection,
    state::State,
    verdict::{Case, Part},
};
use crate::model::{Key, Revisions};

impl Judge {
    /// Returns the objects that have failed for this revision and selection, and can be asked. The
    /// answer to the next request to each is its new proof.
    pub fn retry(&mut self, revision: Revisions, selection: &Selection, facts: Facts) -> Vec<Key> {
        let survey = self.survey(facts);
        let judgement = Judgement::new(self, &survey);
        let case = Case::new(&judgement, revision, selection);
        let mut keys = Vec::new();
        for (id, node) in survey.graph.nodes.iter().enumerate() {
            // What waits is woken once its turn has come.
            let can_try = ![State::Waiting, State::Suspended, State::Gone].contains(&node.state);
            // A request would cut short the attempt that an earlier one has brought about.
            let is_trying =
                node.object.is_some_and(|it| it.phase.is_running()) && judgement.is_doubted(id);
            if case.parts[id] == Part::Counts
                && case.counts_as_failed(id)
                && !case.is_withheld[id]
                && can_try
                && !is_trying
                && survey.may_ask[id]
            {
                keys.push(node.key.clone());
            }
        }
        for key in &keys {
            if let Some(holding) = self.holdings.get_mut(key) {
                holding.proof.reopen(facts.view.clock(), facts.now);
            }
        }
        keys
    }
}
