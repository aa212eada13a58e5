//! `POST /hook`: verify, parse, submit, reply.

use super::{Public, pieces, reply, server::Peer, stream};
use crate::{
    api::{Cause, NDJSON, Outcome, Refusal, Why},
    bridge::Submitted,
    report::Report,
    sinks::history::Call,
    webhook::{Format, Notice},
};
use axum::{
    Extension,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use std::sync::Arc;

pub async fn handle(
    public: State<Arc<Public>>,
    peer: Extension<Arc<Peer>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let format = Format::of(&parts.headers);
    let mut call = public.call(&peer, format.name);
    call.delivery = format.delivery(&parts.headers);
    let notice = match receive(&public, format, &parts.headers, body, &mut call).await {
        Ok(notice) => notice,
        Err(refusal) => return public.refuse(call, refusal),
    };
    let wants_stream = accepts_ndjson(&parts.headers);
    // The headers hold on to the connection's read buffer.
    drop(parts);

    let Submitted { report, live, wait } = notice.submitted;
    let status = status_of(report.outcome, notice.wants_result);
    let Some(wait) = wait else {
        let mut reply = report.to_wire();
        reply.live = live;
        public.bridge.record(call, report);
        return reply::json(status, &reply);
    };
    public.bridge.record(call, report.clone());

    let waiting = peer.wait(&wait);
    if wants_stream {
        return stream::reply(report, wait, waiting);
    }
    drop(report);
    match wait.result().await {
        Ok(report) => {
            let status = status_of(report.outcome, true);
            pieces::reply(status, pieces::of_report(report, |reply| reply))
        }
        Err(refusal) => refusal.into_response(),
    }
}

struct Received {
    submitted: Submitted,
    /// The notice asked to wait, whether or not there is anything to wait for.
    wants_result: bool,
}

async fn receive(
    public: &Public,
    format: &Format,
    headers: &HeaderMap,
    body: Body,
    call: &mut Call,
) -> Result<Received, Refusal> {
    let bridge = &public.bridge;
    let unauthorized = |why| Cause::Unauthorized.because(why);
    let proofs = format.proofs(headers).map_err(unauthorized)?;
    if proofs.is_empty() {
        let message = "fluxhook is reachable; this ping is not signed, so no key was checked";
        return Ok(ignored(call, Why::new("UnsignedPing", message)));
    }
    let (mut body, _share) = public.bodies.read(body).await?;

    let (keys, config) = {
        let state = bridge.lock();
        state.admit()?;
        (
            state.settings.keys.value.clone(),
            state.settings.config.value.clone(),
        )
    };
    let key = format
        .verify(&proofs, &mut body, &keys, call.time.timestamp())
        .map_err(unauthorized)?;
    call.sender = Some(key.sender.clone());
    bridge
        .lock()
        .settings
        .last_used
        .insert(key.name.clone(), call.time);
    let Some(scope) = config.scope(&key.sender) else {
        let sender = &key.sender;
        let why =
            format!("this is the key of sender {sender:?}, who is not in the config's `senders`");
        return Err(unauthorized(why));
    };

    match format
        .parse(headers, body)
        .map_err(|why| Cause::Malformed.because(why))?
    {
        Notice::Other(why) => Ok(ignored(call, why)),
        Notice::Push(push) => {
            call.describe(&push);
            let wants_result = push.wait.is_some();
            Ok(Received {
                submitted: bridge.submit(call.id, push, scope)?,
                wants_result,
            })
        }
    }
}

fn ignored(call: &Call, why: Why) -> Received {
    let report = Report::new(call.id, Outcome::Ignored, "", Vec::new()).because(Some(why));
    Received {
        submitted: Submitted {
            report,
            live: None,
            wait: None,
        },
        wants_result: false,
    }
}

fn status_of(outcome: Outcome, wants_result: bool) -> StatusCode {
    match outcome {
        Outcome::Accepted => StatusCode::ACCEPTED,
        Outcome::Applied | Outcome::Superseded | Outcome::DryRun => StatusCode::OK,
        _ if wants_result => StatusCode::UNPROCESSABLE_ENTITY,
        _ => StatusCode::OK,
    }
}

fn accepts_ndjson(headers: &HeaderMap) -> bool {
    let mut accepted = headers
        .get_all(header::ACCEPT)
        .iter()
        .filter_map(|value| value.to_str().ok());
    accepted.any(|types| types.contains(NDJSON))
}
