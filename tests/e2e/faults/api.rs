//! An API server that dies, refuses, hangs or forgets.

use super::{
    all_watches_work, announce, proxied, push, reach, source, sources, waiting, without_flux,
};
use crate::lab::{Bridge, Call, Cluster, Fault, GIT, Proxy, Scene, eventually, pause, run, until};
use serde_json::json;

const SOURCE_WATCH: &str = r#"watch_healthy{kind="GitRepository""#;

#[test]
fn a_push_while_the_api_server_is_dead_lands_when_it_is_back() {
    let mut cluster = Cluster::with_crds();
    let (bridge, namespace) = {
        let scene = Scene::inside(&cluster, "dead");
        source(&scene, "app");
        (scene.bridge(), scene.namespace)
    };
    cluster.kill_apiserver();
    until("the watch to break", || bridge.metric(SOURCE_WATCH) == 0.0);
    announce(&bridge, "app");
    bridge.until_logged("cannot annotate, retrying: cannot reach the API server");
    // An unready bridge would be sent no pushes to keep.
    bridge.admin("/readyz").expect(200, &[]);

    cluster.restart_apiserver();
    let scene = Scene::at(&cluster, &namespace);
    scene.until_asked(GIT, "app");
    source(&scene, "new");
    until("the new source to be seen", || {
        reach(&bridge, "new") == ["new pending"]
    });
    until("the watch to be healthy", || {
        bridge.metric(SOURCE_WATCH) == 1.0
    });
}

#[test]
fn a_patch_that_is_refused_or_hangs_is_retried_until_it_lands() {
    let scene = without_flux("refused");
    source(&scene, "app");
    let (proxy, bridge) = proxied(&scene);
    let mut faults = [
        Fault::Status(429),
        Fault::Status(500),
        Fault::Status(503),
        Fault::Hang,
    ]
    .into_iter();
    proxy.script(move |call| {
        if call.is_patch() {
            faults.next().unwrap_or(Fault::None)
        } else {
            Fault::None
        }
    });

    announce(&bridge, "app");
    bridge.until_logged("annotated, after earlier failures");
    assert!(
        proxy.patches()[4]
            .body
            .contains(&scene.requested(GIT, "app").unwrap())
    );
    assert_eq!(
        bridge.metric(r#"patches_total{kind="GitRepository",result="error""#),
        4.0
    );
}

#[test]
fn a_push_during_an_outage_of_20_s_is_applied_after_it() {
    let scene = Scene::new("outage");
    let repo = scene.app(&["web"]);
    let (proxy, bridge) = proxied(&scene);
    proxy.script(|_| Fault::Status(503));
    proxy.end_watches();

    let reply = bridge.post(push(&scene, &repo, "2").1).expect(202, &[]);
    pause(20_000);
    assert_eq!(bridge.history()[0]["targets"][0]["reason"], "PatchFailed");
    proxy.mend();
    assert_eq!(bridge.outcome(&reply)["outcome"], "applied");
    assert_eq!(scene.value("web"), "2");
    assert!(
        proxy.patches().len() < 30,
        "no backoff: {} patches",
        proxy.patches().len()
    );
}

#[test]
fn a_list_that_hangs_is_given_up_and_made_again() {
    let scene = without_flux("hung-list");
    source(&scene, "app");
    let proxy = Proxy::start(scene.cluster);
    let mut once = Some(Fault::Hang);
    proxy.script(move |call| {
        once.take_if(|_| call.name() == "gitrepositories")
            .unwrap_or(Fault::None)
    });

    let bridge = Bridge::start(&mut scene.serve(&proxy.kubeconfig));
    bridge.until_logged("no answer in 10 s");
    scene.until_asked(GIT, "app");
}

#[test]
fn a_watch_that_is_never_answered_is_given_up_and_what_it_hid_is_caught_up_on() {
    let scene = without_flux("hung-watch");
    let proxy = Proxy::start(scene.cluster);
    let bridge = Bridge::start(&mut scene.serve(&proxy.kubeconfig));
    proxy.script(|call| {
        if call.is_watch() {
            Fault::Hang
        } else {
            Fault::None
        }
    });
    proxy.end_watches();

    source(&scene, "new");
    bridge.until_logged("no answer in 10 s");
    until("the watches to count as broken", || {
        bridge.metric(SOURCE_WATCH) == 0.0
    });
    proxy.mend();
    scene.until_asked(GIT, "new");
    until("the watches to be healthy", || all_watches_work(&bridge));
}

#[test]
fn a_watch_that_falls_silent_is_given_up_and_what_it_hid_is_caught_up_on() {
    let scene = without_flux("silent-watch");
    let proxy = Proxy::start(scene.cluster);
    let mut once = Some(Fault::Silent);
    proxy.script(move |call| {
        once.take_if(|_| call.is_watch() && call.name() == "gitrepositories")
            .unwrap_or(Fault::None)
    });
    let bridge = Bridge::start(&mut scene.serve(&proxy.kubeconfig));

    source(&scene, "new");
    scene.until_asked(GIT, "new");
    assert_eq!(
        bridge
            .process
            .log()
            .matches("a watch has fallen silent")
            .count(),
        1,
        "the quiet one is just renewed"
    );
}

#[test]
fn after_an_expired_watch_a_removed_source_is_gone_and_an_added_one_is_caught_up_on() {
    let scene = without_flux("expired");
    source(&scene, "kept");
    source(&scene, "removed");
    let proxy = Proxy::start(scene.cluster);
    let bridge = Bridge::start(&mut scene.serve(&proxy.kubeconfig));
    scene.until_asked(GIT, "removed");
    let calls = proxy.calls().len();
    proxy.script(|call| {
        if call.is_watch() {
            Fault::Expired
        } else {
            Fault::Hold
        }
    });
    proxy.end_watches();
    until("the relist", || {
        proxy.calls()[calls..]
            .iter()
            .any(|c| c.name() == "gitrepositories" && !c.is_watch())
    });

    scene.cluster.delete(GIT, &scene.namespace, "removed");
    source(&scene, "added");
    bridge
        .post(json!({"repository": "added"}))
        .expect(200, &["ignored"]);
    proxy.mend();

    scene.until_asked(GIT, "added");
    assert_eq!(reach(&bridge, "added"), ["added pending"]);
    assert_eq!(reach(&bridge, "kept"), ["kept pending"]);
    assert_eq!(reach(&bridge, "removed"), [""; 0]);
    assert!(
        !bridge.process.log().contains("answers 410"),
        "an expired watch is no error"
    );
}

/// Has the watch on sources expire, and gives the calls that follow these faults. That must show
/// as a broken watch, with this text, until the proxy is mended.
fn expect_a_broken_watch(name: &str, text: &str, fault: fn(&Call) -> Fault) {
    let scene = without_flux(name);
    // More than one page.
    sources(&scene, "app", 51);
    let (proxy, bridge) = proxied(&scene);
    let before = proxy.calls().len();
    let is_of_sources = |call: &Call| call.name() == "gitrepositories";
    let mut expiry = Some(Fault::Expired);
    proxy.script(move |call| {
        if is_of_sources(call) {
            expiry.take().unwrap_or_else(|| fault(call))
        } else {
            Fault::None
        }
    });
    proxy.end_watches();

    bridge.until_logged(text);
    assert_eq!(bridge.metric(SOURCE_WATCH), 0.0);
    bridge.admin("/").expect(200, &[text]);
    let lists = eventually("the third list", || {
        let mut calls = proxy.calls().split_off(before);
        calls.retain(|it| is_of_sources(it) && !it.is_watch() && !is_of_a_later_page(it));
        (calls.len() >= 3).then_some(calls)
    });
    let pause = lists[2].time - lists[1].time;
    assert!(pause.as_millis() >= 500, "no backoff: {pause:?}");
    assert_eq!(bridge.process.log().matches(text).count(), 1);

    proxy.mend();
    until("the watches to be healthy", || all_watches_work(&bridge));
}

fn is_of_a_later_page(call: &Call) -> bool {
    call.path.contains("continue=")
}

#[test]
fn a_list_whose_second_page_keeps_expiring_is_a_broken_watch() {
    expect_a_broken_watch("expiring-page", "answers 410 to list", |call| {
        if is_of_a_later_page(call) {
            Fault::Status(410)
        } else {
            Fault::None
        }
    });
}

#[test]
fn a_list_that_repeats_its_pages_is_a_broken_watch() {
    expect_a_broken_watch("endless-list", "a list repeats its pages", |_| {
        Fault::Body(json!({"metadata": {"continue": "again"}, "items": []}).to_string())
    });
}

#[test]
fn a_watch_that_expires_after_every_list_is_a_broken_watch() {
    expect_a_broken_watch("expiring-watch", "answers 410 to watch", |call| {
        if call.is_watch() {
            Fault::Expired
        } else {
            Fault::None
        }
    });
}

#[test]
fn a_watch_whose_event_does_not_end_is_a_broken_watch() {
    expect_a_broken_watch("endless-event", "an event of over 4 MiB", |call| {
        if call.is_watch() {
            Fault::Body(" ".repeat(5 << 20))
        } else {
            Fault::None
        }
    });
}

#[test]
fn a_watch_that_ends_is_resumed_without_a_list() {
    let scene = without_flux("resumed");
    let (proxy, bridge) = proxied(&scene);
    for name in ["first", "second"] {
        source(&scene, name);
        until("the new source to be seen", || {
            !reach(&bridge, name).is_empty()
        });
        proxy.end_watches();
    }
    for plural in ["gitrepositories", "kustomizations", "helmcharts"] {
        let calls = proxy.calls();
        let lists = calls
            .iter()
            .filter(|call| !call.is_watch() && call.name() == plural);
        assert_eq!(lists.count(), 1, "lists of {plural}");
    }
}

#[test]
fn a_plain_text_429_is_honoured_by_patches_and_watches() {
    let scene = without_flux("busy");
    source(&scene, "app");
    let (proxy, bridge) = proxied(&scene);
    let is_ours = |call: &Call| call.path.contains("/gitrepositories");
    let before = proxy.calls().len();
    let mut refused = [false; 2];
    proxy.script(move |call| {
        if is_ours(call) && !std::mem::replace(&mut refused[usize::from(call.is_patch())], true) {
            return Fault::Busy(3);
        }
        Fault::None
    });
    proxy.end_watches();
    announce(&bridge, "app");
    scene.until_asked(GIT, "app");

    for is_patch in [true, false] {
        let times = eventually("the second try", || {
            let calls = proxy.calls().split_off(before);
            let tries = calls
                .iter()
                .filter(|call| is_ours(call) && call.is_patch() == is_patch);
            Some(Vec::from_iter(tries.map(|call| call.time))).filter(|times| times.len() >= 2)
        });
        assert!((times[1] - times[0]).as_secs() >= 3, "patch: {is_patch}");
    }
}

#[test]
fn an_admission_policys_refusal_is_told_in_its_own_words() {
    let scene = without_flux("frozen");
    source(&scene, "app");
    let name = &scene.namespace;
    let policy = format!(
        "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}
    resourceRules:
      - {{apiGroups: ['*'], apiVersions: ['*'], operations: [UPDATE], resources: [gitrepositories]}}
  validations:
    - {{expression: 'false', reason: Forbidden, message: sources cannot be changed in the freeze}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {name}}}
spec: {{policyName: {name}, validationActions: [Deny]}}
"
    );
    scene.cluster.apply_yaml(&policy).ok();
    until("the policy to be in force", || {
        let label = [
            "-n",
            name,
            "label",
            "--dry-run=server",
            "gitrepository",
            "app",
            "a=b",
        ];
        run(scene.cluster.kubectl().args(label)).code != 0
    });
    let reply = scene.bridge().post(waiting(json!({"repository": "app"})));
    let reply = reply.expect(422, &["sources cannot be changed in the freeze"]);
    assert!(!reply.body.contains("missing permission"));
}
