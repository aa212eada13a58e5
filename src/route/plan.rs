//! What routing hands to the engine.

use crate::{
    api::{State, Why},
    git::Paths,
    model::Key,
    report::Target,
    support::limits,
    webhook::Update,
};

/// What a push concerns.
#[derive(Debug, Default)]
pub struct Plan {
    /// Sources to ask.
    pub sources: Vec<(Key, Expect)>,
    /// The objects that the config lists beside sources.
    pub listed: Vec<Key>,
    pub skipped: Vec<Target>,
    /// Set when nothing is to be asked.
    pub ignored: Option<Why>,
}

/// What a source should come to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect {
    /// The push's update with this index.
    Update(usize),
    /// One of the updates or none: we cannot tell whether the source follows them.
    Perhaps,
    /// Any other tag than the one that this update deletes, which was the highest in its range.
    Withdrawal(usize),
    /// Nothing, as its ref was deleted.
    Deletion,
}

impl Expect {
    /// The files that the push has changed for the source, if the notice says.
    pub fn paths(self, updates: &[Update]) -> Option<Paths> {
        match (self, updates) {
            (Self::Update(index), _) => updates.get(index)?.paths.clone(),
            (Self::Perhaps, [only]) => only.paths.clone(),
            _ => None,
        }
    }
}

impl Plan {
    pub fn ignored(why: Why) -> Self {
        Self {
            ignored: Some(why),
            ..Self::default()
        }
    }

    /// The objects that will be asked.
    pub fn asked(&self) -> impl Iterator<Item = &Key> {
        self.sources.iter().map(|(key, _)| key).chain(&self.listed)
    }

    /// Cuts a push of many refs, which may be kept for half an hour, down to those that a source is
    /// known to follow. A source in doubt is then fetched when it has answered: only senders that
    /// speak after the push send many refs.
    pub fn trim(&mut self, updates: &mut Vec<Update>) {
        let refs = updates.iter().flat_map(|update| &update.reference);
        let names: usize = refs.map(|it| it.name().len()).sum();
        if updates.len() <= limits::RECENT && names <= limits::REF_NAMES {
            return;
        }
        let all = std::mem::take(updates);
        for (_, expect) in &mut self.sources {
            match expect {
                Expect::Update(index) | Expect::Withdrawal(index) => {
                    updates.push(all[*index].clone());
                    *index = updates.len() - 1;
                }
                Expect::Perhaps => {
                    updates.push(Update::default());
                    *expect = Expect::Update(updates.len() - 1);
                }
                Expect::Deletion => {}
            }
        }
    }

    pub fn targets(&self) -> Vec<Target> {
        let asked = self.asked().map(|key| Target::new(key, State::Pending));
        asked.chain(self.skipped.iter().cloned()).collect()
    }
}
