//! What we have seen of one source's history. Hashes have no order, so this is the only evidence
//! that one commit came after another.

use crate::{
    engine::{recent::Recent, since::Since},
    git::{Commit, Revision},
    report::Id,
    webhook::Update,
};

/// Commits are kept as their fingerprints.
#[derive(Default)]
pub struct Lineage {
    /// The commits that the source has moved on from, oldest first.
    left: Recent<Stay>,
    notices: Recent<Step>,
    /// When its present revision came, if we saw that.
    pub present: Option<Since>,
}

struct Stay {
    commit: u32,
    from: Since,
    until: Since,
}

struct Step {
    id: Id,
    from: u32,
    to: u32,
}

impl Lineage {
    /// The source has gone from `old`, which it had `from` then, to a new revision.
    pub fn leave(&mut self, old: &Revision, from: Since, until: Since) {
        if let Some(commit) = old.commit() {
            self.left.push(Stay {
                commit: commit.fingerprint(),
                from,
                until,
            });
        }
    }

    pub fn unwitness(&mut self) {
        self.present = self.present.map(Since::unwitnessed);
        for stay in self.left.iter_mut() {
            stay.from = stay.from.unwitnessed();
            stay.until = stay.until.unwitnessed();
        }
    }

    pub fn notice(&mut self, id: Id, update: &Update) {
        if let (Some(from), Some(to)) = (&update.before, &update.commit) {
            let step = Step {
                id,
                from: from.fingerprint(),
                to: to.fingerprint(),
            };
            self.notices
                .take(|old| old.from == step.from && old.to == step.to);
            self.notices.push(step);
        }
    }

    /// When the source came to this commit, if it has had it and moved on.
    pub fn came_to(&self, commit: &Commit) -> Option<Since> {
        Some(self.stay(commit)?.from)
    }

    /// When the source moved on from this commit.
    pub fn moved_on_from(&self, commit: &Commit) -> Option<Since> {
        Some(self.stay(commit)?.until)
    }

    /// Whether a notice has announced this commit, and the source has moved on without having had
    /// it.
    pub fn has_skipped(&self, commit: &Commit) -> bool {
        let is_announced = self
            .notices
            .iter()
            .any(|step| step.to == commit.fingerprint());
        is_announced && self.stay(commit).is_none()
    }

    fn stay(&self, commit: &Commit) -> Option<&Stay> {
        self.left
            .iter()
            .find(|stay| stay.commit == commit.fingerprint())
    }

    /// Whether the notices lead from one commit to another, in whatever order they came.
    pub fn leads(&self, from: &Commit, to: &Commit) -> bool {
        self.leads_after(Id(0), from, to)
    }

    /// The same, by the notices that came after this one.
    pub fn leads_after(&self, notice: Id, from: &Commit, to: &Commit) -> bool {
        let mut reached = vec![from.fingerprint()];
        let onward = |reached: &[u32]| {
            self.notices.iter().find(|step| {
                step.id > notice && reached.contains(&step.from) && !reached.contains(&step.to)
            })
        };
        while let Some(step) = onward(&reached) {
            reached.push(step.to);
        }
        reached.contains(&to.fingerprint())
    }

    /// Whether the notices place `one` before `other`, and none says that the ref went back.
    pub fn is_earlier(&self, one: &Commit, other: &Commit) -> bool {
        self.leads(one, other) && !self.leads(other, one)
    }
}
