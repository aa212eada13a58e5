//! Listing an owner's children, and waiting until the view has caught up with that list.

use super::{Action, Engine, agenda::Agenda};
use crate::{
    model::{Feed, Key, Tick, View},
    support::limits,
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// If the view has not shown a listed child after this time, it may have come and gone.
const LIST_AGAIN: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct ChildrenQuery {
    pub owner: Key,
    /// Where to look.
    pub feeds: Vec<Feed>,
    asked: Tick,
}

/// The answer to a [`ChildrenQuery`].
#[derive(Default)]
pub struct Listing {
    /// Each with its version.
    pub children: BTreeMap<Key, u64>,
    /// The version at which each feed was listed.
    pub versions: Vec<(Feed, u64)>,
}

/// One list for each owner, however many sources it is below.
#[derive(Default)]
pub struct Lists {
    open: BTreeMap<Key, Open>,
    agenda: Agenda<Key>,
}

struct Open {
    asked: Tick,
    /// `None` until the API server has answered.
    expected: Option<Vec<Expected>>,
}

/// The view must show this child at this version, or a later one.
struct Expected {
    key: Key,
    version: u64,
    /// The list lacks it, so it will do as well if the view does.
    may_be_gone: bool,
}

impl Lists {
    pub fn begin(&mut self, owner: &Key, view: &View, now: Instant) -> Option<Action> {
        if self.open.contains_key(owner) {
            return None;
        }
        let asked = view.clock();
        self.open.insert(
            owner.clone(),
            Open {
                asked,
                expected: None,
            },
        );
        self.agenda.set(owner, Some(now + limits::FOLLOW));
        Some(Action::ListChildren(ChildrenQuery {
            owner: owner.clone(),
            feeds: view.feeds_of_children(owner).into_iter().cloned().collect(),
            asked,
        }))
    }

    fn take(&mut self, query: &ChildrenQuery, listing: Listing, view: &View, now: Instant) {
        let open = self.open.get_mut(&query.owner);
        let Some(open) = open.filter(|open| open.asked == query.asked) else {
            return;
        };
        let mut expected = Vec::new();
        for child in view.children(&query.owner) {
            if !listing.children.contains_key(&child.key)
                && let Some((_, version)) = listing
                    .versions
                    .iter()
                    .find(|(feed, _)| feed.has(&child.key))
            {
                expected.push(Expected {
                    key: child.key.clone(),
                    version: *version + 1,
                    may_be_gone: true,
                });
            }
        }
        for (key, version) in listing.children {
            expected.push(Expected {
                key,
                version,
                may_be_gone: false,
            });
        }
        open.expected = Some(expected);
        self.agenda.set(&query.owner, Some(now + LIST_AGAIN));
    }

    /// The view has lost a child, which no longer needs to be shown.
    pub fn observe_deletion(&mut self, owner: &Key, child: &Key) {
        if let Some(expected) = self
            .open
            .get_mut(owner)
            .and_then(|open| open.expected.as_mut())
        {
            expected.retain(|expected| expected.key != *child);
        }
    }

    /// Ends an owner's list if the view has caught up with it, and returns when it was asked for.
    fn finish(&mut self, owner: &Key, view: &View) -> Option<Tick> {
        let expected = self.open.get_mut(owner)?.expected.as_mut()?;
        while let Some(child) = expected.last() {
            let is_shown = match view.get(&child.key) {
                Some(shown) if child.may_be_gone && shown.owner.as_ref() != Some(owner) => true,
                Some(shown) => shown.version >= child.version,
                None => child.may_be_gone || !view.is_missing(&child.key),
            };
            if !is_shown {
                return None;
            }
            expected.pop();
        }
        self.agenda.set(owner, None);
        Some(self.open.remove(owner)?.asked)
    }

    /// Gives up on a list, so that it can be asked for again.
    pub fn pop_overdue(&mut self, now: Instant) -> Option<Key> {
        let owner = self.agenda.pop(now)?;
        self.open.remove(&owner);
        Some(owner)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.agenda.next()
    }
}

impl Engine {
    pub fn children_listed(&mut self, query: &ChildrenQuery, listing: Listing, now: Instant) {
        self.base.lists.take(query, listing, &self.base.view, now);
        self.check_list(&query.owner, now);
    }

    pub(super) fn check_list(&mut self, owner: &Key, now: Instant) {
        if let Some(asked) = self.base.lists.finish(owner, &self.base.view) {
            self.base.view.set_listed(owner, asked);
            self.trackers
                .observe_list(owner, true, &mut self.base.context(now));
        }
    }
}
