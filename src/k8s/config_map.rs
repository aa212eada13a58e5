//! The config from a ConfigMap.

use super::{
    Change, Cluster, Permission,
    watch::{self, End, Watch, Watched},
};
use crate::{config::Config, model::is_name};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::Request;
use std::{fmt, ops::ControlFlow, str::FromStr};

const KEY: &str = "config.yaml";

#[derive(Clone, Debug)]
pub struct ConfigMapName {
    pub namespace: String,
    pub name: String,
}

impl FromStr for ConfigMapName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/') {
            Some((namespace, name)) if is_name(namespace) && is_name(name) => Ok(Self {
                namespace: namespace.into(),
                name: name.into(),
            }),
            _ => Err("expected NAMESPACE/NAME"),
        }
    }
}

impl fmt::Display for ConfigMapName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConfigMap {}/{}", self.namespace, self.name)
    }
}

pub enum ConfigProblem {
    /// The ConfigMap is missing, or its config is invalid.
    Bad(String),
    /// We could not get at it.
    Unreachable(String),
}

impl Watched for ConfigMap {
    fn resource_version(&self) -> Option<String> {
        self.metadata.resource_version.clone()
    }
}

impl Cluster {
    /// Hands `take` each version of the config until it has had enough.
    pub async fn watch_config<B>(
        &self,
        name: &ConfigMapName,
        mut take: impl FnMut(Result<Config, ConfigProblem>) -> ControlFlow<B>,
    ) -> B {
        let missing = || Err(ConfigProblem::Bad(format!("{name} does not exist")));
        let mut found = false;
        let mut current = Config::default();
        let take = |change: Change<ConfigMap>| match change {
            Change::Put(map) => {
                found = true;
                let read = parse(&map, &current);
                if let Ok(config) = &read {
                    current.clone_from(config);
                }
                take(read.map_err(|why| ConfigProblem::Bad(format!("{name}: {why}"))))
            }
            Change::Listing => {
                found = false;
                ControlFlow::Continue(())
            }
            Change::Listed if !found => take(missing()),
            Change::Delete(_) => take(missing()),
            Change::Broken(broken) => take(Err(ConfigProblem::Unreachable(broken.message))),
            Change::Listed | Change::Working => ControlFlow::Continue(()),
        };
        let mut watch = Watch {
            cluster: self,
            // With this selector, a Role that names the one ConfigMap is enough.
            fields: Some(format!("metadata.name={}", name.name)),
            label: None,
            renewal: watch::RENEWAL,
            permission: Permission::on_config(name, "list"),
            take,
            failures: 0,
        };
        let collection = Request::new(format!("/api/v1/namespaces/{}/configmaps", name.namespace));
        loop {
            let Err(end) = match watch.list(&collection).await {
                Ok(version) => watch.follow(&collection, version).await,
                Err(end) => Err(end),
            };
            let (verb, error) = match end {
                End::Enough(result) => return result,
                End::Failed { verb, error } => (verb, error),
            };
            if let ControlFlow::Break(result) = watch.report(verb, &error) {
                return result;
            }
            tokio::time::sleep(watch.pause(&error, watch::LONGEST_PAUSE)).await;
        }
    }
}

fn parse(map: &ConfigMap, current: &Config) -> Result<Config, String> {
    let text = map
        .data
        .as_ref()
        .and_then(|data| data.get(KEY))
        .map(String::as_bytes);
    // kubectl files what is not UTF-8 under `binaryData`.
    let bytes = text.or_else(|| Some(&map.binary_data.as_ref()?.get(KEY)?.0));
    Config::reparse(bytes.ok_or(format!("it has no key {KEY}"))?, current)
}
