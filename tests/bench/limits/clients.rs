//! What each kind of client does to one port, over and over until the end.

use crate::{
    burden::stall,
    lab::{PATIENCE, pause, send_to},
};
use socket2::{Domain, Socket, Type};
use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::Instant,
};

#[derive(Clone, Copy)]
pub struct Clients {
    pub address: SocketAddr,
    pub end: Instant,
}

impl Clients {
    pub fn go_on(self) -> bool {
        Instant::now() < self.end
    }

    pub fn hold(self, bytes: &[u8]) {
        while self.go_on() {
            stall(self.address, bytes, self.end);
        }
    }

    /// Pauses for this many ms after each. Returns the status of each reply, or 0 for none.
    pub fn send<R: AsRef<[u8]>>(self, millis: u64, request: impl Fn(usize) -> R) -> Vec<u16> {
        let mut statuses = Vec::new();
        while self.go_on() {
            let reply = send_to(self.address, request(statuses.len()).as_ref());
            statuses.push(reply.map_or(0, |reply| reply.status));
            pause(millis);
        }
        statuses
    }

    /// Leaves each reply unread for two seconds.
    pub fn ignore_replies(self, request: &[u8]) {
        while self.go_on() {
            let _unread = send_deaf(self.address, request);
            pause(2000);
        }
    }

    /// The request must close its connection. Returns how many bytes were read.
    pub fn read_replies(self, request: &[u8]) -> usize {
        let mut buffer = vec![0; 64 << 10];
        let mut total = 0;
        while self.go_on() {
            let mut stream = TcpStream::connect(self.address).unwrap();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            _ = stream.write_all(request);
            while self.go_on()
                && let Ok(count @ 1..) = stream.read(&mut buffer)
            {
                total += count;
                pause(5);
            }
        }
        total
    }
}

/// Sends a request from a socket that takes little of its reply, as a far one's might.
pub fn send_deaf(address: SocketAddr, request: &[u8]) -> TcpStream {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_recv_buffer_size(4 << 10).unwrap();
    socket.connect(&address.into()).unwrap();
    let mut stream = TcpStream::from(socket);
    // It may be closed as the quietest.
    _ = stream.write_all(request);
    stream
}
