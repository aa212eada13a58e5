//! The least that any tool must do: a bare PATCH of the annotation.

use crate::{
    lab::{Cluster, PATIENCE, RUNTIME},
    size,
};
use chrono::{SecondsFormat, Utc};
use serde_json::json;
use std::time::Duration;

/// Only the metadata comes back: the cheapest answer, and the one that the others ask for.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// How often the callers of `fluxcd-reconciler` ask.
pub fn polling_period() -> Duration {
    Duration::from_secs(size(30, 5))
}

pub async fn try_annotate(client: &kube::Client, path: &str) -> Result<(), kube::Error> {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Nanos, true);
    let patch = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": now}}});
    let request = hyper::Request::patch(format!("{path}?fieldManager=floor"))
        .header("content-type", "application/merge-patch+json")
        .header("accept", METADATA);
    let call = client.request_text(request.body(patch.to_string().into_bytes()).unwrap());
    tokio::time::timeout(PATIENCE, call)
        .await
        .expect("the API server does not answer")
        .map(drop)
}

pub fn annotate(client: &kube::Client, kind: &str, namespace: &str, name: &str) {
    RUNTIME
        .block_on(try_annotate(client, &Cluster::path(kind, namespace, name)))
        .unwrap();
}
