//! GitHub and GitLab, by way of the stand-in.

use super::{stand_in::*, *};

/// Pushes a commit that fails with a long error, which has an emoji in it.
fn push_broken(repo: &Repo, bridge: &Bridge) -> String {
    let key = format!("🐛 {}", "long ".repeat(40));
    let commit = repo.commit(&[(
        "web/map.yaml",
        &config_map("web", "x").replace("value", &key),
    )]);
    announce(repo, bridge);
    commit
}

/// Takes a forge through every call that is made to it. `failure` is its word for that state.
fn takes_every_kind_of_status(vendor: &str, failure: &str, longest: usize) {
    let scene = Scene::new(vendor);
    let (forge, repo) = StandIn::start(&scene);
    let gate = Gate::of(&scene, "web");
    let setup = Setup::new(vendor, &forge.url(), READ_ONLY_TOKEN);
    setup.check(&scene).expect(1, &["403", "token forge needs"]);
    setup.set_token(TOKEN);
    let checked = setup.check(&scene);
    checked.expect(0, &["may set statuses in team/app"]);
    assert_eq!(forge.state().writes.len(), 0);
    let mut bridge = setup.serve(&scene);

    let broken = push_broken(&repo, &bridge);
    let status = forge.until_state(&broken, failure);
    status.assert_says(&format!("Kustomization {}/web", scene.namespace));
    assert_eq!(status.description.chars().count(), longest);
    assert!(status.link.starts_with(PAGE_URL), "{status:?}");

    // Other programs' statuses fill the first page, and a pipeline starts after ours.
    gate.close();
    let overtaken = scene.change(&repo, &["web"], "2");
    for number in 0..120 {
        forge.state().writes.push(Write {
            repository: "app".into(),
            commit: overtaken.clone(),
            name: format!("ci/{number}"),
            ..Write::default()
        });
    }
    announce(&repo, &bridge);
    forge.until_state(&overtaken, "pending");
    // Flux takes no later commit until this one's health check is over, so it skips the next.
    until("the health check", || scene.value("web") == "2");
    let skipped = push_value(&scene, &repo, &bridge, "skipped");
    forge.until_state(&skipped, "pending");
    let last = push_value(&scene, &repo, &bridge, "3");
    forge.until_state(&last, "pending");
    forge.state().pipeline += 1;

    bridge.restart();
    gate.open();
    forge.until_state(&last, "success");
    forge
        .until_state(&overtaken, "success")
        .assert_says("applied");
    let status = forge.until_state(&skipped, "success");
    status.assert_says(&format!("superseded by main@{}", &last[..7]));
    assert_eq!(forge.states(&last), ["pending", "success"]);
    assert!(forge.state().writes.iter().all(|write| write.pipeline == 0));
    assert_eq!(
        bridge.metric("commit_statuses_total{host=\"127.0.0.1\",result=\"error\""),
        0.0
    );
}

#[test]
fn github_takes_every_kind_of_status() {
    takes_every_kind_of_status("github", "failure", 140);
}

#[test]
fn gitlab_takes_every_kind_of_status() {
    takes_every_kind_of_status("gitlab", "failed", 255);
}

#[test]
fn two_replicas_and_two_sources_make_one_status_that_waits_for_both_sources() {
    let scene = Scene::new("replicas");
    let (forge, repo) = StandIn::start(&scene);
    scene.change(&repo, &["db"], "1");
    repo.push(&[]);
    scene.source("app", &repo.url, json!({"interval": "23h"}));
    scene.source("second", &repo.url, json!({}));
    scene.kustomization("db", "second", json!({}));
    scene.until_applied("web", &repo.head());
    scene.until_applied("db", &repo.head());
    let gate = Gate::of(&scene, "db");
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    let replicas = [setup.serve(&scene), setup.serve(&scene)];

    gate.close();
    let commit = scene.change(&repo, &["web", "db"], "2");
    announce(&repo, &replicas[0]);
    scene.until_applied("web", &commit);
    // Both have to find `pending` in place, so let that come to rest before the verdict.
    forge.until_state(&commit, "pending");
    let until_idle = |replica: &Bridge| {
        until("the queue to be empty", || {
            replica.metric("forge_queue_depth") == 0.0
        });
    };
    replicas.iter().for_each(until_idle);
    assert_eq!(forge.states(&commit), ["pending"]);

    gate.open();
    let status = forge.until_state(&commit, "success");
    status.assert_says(&format!("Kustomization {}/web", scene.namespace));
    status.assert_says(&format!("Kustomization {}/db", scene.namespace));
    for mut replica in replicas {
        let errors = replica.metric("commit_statuses_total{host=\"127.0.0.1\",result=\"error\"");
        assert_eq!(errors, 0.0);
        replica.process.signal("INT");
        assert_eq!(replica.process.wait(), 0);
    }
    // Both may have read `pending` before either wrote.
    let mut states = forge.states(&commit);
    assert!(states.len() <= 3, "{states:?}");
    states.dedup();
    assert_eq!(states, ["pending", "success"]);
}

#[test]
fn without_details_a_status_has_no_name_or_error_from_the_cluster() {
    let scene = Scene::new("no-details");
    let (forge, repo) = StandIn::start(&scene);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    let url = forge.url();
    setup.configure(&format!("type: gitlab, url: '{url}', details: false"));
    let bridge = setup.serve(&scene);

    let good = push_value(&scene, &repo, &bridge, "2");
    let good = forge.until_state(&good, "success");
    let broken = forge.until_state(&push_broken(&repo, &bridge), "failed");
    let words = |status: Status| status.description.replace(char::is_numeric, "");
    assert_eq!(words(good), "applied in . s");
    assert_eq!(words(broken), "failed after . s");
}

#[test]
fn a_commit_that_flux_skipped_is_superseded_even_if_the_proof_comes_late() {
    let scene = Scene::new("skipped");
    let (forge, repo) = StandIn::start(&scene);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    let first = repo.head();
    let bridge = setup.serve(&scene);
    let skipped = scene.change(&repo, &["web"], "2");
    let last = scene.change(&repo, &["web"], "3");
    repo.push(&[]);

    for (before, commit) in [(&first, &skipped), (&skipped, &last)] {
        let notice =
            json!({"repository": "team/app", "ref": "main", "before": before, "commit": commit});
        bridge.outcome(&bridge.post(notice));
    }
    let status = forge.until_state(&skipped, "success");
    status.assert_says(&format!("superseded by main@{}", &last[..7]));
    let page = format!("/commits/{skipped}?in={last}");
    assert_eq!(status.link, format!("{PAGE_URL}{page}"));
    let another = scene.bridge();
    another
        .admin(&page)
        .expect(200, &["Flux skipped", "tag applied"]);
    assert_eq!(forge.states(&skipped), ["success"]);
}
