//! What every page has around its content.

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use std::sync::LazyLock;

const STYLE: &str = include_str!("style.css");

/// The Content-Security-Policy. It allows our one style sheet, so no element may have a `style`.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src data:; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'"
    )
});

pub struct Frame<'a> {
    pub title: Option<&'a str>,
    /// The way to the overview. Links are relative, as a proxy may serve us under a path.
    pub root: &'static str,
    /// Seconds until the browser reloads.
    pub refresh: Option<u32>,
    /// What stands beside the name.
    pub header: Markup,
}

impl Frame<'_> {
    pub fn around(self, content: Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if let Some(seconds) = self.refresh {
                        meta http-equiv="refresh" content=(seconds);
                    }
                    title { @if let Some(title) = self.title { (title) " · " } "fluxhook" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        h1 { a href=(self.root) { "fluxhook" } }
                        span.dim { (env!("CARGO_PKG_VERSION")) }
                        (self.header)
                    }
                    main { (content) }
                }
            }
        }
    }
}
