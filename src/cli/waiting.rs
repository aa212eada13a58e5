//! A wait of the hook's or of `notify`: the bridge's verdict, held against the clone wherever it is
//! on another commit than the pushed one.

use super::{
    local::Local,
    output::{Detail, Progress, Reader, Row, Stream, Tone},
    placing::{deciding_revision, is_success, not_contained},
    sending,
};
use crate::{
    api::{Notice, Outcome, Recent, Reply, Why, Word, millis},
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
        let reply = &answer.reply;
        let is_not_seen = reply.outcome == Outcome::Failed && is_not_seen(reply);
        let needs_placing = is_not_seen || unproven(reply).is_some();
        if let Some((question, commit)) = about_one_commit(notice, reply) {
            if needs_placing {
                match self.place(&question, &commit).await? {
                    Ok(first) => answer = self.wait_for(&first, question, &commit, started).await?,
                    Err(_) if is_not_seen => {}
                    Err(why) => answer.amend(|reply| fail(reply, why)),
                }
            } else if reply.outcome == Outcome::Superseded
                && let Some(revision) = reply.revision.clone()
                // A force push looks like any other to the bridge.
                && self.local.contains(&revision, &commit).await == Some(false)
            {
                answer.amend(|reply| fail(reply, not_contained(&commit, &revision)));
            }
        }
        if let Some(why) = unproven(&answer.reply).cloned() {
            answer.amend(|reply| fail(reply, why));
        }
        Ok(answer)
    }

    async fn send(&self, notice: &Notice, wait: Duration) -> Result<Answer, Error> {
        let reach = self.reach.min(wait);
        let progress = Progress::new(self.detail, self.reader);
        let patience = Patience::Wait { reach, wait };
        sending::send(self.client, notice, patience, progress, self.stream).await
    }

    async fn place(
        &self,
        question: &Notice,
        commit: &Commit,
    ) -> Result<Result<Recent, Why>, Error> {
        let dry_run = Notice {
            dry_run: true,
            ..question.clone()
        };
        let patience = Patience::Reach(sending::REACH);
        let answer = self.client.send(&dry_run, patience, |_| {}).await?;
        let revisions = answer.reply.live.map(|live| live.revisions);
        Ok(deciding_revision(commit, &revisions.unwrap_or_default(), self.local).await)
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
            let (revision, commit) = (first.revision.short(), commit.short());
            let text = format!("fluxhook: {revision} contains {commit}, so its verdict counts");
            self.stream.print(&[Row::new(Tone::Plain, text)]);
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

/// The warning of a success that the bridge could not prove.
fn unproven(reply: &Reply) -> Option<&Why> {
    let warning = reply.warnings.iter().find(|it| it.reason == "Unproven");
    warning.filter(|_| is_success(&reply.outcome))
}

fn is_not_seen(reply: &Reply) -> bool {
    let why = reply.why.as_ref();
    why.is_some_and(|why| why.reason == "CommitNotSeen")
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
