//! The admin port: probes, metrics, the commits, the history and the status page. It is all read-only, and
//! asks for no key.

use super::{
    commits::{self, NoCommit},
    page::{self, Query, Visit},
    pieces, reply,
};
use crate::{
    api::Reply,
    bridge::{self, Bridge},
    report::Id,
    sinks::history::{Call, Entry},
    support::text,
};
use axum::{
    Router,
    extract::{Path, RawQuery, State},
    http::{StatusCode, Uri, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use chrono::Utc;
use maud::Markup;
use serde::Serialize;
use serde_json::json;
use std::sync::Arc;

/// Unannounced revisions in `/api/pushes`. Every source may have one that is still on its way.
const UNANNOUNCED: usize = 200;

type Shared = State<Arc<Bridge>>;

pub fn router(bridge: Arc<Bridge>) -> Router {
    Router::new()
        .route("/", get(overview))
        .route("/commits/{commit}", get(commit_page))
        .route("/commits/{commit}/", get(commit_page))
        .route("/pushes/{id}", get(push_page))
        .route("/pushes/{id}/", get(push_page))
        .route("/api/commits/{commit}", get(commit))
        .route("/api/pushes", get(pushes))
        .route("/api/pushes/{id}", get(push))
        .route("/healthz", get(liveness))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .fallback(astray)
        .with_state(bridge)
}

async fn overview(bridge: Shared, RawQuery(query): RawQuery) -> Response {
    let query = Query::parse(query.as_deref());
    match &query.error {
        None => html(
            StatusCode::OK,
            page::overview(&bridge.lock(), query, Utc::now()),
        ),
        Some(why) => html(StatusCode::BAD_REQUEST, page::bad_query(&query, why)),
    }
}

async fn commit_page(bridge: Shared, Path(text): Path<String>, address: Uri) -> Response {
    let state = bridge.lock();
    let visit = Visit::of(&address, Utc::now());
    let no_commit = match commits::find(&state, &text) {
        Ok(report) => return html(StatusCode::OK, page::commit(&state, &report, None, &visit)),
        Err(no_commit) => no_commit,
    };
    if let (NoCommit::Unknown(skipped), Some(later)) = (&no_commit, &visit.query.contained_in)
        && let Ok(report) = commits::find(&state, later.as_str())
    {
        let page = page::commit(&state, &report, Some(skipped), &visit);
        return html(StatusCode::OK, page);
    }
    html(
        no_commit.status(),
        page::no_commit(&state, &no_commit, &visit),
    )
}

async fn commit(bridge: Shared, Path(text): Path<String>) -> Response {
    match commits::find(&bridge.lock(), &text) {
        Ok(report) => commits::json(&report),
        Err(no_commit) => reply::error(no_commit.status(), &no_commit.message()),
    }
}

async fn push_page(bridge: Shared, Path(id): Path<String>, address: Uri) -> Response {
    let state = bridge.lock();
    let visit = Visit::of(&address, Utc::now());
    match find(&state, &id) {
        Some(entry) => html(StatusCode::OK, page::push(&entry, &visit)),
        None => html(StatusCode::NOT_FOUND, page::unknown_push(&id, &visit)),
    }
}

fn html(status: StatusCode, page: Markup) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, page::POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let page = text::escape_controls(page.into_string());
    (status, headers, Html(page)).into_response()
}

/// A history entry on the wire.
#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    call: Call,
    #[serde(flatten)]
    reply: Reply,
}

fn listed(Entry { call, report }: Entry) -> impl Iterator<Item = String> {
    pieces::of_report(report, |reply| Listed { call, reply })
}

async fn pushes(bridge: Shared, RawQuery(query): RawQuery) -> Response {
    let query = Query::parse(query.as_deref());
    if let Some(why) = &query.error {
        return reply::error(StatusCode::BAD_REQUEST, why);
    }
    let ids = ids_to_list(&bridge.lock(), &query);
    // Each is looked up when the reader has come to it, and may be forgotten by then.
    let entries = ids
        .into_iter()
        .filter_map(move |id| bridge.lock().entry(id));
    pieces::reply(StatusCode::OK, pieces::of_list(entries.map(listed)))
}

fn ids_to_list(state: &bridge::State, query: &Query) -> Vec<Id> {
    let mut entries = state.sinks.history.entries();
    let mut unannounced = 0;
    entries.retain(|entry| query.has(entry));
    entries.retain(|entry| {
        unannounced += usize::from(entry.call.peer.is_none());
        entry.call.peer.is_some() || unannounced <= UNANNOUNCED
    });
    entries.iter().map(|entry| entry.call.id).collect()
}

async fn push(bridge: Shared, Path(id): Path<String>) -> Response {
    let state = bridge.lock();
    match find(&state, &id) {
        Some(entry) => pieces::reply(StatusCode::OK, listed(entry)),
        None => reply::error(
            StatusCode::NOT_FOUND,
            "no push has this id here: each replica remembers only its own latest, until it stops",
        ),
    }
}

fn find(state: &bridge::State, id: &str) -> Option<Entry> {
    state.entry(id.parse().ok()?)
}

async fn liveness() -> Response {
    reply::json(StatusCode::OK, &json!({"status": "ok"}))
}

async fn readiness(bridge: Shared) -> Response {
    match bridge.lock().unready() {
        None => reply::json(StatusCode::OK, &json!({"status": "ready"})),
        Some(why) => reply::error(StatusCode::SERVICE_UNAVAILABLE, &why),
    }
}

async fn metrics(bridge: Shared) -> Response {
    let headers = [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)];
    (headers, bridge.render_metrics()).into_response()
}

async fn astray() -> Response {
    let why = "no such route on the admin port, whose pages are /, /commits/COMMIT and /pushes/ID; \
               /hook is on the public one";
    reply::error(StatusCode::NOT_FOUND, why)
}
