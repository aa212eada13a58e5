//! A commit's page and its JSON, and the ways that lead there.

use super::{Page, page_of};
use crate::lab::*;
use serde_json::{Value, json};

/// Pushes the last commit, and waits for its verdict.
fn deploy(repo: &Repo, bridge: &Bridge) -> Reply {
    repo.push(&[]);
    let commit = repo.head();
    bridge.post(json!({"repository": repo.name, "ref": "main", "commit": commit, "wait": "80s"}))
}

fn verdict(bridge: &Bridge, commit: &str) -> Reply {
    bridge.admin(&format!("/api/commits/{commit}"))
}

fn short(commit: &str) -> String {
    format!("main@{}", &commit[..7])
}

#[test]
fn a_red_commit_says_what_failed_since_when_and_what_it_blocks_on_every_replica() {
    let scene = Scene::new("red");
    let repo = scene.app(&["api", "x", "y", "z", "web"]);
    for name in ["x", "y", "z"] {
        scene.edit(name, json!({"dependsOn": [{"name": "api"}]}));
    }
    let (bridge, mut other) = (scene.bridge(), scene.bridge());
    let broken = repo.break_folder("api");
    let push = deploy(&repo, &bridge).expect_outcome("failed");
    let api = push.target(KUSTOMIZATION, "api");
    assert_eq!(api["changed"], true);
    assert_eq!(api["failingSince"], format!("main@sha1:{broken}"));
    assert_eq!(api["blocked"], Value::Null);
    assert_eq!(push.target(KUSTOMIZATION, "x")["blocked"], true);

    let page = Page::get(&bridge, &format!("/commits/{broken}"));
    page.expect(&[
        "/api has failed, which blocks 3 more",
        "/api changed since this commit BuildFailed",
        "What that blocks blocked Kustomization",
        "--retry --repository app --ref main --commit",
        "Timeline as this replica saw it",
        "1 failed · 3 blocked",
    ]);
    let title = format!("failed · app {} · fluxhook", short(&broken));
    assert_eq!(page.title(), title);
    let push_page = Page::get(&bridge, &format!("{}/", page_of(&push)));
    assert_eq!(push_page.0.matches("tag blocked").count(), 3);
    assert!(push_page.0.contains(&format!("\"../../commits/{broken}")));
    assert!(push_page.title().starts_with("failed · push to app"));

    let readme = repo.commit(&[("README.md", "Our apps.")]);
    deploy(&repo, &bridge).expect_outcome("failed");
    other.restart();
    for bridge in [&bridge, &other] {
        let reply = verdict(bridge, &readme[..7]).expect_outcome("failed");
        assert_eq!(reply.json["commit"], readme);
        assert_eq!(reply.json["counts"]["failed"], 4, "{}", reply.body);
        let since = &reply.target(KUSTOMIZATION, "api")["failingSince"];
        assert_eq!(*since, format!("main@sha1:{broken}"));
        let since = format!("failed before since {} BuildFailed", short(&broken));
        Page::get(bridge, &format!("/commits/{readme}/")).expect(&[&since]);
        Page::get(bridge, "/").expect(&[
            &format!("{} failed {} failed", short(&readme), short(&broken)),
            &format!("since {}", short(&broken)),
            "1 failed · 3 blocked",
        ]);
    }
    Page::get(&other, &format!("/commits/{broken}")).expect(&["has no timeline"]);

    let fix = scene.change(&repo, &["api"], "2");
    deploy(&repo, &bridge).expect_outcome("applied");
    let replaced = format!("Replaced by {} applied", short(&fix));
    until("the record to have the fix", || {
        verdict(&other, &broken).json["outcome"] == "superseded"
    });
    let reply = verdict(&other, &broken);
    let by = json!({"revision": format!("main@sha1:{fix}"), "outcome": "applied"});
    assert_eq!(reply.json["sources"][0]["replacedBy"], by);
    Page::get(&bridge, &format!("/commits/{broken}"))
        .expect(&[&replaced, "That push ended as failed"]);
}

#[test]
fn the_filter_finds_an_older_commit_and_a_repository_as_people_type_them() {
    let scene = Scene::new("filter");
    let repo = scene.deploy(scene.git.create("team/platform"), &["web"]);
    let bridge = scene.bridge();
    let older = scene.change(&repo, &["web"], "2");
    deploy(&repo, &bridge).expect_outcome("applied");
    let newer = repo.break_folder("web");
    deploy(&repo, &bridge).expect_outcome("failed");

    let printed = short(&older);
    for query in [
        format!("commit={printed}"),
        format!("repository={printed}&commit="),
        format!("repository=platform&commit={older}&utm_source=chat"),
    ] {
        let page = Page::get(&bridge, &format!("/?{query}"));
        page.expect(&[
            &format!("Commit applied team/platform {printed}"),
            &format!("Replaced by {} failed", short(&newer)),
        ]);
        assert!(page.0.contains(&format!("href=\"commits/{older}\"")));
    }
    Page::get(&bridge, "/?repository=platform").expect(&[
        "Repositories failed team/platform",
        &format!("{} failed {printed} applied", short(&newer)),
    ]);
    let wrong = bridge.admin("/?repository=platform&commit=yesterday");
    wrong.expect(400, &["value=\"platform\"", "value=\"yesterday\""]);

    let unknown = "0123456";
    verdict(&bridge, unknown).expect(404, &["no source has 0123456"]);
    verdict(&bridge, "main").expect(400, &["7 to 64 hex digits"]);
    let page = bridge.admin(&format!("/commits/{unknown}"));
    page.expect(404, &["fluxhook status --commit 0123456"]);
    Page::get(&bridge, &format!("/commits/{unknown}?in={older}"))
        .expect(&["Flux skipped 0123456", &printed]);
}

#[test]
fn polling_the_status_crowds_out_no_push() {
    let scene = Scene::new("polling");
    scene.app(&[]);
    let bridge = scene.bridge();
    bridge.post(json!({"repository": "mistyped"}));
    for _ in 0..60 {
        bridge.post(json!({"repository": "app", "dryRun": true}));
    }
    let text = Page::get(&bridge, "/").text();
    let (pushes, dry_runs) = text.split_once("Dry runs").unwrap();
    assert!(pushes.contains("Pushes ignored mistyped"), "{text}");
    assert!(!pushes.contains("dry-run"), "{text}");
    assert_eq!(dry_runs.matches("dry-run app").count(), 50);
}
