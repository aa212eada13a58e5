//! Signed notices, which fluxhook and a `generic-hmac` Receiver take alike, and a connection to
//! time them on.

use crate::lab::{KEY, PATIENCE, request, signature};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Instant,
};

/// About the size of a git server's payload for one commit.
const SIZE: usize = 1500;

/// Where on loopback a contender takes notices.
#[derive(Clone)]
pub struct Hook {
    pub port: u16,
    pub path: String,
}

impl Hook {
    pub fn of(bridge: &crate::lab::Bridge) -> Self {
        Self {
            port: bridge.port,
            path: "/hook".into(),
        }
    }

    /// The bytes of the request that announces this notice.
    pub fn signed(&self, notice: Value) -> Vec<u8> {
        let body = padded(notice, SIZE);
        let signature = format!("sha256={}", signature(KEY, &body));
        let headers = [
            ("Content-Type", "application/json"),
            ("X-Signature", &signature),
        ];
        request(&format!("POST {}", self.path), &headers, &body)
    }
}

/// The id of a made-up repository's commit with this number.
pub fn commit(repository: &str, number: usize) -> String {
    hex::encode(&Sha256::digest(format!("{repository} {number}"))[..20])
}

/// The push that follows commit `number` of a made-up repository.
pub fn push(repository: &str, number: usize) -> Value {
    moved(
        repository,
        &commit(repository, number),
        &commit(repository, number + 1),
    )
}

pub fn moved(repository: &str, before: &str, commit: &str) -> Value {
    json!({"repository": repository, "ref": "refs/heads/main", "before": before, "commit": commit})
}

/// A body of exactly this size.
pub fn padded(mut notice: Value, size: usize) -> Vec<u8> {
    notice["message"] = "".into();
    notice["message"] = "x".repeat(size - notice.to_string().len()).into();
    notice.to_string().into_bytes()
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Accepted,
    Refused,
}

/// `None` until these bytes hold a whole reply. Unlike the lab's reader it does no work worth
/// timing.
pub fn answer(bytes: &[u8]) -> Option<Answer> {
    let end = bytes.windows(4).position(|window| window == b"\r\n\r\n")?;
    let head = str::from_utf8(&bytes[..end]).unwrap();
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    let (_, length) = headers
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"))
        .expect("a reply's length");
    let length: usize = length.parse().unwrap();
    if bytes.len() < end + 4 + length {
        return None;
    }
    match head.split(' ').nth(1) {
        Some("202") => Some(Answer::Accepted),
        // The Receiver has patched. fluxhook's 200 has a body, and means that it ignored the push.
        Some("200") if length == 0 => Some(Answer::Accepted),
        _ => Some(Answer::Refused),
    }
}

pub struct Connection(TcpStream);

impl Connection {
    /// One request has been answered on it, so no sample pays for the server accepting it.
    pub fn warm(hook: &Hook) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", hook.port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut connection = Self(stream);
        connection.exchange(&request("GET /warm", &[], b""));
        connection
    }

    /// Sends a notice that must be accepted, and returns when its reply was whole.
    pub fn post(&mut self, request: &[u8]) -> Instant {
        let (answer, reply) = self.exchange(request);
        let answered = Instant::now();
        let reply = String::from_utf8_lossy(&reply);
        assert_eq!(answer, Answer::Accepted, "{reply}");
        answered
    }

    fn exchange(&mut self, request: &[u8]) -> (Answer, Vec<u8>) {
        self.0.write_all(request).unwrap();
        let mut reply = Vec::new();
        let mut chunk = [0; 16 << 10];
        loop {
            let count = self.0.read(&mut chunk).unwrap();
            assert!(count > 0, "the connection closed before its reply");
            reply.extend_from_slice(&chunk[..count]);
            if let Some(answer) = answer(&reply) {
                return (answer, reply);
            }
        }
    }
}
