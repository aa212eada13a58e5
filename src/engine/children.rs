//! Listing an owner's children, and waiting until the view has caught up with that list.

use super::{
    Action, Engine,
    agenda::Agenda,
    requests::{Group, backoff},
};
use crate::{
    model::{Feed, Key, Tick, View},
    support::{
        limits,
        pool::{Lane, Pool, Rank},
    },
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
    /// How many lists before it have failed in a row.
    pub failures: u32,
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
pub struct Lists {
    open: BTreeMap<Key, Open>,
    /// The end of each one's pause, or of its time for the view to catch up.
    agenda: Agenda<Key>,
    pool: Pool<Key>,
}

struct Open {
    asked: Tick,
    group: Group,
    failures: u32,
    /// When no revision can wait for the answer any more.
    expires: Instant,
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

impl Default for Lists {
    fn default() -> Self {
        Self {
            open: BTreeMap::new(),
            agenda: Agenda::default(),
            pool: Pool::new(limits::CHILD_LISTS),
        }
    }
}

impl Open {
    fn lane(&self, owner: &Key) -> Lane {
        Lane::new(Rank::after(self.failures), owner.namespace(), self.group)
    }
}

impl Lists {
    pub fn want(&mut self, owner: &Key, group: Group, view: &View, now: Instant) {
        if self.open.contains_key(owner) {
            return;
        }
        let open = Open {
            asked: view.clock(),
            group,
            failures: 0,
            expires: now + limits::FOLLOW,
            expected: None,
        };
        self.pool.push(open.lane(owner), owner.clone());
        self.open.insert(owner.clone(), open);
    }

    /// The next list to send.
    pub fn poll(&mut self, view: &View) -> Option<Action> {
        let owner = self.pool.begin(|owner| self.open.contains_key(owner))?;
        Some(Action::ListChildren(ChildrenQuery {
            feeds: Vec::from_iter(view.feeds_of_children(&owner).into_iter().cloned()),
            failures: self.open.get(&owner)?.failures,
            owner,
        }))
    }

    /// After a pause that is no shorter than `least`.
    fn retry(&mut self, owner: &Key, least: Duration, now: Instant) {
        self.pool.end(owner);
        if let Some(open) = self.open.get_mut(owner) {
            let pause = backoff(open.failures).max(least);
            open.failures = open.failures.saturating_add(1);
            self.agenda.set(owner, Some(now + pause));
        }
    }

    fn take(&mut self, query: &ChildrenQuery, listing: Listing, view: &View, now: Instant) {
        self.pool.end(&query.owner);
        let Some(open) = self.open.get_mut(&query.owner) else {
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

    /// Queues the retries that are due. Returns a list that it has given up on, so that it can be
    /// asked for again.
    pub fn pop_overdue(&mut self, now: Instant) -> Option<Key> {
        loop {
            let owner = self.agenda.pop(now)?;
            match self.open.get(&owner) {
                Some(open) if open.expected.is_none() && now < open.expires => {
                    self.pool.push(open.lane(&owner), owner);
                }
                _ => {
                    self.open.remove(&owner);
                    return Some(owner);
                }
            }
        }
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

    /// The list has failed. `pause`: the one that the API server has asked for.
    pub fn children_not_listed(&mut self, query: &ChildrenQuery, pause: Duration, now: Instant) {
        self.base.lists.retry(&query.owner, pause, now);
    }

    pub(super) fn check_list(&mut self, owner: &Key, now: Instant) {
        if let Some(asked) = self.base.lists.finish(owner, &self.base.view) {
            self.base.view.set_listed(owner, asked);
            self.trackers
                .observe_list(owner, true, &mut self.base.context(now));
        }
    }
}
