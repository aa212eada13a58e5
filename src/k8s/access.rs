//! The permissions that we use, and asking the API server whether we have them.

use super::{Cluster, ConfigMapName, call, objects};
use crate::model::{Feed, Kind};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams};
use std::fmt;

#[derive(Clone, Debug)]
pub struct Permission {
    pub(super) verb: &'static str,
    pub(super) group: &'static str,
    pub(super) plural: &'static str,
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
}

impl Permission {
    /// Everything that `serve` uses.
    pub fn needed(feeds: &[Feed], config: Option<&ConfigMapName>) -> Vec<Self> {
        let mut all = Vec::new();
        for feed in feeds {
            let namespace = feed.namespace.as_deref();
            all.extend(["list", "watch", "patch"].map(|verb| Self::on(feed.kind, verb, namespace)));
            all.extend((feed.kind == Kind::GitRepository).then(|| Self::create_events(namespace)));
        }
        all.extend(
            config
                .into_iter()
                .flat_map(|name| ["list", "watch"].map(|verb| Self::on_config(name, verb))),
        );
        all
    }

    pub(super) fn on(kind: Kind, verb: &'static str, namespace: Option<&str>) -> Self {
        let (group, plural) = objects::resource(kind);
        Self {
            verb,
            group,
            plural,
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
        let Permission {
            verb,
            group,
            plural,
            namespace,
            name,
        } = permission.clone();
        let (verb, group, resource) = (Some(verb.into()), Some(group.into()), Some(plural.into()));
        let attributes = ResourceAttributes {
            verb,
            group,
            resource,
            namespace,
            name,
            ..ResourceAttributes::default()
        };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let review = SelfSubjectAccessReview {
            spec,
            ..Default::default()
        };
        let answer = call(Api::all(self.0.clone()).create(&PostParams::default(), &review)).await;
        Ok(answer
            .map_err(|error| error.explain(permission))?
            .status
            .is_some_and(|status| status.allowed))
    }
}
