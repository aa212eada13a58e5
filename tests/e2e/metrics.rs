//! `/metrics`, after real pushes and refusals.

use crate::lab::{Bridge, KEY, Ran, Scene, Scratch, request, tool, until};
use serde_json::json;
use std::collections::BTreeSet;

#[track_caller]
fn expect(bridge: &Bridge, series: &[(&str, u32)]) {
    for (name, value) in series {
        assert_eq!(bridge.metric(name), f64::from(*value), "{name}");
    }
}

/// Each series' name and labels.
fn series(bridge: &Bridge) -> BTreeSet<String> {
    let page = bridge.admin("/metrics").body;
    page.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap().0.into())
        .collect()
}

#[test]
fn an_applied_and_a_failed_push_are_counted_and_timed() {
    let scene = Scene::new("metrics");
    let repo = scene.app(&["web"]);
    let bridge = scene.bridge();
    expect(
        &bridge,
        &[
            ("key_last_used_timestamp_seconds", 0),
            ("patches_total", 0),
            ("outcomes_total", 0),
        ],
    );
    let started = chrono::Utc::now().timestamp() as f64;
    let push = |commit: String| {
        repo.push(&[]);
        bridge.post(json!({"repository": "app", "commit": commit, "wait": "80s"}))
    };
    push(scene.change(&repo, &["web"], "2")).expect(200, &["applied"]);
    push(repo.break_folder("web")).expect(422, &["failed"]);

    until("the bridge to be idle", || {
        ["open_pushes", "queue_depth", "waiters"].map(|name| bridge.metric(name)) == [0.0; 3]
    });
    expect(
        &bridge,
        &[
            (r#"requests_total{result="accepted",sender="default"}"#, 2),
            ("requests_total", 2),
            (r#"outcomes_total{outcome="applied"}"#, 1),
            (r#"outcomes_total{outcome="failed"}"#, 1),
            ("outcomes_total", 2),
            ("push_to_fetched_seconds_count", 2),
            ("push_to_applied_seconds_count", 1),
            (
                r#"patches_total{kind="GitRepository",result="forbidden"}"#,
                0,
            ),
            (r#"watch_healthy{kind="GitRepository"}"#, 1),
            (r#"watch_healthy{kind="Kustomization"}"#, 1),
            (r#"kind_followed{kind="HelmChart"}"#, 1),
            (r#"kind_followed{kind="ArtifactGenerator"}"#, 0),
            ("config_healthy", 2),
        ],
    );
    assert!(bridge.metric(r#"patches_total{kind="GitRepository",result="ok"}"#) >= 2.0);
    assert!(bridge.metric("push_to_applied_seconds_sum") > 0.0);
    assert!(bridge.metric(r#"key_last_used_timestamp_seconds{key="#) >= started);
    Ran::with_input(
        tool("promtool").args(["check", "metrics"]),
        &bridge.admin("/metrics").body,
    )
    .ok();
}

#[test]
fn pushes_within_the_debounce_show_as_merged_and_queued() {
    let scene = Scene::new("metrics");
    scene.app(&[]);
    let bridge = scene.bridge_with("debounce: 5m");
    let post = || bridge.post(json!({"repository": "app"})).expect(202, &[]);
    bridge.outcome(&post());
    for _ in 0..3 {
        post();
    }
    let landed = r#"patches_total{kind="GitRepository",result="ok"}"#;
    until("the first patch to be counted", || {
        bridge.metric(landed) > 0.0
    });
    expect(
        &bridge,
        &[(landed, 1), ("merged_pushes_total", 2), ("queue_depth", 1)],
    );
}

#[test]
fn a_bad_config_shows_until_it_is_mended() {
    let scene = Scene::new("metrics");
    let bridge = scene.bridge_with("{}");
    for (config, healthy) in [("debounse: 1s", 0.0), ("debounce: 2s", 1.0)] {
        scene.git.dir.write("config.yaml", config);
        until("the reload", || {
            bridge.metric(r#"config_healthy{part="config"}"#) == healthy
        });
        expect(&bridge, &[(r#"config_healthy{part="keys"}"#, 1)]);
    }
}

#[test]
fn requests_are_counted_by_sender_and_result_and_none_makes_a_label() {
    let scene = Scene::new("metrics");
    scene.app(&[]);
    let config = scene.git.dir.write(
        "config.yaml",
        "senders: {default: {repositories: [app, unknown]}}",
    );
    let bridge = Bridge::start(
        scene
            .bridge_command()
            .args(["--max-body=1KiB", "--legacy-routes", "--config"])
            .arg(config),
    );
    let before = series(&bridge);
    let notice = |key, notice: &str| Bridge::signed(key, notice.as_bytes());
    let requests = [
        (
            "default",
            "dry-run",
            200,
            notice(KEY, r#"{"repository": "app", "dryRun": true}"#),
        ),
        (
            "default",
            "ignored",
            200,
            notice(
                KEY,
                r#"{"repository": "unknown", "ref": "made-up", "host": "made.up"}"#,
            ),
        ),
        ("default", "malformed", 400, notice(KEY, "{")),
        (
            "default",
            "forbidden",
            403,
            notice(KEY, r#"{"repository": "made-up"}"#),
        ),
        (
            "none",
            "unauthorized",
            401,
            notice("another key", r#"{"repository": "app"}"#),
        ),
        ("none", "too-large", 413, notice(KEY, &" ".repeat(2000))),
        ("none", "not-found", 404, request("GET /made-up", &[], b"")),
        (
            "none",
            "wrong-method",
            405,
            request("DELETE /hook", &[], b""),
        ),
        (
            "none",
            "accepted",
            200,
            request(
                &format!("GET /source/git/{}/app/reconcile", scene.namespace),
                &[],
                b"",
            ),
        ),
    ];
    for (sender, result, status, bytes) in &requests {
        bridge.send(bytes).expect(*status, &[]);
        expect(
            &bridge,
            &[(
                &format!(r#"requests_total{{result="{result}",sender="{sender}"}}"#),
                1,
            )],
        );
    }
    assert_eq!(bridge.metric("requests_total"), requests.len() as f64);
    assert_eq!(Vec::from_iter(series(&bridge).difference(&before)), [""; 0]);
}

#[test]
fn every_metric_and_label_that_the_alerts_name_exists_from_the_start() {
    let scene = Scene::new("metrics");
    // A forge's series exist only while the config names one. No source is on this one.
    let config =
        "statuses: [{host: forge.test, type: gitea, url: 'http://127.0.0.1:1', token: gitea}]";
    let dir = Scratch::new();
    dir.write("tokens/gitea", "a-token");
    let mut serve = scene.bridge_command();
    serve.arg("--config").arg(dir.write("config.yaml", config));
    serve.arg("--tokens-dir").arg(dir.join("tokens"));
    let series = series(&Bridge::start(&mut serve));
    let rules = include_str!("../../charts/fluxhook/alerts/rules.yaml");
    let expressions: Vec<_> = rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("expr: "))
        .collect();
    assert_eq!(expressions.len(), rules.matches("- alert:").count());
    for selector in expressions
        .iter()
        .flat_map(|expression| expression.split("fluxhook_").skip(1))
    {
        let (name, rest) = selector.split_at(selector.find(['{', '[', ')', ' ']).unwrap());
        let named = || {
            series
                .iter()
                .filter(|line| line.split('{').next() == Some(&format!("fluxhook_{name}")))
        };
        assert!(named().count() > 0, "no metric {name}");
        let matchers = rest
            .strip_prefix('{')
            .into_iter()
            .flat_map(|rest| rest.split('}').next().unwrap().split(','));
        for (label, values) in matchers.map(|matcher| matcher.split_once('"').unwrap()) {
            for value in values.trim_end_matches('"').split('|') {
                let pair = format!(r#"{}="{value}""#, label.trim_matches([' ', '=', '!', '~']));
                assert!(
                    named().any(|line| line.contains(&pair)),
                    "no {name} with {pair}"
                );
            }
        }
    }
}
