//! No status stays pending or wrong, and finding that out costs the forge little.

use super::{stand_in::*, *};

/// Adds sources of the repositories `team/copy-0` and so on, which have the commits of `team/app`.
fn add_copies(scene: &Scene, repo: &Repo, count: usize) {
    let names = Vec::from_iter((0..count).map(|number| format!("copy-{number}")));
    for name in &names {
        let link = scene.git.bare(&format!("team/{name}"));
        std::os::unix::fs::symlink(scene.git.bare("team/app"), link).unwrap();
        scene.source(
            name,
            &repo.url.replace("/app.", &format!("/{name}.")),
            json!({}),
        );
    }
    for name in &names {
        scene.until_fetched(name, &repo.head());
    }
}

fn until_idle(bridge: &Bridge) {
    until("the queue to be empty", || {
        bridge.metric("forge_queue_depth") == 0.0
    });
}

#[test]
fn a_start_costs_a_quiet_repository_two_calls_and_a_restart_one() {
    let scene = Scene::new("quiet");
    let (forge, repo) = StandIn::start(&scene);
    for value in ["2", "3", "4", "5"] {
        scene.change(&repo, &["web"], value);
    }
    repo.push(&[]);
    add_copies(&scene, &repo, 9);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    let mut bridge = setup.serve(&scene);
    until("each repository's status", || {
        forge.state().writes.len() == 10
    });
    until_idle(&bridge);
    assert_eq!(forge.state().calls.len(), 20);

    forge.script(Mode::Up);
    bridge.restart();
    until("each repository to be read", || {
        forge.state().calls.len() >= 10
    });
    until_idle(&bridge);
    assert_eq!(forge.state().calls.len(), 10);
}

#[test]
fn repositories_for_which_the_forge_hangs_or_answers_504_hold_up_no_other() {
    let scene = Scene::new("one-repository");
    let (forge, repo) = StandIn::start(&scene);
    add_copies(&scene, &repo, 10);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    forge.script(Mode::Only("copy-".into(), Box::new(Mode::Slow)));
    let bridge = setup.serve(&scene);
    let commit = push_value(&scene, &repo, &bridge, "2");
    forge.until_state(&commit, "success");
    assert_eq!(bridge.metric("forge_healthy"), 1.0, "no call has ended yet");

    let gateway = Box::new(Mode::Always(504, String::new()));
    forge.script(Mode::Only("copy-".into(), gateway));
    bridge.until_logged("504 Gateway Timeout");
    let commit = push_value(&scene, &repo, &bridge, "3");
    forge.until_state(&commit, "success");
    assert_eq!(bridge.metric("forge_healthy"), 0.0);
}

#[test]
fn a_commit_that_the_forge_refused_while_later_ones_got_verdicts_is_closed_after_a_restart() {
    let scene = Scene::new("refused-commit");
    let (forge, repo) = StandIn::start(&scene);
    let gate = Gate::of(&scene, "web");
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    let mut bridge = setup.serve(&scene);

    gate.close();
    let refused = push_value(&scene, &repo, &bridge, "2");
    forge.until_state(&refused, "pending");
    let refusal = Box::new(Mode::Always(403, String::new()));
    forge.script(Mode::Only(refused.clone(), refusal));
    gate.open();
    bridge.until_logged("403 Forbidden");
    for value in ["3", "4"] {
        let later = push_value(&scene, &repo, &bridge, value);
        forge.until_state(&later, "success");
    }

    bridge.process.kill();
    assert_eq!(forge.states(&refused), ["pending"]);
    forge.script(Mode::Up);
    bridge.restart();
    forge
        .until_state(&refused, "success")
        .assert_says("applied");
    until("the record to let go of it", || {
        !scene.get(GIT, "app").to_string().contains("unsent")
    });
}

#[test]
fn a_failure_that_the_forge_was_too_down_to_take_is_red_after_a_repair_and_a_restart() {
    let scene = Scene::new("unsent-failure");
    let (forge, repo) = StandIn::start(&scene);
    let setup = Setup::new("gitlab", &forge.url(), TOKEN);
    forge.script(Mode::Always(503, String::new()));
    let mut bridge = setup.serve(&scene);

    let broken = repo.break_folder("web");
    announce(&repo, &bridge);
    bridge.until_logged("outcome=\"failed\"");
    let repair = push_value(&scene, &repo, &bridge, "2");
    scene.until_applied("web", &repair);
    until(
        "the record to have no entry but to list the failure",
        || {
            let record = text(&scene.get(GIT, "app")["metadata"]["annotations"]["fluxhook/record"]);
            record.contains(r#""failed":true"#) && !record.contains("entries")
        },
    );

    bridge.process.kill();
    forge.script(Mode::Up);
    bridge.restart();
    forge.until_state(&repair, "success");
    forge.until_state(&broken, "failed");
    assert_eq!(forge.states(&broken), ["failed"]);
}

#[test]
fn a_write_that_got_no_answer_and_takes_effect_after_the_verdict_is_put_right() {
    let scene = Scene::new("late-write");
    let (forge, repo) = StandIn::start(&scene);
    let gate = Gate::of(&scene, "web");
    let setup = Setup::new("github", &forge.url(), TOKEN);
    let bridge = setup.serve(&scene);
    forge.until_state(&repo.head(), "success");

    gate.close();
    forge.script(Mode::KeepsWrite);
    let commit = push_value(&scene, &repo, &bridge, "2");
    bridge.until_logged("504 Gateway Timeout");
    gate.open();
    forge.until_state(&commit, "success");
    forge.land_kept_write();
    forge.until_state(&commit, "success");
    let states = forge.states(&commit);
    assert_eq!(
        states[states.len() - 3..],
        ["success", "pending", "success"]
    );
}
