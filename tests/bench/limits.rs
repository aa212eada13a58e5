//! fluxhook's memory with every cap on requests reached at once, while good pushes go on.

use crate::{
    burden::{WRONG_KEY, fill_waiters, heavy, most_refs, stall},
    caps,
    fleet::Fleet,
    lab::{Bridge, KEY, is_answered, pause, send_to},
    load,
    notice::{self, Hook},
    serve, size,
    table::{Row, Target, Who},
    usage::mebibytes,
};

use std::{
    net::SocketAddr,
    thread,
    time::{Duration, Instant},
};

/// Senders of the largest body, half of them with the key.
const LARGE: usize = 6;
const FORGERS: usize = 2;
/// The rest, so that each good push finds every connection taken.
const HOLDERS: usize = caps::CONNECTIONS - caps::WAITERS - LARGE - FORGERS + 2;

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    // The chart's default and its memory limit.
    let mut all = rows(fleet, caps::BODY, Target::AtMost(48.0), 48.0);
    // The same for the overlay that replaces fluxcd-reconciler.
    all.extend(rows(fleet, 1 << 20, Target::None, 24.0));
    all
}

fn rows(fleet: &Fleet, max_body: usize, peak: Target, memory_limit: f64) -> Vec<Row> {
    let rounds: Vec<Round> = (0..size(3, 1)).map(|_| round(fleet, max_body)).collect();
    let row = |work: &str, unit, target, figure: fn(&Round) -> f64| {
        Row::new(work, unit, target).with_ours(rounds.iter().map(figure))
    };
    let count = fleet.apps.len();
    let work = format!(
        "every limit at once, bodies of {} MiB, {count} sources and {count} Kustomizations: \
         peak resident memory",
        max_body >> 20
    );
    vec![
        row(&work, "MiB", peak, |round| round.peak),
        row(
            "… the part that the kernel cannot reclaim (RssAnon), sampled",
            "MiB",
            Target::AtMost(memory_limit),
            |round| round.anonymous,
        ),
        row(
            "… good pushes sent meanwhile",
            "pushes",
            Target::None,
            |round| round.good_statuses.len() as f64,
        ),
        row(
            "… good pushes not accepted",
            "pushes",
            Target::AtMost(0.0),
            |round| {
                let statuses = round.good_statuses.iter();
                statuses.filter(|status| **status != 202).count() as f64
            },
        ),
        row(
            "… signed bodies of the largest size accepted meanwhile",
            "bodies",
            Target::None,
            |round| round.uploaded as f64,
        ),
    ]
}

struct Round {
    peak: f64,
    anonymous: f64,
    good_statuses: Vec<u16>,
    uploaded: usize,
}

fn round(fleet: &Fleet, max_body: usize) -> Round {
    let flags = ["--no-catch-up".to_owned(), format!("--max-body={max_body}")];
    let bridge = Bridge::start(serve(Who::Fluxhook, &fleet.cluster.kubeconfig).args(flags));
    let hook = Hook::of(&bridge);
    let push = |index: usize| notice::push(&fleet.apps[index % fleet.apps.len()].repository, index);
    // Fills the followed pushes, the history, and what is remembered for each source.
    load::notices(&hook, &fleet.apps);

    let large = [KEY, WRONG_KEY].map(|key| heavy(key, most_refs(push(0), max_body), max_body));
    let forged = heavy(WRONG_KEY, push(0), caps::SMALL_BODY);
    let slow_body = &forged[..forged.len() - 1];
    let slow_headers = &forged[..forged.len() - caps::SMALL_BODY - 2];
    let address = SocketAddr::from(([127, 0, 0, 1], bridge.port));
    let waiters = fill_waiters(address, push);

    // Long enough for slow clients to be timed out and come back.
    let length = size(caps::BODY_TIME.as_secs() + 2, 4);
    let clients = Clients {
        address,
        end: Instant::now() + Duration::from_secs(length),
    };
    let round = thread::scope(|scope| {
        // Slow bodies hold the most.
        let unfinished = [slow_body, slow_body, slow_headers];
        for bytes in unfinished.into_iter().cycle().take(HOLDERS) {
            scope.spawn(move || clients.hold(bytes));
        }
        for _ in 0..FORGERS {
            scope.spawn(|| clients.forge(&forged));
        }
        let mut uploads = Vec::new();
        for request in large.iter().cycle().take(LARGE) {
            uploads.push(scope.spawn(move || clients.upload(request)));
        }
        let good = scope.spawn(|| clients.push(|index| hook.signed(push(index))));

        let mut anonymous: f64 = 0.0;
        while clients.go_on() {
            pause(2);
            anonymous = anonymous.max(mebibytes(&bridge.process, "RssAnon"));
        }
        Round {
            anonymous,
            good_statuses: good.join().unwrap(),
            uploaded: uploads.into_iter().map(|it| it.join().unwrap()).sum(),
            peak: mebibytes(&bridge.process, "VmHWM"),
        }
    });
    let all_stayed = !waiters.iter().any(is_answered);
    assert!(all_stayed, "a waiter did not stay to the end");
    assert!(round.uploaded > 0, "no large body was accepted");
    round
}

/// What each kind of client does, over and over until the end.
#[derive(Clone, Copy)]
struct Clients {
    address: SocketAddr,
    end: Instant,
}

impl Clients {
    fn go_on(self) -> bool {
        Instant::now() < self.end
    }

    /// 0 if no reply came.
    fn status(self, request: &[u8]) -> u16 {
        send_to(self.address, request).map_or(0, |reply| reply.status)
    }

    fn hold(self, bytes: &[u8]) {
        while self.go_on() {
            stall(self.address, bytes, self.end);
        }
    }

    fn forge(self, request: &[u8]) {
        while self.go_on() {
            self.status(request);
            pause(5);
        }
    }

    /// Returns how often the request was accepted.
    fn upload(self, request: &[u8]) -> usize {
        let mut accepted = 0;
        while self.go_on() {
            if self.status(request) == 202 {
                accepted += 1;
            }
        }
        accepted
    }

    /// Returns the status of each push.
    fn push(self, request: impl Fn(usize) -> Vec<u8>) -> Vec<u16> {
        let mut statuses = Vec::new();
        while self.go_on() {
            pause(50);
            statuses.push(self.status(&request(statuses.len())));
        }
        statuses
    }
}
