//! A notice's `paths`: the files that a push has changed. Where git cannot tell, there are none.

use super::{
    checkout::{self, Checkout},
    git,
    local::{self, Local},
};
use crate::{
    api::{Moved, Notice, Recent},
    git::{Commit, Ref},
    support::limits,
};
use std::time::Duration;

/// For how many of a push's refs the hook looks.
const REFS: usize = 16;
/// How long `notify` and `status` hold their notice back for one way of finding the files.
const FINDING: Duration = Duration::from_secs(10);
/// How far back the reflog is searched for a commit's push.
const REFLOG: &str = "--max-count=200";

/// For each ref of a push, in the git server's repository.
pub async fn add_to_refs(moved: &mut [Moved]) {
    let mut room = limits::PATHS;
    for moved in moved.iter_mut().take(REFS) {
        let (Some(before), Some(commit)) = (Commit::parse(&moved.before), id(&moved.commit)) else {
            continue;
        };
        let before = match moved.reference.strip_prefix("refs/heads/") {
            Some(branch) if before.is_zero() => fork_point(&commit, branch, "--branches").await,
            _ => id(&moved.before),
        };
        if let Some(before) = before {
            moved.paths = between(&before, &commit, room).await;
            let sizes = moved.paths.iter().flatten().map(|path| path.len() + 1);
            room = room.saturating_sub(sizes.sum());
        }
    }
}

/// For the commit that `notify` or `status` names, if the checkout knows where its push began. We
/// never guess: some of a push's files are worse than none, as they spare it warnings.
pub async fn since_push(notice: &Notice, local: &Local) -> Option<Vec<String>> {
    let commit = commit_in_clone(notice)?;
    since(tip_before(notice, &commit), &commit, local).await
}

/// The same, from the last of these revisions that lacks the commit.
pub async fn since_revision(
    notice: &Notice,
    recent: &[Recent],
    local: &Local,
) -> Option<Vec<String>> {
    let commit = commit_in_clone(notice)?;
    since(revision_before(&commit, recent, local), &commit, local).await
}

pub fn commit_in_clone(notice: &Notice) -> Option<Commit> {
    id(notice.commit.as_deref()?).filter(|it| local::has(it.as_str()))
}

async fn since(
    before: impl Future<Output = Option<Commit>>,
    commit: &Commit,
    local: &Local,
) -> Option<Vec<String>> {
    let find = async {
        let before = before.await?;
        local.fetch_files_of(&before, commit).await;
        between(&before, commit, limits::PATHS).await
    };
    tokio::time::timeout(FINDING, find).await.ok()?
}

/// Where the ref was before the commit was pushed: by the notice, the CI runner, or this clone's
/// own push.
async fn tip_before(notice: &Notice, commit: &Commit) -> Option<Commit> {
    let told = notice
        .before
        .clone()
        .or_else(|| checkout::runners_before(commit.as_str()));
    let told = told.as_deref().and_then(Commit::parse);
    if let Some(before) = told.as_ref().filter(|it| !it.is_zero()) {
        return Some(before.clone());
    }
    let (Ref::Branch(name) | Ref::Short(name)) = Ref::parse(notice.reference.as_deref()?) else {
        return None;
    };
    let branch = format!("{}/{name}", Checkout::here().ok()?.remote);
    let is_told_new = told.is_some_and(|it| it.is_zero());
    if !is_told_new {
        let tracking = format!("refs/remotes/{branch}");
        let place = place_of_push(&tracking, commit)?;
        let earlier = git::commit(&format!("{tracking}@{{{}}}", place + 1));
        if let Some(before) = earlier
            .ok()
            .and_then(|it| id(&it))
            .filter(|it| !it.is(commit))
        {
            return Some(before);
        }
    }
    fork_point(commit, &branch, "--remotes").await
}

async fn revision_before(commit: &Commit, recent: &[Recent], local: &Local) -> Option<Commit> {
    let own = recent
        .iter()
        .rposition(|it| it.revision.commit().is_some_and(|it| it.is(commit)));
    if let Some(own) = own {
        let earlier = recent[..own]
            .last()
            .filter(|it| it.source == recent[own].source);
        return earlier?.revision.commit();
    }
    let fetched = Vec::from_iter(recent.iter().rev().filter_map(|it| it.revision.commit()));
    let parent = first_parent(commit).await?;
    if fetched.contains(&parent) {
        return Some(parent);
    }
    local.deepen(commit).await;
    fetched
        .into_iter()
        .find(|it| local::is_ancestor(it, commit) == Some(true))
}

/// The place in a remote-tracking branch's reflog of the push that took it to this commit.
fn place_of_push(tracking: &str, commit: &Commit) -> Option<usize> {
    let log = [
        "log",
        "--walk-reflogs",
        "--no-show-signature",
        "--format=%H %gs",
        REFLOG,
        tracking,
        "--",
    ];
    let push = format!("{} update by push", commit.as_str());
    git::ask(&log).ok()?.lines().position(|line| line == push)
}

/// Where a new branch leaves the others. `others` is `--branches` or `--remotes`.
async fn fork_point(commit: &Commit, branch: &str, others: &str) -> Option<Commit> {
    let exclude = format!("--exclude={branch}");
    let list = [
        "rev-list",
        "--first-parent",
        commit.as_str(),
        "--not",
        &exclude,
        others,
    ];
    let own = git::read(&list, limits::PATHS).await?;
    first_parent(&id(String::from_utf8_lossy(&own).lines().last()?)?).await
}

/// From the commit's own text, as a shallow clone hides its oldest commit's parents otherwise.
async fn first_parent(commit: &Commit) -> Option<Commit> {
    let text = git::read(&["cat-file", "commit", commit.as_str()], limits::FILE).await?;
    let text = String::from_utf8_lossy(&text);
    id(text.lines().nth(1)?.strip_prefix("parent ")?)
}

/// A file that has moved is there under both its names.
async fn between(before: &Commit, commit: &Commit, room: usize) -> Option<Vec<String>> {
    let diff = ["diff-tree", "-r", "-z", "--name-only", "--no-renames"];
    let names = git::read(
        &[&diff[..], &[before.as_str(), commit.as_str()]].concat(),
        room,
    )
    .await?;
    let names = String::from_utf8_lossy(&names);
    Some(names.split_terminator('\0').map(str::to_owned).collect())
}

/// Not the zeros of a new or deleted ref.
fn id(text: &str) -> Option<Commit> {
    Commit::parse(text).filter(|id| !id.is_zero())
}
