//! `fluxhook check`: would `serve` work with these flags, and what would each push reach?

mod cluster;
mod findings;
mod repositories;
mod senders;

use super::{Failure, setup::Setup};
use crate::{
    config::{Config, Keys},
    k8s::{Cluster, ConfigProblem},
    model::View,
    sinks::statuses::{self, Finding},
};
use findings::{Findings, ok, skipped, warning};
use std::ops::ControlFlow;

const HELP: &str = "\
Give it the flags that you give to serve. It checks the permissions of whoever runs it, so for a
ServiceAccount's:
  kubectl -n fluxhook exec deploy/fluxhook -- /fluxhook check \\
    --config-map fluxhook/fluxhook --keys-dir /etc/fluxhook/keys

Exit status: 2 for a problem with the config or keys, 1 for one in the cluster.
Warnings leave it 0.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Check only the config file and the keys, even if there is a cluster
    #[arg(long, conflicts_with_all = ["config_map", "kubeconfig"])]
    offline: bool,
}

pub async fn run(Args { setup, offline }: Args) -> Result<(), Failure> {
    let mut found = Findings::default();
    let cluster = if offline {
        skipped("the cluster: --offline");
        None
    } else {
        connect(&setup, &mut found).await
    };
    let config = read_config(&setup, cluster.as_ref(), &mut found).await;
    let or_default = config.clone().unwrap_or_default();
    let keys = read_keys(&setup, &or_default, &mut found);
    let view = match &cluster {
        Some(cluster) => cluster::check(cluster, &setup, &or_default, &mut found).await,
        None => None,
    };

    if let Some(config) = &config {
        check_forges(config, view.as_ref(), &setup, &mut found).await;
        if let Some(view) = &view {
            let rows = repositories::check(config, view, &mut found);
            let senders = senders::check(config, &keys, &rows, view);
            repositories::print(&rows, view);
            senders::print(&senders, &rows);
        }
    }
    found.conclude()
}

/// Having no cluster is an error only if a flag asks for one.
async fn connect(setup: &Setup, found: &mut Findings) -> Option<Cluster> {
    match setup.connect().await {
        Ok(cluster) => return Some(cluster),
        Err(why) if setup.kubeconfig().is_none() && setup.config_map.is_none() => {
            skipped(&format!("the cluster: {why}"));
        }
        Err(why) => found.in_setup(&why),
    }
    None
}

async fn read_config(
    setup: &Setup,
    cluster: Option<&Cluster>,
    found: &mut Findings,
) -> Option<Config> {
    let read = match (&setup.config_map, cluster) {
        (Some(name), Some(cluster)) => cluster.watch_config(name, ControlFlow::Break).await,
        _ => setup
            .local_config()
            .map_err(ConfigProblem::Bad)
            .transpose()?,
    };
    match read {
        Ok(config) => {
            let listed = config.repositories.len();
            let discovery = if config.discovery { "on" } else { "off" };
            let workloads = config
                .workloads
                .map_or("off".to_owned(), |it| it.to_string());
            ok(&format!(
                "config: repositories listed: {listed}, discovery {discovery}, workloads {workloads}"
            ));
            return Some(config);
        }
        Err(ConfigProblem::Unreachable(why)) => found.in_cluster(&why),
        Err(ConfigProblem::Bad(why)) => found.in_setup(&why),
    }
    None
}

fn read_keys(setup: &Setup, config: &Config, found: &mut Findings) -> Keys {
    let keys = match setup.key_source().and_then(|source| source.load()) {
        Ok(keys) => keys,
        Err(why) => {
            found.in_setup(&why);
            return Keys::default();
        }
    };
    if let Err(why) = setup.require_key(&keys, config) {
        found.in_setup(&why);
    }
    senders::check_keys(&keys, config);
    keys
}

async fn check_forges(config: &Config, view: Option<&View>, setup: &Setup, found: &mut Findings) {
    let repositories = |view: &View| {
        let mut sources = Vec::new();
        for source in view.origins() {
            if let Some(repository) = source.origin.as_ref().and_then(|it| it.repository()) {
                sources.push((source.key.clone(), repository.clone()));
            }
        }
        sources
    };
    let sources = view.map(repositories);
    let tokens = setup.tokens_dir.as_deref();
    for finding in statuses::check(&config.statuses, tokens, sources.as_deref()).await {
        match finding {
            Finding::Ok(line) => ok(&line),
            Finding::Warning(line) => warning(&line),
            Finding::BadSetup(why) => found.in_setup(&why),
            Finding::BadForge(why) => found.in_cluster(&why),
        }
    }
}
