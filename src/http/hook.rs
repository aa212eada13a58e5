//! `POST /hook`: verify, parse, submit, reply.

use super::{Public, reply, server::Peer};
use crate::{
    bridge::Wait,
    history::Call,
    refusal::{Cause, Refusal},
    report::{NDJSON, Outcome, Report, Why},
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

struct Answer {
    report: Report,
    /// The notice asked to wait, whether or not there is anything to wait for.
    wants_result: bool,
    wait: Option<Wait>,
}

pub async fn handle(
    public: State<Arc<Public>>,
    peer: Extension<Arc<Peer>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let format = Format::of(&parts.headers);
    let mut call = public.call(&peer, format.name);
    let Answer {
        report,
        wants_result,
        wait,
    } = match receive(&public, format, &parts.headers, body, &mut call).await {
        Ok(answer) => answer,
        Err(refusal) => return public.refuse(call, refusal),
    };
    public.bridge.record(call, &report);
    let streams = parts
        .headers
        .get_all(header::ACCEPT)
        .iter()
        .any(|value| value.to_str().is_ok_and(|v| v.contains(NDJSON)));
    // The headers hold on to the connection's read buffer.
    drop(parts);
    let report = match wait.map(|wait| (wait, peer.wait())) {
        None => report,
        Some((wait, waiting)) if streams => return reply::stream(report, wait, waiting),
        Some((wait, _waiting)) => match wait.result().await {
            Ok(report) => report,
            Err(refusal) => return refusal.into_response(),
        },
    };
    let status = match report.outcome {
        Outcome::Accepted => StatusCode::ACCEPTED,
        outcome if outcome.is_success() || outcome == Outcome::DryRun || !wants_result => {
            StatusCode::OK
        }
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    reply::json(status, &report)
}

async fn receive(
    public: &Public,
    format: &Format,
    headers: &HeaderMap,
    body: Body,
    call: &mut Call,
) -> Result<Answer, Refusal> {
    let (bridge, id) = (&public.bridge, call.id);
    let ignore = |why| {
        let report = Report::new(id, Outcome::Ignored, "", Vec::new()).because(Some(why));
        Ok(Answer {
            report,
            wants_result: false,
            wait: None,
        })
    };
    let unauthorized = |why| Cause::Unauthorized.because(why);
    let proofs = format.proofs(headers).map_err(unauthorized)?;
    if proofs.is_empty() {
        return ignore(Why::new(
            "UnsignedPing",
            "fluxhook is reachable; this ping is not signed, so no key was checked",
        ));
    }
    let (mut body, _share) = public.bodies.read(body).await?;

    let (keys, config) = {
        let state = bridge.lock();
        state.admit(false)?;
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
    let unlisted = || {
        unauthorized(format!(
            "this is the key of sender {:?}, who is not in the config's `senders`",
            key.sender
        ))
    };
    let scope = config.scope(&key.sender).ok_or_else(unlisted)?;

    match format
        .parse(headers, body)
        .map_err(|why| Cause::Malformed.because(why))?
    {
        Notice::Other(why) => ignore(why),
        Notice::Push(push) => {
            call.describe(&push);
            let wants_result = push.wait.is_some();
            let (report, wait) = bridge.submit(id, push, scope)?;
            Ok(Answer {
                report,
                wants_result,
                wait,
            })
        }
    }
}
