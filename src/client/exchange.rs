//! One request to the bridge, and its reply: whole, or line by line.

use super::{Answer, Client, Error, Step};
use crate::{
    api::{Line, NDJSON, Notice, Reply, Target},
    support::limits,
    webhook::signature,
};
use reqwest::{
    Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
    redirect,
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

/// A connection that is silent for this long has missed several heartbeats.
const SILENCE: Duration = Duration::from_secs(35);
/// The most that is held of a reply, or of one line of it.
const LONGEST: usize = limits::FILE;

pub fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind == NDJSON)
}

impl Client {
    pub(super) async fn post(
        &self,
        notice: &Notice,
        wait: Option<Duration>,
    ) -> Result<Response, Error> {
        let mut body = json!(notice);
        if let Some(wait) = wait {
            body["wait"] = format!("{}ms", wait.as_millis().max(1)).into();
        }
        let body = body.to_string();
        let mut request = self
            .http()?
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, format!("{NDJSON}, application/json"));
        let id = format!("msg_{:016x}", fastrand::u64(..));
        let now = chrono::Utc::now().timestamp();
        for (name, value) in signature::sign(&self.secret, &id, now, body.as_bytes()) {
            request = request.header(name, value);
        }
        let sent = request.body(body).send().await;
        sent.map_err(|error| self.broken(error))
    }

    pub(super) async fn read_whole(&self, mut response: Response) -> Result<Answer, Error> {
        let status = response.status();
        let mut body = Vec::new();
        while body.len() <= LONGEST
            && let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))?
        {
            body.extend_from_slice(&chunk);
        }
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(message) = json["error"].as_str() {
            return Err(self.refusal(status, message.to_owned()));
        }
        let Ok(reply) = Reply::deserialize(&json) else {
            let url = self.shown();
            return Err(Error::Stranger { url, status });
        };
        Ok(Answer {
            reply,
            json,
            asked: Vec::new(),
        })
    }

    pub(super) async fn read_stream(
        &self,
        mut response: Response,
        tell: &mut impl FnMut(Step),
    ) -> Result<Answer, Error> {
        let mut unread = Vec::new();
        let mut asked = Vec::new();
        while unread.len() <= LONGEST
            && let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))?
        {
            unread.extend_from_slice(&chunk);
            while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                if let Some(answer) = read_line(unread.drain(..=end).as_slice(), &mut asked, tell)?
                {
                    return Ok(answer);
                }
            }
        }
        Err(Error::Unreachable {
            url: self.shown(),
            cause: "the reply ended early".to_owned(),
        })
    }

    /// A new one for each try, as a new connection may lead to another replica.
    fn http(&self) -> Result<reqwest::Client, Error> {
        crate::support::tls::install_provider();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("fluxhook/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            .redirect(redirect::Policy::none())
            .read_timeout(SILENCE);
        if self.url.scheme() == "http" {
            // Loading the CA certificates takes time, and an image may have none.
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| Error::NoCertificates {
            cause: crate::support::text::root_cause(&error),
        })
    }

    fn refusal(&self, status: StatusCode, message: String) -> Error {
        if status == StatusCode::UNAUTHORIZED {
            let origin = self.origin.clone();
            Error::WrongKey { message, origin }
        } else {
            Error::Refused { status, message }
        }
    }

    fn broken(&self, error: reqwest::Error) -> Error {
        Error::of_connection(self.shown(), &error.without_url())
    }
}

/// Returns the answer if this line is the result.
fn read_line(
    line: &[u8],
    asked: &mut Vec<String>,
    tell: &mut impl FnMut(Step),
) -> Result<Option<Answer>, Error> {
    let mut json: Value = serde_json::from_slice(line).unwrap_or_default();
    match Line::deserialize(&json) {
        Ok(Line::Accepted(reply)) => {
            *asked = reply.targets.iter().map(Target::title).collect();
            tell(Step::Accepted(&reply));
        }
        Ok(Line::Progress { target, .. }) => tell(Step::Progress(&target)),
        Ok(Line::Result(reply)) => {
            if let Some(fields) = json.as_object_mut() {
                fields.remove("event");
            }
            let asked = std::mem::take(asked);
            return Ok(Some(Answer { reply, json, asked }));
        }
        Ok(Line::Error { error }) => return Err(Error::Stopping { message: error }),
        Ok(Line::Heartbeat) | Err(_) => {}
    }
    Ok(None)
}
