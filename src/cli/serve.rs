//! `fluxhook serve`: start everything, and drain on a signal.

use super::{Failure, setup::Setup};
use crate::{
    bridge::{self, Bridge, Phase},
    config::Config,
    http, limits,
};
use std::{
    future::pending,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    pin::pin,
    time::Duration,
};
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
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
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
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
    setup
        .require_key(&keys, config.as_ref().unwrap_or(&Config::default()))
        .map_err(Failure::Usage)?;
    let cluster = setup.connect().await.map_err(Failure::Usage)?;
    let mut stop = Stop::new()
        .map_err(|error| Failure::Failed(format!("cannot watch for signals: {error}")))?;
    let (public, admin) = (
        listen(args.bind, args.port, "--port").await?,
        listen(args.bind, args.admin_port, "--admin-port").await?,
    );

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
    let feeds = setup.feeds();
    let bridge = Bridge::new(&feeds, !args.no_catch_up)
        .map_err(|error| Failure::Failed(error.to_string()))?;
    bridge.change(|state, now| {
        state.settings.keys.update("keys", Ok(keys.clone()));
        config
            .into_iter()
            .for_each(|config| state.set_config(Ok(config), now));
    });
    let router = http::public_router(
        bridge.clone(),
        args.max_body.unwrap_or(limits::BODY),
        setup.legacy_routes,
    );
    tokio::spawn(http::serve(public, router, limits::CONNECTIONS));
    tokio::spawn(http::serve(
        admin,
        http::admin_router(bridge.clone()),
        limits::ADMIN_CONNECTIONS,
    ));
    tokio::spawn(bridge::follow_files(
        bridge.clone(),
        key_source,
        setup.config.clone(),
    ));
    for feed in feeds {
        tokio::spawn(bridge::follow_feed(bridge.clone(), cluster.clone(), feed));
    }

    let bad_start = async {
        let Some(name) = &setup.config_map else {
            return pending().await;
        };
        bridge::follow_config(&bridge, &cluster, name, |config| {
            setup.require_key(&keys, config)
        })
        .await
    };
    let mut driver = pin!(tokio::spawn(bridge::drive(bridge.clone(), cluster.clone())));
    let linger = tokio::select! {
        why = bad_start => return Err(Failure::Usage(why)),
        _ = &mut driver => return Err(Failure::Failed("the engine has stopped".into())),
        linger = stop.next() => linger,
    };
    let drain = async {
        if bridge.lock().phase == Phase::Ready {
            bridge.lock().phase = Phase::Leaving;
            info!("stopping: unready, then sending what is pending");
            sleep(linger).await;
        }
        bridge.change(bridge::State::drain);
        if timeout(DRAIN, driver).await.is_err() {
            warn!("stopping with work left, which the next start catches up on");
        }
        sleep(FLUSH).await;
    };
    tokio::select! {
        () = drain => Ok(()),
        _ = stop.next() => Err(Failure::Failed("stopped by a second signal, without draining".into())),
    }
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
        .with_writer(std::io::stderr)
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

    /// Waits for a signal, and returns how long to go on accepting: behind Ctrl-C there is no Service to wait for.
    async fn next(&mut self) -> Duration {
        tokio::select! {
            _ = self.terminate.recv() => LINGER,
            _ = self.interrupt.recv() => Duration::ZERO,
        }
    }
}
