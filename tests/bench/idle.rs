//! What each contender asks of the API server while nobody pushes, each through a proxy of its own.

use crate::{
    builds,
    fleet::Fleet,
    floor,
    lab::{Call, Cluster, GIT, KUSTOMIZATION, Proxy, RUNTIME, pause},
    notice::{self, Connection},
    progress,
    receiver::Receiver,
    size, sleep_until,
    table::{Row, Target, Who},
};
use std::time::{Duration, Instant};

/// Of ArtifactGenerator and ResourceSet, which are no part of a default Flux, nor of the benchmark's.
const ABSENT_GROUPS: [&str; 2] = ["source.extensions.fluxcd.io", "fluxcd.controlplane.io"];

/// Why a call is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    WatchRenewal,
    LookForAbsentKind,
    Other,
}

impl Purpose {
    pub fn of(call: &Call) -> Self {
        if ABSENT_GROUPS.iter().any(|group| call.path.contains(group)) {
            Self::LookForAbsentKind
        } else if call.is_watch() {
            Self::WatchRenewal
        } else {
            Self::Other
        }
    }
}

pub fn measure() -> Vec<Row> {
    let fleet = Fleet::apps(size(100, 10));
    fleet.cluster.install_crds(&Cluster::helm_crd());
    let app = &fleet.apps[0];
    let ours = Proxy::start(&fleet.cluster);
    let polling = Proxy::start(&fleet.cluster);
    let theirs = Proxy::start(&fleet.cluster);
    let mut proxies = vec![(Who::Fluxhook, &ours), (Who::Polling, &polling)];

    let mut bridge = builds::bridge(Who::Fluxhook, &ours.kubeconfig, &[]);
    let poller = RUNTIME.block_on(client_through(&polling));
    let receiver = Receiver::start_with(&fleet.cluster, &theirs.kubeconfig);
    if let Some(receiver) = &receiver {
        // It watches the sources only from its first notice on.
        let hook = receiver.hook(&app.namespace, &app.name);
        Connection::warm(&hook).post(&hook.signed(notice::push(&app.repository, 0)));
        proxies.push((Who::Receiver, &theirs));
    }
    // Watches open a moment after their lists.
    pause(2000);

    let seconds = size(600, 15);
    progress(&format!("in the background: {seconds} idle seconds"));
    let started = Instant::now();
    let end = started + Duration::from_secs(seconds);
    let mut next_poll = started;
    while next_poll < end {
        floor::annotate(&poller, GIT, &app.namespace, &app.name);
        floor::annotate(&poller, KUSTOMIZATION, &app.namespace, &app.name);
        next_poll += floor::polling_period();
        sleep_until(next_poll);
    }
    let ended = bridge.process.ended();
    assert_eq!(ended, None, "fluxhook was quiet because it had ended");

    let row = |work: &str, target, purpose| {
        let counts =
            |call: &&Call| (started..end).contains(&call.time) && Purpose::of(call) == purpose;
        let mut row = Row::new(work, "requests", target);
        for (who, proxy) in &proxies {
            row[*who].push(proxy.calls().iter().filter(counts).count() as f64);
        }
        row
    };
    let work = format!("API requests in {seconds} idle seconds: watch renewals");
    let looks = "… looks for ArtifactGenerator and ResourceSet, which are not installed";
    let others = "… all others; one repository is polled";
    vec![
        row(&work, Target::None, Purpose::WatchRenewal),
        row(looks, Target::None, Purpose::LookForAbsentKind),
        row(others, Target::AtMost(0.0), Purpose::Other),
    ]
}

async fn client_through(proxy: &Proxy) -> kube::Client {
    let file = kube::config::Kubeconfig::read_from(&proxy.kubeconfig).unwrap();
    let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await;
    let mut config = config.unwrap();
    config.proxy_url = None;
    kube::Client::try_from(config).unwrap()
}
