//! Commits that change a release's chart, and not the release.

use crate::lab::*;
use serde_json::json;
use std::time::Duration;

/// A release `web` of the chart in the folder `charts/web`.
fn with_chart_in_git(name: &str) -> Platform<'static> {
    let platform = Platform::new(name);
    Chart::new("web", "1.0.0").write(&platform.repo.dir, "charts/web");
    platform.put(&Manifest::release_from_git("web", "config", "charts/web"));
    platform.deploy();
    platform
}

#[test]
fn a_new_tag_is_applied_when_the_release_has_it_and_a_missing_one_fails() {
    let platform = Platform::new("tag");
    platform.put_app("web");
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.registry.set_delay(Duration::from_millis(400));
    platform.put_chart_source("web", "2.0.0");
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    let version = platform.chart_version("web");
    assert!(version.as_str().unwrap().starts_with("2.0.0+"), "{version}");
    assert_eq!(reply.target(RELEASE, "web")["changed"], true);

    platform.put_chart_source("web", "9.9.9");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(OCI, "web", "MANIFEST_UNKNOWN");
}

#[test]
fn the_source_that_a_release_generates_is_followed() {
    let platform = Platform::new("generated");
    let url = platform.registry.url("charts/app");
    let put_release = |tag| platform.put(&Manifest::release_from_url("web", &url, tag));
    put_release("1.0.0");
    platform.deploy();
    let bridge = platform.scene.bridge();

    platform.registry.set_delay(Duration::from_millis(400));
    put_release("2.0.0");
    platform.push_and_wait(&bridge).expect_outcome("applied");
    let version = platform.chart_version("web");
    assert!(version.as_str().unwrap().starts_with("2.0.0+"), "{version}");

    put_release("9.9.9");
    let source = format!("{}-web", platform.scene.namespace);
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(OCI, &source, "MANIFEST_UNKNOWN");
}

#[test]
fn a_new_version_in_git_is_applied_when_the_release_has_it_and_an_unreadable_one_fails() {
    let platform = with_chart_in_git("git-chart");
    let bridge = platform.scene.bridge();

    Chart::new("web", "1.1.0").write(&platform.repo.dir, "charts/web");
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.chart_version("web"), "1.1.0");
    assert!(reply.warnings().is_empty(), "{}", reply.body);

    platform
        .repo
        .dir
        .write("charts/web/Chart.yaml", "name: [unclosed");
    let reply = platform.push_and_wait(&bridge);
    let chart = format!("{}-web", platform.scene.namespace);
    reply.expect_failure_of(CHART, &chart, "yaml");
}

#[test]
fn an_edited_template_with_the_same_version_gets_a_warning_if_no_paths_are_sent() {
    let platform = with_chart_in_git("same-version");
    let bridge = platform.scene.bridge();

    let template = config_map("web", "edited");
    platform
        .repo
        .dir
        .write("charts/web/templates/map.yaml", template);
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(reply.warnings(), ["ChartVersionUnchanged"]);
    assert_eq!(platform.scene.value("web"), "default");
}

#[test]
fn a_repository_of_charts_alone_fails_for_the_one_that_is_broken() {
    let scene = Scene::with_helm("only-charts");
    let repo = scene.git.create("charts");
    for name in ["good", "bad"] {
        Chart::new(name, "1.0.0").write(&repo.dir, name);
    }
    repo.commit(&[]);
    repo.push(&[]);
    scene.apply(&Manifest::git_source("charts", &repo.url));
    scene.until_ready(GIT, "charts");
    for name in ["good", "bad"] {
        scene.apply(&Manifest::release_from_git(name, "charts", name));
        scene.until_ready(RELEASE, name);
    }
    let bridge = scene.bridge();

    Chart::new("good", "2.0.0").write(&repo.dir, "good");
    Chart::new("bad", "2.0.0").write(&repo.dir, "bad");
    let commit = repo.commit(&[("bad/templates/typo.yaml", "{{ nonsense }}")]);
    repo.push(&[]);
    let notice = json!({"repository": "charts", "ref": "main", "commit": commit, "wait": "80s"});
    let reply = bridge.post(notice);
    reply.expect_failure_of(RELEASE, "bad", "nonsense");
    assert_eq!(reply.target(RELEASE, "good")["state"], "applied");
}

#[test]
fn a_stale_index_is_refreshed_and_a_version_that_it_still_lacks_fails() {
    let platform = Platform::new("index");
    let index = ChartIndex::start();
    let put_release = |version| {
        platform.put(&Manifest::release_from_index(
            "web", "charts", "app", version,
        ));
    };
    index.publish(&Chart::new("app", "1.0.0"));
    platform.put(&Manifest::helm_repository("charts", &index.url()));
    put_release("1.0.0");
    platform.deploy();
    let bridge = platform.scene.bridge();

    index.publish(&Chart::new("app", "2.0.0"));
    put_release("2.0.0");
    platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.chart_version("web"), "2.0.0");

    put_release("9.9.9");
    let reply = platform.push_and_wait(&bridge);
    let chart = format!("{}-web", platform.scene.namespace);
    reply.expect_failure_of(CHART, &chart, "9.9.9");

    index.publish(&Chart::new("app", "9.9.9"));
    bridge.post(platform.notice()).expect_outcome("applied");
    assert_eq!(platform.chart_version("web"), "9.9.9");
}
