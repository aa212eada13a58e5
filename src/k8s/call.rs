//! Calls to the API server, and what to tell people when one fails.

use super::{Cluster, Permission};
use crate::support::{limits, text};
use futures_util::{Stream, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use hyper::{Request, body::Bytes, header::RETRY_AFTER};
use kube::{client::Body, core::Status};
use serde::de::DeserializeOwned;
use std::{io, sync::LazyLock, time::Duration};
use tokio::{
    runtime::{Builder, Runtime},
    time::{sleep, timeout},
};
use tokio_util::io::{StreamReader, SyncIoBridge};

/// The longest `Retry-After` that we honour.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How much of an error's body is read.
const ERROR_BODY: usize = 64 << 10;

/// The one thread that parses pages. The shared pool would start another whenever a page follows
/// closely on the last, and each would cost memory for good.
static PARSER: LazyLock<Runtime> = LazyLock::new(|| {
    let built = Builder::new_current_thread()
        .max_blocking_threads(1)
        .build();
    built.expect("a runtime with no drivers opens nothing")
});

pub struct CallError {
    /// The HTTP status, if one came.
    pub code: Option<u16>,
    message: String,
    pub retry_after: Option<Duration>,
}

impl CallError {
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self {
            code: None,
            message: message.into(),
            retry_after: None,
        }
    }

    fn timeout() -> Self {
        Self::unanswered(format!("no answer in {} s", limits::API_CALL.as_secs()))
    }

    /// One line that says what to mend.
    pub fn explain(&self, attempt: &Permission) -> String {
        let message = text::clip(self.message.trim(), 300);
        // An admission policy answers 403 too, and then its own words are the explanation.
        let is_from_rbac = self
            .message
            .contains(&format!(" cannot {} resource ", attempt.verb));
        let line = match self.code {
            None => format!("cannot reach the API server: {message}"),
            Some(401) => "the API server refuses our credentials".to_owned(),
            Some(403) if is_from_rbac => format!("missing permission: {attempt}"),
            Some(404) if attempt.verb == "list" => {
                format!(
                    "missing CRD: {} v1; install Flux 2.0 or later",
                    attempt.resource()
                )
            }
            Some(code) => format!("the API server answers {code} to {attempt}: {message}"),
        };
        text::printable(&line).into_owned()
    }
}

impl From<Status> for CallError {
    fn from(status: Status) -> Self {
        let seconds = status
            .details
            .map(|details| u64::from(details.retry_after_seconds));
        Self {
            code: Some(status.code),
            message: status.message,
            retry_after: seconds.map(pause),
        }
    }
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            error => Self::unanswered(text::root_cause(&error)),
        }
    }
}

impl From<kube::core::request::Error> for CallError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::unanswered(text::root_cause(&error))
    }
}

fn pause(seconds: u64) -> Duration {
    Duration::from_secs(seconds).min(LONGEST_PAUSE)
}

/// Gives a call the deadline that kube's client lacks.
pub async fn in_time<T, E: Into<CallError>>(
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, CallError> {
    match timeout(limits::API_CALL, call).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(CallError::timeout()),
    }
}

impl Cluster {
    /// Sends a request, and returns a good answer's body as it arrives.
    pub(super) async fn open(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<impl Stream<Item = io::Result<Bytes>> + use<>, CallError> {
        let response = in_time(self.client.send(request.map(Body::from))).await?;
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(body.into_data_stream().map_err(io::Error::other));
        }
        let body = timeout(limits::API_CALL, Limited::new(body, ERROR_BODY).collect()).await;
        let body = body
            .ok()
            .and_then(Result::ok)
            .map(|body| body.to_bytes())
            .unwrap_or_default();
        // Priority and fairness answers 429 in plain text, with the pause in a header only.
        let mut error = match serde_json::from_slice::<Status>(&body) {
            Ok(status) => CallError::from(status),
            Err(_) => CallError::unanswered(String::from_utf8_lossy(&body)),
        };
        error.code = Some(head.status.as_u16());
        let header = head
            .headers
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok());
        if let Some(seconds) = header.and_then(|text| text.parse().ok()) {
            error.retry_after = Some(pause(seconds));
        }
        Err(error)
    }

    /// Reads one page of a list while it arrives: 50 large inventories would not fit in memory.
    pub(super) async fn page<T>(&self, request: Request<Vec<u8>>) -> Result<T, CallError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let body = self.open(request).await?;
        let _turn = self.page_reader.lock().await;
        let body = Box::pin(body.take_until(sleep(limits::API_CALL)));
        let reader = io::BufReader::new(SyncIoBridge::new(StreamReader::new(body)));
        match PARSER
            .spawn_blocking(|| serde_json::from_reader(reader))
            .await
        {
            Ok(Ok(page)) => Ok(page),
            Ok(Err(error)) if error.is_eof() => Err(CallError::timeout()),
            Ok(Err(error)) => Err(CallError::unanswered(text::root_cause(&error))),
            Err(error) => Err(CallError::unanswered(error.to_string())),
        }
    }
}
