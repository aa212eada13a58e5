//! What routing hands to the engine.

use crate::{
    limits,
    model::Key,
    push::Update,
    report::{State, Target, Why},
};

/// What a push concerns.
#[derive(Debug, Default)]
pub struct Plan {
    /// Sources to ask.
    pub sources: Vec<(Key, Expect)>,
    /// Kustomizations that the config lists.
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
    /// Nothing, as its ref was deleted.
    Deletion,
    /// What it shows already, as catch-up has just had it fetched.
    Found,
}

impl Plan {
    /// The objects that will be asked.
    pub fn asked(&self) -> impl Iterator<Item = &Key> {
        self.sources.iter().map(|(key, _)| key).chain(&self.listed)
    }

    /// Cuts a push of many refs, which may be kept for half an hour, down to those that a source is known to follow.
    /// A source in doubt is then fetched when it has answered: only senders that come after the push send many refs.
    pub fn trim(&mut self, updates: &mut Vec<Update>) {
        if updates.len() > limits::RECENT {
            let all = std::mem::take(updates);
            for (_, expect) in self
                .sources
                .iter_mut()
                .filter(|(_, expect)| *expect != Expect::Deletion)
            {
                updates.push(if let Expect::Update(index) = expect {
                    all[*index].clone()
                } else {
                    Update::default()
                });
                *expect = Expect::Update(updates.len() - 1);
            }
        }
    }

    pub fn targets(&self) -> Vec<Target> {
        self.asked()
            .map(|key| Target::new(key, State::Pending))
            .chain(self.skipped.iter().cloned())
            .collect()
    }
}
