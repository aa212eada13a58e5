//! Accepting connections, within bounds that idle and slow clients cannot turn against a real push.

use crate::limits;
use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use std::{
    net::IpAddr,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::Notify,
};

/// How long we go on reading after a refusal. Closing on unread data resets the connection, and the reply with it.
const LINGER: Duration = Duration::from_secs(2);

/// One connection.
pub struct Peer {
    pub address: IpAddr,
    /// When it opened or last began a request.
    active: Mutex<Instant>,
    waiting: AtomicBool,
    evict: Notify,
}

/// Keeps a connection from being evicted while it waits for a result.
pub struct Waiting(Arc<Peer>);

impl Peer {
    pub fn wait(self: &Arc<Self>) -> Waiting {
        self.waiting.store(true, Relaxed);
        Waiting(self.clone())
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.waiting.store(false, Relaxed);
        *self.0.active.lock() = Instant::now();
    }
}

pub async fn serve(listener: TcpListener, router: Router, most: usize) {
    let mut peers: Vec<Weak<Peer>> = Vec::new();
    loop {
        let (stream, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        peers.retain(|peer| peer.strong_count() > 0);
        if peers.len() >= most {
            let open = peers.iter().enumerate().filter_map(|(place, peer)| Some((place, peer.upgrade()?)));
            let quietest =
                open.filter(|(_, peer)| !peer.waiting.load(Relaxed)).min_by_key(|(_, peer)| *peer.active.lock());
            if let Some((place, peer)) = quietest {
                peer.evict.notify_one();
                peers.swap_remove(place);
            }
        }
        let (address, active) = (address.ip().to_canonical(), Mutex::new(Instant::now()));
        let peer = Arc::new(Peer { address, active, waiting: AtomicBool::new(false), evict: Notify::new() });
        peers.push(Arc::downgrade(&peer));
        tokio::spawn(connection(stream, peer, router.clone()));
        // In a storm of connections, those accepted get their turn before they can be the quietest.
        tokio::task::yield_now().await;
    }
}

async fn connection(mut stream: TcpStream, peer: Arc<Peer>, router: Router) {
    _ = stream.set_nodelay(true);
    let (router, used) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|mut request| {
        used.store(true, Relaxed);
        *peer.active.lock() = Instant::now();
        request.extensions_mut().insert(peer.clone());
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(limits::HEADER_TIME).max_buf_size(limits::HEADERS);
    let session = async {
        let result = builder.serve_connection(TokioIo::new(&mut stream), service).await;
        if result.is_err_and(|error| error.is_timeout()) && !used.load(Relaxed) {
            farewell(&stream, "408 Request Timeout", "the request's headers came too slowly");
        }
        _ = stream.shutdown().await;
        _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    };
    let evicted = tokio::select! {
        () = session => false,
        () = peer.evict.notified() => true,
    };
    if evicted {
        farewell(
            &stream,
            "503 Service Unavailable\r\nretry-after: 1",
            "too many connections, and this was the quietest",
        );
    }
}

/// A refusal for a connection that never became a request.
fn farewell(stream: &TcpStream, status: &str, error: &str) {
    let body = format!("{{\"error\":\"{error}\"}}\n");
    let headers = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
    _ = stream.try_write(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes());
}
