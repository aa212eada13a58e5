//! HTTP by hand, so that tests control every byte.

use serde_json::Value;
use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
    /// `Null` if the body is not JSON.
    pub json: Value,
}

impl Reply {
    /// Reads one reply, up to the end of its body or of the connection.
    pub fn read(stream: &mut TcpStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(super::PATIENCE))?;
        let mut bytes = Vec::new();
        let mut chunk = [0; 16 << 10];
        loop {
            let count = stream.read(&mut chunk)?;
            bytes.extend_from_slice(&chunk[..count]);
            if let Some(reply) = Self::parse(&String::from_utf8_lossy(&bytes), count == 0) {
                return Ok(reply);
            } else if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    fn parse(text: &str, closed: bool) -> Option<Self> {
        let (head, rest) = text.split_once("\r\n\r\n")?;
        let status = head.split(' ').nth(1)?.parse().ok()?;
        let headers = head.to_lowercase();
        let length = headers
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
        let is_complete = match length {
            Some(length) => rest.len() >= length,
            None => closed || status == 204,
        };
        let body = if headers.contains("transfer-encoding: chunked") {
            join_chunks(rest)?
        } else if is_complete {
            rest.to_owned()
        } else {
            return None;
        };
        let json = serde_json::from_str(&body).unwrap_or_default();
        Some(Self {
            status,
            headers,
            body,
            json,
        })
    }

    /// Asserts the status, and that the body has each of these texts.
    #[track_caller]
    pub fn expect(self, status: u16, texts: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        for text in texts {
            assert!(self.body.contains(text), "no {text:?} in: {}", self.body);
        }
        self
    }

    /// Asserts the outcome.
    #[track_caller]
    pub fn expect_outcome(self, outcome: &str) -> Self {
        assert_eq!(self.json["outcome"], outcome, "{}", self.body);
        self
    }

    /// The one target of this kind and name.
    #[track_caller]
    pub fn target(&self, kind: &str, name: &str) -> &Value {
        let mut targets = self.json["targets"].as_array().into_iter().flatten();
        match targets.find(|target| target["kind"] == kind && target["name"] == name) {
            Some(target) => target,
            None => panic!("no target {kind} {name}: {}", self.body),
        }
    }

    /// The reasons of its warnings.
    pub fn warnings(&self) -> Vec<&str> {
        let warnings = self.json["warnings"].as_array().into_iter().flatten();
        warnings
            .filter_map(|warning| warning["reason"].as_str())
            .collect()
    }

    /// Asserts that a target has failed, with this text in its message.
    #[track_caller]
    pub fn expect_failure_of(&self, kind: &str, name: &str, text: &str) {
        assert_eq!(self.json["outcome"], "failed", "{}", self.body);
        let target = self.target(kind, name);
        assert_eq!(target["state"], "failed", "{}", self.body);
        let message = target["message"].as_str().unwrap_or_default();
        assert!(message.contains(text), "no {text:?} in {target}");
    }

    /// The targets as `name state` or `name state reason`.
    pub fn targets(&self) -> Vec<String> {
        let words = |target: &Value| {
            ["name", "state", "reason"]
                .iter()
                .filter_map(|f| target[f].as_str())
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.json["targets"]
            .as_array()
            .unwrap_or_else(|| panic!("no targets: {}", self.body))
            .iter()
            .map(words)
            .collect()
    }
}

/// `None` until the last chunk has come.
fn join_chunks(mut rest: &str) -> Option<String> {
    let mut body = String::new();
    while !rest.starts_with("0\r\n") {
        let (size, after) = rest.split_once("\r\n")?;
        let size = usize::from_str_radix(size, 16).ok()?;
        body.push_str(after.get(..size)?);
        rest = after.get(size + 2..)?;
    }
    Some(body)
}

/// Whether a reply, or the end of the connection, is there to be read.
pub fn is_answered(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let silent = stream
        .peek(&mut [0])
        .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
    stream.set_nonblocking(false).unwrap();
    !silent
}

/// Sends these bytes on a new connection.
pub fn send(port: u16, bytes: &[u8]) -> io::Result<Reply> {
    send_to(([127, 0, 0, 1], port).into(), bytes)
}

/// The same to an address in a test's own network.
pub fn send_to(address: SocketAddr, bytes: &[u8]) -> io::Result<Reply> {
    let mut stream = TcpStream::connect(address)?;
    // A refusal may come, and the connection close, before everything is written.
    _ = stream.write_all(bytes);
    Reply::read(&mut stream)
}

/// The bytes of a request, such as `request("GET /", &[], b"")`.
pub fn request(line: &str, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let length = body.len();
    let start = format!("{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n");
    [start.as_bytes(), headers.as_bytes(), b"\r\n", body].concat()
}
