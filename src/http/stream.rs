//! A wait's progress as it happens, one JSON object a line.

use super::{
    pieces::{self, CHUNK},
    reply::encode,
    server::Waiting,
};
use crate::{
    api::{Line, NDJSON, Reply, millis},
    bridge::{Message, Wait},
    report::{Report, Target},
    support::limits,
};
use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use std::{convert::Infallible, sync::Arc, time::Duration};
use tokio::time::timeout_at;

/// Well under the 30 s and 60 s after which proxies close a quiet connection.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Lines are encoded only as fast as they are read.
type Chunks = Box<dyn Iterator<Item = Vec<u8>> + Send>;

struct Stream {
    wait: Wait,
    /// Progress that is not written yet, from this target on.
    targets: Arc<[Arc<Target>]>,
    written: usize,
    elapsed_ms: u64,
    _waiting: Waiting,
}

/// The status goes out first, so it is 200 whatever the last line will say.
pub fn reply(accepted: Report, wait: Wait, waiting: Waiting) -> Response {
    let stream = Stream {
        wait,
        targets: Arc::default(),
        written: 0,
        elapsed_ms: 0,
        _waiting: waiting,
    };
    let rest = stream::unfold(Some(stream), async |stream| {
        Some(stream?.next_chunks().await)
    });
    let chunks = stream::iter(line_of(accepted, Line::Accepted)).chain(rest.flat_map(stream::iter));
    // nginx holds a reply back until it is complete, unless told not to.
    let headers = [
        ("content-type", NDJSON),
        ("cache-control", "no-cache, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(chunks.map(Ok::<_, Infallible>))).into_response()
}

fn line_of(report: Report, event: fn(Reply) -> Line) -> Chunks {
    Box::new(pieces::line(pieces::of_report(report, event)).map(String::into_bytes))
}

fn one(chunk: Vec<u8>) -> Chunks {
    Box::new(std::iter::once(chunk))
}

impl Stream {
    /// Also returns the stream, unless these chunks are its last.
    async fn next_chunks(mut self) -> (Chunks, Option<Self>) {
        let heartbeat = tokio::time::Instant::now() + HEARTBEAT;
        loop {
            let chunk = self.encode_progress();
            if !chunk.is_empty() {
                return (one(chunk), Some(self));
            }
            let last = match timeout_at(heartbeat, self.wait.next()).await {
                Err(_) => return (one(encode(&Line::Heartbeat)), Some(self)),
                Ok(Ok(Message::Progress { elapsed, targets })) => {
                    self.targets = targets;
                    self.written = 0;
                    self.elapsed_ms = millis(elapsed);
                    continue;
                }
                Ok(Ok(Message::Result(report))) => line_of(*report, Line::Result),
                Ok(Err(refusal)) => one(encode(&Line::Error {
                    error: refusal.message,
                })),
            };
            return (last, None);
        }
    }

    fn encode_progress(&mut self) -> Vec<u8> {
        let mut chunk = Vec::new();
        // A verdict does not queue behind the news of a large rollout, which it sums up.
        if self.wait.is_answered() && self.targets.len() > limits::TARGETS {
            return chunk;
        }
        while chunk.len() < CHUNK
            && let Some(target) = self.targets.get(self.written)
        {
            self.written += 1;
            if !target.is_untold() {
                chunk.extend(encode(&Line::Progress {
                    elapsed_ms: self.elapsed_ms,
                    target: target.to_wire(),
                }));
            }
        }
        chunk.shrink_to_fit();
        chunk
    }
}
