//! `fluxhook check`: would `serve` work with these flags, and what would each push reach?

use super::{Failure, say, setup::Setup};
use crate::{
    config::{Config, Keys, Pick},
    k8s::{Cluster, ConfigProblem, Permission},
    kinds::Seen,
    mapping,
    model::{Feed, Unwatched, View},
    push::Medium,
    route::{self, Reach},
    sinks::statuses::{self, Finding},
};
use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

const HELP: &str = "\
Give it the flags that you give to serve. It checks the permissions of whoever runs it, so for a ServiceAccount's:
  kubectl -n fluxhook exec deploy/fluxhook -- /fluxhook check --config-map fluxhook/fluxhook --keys-dir /etc/fluxhook/keys

Exit status: 2 for a problem with the config or keys, 1 for one in the cluster; warnings leave it 0.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Check only the config file and the keys, even if there is a cluster
    #[arg(long, conflicts_with_all = ["config_map", "kubeconfig"])]
    offline: bool,
}

/// Prints what is found, and keeps the errors.
#[derive(Default)]
struct Findings {
    in_setup: BTreeSet<String>,
    in_cluster: BTreeSet<String>,
}

impl Findings {
    fn setup<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result
            .inspect_err(|why| error(&mut self.in_setup, why))
            .ok()
    }

    fn cluster<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result
            .inspect_err(|why| error(&mut self.in_cluster, why))
            .ok()
    }
}

/// One cause fails several steps, such as a permission's review and then its use, but is told once.
fn error(told: &mut BTreeSet<String>, why: &str) {
    if told.insert(why.to_owned()) {
        say(&format!("error    {why}"));
    }
}

fn warning(line: &str) {
    say(&format!("warning  {line}"));
}

fn ok(line: &str) {
    say(&format!("ok       {line}"));
}

pub async fn run(Args { setup, offline }: Args) -> Result<(), Failure> {
    let mut found = Findings::default();
    let cluster = if offline {
        Err("--offline".into())
    } else {
        setup.connect().await
    };
    let cluster = match cluster {
        Err(why) if setup.kubeconfig().is_none() && setup.config_map.is_none() => {
            say(&format!("skipped  the cluster: {why}"));
            None
        }
        cluster => found.setup(cluster),
    };

    let config = match (&setup.config_map, &cluster) {
        (Some(name), Some(cluster)) => match cluster.watch_config(name, ControlFlow::Break).await {
            Ok(config) => Some(config),
            Err(ConfigProblem::Unreachable(why)) => found.cluster(Err(why)),
            Err(ConfigProblem::Bad(why)) => found.setup(Err(why)),
        },
        _ => found.setup(setup.local_config()).flatten(),
    };
    if let Some(config) = &config {
        let discovery = if config.discovery { "on" } else { "off" };
        ok(&format!(
            "config: repositories listed: {}, discovery {discovery}",
            config.repositories.len()
        ));
    }
    if let Some(keys) = found.setup(setup.key_source().and_then(|source| source.load())) {
        let config = config.clone().unwrap_or_default();
        found.setup(setup.require_key(&keys, &config));
        check_keys(&keys, &config);
    }

    let view = match &cluster {
        Some(cluster) => check_cluster(cluster, &setup, &mut found).await,
        None => None,
    };
    if let Some(config) = &config {
        check_forges(config, view.as_ref(), &setup, &mut found).await;
        if let Some(view) = &view {
            check_targets(config, view, &mut found);
        }
    }
    if !found.in_setup.is_empty() {
        Err(Failure::Usage(
            "the config, keys or kubeconfig need mending".into(),
        ))
    } else if !found.in_cluster.is_empty() {
        Err(Failure::Failed(
            "the cluster lacks something that the bridge needs".into(),
        ))
    } else {
        Ok(())
    }
}

fn check_keys(keys: &Keys, config: &Config) {
    for key in keys {
        if config.scope(&key.sender).is_none() {
            warning(&format!(
                "key {} does not count: sender {} is not in the config's `senders`",
                key.name, key.sender
            ));
        } else if key.secret.is_weak() {
            warning(&format!(
                "key {} is shorter than 16 bytes: make one with `openssl rand -hex 32`",
                key.name
            ));
        } else {
            ok(&format!("key {}: sender {}", key.name, key.sender));
        }
    }
    for sender in config.senders.iter().flat_map(|senders| senders.keys()) {
        if keys.iter().all(|key| *key.sender != **sender) {
            warning(&format!("sender {sender} has no key"));
        }
    }
}

/// Checks the permissions and CRDs, and returns the objects if the required kinds could be listed.
async fn check_cluster(cluster: &Cluster, setup: &Setup, found: &mut Findings) -> Option<View> {
    let feeds = setup.feeds();
    for permission in Permission::of_the_rest(&feeds, setup.config_map.as_ref()) {
        if found.cluster(cluster.allows(&permission).await)? {
            ok(&format!("may {permission}"));
        } else {
            error(
                &mut found.in_cluster,
                &format!("missing permission: {permission}"),
            );
        }
    }
    let mut view = View::default();
    for feed in &feeds {
        check_feed(cluster, feed, &mut view, found).await;
    }
    let lacks = |feed: &Feed| {
        feed.kind.required
            && view
                .coverage
                .feed(feed.kind, feed.namespace.as_deref().unwrap_or_default())
                .is_err()
    };
    if feeds.iter().any(lacks) {
        None
    } else {
        Some(view)
    }
}

/// What is wrong with a kind that the bridge can do without is a warning.
async fn check_feed(cluster: &Cluster, feed: &Feed, view: &mut View, found: &mut Findings) {
    let listed = cluster.list(feed).await;
    if !feed.kind.required
        && listed
            .as_ref()
            .is_err_and(|broken| broken.unwatched == Some(Unwatched::NoCrd))
    {
        return say(&format!("skipped  {feed}: the cluster has no such CRD"));
    }
    let mut problems = BTreeSet::new();
    for permission in Permission::of_feed(feed) {
        match cluster.allows(&permission).await {
            Ok(true) => {}
            Ok(false) => _ = problems.insert(format!("missing permission: {permission}")),
            Err(why) => _ = problems.insert(why),
        }
    }
    match listed {
        Ok(all) => {
            ok(&format!(
                "{feed}: {} found, as {}",
                all.len(),
                cluster.version(feed.kind)
            ));
            for seen in all {
                match seen {
                    Seen::Object(object) => _ = view.put(*object, chrono::Utc::now().into()),
                    Seen::Unreadable(key, why) => warning(&format!("{key} cannot be read: {why}")),
                }
            }
            view.coverage.set(feed, Ok(()));
        }
        Err(broken) => _ = problems.insert(broken.message),
    }
    if feed.kind.required {
        for problem in &problems {
            error(&mut found.in_cluster, problem);
        }
    } else if let Some(problem) = problems.first() {
        warning(&format!("{feed} cannot be followed fully: {problem}"));
    }
}

async fn check_forges(config: &Config, view: Option<&View>, setup: &Setup, found: &mut Findings) {
    let git_sources = |view: &View| -> Vec<_> {
        let origins = view
            .origins()
            .filter_map(|source| Some((&source.key, source.origin.as_ref()?)));
        let of_git = origins.filter(|(_, origin)| origin.medium == Medium::Git);
        of_git
            .map(|(key, origin)| (key.clone(), origin.location.clone()))
            .collect()
    };
    let sources = view.map(git_sources);
    for finding in statuses::check(
        &config.statuses,
        setup.tokens_dir.as_deref(),
        sources.as_deref(),
    )
    .await
    {
        match finding {
            Finding::Ok(line) => ok(&line),
            Finding::Warning(line) => warning(&line),
            Finding::BadSetup(why) => error(&mut found.in_setup, &why),
            Finding::BadForge(why) => error(&mut found.in_cluster, &why),
        }
    }
}

fn check_targets(config: &Config, view: &View, found: &mut Findings) {
    for (repository, selectors) in &config.repositories {
        for selector in selectors
            .iter()
            .filter(|selector| route::select(selector, view).is_empty())
        {
            match selector.pick {
                Pick::Name(_) => error(
                    &mut found.in_cluster,
                    &format!("{repository}: {selector} does not exist in a watched namespace"),
                ),
                Pick::Labels(_) => warning(&format!("{repository}: {selector} matches nothing")),
            }
        }
    }
    for (sender, scope) in config.senders.iter().flatten() {
        let reach = Reach::new(Arc::new(config.clone()), vec![scope.clone()], false);
        if !view.origins().any(|source| reach.is_pushable(source, view)) {
            warning(&format!(
                "sender {sender} reaches no source: compare its scope with the table"
            ));
        }
    }
    let rows: Vec<_> = mapping::rows(config, view).collect();
    for row in rows.iter().filter(|row| row.hosts.len() > 1) {
        let hosts = Vec::from_iter(row.hosts.iter().copied()).join(", ");
        let advice =
            "if those are different servers, give each sender its `hosts`, or send --git-host";
        warning(&format!(
            "{} is on several git hosts ({hosts}): {advice}",
            row.repository
        ));
    }
    let width = rows
        .iter()
        .map(|row| row.repository.to_string().chars().count())
        .chain(["REPOSITORY".len()])
        .max()
        .unwrap_or_default();
    say("");
    say(&format!("{:width$}  {:10}  OBJECTS", "REPOSITORY", "FOUND"));
    for row in &rows {
        let name = row.repository.to_string();
        let mut lead = (&*name, if row.listed { "listed" } else { "discovered" });
        for object in row
            .objects
            .iter()
            .map(String::as_str)
            .chain(row.objects.is_empty().then_some("nothing"))
        {
            say(&format!("{:width$}  {:10}  {object}", lead.0, lead.1));
            lead = ("", "");
        }
    }
}
