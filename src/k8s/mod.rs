//! The only code that talks to Kubernetes.

mod access;
mod config_map;
mod events;
mod objects;
mod watch;

pub use access::Permission;
pub use config_map::ConfigMapName;
pub use events::Events;
pub use objects::Seen;
#[cfg(test)]
pub use objects::Wire;
pub use watch::Change;

use crate::{
    engine::PatchError,
    limits,
    model::{Feed, Key},
    text,
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use std::{path::Path, time::Duration};

/// Our field manager. Not one that starts with `kubectl`, whose fields kustomize-controller removes.
const MANAGER: &str = "fluxhook";

#[derive(Clone)]
pub struct Cluster(Client);

impl Cluster {
    /// Without a path: `KUBECONFIG`, `~/.kube/config`, or the pod's ServiceAccount. Makes no request.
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
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                    .await
                    .map_err(explain)?
            }
            None => kube::Config::infer().await.map_err(|error| {
                format!(
                    "no cluster found: give --kubeconfig, set KUBECONFIG or run in a pod ({})",
                    text::root_cause(&error)
                )
            })?,
        };
        // The engine retries, and must hear of each failure.
        config.default_retry = false;
        config.connect_timeout = Some(limits::API_CALL);
        Client::try_from(config)
            .map(Self)
            .map_err(|error| format!("cannot use the kubeconfig: {error}"))
    }

    /// Sets `reconcile.fluxcd.io/requestedAt`, and nothing else.
    pub async fn annotate(&self, key: &Key, value: &str) -> Result<(), PatchError> {
        let api = self.api(&Feed {
            kind: key.kind,
            namespace: Some(key.namespace().to_owned()),
        });
        let patch = serde_json::json!({"metadata": {"annotations": {objects::ANNOTATION: value}}});
        let params = PatchParams {
            field_manager: Some(MANAGER.into()),
            ..PatchParams::default()
        };
        call(api.patch_metadata(key.name(), &params, &Patch::Merge(patch)))
            .await
            .map(drop)
            .map_err(|error| PatchError {
                forbidden: error.code == 403,
                retry_after: error.retry_after,
                message: error.explain(&Permission::on(key.kind, "patch", Some(key.namespace()))),
            })
    }

    fn api(&self, feed: &Feed) -> Api<objects::Wire> {
        match &feed.namespace {
            Some(namespace) => Api::namespaced_with(self.0.clone(), namespace, &feed.kind),
            None => Api::all_with(self.0.clone(), &feed.kind),
        }
    }
}

/// A failed call to the API server.
struct CallError {
    /// The HTTP status; 0 if none came.
    code: u16,
    message: String,
    retry_after: Option<Duration>,
}

impl CallError {
    fn silent(message: impl Into<String>) -> Self {
        Self {
            code: 0,
            message: message.into(),
            retry_after: None,
        }
    }

    fn timeout() -> Self {
        Self::silent(format!("no answer in {} s", limits::API_CALL.as_secs()))
    }

    /// One line that says what to mend.
    fn explain(&self, attempt: &Permission) -> String {
        let message = text::clip(self.message.trim(), 300);
        let line = match self.code {
            0 => format!("cannot reach the API server: {message}"),
            401 => "the API server refuses our credentials".to_owned(),
            // An admission webhook or policy answers 403 too, and then its words are the explanation.
            403 if message.contains(" cannot ") => format!("missing permission: {attempt}"),
            404 if attempt.verb == "list" => {
                format!(
                    "missing CRD: {} v1; install Flux 2.0 or later",
                    attempt.resource()
                )
            }
            code => format!("the API server answers {code} to {attempt}: {message}"),
        };
        text::printable(&line).into_owned()
    }
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::silent(text::root_cause(&error));
        };
        let seconds = status
            .details
            .map(|details| details.retry_after_seconds.min(30));
        Self {
            code: status.code,
            message: status.message,
            retry_after: seconds.map(|s| Duration::from_secs(s.into())),
        }
    }
}

/// Gives a call the deadline that the client lacks.
async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    Ok(tokio::time::timeout(limits::API_CALL, request)
        .await
        .map_err(|_| CallError::timeout())??)
}
