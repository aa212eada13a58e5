//! Placing a commit that Flux has skipped. Commit ids have no order, so only a clone can tell which
//! of a source's revisions contain it.

use super::local::{self, Local};
use crate::{
    api::{Notice, Outcome, Recent, Why, Word},
    client::{Client, Error, Patience},
    git::{Commit, Revision},
};
use std::{collections::BTreeSet, time::Duration};

/// The last revisions of the sources that a notice reaches, by a dry run of it.
pub async fn recent_revisions(
    client: &Client,
    notice: &Notice,
    time: Duration,
) -> Result<Vec<Recent>, Error> {
    let dry_run = Notice {
        dry_run: true,
        ..notice.clone()
    };
    let answer = client.send(&dry_run, Patience::Reach(time), |_| {}).await?;
    Ok(answer.reply.live.map(|it| it.revisions).unwrap_or_default())
}

/// Of each source's first revision that contains the commit, the one that has fared worst.
pub async fn deciding_revision(
    commit: &Commit,
    recent: &[Recent],
    local: &Local,
) -> Result<Recent, Why> {
    let mut firsts = Vec::new();
    for source in BTreeSet::from_iter(recent.iter().map(|it| &it.source)) {
        let kept = recent
            .iter()
            .filter(|it| it.source == *source && it.outcome != Outcome::Ignored);
        firsts.push(first_containing(commit, &Vec::from_iter(kept), local).await?);
    }
    let worst = firsts.iter().find(|it| !is_success(&it.outcome));
    match worst.or(firsts.first()) {
        Some(worst) => Ok(Recent::clone(worst)),
        None => Err(not_live(commit, "no source has a revision")),
    }
}

async fn first_containing<'r>(
    commit: &Commit,
    revisions: &[&'r Recent],
    local: &Local,
) -> Result<&'r Recent, Why> {
    let Some(present) = revisions.last() else {
        return Err(not_live(commit, "a source has no revision"));
    };
    match local.contains(&present.revision, commit).await {
        Some(true) => {}
        Some(false) => return Err(not_contained(commit, &present.revision)),
        None => {
            let message = format!(
                "cannot tell whether {} contains {}: ask in a clone that has both, and the commits \
                 between them",
                present.revision.short(),
                commit.short()
            );
            return Err(Why::new("Unproven", message));
        }
    }
    // The clone has all between the two, so a revision that it cannot place is not among those.
    let first = revisions
        .iter()
        .find(|it| local::contains(&it.revision, commit) == Some(true));
    Ok(first.unwrap_or(present))
}

pub fn not_contained(commit: &Commit, revision: &Revision) -> Why {
    let hint = "it was never pushed, its push was rejected, or a force push has dropped it";
    not_live(
        commit,
        &format!("{} does not contain it, so {hint}", revision.short()),
    )
}

fn not_live(commit: &Commit, why: &str) -> Why {
    let message = format!("{} is not live: {why}", commit.short());
    Why::new("CommitNotSeen", message)
}

pub fn is_success(outcome: &Word<Outcome>) -> bool {
    matches!(outcome, Word::Known(known) if known.is_success())
}
