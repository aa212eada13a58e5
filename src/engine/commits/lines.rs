//! Which sources should get the same commits, and in what order they have had them.

use crate::{
    engine::Engine,
    git::{Commit, Revision},
    judge::Judge,
    model::{Follows, Object, Origin},
};
use std::time::Instant;

/// The sources that follow one ref of one repository, and so should all get the same commits.
pub struct Line<'v> {
    origin: &'v Origin,
    pub sources: Vec<&'v Object>,
    /// What each of them has had, oldest first, but for what it went back behind.
    pub orders: Vec<Vec<Fetched>>,
}

#[derive(PartialEq)]
pub struct Fetched {
    pub revision: Revision,
    built_from: Option<Revision>,
}

impl Line<'_> {
    pub fn has(&self, commit: &Commit) -> bool {
        self.orders.iter().flatten().any(|it| it.is_at(commit))
    }
}

impl Fetched {
    pub fn is_at(&self, commit: &Commit) -> bool {
        self.revision.is_at(commit) || self.built_from.iter().any(|it| it.is_at(commit))
    }
}

/// Two ranges of versions, or two pins, need have no commit in common.
pub fn share_a_line(one: &Origin, other: &Origin) -> bool {
    one.has_same_aim(other) && matches!(one.follows, Follows::Ref(_))
}

impl Engine {
    /// Sources that no key or forge reaches have no record, and count only if there are no others.
    pub(super) fn lines<'v>(&self, sources: &[&'v Object], now: Instant) -> Vec<Line<'v>> {
        let (view, reach) = (&self.base.view, &self.base.reach);
        let mut sources = Vec::from(sources);
        sources.sort_by_key(|source| &source.key);
        sources.dedup_by_key(|source| &source.key);
        let is_followed = |source: &&Object| !reach.followers(source, view).is_empty();
        if sources.iter().any(is_followed) {
            sources.retain(is_followed);
        }

        let mut lines: Vec<Line> = Vec::new();
        for source in sources.into_iter().filter(|source| !source.leaving) {
            let Some(origin) = source.origin.as_deref() else {
                continue;
            };
            let place = lines.iter().position(|it| share_a_line(it.origin, origin));
            let line = match place {
                Some(place) => &mut lines[place],
                None => lines.push_mut(Line {
                    origin,
                    sources: Vec::new(),
                    orders: Vec::new(),
                }),
            };
            line.sources.push(source);
            let order = self.order_of(source, now);
            if !line.orders.contains(&order) {
                line.orders.push(order);
            }
        }
        lines
    }

    fn order_of(&self, source: &Object, now: Instant) -> Vec<Fetched> {
        let resumed;
        let history = match self.trackers.judge(&source.key) {
            Some(judge) => judge.history(),
            None => {
                resumed = Judge::resume(source, &self.base.view, now);
                resumed.history()
            }
        };
        let kept = history.iter().filter(|(_, it)| !history.is_abandoned(*it));
        kept.map(|(name, bit)| Fetched {
            revision: name.clone(),
            built_from: history.built_from(bit).cloned(),
        })
        .collect()
    }
}
