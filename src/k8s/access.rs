//! The permissions that we use, and asking the API server whether we have them.

use super::{Cluster, ConfigMapName, call::in_time};
use crate::model::{Feed, Kind};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams};
use std::{collections::BTreeSet, fmt};

#[derive(Clone, Debug)]
pub struct Permission {
    pub(super) verb: &'static str,
    pub(super) group: &'static str,
    pub(super) plural: &'static str,
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
}

impl Permission {
    /// What `serve` uses of one feed.
    pub fn of_feed(feed: &Feed) -> Vec<Self> {
        let on = |verb| Self::on(feed.kind, verb, feed.namespace.as_deref());
        let mut all = vec![on("list"), on("watch")];
        if feed.kind.takes_requests {
            all.push(on("patch"));
        }
        all
    }

    /// What it uses to find a workload's newest pods, and to read them.
    pub fn of_pods(namespace: Option<&str>) -> [Self; 2] {
        [("apps", "replicasets"), ("", "pods")].map(|(group, plural)| Self {
            verb: "list",
            group,
            plural,
            namespace: namespace.map(str::to_owned),
            name: None,
        })
    }

    /// What else it uses beside its feeds.
    pub fn of_the_rest(feeds: &[Feed], config: Option<&ConfigMapName>) -> Vec<Self> {
        let namespaces: BTreeSet<_> = feeds.iter().map(|feed| feed.namespace.as_deref()).collect();
        let mut all: Vec<Self> = namespaces.into_iter().map(Self::create_events).collect();
        if let Some(name) = config {
            all.extend(["list", "watch"].map(|verb| Self::on_config(name, verb)));
        }
        all
    }

    pub(super) fn on(kind: Kind, verb: &'static str, namespace: Option<&str>) -> Self {
        Self {
            verb,
            group: kind.0.group,
            plural: kind.0.plural,
            namespace: namespace.map(str::to_owned),
            name: None,
        }
    }

    pub(super) fn on_config(config: &ConfigMapName, verb: &'static str) -> Self {
        let ConfigMapName { namespace, name } = config.clone();
        Self {
            verb,
            group: "",
            plural: "configmaps",
            namespace: Some(namespace),
            name: Some(name),
        }
    }

    pub(super) fn create_events(namespace: Option<&str>) -> Self {
        Self {
            verb: "create",
            group: "",
            plural: "events",
            namespace: namespace.map(str::to_owned),
            name: None,
        }
    }

    pub(super) fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.group)
            .trim_end_matches('.')
            .to_owned()
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self
            .name
            .as_ref()
            .map(|name| format!("/{name}"))
            .unwrap_or_default();
        let place = self
            .namespace
            .as_ref()
            .map_or("all namespaces".to_owned(), |name| {
                format!("namespace {name}")
            });
        write!(f, "{} {}{name} in {place}", self.verb, self.resource())
    }
}

impl Cluster {
    pub async fn allows(&self, permission: &Permission) -> Result<bool, String> {
        let attributes = ResourceAttributes {
            verb: Some(permission.verb.into()),
            group: Some(permission.group.into()),
            resource: Some(permission.plural.into()),
            namespace: permission.namespace.clone(),
            name: permission.name.clone(),
            ..Default::default()
        };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let review = SelfSubjectAccessReview {
            spec,
            ..Default::default()
        };
        let reviews = Api::all(self.client.clone());
        match in_time(reviews.create(&PostParams::default(), &review)).await {
            Ok(answer) => Ok(answer.status.is_some_and(|status| status.allowed)),
            Err(error) => Err(error.explain(permission)),
        }
    }
}
