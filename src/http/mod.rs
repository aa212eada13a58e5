//! The two ports. No handler calls the API server.

mod admin;
mod body;
mod commits;
mod hook;
mod legacy;
mod page;
mod pieces;
mod reply;
mod server;
mod stream;
mod unread;

pub use admin::router as admin_router;
pub use server::serve;

use crate::{
    api::{Cause, Refusal},
    bridge::Bridge,
    sinks::history::Call,
    support::text,
};
use axum::{
    Extension, Router,
    extract::State,
    http::{Method, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use server::Peer;
use std::sync::Arc;

/// What the public port's handlers share.
struct Public {
    bridge: Arc<Bridge>,
    bodies: body::Reader,
}

impl Public {
    fn call(&self, peer: &Peer, format: &'static str) -> Call {
        Call::new(self.bridge.next_id(), Some(peer.address), format)
    }

    fn refuse(&self, call: Call, refusal: Refusal) -> Response {
        self.bridge.record_refusal(call, &refusal);
        refusal.into_response()
    }
}

pub fn public_router(bridge: Arc<Bridge>, max_body: usize, legacy_routes: bool) -> Router {
    let mut router = Router::new()
        .route("/hook", post(hook::handle))
        .route("/hook/", post(hook::handle));
    if legacy_routes {
        router = router
            .route(
                "/source/git/{namespace}/{name}/reconcile",
                get(legacy::source),
            )
            .route(
                "/kustomization/{namespace}/{name}/reconcile",
                get(legacy::kustomization),
            );
    }
    router
        .fallback(|public, peer, method, uri| astray(Cause::NotFound, public, peer, method, uri))
        .method_not_allowed_fallback(|public, peer, method, uri| {
            astray(Cause::WrongMethod, public, peer, method, uri)
        })
        .with_state(Arc::new(Public {
            bridge,
            bodies: body::Reader::new(max_body),
        }))
}

/// A webhook with the wrong address belongs in the history too. The query may hold a secret, so it
/// is left out.
async fn astray(
    cause: Cause,
    public: State<Arc<Public>>,
    peer: Extension<Arc<Peer>>,
    method: Method,
    uri: Uri,
) -> Response {
    let request = format!("{method} {}", uri.path());
    let refusal = cause.because(format!(
        "no route for {}: notices go to POST /hook",
        text::clip(&request, 100)
    ));
    public.refuse(public.call(&peer, "unknown"), refusal)
}
