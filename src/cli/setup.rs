//! The flags that `serve` and `check` share: where the cluster, the config and the keys are.

use crate::{
    config::{Config, KeySource, Keys, Secret},
    k8s::{Cluster, ConfigMapName},
    kinds,
    model::{Feed, is_name},
};
use clap::builder::{OsStringValueParser, TypedValueParser};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Setup {
    /// The cluster [default: KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    // An empty value is the default, as it is for `fluxcd-reconciler`.
    #[arg(long, value_name = "FILE", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    kubeconfig: Option<PathBuf>,
    /// Read the config from this file
    #[arg(long, value_name = "FILE", conflicts_with = "config_map")]
    pub config: Option<PathBuf>,
    /// Read the config from this ConfigMap's key config.yaml
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub config_map: Option<ConfigMapName>,
    /// A folder of keys, each in a file SENDER or SENDER.anything; FLUXHOOK_SECRET is the key of
    /// sender "default"
    #[arg(long, value_name = "DIR")]
    keys_dir: Option<PathBuf>,
    /// A folder of the forges' tokens, for the config's `statuses`
    #[arg(long, value_name = "DIR")]
    pub tokens_dir: Option<PathBuf>,
    /// Watch only this namespace; can be repeated [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,
    /// Also serve the unsigned GET routes of fluxcd-reconciler; then no key is needed
    #[arg(long)]
    pub legacy_routes: bool,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_name(text)
        .then(|| text.to_owned())
        .ok_or("not a Kubernetes name")
}

impl Setup {
    pub fn feeds(&self) -> Vec<Feed> {
        Feed::all(kinds::all(), &self.namespace)
    }

    pub fn kubeconfig(&self) -> Option<&Path> {
        self.kubeconfig
            .as_deref()
            .filter(|path| !path.as_os_str().is_empty())
    }

    pub async fn connect(&self) -> Result<Cluster, String> {
        Cluster::connect(self.kubeconfig()).await
    }

    pub fn key_source(&self) -> Result<KeySource, String> {
        Ok(KeySource {
            dir: self.keys_dir.clone(),
            env: Secret::from_env()?,
        })
    }

    /// The config, unless it is in the cluster.
    pub fn local_config(&self) -> Result<Option<Config>, String> {
        match &self.config {
            Some(path) => Config::read(path).map(Some),
            None => Ok(self.config_map.is_none().then(Config::default)),
        }
    }

    /// Fails if nobody could use the bridge.
    pub fn require_key(&self, keys: &Keys, config: &Config) -> Result<(), String> {
        let posts_statuses = !config.statuses.forges.is_empty();
        if self.legacy_routes || posts_statuses || !config.scopes(keys).is_empty() {
            Ok(())
        } else if keys.is_empty() {
            let how = "set FLUXHOOK_SECRET, or put a key file into --keys-dir";
            Err(format!(
                "no key: {how} (make one with: openssl rand -hex 32)"
            ))
        } else {
            let senders: Vec<&str> = keys.iter().map(|key| &*key.sender).collect();
            Err(format!(
                "no key counts: the config's `senders` lists none of those who have one ({})",
                senders.join(", ")
            ))
        }
    }
}
