//! `fluxhook serve`: start everything, and drain on a signal.

use super::{Failure, setup::Setup};
use crate::{
    bridge::{self, Bridge, Lifecycle, Options},
    config::{Config, KeySource},
    http,
    k8s::Cluster,
    sinks::{Sinks, events::Events, log, metrics::Metrics, statuses::CommitStatuses},
    support::limits,
};
use std::{
    future::pending,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::{Level, info, warn};
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

/// How long we go on accepting after SIGTERM, until the Service has stopped sending us requests.
const LINGER: Duration = Duration::from_secs(3);
/// How long we then follow sources. With `LINGER` this fits a pod's default grace period of 30 s.
const DRAIN: Duration = Duration::from_secs(20);
/// For the last replies and Events to go out.
const FLUSH: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Listen on this address only [default: all]
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<IpAddr>,
    /// The port of /hook
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The port of the status page, probes and metrics; not for the public
    #[arg(long, value_name = "PORT", default_value_t = 9090)]
    admin_port: u16,
    #[command(flatten)]
    setup: Setup,
    /// Do not ask each source once after the start, for pushes missed while down
    #[arg(long)]
    no_catch_up: bool,
    /// The largest request body, in bytes, KiB or MiB [default: 5MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_body: Option<usize>,
    /// How log lines are written, to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    log_format: String,
    /// The least important log lines to write
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    #[arg(value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
}

fn size(text: &str) -> Result<usize, &'static str> {
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let unit = match unit.trim().trim_end_matches('B') {
        "" => Some(1),
        "Ki" => Some(1 << 10),
        "Mi" => Some(1 << 20),
        _ => None,
    };
    let bytes = unit
        .zip(digits.parse::<usize>().ok())
        .and_then(|(unit, count)| count.checked_mul(unit));
    bytes
        .filter(|bytes| (1..=1 << 30).contains(bytes))
        .ok_or("expected a size such as 500KiB or 25MiB, up to 1024MiB")
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let setup = &args.setup;
    let key_source = setup.key_source().map_err(Failure::Usage)?;
    let keys = key_source.load().map_err(Failure::Usage)?;
    let config = setup.local_config().map_err(Failure::Usage)?;
    // A config in the cluster may turn out to need no key. Only one with statuses does.
    if config.is_some() || setup.tokens_dir.is_none() {
        let config = config.clone().unwrap_or_default();
        setup.require_key(&keys, &config).map_err(Failure::Usage)?;
    }
    let cluster = setup.connect().await.map_err(Failure::Usage)?;
    let mut stop = Stop::new()
        .map_err(|error| Failure::Failed(format!("cannot watch for signals: {error}")))?;
    let public = listen(args.bind, args.port, "--port").await?;
    let admin = listen(args.bind, args.admin_port, "--admin-port").await?;
    start_logs(&args);
    let address = |listener: &TcpListener| {
        listener
            .local_addr()
            .map(|address| address.to_string())
            .unwrap_or_default()
    };
    info!(
        version = env!("CARGO_PKG_VERSION"),
        public = address(&public),
        admin = address(&admin),
        "listening"
    );

    let mut tasks = JoinSet::new();
    let bridge = start_bridge(&args, &cluster, key_source, &mut tasks)
        .map_err(|error| Failure::Failed(error.to_string()))?;
    bridge.change(|state, now| {
        state.set_keys(keys.clone());
        if let Some(config) = config {
            state.set_config(Ok(config), now);
        }
    });
    let max_body = args.max_body.unwrap_or(limits::BODY);
    let router = http::public_router(bridge.clone(), max_body, setup.legacy_routes);
    tasks.spawn(http::serve(public, router, limits::CONNECTIONS));
    tasks.spawn(http::serve(
        admin,
        http::admin_router(bridge.clone()),
        limits::ADMIN_CONNECTIONS,
    ));
    tasks.spawn(bridge::drive(bridge.clone(), cluster.clone()));

    let bad_start = async {
        let Some(name) = &setup.config_map else {
            return pending().await;
        };
        let usable = |config: &Config| setup.require_key(&keys, config);
        bridge::follow_config(&bridge, &cluster, name, usable).await
    };
    let linger = tokio::select! {
        why = bad_start => return Err(Failure::Usage(why)),
        failure = first_to_end(&mut tasks) => return Err(failure),
        linger = stop.next() => linger,
    };
    tokio::select! {
        () = drain(&bridge, linger, &mut tasks) => Ok(()),
        _ = stop.next() => {
            Err(Failure::Failed("stopped by a second signal, without draining".into()))
        }
    }
}

/// Makes the bridge, and starts what flows into it and out of it.
fn start_bridge(
    args: &Args,
    cluster: &Cluster,
    keys: KeySource,
    tasks: &mut JoinSet<()>,
) -> prometheus::Result<Arc<Bridge>> {
    let setup = &args.setup;
    let statuses = CommitStatuses::new(setup.tokens_dir.clone())?;
    let metrics = Arc::new(Metrics::new(statuses.collectors())?);
    let (events, event_writer) = Events::new(Instant::now());
    tasks.spawn(event_writer.run(cluster.clone()));
    tasks.spawn(statuses.clone().run());

    let options = Options {
        feeds: setup.feeds(),
        catch_up: !args.no_catch_up,
        legacy_routes: setup.legacy_routes,
    };
    let bridge = Bridge::new(
        options,
        Sinks {
            history: Default::default(),
            events,
            metrics,
            statuses,
        },
    );
    tasks.spawn(bridge::follow_files(
        bridge.clone(),
        keys,
        setup.config.clone(),
    ));
    for feed in setup.feeds() {
        tasks.spawn(bridge::follow_feed(bridge.clone(), cluster.clone(), feed));
    }
    Ok(bridge)
}

/// No task ends before the drain. Without one, we would give wrong answers behind green probes.
async fn first_to_end(tasks: &mut JoinSet<()>) -> Failure {
    Failure::Failed(match tasks.join_next().await {
        Some(Err(error)) => format!("a part of the bridge has failed: {error}"),
        Some(Ok(())) | None => "a part of the bridge has stopped".into(),
    })
}

async fn drain(bridge: &Bridge, linger: Duration, tasks: &mut JoinSet<()>) {
    if bridge.lock().lifecycle == Lifecycle::Ready {
        bridge.lock().lifecycle = Lifecycle::Leaving;
        info!("stopping: unready, then sending what is pending");
        sleep(linger).await;
    }
    bridge.change(bridge::State::drain);
    // The driver is the one task that ends by itself.
    if timeout(DRAIN, tasks.join_next()).await.is_err() {
        warn!("stopping with work left, which the next start catches up on");
    }
    let statuses = bridge.lock().sinks.statuses.clone();
    tokio::join!(statuses.flush(), sleep(FLUSH));
}

async fn listen(bind: Option<IpAddr>, port: u16, flag: &str) -> Result<TcpListener, Failure> {
    let mut listener =
        TcpListener::bind((bind.unwrap_or(Ipv6Addr::UNSPECIFIED.into()), port)).await;
    if listener.is_err() && bind.is_none() {
        // The host has no IPv6.
        listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await;
    }
    listener
        .map_err(|error| Failure::Failed(format!("cannot listen on port {port} ({flag}): {error}")))
}

/// Only our own lines: the libraries' repeat them less clearly.
fn start_logs(args: &Args) {
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(|| log::Lines(std::io::stderr()))
        .with_target(false)
        .log_internal_errors(false);
    let layer = if args.log_format == "json" {
        layer.json().flatten_event(true).boxed()
    } else {
        layer.boxed()
    };
    let ours =
        Targets::new().with_target("fluxhook", args.log_level.parse().unwrap_or(Level::INFO));
    tracing_subscriber::registry().with(layer).with(ours).init();
}

struct Stop {
    terminate: Signal,
    interrupt: Signal,
}

impl Stop {
    fn new() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    /// Waits for a signal, and returns how long to go on accepting: behind Ctrl-C there is no
    /// Service to wait for.
    async fn next(&mut self) -> Duration {
        tokio::select! {
            _ = self.terminate.recv() => LINGER,
            _ = self.interrupt.recv() => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_ends_the_process() {
        let mut tasks = JoinSet::new();
        tasks.spawn(pending());
        tasks.spawn(async { panic!("a watch's fault") });
        let Failure::Failed(why) = first_to_end(&mut tasks).await else {
            panic!("not exit 1")
        };
        assert!(why.contains("a watch's fault"), "{why}");
    }
}
