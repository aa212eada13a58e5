//! What we have seen of one source's history. Hashes have no order, so this is the only evidence that one commit
//! came after another.

use super::remember;
use crate::{
    git::{Commit, Revision},
    push::Update,
    report::Id,
};
use std::collections::VecDeque;

/// Commits are kept as their fingerprints.
#[derive(Default)]
pub struct Lineage {
    /// Commits that the source has moved on from.
    left: VecDeque<u32>,
    notices: VecDeque<Step>,
}

struct Step {
    id: Id,
    from: u32,
    to: u32,
}

impl Lineage {
    pub fn leave(&mut self, revision: &Revision) {
        if let Some(commit) = revision.commit() {
            remember(&mut self.left, commit.fingerprint());
        }
    }

    pub fn notice(&mut self, id: Id, update: &Update) {
        if let (Some(from), Some(to)) = (&update.before, &update.commit) {
            let (from, to) = (from.fingerprint(), to.fingerprint());
            self.notices
                .retain(|step| (step.from, step.to) != (from, to));
            remember(&mut self.notices, Step { id, from, to });
        }
    }

    pub fn has_shown(&self, commit: &Commit) -> bool {
        self.left.contains(&commit.fingerprint())
    }

    /// Whether the notices that `counts` picks lead from one commit to another, in whatever order they came.
    pub fn leads(&self, from: &Commit, to: &Commit, counts: impl Fn(Id) -> bool) -> bool {
        let mut reached = vec![from.fingerprint()];
        let onward = |reached: &[u32]| {
            self.notices.iter().find(|step| {
                counts(step.id) && reached.contains(&step.from) && !reached.contains(&step.to)
            })
        };
        while let Some(step) = onward(&reached) {
            reached.push(step.to);
        }
        reached.contains(&to.fingerprint())
    }
}
