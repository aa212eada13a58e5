//! What it costs to start in a large cluster.

use crate::{
    fleet::{App, Fleet, NAMESPACES, fill},
    lab::{Bridge, KEY, Scratch, pause, until},
    millis,
    script::Repository,
    serve, size,
    table::{Row, Target, Who},
    usage::{self, mebibytes},
};
use serde_json::{Value, json};
use std::{
    thread,
    time::{Duration, Instant},
};

const INVENTORIES: usize = 50;

pub fn measure() -> Vec<Row> {
    let fleet = &Fleet::sources(size(5000, 200));
    let mut rows = scoped_keys(fleet);
    rows.push(large_inventories(fleet));
    rows
}

struct Start {
    cpu: Duration,
    /// The longest time between two answers of `/healthz`.
    silence: Duration,
}

fn scoped_keys(fleet: &Fleet) -> Vec<Row> {
    let mut scoped = Vec::new();
    let mut unscoped = Vec::new();
    for _ in 0..size(3, 1) {
        scoped.push(start(fleet, |namespace| json!({"namespaces": [namespace]})));
        unscoped.push(start(fleet, |_| json!({})));
    }
    let cpu = |start: &Start| millis(start.cpu);
    let silence = |start: &Start| millis(start.silence);
    let work = format!(
        "the start with {} sources and {NAMESPACES} keys scoped by namespace: CPU",
        fleet.apps.len()
    );
    let as_cheap = Target::TimesOwn(3.0, "unscoped".into(), unscoped.iter().map(cpu).collect());
    vec![
        Row::new(work, "ms", as_cheap).with_ours(scoped.iter().map(cpu)),
        Row::new(
            "… the longest silence of `/healthz`",
            "ms",
            Target::AtMost(500.0),
        )
        .with_ours(scoped.iter().map(silence)),
    ]
}

/// With a sender for each namespace. Catch-up is on, as that routes each source under each scope.
fn start(fleet: &Fleet, scope: fn(&str) -> Value) -> Start {
    let dir = Scratch::new();
    let mut senders = json!({});
    for App { namespace, .. } in &fleet.apps[..NAMESPACES] {
        dir.write(&format!("keys/{namespace}"), format!("{KEY}-{namespace}"));
        senders[namespace] = scope(namespace);
    }
    let config = dir.write("config.yaml", json!({"senders": senders}).to_string());
    let mut command = serve(Who::Fluxhook, &fleet.cluster.kubeconfig);
    command.env_remove("FLUXHOOK_SECRET");
    command.arg("--config").arg(config);
    command.arg("--keys-dir").arg(dir.join("keys"));

    let bridge = Bridge::launch(&mut command);
    let mut silence = Duration::ZERO;
    let mut answered = Instant::now();
    let cpu = thread::scope(|scope| {
        let starting = scope.spawn(|| {
            until("fluxhook to be ready", || {
                bridge.admin("/readyz").status == 200
            });
            until("catch-up to begin", || bridge.metric("patches_total") > 0.0);
            usage::until_settled(&bridge.process);
            usage::cpu(&bridge.process)
        });
        while !starting.is_finished() {
            bridge.admin("/healthz").expect(200, &[]);
            silence = silence.max(answered.elapsed());
            answered = Instant::now();
            pause(20);
        }
        starting.join().unwrap()
    });
    Start { cpu, silence }
}

fn large_inventories(fleet: &Fleet) -> Row {
    let entries = size(5000, 500);
    let repository = Repository::new("inventories", 0, INVENTORIES);
    let mut kustomizations = repository.kustomizations();
    for (app, kustomization) in repository.apps.iter().zip(&mut kustomizations) {
        let workloads = (0..).flat_map(|index| App::new(&app.name, index).workload());
        kustomization["status"]["inventory"]["entries"] = workloads.take(entries).collect();
    }
    fill(&fleet.cluster, &[repository.source.source()]);
    fill(&fleet.cluster, &kustomizations);

    let work = format!(
        "the start with {INVENTORIES} Kustomizations of {entries} inventory entries: peak \
         resident memory"
    );
    let mut row = Row::new(work, "MiB", Target::AtMost(24.0));
    for _ in 0..size(3, 1) {
        let mut command = serve(Who::Fluxhook, &fleet.cluster.kubeconfig);
        let bridge = Bridge::start(command.args(["--namespace", "inventories"]));
        usage::until_settled(&bridge.process);
        row.add(mebibytes(&bridge.process, "VmHWM"));
    }
    row
}
