//! What the command says to someone who has nothing else to go by.

use super::{in_checkout, line_with};
use crate::{faults, lab::*};
use serde_json::json;

fn deploy(repo: &Repo, bridge: &Bridge, options: &[&str]) -> Ran {
    repo.commit(&[]);
    repo.push(&[]);
    let ran = run(in_checkout(repo, bridge, &["notify", "--wait=80s"]).args(options));
    println!("{}", ran.stdout);
    ran
}

#[test]
fn the_culprit_is_what_changed_and_status_takes_the_same_choices_as_a_wait() {
    let scene = Scene::new("culprit");
    let repo = scene.app(&["api", "web"]);
    let bridge = scene.bridge();
    repo.dir.write("api/map.yaml", "data: [\n");
    deploy(&repo, &bridge, &[]).expect(1, &["1 applied; only what failed has changed"]);
    let since = format!("/api was already failing since main@{}", &repo.head()[..7]);
    repo.dir.write("README.md", "Our apps.");
    deploy(&repo, &bridge, &[]).expect(1, &[&since, "next: push a fix"]);

    let status = |args: &[&str]| run(in_checkout(&repo, &bridge, &["status"]).args(args));
    status(&[]).expect(1, &[&since]);
    status(&["--only=web", "--strict"]).expect(0, &["is live"]);
    status(&["--old-failures=warn"]).expect(0, &["warning (FailingBefore)", &since]);
    status(&["--old-failures=warn", "--strict"]).expect(1, &["strict allows no warning"]);
    let hint = format!("did you mean {}/web?", scene.namespace);
    status(&[&format!("--only={}/wbe", scene.namespace)]).expect(1, &[&hint]);

    let lenient = ["--old-failures=warn", "--strict", "--json"];
    let reply = deploy(&repo, &bridge, &lenient);
    reply.expect(1, &[r#""outcome":"failed""#, r#""reason":"FailingBefore""#]);
    deploy(&repo, &bridge, &["--only=wbe"]).expect(1, &[&hint]);
    bridge
        .notify(&["--repository=app", "--strict"])
        .expect(2, &["--strict needs --wait"]);

    scene.install_hook(&repo, &bridge);
    repo.commit(&[]);
    let lines = repo.push(&["-o", "wait", "-o", "old-failures=warn", "-o", "strict"]);
    assert_eq!(
        line_with(&lines, "strict allows no warning"),
        lines.len() - 1
    );
}

#[test]
fn strict_passes_a_commit_whose_files_settle_the_warning() {
    let scene = Scene::new("strict");
    let repo = scene.app(&["paused", "web"]);
    let suspend = json!({"spec": {"suspend": true}});
    scene
        .cluster
        .patch(KUSTOMIZATION, &scene.namespace, "paused", suspend);
    let bridge = scene.bridge();
    scene.change(&repo, &["web"], "2");
    deploy(&repo, &bridge, &["--strict"]).expect(0, &["applied"]);
    let clone = Repo::shallow_clone("app", &repo.url);
    let status = ["status", "--strict", "--ref=main"];
    run(&mut in_checkout(&clone, &bridge, &status)).expect(0, &["is live"]);

    let notice = json!({"repository": "app", "commit": repo.head(), "wait": "80s", "strict": true});
    let reply = bridge.post(notice).expect(422, &[]);
    assert_eq!(reply.json["reason"], "Suspended");
}

#[test]
fn a_cycle_of_dependencies_is_called_so() {
    let scene = Scene::new("cycle");
    let repo = scene.app(&["a", "b"]);
    let bridge = scene.bridge();
    scene.edit("a", json!({"dependsOn": [{"name": "b"}]}));
    scene.edit("b", json!({"dependsOn": [{"name": "a"}]}));
    deploy(&repo, &bridge, &[]).expect(1, &["its dependsOn has a cycle", "(2 failed)"]);
}

#[test]
fn a_controller_that_is_not_running_is_named() {
    let scene = faults::without_flux("silent");
    faults::source(&scene, "app");
    let bridge = scene.bridge();
    let wait = Process::start(&mut bridge.notify_command(&["--repository=app", "--wait"]));
    until("the wait to name the controller", || {
        wait.log().contains("source-controller has not reacted")
    });
}

#[test]
fn a_release_that_is_renamed_or_moved_is_accounted_for_and_so_are_many_changes() {
    let platform = Platform::new("renamed");
    let (scene, repo) = (&platform.scene, &platform.repo);
    let web = platform.put_app("web");
    platform.deploy();
    let bridge = scene.bridge();

    repo.remove(&web.path_in("apps"));
    let shop = Manifest::release_from_oci("shop", "web");
    platform.put(&shop);
    deploy(repo, &bridge, &[]).expect(0, &["/shop applied", "/web removed"]);

    repo.remove(&shop.path_in("apps"));
    repo.put("team", &shop);
    let team = platform.kustomization("team", (GIT, "config"), "team");
    platform.put(&team.depends_on("apps"));
    let moved = deploy(repo, &bridge, &[]).ok();
    assert!(moved.contains("/shop applied") && !moved.contains("removed"));

    for number in 1..=6 {
        platform.put(&Manifest::release_from_oci(&format!("app-{number}"), "web"));
    }
    deploy(repo, &bridge, &[]).expect(0, &["and 2 more changed"]);
}

#[test]
fn the_page_tells_a_releases_wait_for_its_dependency_from_its_work() {
    let platform = Platform::new("waited");
    platform.deploy();
    let bridge = platform.scene.bridge();
    platform.put_chart_source("web", "1.0.0");
    platform.put(&Manifest::release_from_oci("db", "web"));
    platform.put(&Manifest::release_from_oci("web", "web").depends_on("db"));
    platform
        .registry
        .set_delay(std::time::Duration::from_secs(1));
    platform.push_and_wait(&bridge).expect_outcome("applied");

    let page = bridge.admin(&format!("/commits/{}", platform.repo.head()));
    let mut rows = page.body.split("class=\"object");
    let row = rows.find(|row| row.contains("HelmRelease") && row.contains("<b>web</b>"));
    let row = row.unwrap();
    assert!(
        row.contains("waited ") && row.contains("class=\"wait\""),
        "{row}"
    );
}
