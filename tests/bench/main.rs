//! `make bench`: fluxhook beside bare PATCHes, 30 s polling and Flux's Receiver, as one Markdown table.
//!
//! `ONLY=chain,flood` picks parts. `QUICK=1` shrinks counts and times, to try the benchmark itself.

#[path = "../lab/mod.rs"]
mod lab;

#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "only the caps on requests are loaded")]
mod caps;

mod burst;
mod chain;
mod fanout;
mod fleet;
mod flood;
mod floor;
mod idle;
mod latency;
mod limits;
mod load;
mod notice;
mod receiver;
mod scale;
mod table;
mod watch;

use fleet::Fleet;
use std::{
    env,
    process::ExitCode,
    sync::LazyLock,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// In the order of the table.
const PARTS: [&str; 8] = [
    "chain", "latency", "fanout", "burst", "flood", "scale", "limits", "idle",
];
/// A little longer than fluxhook's default debounce, so that a target's next push goes out at once.
const DEBOUNCE: Duration = Duration::from_millis(1100);

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
static QUICK: LazyLock<bool> =
    LazyLock::new(|| env::var("QUICK").is_ok_and(|value| !["", "0"].contains(&&*value)));

fn main() -> ExitCode {
    let only = env::var("ONLY").unwrap_or_default();
    let only: Vec<&str> = only
        .split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect();
    if let Some(unknown) = only.iter().find(|part| !PARTS.contains(part)) {
        eprintln!("ONLY names {unknown:?}; the parts are {}", PARTS.join(","));
        return ExitCode::from(2);
    }
    let wants = |part| only.is_empty() || only.contains(&part);
    progress(if receiver::program().is_some() {
        "starting"
    } else {
        receiver::ABSENT
    });

    let mut parts = Vec::new();
    let mut run = |part, measure: &mut dyn FnMut() -> Vec<table::Row>| {
        if wants(part) {
            progress(part);
            let rows = measure();
            // A later part that fails must not take these figures with it.
            rows.iter().for_each(|row| eprintln!("{row}"));
            parts.push((part, rows));
        }
    };

    // These two mostly sleep, each in a cluster of its own. The slow chains end before anything else is timed.
    let mut idle = wants("idle").then(|| thread::spawn(idle::measure));
    let slow = wants("chain").then(|| thread::spawn(chain::slow));
    let fleet = ["latency", "flood", "scale", "limits"]
        .into_iter()
        .any(wants)
        .then(|| Fleet::apps(size(1000, 200)));
    run("limits", &mut || limits::measure(fleet.as_ref().unwrap()));
    let mut large = wants("scale").then(|| Fleet::apps(size(10_000, 400)));
    let slow = slow.map(finish).unwrap_or_default();

    run("scale", &mut || {
        scale::measure(fleet.as_ref().unwrap(), &large.take().unwrap())
    });
    run("flood", &mut || flood::measure(fleet.as_ref().unwrap()));
    run("latency", &mut || {
        latency::measure(fleet.as_ref().unwrap(), &slow.until_polled)
    });
    drop(fleet);
    let monorepo = (wants("fanout") || wants("burst")).then(|| Fleet::monorepo(100));
    run("fanout", &mut || {
        fanout::measure(monorepo.as_ref().unwrap())
    });
    run("burst", &mut || burst::measure(monorepo.as_ref().unwrap()));
    drop(monorepo);
    run("chain", &mut || chain::measure(&slow));
    run("idle", &mut || finish(idle.take().unwrap()));

    parts.sort_by_key(|(name, _)| PARTS.iter().position(|part| part == name));
    table::print(parts.iter().flat_map(|(_, rows)| rows));
    progress("done");
    ExitCode::SUCCESS
}

fn finish<T>(thread: JoinHandle<T>) -> T {
    thread.join().expect("a part in the background failed")
}

fn size<T>(full: T, quick: T) -> T {
    if *QUICK { quick } else { full }
}

fn progress(what: &str) {
    eprintln!("[{:3} s] {what}", STARTED.elapsed().as_secs());
}

fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// A field of a process's status, such as `VmHWM`, in MiB.
fn mebibytes(process: &lab::Process, field: &str) -> f64 {
    process.memory(field) as f64 / 1024.0
}
