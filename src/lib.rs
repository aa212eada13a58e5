//! fluxhook makes `git push` deploy at once with Flux, and tells the pusher how it went.
//!
//! This library is internal: it exists for the binary and its tests, and may change in any release.
//! The stable interface is the command line, the HTTP routes, the config, the chart's values and
//! the metrics.

mod api;
mod bridge;
pub mod cli;
mod client;
mod config;
mod engine;
mod git;
mod http;
mod judge;
mod k8s;
mod kinds;
mod model;
mod report;
mod route;
mod sinks;
mod support;
#[cfg(test)]
mod testing;
mod webhook;

/// The parsers that `tests/fuzz` feeds.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::{
        api::Only,
        config::{Config, Secret, SenderKey},
        git::{Commit, Location, Ref, Revision, host_name},
        webhook::{Format, Notice, signature},
    };
}
