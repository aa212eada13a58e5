//! Commits that do not reach the cluster as the tip of one branch.

use super::{stand_in::*, *};

#[test]
fn on_gitlab_a_status_is_on_each_ref_that_is_deployed_and_on_no_other() {
    let scene = Scene::new("gitlab-refs");
    let (forge, repo) = StandIn::start(&scene);
    let on_three = repo.head();
    repo.push(&["HEAD:refs/heads/a-feature", "HEAD:refs/heads/stable"]);
    let on_none = scene.change(&repo, &["web"], "2");
    repo.push(&["HEAD:refs/tags/v1"]);
    scene.source("stable", &repo.url, json!({"ref": {"branch": "stable"}}));
    scene.source("tag", &repo.url, json!({"ref": {"tag": "v1"}}));
    scene.until_fetched("stable", &on_three);
    scene.until_fetched("tag", &on_none);

    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    let _bridge = setup.serve(&scene);
    let references = |commit: &str| {
        let mut writes = forge.state().writes.clone();
        writes.retain(|write| write.commit == commit);
        let mut references = Vec::from_iter(writes.into_iter().map(|write| write.reference));
        references.sort();
        references.dedup();
        references
    };
    until("three statuses", || {
        references(&on_three).len() + references(&on_none).len() >= 3
    });
    assert_eq!(references(&on_three), ["main", "stable"]);
    assert_eq!(references(&on_none), ["v1"]);
}

#[test]
fn an_artifact_gives_its_verdict_to_the_commit_that_it_was_built_from() {
    let scene = Scene::with_helm("oci-status");
    let (forge, repo) = StandIn::start(&scene);
    scene.cluster.delete(KUSTOMIZATION, &scene.namespace, "web");
    scene.cluster.delete(GIT, &scene.namespace, "app");
    let registry = Registry::start();
    let url = registry.url("artifacts/shop");
    let build = |content: &str| {
        let commit = repo.commit(&[]);
        repo.push(&[]);
        registry.set_annotations(json!({
            "org.opencontainers.image.source": repo.url,
            "org.opencontainers.image.revision": format!("main@sha1:{commit}"),
        }));
        let digest = registry.push_files("artifacts/shop", "latest", &[("map.yaml", content)]);
        (
            commit,
            json!({"repository": url, "ref": "latest", "digest": digest}),
        )
    };
    let (first, _) = build(&config_map("shop", "1"));
    scene.deploy_artifact("shop", &url);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    setup
        .check(&scene)
        .expect(0, &["may set statuses in team/app"]);
    let mut bridge = setup.serve(&scene);
    forge.until_state(&first, "success");

    let (good, notice) = build(&config_map("shop", "2"));
    bridge.post(notice).expect(202, &[]);
    forge.until_state(&good, "success");
    assert_eq!(scene.value("shop"), "2");

    let (broken, notice) = build("data: [unclosed");
    bridge.post(notice).expect(202, &[]);
    let status = forge.until_state(&broken, "failed");
    status.assert_says(&format!("Kustomization {}/web", scene.namespace));
    let writes = forge.state().writes.clone();
    assert!(writes.iter().all(|write| write.reference == "main"));

    bridge.restart();
    for (commit, outcome) in [(&good, "applied"), (&broken, "failed")] {
        let verdict = bridge.admin(&format!("/api/commits/{commit}"));
        verdict.expect_outcome(outcome);
    }
    let page = bridge.admin(&format!("/commits/{broken}")).body;
    let (_, command) = page.split_once(">fluxhook notify ").unwrap();
    let arguments = Vec::from_iter(command.split('<').next().unwrap().split(' '));
    assert!(arguments.contains(&"--retry"), "{arguments:?}");
    bridge
        .notify(&arguments)
        .expect(1, &["/web failed at latest@"]);
}
