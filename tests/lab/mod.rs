//! The real parts on loopback, for every test program, the demo and the benchmark.
#![allow(
    dead_code,
    unused_imports,
    reason = "each of those programs uses a different part"
)]

mod bridge;
mod browser;
mod chart;
mod cluster;
mod controllers;
mod git;
mod gitea;
mod http;
mod kinds;
mod kubelet;
mod manifest;
mod platform;
mod process;
mod proxy;
mod scene;
mod soft;
mod stores;
mod tls;
mod watch;

pub use bridge::{Bridge, KEY, fluxhook, fluxhook_at, signature};
pub use browser::{Browser, Scheme};
pub use chart::{Chart, TEMPLATE_ERROR};
pub use cluster::{Cluster, ready, requested};
pub use git::{GitServer, Repo};
pub use gitea::Gitea;
pub use http::{Reply, is_answered, request, send, send_to};
pub use kinds::{
    ARTIFACT, BUCKET, CHART, FLUX_KINDS, GENERATOR, GIT, HELM_REPOSITORY, KUSTOMIZATION, OCI,
    RELEASE, RESOURCE_SET,
};
pub use kubelet::LAST_WORDS;
pub use manifest::Manifest;
pub use platform::Platform;
pub use process::{Process, Ran, Scratch, cache, free_port, on_path, run, tool};
pub use proxy::{Call, Fault, Proxy};
pub use scene::{Scene, config_map};
pub use soft::SoftServe;
pub use stores::{Bucket, ChartIndex, Registry};
pub use tls::tls_server;
pub use watch::Watch;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};
use tokio::runtime::Runtime;

/// Runs the lab's own servers and API calls, so that tests can be plain functions.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .unwrap()
});

/// Far longer than anything should take, so that a busy machine fails no test.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `probe` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        let millis = started.elapsed().as_millis() as u64;
        pause((millis / 10).clamp(10, 200));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// The first code block in this language that has this text, from a page under `docs/`.
#[track_caller]
pub fn sample(page: &str, language: &str, text: &str) -> String {
    let page =
        std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut blocks = page
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks
        .find(|block| block.contains(text))
        .unwrap_or_else(|| panic!("no {language} block has {text:?}"))
        .to_owned()
}

pub fn pause(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// Serves a router on a new loopback port until the program ends.
pub fn host(router: axum::Router) -> u16 {
    RUNTIME.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        tokio::spawn(async { axum::serve(listener, router).await });
        port
    })
}
