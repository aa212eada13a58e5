//! The config from a ConfigMap.

use super::{Change, Cluster, Permission, watch};
use crate::{config::Config, model::is_name};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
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
        let parts = text
            .split_once('/')
            .filter(|(namespace, name)| is_name(namespace) && is_name(name));
        parts
            .map(|(namespace, name)| Self {
                namespace: namespace.into(),
                name: name.into(),
            })
            .ok_or("expected NAMESPACE/NAME")
    }
}

impl fmt::Display for ConfigMapName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConfigMap {}/{}", self.namespace, self.name)
    }
}

impl Cluster {
    /// Hands `take` each version of the config until it has had enough. Its second argument marks an error that is
    /// not about the config: we could not get at it.
    pub async fn watch_config<B>(
        &self,
        name: &ConfigMapName,
        mut take: impl FnMut(Result<Config, String>, bool) -> ControlFlow<B>,
    ) -> B {
        // With this selector, a Role that names the one ConfigMap is enough.
        let selector = Some(format!("metadata.name={}", name.name));
        let read = |map: ConfigMap| parse(&map).map_err(|why| format!("{name}: {why}"));
        let missing = || Err(format!("{name} does not exist"));
        let mut found = false;
        let changed = |change| match change {
            Change::Put(config) => {
                found = true;
                take(config, false)
            }
            Change::Listing => {
                found = false;
                ControlFlow::Continue(())
            }
            Change::Listed if !found => take(missing(), false),
            Change::Delete(_) => take(missing(), false),
            Change::Broken(why) => take(Err(why), true),
            Change::Listed | Change::Working => ControlFlow::Continue(()),
        };
        let api = Api::namespaced(self.0.clone(), &name.namespace);
        watch::run(
            api,
            selector,
            Permission::on_config(name, "list"),
            read,
            changed,
        )
        .await
    }
}

fn parse(map: &ConfigMap) -> Result<Config, String> {
    let text = map
        .data
        .as_ref()
        .and_then(|data| data.get(KEY))
        .map(String::as_bytes);
    // kubectl files what is not UTF-8 under `binaryData`.
    let bytes = text.or_else(|| Some(&map.binary_data.as_ref()?.get(KEY)?.0));
    Config::parse(bytes.ok_or(format!("it has no key {KEY}"))?)
}
