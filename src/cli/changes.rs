//! A notice's `paths`: the files that a push has changed. Where git cannot tell, there are none.

use super::{
    checkout::{self, Checkout},
    git,
    local::{self, Local},
};
use crate::{
    api::{Moved, Notice},
    git::{Commit, Ref},
    support::limits,
};

/// For how many of a push's refs the hook looks.
const REFS: usize = 16;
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

/// For the commit that `notify` or `status` names.
pub async fn of_notice(notice: &Notice, local: &Local) -> Option<Vec<String>> {
    let commit = id(notice.commit.as_deref()?).filter(|it| local::has(it.as_str()))?;
    let before = tip_before(notice, &commit).await?;
    local.fetch_files_of(before.as_str()).await;
    between(&before, &commit, limits::PATHS).await
}

/// Where the ref was before the commit was pushed: by the notice, the CI runner, or this clone's
/// own push. Failing those, the commit is taken to have been pushed alone.
async fn tip_before(notice: &Notice, commit: &Commit) -> Option<Commit> {
    let told = notice
        .before
        .clone()
        .or_else(|| checkout::runners_before(commit.as_str()));
    if let Some(before) = told.as_deref().and_then(id) {
        return Some(before);
    }
    let branch = match notice.reference.as_deref().map(Ref::parse) {
        Some(Ref::Tag(_)) => return None,
        Some(reference) if is_tag(reference.name()) => return None,
        Some(reference) => Checkout::here()
            .ok()
            .map(|it| format!("{}/{}", it.remote, reference.name())),
        None => None,
    };
    let Some(branch) = branch else {
        return first_parent(commit).await;
    };
    let tracking = format!("refs/remotes/{branch}");
    let push = place_of_push(&tracking, commit);
    let earlier = push.and_then(|place| git::commit(&format!("{tracking}@{{{}}}", place + 1)).ok());
    let before = match earlier.as_deref().and_then(id).filter(|it| !it.is(commit)) {
        Some(before) => Some(before),
        // The branch is new.
        None if push.is_some() || told.is_some() => fork_point(commit, &branch, "--remotes").await,
        None => None,
    };
    match before {
        Some(before) => Some(before),
        None => first_parent(commit).await,
    }
}

/// What a new tag changes depends on which tag Flux had, and we do not know that.
fn is_tag(name: &str) -> bool {
    local::has(&format!("refs/tags/{name}"))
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
