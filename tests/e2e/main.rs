//! fluxhook against a real API server, real git and the real Flux controllers. Run with `make test`.

#[path = "../lab/mod.rs"]
mod lab;
#[path = "../workloads/mod.rs"]
mod workloads;

mod check;
mod config;
mod edges;
mod faults;
mod gitea;
mod helm;
mod hook;
mod install;
mod legacy;
mod limits;
mod metrics;
mod people;
mod pod_lists;
mod pushes;
mod resource_sets;
mod site;
mod status;
mod statuses;
mod upgrade;
mod waits;
