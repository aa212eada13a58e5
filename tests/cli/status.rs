//! `fluxhook status`: how it judges what a bridge says is live.

use crate::{
    lab::{GitServer, Ran, Repo, run},
    stand_in::*,
};
use serde_json::{Value, json};

/// The bridge knows the commit, and this is the verdict on it.
fn live(outcome: &str, revision: &str) -> Value {
    let mut reply = reply("dry-run");
    let mut source = reply["targets"][0].clone();
    source["state"] = "fetched".into();
    source["revision"] = revision.into();
    reply["live"] = json!({
        "outcome": outcome, "revision": revision, "targets": [source], "counts": {},
        "revisions": [recent(outcome, revision)],
    });
    reply
}

fn recent(outcome: &str, revision: &str) -> Value {
    json!({"source": "GitRepository infra/app", "revision": revision, "outcome": outcome})
}

/// The source has had these revisions, and never the commit.
fn not_seen(revisions: &[(&str, &str)]) -> Value {
    let mut reply = live("ignored", revisions[revisions.len() - 1].1);
    reply["live"]["reason"] = "CommitNotSeen".into();
    reply["live"]["message"] = "it is not known to have fetched that".into();
    let revisions = revisions
        .iter()
        .map(|(outcome, name)| recent(outcome, name));
    reply["live"]["revisions"] = revisions.collect();
    reply
}

fn status(repo: &Repo, replies: &[&Value], args: &[&str]) -> Ran {
    let replies = Vec::from_iter(replies.iter().map(|reply| whole(200, reply)));
    let mut status = StandIn::start(replies).command("status");
    run(status.current_dir(&*repo.dir).args(args))
}

#[test]
fn a_commit_that_flux_skipped_has_the_verdict_of_the_first_revision_that_contains_it() {
    let repo = GitServer::start().create("app");
    let commits = [(); 5].map(|()| repo.commit(&[]));
    let [second, fourth] = [1, 3].map(|place| format!("main@sha1:{}", commits[place]));
    let unplaced = not_seen(&[("failed", &second), ("applied", &fourth)]);

    let bridge = StandIn::start([whole(200, &unplaced), whole(200, &live("failed", &second))]);
    let mut first = bridge.command("status");
    run(first.current_dir(&*repo.dir).arg("--commit=HEAD~4")).expect(1, &["has failed"]);
    assert_eq!(bridge.notices()[1]["commit"], commits[1]);

    let third = ["--commit=HEAD~2"];
    status(&repo, &[&unplaced, &live("applied", &fourth)], &third)
        .expect(0, &["so its verdict counts", "is live"]);
    status(&repo, &[&unplaced, &live("accepted", &fourth)], &third).expect(1, &["on its way"]);
    status(&repo, &[&unplaced], &[]).expect(1, &["does not contain it"]);
    let unfetched = not_seen(&[("applied", &format!("main@sha1:{}", "a".repeat(40)))]);
    status(&repo, &[&unfetched], &[]).expect(1, &["cannot tell whether main@aaaaaaa contains"]);
}

#[test]
fn a_success_of_a_bridge_that_lists_no_revisions_proves_nothing_of_the_commit() {
    let repo = GitServer::start().create("app");
    let mut reply = live("applied", &format!("main@sha1:{}", repo.commit(&[])));
    status(&repo, &[&reply], &[]).expect(0, &["is live"]);
    reply["live"]["revisions"] = json!([]);
    status(&repo, &[&reply], &[]).expect(1, &["upgrade it"]);
}

#[test]
fn each_source_of_the_repository_must_have_the_commit() {
    let repo = GitServer::start().create("app");
    let behind = format!("next@sha1:{}", repo.commit(&[]));
    let mut reply = live("applied", &format!("main@sha1:{}", repo.commit(&[])));
    reply["live"]["targets"][0]["revision"] = behind.into();
    status(&repo, &[&reply], &[]).expect(1, &["is not live: next@"]);
}

#[test]
fn a_digest_is_live_only_if_it_is_the_one() {
    let repo = GitServer::start().create("app");
    let [ours, other] = ["a", "b"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let applied = live("applied", &format!("latest@{ours}"));
    let args = |digest| ["--repository=oci://registry.test/app", "--digest", digest];
    status(&repo, &[&applied], &args(&ours)).expect(0, &["latest@aaaaaaa is live"]);
    status(&repo, &[&applied], &args(&other)).expect(1, &["bbbbbbb is not live"]);
}

#[test]
fn strict_fails_on_a_warning_even_if_the_bridge_passes_over_that_field() {
    let repo = GitServer::start().create("app");
    let revision = format!("main@sha1:{}", repo.commit(&[]));
    let mut reply = live("applied", &revision);
    reply["live"]["warnings"] = json!([{"reason": "Suspended", "message": "web is suspended"}]);
    let present = ["--repository=app"];
    status(&repo, &[&reply], &present).expect(0, &["web is suspended"]);
    status(&repo, &[&reply], &[present[0], "--strict"]).expect(1, &["web is suspended"]);
}
