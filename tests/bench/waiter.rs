//! A client that waits for a push's verdict, and asks for the progress as it happens.

use crate::lab::{Bridge, KEY, PATIENCE, request, signature};
use serde_json::Value;
use socket2::{Domain, Socket, Type};
use std::{
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    time::Instant,
};

pub struct Waiter(BufReader<TcpStream>);

pub struct Verdict {
    pub time: Instant,
    /// The stream's last line.
    pub result: Value,
}

impl Waiter {
    /// Sends the notice, and returns when the bridge has accepted it.
    pub fn start(bridge: &Bridge, notice: &Value) -> Self {
        Self::on(socket(), bridge, notice)
    }

    /// The same for one who will read no more. Its own kernel takes little, as a far one's might.
    pub fn start_deaf(bridge: &Bridge, notice: &Value) -> Self {
        let socket = socket();
        socket.set_recv_buffer_size(4 << 10).unwrap();
        Self::on(socket, bridge, notice)
    }

    fn on(socket: Socket, bridge: &Bridge, notice: &Value) -> Self {
        let address = SocketAddr::from(([127, 0, 0, 1], bridge.port));
        socket.connect(&address.into()).unwrap();
        let mut stream = TcpStream::from(socket);
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(&waiting_request(notice)).unwrap();

        let mut waiter = Self(BufReader::new(stream));
        let accepted = waiter.next_outcome();
        assert_eq!(accepted["outcome"], "accepted", "{accepted}");
        waiter
    }

    /// Reads the progress to its end.
    pub fn verdict(mut self) -> Verdict {
        let result = self.next_outcome();
        let time = Instant::now();
        Verdict { time, result }
    }

    /// Reads the progress until a line has this text, and returns when that came.
    pub fn until_line_with(self, text: &str) -> Instant {
        let mut lines = self.0.lines().map(Result::unwrap);
        assert!(
            lines.any(|line| line.contains(text)),
            "no line has {text:?}"
        );
        Instant::now()
    }

    /// Passes over the other lines unparsed, those of HTTP too.
    fn next_outcome(&mut self) -> Value {
        let mut line = String::new();
        loop {
            let count = self.0.read_line(&mut line).unwrap();
            assert!(count > 0, "the bridge ended a wait without an outcome");
            if line.contains(r#""outcome":"#) {
                // Where a chunk ends inside the line, the next one's size follows.
                while line.ends_with("\r\n") {
                    line.truncate(line.len() - 2);
                    self.0.skip_until(b'\n').unwrap();
                    self.0.read_line(&mut line).unwrap();
                }
                return serde_json::from_str(&line).unwrap();
            }
            line.clear();
        }
    }
}

impl Verdict {
    pub fn is_applied(&self) -> bool {
        self.result["outcome"] == "applied"
    }

    #[track_caller]
    pub fn expect_applied(self) -> Self {
        assert!(self.is_applied(), "{}", self.result);
        self
    }
}

fn socket() -> Socket {
    Socket::new(Domain::IPV4, Type::STREAM, None).unwrap()
}

fn waiting_request(notice: &Value) -> Vec<u8> {
    let mut notice = notice.clone();
    notice["wait"] = format!("{}s", PATIENCE.as_secs()).into();
    let body = notice.to_string().into_bytes();
    let signature = format!("sha256={}", signature(KEY, &body));
    let headers = [
        ("Accept", "application/x-ndjson"),
        ("X-Signature", &signature),
    ];
    request("POST /hook", &headers, &body)
}
