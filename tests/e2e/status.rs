//! The status page, in a real browser.

use crate::lab::*;
use serde_json::json;
use std::process::Command;

const HOSTILE: &str = "<img src=x onerror=alert(1)>";

/// Opens the page and returns what the browser prints.
fn browse(bridge: &Bridge, args: &[&str]) -> String {
    let program = std::env::var_os("CHROMIUM")
        .map(Into::into)
        .or_else(|| on_path("chromium"));
    let (mut browser, profile) = (
        Command::new(program.expect("chromium is missing: run `make setup`")),
        Scratch::new(),
    );
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        "--hide-scrollbars",
    ]);
    browser
        .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        .arg(format!("--user-data-dir={}", profile.display()));
    // Chromium does not start as root with its sandbox.
    browser.args((run(Command::new("id").arg("-u")).ok() == "0").then_some("--no-sandbox"));
    run(browser
        .args(args)
        .arg(format!("http://127.0.0.1:{}/", bridge.admin_port)))
    .ok()
}

/// With `SCREENSHOTS=DIR`, this also saves the pictures that the docs show.
#[test]
fn the_page_explains_each_request_and_shows_a_senders_text_as_text() {
    let cluster = Cluster::shared();
    cluster.apply("Namespace", "", "apps", json!({}));
    let (scene, keys) = (Scene::at(cluster, "apps"), Scratch::new());
    let repo = scene.app(&["infra", "web"]);
    keys.write("soft-serve", KEY);
    keys.write("installer", "the installer's key");
    let bridge = Bridge::start(
        scene
            .bridge_command()
            .env_remove("FLUXHOOK_SECRET")
            .arg("--keys-dir")
            .arg(&*keys),
    );
    scene.install_hook(&repo, &bridge);
    scene.change(&repo, &["web"], "2");
    repo.push(&["-o", "wait"]);
    repo.push(&["main:experiment"]);
    bridge.post_as("an old key", json!({"repository": "app"}));
    repo.commit(&[(
        "web/map.yaml",
        &config_map("web", "3").replace("value", "log level"),
    )]);
    repo.push(&["-o", "wait"]);
    if let Ok(dir) = std::env::var("SCREENSHOTS") {
        for (name, scheme) in [("light", 1), ("dark", 0)] {
            let scheme = format!("--blink-settings=preferredColorScheme={scheme}");
            browse(
                &bridge,
                &[
                    &format!("--screenshot={dir}/status-{name}.png"),
                    "--window-size=1100,1040",
                    &scheme,
                ],
            );
        }
    }

    bridge.post(json!({"repository": HOSTILE, "ref": HOSTILE}));
    let page = browse(&bridge, &["--dump-dom"]);
    let text: String = page
        .split('<')
        .map(|piece| piece.split_once('>').map_or("", |(_, text)| text))
        .collect();
    for expected in [
        "appliedapp main",
        "GitRepository apps/app follows branch main",
        "failed Kustomization apps/web",
        "a valid config key must",
        "the signature matches no key",
        "GitRepository apps/app (branch main on 127.0.0.1, 2 Kustomizations)",
        "sender installer, not used since the start",
        "sender soft-serve, last used",
        "&lt;img src=x onerror=alert(1)&gt;",
    ] {
        assert!(text.contains(expected), "no {expected:?} in {text}");
    }
    assert!(!page.contains("<img"));
    assert!(!page.contains("<script"));
    assert!(!page.contains("=\"http"));
    assert!(!page.contains(KEY));
    assert!(
        bridge
            .admin("/")
            .headers
            .contains("content-security-policy: default-src 'none'")
    );
}
