//! More work than can be sent at once. The proxy holds patches back, so order and counts do not
//! depend on speed.

use super::{announce, asked, proxied, source, sources, without_flux};
use crate::lab::{Bridge, Call, Fault, GIT, Proxy, until};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// `limits::PATCHES`.
const IN_FLIGHT: usize = 8;

fn hold_patches(proxy: &Proxy) {
    proxy.script(|call| {
        if call.is_patch() {
            Fault::Hold
        } else {
            Fault::None
        }
    });
}

fn until_sent(bridge: &Bridge) {
    until("every request to land", || {
        bridge.metric("queue_depth") == 0.0
    });
}

/// How many patches went out before the first to this object.
fn place(proxy: &Proxy, name: &str) -> usize {
    proxy
        .patches()
        .iter()
        .position(|call| call.name() == name)
        .unwrap()
}

#[test]
fn a_push_while_a_patch_is_in_flight_gets_a_patch_of_its_own() {
    let scene = without_flux("wake-up");
    source(&scene, "app");
    let (proxy, bridge) = proxied(&scene);
    hold_patches(&proxy);
    announce(&bridge, "app");
    until("the first patch", || proxy.patches().len() == 1);
    announce(&bridge, "app");
    proxy.mend();

    until_sent(&bridge);
    let value = scene.requested(GIT, "app").unwrap();
    assert_eq!(
        proxy
            .patches()
            .iter()
            .map(|call| call.body.contains(&value))
            .collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn twenty_pushes_to_100_sources_ask_each_once_or_twice_and_last_after_the_last_push() {
    let scene = without_flux("spike");
    sources(&scene, "app", 100);
    let (proxy, bridge) = proxied(&scene);
    hold_patches(&proxy);
    (0..19).for_each(|_| _ = announce(&bridge, "app"));
    until("the first patches", || proxy.patches().len() >= IN_FLIGHT);
    let last_push = Instant::now();
    announce(&bridge, "app");
    assert_eq!(proxy.patches().len(), IN_FLIGHT);
    proxy.mend();

    until_sent(&bridge);
    let mut by_source: BTreeMap<String, Vec<Call>> = BTreeMap::new();
    proxy
        .patches()
        .into_iter()
        .for_each(|call| by_source.entry(call.name().into()).or_default().push(call));
    assert_eq!(by_source.len(), 100);
    assert_eq!(asked(&scene), 100);
    for calls in by_source.values() {
        assert!(calls.len() <= 2, "{calls:?}");
        assert!(calls.last().unwrap().time > last_push, "{calls:?}");
    }
}

#[test]
fn a_push_to_1500_sources_is_answered_briefly_before_any_is_asked() {
    let scene = without_flux("many");
    sources(&scene, "app", 1500);
    let (proxy, bridge) = proxied(&scene);
    hold_patches(&proxy);
    let reply = announce(&bridge, "app");
    assert_eq!(reply.targets().len(), 100);
    assert_eq!(reply.json["omitted"], 1400);
    assert_eq!(bridge.metric("queue_depth"), 1500.0);
    proxy.mend();

    until_sent(&bridge);
    assert_eq!(asked(&scene), 1500);
}

#[test]
fn a_busy_repository_does_not_starve_another() {
    let scene = without_flux("fair");
    sources(&scene, "busy", 100);
    source(&scene, "quiet");
    let (proxy, bridge) = proxied(&scene);
    hold_patches(&proxy);
    (0..5).for_each(|_| _ = announce(&bridge, "busy"));
    announce(&bridge, "quiet");
    proxy.mend();
    proxy.script(|_| Fault::Delay(Duration::from_millis(200)));

    scene.until_asked(GIT, "quiet");
    assert!(
        place(&proxy, "quiet") < 4 * IN_FLIGHT,
        "it came after {} others",
        place(&proxy, "quiet")
    );
}

#[test]
fn catch_up_is_paced_and_a_real_push_goes_ahead_of_it() {
    let scene = without_flux("behind");
    sources(&scene, "old", 100);
    // Catch-up goes by name, so it would come to this one last.
    source(&scene, "pushed");
    let proxy = Proxy::start(scene.cluster);
    let bridge = Bridge::start(&mut scene.serve(&proxy.kubeconfig));
    scene.until_asked(GIT, "old-0001");

    announce(&bridge, "pushed");
    scene.until_asked(GIT, "pushed");
    assert!(
        place(&proxy, "pushed") < 50,
        "it came after {} others",
        place(&proxy, "pushed")
    );
}
