//! A bridge that plays a script: for faults, and for replies of other versions.

use crate::lab::{KEY, fluxhook};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::mpsc::{self, Receiver},
};

pub struct StandIn {
    pub url: String,
    notices: Receiver<Value>,
}

impl StandIn {
    /// Answers one request after another with these responses.
    pub fn start(responses: impl Into<Vec<String>>) -> Self {
        let responses = responses.into();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let (received, notices) = mpsc::channel();
        std::thread::spawn(move || {
            for response in responses {
                let (mut stream, _) = listener.accept().unwrap();
                _ = received.send(read_notice(&stream));
                stream.write_all(response.as_bytes()).unwrap();
            }
        });
        Self { url, notices }
    }

    /// The notices that have come since the last call.
    pub fn notices(&self) -> Vec<Value> {
        self.notices.try_iter().collect()
    }

    pub fn command(&self, command: &str) -> Command {
        sender(command, &self.url)
    }
}

fn read_notice(stream: &TcpStream) -> Value {
    let mut stream = BufReader::new(stream);
    let mut length = 0;
    let lines = stream.by_ref().lines().map(Result::unwrap);
    for header in lines.take_while(|line| !line.is_empty()) {
        if let Some(value) = header.strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    serde_json::from_reader(stream.take(length)).unwrap()
}

pub fn sender(command: &str, url: &str) -> Command {
    let mut sender = fluxhook();
    sender
        .arg(command)
        .env("FLUXHOOK_URL", url)
        .env("FLUXHOOK_SECRET", KEY);
    sender
}

pub fn response(status: u16, header: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{header}\r\n\r\n{body}")
}

pub fn whole(status: u16, body: &Value) -> String {
    response(status, "content-type: application/json", &body.to_string())
}

pub fn stream(lines: &[Value]) -> String {
    let body: String = lines.iter().map(|line| format!("{line}\n")).collect();
    response(200, "content-type: application/x-ndjson", &body)
}

pub fn reply(outcome: &str) -> Value {
    let target =
        json!({"kind": "GitRepository", "namespace": "infra", "name": "app", "state": "pending"});
    json!({
        "id": "1", "outcome": outcome, "repository": "app", "targets": [target],
        "counts": {"pending": 1}, "fieldOfALaterRelease": 1,
    })
}

/// A reply as a line of a stream.
pub fn line(event: &str, mut reply: Value) -> Value {
    reply["event"] = event.into();
    reply
}

pub fn accepted() -> String {
    whole(202, &reply("accepted"))
}

/// A wait that ends at once.
pub fn ends(outcome: &str) -> String {
    stream(&[line("result", reply(outcome))])
}
