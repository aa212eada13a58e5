//! Judging whether a source has fetched a push.

use super::{
    echo::{Ticket, answers},
    lineage::Lineage,
};
use crate::{
    git::{Commit, Ref, Revision},
    model::{Follows, Object, Ready},
    push::Update,
    report::{Id, Why},
    route::Expect,
};
use std::time::{Duration, Instant};

/// How long a source is asked again before the fetch has failed.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long an early webhook's ref may take to move, where we cannot tell that it ever will.
const DOUBT: Duration = Duration::from_secs(5);

/// One push's open question to one source.
pub struct Fetch {
    /// `None` for a source that only includes the pushed one.
    pub expect: Option<Expect>,
    /// Something that the source includes has changed, which only a successful pass proves it has taken in.
    pub includes: bool,
    pub ticket: Ticket,
    at_push: Option<Revision>,
    answered: bool,
    first_miss: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Wait,
    AskAgain,
    Fetched { superseded: bool },
    Skipped(Why),
    Failed(Why),
}

/// One watch event on the source, and what else is known.
pub struct Evidence<'a> {
    pub id: Id,
    pub updates: &'a [Update],
    pub source: &'a Object,
    pub handled: Option<Ticket>,
    pub lineage: &'a Lineage,
    pub now: Instant,
}

impl Fetch {
    pub fn new(expect: Option<Expect>, ticket: Ticket, at_push: Option<&Revision>) -> Self {
        Self {
            expect,
            includes: false,
            ticket,
            at_push: at_push.cloned(),
            answered: false,
            first_miss: None,
        }
    }

    /// Starts over with a request that was sent because an included source changed.
    pub fn include(&mut self, ticket: Ticket) {
        (self.includes, self.ticket, self.answered) = (true, ticket, false);
    }

    /// Whether the source has answered without what we expect.
    pub fn has_missed(&self) -> bool {
        self.first_miss.is_some()
    }

    pub fn judge(&mut self, evidence: &Evidence) -> Verdict {
        let Evidence {
            source,
            updates,
            now,
            ..
        } = *evidence;
        // Flux writes conditions before revision and token, so only the event with the token shows a whole pass.
        let pass_ended = answers(evidence.handled, self.ticket);
        let succeeded = pass_ended && source.ready == Ready::True;
        self.answered |= pass_ended;
        let waited = self.first_miss.map_or(Duration::ZERO, |first| now - first);

        let shows = |update, certain| self.shows(update, certain, succeeded, waited, evidence);
        let fetched = match self.expect {
            _ if !self.answered || (self.includes && !succeeded) => None,
            Some(Expect::Update(index)) => {
                updates.get(index).and_then(|update| shows(update, true))
            }
            Some(_) if !self.includes => updates.iter().find_map(|update| shows(update, false)),
            _ => Some(false),
        };
        if let Some(superseded) = fetched {
            return Verdict::Fetched { superseded };
        }
        if !pass_ended {
            return Verdict::Wait;
        }
        self.first_miss.get_or_insert(now);
        let showing = source
            .revision()
            .map_or("nothing".to_owned(), Revision::short);
        match (source.failure(), self.expect) {
            (None, Some(Expect::Perhaps)) if waited >= DOUBT => Verdict::Skipped(Why::new(
                "NotSelected",
                format!("did not pick up this push, and stays at {showing}"),
            )),
            _ if waited < PATIENCE => Verdict::AskAgain,
            (Some(failure), _) => Verdict::Failed(Why::from(failure)),
            (None, _) => {
                let message = format!(
                    "commit not seen: after {} s the git server still gives {showing}",
                    waited.as_secs()
                );
                Verdict::Failed(Why::new("CommitNotSeen", message))
            }
        }
    }

    /// Whether the source has this update (`Some(false)`), or something that came after it (`Some(true)`).
    fn shows(
        &self,
        update: &Update,
        certain: bool,
        succeeded: bool,
        waited: Duration,
        evidence: &Evidence,
    ) -> Option<bool> {
        let source = evidence.source.source()?;
        let revision = source.revision.as_ref()?;
        // A new tag may point at the commit of the old one, so a semver source must name it.
        let tag = update
            .reference
            .as_ref()
            .filter(|_| source.follows == Follows::Semver);
        if update.is_deletion() || tag.is_some_and(|tag| !revision.names(tag)) {
            return None;
        }
        let Some(commit) = &update.commit else {
            return succeeded.then_some(false);
        };
        let shown = revision.commit()?;
        let changed = self.at_push.as_ref() != Some(revision);
        if shown.is(commit) {
            Some(false)
        } else if !succeeded || !(certain || tag.is_some()) {
            None
        } else if update.unpeeled {
            (update.is_creation() || changed).then_some(false)
        } else {
            is_superseded(
                update,
                commit,
                &shown,
                changed && self.at_push.is_some(),
                waited,
                evidence,
            )
            .then_some(true)
        }
    }
}

fn is_superseded(
    update: &Update,
    commit: &Commit,
    shown: &Commit,
    changed: bool,
    waited: Duration,
    evidence: &Evidence,
) -> bool {
    let Evidence { lineage, id, .. } = *evidence;
    let before = update.before.as_ref();
    if before.is_some_and(|before| before.is(shown)) {
        // A force push back to `before` looks just like an early webhook beside a late notice of an older push. So
        // give the ref time to move, and believe no notice that what the source showed earlier would explain.
        return waited >= DOUBT
            && !lineage.has_shown(commit)
            && lineage.leads(commit, shown, |notice| notice > id);
    }
    // A tag's `before` may be the tag's own id, which cannot be recognised above.
    if before.is_some() && matches!(update.reference, Some(Ref::Tag(_))) && waited < DOUBT {
        return false;
    }
    changed
        || lineage.has_shown(commit)
        || before.is_some_and(|before| lineage.has_shown(before))
        || lineage.leads(commit, shown, |_| true)
}
