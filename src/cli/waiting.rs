//! A wait of the hook's or of `notify`: the bridge's verdict, held against the clone wherever it is
//! on another commit than the pushed one.

use super::{
    local::{self, Local},
    output::{Detail, Progress, Reader, Stream, stand_in},
    placing::{deciding_revision, is_success, not_contained, recent_revisions},
    sending,
};
use crate::{
    api::{Notice, Outcome, Recent, Reply, State, Why, Word, millis},
    client::{Answer, Client, Error, Patience},
    git::{Commit, Ref},
};
use std::time::{Duration, Instant};

/// A second wait gets this much, even if the first has used up the time.
const SHORTEST: Duration = Duration::from_secs(5);

pub struct Wait<'a> {
    pub client: &'a Client,
    pub local: &'a Local,
    /// How long to keep trying to reach the bridge, and to stay in all.
    pub reach: Duration,
    pub time: Duration,
    pub detail: Detail,
    pub reader: Reader,
    pub stream: Stream,
}

impl Wait<'_> {
    /// A success comes back only with a proof that what is live contains the commit.
    pub async fn run(&self, notice: &Notice) -> Result<Answer, Error> {
        let started = Instant::now();
        let mut answer = self.send(notice, self.time).await?;
        if let Some((question, commit)) = about_one_commit(notice, &answer.reply) {
            let may_be_skipped = is_not_seen(&answer.reply) && local::has(commit.as_str());
            if may_be_skipped || unproven(&answer.reply).is_some() {
                let recent = recent_revisions(self.client, &question, sending::REACH).await?;
                match deciding_revision(&commit, &recent, self.local).await {
                    Ok(first) => answer = self.wait_for(&first, question, &commit, started).await?,
                    // The bridge's own failure says as much.
                    Err(_) if may_be_skipped => {}
                    Err(why) => answer.amend(|reply| fail(reply, why)),
                }
            } else if let Some(why) = self.dropped(&commit, &answer).await {
                answer.amend(|reply| fail(reply, why));
            }
        }
        if let Some(why) = unproven(&answer.reply).cloned() {
            answer.amend(|reply| fail(reply, why));
        }
        // A bridge passes over a field that it does not know.
        if let Some(why) = answer.reply.warnings.first().cloned()
            && notice.strict
            && is_success(&answer.reply.outcome)
        {
            answer.amend(|reply| fail(reply, why));
        }
        Ok(answer)
    }

    /// Why a success is none, if a force push has dropped the commit. To the bridge, that looks like
    /// any other push.
    async fn dropped(&self, commit: &Commit, answer: &Answer) -> Option<Why> {
        if !is_success(&answer.reply.outcome) {
            return None;
        }
        let targets = answer.reply.targets.iter();
        let sources =
            targets.filter(|it| it.state == State::Fetched && answer.asked.contains(&it.title()));
        let fetched = sources.filter_map(|source| source.revision.as_ref());
        for revision in answer.reply.revision.iter().chain(fetched) {
            if self.local.contains(revision, commit).await == Some(false) {
                return Some(not_contained(commit, revision));
            }
        }
        None
    }

    async fn send(&self, notice: &Notice, wait: Duration) -> Result<Answer, Error> {
        let reach = self.reach.min(wait);
        let progress = Progress::new(self.detail, self.reader);
        let patience = Patience::Wait { reach, wait };
        sending::send(self.client, notice, patience, progress, self.stream).await
    }

    /// A commit that Flux skipped has the verdict of the first revision that contains it.
    async fn wait_for(
        &self,
        first: &Recent,
        question: Notice,
        commit: &Commit,
        started: Instant,
    ) -> Result<Answer, Error> {
        if self.detail != Detail::Quiet {
            self.stream.print(&[stand_in(&first.revision, commit)]);
        }
        let question = Notice {
            commit: first.revision.commit().map(|id| id.as_str().to_owned()),
            ..question
        };
        let left = self.time.saturating_sub(started.elapsed()).max(SHORTEST);
        let mut answer = self.send(&question, left).await?;
        answer.amend(|reply| {
            reply.elapsed_ms = Some(millis(started.elapsed()));
            if reply.outcome == Outcome::Applied {
                reply.outcome = Word::Known(Outcome::Superseded);
            }
        });
        Ok(answer)
    }
}

/// The warning of a success that the bridge could not prove. With `strict`, that has failed already.
fn unproven(reply: &Reply) -> Option<&Why> {
    let warning = reply.warnings.iter().find(|it| it.reason == "Unproven");
    let is_strict = reply.why.as_ref() == reply.warnings.first();
    warning.filter(|_| is_success(&reply.outcome) || is_strict)
}

/// Whether the wait has ended while a source still lacked the commit.
fn is_not_seen(reply: &Reply) -> bool {
    let mut reasons = reply.targets.iter().filter_map(|it| it.why.as_ref());
    reasons.any(|why| why.reason == "CommitNotSeen")
}

/// The notice for the one commit that the reply can be about. Of several refs, that is the one which
/// Flux has fetched.
fn about_one_commit(notice: &Notice, reply: &Reply) -> Option<(Notice, Commit)> {
    let mut question = Notice {
        before: None,
        refs: Vec::new(),
        ..notice.clone()
    };
    if !notice.refs.is_empty() {
        let is_fetched = |reference: &str| {
            let mut revisions = reply.targets.iter().filter_map(|it| it.revision.as_ref());
            revisions.any(|revision| revision.names(&Ref::parse(reference)))
        };
        let refs = notice.refs.iter();
        let refs = refs.filter(|it| notice.refs.len() == 1 || is_fetched(&it.reference));
        let [moved] = Vec::from_iter(refs)[..] else {
            return None;
        };
        question.reference = Some(moved.reference.clone());
        question.commit = Some(moved.commit.clone());
        question.paths.clone_from(&moved.paths);
    }
    let commit = Commit::parse(question.commit.as_deref()?)?;
    Some((question, commit))
}

/// The targets and warnings go, as they are of another commit.
fn fail(reply: &mut Reply, why: Why) {
    reply.outcome = Word::Known(Outcome::Failed);
    reply.why = Some(why);
    reply.targets.clear();
    reply.omitted = 0;
    reply.counts.clear();
    reply.warnings.clear();
}
