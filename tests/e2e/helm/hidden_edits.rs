//! Edits that Flux leaves where they are, though nothing fails.

use crate::lab::*;
use serde_json::json;

/// Pushes, and runs this command in the working copy.
fn push_and_run(platform: &Platform, bridge: &Bridge, args: &[&str]) -> Ran {
    platform.push();
    ask(platform, bridge, args)
}

fn ask(platform: &Platform, bridge: &Bridge, args: &[&str]) -> Ran {
    let mut command = fluxhook();
    command.current_dir(&*platform.repo.dir).args(args);
    run(command
        .env("FLUXHOOK_URL", bridge.url())
        .env("FLUXHOOK_SECRET", KEY))
}

const WAIT: [&str; 2] = ["notify", "--wait=80s"];

#[test]
fn an_edit_to_a_suspended_release_fails_until_that_is_resumed_and_later_commits_warn() {
    let platform = Platform::new("suspended");
    let scene = &platform.scene;
    let web = platform.put_app("web");
    platform.deploy();
    let mut bridge = scene.bridge();
    let suspend = |is_so: bool| {
        let patch = json!({"spec": {"suspend": is_so}});
        scene.cluster.patch(RELEASE, &scene.namespace, "web", patch);
    };
    suspend(true);
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert!(reply.warnings().is_empty(), "{}", reply.body);

    platform.put(&web.values(json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", "suspended");
    assert_eq!(reply.json["reason"], "Suspended");
    let edit = platform.repo.head();
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["Suspended"]);

    bridge.restart();
    let status = || ask(&platform, &bridge, &["status", "--commit", &edit]);
    status().expect(1, &["is suspended"]);
    suspend(false);
    until("the edit to be live", || status().code == 0);
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn an_edit_to_a_chart_that_keeps_its_version_fails_and_a_readme_gets_no_warning() {
    let platform = Platform::new("kept-version");
    let dir = &platform.repo.dir;
    Chart::new("web", "1.0.0").write(dir, "charts/web");
    let web = Manifest::release_from_git("web", "config", "charts/web");
    platform.put(&web);
    platform.deploy();
    let bridge = platform.scene.bridge();

    dir.write("README.md", "words");
    dir.write("charts/web/README.md", "words");
    let readme = push_and_run(&platform, &bridge, &WAIT);
    readme.expect(0, &["applied"]);
    assert!(!readme.stdout.contains("warning"), "{}", readme.stdout);

    let more = config_map("more", "1");
    dir.write("charts/web/templates/more.yaml", &more);
    platform.put(&web.values(json!({"value": "2"})));
    let words = "the chart in ./charts/web was edited";
    push_and_run(&platform, &bridge, &WAIT).expect(1, &[words]);
    ask(&platform, &bridge, &["status"]).expect(1, &[words]);
    assert_eq!(platform.scene.value("more"), "");

    let runner = Repo::shallow_clone("config", &platform.repo.url);
    let mut notify = bridge.notify_command(&["--wait=80s"]);
    run(notify.current_dir(&*runner.dir)).expect(1, &[words]);

    // With no paths, as from a forge.
    let reply = bridge.post(platform.notice()).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["ChartVersionUnchanged"]);

    Chart::new("web", "1.0.1").write(dir, "charts/web");
    push_and_run(&platform, &bridge, &WAIT).expect(0, &["applied"]);
    assert_eq!(platform.scene.value("more"), "1");
    ask(&platform, &bridge, &["status", "--commit", "HEAD~"]).expect(0, &["is live"]);
}

#[test]
fn a_child_that_flux_leaves_alone_is_named() {
    let platform = Platform::new("left-alone");
    let web = platform.put_app("web");
    let web = web.annotated("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent");
    platform.put(&web);
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.put(&web.values(json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["NotFollowed"]);
    assert!(reply.body.contains("/web alone"), "{}", reply.body);
    assert_eq!(platform.scene.value("web"), "1");
}

#[test]
fn a_child_of_two_kustomizations_is_named_when_it_changes() {
    let platform = Platform::new("contested");
    let web = platform.put_app("web");
    platform.repo.put("rival", &web);
    platform.put(&platform.kustomization("rival", (GIT, "config"), "rival"));
    platform.deploy();
    platform.scene.until_ready(KUSTOMIZATION, "rival");
    let bridge = platform.scene.bridge();

    platform.put(&web.values(json!({"value": "2"})));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["NotFollowed"]);
    assert!(
        reply.body.contains("/web is applied by both"),
        "{}",
        reply.body
    );
}

#[test]
fn a_chart_that_comes_by_an_include_gets_a_warning_if_it_is_not_released() {
    let scene = Scene::with_helm("included-chart");
    let (charts, site) = (scene.git.create("charts"), scene.git.create("site"));
    Chart::new("web", "1.0.0").write(&charts.dir, "web");
    for repo in [&charts, &site] {
        repo.commit(&[("README.md", "words")]);
        repo.push(&[]);
    }
    scene.apply(&Manifest::git_source("charts", &charts.url));
    scene.until_ready(GIT, "charts");
    let include = json!({"include": [{"repository": {"name": "charts"}}]});
    scene.apply(&Manifest::git_source("site", &site.url).with(include));
    let mut web = Manifest::release_from_git("web", "site", "charts/web");
    web.0["spec"]["chart"]["spec"]["reconcileStrategy"] = "Revision".into();
    scene.apply(&web);
    scene.until_ready(RELEASE, "web");
    let bridge = scene.bridge();
    let push = || {
        let commit = charts.commit(&[]);
        charts.push(&[]);
        let notice = json!({"repository": "charts", "commit": commit, "wait": "80s"});
        bridge.post(notice).expect_outcome("applied")
    };

    charts.dir.write("web/values.yaml", "value: edited\n");
    assert_eq!(push().warnings(), ["ChartVersionUnchanged"]);
    assert_eq!(scene.value("web"), "default");

    Chart::new("web", "1.1.0").write(&charts.dir, "web");
    charts.dir.write("web/values.yaml", "value: edited\n");
    assert!(push().warnings().is_empty());
    assert_eq!(scene.value("web"), "edited");
}
