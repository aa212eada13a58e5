//! Standing in for `fluxcd-reconciler`.

use crate::lab::*;
use serde_json::json;

#[test]
fn its_flags_and_routes_work_with_no_key_and_no_polling() {
    let scene = Scene::new("legacy");
    let repo = scene.app(&["web"]);
    let proxy = Proxy::start(scene.cluster);
    let mut command = fluxhook();
    command.args([
        "--port=0",
        &format!("--kubeconfig={}", proxy.kubeconfig.display()),
        "--legacy-routes",
    ]);
    let bridge = Bridge::start(command.args([
        "--bind=127.0.0.1",
        "--admin-port=0",
        "--namespace",
        &scene.namespace,
    ]));
    let get = |kind, name| {
        bridge.send(&request(
            &format!("GET /{kind}/{}/{name}/reconcile", scene.namespace),
            &[],
            b"",
        ))
    };

    let commit = scene.change(&repo, &["web"], "2");
    repo.push(&[]);
    get("source/git", "app").expect(200, &["\"outcome\":\"handled\""]);
    assert!(scene.revision("app").ends_with(&commit));
    get("kustomization", "web").expect(200, &[]);
    assert_eq!(
        scene.get(KUSTOMIZATION, "web")["status"]["lastHandledReconcileAt"],
        json!(scene.requested(KUSTOMIZATION, "web"))
    );
    get("kustomization", "app").expect(404, &["does not exist"]);
    get("source/git", "%ff%2F").expect(404, &["error"]);
    bridge
        .post(json!({"repository": "app"}))
        .expect(401, &["has no key"]);

    let is_listing =
        |call: &Call| call.method == "GET" && (call.is_watch() || call.path.contains("limit="));
    let others: Vec<String> = proxy
        .calls()
        .iter()
        .filter(|call| !is_listing(call) && !call.writes_record() && call.name() != "events")
        .map(|call| format!("{} {}", call.method, call.name()))
        .collect();
    assert_eq!(others, ["PATCH app", "PATCH web"]);

    proxy.script(|call| {
        if call.is_patch() {
            Fault::Status(403)
        } else {
            Fault::None
        }
    });
    get("source/git", "app").expect(502, &["403"]);
}
