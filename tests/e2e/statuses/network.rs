//! The way to a forge: through a proxy, and under a private CA.

use super::{stand_in::*, *};
use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

/// A proxy at whose far end, wherever it is asked to connect, is the stand-in with a certificate.
struct Tunnel {
    url: String,
    /// The head of each CONNECT.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    fn start(tls: Arc<ServerConfig>, forge_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // A client that distrusts the certificate hangs up.
                _ = relay(client, &seen, tls.clone(), forge_port);
            }
        });
        Self { url, requests }
    }
}

/// Carries one request and its answer.
fn relay(
    mut client: TcpStream,
    seen: &Mutex<Vec<String>>,
    tls: Arc<ServerConfig>,
    forge_port: u16,
) -> io::Result<()> {
    let connect = read_head(&mut BufReader::new(&client))?;
    seen.lock().push(connect);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let connection = ServerConnection::new(tls).unwrap();
    let mut client = BufReader::new(StreamOwned::new(connection, client));

    let head = read_head(&mut client)?;
    let length = |line: &str| line.strip_prefix("content-length: ")?.parse().ok();
    let mut body = vec![0; head.lines().find_map(length).unwrap_or(0)];
    client.read_exact(&mut body)?;
    let mut forge = TcpStream::connect(("127.0.0.1", forge_port))?;
    write!(forge, "{head}connection: close\r\n\r\n")?;
    forge.write_all(&body)?;
    io::copy(&mut forge, client.get_mut())?;
    client.get_mut().flush()
}

/// A request's line and headers, without the empty line after them.
fn read_head(stream: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    loop {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        if line.trim().is_empty() {
            return Ok(head);
        }
        head += &line;
    }
}

/// Makes a CA, as `trusted/ca.crt`, and a certificate from it for `localhost`.
fn certify(dir: &Scratch) -> Arc<ServerConfig> {
    std::fs::create_dir(dir.join("trusted")).unwrap();
    dir.write("names", "subjectAltName = DNS:localhost\n");
    for arguments in [
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out trusted/ca.crt",
        "req -newkey rsa:2048 -nodes -subj /CN=forge -keyout forge.key -out forge.csr",
        "x509 -req -in forge.csr -CA trusted/ca.crt -CAkey ca.key -set_serial 1 \
         -extfile names -out forge.crt",
    ] {
        let mut openssl = Command::new("openssl");
        run(openssl.current_dir(&**dir).args(arguments.split(' '))).ok();
    }
    tls_server(&dir.join("forge.crt"), &dir.join("forge.key"))
}

#[test]
fn a_forge_is_reached_through_the_proxy_and_only_under_a_trusted_ca() {
    let scene = Scene::new("proxy");
    let (forge, repo) = StandIn::start(&scene);
    let certificates = Scratch::new();
    let tunnel = Tunnel::start(certify(&certificates), forge.port);
    let address = format!("localhost:{}", forge.port);
    let setup = Setup::new("gitlab", &format!("https://{address}"), TOKEN);
    // The API server is at 127.0.0.1.
    let proxy = [("HTTPS_PROXY", &*tunnel.url), ("NO_PROXY", "127.0.0.1")];

    let untrusting = run(setup.check_command(&scene).envs(proxy));
    untrusting.expect(1, &["UnknownIssuer"]);
    assert_eq!(forge.state().calls.len(), 0);

    let folders = format!("/etc/ssl/certs:{}", certificates.join("trusted").display());
    let mut serve = setup.serve_command(&scene);
    let bridge = Bridge::start(serve.envs(proxy).env("SSL_CERT_DIR", folders));
    forge.until_state(&repo.head(), "success");
    drop(bridge);
    for request in tunnel.requests.lock().iter() {
        assert!(request.starts_with(&format!("CONNECT {address} ")));
        assert!(!request.contains(TOKEN), "{request}");
    }

    // The tunnel would not carry this plain request.
    setup.configure(&format!("type: gitlab, url: '{}'", forge.url()));
    let mut check = setup.check_command(&scene);
    let direct = run(check.envs(proxy).env("HTTP_PROXY", &tunnel.url));
    direct.expect(0, &["may set statuses in team/app"]);
}
