//! The order of commits that notices tell of. It places a commit that the source has skipped.

use crate::{
    engine::recent::Recent, git::Commit, judge::History, model::Revisions, report::Id,
    webhook::Update,
};

/// Commits are kept as their abbreviations.
#[derive(Default)]
pub struct Lineage {
    notices: Recent<Step>,
}

struct Step {
    id: Id,
    from: u32,
    to: u32,
}

impl Lineage {
    pub fn notice(&mut self, id: Id, update: &Update) {
        if let (Some(from), Some(to)) = (&update.before, &update.commit) {
            let step = Step {
                id,
                from: from.abbreviation(),
                to: to.abbreviation(),
            };
            self.notices
                .take(|old| old.from == step.from && old.to == step.to);
            self.notices.push(step);
        }
    }

    pub fn is_announced(&self, commit: &Commit) -> bool {
        self.notices
            .iter()
            .any(|step| step.to == commit.abbreviation())
    }

    /// The first of the source's revisions that the notices place after this commit.
    pub fn first_containing(&self, commit: &Commit, history: &History) -> Option<Revisions> {
        let reached = self.reached(Id(0), commit);
        // After a force push back, they lead to its own ancestors too.
        let is_later =
            |it: Commit| reached.contains(&it.abbreviation()) && !self.leads(&it, commit);
        let mut revisions = history
            .iter()
            .filter(|(_, bit)| !history.is_abandoned(*bit));
        let found = revisions.find(|(name, _)| name.commit().is_some_and(is_later));
        found.map(|(_, bit)| bit)
    }

    /// Whether the notices lead from one commit to another, in whatever order they came.
    pub fn leads(&self, from: &Commit, to: &Commit) -> bool {
        self.leads_after(Id(0), from, to)
    }

    /// The same, by the notices that came after this one.
    pub fn leads_after(&self, notice: Id, from: &Commit, to: &Commit) -> bool {
        self.reached(notice, from).contains(&to.abbreviation())
    }

    fn reached(&self, notice: Id, from: &Commit) -> Vec<u32> {
        let mut reached = vec![from.abbreviation()];
        let onward = |reached: &[u32]| {
            self.notices.iter().find(|step| {
                step.id > notice && reached.contains(&step.from) && !reached.contains(&step.to)
            })
        };
        while let Some(step) = onward(&reached) {
            reached.push(step.to);
        }
        reached
    }

    /// Whether the notices place `one` before `other`, and none says that the ref went back.
    pub fn is_earlier(&self, one: &Commit, other: &Commit) -> bool {
        self.leads(one, other) && !self.leads(other, one)
    }
}
