//! Requests that make fluxhook hold as much as its caps allow.

use crate::{
    caps,
    lab::{KEY, Reply, is_answered, pause, request, signature, until},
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

/// They wait for as long as they stay connected, since no controller runs.
pub fn fill_waiters(address: SocketAddr, push: impl Fn(usize) -> Value) -> Vec<TcpStream> {
    let wait = |index| {
        let mut notice = push(index);
        notice["wait"] = "30m".into();
        let mut stream = TcpStream::connect(address).unwrap();
        stream
            .write_all(&heavy(KEY, notice, caps::SMALL_BODY))
            .unwrap();
        stream
    };
    // The one too many is refused, which shows that all the others are waiting.
    let mut waiters: Vec<TcpStream> = (0..=caps::WAITERS).map(wait).collect();
    until("a waiter to be refused", || waiters.iter().any(is_answered));
    let mut refused = waiters.remove(waiters.iter().position(is_answered).unwrap());
    Reply::read(&mut refused).unwrap().expect(503, &["waiting"]);
    waiters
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
