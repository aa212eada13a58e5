//! What the commit statuses are told beside the verdicts: which commits a record has, and those
//! that are never a revision of a git source.

use super::*;
use crate::{
    git::Commit,
    kinds::record,
    model::{Unsent, Written},
    report::news::{Audience, ForgeNews, Step},
    testing::manifest,
};

const FORGE: &str = "statuses: [{host: git.test, type: gitea, token: t}]";

fn commit(short: &str) -> Commit {
    Commit::parse(&sha(short)).unwrap()
}

/// A commit that ends in `!` has failed.
fn unsent(short: &str) -> Unsent {
    Unsent {
        commit: commit(short.trim_end_matches('!')),
        has_failed: short.ends_with('!'),
    }
}

impl Rig {
    fn set_unsent(&mut self, source: &Key, commits: &[&str]) {
        let commits = commits.iter().map(|short| unsent(short)).collect();
        self.engine.set_unsent(source, commits, self.now());
        self.poll();
    }

    /// The news since this was last called.
    fn forge_news(&mut self) -> Vec<String> {
        let describe = |news: ForgeNews| match news {
            ForgeNews::Recorded(_, commit) => format!("recorded {}", &commit.as_str()[..1]),
            ForgeNews::LeftOver(news) => format!("left over {}", &news.unsent.commit.as_str()[..1]),
            ForgeNews::Unfetched(news) => {
                format!("unfetched {}: {}", news.commit.short(), news.why.reason)
            }
            ForgeNews::Behind(news) => format!("{} is behind", news.others[0].name()),
            ForgeNews::Left(_) => "left".into(),
        };
        self.for_forge.drain(..).map(describe).collect()
    }

    fn unsent_on_record(&self, source: &Key) -> Vec<Unsent> {
        let source = self.engine.view().get(source).unwrap();
        source.record().unwrap().unsent.clone()
    }
}

fn rig() -> Rig {
    Rig::settled(FORGE, &[source("app"), kustomization("web", "app")])
}

fn deploy(rig: &mut Rig, commit: &str) {
    rig.fetch("app", commit);
    rig.apply("web", commit);
    rig.pause(5000);
}

#[test]
fn a_commit_counts_as_recorded_once_the_record_has_it_or_cannot_be_written() {
    let app = key(GIT, "app");
    for result in [Written::Done, Written::Failed(patch_error())] {
        let mut rig = rig();
        rig.written = None;
        rig.fetch("app", "b");
        rig.set_unsent(&app, &["b"]);
        assert_eq!(rig.forge_news(), [""; 0]);
        let write = rig.writes.pop().unwrap();
        rig.answer_write(&write, result);
        assert_eq!(rig.forge_news(), ["recorded b"]);
    }
}

#[test]
fn the_record_lists_an_earlier_commit_until_the_forge_has_its_verdict() {
    let app = key(GIT, "app");
    let mut rig = rig();
    deploy(&mut rig, "b");
    let writes = rig.write_times.len();
    rig.set_unsent(&app, &["b"]);
    rig.pause(5000);
    assert_eq!(rig.write_times.len(), writes, "the present one is left out");

    deploy(&mut rig, "c");
    deploy(&mut rig, "d");
    assert_eq!(rig.unsent_on_record(&app), [unsent("b")]);
    rig.forge_news();
    rig.restart();
    assert_eq!(rig.forge_news(), ["left over b", "left over d"]);
    rig.pause(5000);
    assert_eq!(rig.unsent_on_record(&app), [unsent("b")]);

    rig.set_unsent(&app, &[]);
    rig.pause(5000);
    assert_eq!(rig.unsent_on_record(&app), []);
}

#[test]
fn the_record_lists_the_present_commit_if_the_forge_lacks_its_failure() {
    let app = key(GIT, "app");
    let mut rig = rig();
    deploy(&mut rig, "b");
    rig.set_unsent(&app, &["b"]);
    rig.set_unsent(&app, &["b!"]);
    rig.pause(5000);
    assert_eq!(rig.unsent_on_record(&app), [unsent("b!")]);
}

#[test]
fn a_commit_that_another_replica_lists_is_taken_up_once_and_stays_while_we_have_no_forge() {
    let app = key(GIT, "app");
    for (config, news) in [(FORGE, &["left over f"][..]), ("{}", &[])] {
        let mut rig = Rig::settled(config, &[source("app"), kustomization("web", "app")]);
        deploy(&mut rig, "b");
        let mut theirs: Value = serde_json::from_str(rig.record("app").as_str().unwrap()).unwrap();
        theirs["unsent"] = json!([{"commit": sha("f")}]);
        let annotations = json!({record::ANNOTATION: theirs.to_string()});
        rig.edit(
            GIT,
            "app",
            json!({"metadata": {"annotations": annotations}}),
        );
        deploy(&mut rig, "c");
        assert_eq!(rig.forge_news(), news);
        assert_eq!(rig.unsent_on_record(&app), [unsent("f")]);
    }
}

#[test]
fn a_source_that_is_pointed_at_a_host_with_no_entry_has_left_its_forge() {
    let mut rig = rig();
    rig.fetch("app", "b");
    let spec = json!({"url": "https://elsewhere.test/app.git"});
    rig.edit(GIT, "app", json!({"spec": spec}));
    assert_eq!(rig.forge_news(), ["left"]);
}

#[test]
fn a_new_process_takes_up_the_commit_that_the_source_has_left_while_none_ran() {
    let mut rig = rig();
    deploy(&mut rig, "b");
    rig.stop();
    deploy(&mut rig, "c");
    rig.restart();
    assert_eq!(rig.forge_news(), ["left over b"]);
}

#[test]
fn a_new_process_knows_that_a_commit_had_failed_though_the_list_never_said_so() {
    let mut rig = rig();
    rig.fetch("app", "b");
    rig.begin("web", "b");
    rig.fail("web", "BuildFailed");
    rig.keep_answering(10_000, |rig, _| rig.fail("web", "BuildFailed"));
    assert_eq!(rig.unsent_on_record(&key(GIT, "app")), []);
    rig.stop();
    deploy(&mut rig, "c");
    rig.restart();
    let [ForgeNews::LeftOver(news)] = &rig.for_forge[..] else {
        panic!("{:?}", rig.for_forge);
    };
    assert_eq!(news.unsent, unsent("b!"));
}

#[test]
fn a_new_process_knows_which_sources_of_the_same_ref_are_behind() {
    let twin = |name: &str, branch: &str| {
        let spec = json!({"ref": {"branch": branch}});
        with(
            source("app"),
            json!({"metadata": {"name": name}, "spec": spec}),
        )
    };
    let sources = [
        source("app"),
        twin("late", "main"),
        twin("elsewhere", "old"),
        source("lib"),
    ];
    let mut rig = Rig::settled(
        FORGE,
        &[&sources[..], &[kustomization("web", "app")]].concat(),
    );
    deploy(&mut rig, "b");
    rig.restart();
    let [ForgeNews::Behind(news), ForgeNews::LeftOver(..)] = &rig.for_forge[..] else {
        panic!("{:?}", rig.for_forge);
    };
    assert_eq!(
        (&news.commit, &news.others[..]),
        (&commit("b"), &[key(GIT, "late")][..])
    );
}

#[test]
fn a_commit_that_flux_fails_to_fetch_is_told_of_and_one_that_is_merely_not_seen_is_not() {
    for (found, news) in [
        ("", &["unfetched bbbbbbb: GitOperationFailed"][..]),
        ("a", &[]),
    ] {
        let mut rig = rig();
        let id = rig.wait(main("a", "b"));
        rig.keep_fetching(found, 60_000);
        assert_eq!(rig.answers[&id].1.outcome, Outcome::Failed);
        assert_eq!(rig.forge_news(), news);
    }
}

fn artifact(digest: &str, built_from: &str) -> Value {
    let metadata = json!({
        "org.opencontainers.image.source": "https://bot:s3cret@git.test/team/app.git",
        "org.opencontainers.image.revision": built_from,
    });
    let revision = format!("latest@sha256:{}", digest.repeat(64));
    json!({"artifact": {"revision": revision, "metadata": metadata}})
}

/// The git revisions that the forge has been told of, and what it was told.
fn told(rig: &mut Rig) -> Vec<String> {
    let news = rig.rollouts.drain(..);
    let news = news.filter(|news| news.audience == Audience::Forge);
    news.map(|news| {
        assert_eq!(&*news.location.path, "team/app");
        let word = match &news.step {
            Step::Ended(report) | Step::Found(report) => report.outcome.to_string(),
            Step::Started | Step::NotRunning(_) => "pending".into(),
        };
        format!("{} {word}", news.built_from.unwrap().short())
    })
    .collect()
}

#[test]
fn an_artifact_is_told_of_as_the_commit_that_it_was_built_from_after_a_restart_too() {
    let oci = kinds::named("OCIRepository").unwrap();
    let spec = json!({"url": "oci://registry.test/app"});
    let first = manifest(oci, "app", spec, artifact("1", &revision("a")));
    let taken = first["status"]["artifact"]["revision"].clone();
    let status = json!({"lastAppliedRevision": taken, "lastAttemptedRevision": taken});
    let spec = json!({"sourceRef": {"kind": "OCIRepository", "name": "app"}});
    let mut rig = Rig::new(
        FORGE,
        &[first, manifest(KUSTOMIZATION, "web", spec, status)],
    );
    assert_eq!(told(&mut rig), ["main@aaaaaaa applied"]);

    rig.end_pass(oci, "app", "", artifact("2", &revision("b")));
    rig.end_pass(oci, "app", "", artifact("3", &sha("c")));
    rig.pause(2000);
    let pending = ["main@bbbbbbb pending", "ccccccc pending"];
    assert_eq!(told(&mut rig), pending);
    let record = rig.objects[&key(oci, "app")]["metadata"].to_string();
    assert!(!record.contains("s3cret"), "{record}");
    rig.restart();
    assert_eq!(told(&mut rig), pending);

    // source-controller's pod is replaced.
    rig.forge_news();
    rig.edit(oci, "app", json!({"status": {"artifact": null}}));
    rig.pause(5000);
    rig.end_pass(oci, "app", "", artifact("3", &sha("c")));
    let taken = artifact("3", "")["artifact"]["revision"].clone();
    let status = json!({"lastAppliedRevision": taken, "lastAttemptedRevision": taken});
    rig.end_pass(KUSTOMIZATION, "web", "", status);
    rig.pause(5000);
    let verdicts = ["main@bbbbbbb superseded", "ccccccc applied"];
    assert_eq!(told(&mut rig), verdicts);
    assert_eq!(rig.forge_news(), [""; 0]);

    for unusable in ["v1.2.3", "main@sha1:abcdef1"] {
        rig.end_pass(
            oci,
            "app",
            "",
            artifact(&unusable.len().to_string()[..1], unusable),
        );
        rig.pause(5000);
        assert_eq!(told(&mut rig), [""; 0]);
    }
    assert_eq!(rig.forge_news(), [""; 0]);
}
