//! One tenant's calls to the API server hang or fail, and another's do not wait for them.

use super::{announce, proxied, push, source, waiting, without_flux};
use crate::lab::{Call, Fault, GIT, Manifest, Scene, until};
use serde_json::json;

#[test]
fn patches_that_hang_for_ten_sources_hold_up_no_other() {
    let scene = without_flux("hung-patches");
    let names = Vec::from_iter((0..10).map(|number| format!("hung-{number}")));
    names.iter().for_each(|name| source(&scene, name));
    source(&scene, "healthy");
    let (proxy, bridge) = proxied(&scene);
    proxy.script(|call| {
        if call.name().starts_with("hung-") {
            Fault::Hang
        } else {
            Fault::None
        }
    });
    names.iter().for_each(|name| _ = announce(&bridge, name));
    announce(&bridge, "healthy");

    scene.until_asked(GIT, "healthy");
    let log = bridge.process.log();
    assert!(!log.contains("cannot annotate"), "one has ended: {log}");
}

#[test]
fn lists_of_children_that_fail_for_four_kustomizations_hold_up_no_other() {
    let scene = Scene::new("failed-lists");
    let folders = ["broken-1", "broken-2", "broken-3", "broken-4"];
    let troubled = scene.git.create("troubled");
    let first = scene.change(&troubled, &folders, "1");
    troubled.push(&[]);
    scene.source("troubled", &troubled.url, json!({}));
    scene.until_fetched("troubled", &first);
    for folder in folders {
        scene.kustomization(folder, "troubled", json!({}));
        scene.until_applied(folder, &first);
    }
    let healthy = scene.app(&["web"]);
    let library = scene.git.create("library");
    library.commit(&[]);
    library.push(&[]);
    let child = |owner: &str| Manifest::git_source(&format!("of-{owner}"), &library.url);
    let (proxy, bridge) = proxied(&scene);
    let is_troubled = |call: &Call| call.method == "GET" && call.path.contains("broken-");
    proxy.script(move |call| {
        if is_troubled(call) {
            Fault::Status(500)
        } else {
            Fault::None
        }
    });
    for folder in folders {
        troubled.put(folder, &child(folder));
    }
    troubled.commit(&[]);
    troubled.push(&[]);
    announce(&bridge, "troubled");
    until("each list to fail", || {
        let calls = proxy.calls();
        let has_failed = |folder: &&str| {
            calls
                .iter()
                .any(|it| is_troubled(it) && it.path.contains(folder))
        };
        folders.iter().all(has_failed)
    });

    healthy.put("web", &child("web"));
    let (_, notice) = push(&scene, &healthy, "2");
    bridge.post(waiting(notice)).expect_outcome("applied");
    let lists = proxy.calls();
    assert!(lists.iter().any(|call| call.path.contains("name%3Dweb")));
}
