//! Replies as JSON, whole or streamed.

use super::server::Waiting;
use crate::{
    bridge::Wait,
    refusal::{Cause, Refusal},
    report::{Line, NDJSON, Report},
};
use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use std::{convert::Infallible, time::Duration};

/// Well under the 30 s and 60 s after which proxies close a quiet connection.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub fn json(status: StatusCode, value: &impl Serialize) -> Response {
    (
        status,
        [(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        )],
        encode(value),
    )
        .into_response()
}

pub fn error(status: StatusCode, message: &str) -> Response {
    json(status, &serde_json::json!({"error": message}))
}

/// Progress as it happens. The status goes out first, so it is 200 whatever the last line will say.
pub fn stream(accepted: Report, wait: Wait, waiting: Waiting) -> Response {
    let rest = stream::unfold(Some((wait, waiting)), |open| async {
        let (mut wait, waiting) = open?;
        let line = tokio::time::timeout(HEARTBEAT, wait.next())
            .await
            .unwrap_or(Line::Heartbeat);
        let more = matches!(line, Line::Progress { .. } | Line::Heartbeat);
        Some((line, more.then_some((wait, waiting))))
    });
    let lines = stream::iter([Line::Accepted(accepted)])
        .chain(rest)
        .map(|line| Ok::<_, Infallible>(encode(&line)));
    // nginx holds a reply back until it is complete, unless told not to.
    let headers = [
        ("content-type", NDJSON),
        ("cache-control", "no-cache, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(lines)).into_response()
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).unwrap_or_default();
    bytes.push(b'\n');
    bytes
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.cause.describe().0).unwrap_or(StatusCode::BAD_REQUEST);
        let response = error(status, &self.message);
        if self.cause == Cause::Unavailable {
            // A new connection may reach another replica.
            return (
                [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")],
                response,
            )
                .into_response();
        }
        response
    }
}
