//! Sources and Kustomizations that a commit creates or changes.

use crate::lab::*;
use serde_json::json;
use std::time::Duration;

#[test]
fn a_commit_is_followed_through_the_sources_that_it_creates_to_any_depth() {
    let platform = Platform::new("depth");
    let registry = &platform.registry;
    platform.deploy();
    let bridge = platform.scene.bridge();

    // `config` leads to the repository `team`, that to the artifact `bundle`, and that to releases.
    let chart = Manifest::oci_chart("web", &registry.url("charts/app"), "1.0.0");
    let team = platform.scene.git.create("team");
    team.put(
        "apps",
        &platform.kustomization("bundle", (OCI, "bundle"), "."),
    );
    for (tag, values) in [
        ("good", json!({"value": "deep"})),
        ("bad", json!({"broken": true})),
    ] {
        let release = Manifest::release_from_oci("web", "web").values(values);
        let files = [
            ("chart.yaml", &*chart.text()),
            ("release.yaml", &*release.text()),
        ];
        registry.push_files("bundle", tag, &files);
        team.put(
            "apps",
            &Manifest::oci_source("bundle", &registry.url("bundle"), tag),
        );
        team.commit(&[]);
        team.push(&[&format!("HEAD:refs/heads/{tag}")]);
    }
    let put_team = |branch: &str| {
        let source = Manifest::git_source("team", &team.url);
        platform.put(&source.with(json!({"ref": {"branch": branch}})));
    };
    registry.set_delay(Duration::from_millis(100));

    put_team("good");
    platform.put(&platform.kustomization("team", (GIT, "team"), "apps"));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "deep");
    assert_eq!(reply.target(KUSTOMIZATION, "bundle")["state"], "applied");

    put_team("bad");
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(RELEASE, "web", TEMPLATE_ERROR);
}

#[test]
fn a_commit_is_followed_through_a_bucket() {
    let platform = Platform::new("bucket");
    platform.deploy();
    let bridge = platform.scene.bridge();

    let bucket = Bucket::holding("map.yaml", &config_map("web", "from a bucket"));
    platform.put(&Manifest::bucket("files", &bucket.endpoint()));
    platform.put(&platform.kustomization("web", (BUCKET, "files"), "."));
    let reply = platform.push_and_wait(&bridge).expect_outcome("applied");
    assert_eq!(platform.scene.value("web"), "from a bucket");
    assert_eq!(reply.target(BUCKET, "files")["changed"], true);

    let misnamed = json!({"bucketName": "missing"});
    platform.put(&Manifest::bucket("files", &bucket.endpoint()).with(misnamed));
    let reply = platform.push_and_wait(&bridge);
    reply.expect_failure_of(BUCKET, "files", "missing");
}
