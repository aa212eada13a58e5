//! The chart and the manifests in real pods, on a real kubelet. Run with `make test-pods`.
//!
//! A network namespace has room for one node, so `run.sh` runs each suite in one of its own.

#[path = "../lab/mod.rs"]
mod lab;

#[path = "../bench/burden.rs"]
mod burden;
#[path = "../../src/support/limits.rs"]
#[allow(dead_code, reason = "only the caps on requests are reached")]
mod caps;
#[path = "../bench/fleet.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod fleet;
#[path = "../bench/notice.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod notice;

mod forge;
mod installation;
mod node;
mod services;
mod site;
mod strain;

// The suites.
mod memory;
mod pushes;
#[path = "../workloads/mod.rs"]
mod workloads;

fn progress(what: &str) {
    eprintln!("{what}");
}
