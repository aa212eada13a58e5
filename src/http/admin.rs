//! The admin port: probes, metrics, the history and the status page. All read-only and unauthenticated.

use super::{page, reply};
use crate::bridge::Bridge;
use axum::{
    Router,
    extract::State,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde_json::json;
use std::sync::Arc;

type Shared = State<Arc<Bridge>>;

pub fn router(bridge: Arc<Bridge>) -> Router {
    Router::new()
        .route("/", get(status_page))
        .route(
            "/healthz",
            get(async || reply::json(StatusCode::OK, &json!({"status": "ok"}))),
        )
        .route("/readyz", get(readiness))
        .route(
            "/metrics",
            get(async |bridge: Shared| {
                (
                    [("content-type", prometheus::TEXT_FORMAT)],
                    bridge.render_metrics(),
                )
            }),
        )
        .route("/api/pushes", get(pushes))
        .fallback(async || {
            reply::error(
                StatusCode::NOT_FOUND,
                "no such route on the admin port; /hook is on the public one",
            )
        })
        .with_state(bridge)
}

/// A history entry on the wire.
#[derive(serde::Serialize)]
struct Listed {
    #[serde(flatten)]
    call: crate::sinks::history::Call,
    #[serde(flatten)]
    reply: crate::api::Reply,
}

async fn pushes(bridge: Shared) -> Response {
    let state = bridge.lock();
    let entries = state.history(|_| true).map(|entry| Listed {
        call: entry.call,
        reply: entry.report.to_wire(),
    });
    reply::json(StatusCode::OK, &entries.collect::<Vec<_>>())
}

async fn readiness(bridge: Shared) -> Response {
    match bridge.lock().unready() {
        None => reply::json(StatusCode::OK, &json!({"status": "ready"})),
        Some(why) => reply::error(StatusCode::SERVICE_UNAVAILABLE, &why),
    }
}

async fn status_page(bridge: Shared) -> Response {
    let policy =
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";
    let headers = [
        ("content-security-policy", policy),
        ("cache-control", "no-store"),
    ];
    (
        headers,
        Html(page::render(&bridge.lock(), chrono::Utc::now()).into_string()),
    )
        .into_response()
}
