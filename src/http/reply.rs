//! Whole replies, as JSON.

use crate::{
    api::{Cause, Refusal},
    support::text,
};
use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

pub fn json(status: StatusCode, value: &impl Serialize) -> Response {
    let content_type = [(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    )];
    (status, content_type, encode(value)).into_response()
}

pub fn error(status: StatusCode, message: &str) -> Response {
    json(status, &serde_json::json!({"error": message}))
}

/// One line.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    (to_json(value) + "\n").into_bytes()
}

/// It may be printed in a terminal as it is.
pub fn to_json(value: &impl Serialize) -> String {
    text::escape_controls(serde_json::to_string(value).unwrap_or_default())
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.cause {
            Cause::Malformed => StatusCode::BAD_REQUEST,
            Cause::Unauthorized => StatusCode::UNAUTHORIZED,
            Cause::Forbidden => StatusCode::FORBIDDEN,
            Cause::NotFound => StatusCode::NOT_FOUND,
            Cause::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Cause::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Cause::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        let response = error(status, &self.message);
        if self.cause == Cause::Unavailable {
            // A new connection may reach another replica.
            let headers = [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")];
            return (headers, response).into_response();
        }
        response
    }
}
