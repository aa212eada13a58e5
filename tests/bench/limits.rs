//! fluxhook's memory with every cap on requests reached at once, while good pushes go on.

use crate::{
    caps,
    fleet::Fleet,
    lab::{Bridge, KEY, Reply, is_answered, pause, request, send, signature, until},
    load, mebibytes,
    notice::{self, Hook},
    size,
    table::{Row, Target, Who},
};
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

const WRONG_KEY: &str = "not the key";
/// Senders of the largest body, half of them with the key.
const LARGE: usize = 6;
const FORGERS: usize = 2;
/// The rest, so that each good push finds every connection taken.
const HOLDERS: usize = caps::CONNECTIONS - caps::WAITERS - LARGE - FORGERS + 2;

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    let count = fleet.apps.len();
    // The chart's default and its memory limit, then the same for the overlay that replaces fluxcd-reconciler.
    let setups = [
        (caps::BODY, 48.0, Target::AtMost(48.0)),
        (1 << 20, 20.0, Target::None),
    ];
    let measure = |(max_body, limit, peak): (usize, f64, Target)| {
        let work = format!(
            "every limit at once, bodies of {} MiB, {count} sources and {count} Kustomizations",
            max_body >> 20
        );
        let mut rows = [
            Row::new(format!("{work}: peak resident memory"), "MiB", peak),
            Row::new(
                "… the part that the kernel cannot reclaim (RssAnon), sampled",
                "MiB",
                Target::AtMost(limit),
            ),
            Row::new("… good pushes sent meanwhile", "pushes", Target::None),
            Row::new("… good pushes not accepted", "pushes", Target::AtMost(0.0)),
            Row::new(
                "… signed bodies of the largest size accepted meanwhile",
                "bodies",
                Target::None,
            ),
        ];
        for _ in 0..size(3, 1) {
            rows.iter_mut()
                .zip(round(fleet, max_body))
                .for_each(|(row, sample)| row[Who::Fluxhook].push(sample));
        }
        rows
    };
    setups.into_iter().flat_map(measure).collect()
}

fn round(fleet: &Fleet, max_body: usize) -> [f64; 5] {
    let flags = ["--no-catch-up".to_owned(), format!("--max-body={max_body}")];
    let bridge = Bridge::start(Bridge::command(&fleet.cluster.kubeconfig).args(flags));
    let (hook, port) = (Hook::of(&bridge), bridge.port);
    let push = |index: usize| notice::push(&fleet.apps[index % fleet.apps.len()].repository, index);
    // Fills the followed pushes, the history, and what is remembered for each source.
    load::notices(&hook, &fleet.apps);

    let large = [KEY, WRONG_KEY].map(|key| heavy(key, most_refs(push(0), max_body), max_body));
    let forged = heavy(WRONG_KEY, push(0), caps::SMALL_BODY);
    // A body that lacks its last byte, or headers that never end.
    let unfinished = [
        &forged[..forged.len() - 1],
        &forged[..forged.len() - caps::SMALL_BODY - 2],
    ];
    let waiters = fill_waiters(&bridge, push);

    // Long enough for slow clients to be timed out and come back.
    let end = Instant::now()
        + size(
            caps::BODY_TIME + Duration::from_secs(2),
            Duration::from_secs(4),
        );
    let turns = || (0..).take_while(|_| Instant::now() < end);
    let status = |request: &[u8]| send(port, request).map_or(0, |reply| reply.status);
    let (anonymous, good, uploaded) = thread::scope(|scope| {
        for index in 0..HOLDERS {
            // Two in three are slow bodies, which hold the most.
            scope.spawn(move || turns().for_each(|_| hold(port, unfinished[index % 3 / 2], end)));
        }
        for _ in 0..FORGERS {
            scope.spawn(|| {
                for _ in turns() {
                    status(&forged);
                    pause(5);
                }
            });
        }
        let upload = |request| move || turns().filter(|_| status(request) == 202).count();
        let uploads: Vec<_> = (0..LARGE)
            .map(|index| scope.spawn(upload(&large[index % 2])))
            .collect();
        let good = scope.spawn(|| {
            let paced = turns().inspect(|_| pause(50));
            paced
                .map(|index| status(&hook.signed(push(index))))
                .collect::<Vec<u16>>()
        });
        let anonymous = turns()
            .inspect(|_| pause(2))
            .map(|_| mebibytes(&bridge.process, "RssAnon"))
            .fold(0.0, f64::max);
        (
            anonymous,
            good.join().unwrap(),
            uploads
                .into_iter()
                .map(|it| it.join().unwrap())
                .sum::<usize>(),
        )
    });
    assert!(
        !waiters.iter().any(is_answered),
        "a waiter did not stay to the end"
    );
    assert!(uploaded > 0, "no large body was accepted");
    let refused = good.iter().filter(|status| **status != 202).count();
    [
        mebibytes(&bridge.process, "VmHWM"),
        anonymous,
        good.len() as f64,
        refused as f64,
        uploaded as f64,
    ]
}

/// A request with headers near their limit and a body of this size.
fn heavy(key: &str, notice: Value, size: usize) -> Vec<u8> {
    let body = notice::padded(notice, size);
    let (signature, padding) = (
        format!("sha256={}", signature(key, &body)),
        "x".repeat(caps::HEADERS - 512),
    );
    request(
        "POST /hook",
        &[("X-Signature", &signature), ("X-Padding", &padding)],
        &body,
    )
}

/// The same push, along with as many other refs as a notice may name, each as long as it may be.
fn most_refs(push: Value, max_body: usize) -> Value {
    let count = caps::REFS.min(max_body / (caps::FIELD + 200));
    let moved =
        |name: String| json!({"ref": name, "before": push["before"], "commit": push["commit"]});
    let others =
        (1..count).map(|index| format!("refs/heads/{index:0width$}", width = caps::FIELD - 11));
    let refs: Vec<Value> = others
        .chain(["refs/heads/main".into()])
        .map(moved)
        .collect();
    json!({"repository": push["repository"], "refs": refs})
}

/// They wait for as long as they stay connected, since no controller runs.
fn fill_waiters(bridge: &Bridge, push: impl Fn(usize) -> Value) -> Vec<TcpStream> {
    let wait = |index| {
        let mut notice = push(index);
        notice["wait"] = "30m".into();
        let mut stream = TcpStream::connect(("127.0.0.1", bridge.port)).unwrap();
        stream
            .write_all(&heavy(KEY, notice, caps::SMALL_BODY))
            .unwrap();
        stream
    };
    // The one too many is refused, which shows that all the others are waiting.
    let mut waiters: Vec<TcpStream> = (0..=caps::WAITERS).map(wait).collect();
    until("a waiter to be refused", || waiters.iter().any(is_answered));
    let mut refused = waiters.remove(waiters.iter().position(is_answered).unwrap());
    Reply::read(&mut refused).unwrap().expect(503, &["waiting"]);
    waiters
}

/// Sends these bytes and then nothing, until it is refused or the time is up.
fn hold(port: u16, bytes: &[u8], end: Instant) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let left = end
        .saturating_duration_since(Instant::now())
        .max(Duration::from_millis(1));
    stream.set_read_timeout(Some(left)).unwrap();
    _ = stream.write_all(bytes).and_then(|()| stream.read(&mut [0]));
    // Coming back at once would push out the others before their bytes are read.
    pause(100);
}
