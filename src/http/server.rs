//! Accepting connections, within bounds that idle and slow clients cannot turn against a real push.

use super::unread::{self, Unread};
use crate::{bridge::Wait, support::limits};
use axum::{Router, middleware::map_response_with_state};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use socket2::SockRef;
use std::{
    io::{self, IoSlice},
    net::IpAddr,
    pin::Pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::Notify,
};

/// How long we go on reading after a refusal. Closing on unread data resets the connection, and the
/// reply with it.
const LINGER: Duration = Duration::from_secs(2);

/// One connection.
pub struct Peer {
    pub address: IpAddr,
    /// When it opened or last began a request.
    active: Mutex<Instant>,
    /// The wait that it is in, if any.
    wait: Mutex<Weak<()>>,
    began_waiting: Notify,
    evict: Notify,
}

/// Keeps a connection from being evicted until its result is there. After that, one that does not
/// read it is as quiet as any other.
pub struct Waiting(Arc<Peer>);

impl Peer {
    pub fn wait(self: &Arc<Self>, wait: &Wait) -> Waiting {
        *self.wait.lock() = wait.unanswered.clone();
        self.began_waiting.notify_one();
        Waiting(self.clone())
    }

    fn is_waiting(&self) -> bool {
        self.wait.lock().strong_count() > 0
    }

    /// Returns when the other end closes the connection while it waits for a result.
    async fn gives_up(&self, stream: &TcpStream) {
        loop {
            self.began_waiting.notified().await;
            if !matches!(stream.peek(&mut [0]).await, Ok(1..)) && self.is_waiting() {
                return;
            }
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        *self.0.active.lock() = Instant::now();
    }
}

pub async fn serve(listener: TcpListener, router: Router, most: usize) {
    let router = router.layer(map_response_with_state(Unread::default(), unread::bound));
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
            let open = peers
                .iter()
                .enumerate()
                .filter_map(|(place, peer)| Some((place, peer.upgrade()?)));
            let quietest = open
                .filter(|(_, peer)| !peer.is_waiting())
                .min_by_key(|(_, peer)| *peer.active.lock());
            if let Some((place, peer)) = quietest {
                peer.evict.notify_one();
                peers.swap_remove(place);
            }
        }
        let address = address.ip().to_canonical();
        let active = Mutex::new(Instant::now());
        let peer = Arc::new(Peer {
            address,
            active,
            wait: Mutex::default(),
            began_waiting: Notify::new(),
            evict: Notify::new(),
        });
        peers.push(Arc::downgrade(&peer));
        tokio::spawn(connection(stream, peer, router.clone()));
        // In a storm of connections, those accepted get their turn before they can be the quietest.
        tokio::task::yield_now().await;
    }
}

async fn connection(mut stream: TcpStream, peer: Arc<Peer>, router: Router) {
    _ = stream.set_nodelay(true);
    _ = SockRef::from(&stream).set_send_buffer_size(limits::SEND_BUFFER);
    let router = TowerToHyperService::new(router);
    let used = AtomicBool::new(false);
    let service = service_fn(|mut request| {
        used.store(true, Relaxed);
        *peer.active.lock() = Instant::now();
        request.extensions_mut().insert(peer.clone());
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(limits::HEADER_TIME)
        .max_buf_size(limits::HEADERS);
    // Otherwise a request is dropped unhandled if its sender has hung up by the time that we read
    // it.
    builder.half_close(true);
    let session = async {
        let result = tokio::select! {
            result = builder.serve_connection(TokioIo::new(Lent(&stream)), service) => result,
            () = peer.gives_up(&stream) => return,
        };
        if result.is_err_and(|error| error.is_timeout()) && !used.load(Relaxed) {
            farewell(
                &stream,
                "408 Request Timeout",
                "the request's headers came too slowly",
            );
        }
        _ = stream.shutdown().await;
        _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink()))
            .await;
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
    let headers = format!(
        "content-type: application/json\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    _ = stream.try_write(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes());
}

/// A stream that hyper reads and writes while we watch for its end. Shutting it down is left to its
/// owner.
struct Lent<'a>(&'a TcpStream);

impl AsyncRead for Lent<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.poll_read_ready(cx))?;
            match self.0.try_read_buf(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result.map(drop)),
            }
        }
    }
}

impl AsyncWrite for Lent<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    /// Otherwise hyper copies replies into a buffer that never shrinks.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.0.poll_write_ready(cx))?;
            match self.0.try_write_vectored(slices) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
