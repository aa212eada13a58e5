//! One bounded HTTP call to a forge.

use super::fault::{Cause, Fault};
use crate::{config::statuses::Token, support::text};
use chrono::Utc;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use reqwest::{Body, Client, RequestBuilder, header::ACCEPT, redirect};
use serde_json::Value;
use std::time::Duration;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// For a whole call. GitHub gives up on a request of its own after 10 s.
const CALL_TIME: Duration = Duration::from_secs(15);
/// The largest answer, a list of commits with their messages, is about a tenth of this.
const LONGEST_ANSWER: usize = 1 << 20;
/// Characters kept of a forge's explanation.
const LONGEST_EXPLANATION: usize = 200;

/// The client takes its proxy from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and trusts the
/// system's certificates, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub fn client() -> Result<Client, String> {
    crate::support::tls::install_provider();
    Client::builder()
        .user_agent(concat!("fluxhook/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIME)
        .timeout(CALL_TIME)
        .build()
        .map_err(|error| format!("cannot set up HTTPS: {}", text::root_cause(&error)))
}

/// Sends a request with the token, and returns the body of a success.
pub async fn call(request: RequestBuilder, token: &Token) -> Result<Bytes, Fault> {
    let request = request
        .bearer_auth(token.expose())
        .header(ACCEPT, "application/json");
    let response = request.send().await.map_err(|error| no_answer(&error))?;
    let (head, body) = hyper::Response::<Body>::from(response).into_parts();
    let body = Limited::new(body, LONGEST_ANSWER).collect().await;

    if !head.status.is_success() {
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        let said = explanation(&body, token);
        return Err(Fault::of_answer(
            head.status,
            &head.headers,
            &said,
            Utc::now(),
        ));
    }
    match body {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            let message = format!("the answer is larger than {LONGEST_ANSWER} bytes");
            Err(Fault::new(Cause::Rejected, message))
        }
        Err(error) => Err(no_answer(&*error)),
    }
}

fn no_answer(error: &(dyn std::error::Error + 'static)) -> Fault {
    let cause = text::root_cause(error);
    let message = format!("no answer: {}", text::printable(&cause));
    Fault::new(Cause::Unavailable, message)
}

/// The sentence in a forge's JSON error. Any other body, such as a proxy's page, is left out.
fn explanation(body: &[u8], token: &Token) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let fields = ["message", "error_description", "error"];
    let said = match fields.iter().find_map(|field| body.get(field)) {
        Some(Value::String(said)) => said.clone(),
        Some(other) => other.to_string(),
        None => return String::new(),
    };
    // A forge may quote the token that it does not know.
    let said = said.replace(token.expose(), "[token]");
    text::clip(&text::printable(&said), LONGEST_EXPLANATION).into_owned()
}
