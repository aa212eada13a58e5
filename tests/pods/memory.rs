//! The memory limits that we ship, with 1,000 sources, 1,000 Kustomizations and every cap reached.

use crate::{
    caps,
    fleet::Fleet,
    installation::Installation,
    node::{Memory, Node},
    strain::Strain,
};
use std::{collections::BTreeMap, sync::LazyLock};

static FLEET: LazyLock<Fleet> = LazyLock::new(|| Fleet::apps(1000));
static NODE: LazyLock<Node> = LazyLock::new(|| Node::join(&FLEET.cluster));

#[test]
fn the_charts_limit_holds() {
    LazyLock::force(&NODE);
    survives_every_cap(&Installation::chart(&FLEET.cluster), caps::BODY, 48.0);
}

#[test]
fn the_fluxcd_reconciler_overlays_limit_holds() {
    LazyLock::force(&NODE);
    survives_every_cap(&Installation::overlay(&FLEET.cluster), 1 << 20, 24.0);
}

fn survives_every_cap(fluxhook: &Installation, max_body: usize, limit: f64) {
    let pod = fluxhook.pod();
    let at_rest = Memory::of(&pod);
    assert_eq!(at_rest.limit, limit);

    let strain = Strain {
        address: fluxhook.port(8080),
        fleet: &FLEET,
        max_body,
    };
    let answers = strain.run();

    // A process that was killed has lost its waiters, even if the kubelet has not noticed yet.
    assert_eq!(
        answers.waiters_left,
        caps::WAITERS,
        "{}",
        fluxhook.describe()
    );
    let container = &fluxhook.pod()["status"]["containerStatuses"][0];
    assert_eq!(container["restartCount"], 0, "{container}");

    let pushes = tally(&answers.pushes);
    let uploads = tally(&answers.uploads);
    println!(
        "\n  peak of {limit} MiB: {:.1} once ready, {:.1} at every cap\
         \n  replies by status: to pushes {pushes:?}, to the largest bodies {uploads:?}",
        at_rest.peak,
        Memory::of(&pod).peak,
    );
    assert!(uploads.contains_key(&202), "no large body was accepted");
    assert_eq!(Vec::from_iter(pushes.into_keys()), [202]);
}

fn tally(statuses: &[u16]) -> BTreeMap<u16, usize> {
    let mut counts = BTreeMap::new();
    for status in statuses {
        *counts.entry(*status).or_default() += 1;
    }
    counts
}
