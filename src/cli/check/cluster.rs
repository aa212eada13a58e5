//! The cluster's CRDs, and the permissions of whoever runs the check.

use super::findings::{Findings, ok, skipped, warning};
use crate::{
    cli::setup::Setup,
    config::Config,
    k8s::{Cluster, Permission},
    kinds::Manifest,
    model::{Feed, Role, Unwatched, View},
    route::mapping,
};
use std::collections::BTreeSet;

const WITHOUT_VALUES: &str =
    "an object with valuesFrom is asked whenever the owner of those changes";
const WITHOUT_PODS: &str =
    "a workload that does not run gives no cause, and fails only after ten minutes";

/// Returns the objects, if the required kinds could be listed.
pub async fn check(
    cluster: &Cluster,
    setup: &Setup,
    config: &Config,
    found: &mut Findings,
) -> Option<View> {
    let mut feeds = setup.feeds();
    if config.workloads.is_none() {
        feeds.retain(|feed| feed.kind.role != Role::Workload);
    }
    for permission in Permission::of_the_rest(&feeds, setup.config_map.as_ref()) {
        match cluster.allows(&permission).await {
            Ok(true) => ok(&format!("may {permission}")),
            Ok(false) => found.in_cluster(&format!("missing permission: {permission}")),
            Err(why) => {
                found.in_cluster(&why);
                return None;
            }
        }
    }

    let mut view = View::default();
    let mut is_complete = true;
    let mut absent = Vec::new();
    let mut forbidden = Vec::new();
    for feed in &feeds {
        let mut problems = BTreeSet::new();
        match cluster.list(feed).await {
            Ok(all) => {
                let version = cluster.version(feed.kind);
                ok(&format!("{feed}: {} found, as {version}", all.len()));
                store(feed, all, &mut view);
            }
            Err(broken) if feed.kind.required => {
                is_complete = false;
                problems.insert(broken.message);
            }
            Err(broken) if broken.unwatched == Some(Unwatched::NoCrd) => {
                absent.push(feed);
                continue;
            }
            Err(broken) if broken.unwatched == Some(Unwatched::Forbidden) => {
                if feed.kind.role == Role::Values {
                    warning(&format!("may not list {feed}: {WITHOUT_VALUES}"));
                } else {
                    forbidden.push(feed);
                }
                continue;
            }
            Err(broken) => _ = problems.insert(broken.message),
        }
        problems.extend(missing_permissions(cluster, feed).await);
        report(feed, problems, found);
    }

    let workloads = feeds
        .iter()
        .filter(|feed| feed.kind.role == Role::Workload && view.coverage.has(feed));
    for namespace in BTreeSet::from_iter(workloads.map(|feed| feed.namespace.as_deref())) {
        check_pods(cluster, namespace).await;
    }
    if !absent.is_empty() {
        let kinds = mapping::name_feeds(absent);
        skipped(&format!("the cluster has no CRD for {kinds}"));
    }
    if !forbidden.is_empty() {
        let kinds = mapping::name_feeds(forbidden);
        warning(&format!(
            "may not list {kinds}: pushes are not followed into them"
        ));
    }
    is_complete.then_some(view)
}

async fn check_pods(cluster: &Cluster, namespace: Option<&str>) {
    for permission in Permission::of_pods(namespace) {
        match cluster.allows(&permission).await {
            Ok(true) => ok(&format!("may {permission}")),
            Ok(false) => warning(&format!("may not {permission}: {WITHOUT_PODS}")),
            Err(why) => warning(&why),
        }
    }
}

fn store(feed: &Feed, all: Vec<Manifest>, view: &mut View) {
    for manifest in all {
        if let Some(why) = manifest.unreadable {
            warning(&format!("{} cannot be read: {why}", manifest.object.key));
        }
        view.put(*manifest.object);
    }
    view.coverage.set(feed, Ok(()));
}

async fn missing_permissions(cluster: &Cluster, feed: &Feed) -> Vec<String> {
    let mut problems = Vec::new();
    for permission in Permission::of_feed(feed) {
        match cluster.allows(&permission).await {
            Ok(true) => {}
            Ok(false) => problems.push(format!("missing permission: {permission}")),
            Err(why) => problems.push(why),
        }
    }
    problems
}

/// What is wrong with a kind that the bridge can do without is a warning.
fn report(feed: &Feed, problems: BTreeSet<String>, found: &mut Findings) {
    for problem in problems {
        if feed.kind.required {
            found.in_cluster(&problem);
        } else if feed.kind.role == Role::Values {
            warning(&format!("{problem}: {WITHOUT_VALUES}"));
        } else {
            warning(&format!("{feed} cannot be followed fully: {problem}"));
        }
    }
}
