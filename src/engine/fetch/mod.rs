//! Judging whether a source has fetched a push.

mod lineage;
mod memory;

pub use lineage::Lineage;
pub use memory::Memories;

use super::requests::{Heard, Ticket};
use crate::{
    api::Why,
    git::{Commit, Medium, Ref, Revision},
    judge::{History, Question},
    model::{Follows, Object, Phase, Retry},
    report::{
        Id,
        news::{ForgeNews, News, Unfetched},
    },
    route::{Expect, Reach},
    webhook::{Push, Update},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// How long a source is asked again before the fetch has failed.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long a ref may take to move after its webhook, where we cannot tell that it ever will.
const REF_MOVE_TIME: Duration = Duration::from_secs(5);

/// One push's open question to one source.
pub struct Fetch {
    pub expect: Expect,
    ticket: Ticket,
    /// The source's revision when the notice came.
    at_push: Option<Revision>,
    /// When the source first answered without what we expect.
    first_miss: Option<Instant>,
}

pub enum Finding {
    /// The source has not answered yet.
    Wait,
    AskAgain,
    Fetched(Arrival),
    Skipped(Why),
    Failed(Arc<Why>),
}

/// How the source's revision stands to the push.
#[derive(Clone, Debug, PartialEq)]
pub enum Arrival {
    /// It is the pushed commit, or the notice named none.
    Same,
    /// Probably the same: the notice has only a tag's own id, and the source has not moved.
    Assumed,
    /// It came after the pushed commit. The judge's answer to `question` is the verdict on that.
    Later {
        commit: Commit,
        question: Question,
        proof: Proof,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    /// The source has had the commit.
    Shown,
    /// Other notices lead from the commit to the revision.
    Notices,
    /// The ref has moved, perhaps without ever being at the commit.
    Moved,
}

/// One watch event on the source, and what else is known.
pub struct Evidence<'a> {
    pub id: Id,
    pub push: &'a Push,
    pub source: &'a Object,
    pub heard: Heard,
    pub lineage: &'a Lineage,
    pub history: &'a History,
    pub now: Instant,
}

impl Fetch {
    pub fn new(expect: Expect, ticket: Ticket, at_push: Option<Revision>) -> Self {
        Self {
            expect,
            ticket,
            at_push,
            first_miss: None,
        }
    }

    /// Whether the source has answered without what we expect.
    pub fn has_missed(&self) -> bool {
        self.first_miss.is_some()
    }

    pub fn judge(&mut self, evidence: &Evidence) -> Finding {
        // Flux writes conditions before revision and echo, so only the event with the echo shows a
        // whole pass. After the first of those, the commit itself counts whenever it appears.
        let is_answer = evidence.heard.answers(self.ticket);
        if !is_answer && !self.has_missed() {
            return Finding::Wait;
        }
        if let Some(arrival) = self.arrival(evidence) {
            return Finding::Fetched(arrival);
        }
        if !is_answer {
            return Finding::Wait;
        }
        self.first_miss.get_or_insert(evidence.now);
        self.after_miss(evidence)
    }

    /// The fetch has failed. If Flux says why, the commit's status does too. A commit that the
    /// server merely does not give may be of another branch, or of a push that was turned down.
    pub fn news_for_forge(&self, push: &Push, source: &Object, reach: &Reach) -> Option<News> {
        let (Expect::Update(index), Phase::Failed(failure)) = (self.expect, &source.phase) else {
            return None;
        };
        let origin = source
            .origin
            .as_ref()
            .filter(|it| it.medium == Medium::Git)?;
        let update = push.updates.get(index).filter(|update| !update.unpeeled)?;
        reach.forge_scope(source)?;
        Some(News::Forge(ForgeNews::Unfetched(Box::new(Unfetched {
            source: source.key.clone(),
            location: origin.location.clone(),
            reference: update.reference.clone(),
            commit: update.commit.clone().filter(Commit::is_whole)?,
            why: failure.why.clone(),
        }))))
    }

    fn arrival(&self, evidence: &Evidence) -> Option<Arrival> {
        let updates = &evidence.push.updates;
        match self.expect {
            Expect::Update(index) => self.shows(updates.get(index)?, evidence),
            Expect::Perhaps => updates
                .iter()
                .find_map(|update| self.shows(update, evidence)),
            Expect::Withdrawal(index) => {
                let tag = updates.get(index)?.reference.as_ref()?;
                let is_gone = !evidence.source.output.as_ref()?.names(tag);
                (is_gone && self.has_succeeded(evidence)).then_some(Arrival::Same)
            }
            Expect::Deletion => None,
        }
    }

    fn shows(&self, update: &Update, evidence: &Evidence) -> Option<Arrival> {
        let revision = evidence.source.output.as_ref()?;
        if update.is_deletion() {
            return None;
        }
        let mut is_followed = self.expect != Expect::Perhaps;
        if let Some(tag) = &update.reference
            && follows_semver(evidence.source)
        {
            // A new tag may point at the commit of the old one, so the revision must name it.
            if !revision.names(tag) {
                return None;
            }
            is_followed = true;
        }
        let succeeded = self.has_succeeded(evidence);
        let Some(commit) = &update.commit else {
            return succeeded.then_some(Arrival::Same);
        };
        let shown = revision.commit()?;
        if shown.is(commit) {
            Some(Arrival::Same)
        } else if !succeeded || !is_followed {
            None
        } else if update.unpeeled {
            self.shows_unpeeled(update, evidence)
        } else {
            self.shows_later(update, commit, &shown, evidence)
        }
    }

    /// Flux shows a tag's commit, and the notice has the tag's own id: all that can be known is
    /// that Flux has fetched after the tag moved.
    fn shows_unpeeled(&self, update: &Update, evidence: &Evidence) -> Option<Arrival> {
        if evidence.push.landed || update.is_creation() || self.at_push != evidence.source.output {
            Some(Arrival::Same)
        } else if self.waited(evidence) >= REF_MOVE_TIME {
            Some(Arrival::Assumed)
        } else {
            None
        }
    }

    /// Whether `shown`, which the source has, came after the pushed commit.
    fn shows_later(
        &self,
        update: &Update,
        commit: &Commit,
        shown: &Commit,
        evidence: &Evidence,
    ) -> Option<Arrival> {
        let lineage = evidence.lineage;
        let history = evidence.history;
        let later = |question, proof| {
            Some(Arrival::Later {
                commit: commit.clone(),
                question,
                proof,
            })
        };
        let present = history.present();
        let ref_has_moved = self.waited(evidence) >= REF_MOVE_TIME;
        if lineage.leads(shown, commit) {
            // The notices place it earlier: the webhook is early, or a mirror lags. Only a force
            // push back to it makes it later too, and that looks just like a late notice of an
            // older push. So give the ref time to move, and believe no notice that what the source
            // showed earlier would explain.
            let went_back =
                history.find(commit).is_none() && lineage.leads_after(evidence.id, commit, shown);
            return if ref_has_moved && went_back {
                // The source has shown nothing new, and a mirror that lags would look the same.
                later(Question::skipped(present), Proof::Moved)
            } else {
                None
            };
        }
        let before = update.before.as_ref();
        if before.is_some_and(|before| before.is(shown)) {
            return None;
        }
        // A tag's `before` may be the tag's own id, which cannot be recognised above.
        if before.is_some() && matches!(update.reference, Some(Ref::Tag(_))) && !ref_has_moved {
            return None;
        }

        let replaced = before.and_then(|it| history.find(it));
        // A force push has gone back to it, so its first stay says nothing of this push.
        let is_return = |own| {
            !history.is_abandoned(own) && replaced.is_some_and(|it| history.after(own).meets(it))
        };
        match history.find(commit) {
            Some(own) if !is_return(own) => return later(Question::own(own), Proof::Shown),
            None if lineage.leads(commit, shown) => {
                let first = lineage.first_containing(commit, history);
                return later(Question::skipped(first.unwrap_or(present)), Proof::Notices);
            }
            _ => {}
        }
        let after_before = replaced.map(|it| history.after(it));
        let at_push = self.at_push.as_ref().and_then(Revision::commit);
        let first = match after_before {
            Some(after) => history.oldest(after),
            None if at_push.is_some_and(|at_push| !at_push.is(shown)) => present,
            None => return None,
        };
        later(Question::skipped(first), Proof::Moved)
    }

    fn after_miss(&self, evidence: &Evidence) -> Finding {
        let waited = self.waited(evidence);
        let showing = evidence
            .source
            .output
            .as_ref()
            .map_or("nothing".to_owned(), Revision::short);
        if let Phase::Failed(failure) = &evidence.source.phase {
            let is_final = failure.retry == Retry::Never && !is_about_old_tip(evidence);
            if is_final || waited >= PATIENCE {
                return Finding::Failed(failure.why.clone());
            }
        } else if self.expect == Expect::Perhaps {
            if waited >= REF_MOVE_TIME || has_had_its_choice(evidence) {
                let message = format!("did not pick up this push, and stays at {showing}");
                return Finding::Skipped(Why::new("NotSelected", message));
            }
        } else if waited >= PATIENCE {
            let seconds = waited.as_secs();
            let server = evidence.push.medium.server();
            let message =
                format!("commit not seen: after {seconds} s the {server} still gives {showing}");
            return Finding::Failed(Arc::new(Why::new("CommitNotSeen", message)));
        }
        Finding::AskAgain
    }

    fn has_succeeded(&self, evidence: &Evidence) -> bool {
        evidence.heard.answers(self.ticket) && evidence.source.is_ready()
    }

    fn waited(&self, evidence: &Evidence) -> Duration {
        self.first_miss
            .map_or(Duration::ZERO, |first| evidence.now - first)
    }
}

fn follows_semver(source: &Object) -> bool {
    source
        .origin
        .as_ref()
        .is_some_and(|origin| origin.follows == Follows::Semver)
}

/// Whether one pass of a semver source, which is a full clone, has settled that it takes none of
/// the pushed tags: they were there by then, or are no versions.
fn has_had_its_choice(evidence: &Evidence) -> bool {
    let may_be_version = |update: &Update| {
        update.reference.as_ref().is_none_or(|tag| {
            let name = tag.name();
            name.strip_prefix('v')
                .unwrap_or(name)
                .starts_with(|c: char| c.is_ascii_digit())
        })
    };
    let push = evidence.push;
    follows_semver(evidence.source) && (push.landed || !push.updates.iter().any(may_be_version))
}

/// Whether the source's failure names the commit that the push replaces, as after an early webhook.
fn is_about_old_tip(evidence: &Evidence) -> bool {
    let Some(failure) = evidence.source.phase.failure() else {
        return false;
    };
    let mut replaced = evidence
        .push
        .updates
        .iter()
        .filter_map(|update| update.before.as_ref());
    replaced.any(|before| failure.why.message.contains(before.as_str()))
}
