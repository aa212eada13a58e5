//! From a push to the last level of a `dependsOn` chain being applied, with the real Flux.
//!
//! A bridge wakes every chain in the namespaces that it watches, whoever announced the push. So no
//! two contenders share a chain, and the bridge watches only its own.

mod levels;

use crate::{
    DEBOUNCE, builds, floor,
    flux::Flux,
    lab::Cluster,
    notice::Hook,
    progress,
    receiver::Receiver,
    size, sleep_until,
    table::{Row, Target, Who},
};
use levels::{Chain, LEVELS, Link};
use std::{
    thread,
    time::{Duration, Instant},
};

/// Between the starts of chains that run side by side, so that their few moments of work do not
/// queue behind each other. No small multiple of it is near 5 s or 30 s.
const STAGGER: Duration = Duration::from_millis(1400);
/// What many clusters set in place of the default, 30 s.
const SHORT_REQUEUE: &str = "--requeue-dependency=5s";

/// The seconds of the contenders that leave `dependsOn` to Flux's own timer.
#[derive(Default)]
struct Unwoken {
    receiver_kustomizations: Vec<f64>,
    receiver_releases: Vec<f64>,
    polling: Vec<f64>,
    /// From each push to the poll that annotated its source, in ms.
    until_polled: Vec<f64>,
}

/// The clusters, and the samples that take minutes.
pub struct Chains {
    default: Flux,
    short_requeue: Flux,
    slow: Unwoken,
}

impl Chains {
    /// Mostly sleeps, so other work may go on beside it.
    pub fn start() -> Self {
        let default = Flux::start(&[]);
        let short_requeue = Flux::start(&[SHORT_REQUEUE]);
        let slow = unwoken(&default.cluster, size(5, 1));
        Self {
            default,
            short_requeue,
            slow,
        }
    }

    pub fn until_polled(&self) -> Vec<f64> {
        self.slow.until_polled.clone()
    }

    pub fn measure(self) -> Vec<Row> {
        let mut all = rows(self.default, "default flags", size(9, 1), self.slow);
        // These take seconds, of which other work beside them would be a good part.
        let unwoken = unwoken(&self.short_requeue.cluster, 0);
        let flags = format!("`{SHORT_REQUEUE}`");
        all.extend(rows(self.short_requeue, &flags, size(5, 1), unwoken));
        all
    }
}

fn rows(flux: Flux, flags: &str, rounds: usize, unwoken: Unwoken) -> Vec<Row> {
    vec![
        woken(&flux.cluster, Link::Kustomization, flags, rounds)
            .with(Who::Receiver, unwoken.receiver_kustomizations)
            .with(Who::Polling, unwoken.polling),
        woken(&flux.cluster, Link::Release, flags, rounds)
            .with(Who::Receiver, unwoken.receiver_releases),
    ]
}

/// fluxhook and the floor take turns.
fn woken(cluster: &Cluster, link: Link, flags: &str, rounds: usize) -> Row {
    let with_chain = |build| {
        let chain = Chain::new(cluster, link, &LEVELS);
        let bridge = builds::bridge(build, &cluster.kubeconfig, &[&chain.scene.namespace]);
        (build, chain, bridge)
    };
    let mut builds = Vec::from_iter(Who::builds(0).into_iter().map(with_chain));
    let scripted = Chain::new(cluster, link, &LEVELS);
    let work = format!(
        "push to applied, `dependsOn` chain of four {}s, real Flux with {flags}",
        link.kind()
    );
    let mut row = Row::new(work, "s", Target::TimesFloor(1.3));
    for round in 0..=rounds {
        // Each starts after the same rest, and any two rests outlast the debounce.
        let mut samples = Vec::new();
        for (build, chain, bridge) in &builds {
            thread::sleep(DEBOUNCE / 2);
            samples.push((*build, chain.by_hook(&Hook::of(bridge))));
        }
        builds.reverse();
        thread::sleep(DEBOUNCE / 2);
        samples.push((Who::Floor, scripted.by_floor()));
        // The first round opens the connections to the API server.
        if round > 0 {
            for (who, seconds) in samples {
                row[who].push(seconds);
            }
        }
    }
    row
}

/// One push each to many chains, side by side. `polls` of them are polled.
fn unwoken(cluster: &Cluster, polls: usize) -> Unwoken {
    let chain = |link| Chain::new(cluster, link, &LEVELS[..size(4, 2)]);
    let polled: Vec<Chain> = (0..polls).map(|_| chain(Link::Kustomization)).collect();
    let receiver = Receiver::start(cluster);
    let mut hooked = Vec::new();
    if let Some(receiver) = &receiver {
        for link in [Link::Kustomization, Link::Release].repeat(size(3, 1)) {
            let chain = chain(link);
            let hook = receiver.hook(&chain.scene.namespace, &chain.repo.name);
            hooked.push((link, chain, hook));
        }
    }

    progress("pushing to the chains that nobody wakes");
    let mut next_start = Instant::now();
    let mut stagger = || {
        sleep_until(next_start);
        next_start += STAGGER;
    };
    let mut unwoken = Unwoken::default();
    thread::scope(|scope| {
        let mut pollers = Vec::new();
        for (index, chain) in polled.iter().enumerate() {
            // Evenly spread over the period, the latest first.
            let phase = 1.0 - (index as f64 + 0.5) / polls as f64;
            stagger();
            pollers.push(
                scope.spawn(move || chain.by_polling(floor::polling_period().mul_f64(phase))),
            );
        }
        let mut announcers = Vec::new();
        for (link, chain, hook) in &hooked {
            stagger();
            announcers.push((link, scope.spawn(|| chain.by_hook(hook))));
        }

        for poller in pollers {
            let polled = poller.join().unwrap();
            unwoken.polling.push(polled.seconds_until_applied);
            unwoken.until_polled.push(polled.millis_until_annotated);
        }
        for (link, announcer) in announcers {
            let seconds = announcer.join().unwrap();
            match link {
                Link::Kustomization => unwoken.receiver_kustomizations.push(seconds),
                Link::Release => unwoken.receiver_releases.push(seconds),
            }
        }
    });
    progress("the chains that nobody wakes are applied");
    unwoken
}
