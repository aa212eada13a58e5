//! The real Gitea, read back through its API.

use super::*;

const REPOSITORY: &str = "repos/dev/platform";

impl Forge for Gitea {
    fn statuses(&self, commit: &str) -> Vec<Status> {
        let listed = self.get(&format!("{REPOSITORY}/statuses/{commit}?limit=50"));
        let mut listed = listed.as_array().unwrap().clone();
        listed.retain(|status| status["context"] == NAME);
        listed.sort_by_key(|status| status["id"].as_u64());
        let status = |status: &Value| Status {
            state: text(&status["status"]),
            description: text(&status["description"]),
            link: text(&status["target_url"]),
        };
        listed.iter().map(status).collect()
    }
}

fn setup(gitea: &Gitea) -> Setup {
    Setup::new("gitea", &gitea.url(), &gitea.token(&["write:repository"]))
}

fn add_webhook(gitea: &Gitea, bridge: &Bridge) {
    let config = json!({"url": bridge.url(), "content_type": "json", "secret": KEY});
    let hook = json!({"type": "gitea", "active": true, "events": ["push"], "config": config});
    gitea.post(&format!("{REPOSITORY}/hooks"), hook);
}

/// Pushes these values for the release `shop`, whose chart is in the same repository.
fn push_release(repo: &Repo, message: &str, values: Value) -> String {
    let release = Manifest::release_from_git("shop", "app", "chart").values(values);
    repo.put("apps", &release);
    repo.git(&["add", "--all"]);
    repo.git(&["commit", "--message", message]);
    repo.push(&[]);
    repo.head()
}

/// With `SCREENSHOTS=DIR`, this also saves the picture that the docs show.
#[test]
fn good_broken_and_overtaken_commits_each_get_the_truth_across_a_restart() {
    // A namespace with a plain name, for the picture.
    let cluster = Cluster::shared_with_helm();
    cluster.apply("Namespace", "", "retail", json!({}));
    let scene = Scene::at(cluster, "retail");
    let gitea = Gitea::start();
    let repo = gitea.create("platform");
    Chart::new("shop", "1.0.0").write(&repo.dir, "chart");
    let first = push_release(&repo, "Add the shop", json!({"value": "1"}));
    scene.source("app", &repo.url, json!({}));
    scene.kustomization("apps", "app", json!({}));
    scene.until_applied("apps", &first);
    scene.until_ready(RELEASE, "shop");
    let gate = Gate::of(&scene, "apps");
    let setup = setup(&gitea);
    let mut bridge = setup.serve(&scene);
    add_webhook(&gitea, &bridge);
    gitea.until_state(&first, "success");

    // A good commit is green only once Helm has upgraded the release.
    let good = push_release(&repo, "Update the shop to 2", json!({"value": "2"}));
    let status = gitea.until_state(&good, "success");
    assert_eq!(scene.value("shop"), "2");
    assert_eq!(gitea.states(&good), ["pending", "success"]);
    status.assert_says("applied in ");
    status.assert_says("changed HelmRelease retail/shop");
    assert_eq!(status.link, format!("{PAGE_URL}/commits/{good}"));

    // The Kustomization applies a broken upgrade without complaint.
    let broken = push_release(&repo, "Turn on the new checkout", json!({"broken": true}));
    let status = gitea.until_state(&broken, "failure");
    assert_eq!(gitea.states(&broken), ["pending", "failure"]);
    status.assert_says("HelmRelease retail/shop");
    status.assert_says(TEMPLATE_ERROR);
    picture::save(&gitea, &repo, &first);

    // The first of a quick pair may or may not reach the cluster.
    let earlier = push_release(&repo, "Revert the new checkout", json!({"value": "3"}));
    let later = push_release(&repo, "Update the shop to 4", json!({"value": "4"}));
    gitea.until_state(&later, "success");
    assert_eq!(scene.value("shop"), "4");
    gitea.until_state(&earlier, "success");

    // The bridge dies with two commits pending, and Flux finishes without it.
    gate.close();
    let overtaken = push_release(&repo, "Update the shop to 5", json!({"value": "5"}));
    gitea.until_state(&overtaken, "pending");
    let last = push_release(&repo, "Update the shop to 6", json!({"value": "6"}));
    gitea.until_state(&last, "pending");
    bridge.process.kill();
    assert_eq!(gitea.states(&overtaken), ["pending"]);
    gate.open();
    bridge.restart();
    gitea.until_state(&last, "success");
    assert_eq!(scene.value("shop"), "6");
    let status = gitea.until_state(&overtaken, "success");
    status.assert_says(&format!("superseded by main@{}", &last[..7]));

    assert_eq!(gitea.states(&last), ["pending", "success"]);
    assert_eq!(gitea.states(&broken), ["pending", "failure"]);

    // Each link still leads to its commit's page, even if Flux skipped that commit.
    for commit in [&first, &good, &broken, &earlier, &later, &overtaken, &last] {
        let link = gitea.statuses(commit).pop().unwrap().link;
        let path = link.strip_prefix(PAGE_URL).unwrap();
        assert!(path.starts_with(&format!("/commits/{commit}")), "{link}");
        bridge.admin(path).expect(200, &[&commit[..7]]);
    }
}

#[test]
fn with_no_webhook_and_no_key_a_failure_is_shown_and_turns_green_when_flux_mends_it() {
    let scene = Scene::new("no-webhook");
    let gitea = Gitea::start();
    let repo = scene.deploy(gitea.create("platform"), &["web"]);
    scene.source("app", &repo.url, json!({"interval": "1s"}));
    let variables = Manifest::config_map("variables", json!({"a": "b"}));
    scene.apply(&variables);
    let from = json!([{"kind": "ConfigMap", "name": "variables"}]);
    let spec = json!({"retryInterval": "1s", "postBuild": {"substituteFrom": from}});
    scene.edit("web", spec);
    let setup = setup(&gitea);
    let _bridge = Bridge::start(setup.serve_command(&scene).env_remove("FLUXHOOK_SECRET"));
    gitea.until_state(&repo.head(), "success");

    let cluster = scene.cluster;
    cluster.delete("ConfigMap", &scene.namespace, "variables");
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    let status = gitea.until_state(&commit, "failure");
    status.assert_says(&format!("Kustomization {}/web", scene.namespace));
    status.assert_says("\"variables\" not found");

    scene.apply(&variables);
    gitea.until_state(&commit, "success");
    assert_eq!(scene.value("web"), "2");
}

#[test]
fn a_refused_token_shows_in_the_log_the_page_the_metric_and_check_until_it_is_replaced() {
    let scene = Scene::new("refused-token");
    let gitea = Gitea::start();
    let repo = scene.deploy(gitea.create("platform"), &["web"]);
    let unknown = "0123456789abcdef0123456789abcdef01234567";
    let read_only = gitea.token(&["read:repository"]);
    let good = gitea.token(&["write:repository"]);
    let setup = Setup::new("gitea", &gitea.url(), unknown);
    let bridge = setup.serve(&scene);

    let needs = "token forge needs the scope write:repository";
    for (token, refusal) in [(unknown, "401 Unauthorized"), (&read_only, "403 Forbidden")] {
        setup.set_token(token);
        bridge.until_logged(refusal);
        bridge.until_logged(needs);
        let page = bridge.admin("/").expect(200, &[refusal, needs]);
        assert_eq!(bridge.metric("forge_healthy{host=\"127.0.0.1\""), 0.0);
        assert_eq!(bridge.admin("/readyz").status, 200);
        let checked = setup.check(&scene);
        checked.expect(1, &[refusal, needs]);
        for output in [bridge.process.log(), page.body, checked.stdout] {
            assert!(!output.contains(token), "{output}");
        }
    }

    setup.set_token(&good);
    gitea.until_state(&repo.head(), "success");
    until("the metric to recover", || {
        bridge.metric("forge_healthy") == 1.0
    });
    assert!(!bridge.admin("/").body.contains(needs));
    let checked = setup.check(&scene);
    checked.expect(0, &["may set statuses in dev/platform"]);
    assert_eq!(gitea.states(&repo.head()), ["success"]);
}

#[test]
fn a_commit_that_is_not_deployed_passes_no_required_check() {
    let scene = Scene::new("not-deployed");
    let gitea = Gitea::start();
    let repo = scene.deploy(gitea.create("platform"), &["web"]);
    scene.edit("web", json!({"suspend": true}));
    let setup = setup(&gitea);
    let bridge = setup.serve(&scene);
    add_webhook(&gitea, &bridge);

    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    gitea
        .until_state(&commit, "error")
        .assert_says("not deployed");
    let combined = gitea.get(&format!("{REPOSITORY}/commits/{commit}/status"));
    assert_eq!(combined["state"], "failure");
}

#[test]
fn a_commit_that_flux_cannot_fetch_is_red_with_its_error_until_flux_can() {
    let scene = Scene::new("unfetched");
    let gitea = Gitea::start();
    let repo = scene.deploy(gitea.create("platform"), &["web"]);
    let setup = setup(&gitea);
    let bridge = setup.serve(&scene);
    add_webhook(&gitea, &bridge);
    let first = repo.head();
    gitea.until_state(&first, "success");

    scene.source("app", &repo.url, json!({"secretRef": {"name": "missing"}}));
    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    let status = gitea.until_state(&commit, "failure");
    status.assert_says(&format!(
        "not fetched: GitRepository {}/app",
        scene.namespace
    ));
    status.assert_says("\"missing\" not found");

    scene.source("app", &repo.url, json!({}));
    gitea.until_state(&commit, "success");
    assert_eq!(gitea.states(&commit), ["failure", "success"]);
    assert_eq!(gitea.states(&first), ["success"]);
}
