//! Requests that make fluxhook hold as much as its caps allow.

use crate::{
    caps,
    lab::{pause, request, signature},
    notice,
};
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

pub const WRONG_KEY: &str = "not the key";

/// A request with headers near their limit and a body of this size.
pub fn heavy(key: &str, notice: Value, size: usize) -> Vec<u8> {
    let body = notice::padded(notice, size);
    let signature = format!("sha256={}", signature(key, &body));
    let padding = "x".repeat(caps::HEADERS - 512);
    request(
        "POST /hook",
        &[("X-Signature", &signature), ("X-Padding", &padding)],
        &body,
    )
}

/// The same push, along with as many other refs as a notice may name, each as long as it may be.
pub fn most_refs(push: Value, max_body: usize) -> Value {
    let count = caps::REFS.min(max_body / (caps::FIELD + 200));
    let moved =
        |name: String| json!({"ref": name, "before": push["before"], "commit": push["commit"]});
    let others = (1..count).map(|index| {
        format!(
            "refs/heads/{index:0width$}",
            width = caps::FIELD - "refs/heads/".len()
        )
    });
    let refs: Vec<Value> = others
        .chain(["refs/heads/main".into()])
        .map(moved)
        .collect();
    json!({"repository": push["repository"], "refs": refs})
}

/// Sends these bytes and then nothing, until it is refused or the time is up.
pub fn stall(address: SocketAddr, bytes: &[u8], end: Instant) {
    if let Ok(mut stream) = TcpStream::connect(address) {
        let left = end.saturating_duration_since(Instant::now());
        let timeout = left.max(Duration::from_millis(1));
        stream.set_read_timeout(Some(timeout)).unwrap();
        _ = stream.write_all(bytes).and_then(|()| stream.read(&mut [0]));
    }
    // Coming back at once would push out the others before their bytes are read.
    pause(100);
}
