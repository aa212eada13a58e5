//! The unsigned routes of `fluxcd-reconciler`.

use super::{Public, reply, server::Peer};
use crate::{
    api::{Cause, Outcome},
    kinds,
    model::{Key, Kind, is_name},
    sinks::history::Call,
};
use axum::{
    Extension,
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use std::sync::Arc;

type Names = Result<Path<(String, String)>, PathRejection>;

pub async fn source(
    public: State<Arc<Public>>,
    peer: Extension<Arc<Peer>>,
    names: Names,
) -> Response {
    reconcile(&public, &peer, kinds::GIT_REPOSITORY, names).await
}

pub async fn kustomization(
    public: State<Arc<Public>>,
    peer: Extension<Arc<Peer>>,
    names: Names,
) -> Response {
    reconcile(&public, &peer, kinds::KUSTOMIZATION, names).await
}

async fn reconcile(public: &Public, peer: &Arc<Peer>, kind: Kind, names: Names) -> Response {
    let call = public.call(peer, Call::LEGACY);
    let asked = match names {
        Ok(Path((namespace, name))) if is_name(&namespace) && is_name(&name) => public
            .bridge
            .reconcile(call.id, &Key::new(kind, &namespace, &name)),
        _ => Err(Cause::NotFound.because("no Kubernetes object can have this namespace and name")),
    };
    let (accepted, wait) = match asked {
        Ok(asked) => asked,
        Err(refusal) => return public.refuse(call, refusal),
    };
    public.bridge.record(call, accepted);
    let _waiting = peer.wait(&wait);
    let report = match wait.result().await {
        Ok(report) => report,
        Err(refusal) => return refusal.into_response(),
    };
    let status = match report.outcome {
        Outcome::Handled => return reply::json(StatusCode::OK, &report.to_wire()),
        Outcome::Timeout => StatusCode::GATEWAY_TIMEOUT,
        Outcome::Failed => StatusCode::BAD_GATEWAY,
        _ => StatusCode::NOT_FOUND,
    };
    reply::error(status, report.why.as_ref().map_or("", |why| &why.message))
}
