//! The jobs of docs/ci.md, each in a checkout such as its runner makes.

use crate::lab::*;
use serde_json::Value;
use std::{collections::BTreeMap, process::Command};

type Variables = BTreeMap<String, String>;

/// One script of a job, and the variables that the job gives it.
struct Step {
    script: String,
    variables: Variables,
}

#[test]
fn the_github_job_passes_for_a_good_commit_and_fails_for_a_broken_one() {
    let runner = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_REF", "refs/heads/main"),
    ];
    try_job(".github/workflows", actions_steps, "GITHUB_SHA", &runner);
}

#[test]
fn the_gitea_job_passes_for_a_good_commit_and_fails_for_a_broken_one() {
    let runner = [("GITEA_ACTIONS", "true"), ("GITHUB_REF", "refs/heads/main")];
    try_job(".gitea/workflows", actions_steps, "GITHUB_SHA", &runner);
}

#[test]
fn the_gitlab_job_passes_for_a_good_commit_and_fails_for_a_broken_one() {
    let runner = [("GITLAB_CI", "true"), ("CI_COMMIT_BRANCH", "main")];
    try_job(".gitlab-ci.yml", gitlab_steps, "CI_COMMIT_SHA", &runner);
}

/// A step sees only the settings that its `env` names.
fn actions_steps(file: &Value, settings: &Variables) -> Vec<Step> {
    let expand = |expression: &Value| {
        let expression = expression.as_str().unwrap();
        let (_, name) = expression
            .trim_end_matches([' ', '}'])
            .split_once('.')
            .unwrap();
        settings[name].clone()
    };
    let mut steps = Vec::new();
    for step in file["jobs"]["deploy"]["steps"].as_array().unwrap() {
        if let Some(script) = step["run"].as_str() {
            let env = step["env"].as_object().unwrap().iter();
            steps.push(Step {
                script: script.to_owned(),
                variables: env
                    .map(|(name, value)| (name.clone(), expand(value)))
                    .collect(),
            });
        }
    }
    steps
}

fn gitlab_steps(file: &Value, settings: &Variables) -> Vec<Step> {
    let step = |script: &Value| Step {
        script: script.as_str().unwrap().to_owned(),
        variables: settings.clone(),
    };
    file["deploy"]["script"]
        .as_array()
        .unwrap()
        .iter()
        .map(step)
        .collect()
}

fn try_job(
    path: &str,
    steps: fn(&Value, &Variables) -> Vec<Step>,
    commit_variable: &str,
    runner: &[(&str, &str)],
) {
    let scene = Scene::new("ci");
    let repo = scene.deploy(scene.git.create("team/app"), &["web"]);
    let bridge = scene.bridge();
    let settings = [
        ("FLUXHOOK_URL", bridge.url()),
        ("FLUXHOOK_SECRET", KEY.to_owned()),
        (
            "FLUXHOOK_DOWNLOAD",
            format!("file://{}", env!("CARGO_BIN_EXE_fluxhook")),
        ),
    ];
    let settings = Variables::from(settings.map(|(name, value)| (name.to_owned(), value)));
    let steps = steps(
        &serde_saphyr::from_str(&sample("ci.md", "yaml", path)).unwrap(),
        &settings,
    );

    let run_job = |commit: &str| {
        repo.push(&[]);
        let checkout = runners_checkout(&repo);
        let temporary = Scratch::new();
        let mut output = None;
        for Step { script, variables } in &steps {
            if let Some(earlier) = output {
                Ran::ok(earlier);
            }
            let script = script.replace("/tmp", temporary.to_str().unwrap());
            output = Some(run(Command::new("sh")
                .args(["-ec", &script])
                .current_dir(&*checkout.dir)
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap())
                .env(commit_variable, commit)
                .envs(runner.iter().copied())
                .envs(variables)));
        }
        output.unwrap()
    };
    let commit = scene.change(&repo, &["web"], "2");
    run_job(&commit).expect(0, &[&format!("team/app applied main@{}", &commit[..7])]);
    assert_eq!(scene.value("web"), "2");
    let history = bridge.history();
    let notice = history.iter().find(|entry| entry["format"] == "plain");
    assert_eq!(notice.unwrap()["ref"], "refs/heads/main");
    assert!(!bridge.admin("/api/pushes").body.contains("job-token"));

    run_job(&repo.break_folder("web")).expect(1, &["MalformedYAMLError"]);
}

/// It has a token in its remote's URL.
fn runners_checkout(repo: &Repo) -> Repo {
    Repo::shallow_clone(&repo.name, &repo.url.replace("://", "://runner:job-token@"))
}
