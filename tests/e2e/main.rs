//! fluxhook against a real API server, real git and the real Flux controllers. Run with `make test`.

#[path = "../lab/mod.rs"]
mod lab;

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
mod pushes;
mod status;
mod statuses;
mod upgrade;
mod waits;
