//! One bounded HTTP call to a forge.

use super::fault::{Cause, Fault};
use crate::{
    config::statuses::Token,
    support::{limits, text},
};
use chrono::Utc;
use reqwest::{Client, RequestBuilder, Response, header::ACCEPT, redirect};
use serde_json::Value;
use std::time::Duration;
use tokio::sync::Mutex;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// For a whole call. GitHub gives up on a request of its own after 10 s.
const CALL_TIME: Duration = Duration::from_secs(15);
/// Characters kept of a forge's explanation.
const LONGEST_EXPLANATION: usize = 200;

static LARGE_ANSWER: Mutex<()> = Mutex::const_new(());

/// The client takes its proxy from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and trusts the
/// system's certificates, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub fn client() -> Result<Client, String> {
    crate::support::tls::install_provider();
    Client::builder()
        .user_agent(concat!("fluxhook/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        // A connection keeps a buffer of the size of its largest answer.
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_TIME)
        .timeout(CALL_TIME)
        .build()
        .map_err(|error| format!("cannot set up HTTPS: {}", text::root_cause(&error)))
}

/// Sends a request with the token, and returns the body of a success.
pub async fn call(request: RequestBuilder, token: &Token) -> Result<Vec<u8>, Fault> {
    let request = request
        .bearer_auth(token.expose())
        .header(ACCEPT, "application/json");
    let mut response = request.send().await.map_err(|error| no_answer(&error))?;
    if response.status().is_success() {
        return read(&mut response, limits::FORGE_ANSWER).await;
    }
    let body = read(&mut response, limits::FORGE_ERROR)
        .await
        .unwrap_or_default();
    Err(Fault::of_answer(
        response.status(),
        response.headers(),
        &explanation(&body, token),
        Utc::now(),
    ))
}

async fn read(response: &mut Response, longest: usize) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    let mut turn = None;
    while let Some(chunk) = response.chunk().await.map_err(|error| no_answer(&error))? {
        let length = body.len() + chunk.len();
        if length > longest {
            let message = format!("the answer is larger than {longest} bytes");
            return Err(Fault::new(Cause::Rejected, message));
        }
        if length > limits::SMALL_FORGE_ANSWER && turn.is_none() {
            turn = Some(LARGE_ANSWER.lock().await);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn no_answer(error: &reqwest::Error) -> Fault {
    let cause = text::root_cause(error);
    let message = format!("no answer: {}", text::printable(&cause));
    if error.is_connect() {
        Fault::new(Cause::Unreachable, message)
    } else {
        Fault::new(Cause::Unavailable, message)
    }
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
