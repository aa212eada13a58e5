//! `fluxhook status`: how it judges what a bridge says is live.

use crate::{
    lab::{GitServer, Ran, Repo, run},
    stand_in::*,
};
use serde_json::{Value, json};

fn live(outcome: &str, revision: &str) -> Value {
    let mut reply = reply("dry-run");
    reply["live"] = json!({"outcome": outcome, "revision": revision, "targets": [], "counts": {}});
    reply
}

fn status(repo: &Repo, reply: &Value, args: &[&str]) -> Ran {
    let mut status = StandIn::start([whole(200, reply)]).command("status");
    run(status.current_dir(&*repo.dir).args(args))
}

#[test]
fn a_commit_is_live_if_it_or_a_descendant_is_applied() {
    let repo = GitServer::start().create("app");
    repo.commit(&[]);
    let second = format!("main@sha1:{}", repo.commit(&[]));
    repo.commit(&[]);
    let applied = live("applied", &second);
    status(&repo, &applied, &["--commit=HEAD~2"]).expect(0, &["is live"]);
    status(&repo, &applied, &["--commit=HEAD~1"]).expect(0, &["is live"]);
    status(&repo, &applied, &[]).expect(1, &["does not contain it"]);
    status(&repo, &live("accepted", &second), &["--commit=HEAD~1"]).expect(1, &["on its way"]);
    status(&repo, &live("failed", &second), &[]).expect(1, &["does not contain it"]);
    let unfetched = live("applied", &format!("main@sha1:{}", "a".repeat(40)));
    status(&repo, &unfetched, &[]).expect(1, &["cannot tell whether main@aaaaaaa contains"]);
}

#[test]
fn each_source_of_the_repository_must_have_the_commit() {
    let repo = GitServer::start().create("app");
    let behind = format!("next@sha1:{}", repo.commit(&[]));
    let mut reply = live("applied", &format!("main@sha1:{}", repo.commit(&[])));
    let mut source = reply["targets"][0].clone();
    source["state"] = "fetched".into();
    source["revision"] = behind.into();
    reply["live"]["targets"] = json!([source]);
    status(&repo, &reply, &[]).expect(1, &["is not live: next@"]);
}

#[test]
fn a_digest_is_live_only_if_it_is_the_one() {
    let repo = GitServer::start().create("app");
    let [ours, other] = ["a", "b"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let applied = live("applied", &format!("latest@{ours}"));
    let args = |digest| ["--repository=oci://registry.test/app", "--digest", digest];
    status(&repo, &applied, &args(&ours)).expect(0, &["latest@aaaaaaa is live"]);
    status(&repo, &applied, &args(&other)).expect(1, &["bbbbbbb is not live"]);
}
