//! Sending a signed notice to a bridge, for `notify` and `hook`.

use super::{Line, NDJSON, Reply};
use crate::{config::Secret, limits, text, webhook::signature};
use axum::body::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, StatusCode, Uri, body::Incoming, header};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// A connection that is silent for this long has missed several heartbeats.
const SILENCE: Duration = Duration::from_secs(35);
/// Lets the bridge's own timeout, which names what is outstanding, come before ours.
const GRACE: Duration = Duration::from_secs(5);

pub struct Endpoint {
    pub url: Uri,
    pub secret: Secret,
    /// The file or variable that the key came from.
    pub origin: String,
}

/// What happens on the way to the result.
pub enum Step<'a> {
    Line(Line),
    /// Why, and for how much longer.
    Retrying(&'a str, Duration),
}

enum Error {
    /// Another try may work.
    Passing(String),
    Final(String),
}

impl Endpoint {
    /// Sends a notice, again after 503 or a broken connection, for as long as `patience` or, if given, `wait`.
    pub async fn send(
        &self,
        mut notice: Value,
        wait: Option<Duration>,
        patience: Duration,
        mut tell: impl FnMut(Step),
    ) -> Result<Reply, String> {
        let deadline = Instant::now() + wait.unwrap_or(patience);
        let cutoff = deadline + wait.map_or(Duration::ZERO, |_| GRACE);
        let (mut pause, mut last) = (Duration::from_millis(100), String::new());
        loop {
            if wait.is_some() {
                notice["wait"] =
                    format!("{}ms", (deadline - Instant::now()).as_millis().max(1)).into();
            }
            let why = match timeout_at(cutoff, self.attempt(&notice, &mut tell)).await {
                Ok(Ok(report)) => return Ok(report),
                Ok(Err(Error::Final(why))) => return Err(why),
                Ok(Err(Error::Passing(why))) => why,
                Err(_) => format!("no answer from {} in time", self.shown()),
            };
            if Instant::now() + pause >= deadline {
                return Err(why);
            }
            if why != last {
                tell(Step::Retrying(&why, deadline - Instant::now()));
            }
            sleep(pause).await;
            (pause, last) = ((pause * 2).min(Duration::from_secs(1)), why);
        }
    }

    async fn attempt(&self, notice: &Value, tell: &mut impl FnMut(Step)) -> Result<Reply, Error> {
        let response = timeout(SILENCE, self.post(notice.to_string()))
            .await
            .map_err(|_| self.broken("no answer"))??;
        let status = response.status();
        let streamed = response
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind == NDJSON);
        let (mut body, mut unread) = (response.into_body(), Vec::new());
        while let Some(frame) = timeout(SILENCE, body.frame())
            .await
            .map_err(|_| self.broken("it fell silent"))?
        {
            let frame = frame.map_err(|error| self.broken(&text::root_cause(&error)))?;
            unread.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            while let Some(end) = unread
                .iter()
                .position(|&byte| byte == b'\n')
                .filter(|_| streamed)
            {
                match serde_json::from_slice(unread.drain(..=end).as_slice()) {
                    Ok(Line::Result(report)) => return Ok(report),
                    Ok(Line::Error { error }) => return Err(Error::Passing(error)),
                    Ok(line) => tell(Step::Line(line)),
                    Err(_) => {}
                }
            }
            if unread.len() > limits::FILE {
                break;
            }
        }
        if streamed {
            Err(self.broken("the reply ended early"))
        } else {
            self.read_reply(status, &unread)
        }
    }

    async fn post(&self, body: String) -> Result<Response<Incoming>, Error> {
        let id = format!("msg_{:016x}", fastrand::u64(..));
        let mut request = Request::post(&self.url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT, format!("{NDJSON}, application/json"))
            .header(
                header::USER_AGENT,
                concat!("fluxhook/", env!("CARGO_PKG_VERSION")),
            );
        for (name, value) in signature::sign(
            &self.secret,
            &id,
            chrono::Utc::now().timestamp(),
            body.as_bytes(),
        ) {
            request = request.header(name, value);
        }
        let request = request
            .body(Full::new(Bytes::from(body)))
            .map_err(|error| Error::Final(error.to_string()))?;
        let client = Client::builder(TokioExecutor::new());
        // Loading the CA certificates takes time, and an image may have none.
        let response = if self.url.scheme_str() == Some("https") {
            #[expect(
                deprecated,
                reason = "its successor wants a crypto provider named, and we share kube's"
            )]
            let roots = HttpsConnectorBuilder::new().try_with_platform_verifier();
            let roots = roots.map_err(|error| {
                Error::Final(format!("no CA certificates (set SSL_CERT_FILE): {error}"))
            })?;
            client
                .build(roots.https_only().enable_http1().build())
                .request(request)
                .await
        } else {
            client.build_http().request(request).await
        };
        response.map_err(|error| match text::root_cause(&error) {
            cause if cause.contains("certificate") => {
                Error::Final(format!("cannot trust {}: {cause}", self.shown()))
            }
            cause => self.broken(&cause),
        })
    }

    fn read_reply(&self, status: StatusCode, body: &[u8]) -> Result<Reply, Error> {
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        let why = match reply["error"].as_str() {
            Some(error) if status == StatusCode::UNAUTHORIZED => {
                format!("refused (401): {error} (signed with {})", self.origin)
            }
            Some(error) => format!("refused ({}): {error}", status.as_u16()),
            None => match serde_json::from_value(reply) {
                Ok(report) => return Ok(report),
                Err(_) => format!(
                    "{} answered {status}, and not as fluxhook does",
                    self.shown()
                ),
            },
        };
        // 502 and 504 are how a proxy reports a broken connection.
        Err(if matches!(status.as_u16(), 502..=504) {
            Error::Passing(why)
        } else {
            Error::Final(why)
        })
    }

    fn broken(&self, cause: &str) -> Error {
        Error::Passing(format!("cannot reach {}: {cause}", self.shown()))
    }

    /// The address without a password or query that it may hold.
    fn shown(&self) -> String {
        let host = self
            .url
            .authority()
            .and_then(|authority| authority.as_str().rsplit('@').next())
            .unwrap_or_default();
        format!(
            "{}://{host}{}",
            self.url.scheme_str().unwrap_or_default(),
            self.url.path()
        )
    }
}
