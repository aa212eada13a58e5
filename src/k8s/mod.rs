//! The only code that talks to Kubernetes.

mod access;
mod call;
mod children;
mod config_map;
mod feed;
mod paging;
mod pods;
mod watch;

pub use access::Permission;
pub use children::ListError;
pub use config_map::{ConfigMapName, ConfigProblem};
pub use watch::{Broken, Change};

use crate::{
    kinds::{ANNOTATION, RESET_ANNOTATION, record},
    model::{Key, Kind, PatchError, Written},
    support::{limits, text},
};
use call::{CallError, in_time};
use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api, Client,
    api::{Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::Request,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::Path, sync::Arc};
use tokio::sync::Notify;

/// Our field manager. Not one that starts with `kubectl`, whose fields kustomize-controller
/// removes.
pub const MANAGER: &str = "fluxhook";

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    /// The version in which each kind was last listed.
    versions: Arc<Mutex<BTreeMap<Kind, &'static str>>>,
    /// Pages are read one at a time, and a page's time runs from its turn.
    page_reader: Arc<tokio::sync::Mutex<()>>,
    /// Ends the pause of the watches whose kind is absent or forbidden.
    look_again: Arc<Notify>,
}

impl Cluster {
    /// Without a path: `KUBECONFIG`, `~/.kube/config`, or the pod's account. Makes no request.
    pub async fn connect(kubeconfig: Option<&Path>) -> Result<Self, String> {
        let mut config = match kubeconfig {
            Some(path) => {
                let explain = |error| {
                    format!(
                        "kubeconfig {}: {}",
                        path.display(),
                        text::root_cause(&error)
                    )
                };
                let file = Kubeconfig::read_from(path).map_err(explain)?;
                let options = KubeConfigOptions::default();
                kube::Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(explain)?
            }
            None => kube::Config::infer().await.map_err(|error| {
                let cause = text::root_cause(&error);
                format!(
                    "no cluster found: give --kubeconfig, set KUBECONFIG or run in a pod ({cause})"
                )
            })?,
        };
        // The engine retries, and must hear of each failure.
        config.default_retry = false;
        config.connect_timeout = Some(limits::API_CALL);
        let client = Client::try_from(config)
            .map_err(|error| format!("cannot use the kubeconfig: {error}"))?;
        Ok(Self {
            client,
            versions: Arc::default(),
            page_reader: Arc::default(),
            look_again: Arc::default(),
        })
    }

    /// Sets the request annotation, and nothing else.
    pub async fn annotate(&self, key: &Key, value: &str, resets: bool) -> Result<(), PatchError> {
        let mut metadata = json!({"annotations": {ANNOTATION: value}});
        if resets {
            metadata["annotations"][RESET_ANNOTATION] = value.into();
        }
        let result = self.patch_metadata(key, metadata).await;
        result.map_err(|error| patch_error(key, &error))
    }

    /// Sets a source's record, unless the source has changed since this version.
    pub async fn write_record(&self, source: &Key, version: u64, text: &str) -> Written {
        let metadata = json!({
            "resourceVersion": version.to_string(),
            "annotations": {record::ANNOTATION: text},
        });
        match self.patch_metadata(source, metadata).await {
            Ok(()) => Written::Done,
            Err(error) if matches!(error.code, Some(404 | 409)) => Written::Conflict,
            Err(error) => Written::Failed(patch_error(source, &error)),
        }
    }

    async fn patch_metadata(&self, key: &Key, metadata: Value) -> Result<(), CallError> {
        let patch = Patch::Merge(json!({"metadata": metadata}));
        let params = PatchParams {
            field_manager: Some(MANAGER.into()),
            ..PatchParams::default()
        };
        let collection = collection(key.kind, self.version(key.kind), Some(key.namespace()));
        let call = async {
            let body = self
                .open(collection.patch_metadata(key.name(), &params, &patch)?)
                .await?;
            // The connection is used again only if the answer is read to its end.
            _ = body.try_for_each(async |_| Ok(())).await;
            Ok::<_, CallError>(())
        };
        in_time(call).await
    }

    pub async fn create_event(&self, event: &Event) -> Result<(), String> {
        let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
        let events = Api::namespaced(self.client.clone(), namespace);
        match in_time(events.create(&PostParams::default(), event)).await {
            Ok(_) => Ok(()),
            Err(error) => Err(error.explain(&Permission::create_events(Some(namespace)))),
        }
    }

    /// The version in which the cluster serves a kind.
    pub fn version(&self, kind: Kind) -> &'static str {
        let listed = self.versions.lock().get(&kind).copied();
        listed
            .or(kind.versions.first().copied())
            .unwrap_or_default()
    }
}

fn collection(kind: Kind, version: &str, namespace: Option<&str>) -> Request {
    let namespace = namespace
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    let group = match kind.group {
        "" => "api".to_owned(),
        group => format!("apis/{group}"),
    };
    Request::new(format!("/{group}/{version}{namespace}/{}", kind.plural))
}

fn patch_error(key: &Key, error: &CallError) -> PatchError {
    PatchError {
        forbidden: error.code == Some(403),
        retry_after: error.retry_after,
        message: error.explain(&Permission::on(key.kind, "patch", Some(key.namespace()))),
    }
}
