//! fluxhook's memory with every cap reached at once, while good pushes go on.

mod clients;
mod forge;
mod site;

use crate::{
    burden::{WRONG_KEY, heavy, most_refs},
    caps,
    lab::{Bridge, GIT, KEY, KUSTOMIZATION, is_answered, pause, request, until},
    load,
    notice::{self, Hook},
    serve, size,
    table::{Row, Target, Who},
    usage::{mebibytes, socket_queues},
};
use clients::{Clients, send_deaf};
use forge::Forge;
use serde_json::{Value, json};
use site::{FAILING, Site};
use std::{
    net::{SocketAddr, TcpStream},
    thread::{self, Scope},
    time::{Duration, Instant},
};

/// Senders of the largest body, half of them with the key.
const LARGE: usize = 6;
const FORGERS: usize = 2;
/// Senders of dry runs who do not read the reply.
const ASKERS: usize = 8;
/// The rest, so that each good push finds every connection taken.
const HOLDERS: usize = caps::CONNECTIONS - caps::WAITERS - LARGE - FORGERS - ASKERS + 2;
/// Those on the admin port who read `/api/pushes`. Its other clients read nothing.
const READERS: usize = 8;
/// From the first waiter until all get their results: long enough for slow clients to be timed out
/// and come back.
const WAIT: Duration = Duration::from_secs(caps::BODY_TIME.as_secs() + 10);
/// How long the load goes on while those results are unread.
const AFTERMATH: Duration = Duration::from_secs(5);

/// It lists more objects than the cluster has.
const LARGE_CONFIG: usize = 256 << 10;
/// The chart's memory limit, in MiB.
const LIMIT: f64 = 48.0;

pub fn measure() -> Vec<Row> {
    let site = Site::new();
    let sizes = [LARGE_CONFIG, caps::FILE].into_iter();
    sizes.flat_map(|size| rows(&site, size)).collect()
}

fn rows(site: &Site, config: usize) -> Vec<Row> {
    let round = |_| round(site, config, &Forge::start());
    let rounds: Vec<Round> = (0..size(3, 1)).map(round).collect();
    let row = |work: &str, unit, target, figure: fn(&Round) -> f64| {
        Row::new(work, unit, target).with_ours(rounds.iter().map(figure))
    };
    let count = site.fleet.apps.len();
    let work = format!(
        "every limit at once, a config of {} KiB, {count} sources and \
         {count} Kustomizations of which {FAILING} fail: peak resident memory",
        config >> 10
    );
    let anonymous = "… the part that the kernel cannot reclaim (RssAnon), sampled";
    let with_sockets = "… that and the socket buffers, which a container may not exceed";
    let uploaded = "… signed bodies of the largest size accepted meanwhile";
    vec![
        row(&work, "MiB", Target::AtMost(LIMIT), |it| it.peak),
        row(anonymous, "MiB", Target::None, |it| it.anonymous),
        row(with_sockets, "MiB", Target::AtMost(LIMIT), |it| {
            it.with_sockets
        }),
        row(
            "… good pushes sent meanwhile",
            "pushes",
            Target::None,
            |it| it.good_statuses.len() as f64,
        ),
        row(
            "… good pushes not accepted",
            "pushes",
            Target::AtMost(0.0),
            |it| (it.good_statuses.len() - accepted(&it.good_statuses)) as f64,
        ),
        row(uploaded, "bodies", Target::None, |it| it.uploaded as f64),
        row(
            "… read of /api/pushes meanwhile",
            "MiB",
            Target::None,
            |it| it.read,
        ),
        row(
            "… calls to the forge meanwhile",
            "calls",
            Target::None,
            |it| it.forge_calls as f64,
        ),
    ]
}

#[derive(Default)]
struct Round {
    peak: f64,
    anonymous: f64,
    with_sockets: f64,
    good_statuses: Vec<u16>,
    uploaded: usize,
    read: f64,
    forge_calls: usize,
}

fn round(site: &Site, config: usize, forge: &Forge) -> Round {
    let mut command = serve(Who::Fluxhook, &site.fleet.cluster.kubeconfig);
    command.arg("--no-catch-up");
    command.envs(variables_of_the_image());
    site.configure(&mut command, forge, config);
    let bridge = Bridge::start(&mut command);
    let requests = Requests::new(site, caps::BODY);
    // Fills the followed pushes, the history, and what is remembered for each source.
    load::notices(&Hook::of(&bridge), &site.fleet.apps);

    let answered = Instant::now() + WAIT;
    let clients = |port| Clients {
        address: SocketAddr::from(([127, 0, 0, 1], port)),
        end: answered + AFTERMATH,
    };
    let (public, admin) = (clients(bridge.port), clients(bridge.admin_port));
    let mut round = Round::default();
    thread::scope(|scope| {
        site.answer_requests(scope, GIT, public.end);
        site.answer_requests(scope, KUSTOMIZATION, public.end);
        let waiters = fill_waiters(site, &bridge, public.address);
        let page = page_of_a_waiter(&bridge);
        let forge_calls = forge.calls();

        scope.spawn(|| site.stir_config(forge, config, public.end));
        scope.spawn(|| site.stir_largest_object(public.end));
        occupy_public_port(scope, public, site, &requests);
        occupy_admin_port(scope, admin, &page);
        let list = || request("GET /api/pushes", &[("Connection", "close")], b"");
        let read = move || admin.read_replies(&list());
        let readers = Vec::from_iter((0..READERS).map(|_| scope.spawn(read)));
        let largest = requests.largest.iter().cycle().take(LARGE);
        let uploads = Vec::from_iter(largest.map(|it| scope.spawn(move || public.send(0, |_| it))));
        let good = scope.spawn(|| public.send(50, |number| good_push(site, &bridge, number)));

        while public.go_on() {
            let mut anonymous: f64 = 0.0;
            for _ in 0..100 {
                pause(2);
                anonymous = anonymous.max(mebibytes(&bridge.process, "RssAnon"));
            }
            let queued = socket_queues(&[bridge.port, bridge.admin_port], forge.port);
            round.anonymous = round.anonymous.max(anonymous);
            round.with_sockets = round.with_sockets.max(anonymous + queued);
            // Every other one has asked for no progress.
            let has_left = waiters.iter().step_by(2).any(is_answered);
            assert!(
                !has_left || Instant::now() >= answered,
                "a waiter did not stay"
            );
        }
        round.good_statuses = good.join().unwrap();
        round.uploaded = uploads
            .into_iter()
            .map(|it| accepted(&it.join().unwrap()))
            .sum();
        let read: usize = readers.into_iter().map(|it| it.join().unwrap()).sum();
        round.read = read as f64 / f64::from(1 << 20);
        round.forge_calls = forge.calls() - forge_calls;
    });
    round.peak = mebibytes(&bridge.process, "VmHWM");
    assert!(round.uploaded > 0, "no large body was accepted");
    assert!(
        round.forge_calls >= Forge::ANSWERS,
        "the forge was hardly called"
    );
    round
}

fn variables_of_the_image() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("../../Dockerfile").lines();
    lines.filter_map(|line| line.strip_prefix("ENV ")?.split_once('='))
}

fn accepted(statuses: &[u16]) -> usize {
    statuses.iter().filter(|status| **status == 202).count()
}

fn good_push(site: &Site, bridge: &Bridge, number: usize) -> Vec<u8> {
    let apps = &site.fleet.apps;
    Hook::of(bridge).signed(notice::push(&apps[number % apps.len()].repository, number))
}

/// Those that are made beforehand.
struct Requests {
    /// Every other one has the key.
    largest: [Vec<u8>; LARGE],
    forged: Vec<u8>,
    dry_run: Vec<u8>,
}

impl Requests {
    fn new(site: &Site, max_body: usize) -> Self {
        let push = || notice::push(&site.fleet.apps[0].repository, 0);
        let mut dry_run = site.broken_push();
        dry_run["dryRun"] = true.into();
        // The parser would quote this in its error.
        let mut mistyped = push();
        mistyped["only"] = "\x7f".repeat(max_body - 1024).into();
        let notices = [
            most_refs(push(), max_body),
            most_paths(push(), max_body),
            mistyped,
        ];
        let largest = |index: usize| {
            heavy(
                [KEY, WRONG_KEY][index % 2],
                notices[index / 2].clone(),
                max_body,
            )
        };
        Self {
            largest: std::array::from_fn(largest),
            forged: heavy(WRONG_KEY, push(), caps::SMALL_BODY),
            dry_run: heavy(KEY, dry_run, caps::SMALL_BODY),
        }
    }
}

/// The same push as often as fits, each time with the longest `paths`.
fn most_paths(mut push: Value, max_body: usize) -> Value {
    let repository = push["repository"].take();
    push["paths"] = json!(["x".repeat(caps::PATHS - 1)]);
    json!({"repository": repository, "refs": vec![push; max_body / (caps::PATHS + 256)]})
}

/// Each has the heaviest notice and reads nothing. Every other one asks for the progress.
fn fill_waiters(site: &Site, bridge: &Bridge, address: SocketAddr) -> Vec<TcpStream> {
    let wait = |number| {
        let mut notice = site.heaviest_push(number);
        notice["wait"] = format!("{}s", WAIT.as_secs()).into();
        let mut request = heavy(KEY, notice, 2 * caps::SMALL_BODY);
        if number % 2 == 1 {
            let place = request.iter().position(|byte| *byte == b'\n').unwrap() + 1;
            request.splice(place..place, *b"Accept: application/x-ndjson\r\n");
        }
        send_deaf(address, &request)
    };
    let waiters = (0..caps::WAITERS).map(wait).collect();
    until("all to wait", || {
        bridge.metric("waiters") == caps::WAITERS as f64
    });
    waiters
}

/// Returns its path once the waiters' reports have as many messages as they can.
fn page_of_a_waiter(bridge: &Bridge) -> String {
    let overview = bridge.admin("/?repository=broken/*").body;
    let (_, link) = overview.split_once("href=\"pushes/").unwrap();
    let path = format!("/pushes/{}", link.split('"').next().unwrap());
    until("the failures to show", || {
        bridge.admin(&path).body.len() > 3 * caps::MESSAGE * (caps::TARGETS - 1)
    });
    path
}

fn occupy_public_port<'s>(
    scope: &'s Scope<'s, '_>,
    clients: Clients,
    site: &'s Site,
    requests: &'s Requests,
) {
    let forged = &requests.forged;
    let slow_body = &forged[..forged.len() - 1];
    let slow_headers = &forged[..forged.len() - caps::SMALL_BODY - 2];
    // Slow bodies hold the most.
    let unfinished = [slow_body, slow_body, slow_headers];
    for bytes in unfinished.into_iter().cycle().take(HOLDERS) {
        scope.spawn(move || clients.hold(bytes));
    }
    for _ in 0..FORGERS {
        scope.spawn(move || clients.send(5, |_| forged));
    }
    for _ in 0..ASKERS {
        scope.spawn(move || clients.ignore_replies(&requests.dry_run));
    }
    // These fill the followed pushes, and then the history with their messages.
    let heaviest = |number| site.heaviest_push(caps::WAITERS + number).to_string();
    scope.spawn(move || {
        clients.send(10, |number| {
            Bridge::signed(KEY, heaviest(number).as_bytes())
        })
    });
}

fn occupy_admin_port<'s>(scope: &'s Scope<'s, '_>, clients: Clients, page: &str) {
    let padding = "x".repeat(caps::HEADERS - 2 * caps::FIELD);
    let filter = format!("/?repository={}", "*?".repeat(caps::FIELD / 2));
    let paths = [
        "/",
        page,
        "/api/pushes",
        page,
        "/metrics",
        page,
        &filter,
        page,
    ];
    for path in paths
        .into_iter()
        .cycle()
        .take(caps::ADMIN_CONNECTIONS - READERS)
    {
        let request = request(&format!("GET {path}"), &[("X-Padding", &padding)], b"");
        scope.spawn(move || clients.ignore_replies(&request));
    }
}
