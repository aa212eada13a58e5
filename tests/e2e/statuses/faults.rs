//! A forge that is slow, down, rate-limiting or not what the config says.

use super::{stand_in::*, *};
use std::time::Duration;

fn push_and_wait(scene: &Scene, repo: &Repo, bridge: &Bridge, value: &str) -> String {
    let commit = scene.change(repo, &["web"], value);
    repo.push(&[]);
    let args = ["--repository=team/app", "--commit", &commit, "--wait"];
    bridge.notify(&args).expect(0, &["applied"]);
    commit
}

#[test]
fn a_forge_that_is_slow_or_down_delays_no_push_and_then_gets_only_the_newest_state() {
    let scene = Scene::new("forge-down");
    let (forge, repo) = StandIn::start(&scene);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);

    // The call for the first commit is still open when the push has its answer.
    forge.script(Mode::Slow);
    let bridge = setup.serve(&scene);
    forge.until_called();
    let while_slow = push_and_wait(&scene, &repo, &bridge, "2");
    assert_eq!(forge.state().writes.len(), 0);

    forge.script(Mode::Always(503, "<html>a gateway's page</html>".into()));
    bridge.until_logged("503 Service Unavailable");
    let while_down = push_and_wait(&scene, &repo, &bridge, "3");
    assert_eq!(bridge.metric("forge_healthy"), 0.0);

    forge.script(Mode::Up);
    for commit in [while_slow, while_down] {
        forge.until_state(&commit, "success");
        assert_eq!(forge.states(&commit), ["success"]);
    }
    bridge.until_logged("setting commit statuses again");
    assert!(!bridge.process.log().contains("gateway's page"));
}

#[test]
fn a_rate_limit_is_waited_out() {
    let scene = Scene::new("rate-limit");
    let (forge, repo) = StandIn::start(&scene);
    let setup = Setup::new("github", &forge.url(), TOKEN);
    forge.script(Mode::Once(403, ("retry-after", "4".into())));
    let bridge = setup.serve(&scene);
    forge.until_called();

    let commit = push_and_wait(&scene, &repo, &bridge, "2");
    forge.until_state(&commit, "success");
    let calls = forge.state().calls.clone();
    assert!(calls[1] - calls[0] >= Duration::from_secs(4));
    assert!(!bridge.process.log().contains("token forge needs"));
}

#[test]
fn a_mended_config_and_a_token_that_comes_late_reach_the_waiting_statuses() {
    let scene = Scene::new("mended-config");
    let (forge, repo) = StandIn::start(&scene);
    let setup = Setup::new("gitea", &forge.url(), TOKEN);
    std::fs::remove_file(setup.0.join("tokens/forge")).unwrap();
    setup.check(&scene).expect(2, &["`token` names no file"]);
    let bridge = setup.serve(&scene);
    bridge.until_logged("`token` names no file");

    setup.set_token(TOKEN);
    bridge.until_logged("404 Not Found");
    setup.configure(&format!("type: gitlab, url: '{}'", forge.url()));
    forge.until_state(&repo.head(), "success");
}

#[test]
fn a_strange_answer_is_named_and_the_token_goes_nowhere_else() {
    let scene = Scene::new("strange-forge");
    let (forge, _repo) = StandIn::start(&scene);
    let setup = Setup::new("github", &forge.url(), TOKEN);

    let elsewhere = format!("{}/elsewhere", forge.url());
    forge.script(Mode::Once(307, ("location", elsewhere)));
    let checked = setup.check(&scene);
    checked.expect(1, &["redirects are not followed"]);
    assert_eq!(forge.state().calls.len(), 1);

    setup.set_token("a-token-that-is-quoted");
    setup.check(&scene).expect(1, &["[token] is no token"]);

    forge.script(Mode::Always(200, " ".repeat(2 << 20)));
    setup
        .check(&scene)
        .expect(1, &["the answer is larger than"]);

    forge.script(Mode::Always(200, "<html>Sign in</html>".into()));
    setup.check(&scene).expect(1, &["check `type` and `url`"]);
    setup.serve(&scene).until_logged("check `type` and `url`");
}
