//! A stand-in for Gitea, whose every answer is as costly to read as it can be.

use crate::{caps, lab::host};
use axum::{
    Router,
    body::{Body, Bytes},
    http::StatusCode,
};
use futures_util::{StreamExt, stream};
use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

/// More than fluxhook reads of a success or of an error.
const TOO_LARGE: usize = 1 << 20;
/// Each answer lacks its last byte for this long, so that those of several calls are held at once.
const SUSPENSE: Duration = Duration::from_millis(100);

pub struct Forge {
    pub port: u16,
    calls: Arc<AtomicUsize>,
}

impl Forge {
    /// How many different answers it gives, in turn.
    pub const ANSWERS: usize = 5;

    pub fn start() -> Self {
        let refused = StatusCode::UNPROCESSABLE_ENTITY;
        let answers: [_; Self::ANSWERS] = [
            (StatusCode::OK, statuses(caps::FORGE_ANSWER)),
            (refused, error(caps::FORGE_ERROR)),
            (StatusCode::OK, statuses(caps::FORGE_ANSWER)),
            (refused, error(TOO_LARGE)),
            (StatusCode::OK, statuses(TOO_LARGE)),
        ];
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let answer = move || {
            let (status, body) = answers[counter.fetch_add(1, Relaxed) % Self::ANSWERS].clone();
            async move { (status, with_a_late_end(body)) }
        };
        let port = host(Router::new().fallback(answer));
        Self { port, calls }
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }
}

/// As many as fit, each with three strings to keep.
fn statuses(size: usize) -> Bytes {
    let status = r#"{"context":"a","status":"b","description":"c"}"#;
    list("statuses", status, size)
}

/// Of all JSON, small objects take the most memory for their size.
fn error(size: usize) -> Bytes {
    list("message", r#"{"":0}"#, size)
}

fn list(field: &str, item: &str, size: usize) -> Bytes {
    let items = vec![item; (size - 32) / (item.len() + 1)].join(",");
    format!(r#"{{"{field}":[{items}]}}"#).into()
}

fn with_a_late_end(mut body: Bytes) -> Body {
    let end = body.split_off(body.len() - 1);
    let late = stream::once(async {
        tokio::time::sleep(SUSPENSE).await;
        end
    });
    Body::from_stream(stream::iter([body]).chain(late).map(Ok::<_, Infallible>))
}
