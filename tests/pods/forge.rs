//! A stand-in for a forge that has a private CA, and that only a proxy leads to.

use crate::{
    lab::{Scratch, run, tls_server},
    node,
};
use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::Arc,
    thread,
};

pub struct Forge {
    /// The CA's certificate, as PEM.
    pub authority: String,
    /// The proxy's URL.
    pub proxy: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Forge {
    /// No such name resolves.
    pub const URL: &str = "https://forge.test";

    pub fn start() -> Self {
        let dir = certificates();
        let tls = tls_server(&dir.join("forge.crt"), &dir.join("forge.key"));

        let listener = TcpListener::bind((node::ADDRESS, 0)).unwrap();
        let forge = Self {
            authority: fs::read_to_string(dir.join("ca.crt")).unwrap(),
            proxy: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = forge.requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match answer(stream, tls.clone()) {
                    Ok(request) => requests.lock().push(request),
                    Err(error) => eprintln!("the forge: {error}"),
                }
            }
        });
        forge
    }

    /// Each with its headers and body.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

fn certificates() -> Scratch {
    let dir = Scratch::new();
    let issue = |options: &str| {
        run(Command::new("openssl")
            .current_dir(&*dir)
            .args(["req", "-x509", "-newkey", "rsa:2048", "-nodes"])
            .args(options.split_whitespace()))
        .ok();
    };
    issue("-subj /CN=ca -keyout ca.key -out ca.crt");
    issue(
        "-subj /CN=forge.test -keyout forge.key -out forge.crt -CA ca.crt -CAkey ca.key \
         -addext subjectAltName=DNS:forge.test -addext basicConstraints=CA:FALSE",
    );
    dir
}

/// Grants a `CONNECT` as the proxy, and then takes one request as the forge.
fn answer(mut stream: TcpStream, tls: Arc<ServerConfig>) -> io::Result<String> {
    read_request(&mut stream)?;
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut tunnel = StreamOwned::new(ServerConnection::new(tls).unwrap(), stream);
    let request = read_request(&mut tunnel)?;
    tunnel.write_all(b"HTTP/1.1 201 Created\r\nConnection: close\r\n")?;
    tunnel.write_all(b"Content-Length: 2\r\n\r\n{}")?;
    tunnel.flush()?;
    Ok(request)
}

fn read_request(stream: impl Read) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        if reader.read_line(&mut request)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = request
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader
        .take(length.unwrap_or(0))
        .read_to_string(&mut request)?;
    Ok(request)
}
