//! fluxhook against a real API server, real git and the real Flux controllers. Run with `make test`.

#[path = "../lab/mod.rs"]
mod lab;

mod check;
mod config;
mod faults;
mod gitea;
mod hook;
mod install;
mod legacy;
mod limits;
mod metrics;
mod pushes;
mod status;
mod waits;
