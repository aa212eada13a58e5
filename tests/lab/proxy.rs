//! A proxy in front of the real API server, which records calls and scripts faults.

use super::{Cluster, Scratch, cluster::kubeconfig_for, host};
use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::Notify;

#[derive(Clone, Debug)]
pub struct Call {
    pub time: Instant,
    pub method: String,
    /// With its query.
    pub path: String,
    pub content_type: String,
    pub body: String,
}

impl Call {
    /// Whether it asks Flux for a pass.
    pub fn is_patch(&self) -> bool {
        self.method == "PATCH" && !self.writes_record()
    }

    pub fn writes_record(&self) -> bool {
        self.body.contains("fluxhook/record")
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    /// The object's name, or a collection's plural.
    pub fn name(&self) -> &str {
        let path = self.path.split('?').next().unwrap();
        path.rsplit('/').next().unwrap()
    }
}

/// What to do with a call.
pub enum Fault {
    None,
    /// Pass it on after this time.
    Delay(Duration),
    /// Pass it on, and each part of the answer this much later, like a watch that lags.
    Lag(Duration),
    /// Pass it on when the proxy is mended.
    Hold,
    /// Answer with this status, as the API server would.
    Status(u16),
    /// Answer 429 in plain text with this `Retry-After` in seconds, as priority and fairness does.
    Busy(u32),
    /// Answer a watch with the event that says its resource version has expired.
    Expired,
    /// Answer 200 with this body.
    Body(String),
    /// Never answer.
    Hang,
    /// Send the headers of an answer and then nothing, like a connection that has died unannounced.
    Silent,
}

type Script = Box<dyn FnMut(&Call) -> Fault + Send>;

#[derive(Default)]
struct Shared {
    calls: Mutex<Vec<Call>>,
    script: Mutex<Option<Script>>,
    cut: Arc<Notify>,
    mended: Notify,
}

pub struct Proxy {
    pub kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _dir: Scratch,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let shared = Arc::new(Shared::default());
        let client = cluster.client.clone();
        let state = shared.clone();
        let handler = move |request| forward(client.clone(), state.clone(), request);
        let port = host(Router::new().fallback(handler));
        let server = json!({"server": format!("http://127.0.0.1:{port}")});
        let dir = Scratch::new();
        let kubeconfig = dir.write("kubeconfig", kubeconfig_for(server, "none"));
        Self {
            kubeconfig,
            shared,
            _dir: dir,
        }
    }

    /// Decides the fate of each call from now on.
    pub fn script(&self, script: impl FnMut(&Call) -> Fault + Send + 'static) {
        *self.shared.script.lock() = Some(Box::new(script));
    }

    pub fn mend(&self) {
        *self.shared.script.lock() = None;
        self.shared.mended.notify_waiters();
    }

    /// Ends every open watch, as the API server does after some minutes.
    pub fn end_watches(&self) {
        self.shared.cut.notify_waiters();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().clone()
    }

    pub fn patches(&self) -> Vec<Call> {
        self.calls().into_iter().filter(Call::is_patch).collect()
    }
}

async fn forward(client: kube::Client, shared: Arc<Shared>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let call = Call {
        time: Instant::now(),
        method: parts.method.to_string(),
        path: parts.uri.to_string(),
        content_type: parts
            .headers
            .get("content-type")
            .map_or("", |value| value.to_str().unwrap())
            .to_owned(),
        body: String::from_utf8_lossy(&body).into_owned(),
    };
    shared.calls.lock().push(call.clone());
    // Made before the script is asked, so that a call which is still on its way misses neither.
    let mended = shared.mended.notified();
    let cut = shared.cut.clone().notified_owned();
    let fault = match shared.script.lock().as_mut() {
        Some(script) => script(&call),
        None => Fault::None,
    };
    match fault {
        Fault::None | Fault::Lag(_) => {}
        Fault::Delay(time) => tokio::time::sleep(time).await,
        Fault::Hold => mended.await,
        Fault::Status(code) => {
            let status = StatusCode::from_u16(code).unwrap();
            return (status, failure(code).to_string()).into_response();
        }
        Fault::Busy(seconds) => {
            let headers = [("retry-after", seconds.to_string())];
            let body = "Too many requests, please try again later.\n";
            return (StatusCode::TOO_MANY_REQUESTS, headers, body).into_response();
        }
        Fault::Expired => {
            let object = failure(410);
            return format!("{{\"type\":\"ERROR\",\"object\":{object}}}\n").into_response();
        }
        Fault::Body(body) => return body.into_response(),
        Fault::Hang => std::future::pending().await,
        Fault::Silent => {
            return Body::from_stream(stream::pending::<std::io::Result<String>>()).into_response();
        }
    }
    parts.headers.remove("host");
    parts.headers.remove("authorization");
    let Ok(response) = client
        .send(Request::from_parts(parts, body.to_vec().into()))
        .await
    else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let cut = async move {
        if call.is_watch() {
            cut.await
        } else {
            std::future::pending().await
        }
    };
    response.map(|body| {
        let chunks = body.into_data_stream().take_until(cut);
        match fault {
            Fault::Lag(lag) => Body::from_stream(lagging(chunks, lag)),
            _ => Body::from_stream(chunks),
        }
    })
}

/// The same items in the same order, each this much later.
fn lagging<T: Send + 'static>(
    items: impl Stream<Item = T> + Send + 'static,
    lag: Duration,
) -> impl Stream<Item = T> {
    let (sender, queue) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut items = std::pin::pin!(items.take_until(sender.closed()));
        while let Some(item) = items.next().await {
            _ = sender.send((Instant::now() + lag, item));
        }
    });
    stream::unfold(queue, async |mut queue| {
        let (due, item) = queue.recv().await?;
        tokio::time::sleep_until(due.into()).await;
        Some((item, queue))
    })
}

/// The API server's `Status` object.
fn failure(code: u16) -> Value {
    json!({
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "message": "scripted fault",
    })
}
