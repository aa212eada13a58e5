//! What every page has around its content.

use super::Query;
use axum::http::Uri;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use std::sync::LazyLock;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("update.js");

/// The Content-Security-Policy. It allows our one style sheet and our one script, so no element may
/// have a `style` or a handler.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'"
    )
});

/// One request for a page.
pub struct Visit {
    /// What leads a link back to the overview's folder. Links are relative, as a proxy may serve us
    /// under a path.
    pub root: &'static str,
    pub query: Query,
    pub now: DateTime<Utc>,
}

impl Visit {
    /// For the page of a commit or a push.
    pub fn of(address: &Uri, now: DateTime<Utc>) -> Self {
        let root = if address.path().ends_with('/') {
            "../../"
        } else {
            "../"
        };
        let query = Query::parse(address.query());
        Self { root, query, now }
    }

    pub(super) fn of_overview(query: Query, now: DateTime<Utc>) -> Self {
        let root = "";
        Self { root, query, now }
    }
}

/// Seconds between a page's updates, while something is on its way and otherwise.
pub struct Pace {
    pub busy: u32,
    pub idle: u32,
}

impl Pace {
    pub fn seconds(&self, is_busy: bool) -> u32 {
        if is_busy { self.busy } else { self.idle }
    }
}

pub struct Frame<'a> {
    pub title: Option<String>,
    pub visit: &'a Visit,
    /// Seconds until the script renews the elements that have `data-live`.
    pub refresh: Option<u32>,
    /// What stands beside the name.
    pub header: Markup,
    pub links: Markup,
}

impl<'a> Frame<'a> {
    /// For a page that never changes.
    pub fn plain(title: &str, visit: &'a Visit) -> Self {
        Self {
            title: Some(title.to_owned()),
            visit,
            refresh: None,
            header: html! {},
            links: html! {},
        }
    }

    pub fn around(self, content: Markup) -> Markup {
        let Visit { root, query, .. } = self.visit;
        let refresh = self.refresh.filter(|_| !query.paused);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { @if let Some(title) = self.title { (title) " · " } "fluxhook" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                    @if refresh.is_some() { script type="module" { (PreEscaped(SCRIPT)) } }
                }
                body data-refresh=[refresh] {
                    header {
                        h1 { a href={ "./" (root) } { "fluxhook" } }
                        span.dim { (env!("CARGO_PKG_VERSION")) }
                        (self.header)
                        nav {
                            @if refresh.is_some() {
                                a #pause href=(query.paused_link()) hidden { "Stop updating" }
                            }
                            @if self.refresh.is_some() { a href="" { "Reload" } }
                            (self.links)
                        }
                    }
                    main {
                        @if refresh.is_some() { p #stale.notice.warn role="status" hidden {} }
                        (content)
                    }
                }
            }
        }
    }
}
