//! The status page, in a real browser, and the history behind it.
//!
//! With `SCREENSHOTS=DIR`, these tests also save the pictures that the docs show.

mod browsing;
mod commits;

use crate::lab::*;
use serde_json::{Value, json};

const HOSTILE: &str = "<img src=x onerror=alert(1)>";
const REFRESH: &str = "data-refresh=";

/// A page as the browser has built it.
struct Page(String);

impl Page {
    fn open(browser: &mut Browser, bridge: &Bridge, path: &str) -> Self {
        browser.open(&bridge.page_url(path));
        Self(browser.html())
    }

    /// A page as it is sent, for less than a browser costs.
    fn get(bridge: &Bridge, path: &str) -> Self {
        Self(bridge.admin(path).expect(200, &[]).body)
    }

    /// Its words, with one space between them.
    fn text(&self) -> String {
        let (_, body) = self.0.split_once("</head>").unwrap();
        let pieces = body.split('<').filter_map(|piece| piece.split_once('>'));
        let words = pieces.flat_map(|(_, text)| text.split_whitespace());
        words.collect::<Vec<_>>().join(" ").replace("/ ", "/")
    }

    #[track_caller]
    fn expect(&self, expected: &[&str]) {
        let text = self.text();
        for words in expected {
            assert!(text.contains(words), "no {words:?} in: {text}");
        }
    }

    fn title(&self) -> &str {
        let (_, rest) = self.0.split_once("<title>").unwrap();
        rest.split_once("</title>").unwrap().0
    }

    /// How far the timeline indents the one object of this kind.
    fn depth_of(&self, kind: &str) -> usize {
        let mut rows = self.0.split("class=\"branch\"").skip(1);
        let row = rows.find(|row| row.contains(kind)).unwrap();
        row.matches("class=\"indent\"").count()
    }
}

fn page_of(reply: &Reply) -> String {
    format!("/pushes/{}", reply.json["id"].as_str().unwrap())
}

fn take_pictures(browser: &mut Browser, bridge: &Bridge, path: &str, name: &str, height: u32) {
    let Ok(dir) = std::env::var("SCREENSHOTS") else {
        return;
    };
    browser.open(&bridge.page_url(path));
    for (scheme, word) in [(Scheme::Dark, "dark"), (Scheme::Light, "light")] {
        browser.set_screen(1100, scheme);
        browser.save_picture(&format!("{dir}/{name}-{word}.png"), height);
    }
}

#[test]
fn the_pages_show_what_is_live_what_fails_and_where_the_time_went() {
    let cluster = Cluster::shared_with_helm();
    cluster.apply("Namespace", "", "apps", json!({}));
    let platform = Platform::on(Scene::at(cluster, "apps"));
    let scene = &platform.scene;
    let shop = platform.put_app("shop");
    platform.deploy();
    let repo = scene.app(&["infra", "web"]);
    let keys = Scratch::new();
    keys.write("git", KEY);
    keys.write("installer", "the installer's key");
    let mut command = scene.bridge_command();
    command.env_remove("FLUXHOOK_SECRET");
    let mut bridge = Bridge::start(command.arg("--keys-dir").arg(&*keys));

    platform.put_chart_source("shop", "2.0.0");
    platform.put(&shop.values(json!({"value": "2"})));
    let release = platform.push_and_wait(&bridge).expect_outcome("applied");
    scene.install_hook(&repo, &bridge);
    repo.push(&["main:experiment"]);
    let delivery = [
        ("X-GitHub-Event", "push"),
        ("X-GitHub-Delivery", "72d3162e"),
    ];
    bridge.send(&request("POST /hook", &delivery, b"{}"));
    repo.commit(&[("web/map.yaml", "data: [\n")]);
    repo.push(&["-o", "wait"]);
    let mut browser = Browser::start();
    take_pictures(&mut browser, &bridge, "/", "status", 965);

    let page = Page::open(&mut browser, &bridge, &page_of(&release));
    page.expect(&["applied config main", "applied HelmRelease apps/shop"]);
    assert_eq!(page.depth_of("GitRepository"), 0);
    assert_eq!(page.depth_of("Kustomization"), 1);
    assert_eq!(page.depth_of("OCIRepository"), 2);
    // It hangs under whichever of those two was done last.
    assert!(page.depth_of("HelmRelease") >= 2);
    assert_eq!(page.0.matches("<rect").count(), 4);
    assert!(!page.0.contains(REFRESH));

    let hostile = bridge.post(json!({"repository": HOSTILE, "ref": HOSTILE}));
    let overview = Page::open(&mut browser, &bridge, "/");
    overview.expect(&[
        "applied config main",
        "GitRepository apps/app follows branch main",
        "delivery 72d3162e",
        "GitRepository apps/app (branch main on 127.0.0.1, 2 Kustomizations)",
        "sender installer , not used since the start",
        "sender git , last used",
    ]);
    for page in [overview, Page::get(&bridge, &page_of(&hostile))] {
        page.expect(&["&lt;img src=x onerror=alert(1)&gt;"]);
        assert!(!page.0.split_once("</head>").unwrap().1.contains("<script"));
        for unwanted in [
            "<img",
            " src=\"",
            "=\"http",
            " style=",
            "/kustomization-",
            KEY,
        ] {
            assert!(!page.0.contains(unwanted), "{unwanted} in {}", page.0);
        }
    }
    let policy = "content-security-policy: default-src 'none'; style-src 'sha256-";
    assert!(bridge.admin("/").headers.contains(policy));

    // A new process has no history, and knows as much about the present.
    bridge.restart();
    Page::get(&bridge, "/").expect(&[
        &format!("live config main@{}", &platform.repo.head()[..7]),
        &format!("failed app main@{} 1 failing", &repo.head()[..7]),
        "Kustomization apps/web",
        "None has reached this replica",
    ]);
    let forgotten = bridge.admin(&page_of(&release));
    forgotten.expect(404, &["another replica", "what is live"]);
}

#[test]
fn the_history_is_filtered_by_repository_and_commit_and_read_by_id() {
    let bridge = Scene::new("status").bridge();
    let post = |repository: &str, digit: &str| {
        let reply = bridge.post(json!({"repository": repository, "commit": digit.repeat(40)}));
        reply.json["id"].as_str().unwrap().to_owned()
    };
    let first = post("team/web", "a");
    let second = post("team/web", "b");
    let third = post("team/api", "b");

    for (query, expected) in [
        ("repository=team/web", vec![&second, &first]),
        ("repository=team%2F*&commit=", vec![&third, &second, &first]),
        ("commit=bbbbbbb", vec![&third, &second]),
        ("repository=team/api&commit=aaaaaaa", vec![]),
    ] {
        let listed = bridge.admin(&format!("/api/pushes?{query}")).json;
        let listed = listed.as_array().unwrap().iter();
        let ids: Vec<&str> = listed.map(|it| it["id"].as_str().unwrap()).collect();
        assert_eq!(ids, expected, "{query}");

        let page = Page::get(&bridge, &format!("/?{query}")).0;
        let links = page.split("href=\"pushes/").skip(1);
        let ids: Vec<&str> = links.map(|it| it.split('"').next().unwrap()).collect();
        assert_eq!(ids, expected, "{query}");
    }
    for list in ["/", "/api/pushes"] {
        let get = |query: &str| bridge.admin(&format!("{list}?{query}"));
        get("repo=web").expect(400, &["unknown parameter", "repo"]);
        get("commit=main").expect(400, &["`commit` must be", "main"]);
    }

    let entry = bridge.admin(&format!("/api/pushes/{third}"));
    assert_eq!(entry.json, bridge.history()[0]);
    for id in ["0", "not-an-id"] {
        let unknown = bridge.admin(&format!("/api/pushes/{id}"));
        unknown.expect(404, &["no push has this id"]);
    }
}

/// Writes a status as a controller would, where none runs.
fn set_status(scene: &Scene, kind: &str, name: &str, ready: Result<(), &str>, mut status: Value) {
    status["observedGeneration"] = 1.into();
    status["conditions"] = json!([{
        "type": "Ready",
        "status": if ready.is_ok() { "True" } else { "False" },
        "reason": if ready.is_ok() { "Succeeded" } else { "BuildFailed" },
        "message": ready.err().unwrap_or("done"),
        "observedGeneration": 1,
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }]);
    let path = format!("{name}/status");
    let patch = json!({"status": status});
    scene.cluster.patch(kind, &scene.namespace, &path, patch);
}

/// Answers the bridge's request to a source.
fn set_fetched(scene: &Scene, name: &str, revision: &str) {
    let request = eventually("the request", || scene.requested(GIT, name));
    let artifact = json!({
        "revision": revision,
        "digest": format!("sha256:{}", "0".repeat(64)),
        "path": "artifact.tar.gz",
        "url": "http://127.0.0.1/artifact.tar.gz",
        "lastUpdateTime": "2026-01-01T00:00:00Z",
    });
    let status = json!({"artifact": artifact, "lastHandledReconcileAt": request});
    set_status(scene, GIT, name, Ok(()), status);
}

#[test]
fn in_a_large_cluster_the_pages_are_cut_but_hide_no_failure() {
    let cluster = Cluster::with_crds();
    let scene = Scene::inside(&cluster, "large");
    let names = (0..60).map(|number| format!("repo-{number:02}"));
    let sources = names.map(|name| {
        let url = format!("https://git.test/{name}.git");
        (name, Scene::source_fields(&url, json!({})))
    });
    cluster.apply_all(GIT, &scene.namespace, sources);
    let names = (0..150).map(|number| format!("app-{number:03}"));
    let apps = names.map(|name| {
        let fields = scene.kustomization_fields(&name, "repo-59", json!({}));
        (name, fields)
    });
    cluster.apply_all(KUSTOMIZATION, &scene.namespace, apps);
    let bridge = scene.bridge();

    let commit = "5b0fbcd".repeat(6)[..40].to_owned();
    let revision = format!("main@sha1:{commit}");
    let push = bridge.post(json!({"repository": "repo-59", "ref": "main", "commit": commit}));
    set_fetched(&scene, "repo-59", &revision);
    let failure = Err("cannot read /tmp/kustomization-1234567/app-149/map.yaml");
    let attempted = json!({"lastAttemptedRevision": revision});
    set_status(&scene, KUSTOMIZATION, "app-149", failure, attempted);
    until("the revision and the failure to show", || {
        let text = Page::get(&bridge, "/").text();
        text.contains("main@5b0fbcd 1 failing")
    });

    let overview = Page::get(&bridge, "/");
    overview.expect(&[
        "Repositories on its way repo-59",
        "app-149 cannot read app-149/map.yaml",
        "And 10 more, which a filter finds. Nothing is failing in those.",
    ]);
    assert!(overview.0.contains(REFRESH));
    assert!(!Page::get(&bridge, "/?refresh=off").0.contains(REFRESH));
    Page::get(&bridge, "/?repository=repo-58").expect(&["Repositories on its way repo-58"]);

    let page = Page::get(&bridge, &page_of(&push));
    page.expect(&["running repo-59 main 5b0fbcd", "And 51 more"]);
    assert!(page.0.contains(REFRESH));
    let page = Page::get(&bridge, "/commits/5b0fbcd");
    page.expect(&[
        "on its way repo-59 main@5b0fbcd",
        "/app-149 BuildFailed: cannot read app-149/map.yaml pending",
        "These lists may be cut",
    ]);
}

const CONTROLS: [char; 3] = ['\x1b', '\u{9b}', '\u{202e}'];

#[test]
fn control_characters_from_flux_reach_no_log_reply_or_page() {
    let message = "red\x1b[31m \u{9b}2J \u{202e}der\nERROR forged";
    for format in ["json", "text"] {
        let scene = crate::faults::without_flux("controls");
        crate::faults::source(&scene, "app");
        let flags = ["--log-format", format];
        let bridge = Bridge::start(scene.bridge_command().args(flags));
        let push = bridge.post(json!({"repository": "app"}));
        let request = eventually("the request", || scene.requested(GIT, "app"));
        let stalled = |name: &str, status: &str| {
            json!({
                "type": name, "status": status, "reason": "URLInvalid", "message": message,
                "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
            })
        };
        let status = json!({"status": {
            "observedGeneration": 1,
            "lastHandledReconcileAt": request,
            "conditions": [stalled("Stalled", "True"), stalled("Ready", "False")],
        }});
        scene
            .cluster
            .patch(GIT, &scene.namespace, "app/status", status);
        assert_eq!(bridge.outcome(&push)["targets"][0]["message"], message);
        bridge.until_logged("forged");
        // And from a sender who has no key.
        bridge.send(&request_for("/forged\u{9b}\u{202e}"));

        let log = bridge.process.log();
        assert!(
            !log.contains(CONTROLS) && !log.contains("\nERROR forged"),
            "{log:?}"
        );
        if format == "json" {
            let mut lines = log
                .lines()
                .map(|it| serde_json::from_str::<Value>(it).unwrap());
            assert!(lines.any(|it| {
                it["detail"]
                    .as_str()
                    .is_some_and(|it| it.ends_with(message))
            }));
        }
        for path in ["/", "/api/pushes", &page_of(&push)] {
            let body = bridge.admin(path).expect(200, &["forged"]).body;
            assert!(!body.contains(CONTROLS), "{path}: {body:?}");
        }
    }
}

fn request_for(path: &str) -> Vec<u8> {
    request(&format!("GET {path}"), &[], b"")
}

#[test]
fn control_characters_in_the_filter_are_spelt_out() {
    let bridge = crate::faults::without_flux("filter").bridge();
    let page = bridge.admin("/?repository=a%1B%C2%9B%E2%80%AEb");
    assert!(!page.body.contains(CONTROLS), "{:?}", page.body);
    page.expect(200, &[r#"value="a\u001b\u009b\u202eb""#]);
}
