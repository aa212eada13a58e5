//! `make bench`: fluxhook beside bare PATCHes, 30 s polling and Flux's Receiver, as one table.
//!
//! `ONLY=chain,flood` picks parts. `QUICK=1` shrinks counts and times, to try the benchmark itself.
//! `BRIDGE=PATH` measures another binary. `BASELINE=PATH` measures one beside ours, in turns.

#[path = "../lab/mod.rs"]
mod lab;

#[path = "../../src/support/limits.rs"]
#[allow(dead_code, reason = "only the caps on requests are loaded")]
mod caps;

// The parts.
mod burst;
mod chain;
mod fanout;
mod flood;
mod idle;
mod latency;
mod limits;
mod platform;
mod releases;
mod scale;
mod start;
mod tenants;
mod wide;
mod workloads;

// What they share.
mod builds;
mod burden;
mod fleet;
mod floor;
mod flux;
mod load;
mod notice;
mod parts;
mod receiver;
mod script;
mod table;
mod usage;
mod waiter;

use builds::serve;
use chain::Chains;
use fleet::Fleet;
use parts::{Part, Parts};
use releases::Releases;
use std::{
    cell::LazyCell,
    env,
    process::ExitCode,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};
use wide::Wide;

/// A little longer than fluxhook's default debounce, so that a target's next push goes out at once.
const DEBOUNCE: Duration = Duration::from_millis(1100);

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
static QUICK: LazyLock<bool> = LazyLock::new(|| {
    let value = env::var("QUICK").unwrap_or_default();
    !value.is_empty() && value != "0"
});

fn main() -> ExitCode {
    let parts = match Parts::pick(&env::var("ONLY").unwrap_or_default()) {
        Ok(parts) => parts,
        Err(message) => {
            eprintln!("{message}");
            return ExitCode::from(2);
        }
    };
    match receiver::program() {
        Some(_) => progress("starting"),
        None => progress(receiver::ABSENT),
    }
    thread::scope(|scope| {
        // It only sleeps, in a cluster of its own.
        scope.spawn(|| parts.run(Part::Idle, idle::measure));
        run_in_turn(&parts);
    });
    progress("done");
    parts.report()
}

/// Each cluster ends after its last part, so that it takes no CPU from the later ones.
fn run_in_turn(parts: &Parts) {
    let fleet = LazyCell::new(|| Fleet::apps(size(1000, 200)));
    let large = LazyCell::new(|| Fleet::apps(size(10_000, 400)));

    // While the slow chains wait for Flux's timer, there is room for what is not timed.
    let chains = parts
        .wants(Part::Chain)
        .then(|| thread::spawn(Chains::start));
    parts.run(Part::Limits, limits::measure);
    parts.run(Part::Releases, || Releases::new().measure());
    if parts.wants(Part::Scale) {
        LazyCell::force(&large);
    }
    let mut until_polled = Vec::new();
    parts.run(Part::Chain, || {
        let chains = chains.unwrap().join().expect("the slow chains failed");
        until_polled = chains.until_polled();
        chains.measure()
    });

    parts.run(Part::Scale, || scale::measure(&fleet, &large));
    drop(large);
    parts.run(Part::Flood, || flood::measure(&fleet));
    parts.run(Part::Latency, || latency::measure(&fleet, &until_polled));
    drop(fleet);

    let monorepo = LazyCell::new(|| Fleet::monorepo(100));
    parts.run(Part::Fanout, || fanout::measure(&monorepo));
    parts.run(Part::Burst, || burst::measure(&monorepo));
    drop(monorepo);

    parts.run(Part::Wide, || Wide::new().measure());
    parts.run(Part::Tenants, tenants::measure);
    parts.run(Part::Start, start::measure);
    parts.run(Part::Platform, platform::measure);
    parts.run(Part::Workloads, workloads::measure);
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
