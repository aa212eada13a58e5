//! What `notify` takes from the checkout that it runs in.

use crate::{
    lab::{Repo, run},
    stand_in::{StandIn, accepted},
};
use serde_json::{Value, json};

fn checkout() -> Repo {
    let url = "https://ci:hunter2@git.test/team/app.git";
    let repo = Repo::new("app", url, url);
    repo.commit(&[]);
    repo
}

fn notice(repo: &Repo, args: &[&str], variables: &[(&str, &str)]) -> Value {
    let bridge = StandIn::start([accepted()]);
    let mut notify = bridge.command("notify");
    run(notify
        .current_dir(&*repo.dir)
        .args(args)
        .envs(variables.iter().copied()))
    .ok();
    bridge.notices().remove(0)
}

#[test]
fn with_no_flags_it_sends_the_path_the_branch_and_the_commit_and_no_credentials() {
    let repo = checkout();
    let expected = json!({
        "repository": "team/app", "ref": "refs/heads/main", "commit": repo.head(), "dryRun": false,
    });
    assert_eq!(notice(&repo, &[], &[]), expected);
    assert_eq!(notice(&repo, &["--ref=", "--commit="], &[]), expected);
}

#[test]
fn a_branch_that_tracks_another_remote_is_about_that_one() {
    let repo = checkout();
    repo.git(&["remote", "add", "live", "git@git.test:ops/app.git"]);
    repo.git(&["config", "branch.main.remote", "live"]);
    assert_eq!(notice(&repo, &[], &[])["repository"], "ops/app");
}

#[test]
fn with_a_repository_nothing_else_is_taken() {
    assert_eq!(
        notice(
            &checkout(),
            &["--repository=https://ci:hunter2@git.test/other.git"],
            &[]
        ),
        json!({"repository": "other", "dryRun": false})
    );
}

#[test]
fn a_commit_is_whatever_git_makes_of_it() {
    let repo = checkout();
    let first = repo.head();
    repo.git(&["tag", "--annotate", "--message=.", "20260101"]);
    repo.commit(&[]);
    for name in ["HEAD~", "20260101", &first[..8]] {
        assert_eq!(
            notice(&repo, &["--commit", name], &[])["commit"],
            first,
            "{name}"
        );
    }
    assert_eq!(
        notice(&repo, &["--commit=deadbeef"], &[])["commit"],
        "deadbeef"
    );
}

#[test]
fn on_a_detached_head_the_ref_is_the_runners_if_its_commit_is() {
    let repo = checkout();
    let other = repo.head();
    let head = repo.commit(&[]);
    repo.git(&["checkout", "--detach"]);
    for (variables, expected) in [
        (
            [("GITHUB_SHA", &*head), ("GITHUB_REF", "refs/tags/v1")],
            json!("refs/tags/v1"),
        ),
        (
            [("CI_COMMIT_SHA", &head), ("CI_COMMIT_TAG", "v1")],
            json!("refs/tags/v1"),
        ),
        (
            [("CI_COMMIT_SHA", &head), ("CI_COMMIT_BRANCH", "a/b")],
            json!("refs/heads/a/b"),
        ),
        (
            [("GITHUB_SHA", &other), ("GITHUB_REF", "refs/heads/main")],
            Value::Null,
        ),
    ] {
        assert_eq!(
            notice(&repo, &[], &variables)["ref"],
            expected,
            "{variables:?}"
        );
    }
}

#[test]
fn with_no_runner_the_ref_is_the_one_remote_branch_at_that_commit() {
    let repo = checkout();
    repo.git(&["checkout", "--detach"]);
    repo.git(&["update-ref", "refs/remotes/origin/live", "HEAD"]);
    assert_eq!(notice(&repo, &[], &[])["ref"], "refs/heads/live");
    repo.git(&["update-ref", "refs/remotes/origin/next", "HEAD"]);
    assert_eq!(notice(&repo, &[], &[])["ref"], Value::Null);
}
