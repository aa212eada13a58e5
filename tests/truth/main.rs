//! `make truth`: pushes random commits at the real controllers, and compares each verdict with
//! what is in the cluster. docs/truth.md has the method.

#[path = "../lab/mod.rs"]
mod lab;

mod account;
mod comparison;
mod forge;
mod judge;
mod lane;
mod model;
mod pods;
mod replica;
mod script;
mod tally;
mod witness;
mod world;

use lab::{Cluster, on_path};
use lane::Lane;
use model::Kind;
use script::Script;
use std::{env, path::PathBuf, process::ExitCode, thread};
use tally::Tally;

/// How many repositories are pushed to side by side, at most.
const LANES: u64 = 8;
/// Setting a repository up costs about as much as this many verdicts.
const LEAST_PER_LANE: u64 = 10;

fn main() -> ExitCode {
    let verdicts = number("VERDICTS", 1000);
    assert!(verdicts > 0, "VERDICTS must be at least 1");
    let seed = number("SEED", 1);
    let binary = match setting("BRIDGE") {
        Some(path) => PathBuf::from(path),
        None => PathBuf::from(lab::fluxhook().get_program()),
    };
    println!("Judging {verdicts} verdicts of {binary:?} with seed {seed}.");

    let mut kinds = Kind::WITHOUT_GENERATORS.to_vec();
    let cluster = if on_path("source-watcher").is_some() {
        kinds.push(Kind::Generated);
        Cluster::with_crds().with_flux_and_generators().with_helm()
    } else {
        println!("No source-watcher is on PATH, so no app is generated.");
        Cluster::with_crds().with_flux().with_helm()
    };

    let cluster = cluster.with_operator().with_workloads();

    let tally = Tally::new();
    let turns = parking_lot::RwLock::new(());
    let lanes = (verdicts / LEAST_PER_LANE).clamp(1, LANES);
    let mut seeds = fastrand::Rng::with_seed(seed);
    thread::scope(|scope| {
        for lane in 0..lanes {
            let share = verdicts / lanes + u64::from(lane < verdicts % lanes);
            let script = Script::new(seeds.u64(..), &kinds);
            // One after the other, as the first deploys would crowd each other out.
            let lane = Lane::new(&cluster, lane, &binary, script, &tally);
            let turns = &turns;
            scope.spawn(move || lane.run(share, turns));
        }
    });

    println!("\n{}", tally.summary());
    if tally.is_clean() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// make passes a variable that is not set as an empty one.
fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn number(name: &str, default: u64) -> u64 {
    let Some(text) = setting(name) else {
        return default;
    };
    match text.parse() {
        Ok(number) => number,
        Err(_) => panic!("{name} must be a whole number, not {text:?}"),
    }
}
